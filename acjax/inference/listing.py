"""The model's findings in a search space: as a list of sources, and as a map."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float

from acjax.gridless.region import SearchRegion
from acjax.gridless.sources import listed_errors
from acjax.gridless.uncertainty import DB
from acjax.inference.bins import DYNAMIC_RANGE
from acjax.inference.findings import Findings, Found
from acjax.physics.symmetry import mirror_images
from acjax.results import Sources
from acjax.spaces.directions import Directions, sphere_frames
from acjax.spaces.space import Space


def listed(
    result: Findings, space: Space, leakage: Float[np.ndarray, " band"], count: int | None = None
) -> Bool[np.ndarray, "band source"]:
    """Whether each source stands out in each band, from the noise and from what leaks in."""
    found, shape = result.found, (-1, len(leakage))
    power = np.reshape([each.power for each in found], shape).T
    inside = np.array([each.inside for each in found], bool)
    if count:
        strongest = np.argsort(np.argsort(-power.sum(axis=0) * inside)) < count
        return inside & strongest & (power > 0)
    heard = np.reshape([each.heard for each in found], shape).T.astype(bool)
    # A vague direction is still one. On a plane it would be a place metres from the region.
    placed = np.array([each.placed or isinstance(space, Directions) for each in found], bool)
    least = np.maximum(2 * leakage, DYNAMIC_RANGE * power.max(axis=1, initial=0))
    return inside & placed & heard & (power > least[:, None])


def as_sources(result: Findings, region: SearchRegion, space: Space) -> Callable[[int], Sources]:
    """A band's index -> all the sources, each where its line of sight meets the space."""
    found = result.found
    fitted = np.reshape([each.position for each in found], (-1, 3))
    covariance = np.reshape([each.covariance for each in found], (-1, 3, 3))
    rivals = np.reshape(
        [each.position if each.rival is None else each.rival for each in found], (-1, 3)
    )
    position = space.nearest(region.placed(fitted))

    def deviations(axes: np.ndarray) -> np.ndarray:
        """In m along these axes; at least half of the way to a rival lobe."""
        own = np.sqrt(abs(np.vecdot(axes @ covariance, axes)))
        return np.maximum(own, abs(np.vecdot(axes, (rivals - fitted)[:, None])) / 2)

    position_std, direction_std_deg = listed_errors(
        region,
        fitted,
        position,
        mirror_images(region.array, space, position, result.frequency),
        std=deviations(np.eye(3)),
        across_sight=deviations(sphere_frames(fitted)[:, :2]),
        held=np.array([each.held for each in found], bool),
    )

    def in_band(band: int) -> Sources:
        power = np.array([each.power[band] for each in found])
        power_std = np.array([each.power_std[band] for each in found])
        return Sources(
            position=position,
            power=power,
            valid=np.ones(len(found), bool),
            position_std=position_std,
            level_std_db=DB * power_std / np.maximum(power, power_std / 10 + 1e-300),
            extended=np.array([each.kind in ("line", "patch") for each in found], bool),
            explained=np.asarray(result.share[band] @ [each.inside for each in found]),
            cross_power=result.cross_power[band],
            direction_std_deg=direction_std_deg,
        )

    return in_band


def power_map(
    found: Sequence[Found], band: int, region: SearchRegion, space: Space
) -> Float[np.ndarray, "*shape"]:
    """The sources' power in the cells nearest to it, so that the map sums to the table."""
    total = np.zeros(space.size)
    for each in found:
        points, shares = each.pieces, each.shares[band]
        if each.kind in ("point", "dipole"):
            points, shares = each.position[None], np.ones(1)
        np.add.at(total, space.nearest_cell(region.placed(points)), each.power[band] * shares)
    return total.reshape(space.shape)
