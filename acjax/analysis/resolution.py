"""What an array can resolve in a region: beam width, side lobes and the usable band."""

import itertools

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from acjax.analysis.beams import Beams, Site
from acjax.analysis.outcome import Resolution
from acjax.grids import Grid
from acjax.io import CsmFile, Recording

GRATING_LOBE_DB = -3.0
_THIRD_OCTAVES = 1000 * 10 ** (np.arange(-13, 21) / 10)
_HALF_A_THIRD = 10**0.05
_MOST_EVALUATIONS = 40


def held_range(data: Recording | CsmFile | None) -> tuple[float, float]:
    """The lowest and highest frequency of a third octave that can be analysed in this input."""
    if data is None:
        return 0.0, np.inf
    if isinstance(data, Recording):
        low, high = 0.0, data.sample_rate / 2
    else:
        lines = data.spectra.frequencies
        low, high = float(lines[0]), float(lines[-1])
        if len(lines) < 8 or high > _HALF_A_THIRD * lines[-2]:
            return low, high  # Each line is a band of its own.
    whole = [f for f in _THIRD_OCTAVES.tolist() if low * _HALF_A_THIRD <= f <= high / _HALF_A_THIRD]
    return (whole[0], whole[-1]) if whole else (low, high)


class Sight:
    """The beam of an array, steered to the centre of a region."""

    def __init__(self, site: Site, region: Grid) -> None:
        self._site, self._region = site, region
        centre = region.bounds.mean(axis=1)
        self._range = float(np.linalg.norm(centre - site.centroid))
        self._spans = np.ptp(region.bounds[:2], axis=1)
        self._offsets = self._range * np.geomspace(2e-4, 5, 63)
        steps = np.multiply.outer([1, -1], self._offsets)
        lines = centre + np.einsum("so,ac->asoc", steps, np.eye(3)[:2][self._spans > 0])
        self._lines = Beams(site, lines.reshape(-1, 3))
        self._centre = Beams(site, centre[None])

    def beam_widths(self, frequency: float) -> Float[np.ndarray, " axis"]:
        """Full half-power width in m along x and along y, where the region has any extent."""
        pattern = self._lines.likeness(self._centre, frequency).reshape(-1, len(self._offsets))
        halves = [
            np.interp(-0.5, -np.minimum.accumulate(line), self._offsets, right=np.inf)
            for line in pattern
        ]
        return np.reshape(halves, (-1, 2)).sum(axis=1)

    def grid(self, frequency: float, *, most: int) -> Grid:
        """A grid with three steps to a beam width, and from 16 to about `most` steps a side."""
        longest = self._spans.max()
        spacing = np.clip(self.beam_widths(frequency).min() / 3, longest / most, longest / 16)
        return Grid.from_spacing(self._region.x, self._region.y, self._region.z, spacing)

    def resolution(
        self, frequencies: Float[np.ndarray, " band"], held: tuple[float, float] = (0, np.inf)
    ) -> Resolution:
        """The figures for each band, and the usable band within the range `held`, in Hz."""
        grid = self.grid(frequencies.max(), most=63)
        centre = self._centre.points[0]
        corners = [(*corner, centre[2]) for corner in itertools.product(grid.x, grid.y)]
        field, sources = (
            Beams(self._site, grid.points),
            Beams(self._site, np.array([centre, *corners])),
        )

        def side_lobe_db(frequency: float) -> float:
            pattern = field.likeness(sources, frequency)
            peaks = local_maxima(pattern.reshape(*grid.shape, -1)).reshape(pattern.shape)
            lobes = pattern[peaks & field.apart(sources, frequency)]
            return 10 * np.log10(lobes.max()) if lobes.size else -np.inf

        # Narrow bands share the figures of a neighbour: the side lobes change slowly.
        stride = -(-len(frequencies) // _MOST_EVALUATIONS)
        lobes = np.repeat([side_lobe_db(f) for f in frequencies[::stride]], stride)
        widths = np.array([self.beam_widths(f).max() for f in frequencies])
        widest = min(self._spans.max(), 2 * self._range)
        tried = _THIRD_OCTAVES[max(20_000, 1.05 * frequencies.max()) >= _THIRD_OCTAVES]
        resolved = (f for f in tried if self.beam_widths(f).max() <= widest)
        usable = list(itertools.takewhile(lambda f: side_lobe_db(f) < GRATING_LOBE_DB, resolved))
        # A line between two centres belongs to the nearer one's band.
        usable = [f for f in usable if held[0] / _HALF_A_THIRD < f < held[1] * _HALF_A_THIRD]
        usable = np.clip(usable, *held).tolist()
        return Resolution(
            beam_width=widths,
            side_lobe_db=lobes[: len(frequencies)],
            unresolved=widths > widest,
            aliased=lobes[: len(frequencies)] >= GRATING_LOBE_DB,
            usable=(float(usable[0]), float(usable[-1])) if usable else None,
        )


def local_maxima(values: Float[np.ndarray, "nx ny *rest"]) -> np.ndarray:
    """Where a value is at least that of its eight neighbours in the first two axes."""
    padded = np.pad(values, [(1, 1), (1, 1)] + [(0, 0)] * (values.ndim - 2), mode="edge")
    nx, ny = values.shape[:2]
    shifts = sliding_window_view(padded, (nx, ny), axis=(0, 1))
    return values >= np.moveaxis(shifts.max(axis=(0, 1)), (-2, -1), (0, 1))
