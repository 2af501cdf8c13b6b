"""Better weights for sources that come and go, such as talkers in a room.

A room adds echoes that no model knows. But where a source pauses, the array hears only what should
be suppressed. So each block of each bin is assigned to a source by a mixture of complex angular
central Gaussians (Ito, Araki and Nakatani 2016), which starts from the model's outputs. That gives
each source's field, echoes included. The weights then minimise the output over the source's own
power, block by block: they are the maximum-likelihood distortionless response (MLDR) beamformer.

The counts, powers and loadings here were chosen on the talkers of `experiments.office_talkers`.
"""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter, uniform_filter1d
from scipy.special import softmax

from acjax.listening.matrices import (
    TINY,
    Columns,
    Matrices,
    Spectra,
    adjoint,
    covariance,
    loaded,
    power,
    strongest,
)

# For steady noise, the mean logarithm of a level lies about 0.1 under that of its mean.
_UNSTEADY = 0.2
# Where under this share of an output is sound that the model lacks, its weights are the better.
_CLEAN = 0.01
_SPARE_DIMENSIONS, _MIXTURE_ROUNDS, _WEIGHT_ROUNDS = 4, 12, 6
# Pauses count as this share of a source's mean power, which stands for its reverberation.
_FLOOR = 0.03
# The weights allow for this share of the cleaner bins' misfit as noise, within these limits.
_LOADING, _LOADINGS = 0.02, (1e-5, 1e-3)
_VALUES_AT_ONCE = 2**20


def learned_in_pauses(
    weights: Columns, spectra: Spectra, csm: Matrices, fields: Columns
) -> Columns:
    """Replaces the weights in the bins where new ones make a source's pauses clearly quieter."""
    _, blocks, count = spectra.shape
    outputs = power(spectra @ weights.conj())
    levels = _levels(outputs)
    depth = np.log(levels.mean(axis=1)) - np.log(levels).mean(axis=1)
    unsteady = uniform_filter1d(depth, 5, axis=0) > _UNSTEADY
    if not unsteady.any() or blocks < 2 * count:
        return weights
    bins = np.flatnonzero(unsteady.any(axis=1))
    spectra, csm, fields, outputs, first = (
        x[bins] for x in (spectra, csm, fields, outputs, weights)
    )
    explained = power(spectra @ np.linalg.qr(fields)[0].conj()).sum(axis=2) / count
    misfit = power(spectra).mean(axis=2) - explained
    spoiled = misfit.mean(axis=1)[:, None] * power(first).sum(axis=1) / (outputs.mean(1) + 1e-12)
    wanting = unsteady[bins] & (uniform_filter1d(spoiled, 5, axis=0) > _CLEAN)
    if not wanting.any():
        return weights
    heard = np.moveaxis(outputs * power(fields).mean(axis=1, keepdims=True), 2, 0)
    shares = _shares(spectra, csm, np.r_[heard, [0.3 * misfit]])
    loading = float(np.clip(_LOADING * np.quantile(misfit.mean(axis=1), 0.25), *_LOADINGS))
    learned, louder = np.empty_like(fields), np.empty(wanting.shape)
    for part in np.array_split(np.arange(len(bins)), -(-spectra.size // _VALUES_AT_ONCE)):
        some = spectra[part]
        for source, share in enumerate(shares[:-1, part]):
            own = covariance(some, share**2)
            better = _likeliest(some, share, own, fields[part, :, source, None], loading)
            both = np.dstack([better, first[part, :, source, None]])
            new, old = np.sum(both.conj() * (own @ both), axis=1).real.clip(1e-9).T
            learned[part, :, source], louder[part, source] = better[..., 0], np.log(new / old)
    quieter = np.log(levels[bins] / _levels(power(spectra @ learned.conj()))).mean(axis=1)
    # Weights fitted to so few blocks gain up to this much on any signal, by chance.
    chance = 0.05 + count / blocks
    trust = wanting * np.clip(uniform_filter1d(quieter + louder, 9, axis=0) / chance, 0, 1)
    weights = weights.copy()
    weights[bins] += trust[:, None] * (learned - first)
    return weights


def _levels(powers: Float[np.ndarray, "freq block source"]) -> np.ndarray:
    """Smoothed over nine neighbours, and never 20 dB under the mean."""
    levels = np.maximum(uniform_filter(powers, (3, 3, 1)), 0)
    return levels + 0.01 * levels.mean(axis=1, keepdims=True) + 1e-12


def _shares(
    spectra: Spectra, csm: Matrices, powers: Float[np.ndarray, "part freq block"]
) -> Float[np.ndarray, "part freq block"]:
    """The probability that each part of the sound dominates a block, from a guess at its power."""
    shares = softmax(2 * np.log(powers.clip(1e-12)), axis=0)
    # A source sounds in all bins at once, which settles those where the array tells little.
    shares = softmax(np.log(shares * shares.mean(axis=1, keepdims=True) + TINY), axis=0)
    reduced = spectra @ strongest(csm, len(powers) - 1 + _SPARE_DIMENSIONS)[1].conj()
    reduced /= np.sqrt(power(reduced).sum(axis=2, keepdims=True) + TINY)
    distances, logs = np.ones_like(shares), np.empty_like(shares)
    for _ in range(_MIXTURE_ROUNDS):
        for share, distance, log in zip(shares, distances, logs, strict=True):
            shape = loaded(covariance(reduced, share / distance), 1e-4)
            shape /= np.einsum("fii->f", shape).real[:, None, None]
            solved = reduced @ np.linalg.inv(shape).conj()
            distance[:] = np.einsum("fbi,fbi->fb", solved.view("f"), reduced.view("f")).clip(1e-3)
            # With its full weight, the activity in other bins would drown what a bin itself shows.
            log[:] = 0.7 * np.log(share.mean(axis=0) + 1e-6) - reduced.shape[2] * np.log(distance)
            log -= np.linalg.slogdet(shape)[1][:, None]
        shares = softmax(logs, axis=0)
    return shares


def _likeliest(
    spectra: Spectra, share: np.ndarray, own: Matrices, field: Columns, loading: float
) -> Columns:
    """Weights that give the source, whose CSM is `own`, as delay-and-sum would give it alone."""
    weights = plain = field / (power(field).sum(axis=1, keepdims=True) + TINY)
    emphasis = 1 - share
    for _ in range(_WEIGHT_ROUNDS):
        weights = np.linalg.solve(loaded(covariance(spectra, emphasis), loading), own @ weights)
        weights /= abs(weights).max(axis=1, keepdims=True) + TINY
        image = adjoint(own @ weights)
        weights = weights * (image @ plain) / ((image @ weights).real + 1e-12)
        level = power(spectra @ weights.conj())[..., 0] * share
        level = np.maximum(uniform_filter1d(level, 3, axis=0), 0)
        emphasis = 1 / (level / (level.mean(axis=1, keepdims=True) + TINY) + _FLOOR)
    return weights
