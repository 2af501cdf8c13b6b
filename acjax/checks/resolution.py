"""What an array can resolve in a space: beam width, side lobes and the usable band."""

import itertools
import math

import numpy as np
from jaxtyping import Float

from acjax.io import CsmFile, Recording
from acjax.outcome import Resolution
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, phase_slopes
from acjax.spaces.directions import FAR, Directions
from acjax.spaces.space import Space

GRATING_LOBE_DB = -3.0
THIRD_OCTAVES = 1000 * 10 ** (np.arange(-13, 21) / 10)
HALF_A_THIRD = 10**0.05
_MOST_EVALUATIONS = 40  # frequencies at which the side lobes are computed
# The fewest and the most steps along the longer side of a coarse map.
_STEPS = 16, 63


def held_range(data: Recording | CsmFile | None) -> tuple[float, float]:
    """The lowest and highest frequency of a third octave that can be analysed in this input."""
    if data is None:
        return 0.0, np.inf
    if isinstance(data, Recording):
        low, high = 0.0, data.sample_rate / 2
    else:
        lines = data.spectra.frequencies
        low, high = float(lines[0]), float(lines[-1])
        if len(lines) < 8 or high > HALF_A_THIRD * lines[-2]:
            return low, high  # Each line is a band of its own.
    whole = [f for f in THIRD_OCTAVES.tolist() if low * HALF_A_THIRD <= f <= high / HALF_A_THIRD]
    return (whole[0], whole[-1]) if whole else (low, high)


class ArrayResponse:
    """The beam of an array in a space that has its centroid as origin.

    It is steered to the centre of the space. Directions have none, so there it is steered to where
    it is narrowest.
    """

    def __init__(self, array: Propagation, space: Space) -> None:
        self._array, self._space, probes = array, space, space.probes
        self._far, along, centre = isinstance(space, Directions), space.spans > 0, probes[:1]
        if self._far:
            slopes = phase_slopes(array.mics, probes, space.frames(probes), FAR)
            centre = probes[[slopes[:, :2][:, along].min(axis=1).round(6).argmax()]]
        self._range = max(float(np.linalg.norm(centre)), array.radius)
        self._offsets = self._range * np.geomspace(2e-4, 5, 63)
        steps = np.multiply.outer([1, -1], self._offsets)
        lines = centre + np.einsum("so,ac->asoc", steps, space.frames(centre)[0, :2][along])
        self._lines = SteeringVectors(array, np.vstack([centre, lines.reshape(-1, 3)]))

    def beam_widths(self, frequency: float) -> Float[np.ndarray, " axis"]:
        """Full half-power width in m along each tangent on which the space has any extent."""
        vectors = self._lines.vectors(frequency)
        pattern = abs(vectors[1:] @ vectors[0].conj()).reshape(-1, len(self._offsets)) ** 2
        halves = np.array(
            [
                np.interp(-0.5, -np.minimum.accumulate(line), self._offsets, right=np.inf)
                for line in pattern
            ]
        )
        if self._far:
            halves = np.where(np.isfinite(halves), FAR * np.arctan(halves / FAR), np.inf)
        return halves.reshape(-1, 2).sum(axis=1)

    def coarse(self, frequency: float) -> Space:
        """The space with three steps to a beam width, as far as that stays cheap."""
        longest = self._space.spans.max()
        finest = longest / _STEPS[1] / (2 if self._far else 1)
        step = np.clip(self.beam_widths(frequency).min() / 3, finest, longest / _STEPS[0])
        return self._space.with_step(step)

    def resolution(
        self, frequencies: Float[np.ndarray, " band"], held: tuple[float, float] = (0, np.inf)
    ) -> Resolution:
        """The figures for each band, and the usable band within the range `held`, in Hz."""
        space = self.coarse(frequencies.max())
        field, sources = (SteeringVectors(self._array, p) for p in (space.points, space.probes))

        def side_lobe_db(frequency: float) -> float:
            pattern = field.likeness(sources, frequency)
            maps = pattern.T.reshape(-1, *space.shape)
            peaks = np.reshape(
                [each >= space.highest_around(each) for each in maps], (len(maps), -1)
            )
            lobes = pattern[peaks.T & field.apart(sources, frequency)]
            return 10 * np.log10(lobes.max()) if lobes.size else -np.inf

        # Narrow bands share the figures of a neighbour: the side lobes change slowly.
        stride = math.ceil(len(frequencies) / _MOST_EVALUATIONS)
        lobes = np.repeat([side_lobe_db(f) for f in frequencies[::stride]], stride)
        widths = np.array([self.beam_widths(f).max() for f in frequencies])
        widest = min(space.spans.max(), self._range * (np.pi if self._far else 2))
        tried = THIRD_OCTAVES[max(20_000, 1.05 * frequencies.max()) >= THIRD_OCTAVES]
        # A line between two centres belongs to the nearer one's band.
        tried = tried[tried < held[1] * HALF_A_THIRD]
        resolved = (f for f in tried if self.beam_widths(f).max() <= widest)
        usable = list(itertools.takewhile(lambda f: side_lobe_db(f) < GRATING_LOBE_DB, resolved))
        usable = np.clip([f for f in usable if f > held[0] / HALF_A_THIRD], *held).tolist()
        return Resolution(
            beam_width=widths / space.METRES_PER_UNIT,
            side_lobe_db=lobes[: len(frequencies)],
            unresolved=widths > widest,
            aliased=lobes[: len(frequencies)] >= GRATING_LOBE_DB,
            usable=(float(usable[0]), float(usable[-1])) if usable else None,
        )
