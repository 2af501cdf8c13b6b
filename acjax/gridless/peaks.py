"""From a map to a list of sources."""

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import ndimage

from acjax.grids import Grid
from acjax.results import Sources


def basins(values: Float[np.ndarray, "*shape"]) -> Int[np.ndarray, " point"]:
    """For each cell, the flat index of the local maximum that steepest ascent leads to."""
    # Ranks break ties, so that a plateau does not count as many maxima.
    order = np.argsort(values, axis=None, kind="stable")
    rank = np.empty(values.size, int)
    rank[order] = np.arange(values.size)
    uphill = order[ndimage.maximum_filter(rank.reshape(values.shape), 3, mode="nearest").ravel()]
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    return uphill


def merged_peaks(
    values: Float[np.ndarray, "*shape"], grid: Grid, *others: Float[np.ndarray, "*shape"]
) -> tuple[np.ndarray, ...]:
    """Centroid and sum of the cells around each local maximum, and the same sums of `others`."""
    cells = np.flatnonzero(values > 0)
    _, peak = np.unique(basins(values)[cells], return_inverse=True)
    weight = values.ravel()[cells]
    total = np.bincount(peak, weight)
    centroid = np.stack([np.bincount(peak, weight * x) / total for x in grid.points[cells].T], -1)
    return centroid, total, *(np.bincount(peak, other.ravel()[cells]) for other in others)


def joined(peaks: Sources, linked: Bool[np.ndarray, "source source"]) -> Sources:
    """Add each peak to the strongest that it is linked to, at their centre of power.

    Both lists are strongest first. A peak that has joined another takes in none, so no chain forms.
    """
    power = np.asarray(peaks.power)
    owner = np.arange(len(power))
    for peak in range(1, len(linked)):
        hosts = np.flatnonzero(linked[peak, :peak] & (owner[:peak] == np.arange(peak)))
        owner[peak] = min(hosts, default=peak)
    shares = (owner == np.unique(owner)[:, None]) * power
    shares = shares[np.argsort(-shares.sum(axis=1), kind="stable")]
    total = shares.sum(axis=1)
    return Sources(shares @ peaks.position / total[:, None], total, np.ones(len(total), bool))


def _interpolated_peaks(values: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Place and height of each local maximum, from a parabola in log power along each axis."""
    peaks = np.unique(basins(values)[values.ravel() > 0])
    position, height = grid.points[peaks], values.ravel()[peaks]
    index = np.array(np.unravel_index(peaks, values.shape)) + 1
    padded = np.pad(values, 1)
    for axis, step in enumerate(np.eye(values.ndim, dtype=int)[:, :, None]):
        sides = np.array([padded[tuple(index - step)], padded[tuple(index + step)]])
        sides = np.where((sides > 0).all(0), sides / padded[tuple(index)], 1)
        before, after = np.log(sides)
        shift = (before - after) / (2 * np.minimum(before + after, -1e-12))
        position[:, axis] += shift * grid.spacing[axis]
        # Capped at 1 dB: a steeper flank than that is no sampled main lobe.
        height = height * np.minimum(np.exp((after - before) * shift / 4), 1.26)
    return position, height


def sources_from_map(power_map: ArrayLike, grid: Grid, *, merge: bool) -> Sources:
    """Every local maximum of one map, strongest first, with no test of significance.

    Args:
        power_map: Power in Pa² at each point of `grid`.
        grid: The map's grid.
        merge: True for a deconvolved map, where a source is the sum of neighbouring cells at their
            centroid. False for a conventional map, where it is the height of a peak.
    """
    values = np.asarray(power_map, float).reshape(grid.shape)
    position, power = merged_peaks(values, grid) if merge else _interpolated_peaks(values, grid)
    order = np.argsort(-power, kind="stable")
    return Sources(position[order], power[order], np.ones(len(order), bool))


def cell_powers(sources: Sources, grid: Grid) -> Float[np.ndarray, "*batch_and_shape"]:
    """The power of the sources nearest to each point of a grid."""
    position, power = np.asarray(sources.position), np.asarray(sources.power)
    cells = (
        abs(position[..., i, None] - grid.axes[i]).argmin(axis=-1) for i in range(len(grid.shape))
    )
    maps = np.zeros((*power.shape[:-1], *grid.shape))
    np.add.at(maps, (*np.indices(power.shape)[:-1], *cells), power)
    return maps
