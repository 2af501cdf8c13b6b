"""Which peaks of a map are sources, rather than noise, side lobes or sound from elsewhere.

The cross-spectra are fitted with incoherent monopoles at the peaks and at the strongest directions
outside the region. A side lobe gets no power in that fit, because its own source explains it.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from acjax.analysis.block_loss import block_loss_db
from acjax.beamforming.nnls import nnls_from_gram
from acjax.gridless.subspace import decompose
from acjax.measuring.band_spectra import BandSpectra
from acjax.physics.propagation import Propagation
from acjax.physics.response import (
    MAIN_LOBE,
    SteeringVectors,
    cross_patterns,
    cross_spectra,
    output,
    phase_slopes,
)
from acjax.physics.surroundings import rough_directions
from acjax.results import Sources
from acjax.spaces.peaks import sources_from_map
from acjax.spaces.space import Space

DYNAMIC_RANGE_DB = 20
MOST_PEAKS = 48
# Standard deviations of noise that a peak must exceed: one chance in ten million.
SIGNIFICANCE = 5.2
_RIVALS = 8
# In units of what the unexplained cross-spectra give, on average, when steered anywhere.
_GHOST, _WEAK = 3, 6
# From a peak to the points around it; the last two are for a volume.
_COMPASS = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0], [0, 0, 1], [0, 0, -1]])


class Monopoles(NamedTuple):
    """Monopoles whose Σ x v vᴴ, for unit steering vectors v, fits the cross-spectra of each bin."""

    points: Float[np.ndarray, "point 3"]
    x: Float[np.ndarray, "freq point"]

    @property
    def sounding(self) -> Float[np.ndarray, "point 3"]:
        """The points that got any power."""
        return self.points[self.x.any(axis=0)]


class Verdict(NamedTuple):
    """What the cross-spectra say about some candidate sources.

    Attributes:
        real: True for a source.
        ambiguous: True where a grating lobe fits about as well.
        weak: True where it hardly stands out from what is left unexplained.
        explained: The share of the signal that the real sources account for; NaN for mere noise.
        unexplained: Whether too little is explained, even with the sources outside the region.
        outsider: Roughly where a source outside the region is, if that one is the strongest.
        monopoles: The fit, with the sources outside the region.
        masking: The band's cross power, if most of it may have leaked in from louder frequencies.
        reverberant: Whether most of the sound is reverberation.
    """

    real: Bool[np.ndarray, " source"]
    ambiguous: Bool[np.ndarray, " source"]
    weak: Bool[np.ndarray, " source"]
    explained: float = math.nan
    unexplained: bool = False
    outsider: Float[np.ndarray, "3"] | None = None
    monopoles: Monopoles | None = None
    masking: float = 0.0
    reverberant: bool = False


class Outsiders:
    """The search for sources in every direction, whether or not the space holds them.

    Attributes:
        array: The microphones in use.
        space: With the centroid as origin.
    """

    def __init__(self, array: Propagation, space: Space, highest_frequency: float) -> None:
        self.array, self.space, self._highest = array, space, highest_frequency
        self._around = rough_directions(array, space, highest_frequency)
        self._heard = SteeringVectors(array, self._around.points)

    def heard_by(self, array: Propagation) -> "Outsiders":
        """The same search with other microphones."""
        return Outsiders(array, self.space, self._highest)

    def strongest(self, patterns: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """The few points, in or out of the space, where a source would fit best."""
        lattice, fit = self._around.lattice, np.zeros(self._around.lattice.size)
        fit[self._around.visible] = self._heard.match(patterns, frequencies)
        return self._around.placed(sources_from_map(fit, lattice, merge=False).position[:_RIVALS])


def screen(found: Sources, band: BandSpectra, around: Outsiders, *, fitted: bool) -> Verdict:
    """Judge candidates, strongest first, in a band that is `subtracted`.

    `fitted` ones have passed a test of significance.
    """
    positions, powers = np.asarray(found.position), np.asarray(found.power)
    count, scale, none = len(powers), float(abs(band.csm).max()), np.zeros(len(powers), bool)
    probes = band.probes()
    patterns, frequencies = cross_patterns(band.csm[probes]), band.frequencies[probes]
    peaks = np.concatenate([positions, around.strongest(patterns, frequencies)])
    if not scale or not len(peaks):
        return Verdict(none, none, none)
    outside = ~around.space.in_view(peaks, around.array.radius) & (np.arange(len(peaks)) >= count)
    points, parent = _with_neighbours(peaks, count, around, frequencies.mean())
    beams, own = SteeringVectors(around.array, points), slice(len(peaks))

    real, ambiguous, outside = _judged_by_lobes(beams, patterns, frequencies, count, outside)
    energy, cross_share = beams.energy(frequencies)[own], beams.cross_share(frequencies)[own]
    fit, members = _PowerFit(band, beams, scale), parent[:, None] == np.arange(len(peaks))
    real &= powers > 2 * band.leakage
    alive = np.concatenate([real, outside[count:]])
    # Many peaks together can imitate noise, so those that fail are taken out and the rest refitted.
    while True:
        x, misfit = fit.solve(alive[parent])
        heard = band.weights @ x @ members
        refitted, top = scale * heard / energy, heard.argmax()
        # The strongest peaks are exempt: coherent sources leave much unexplained, and are real.
        clutter = min(
            band.weights @ np.sqrt(misfit) / len(around.array.mics), heard[top] / 2 / _WEAK
        )
        # What a wide bin takes from a source's peak comes back as ghosts beside it.
        smear = block_loss_db(beams.delay[top].var(), band.bin_width) / 4.34
        least = max(10 ** (-DYNAMIC_RANGE_DB / 10), smear) * refitted[top]
        floor = fit.noise_floor((x @ members).max(axis=1))[own] / np.sqrt(cross_share)
        passed = np.minimum(heard, fit.signed_sum(x, members)) > floor
        passed &= (heard > _GHOST * clutter) & (refitted > max(least, 2 * band.leakage))
        passed[:count] &= (refitted[:count] > powers / 4) & (powers > least)
        if fitted:
            passed[:count] = True
        if passed[alive].all():
            break
        alive &= passed
    real = alive[:count]
    inside = (alive & ~outside)[parent]
    of_inside, of_all = fit.correlation(inside), fit.correlation(alive[parent])
    with_outsiders = max(of_inside, of_all)
    if found.explained is not None and real.any():
        explained = float(found.explained)  # The gridless fit also models coherent sources.
        with_outsiders = max(explained, of_all)
    elif real.any():
        explained = _explained(band, beams, scale * x * inside)
    else:
        explained = of_inside
    masking = band.masking()
    if masking and not real.any():
        explained = with_outsiders = math.nan
    unexplained = bool(with_outsiders < least_explained(around.array))
    if real.any() and not outside[top] and is_miswired(band, around.array, points, top):
        unexplained = True
    return Verdict(
        real=real,
        ambiguous=ambiguous,
        weak=none if fitted else heard[:count] < _WEAK * clutter,
        explained=explained,
        unexplained=unexplained,
        outsider=peaks[top] if outside[top] and alive[top] and not unexplained else None,
        monopoles=Monopoles(points, scale * x),
        masking=masking,
    )


def _judged_by_lobes(
    beams: SteeringVectors,
    patterns: np.ndarray,
    frequencies: np.ndarray,
    count: int,
    outside: Bool[np.ndarray, " peak"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compare the first `count` peaks, the candidates, with the peaks that sound like them.

    Returns:
        Which candidates are no grating lobe of a source outside, which have a lobe that fits about
        as well, and which of the peaks `outside` remain.
    """
    own = slice(len(outside))
    match = beams.match(patterns, frequencies)[own]
    likeness = np.mean([beams.likeness(beams, f)[:count, own] for f in frequencies], axis=0)
    rivals = (likeness > 0.5) * beams.apart(beams, frequencies.mean())[:count, own] * match
    real = (rivals * outside).max(axis=1) <= 1.1 * np.maximum(match[:count], 0)
    ambiguous = rivals.max(axis=1) > 0.9 * abs(match[:count])
    # An outsider that the array cannot tell from a candidate must not take its power.
    return real, ambiguous, outside & ~(likeness[real] > 0.9).any(axis=0)


def _explained(
    band: BandSpectra, beams: SteeringVectors, x: Float[np.ndarray, "freq point"]
) -> float:
    """`Subspace.explained` by monopoles with these x, in a few bins."""
    few, times = np.unique(band.probes(), return_counts=True)
    # Each probe stands for an equal part of the band's power.
    weights = times / np.maximum(abs(band.csm[few]).sum(axis=(1, 2), dtype=float), 1e-300)
    data = decompose(band.csm[few].astype(complex), band.frequencies[few], weights, band.snapshots)
    heard = [abs(beams.vectors(f)) ** 2 @ data.mic_weights**2 for f in band.frequencies[few]]
    return data.explained(weights @ np.vecdot(x[few], heard))


def least_explained(array: Propagation) -> float:
    """The share of a signal that sources must explain; among few microphones any wave fits half."""
    return float(np.clip(8 / len(array.mics), 0.5, 0.8))


def is_miswired(band: BandSpectra, array: Propagation, points: np.ndarray, top: int) -> bool:
    """Whether all channels hear one monopole's sound at its levels, but not at its phases.

    Several coherent sources can imitate wrong wiring, and one near the axis can half fit it. The
    monopole is at `points[top]`, or at any of the others. At short wavelengths small errors in the
    geometry spoil the phases too, so nothing is concluded there.
    """
    if band.frequencies.mean() * array.crossing_time > 3:
        return False
    probes = band.probes()
    csm, frequencies = band.csm[probes].astype(complex), band.frequencies[probes]
    power = np.einsum("fii->fi", csm).real
    if power.min() <= 0 or np.mean(abs(csm) / np.sqrt(power[:, :, None] * power[:, None])) <= 0.9:
        return False
    beams = SteeringVectors(array, points)
    level = 10 * np.log10(power / abs(beams.vectors(frequencies.mean())[top]) ** 2)
    return (
        level.std(axis=1).max() < 1.5 and beams.match(cross_patterns(csm), frequencies).max() < 0.8
    )


def _with_neighbours(
    peaks: Float[np.ndarray, "peak 3"], count: int, around: Outsiders, frequency: float
) -> tuple[Float[np.ndarray, "point 3"], Int[np.ndarray, " point"]]:
    """The peaks, then points around the strongest, and the peak that each belongs to.

    A peak lies a little off its source. The misfit that this leaves would prop up side lobes.
    """
    array, space, index = around.array, around.space, np.arange(len(peaks))
    chosen = index[(index < _RIVALS) | ((index >= count) & (index < count + _RIVALS // 2))]
    frames = space.frames(peaks[chosen])
    beam = beam_widths_at(peaks[chosen], array, space, frequency)
    compass = _COMPASS if len(space.shape) == 3 else _COMPASS[:4]
    steps = np.maximum(beam / 10, 0.6 * space.step)[:, None] * compass
    around_peaks = peaks[chosen, None] + steps @ frames
    return np.vstack([peaks, *around_peaks]), np.concatenate(
        [index, np.repeat(chosen, len(compass))]
    )


def beam_widths_at(
    points: Float[np.ndarray, "point 3"], array: Propagation, space: Space, frequency: float
) -> Float[np.ndarray, "point 3"]:
    """The beam's width in m along each axis of the space's frames; at most the point's range."""
    if not len(points):
        return np.empty((0, 3))
    reach = np.maximum(np.linalg.norm(points, axis=1)[:, None], array.radius)
    slopes = phase_slopes(
        array.mics, points, space.frames(points), frequency / array.speed_of_sound
    )
    return MAIN_LOBE / np.maximum(slopes, MAIN_LOBE / reach)


class _PowerFit:
    """Least squares for the off-diagonal of Σ x v vᴴ, with x ≥ 0 in each bin."""

    def __init__(self, band: BandSpectra, beams: SteeringVectors, scale: float) -> None:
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
        # A background is gone from the mean of the cross-spectra, but not from their scatter.
        self._taken_off, self._background = np.zeros(len(csm)), np.zeros(np.shape(self._outputs))
        if band.background is not None:
            background = band.background / np.float32(scale)
            self._taken_off = np.einsum("fii->f", background).real / self._mics
            self._background = np.stack(list(map(beams.outputs, background, band.frequencies)))
            csm = csm + background
        self._snapshots = band.snapshots or apparent_snapshots(csm[band.probes()[0]])
        self._background_snapshots = band.background_snapshots or self._snapshots

    def solve(self, chosen: Bool[np.ndarray, " point"]) -> tuple[np.ndarray, np.ndarray]:
        """x, and each bin's squared misfit beyond the scatter that a finite average leaves."""
        x = np.zeros(np.shape(self._outputs))
        for row, gram, target in zip(x, self._grams, self._outputs, strict=True):
            if size := chosen.sum():
                ridged = gram[chosen][:, chosen] + 1e-7 * np.eye(size)
                row[chosen] = nnls_from_gram(ridged, target[chosen])
        return x, np.maximum(self._energy - self._fitted(x) - self._scatter(x), 0)

    def _fitted(self, x: Float[np.ndarray, "freq point"]) -> Float[np.ndarray, " freq"]:
        return (x * self._outputs).sum(axis=1)

    def _scatter(self, x: Float[np.ndarray, "freq point"]) -> Float[np.ndarray, " freq"]:
        rest = np.maximum(self.autopower - x.sum(axis=1) / self._mics, 0)
        variance = (rest + self._taken_off) ** 2 / self._snapshots
        variance += self._taken_off**2 / self._background_snapshots
        return self._mics * (self._mics - 1) * variance

    def signed_sum(
        self, x: Float[np.ndarray, "freq point"], members: Bool[np.ndarray, "point peak"]
    ) -> Float[np.ndarray, " peak"]:
        """Each peak's x over the band, with the other peaks held and negative bins allowed.

        Noise adds as much as it takes here, whereas a sum of x ≥ 0 grows with the number of bins.
        """
        total = np.zeros(count := members.shape[1])
        bins = zip(self._band.weights, x, self._grams, self._outputs, strict=True)
        for weight, row, gram, target in bins:
            total += weight * (target[:count] - (gram[:count] * ~members.T) @ row)
        return total / np.diag(self._grams[0])[:count]

    def noise_floor(self, strongest: Float[np.ndarray, " freq"]) -> Float[np.ndarray, " point"]:
        """The band's sum of x that noise hardly ever reaches, at each point.

        The beamformer's output for noise has a gamma distribution, whose quantile is taken from
        Wilson and Hilferty's cube-root approximation.
        """
        noise = self._band.weights @ np.maximum(self.autopower - strongest / self._mics, 0)
        background = self._band.weights @ self._background
        averages = np.array([self._snapshots, self._background_snapshots])
        averages = averages * self._band.independent_bins
        excess = (1 - 1 / (9 * averages) + SIGNIFICANCE / (3 * averages**0.5)) ** 3 - 1
        return np.hypot((noise + background) * excess[0], background * excess[1])

    def correlation(self, chosen: Bool[np.ndarray, " point"]) -> float:
        """Of the measured cross-spectra with the fitted ones, up to 1; NaN for mere noise."""
        x, misfit = self.solve(chosen)
        parts = [self._fitted(x), misfit, self._scatter(x)]
        fitted, left, chance = np.array(parts) @ self._band.weights
        if not fitted:
            return 0.0 if left > chance else math.nan
        return math.sqrt(fitted / (fitted + left))


def apparent_snapshots(csm: np.ndarray) -> float:
    """A cautious number of averages, from how far the eigenvalues of the noise spread."""
    values = np.maximum(np.linalg.eigvalsh(csm), 0)
    middle = float(np.median(values))
    return len(csm) * (middle / max(middle - values[0], 1e-3 * middle)) ** 2 if middle else len(csm)
