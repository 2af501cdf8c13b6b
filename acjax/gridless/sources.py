"""From the monopoles that a band needs to the sources that are reported, with their error bars."""

import numpy as np
from jaxtyping import Bool, Float

from acjax.gridless import levels
from acjax.gridless.aliases import resolve_aliases
from acjax.gridless.count import crowded
from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter
from acjax.gridless.incoherent import refit_incoherent
from acjax.gridless.region import SearchRegion
from acjax.gridless.solve import is_inside, settle
from acjax.gridless.uncertainty import DB, estimate, explained_share, sag_std
from acjax.physics.symmetry import mirror_images
from acjax.results import Sources
from acjax.runtime.padding import padded
from acjax.spaces.directions import angles_deg, sphere_frames
from acjax.spaces.space import Space


def _extended(
    fitter: Fitter, position: np.ndarray, power: np.ndarray
) -> Bool[np.ndarray, " source"]:
    """Sources in a row of three or more, evenly spaced, too close to be resolved from a line."""
    frames = fitter.region.space.frames(position)
    offset = (
        (position - position[:, None]) @ frames[:, :2].mT / fitter.beam_widths(position)[:, None]
    )
    distance = np.linalg.norm(offset, axis=-1)
    similar = (power[:, None] < 10 * power) & (power < 10 * power[:, None])
    near = similar & (distance > 0) & (distance < 2) & (frames[:, 2] @ frames[:, 2].T > 0)
    bend = np.linalg.norm(offset[:, :, None] + offset[:, None], axis=-1)
    rows = (
        near[:, :, None] & near[:, None] & (bend < 0.2 * (distance[:, :, None] + distance[:, None]))
    )
    return rows.any(axis=(1, 2)) | rows.any(axis=(0, 2))


def _refocused(fitter: Fitter, found: Fit) -> Fit:
    """One monopole in place of some that cancel, where at another distance it fits as well."""

    def left_over(fit: Fit) -> float:
        signal = fitter.subspace.signal_eigenvalues[:, None, : fitter.columns]
        return np.sum(signal * np.abs(fit.residual) ** 2)

    def freed(position: np.ndarray, constrained: np.ndarray) -> Fit:
        last = np.arange(len(position)) == len(position) - 1
        return fitter.fit(position, ERROR_FLOOR, constrained=constrained, free=last, iterations=40)

    if not crowded(found).any():
        return found
    groups = levels.group(fitter, found, estimate(fitter, found).covariance)
    for members, shares in zip(groups.members, groups.shares, strict=True):
        if members.sum() > 1:
            start = np.vstack([found.position[~members], shares @ found.position])
            single = freed(start, np.append(found.constrained[~members], False))
            # Others may have been there only to mend the imitation, and are then left with nothing.
            power = estimate(fitter, single).power
            needed = power >= ERROR_FLOOR * power[-1]
            fewer = (
                single
                if needed.all()
                else freed(single.position[needed], single.constrained[needed])
            )
            # Fewer monopoles fit less of the noise, but a factor of two is far beyond that.
            for better in (fewer, single):
                if left_over(better) < 2 * left_over(found):
                    return _refocused(fitter, better)
    return found


def _on_the_near_side(fitter: Fitter, found: Fit, frequency: float) -> Fit:
    """Sources that strayed out of the space, back at a mirror image in it that sounds the same."""
    region, position = fitter.region, found.position.copy()
    out = ~region.contains(position, fitter.beam_widths(position) / 1000)
    position[out] = mirror_images(region.array, region.space, position[out], frequency)
    return found if np.array_equal(position, found.position) else fitter.fit(position, ERROR_FLOOR)


def _angles_spanned(position: np.ndarray, across_sight: np.ndarray) -> Float[np.ndarray, "n 2"]:
    """The azimuth and the elevation that these lengths in m span, at most half of their ranges."""
    reach = np.column_stack([np.hypot(*position.T[:2]), np.linalg.norm(position, axis=1)])
    return np.degrees(across_sight / (reach + 1e-300)).clip(0, [180, 90])


def listed_errors(
    region: SearchRegion,
    fitted: Float[np.ndarray, "source 3"],
    listed: Float[np.ndarray, "source 3"],
    image: Float[np.ndarray, "source 3"],
    *,
    std: Float[np.ndarray, "source 3"],
    across_sight: Float[np.ndarray, "source 2"],
    held: Bool[np.ndarray, " source"],
    least: np.ndarray | float = 0.0,
) -> tuple[Float[np.ndarray, "source 3"], Float[np.ndarray, "source 2"]]:
    """`Sources.position_std` and `Sources.direction_std_deg`, from the fit's own deviations.

    Args:
        region: The array and the space.
        fitted: Where the fit has the sources.
        listed: Where they are reported, in the space.
        image: A mirror image of that place which sounds the same. The errors span half the way.
        std: The fit's deviations in m along x, y and z.
        across_sight: The same along the azimuth and the elevation.
        held: Which were held to the depth of the space, and so have no error along it.
        least: A lower bound on the deviations along x, y and z.
    """
    placed = region.placed(fitted)
    # A source that is not at the distance given is reported there, with the shift as an error.
    std = np.maximum(np.hypot(std, placed - fitted), np.maximum(least, abs(image - listed) / 2))
    if region.space.has_depth:
        std = np.maximum(std, sag_std(region, placed))
    else:
        std[(abs(region.space.frames(placed)[:, 2]) == 1) & held[:, None]] = 0
    turn = abs((angles_deg(image) - angles_deg(listed) + 180) % 360 - 180)
    return std, np.maximum(_angles_spanned(fitted, across_sight), turn / 2)


def reported(fitter: Fitter, counted: Fit, space: Space, count: int | None) -> Sources:
    """The sources that `find` gave and that lie in `space`, in no order.

    Monopoles that cancel each other are one source, unless that would leave fewer than `count`.
    """
    region = fitter.region
    frequency = fitter.subspace.inverse_wavelength.mean() * region.array.speed_of_sound
    counted, lobe_gap = resolve_aliases(fitter, counted)
    counted = _on_the_near_side(fitter, counted, frequency)
    final = settle(fitter, counted)
    if count is None and (focused := _refocused(fitter, final)).count < final.count:
        final, lobe_gap = focused, resolve_aliases(fitter, focused)[1]
    final, found = refit_incoherent(fitter, final, estimate(fitter, final))
    inside = is_inside(fitter, final.position, found.position_std)
    groups = levels.group(fitter, final, found.covariance)
    if count and np.sum(groups.members @ inside) < count:
        groups = levels.kept_apart(groups)
    keep = groups.members @ inside & (np.diag(groups.cross_power) > 0)
    members, shares = groups.members[keep], groups.shares[keep]
    cross_power = groups.cross_power[keep][:, keep]

    fitted, half_lobe = shares @ final.position, shares @ padded(lobe_gap, (final.count, 3)) / 2
    placed = region.placed(fitted)
    position = space.nearest(space.along_sight(placed, region.array.radius))
    sight = sphere_frames(final.position)[:, :2]
    across_sight = np.maximum(
        shares @ found.std_along(sight @ final.frame.mT),
        np.vecdot(abs(sphere_frames(fitted)[:, :2]), half_lobe[:, None]),
    )
    position_std, direction_std_deg = listed_errors(
        region,
        fitted,
        position,
        mirror_images(region.array, space, position, frequency),
        std=shares @ found.std_along(final.frame.mT),
        across_sight=across_sight,
        held=~(members @ ~final.constrained),
        least=half_lobe,
    )
    # How monopoles that cancel share their power is open, but what they leave is not.
    of_the_sum = np.sqrt(np.maximum(found.level_std_db**2 - (DB * found.fit_std) ** 2, 0))
    alone, power = members.sum(axis=1) == 1, np.diag(cross_power)
    return Sources(
        position=position,
        power=power,
        valid=np.ones(len(power), bool),
        position_std=position_std,
        level_std_db=np.where(alone, shares @ found.level_std_db, shares @ of_the_sum),
        extended=_extended(fitter, placed, power),
        explained=np.asarray(explained_share(fitter, final, found.covariance, members.any(axis=0))),
        cross_power=cross_power,
        direction_std_deg=direction_std_deg,
    )
