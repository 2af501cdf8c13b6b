"""From a map to a list of sources, and back."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from acjax.results import Sources
from acjax.spaces.lattice import Lattice
from acjax.spaces.space import Space

# Peaks closer than this many beam widths are one source: no map tells them apart.
SAME_SOURCE = 1 / 3
# A parabola may raise a peak by 1 dB at most: a steeper flank than that is no sampled main lobe.
_MOST_RAISED = 10**0.1


def basins(values: Float[np.ndarray, "*shape"], space: Space) -> Int[np.ndarray, " point"]:
    """For each cell, the flat index of the local maximum that steepest ascent leads to."""
    # Ranks break ties, so that a plateau does not count as many maxima.
    order = np.argsort(values, axis=None, kind="stable")
    rank = np.empty(values.size, int)
    rank[order] = np.arange(values.size)
    uphill = order[space.highest_around(rank.reshape(space.shape)).ravel()]
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    return uphill


def merged_peaks(
    values: Float[np.ndarray, "*shape"], space: Space, *others: Float[np.ndarray, "*shape"]
) -> tuple[np.ndarray, ...]:
    """Centroid and sum of the cells around each local maximum, and the same sums of `others`."""
    cells = np.flatnonzero(values > 0)
    _, peak = np.unique(basins(values, space)[cells], return_inverse=True)
    weight = values.ravel()[cells]
    total = np.bincount(peak, weight)
    centroid = np.stack([np.bincount(peak, weight * x) / total for x in space.points[cells].T], -1)
    sums = (np.bincount(peak, other.ravel()[cells]) for other in others)
    return space.nearest(centroid), total, *sums


def joined(peaks: Sources, linked: Bool[np.ndarray, "source source"]) -> Sources:
    """Add each peak to the strongest that it is linked to, at their centre of power.

    Both lists are strongest first. A peak that has joined another takes in none, so no chain forms.
    """
    power = np.asarray(peaks.power)
    shares = hosts(linked) * power
    shares = shares[np.argsort(-shares.sum(axis=1), kind="stable")]
    total = shares.sum(axis=1)
    return Sources(shares @ peaks.position / total[:, None], total, np.ones(len(total), bool))


def overshadowed(beams_apart: Any, power_ratio: Any) -> Any:
    """Whether a peak is part of a stronger one, as motion leaves them ahead of it and behind."""
    return (power_ratio < 1) & (beams_apart < SAME_SOURCE) | (power_ratio < 0.1) & (beams_apart < 1)


def hosts(linked: Bool[np.ndarray, "peak peak"]) -> Bool[np.ndarray, "host peak"]:
    """Which peaks each host takes in: itself, and later ones that have no earlier host."""
    host = np.arange(len(linked))
    for peak in range(1, len(linked)):
        earlier = np.flatnonzero(linked[peak, :peak] & (host[:peak] == np.arange(peak)))
        host[peak] = min(earlier, default=peak)
    return host == np.unique(host)[:, None]


def _interpolated_peaks(values: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Place and height of each local maximum; on a lattice, from a parabola along each axis."""
    peaks = np.unique(basins(values, space)[values.ravel() > 0])
    height = values.ravel()[peaks]
    if not isinstance(space, Lattice):
        return space.points[peaks], height
    parameters, index = space.parameters[peaks], np.array(np.unravel_index(peaks, values.shape))
    for axis, step in enumerate(np.eye(values.ndim, dtype=int)[:, :, None]):
        around = [
            np.ravel_multi_index(tuple(index + n * step), values.shape, "wrap") for n in (-1, 1)
        ]
        sides = values.ravel()[np.array(around)] / values.ravel()[peaks]
        inner = space.periodic[axis] | (index[axis] > 0) & (index[axis] < values.shape[axis] - 1)
        before, after = np.log(np.where(inner & (sides > 0).all(axis=0), sides, 1))
        shift = (before - after) / (2 * np.minimum(before + after, -1e-12))
        parameters[:, axis] += shift * space.spacing[axis]
        height = height * np.minimum(np.exp((after - before) * shift / 4), _MOST_RAISED)
    return space.position(parameters), height


def sources_from_map(power_map: ArrayLike, space: Space, *, merge: bool) -> Sources:
    """Every local maximum of one map, strongest first, with no test of significance.

    Args:
        power_map: Power in Pa² at each point of `space`.
        space: Where the map lies.
        merge: True for a deconvolved map, where a source is the sum of neighbouring cells at their
            centroid. False for a conventional map, where it is the height of a peak.
    """
    values = np.asarray(power_map, float).reshape(space.shape)
    position, power = merged_peaks(values, space) if merge else _interpolated_peaks(values, space)
    order = np.argsort(-power, kind="stable")
    return Sources(position[order], power[order], np.ones(len(order), bool))


def cell_powers(sources: Sources, space: Space) -> Float[np.ndarray, "*batch_and_shape"]:
    """The power of the sources nearest to each point of a space."""
    position, power = np.asarray(sources.position), np.asarray(sources.power)
    cells = space.nearest_cell(position.reshape(-1, 3)).reshape(power.shape)
    maps = np.zeros((*power.shape[:-1], space.size))
    np.add.at(maps, (*np.indices(power.shape)[:-1], cells), power)
    return maps.reshape(*power.shape[:-1], *space.shape)
