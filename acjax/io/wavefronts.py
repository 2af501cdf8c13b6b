"""Telling from a CSM's wavefronts which sign of FFT formed it.

Sound from a source diverges. The other sign conjugates the CSM, and its wavefronts then converge
on the array. A distant source's wavefronts are flat, and conjugation only mirrors it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acjax.results import Spectra

_MONOPOLES = 16  # the most that are fitted to a CSM
_PROBES = 3  # frequencies at which the two signs are compared
# Noise has a squared coherence of 1 / averages, and a CSM is rarely made of fewer than ten.
_NOISE_COHERENCE = 0.1
# A wavefront's curvature that costs less of the match than this, about 0.1 rad of phase, can be
# the work of an array that is slightly bowed.
_BOW = 0.005
_MOST_MICS, _FEWEST_MICS = 64, 32
# Apertures in wavelengths: a wider one shows more curvature, but needs more points to search.
_BEST_APERTURE, _WIDEST_APERTURE = 8, 12


class SignEvidence(NamedTuple):
    """What a CSM shows of its sign.

    Attributes:
        conjugate: Whether it must be conjugated; None if it does not show.
        has_source: Whether it is more coherent than noise, or a source fits it with either sign.
    """

    conjugate: bool | None
    has_source: bool


def conjugate_fits_better(patterns: np.ndarray, vectors: Sequence[np.ndarray]) -> bool:
    """Whether monopoles fit the conjugates of `patterns` far better than the patterns.

    Args:
        patterns: CSMs without their diagonals, each of unit norm, with shape (freq, mic, mic).
        vectors: For each, steering vectors of unit norm with shape (point, mic).
    """
    return _Fits(patterns, vectors, 1e-6).prefer(conjugate=True)


def sign_evidence(spectra: Spectra, mics: np.ndarray, speed_of_sound: float) -> SignEvidence:
    """Weighs both signs against sources in any direction, from half an aperture away or more."""
    csm, frequencies = np.asarray(spectra.csm), np.asarray(spectra.frequencies)
    power = np.einsum("fii->fi", csm).real
    live = np.flatnonzero(np.isfinite(power).all(axis=0) & (power > 0).any(axis=0))
    live = live[:: max(math.ceil(len(live) / _MOST_MICS), 1)]
    if len(live) < 3:
        return SignEvidence(None, True)
    live = live[np.argsort(_radii(mics[live]))]
    radii = _radii(mics[live])
    apertures = np.maximum(2 * radii[-1] * frequencies / speed_of_sound, 1e-9)
    suitability = np.minimum(apertures / _BEST_APERTURE, _BEST_APERTURE / apertures)
    strength = np.array([np.linalg.norm(_coherence(matrix, live)) for matrix in csm])
    merit = strength * suitability
    probes = [index for index in np.argsort(-merit)[:_PROBES] if merit[index] > merit.max() / 2]
    if not probes:
        return SignEvidence(None, False)
    # At high frequencies the middle of the array is wide enough.
    wavelengths = speed_of_sound / np.maximum(frequencies[probes], 1e-9)
    live = live[: max((2 * radii <= _WIDEST_APERTURE * wavelengths.min()).sum(), _FEWEST_MICS)]
    patterns = np.array([_coherence(csm[index], live) for index in probes])
    coherent = (abs(patterns) ** 2).mean() > _NOISE_COHERENCE
    patterns /= np.maximum(np.linalg.norm(patterns, axis=(1, 2), keepdims=True), 1e-30)
    fits = _Fits(patterns, _candidates(patterns, mics[live], wavelengths), _BOW)
    # Noise matches a monopole by 1 / mics at random, and by up to four times that somewhere.
    has_source = bool(coherent or max(fits.match) > min(6 / len(live), 0.6))
    verdicts = (sign for sign in (False, True) if has_source and fits.prefer(sign))
    return SignEvidence(next(verdicts, None), has_source)


def _radii(mics: np.ndarray) -> np.ndarray:
    return np.linalg.norm(mics - mics.mean(axis=0), axis=1)


def _coherence(csm: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """The complex coherence between `channels`, which no calibration changes, less its diagonal."""
    part = csm[np.ix_(channels, channels)]
    with np.errstate(all="ignore"):
        size = np.sqrt(part.diagonal().real)
        coherence = (part / np.outer(size, size)).astype(np.complex64)
    np.fill_diagonal(coherence, 0)
    return np.where(np.isfinite(coherence), coherence, 0)


def _candidates(
    patterns: np.ndarray, mics: np.ndarray, wavelengths: np.ndarray
) -> list[np.ndarray]:
    """Steering vectors of a lattice of points, and of the very best point for either sign."""
    from scipy.optimize import minimize

    centred = mics - mics.mean(axis=0)
    centred = centred @ np.linalg.svd(centred)[2].T  # z is now across the array
    aperture = 2 * _radii(mics).max()
    points = _lattice(centred / aperture, wavelengths.min() / aperture)

    def steer(points: np.ndarray) -> list[np.ndarray]:
        paths = _paths(centred / aperture, points).astype(np.float32)
        phases = (paths * np.float32(2 * np.pi * aperture / each) for each in wavelengths)
        return [(np.cos(phase) - 1j * np.sin(phase)) / len(mics) ** 0.5 for phase in phases]

    def loss(point: np.ndarray, signed: np.ndarray) -> float:
        return -float(np.sum(_outputs(signed, steer(point[None]))))

    vectors, best = steer(points), []
    for signed in (patterns, patterns.conj()):
        start = points[np.sum(_outputs(signed, vectors), axis=0).argmax()]
        simplex = start + np.r_[np.zeros((1, 4)), np.diag([0.01, 0.01, 0.01, 0.1])]
        options = {"initial_simplex": simplex, "maxfev": 150}
        best.append(minimize(loss, start, (signed,), "Nelder-Mead", options=options).x)
    return [np.concatenate(pair) for pair in zip(vectors, steer(np.array(best)), strict=True)]


def _lattice(mics: np.ndarray, wavelength: float) -> np.ndarray:
    """Points all around an array, as for `_paths`, with lengths in units of its aperture."""
    # Three directions to a beam width. Each has its mirror image among them.
    affordable = _WIDEST_APERTURE * (_MOST_MICS / max(len(mics), 16)) ** 0.5
    steps = max(int(3 * min(1 / wavelength, affordable)), 20)
    u, v = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1) / steps
    directions = np.c_[u, v, np.sqrt(abs(1 - u**2 - v**2))][u**2 + v**2 <= 1]
    if np.ptp(mics[:, 2]) > wavelength / 100:
        directions = np.r_[directions, -directions]
    nearness = 2 * np.linspace(0, 1, 10) ** 1.5
    return np.concatenate([np.c_[directions, np.full(len(directions), q)] for q in nearness])


def _paths(mics: np.ndarray, points: np.ndarray) -> np.ndarray:
    """r − r₀ with shape (point, mic), for points that are a direction (x, y, z) and 1 / r₀."""
    directions = points[:, :3] / np.linalg.norm(points[:, :3], axis=1, keepdims=True)
    nearness = abs(points[:, 3:])
    # In this form it holds at infinity too.
    excess = nearness * (mics**2).sum(axis=1) - 2 * directions @ mics.T
    return excess / (1 + np.sqrt(abs(1 + nearness * excess)))


def _outputs(patterns: np.ndarray, vectors: Sequence[np.ndarray]) -> list[np.ndarray]:
    """vᴴ P v for each pattern P and each of its steering vectors v."""
    return [np.vecdot(v, v @ pattern.T).real for pattern, v in zip(patterns, vectors, strict=True)]


class _Fits:
    """How well monopoles fit cross patterns as they are (index 0) and conjugated (index 1)."""

    def __init__(self, patterns: np.ndarray, vectors: Sequence[np.ndarray], floor: float) -> None:
        """No match counts as nearer to perfect than `floor`."""
        self._vectors, self._floor = vectors, floor
        # The norm of the off-diagonal part of v vᴴ, which depends on no frequency.
        self._norm = np.sqrt(1 - (abs(vectors[0]) ** 4).sum(axis=1))
        self._outputs = [_outputs(signed, vectors) for signed in (patterns, patterns.conj())]
        self.match = [(np.mean(outputs, axis=0) / self._norm).max() for outputs in self._outputs]
        self._misfits: list[float] = []

    def prefer(self, conjugate: bool) -> bool:
        """Whether this sign fits far better than the other."""
        ours, other = self.match[conjugate], self.match[not conjugate]
        chance = 12 / self._vectors[0].shape[1]
        if ours > max(2 * other, chance) or max(1 - ours, self._floor) < min((1 - other) / 4, 0.05):
            return True
        if other > max(2 * ours, chance):
            return False
        # One monopole fits several sources poorly with either sign.
        self._misfits = self._misfits or [
            math.fsum(map(self._misfit, outputs, self._vectors)) / len(outputs)
            for outputs in self._outputs
        ]
        return self._misfits[not conjugate] > 2 * self._misfits[conjugate] + 0.03

    def _misfit(self, output: np.ndarray, vectors: np.ndarray) -> float:
        """The share of a pattern's squared norm that a few monopoles, added in turn, leave."""
        from scipy.optimize import nnls

        target, squares = output.astype(float), abs(vectors) ** 2
        left, chosen, columns, fitted = target, [], [], 0.0
        for _ in range(_MONOPOLES):
            if (best := (left / self._norm).argmax()) in chosen:
                break
            chosen.append(best)
            columns.append(abs(vectors @ vectors[best].conj()) ** 2 - squares @ squares[best])
            gram = np.array(columns, float)
            root = np.linalg.cholesky(gram[:, chosen] + 1e-4 * np.eye(len(chosen)))
            powers, _ = nnls(root.T, np.linalg.solve(root, target[chosen]), maxiter=1000)
            left, fitted = target - powers @ gram, powers @ target[chosen]
        return 1 - fitted
