"""Which peaks of a map are sources, rather than noise, side lobes or sound from elsewhere.

The cross-spectra are fitted with incoherent monopoles at the peaks and at the strongest directions
outside the region. A side lobe gets no power in that fit, because its own source explains it.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.optimize
from jaxtyping import Bool, Float

from acjax.analysis.band_spectra import BandSpectra
from acjax.analysis.beams import Beams, Site, cross_patterns, cross_spectra, output
from acjax.gridless.peaks import sources_from_map
from acjax.grids import Grid

DYNAMIC_RANGE_DB = 20
MOST_PEAKS = 48
# Standard deviations of noise that a peak must exceed: one chance in ten million.
SIGNIFICANCE = 5.2
_RIVALS = 8


class Verdict(NamedTuple):
    """What the cross-spectra say about some candidate sources.

    Attributes:
        real: True for a source.
        ambiguous: True where a grating lobe fits about as well.
        explained: Correlation, from 0 to 1, between the measured cross-spectra and those that the
            real sources give. For one source this is its share of the signal. NaN for mere noise.
        outsider: Roughly where a source outside the region is, if that one is the strongest.
    """

    real: Bool[np.ndarray, " source"]
    ambiguous: Bool[np.ndarray, " source"]
    explained: float
    outsider: Float[np.ndarray, "3"] | None


class Surroundings:
    """The plane of a region as far as the array sees it, sampled evenly in direction."""

    def __init__(self, site: Site, region: Grid, highest_frequency: float) -> None:
        self.site, self.region = site, region
        self._depth = region.bounds[2].mean() - site.centroid[2]
        helmholtz = site.aperture * highest_frequency / site.speed_of_sound
        side = int(np.clip(6 * helmholtz, 24, 64))
        self._cosines = Grid((-1, 1), (-1, 1), 0, (side, side))
        self._visible = np.linalg.norm(self._cosines.points, axis=1) < 0.98
        # A region level with the array has no such plane; its own corners stand in.
        self._level = abs(self._depth) < 0.01 * site.aperture
        self.beams = Beams(site, self._points(self._cosines.points[self._visible]))

    def _points(self, cosines: np.ndarray) -> Float[np.ndarray, "point 3"]:
        if self._level:
            return (
                self.region.bounds.mean(axis=1) + cosines * np.ptp(self.region.bounds, axis=1) / 2
            )
        upward = np.sqrt(np.maximum(1 - (cosines**2).sum(axis=1, keepdims=True), 0.03))
        return self.site.centroid + cosines / upward * abs(self._depth) + [0, 0, self._depth]

    def strongest(self, patterns: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """The few points, in or out of the region, where a source would fit best."""
        fit = np.zeros(self._cosines.size)
        fit[self._visible] = self.beams.match(patterns, frequencies)
        return self._points(sources_from_map(fit, self._cosines, merge=False).position[:_RIVALS])

    def outside(self, points: Float[np.ndarray, "point 3"]) -> Bool[np.ndarray, " point"]:
        """Which points lie beyond the region in x or y."""
        low, high = self.region.bounds[:2].T
        return ((points[:, :2] < low) | (points[:, :2] > high)).any(axis=1)


def screen(
    positions: Float[np.ndarray, "source 3"],
    powers: Float[np.ndarray, " source"],
    band: BandSpectra,
    around: Surroundings,
    *,
    fitted: bool,
) -> Verdict:
    """Judge candidates, strongest first. `fitted` ones have passed a test of significance."""
    count, scale = len(positions), float(abs(band.csm).max())
    if not scale:
        return Verdict(np.zeros(count, bool), np.zeros(count, bool), math.nan, None)
    probes = band.probes()
    patterns, frequencies = cross_patterns(band.csm[probes]), band.frequencies[probes]
    points = np.concatenate([positions, around.strongest(patterns, frequencies)])
    if not len(points):
        return Verdict(np.zeros(0, bool), np.zeros(0, bool), math.nan, None)
    beams = Beams(around.site, points)
    outside = around.outside(points) & (np.arange(len(points)) >= count)
    match = beams.match(patterns, frequencies)
    likeness = np.mean([beams.likeness(beams, f) for f in frequencies], axis=0)[:count]
    rivals = (likeness > 0.5) * beams.apart(beams, frequencies.mean())[:count] * match
    real = (rivals * outside).max(axis=1) <= 1.1 * np.maximum(match[:count], 0)
    ambiguous = rivals.max(axis=1) > 0.9 * abs(match[:count])

    fit = _Fit(band, beams, scale)
    # An outsider that the array cannot tell from a candidate must not take its power.
    outside &= ~(likeness[real] > 0.9).any(axis=0)
    share, _ = fit.solve(np.concatenate([real, outside[count:]]))
    floor = fit.noise_floor(share.max(axis=1))
    refitted = scale * band.weights @ share / beams.gain
    significant = band.weights @ share > floor / np.sqrt(beams.overlap)
    real &= powers > 2 * band.leakage
    if not fitted:
        real &= significant[:count] & (refitted[:count] > powers / 4)
        real &= refitted[:count] > refitted.max() * 10 ** (-DYNAMIC_RANGE_DB / 10)
    top = refitted.argmax()
    loud = outside[top] and significant[top] and refitted[top] > 2 * band.leakage
    quiet = scale * band.weights @ fit.autopower < 4 * band.leakage
    explained = math.nan if quiet and not real.any() else fit.explained(np.flatnonzero(real))
    return Verdict(real, ambiguous, explained, points[top] if loud else None)


class _Fit:
    """Least squares for the off-diagonal of Σ x v vᴴ, with x ≥ 0 in each bin."""

    def __init__(self, band: BandSpectra, beams: Beams, scale: float) -> None:
        self._band, csm = band, band.csm / np.float32(scale)
        self._mics = csm.shape[-1]
        self.autopower = np.einsum("fii->f", csm).real.astype(float) / self._mics
        cross = cross_spectra(csm)
        self._energy = (abs(cross) ** 2).sum(axis=(1, 2), dtype=float)
        self._grams, self._outputs = [], []
        for matrix, frequency in zip(cross, band.frequencies, strict=True):
            vectors = beams.vectors(frequency).astype(complex)
            own = abs(vectors) ** 2
            self._grams.append(abs(vectors @ vectors.conj().T) ** 2 - own @ own.T)
            self._outputs.append(output(matrix, vectors))
        self._snapshots = band.snapshots or _apparent_snapshots(csm[band.probes()[0]])

    def solve(self, chosen: np.ndarray) -> tuple[Float[np.ndarray, "freq point"], np.ndarray]:
        """x for the `chosen` points, and the energy of the cross-spectra that it accounts for."""
        outputs = np.array(self._outputs)
        share = np.zeros_like(outputs)
        for row, gram, target in zip(share, self._grams, outputs[:, chosen], strict=True):
            if target.size:
                root = np.linalg.cholesky(gram[chosen][:, chosen] + 1e-7 * np.eye(len(target)))
                rotated = np.linalg.solve(root, target)
                row[chosen] = scipy.optimize.nnls(root.T, rotated, maxiter=100 * len(target))[0]
        return share, (share * outputs).sum(axis=1)

    def noise_floor(self, strongest: Float[np.ndarray, " freq"]) -> float:
        """The band's sum of x that noise hardly ever reaches.

        The beamformer's output for noise has a gamma distribution, whose quantile is taken from
        Wilson and Hilferty's cube-root approximation.
        """
        noise = self._band.weights @ np.maximum(self.autopower - strongest / self._mics, 0)
        averages = self._snapshots * self._band.independent_bins
        return noise * ((1 - 1 / (9 * averages) + SIGNIFICANCE / (3 * averages**0.5)) ** 3 - 1)

    def explained(self, chosen: np.ndarray) -> float:
        """See `Verdict`; the scatter that a finite average leaves is not held against sources."""
        share, energy = self.solve(chosen)
        rest = np.maximum(self.autopower - share.sum(axis=1) / self._mics, 0)
        scatter = self._mics * (self._mics - 1) * rest**2 / self._snapshots
        fitted, total, chance = np.array([energy, self._energy, scatter]) @ self._band.weights
        if not fitted:
            return 0.0 if total > 2 * chance else math.nan
        return math.sqrt(fitted / max(total - chance, fitted))


def _apparent_snapshots(csm: np.ndarray) -> float:
    """A cautious number of averages, from how far the eigenvalues of the noise spread."""
    values = np.maximum(np.linalg.eigvalsh(csm), 0)
    middle = float(np.median(values))
    return len(csm) * (middle / max(middle - values[0], 1e-3 * middle)) ** 2 if middle else len(csm)
