"""From a first guess to the reported sources of one band."""

import numpy as np
from jaxtyping import Bool

from acjax.gridless import levels
from acjax.gridless.aliases import resolve_aliases
from acjax.gridless.count import extend, search, undetermined
from acjax.gridless.fitter import SLOTS, TRUST, Fit, Fitter, padded
from acjax.gridless.forced import with_forced_source
from acjax.gridless.incoherent import refit_incoherent
from acjax.gridless.smear import unsmeared
from acjax.gridless.subspace import Subspace
from acjax.gridless.tuning import retuned
from acjax.gridless.uncertainty import DB, bow_std, estimate, explained_share
from acjax.results import Sources

# The final fit is left to weigh the eigenvectors by their true misfit, down to rounding.
FINAL_TRUST = 1e-12


def _drop_smear(fitter: Fitter, found: Fit, width: float | None) -> bool:
    subspace = unsmeared(found, fitter.subspace, width)
    if changed := subspace is not fitter.subspace:
        fitter.use(subspace)
    return changed


def _on_plane(fitter: Fitter, position: np.ndarray) -> np.ndarray:
    """Each position moved along its line of sight into the region's range of z."""
    z = position[:, 2:]
    target = np.clip(z, *fitter.region.bounds[2])
    same_side = target * z > (fitter.region.array_radius / 4) ** 2
    moved = position * np.where(same_side, target / np.where(same_side, z, 1), 1)
    moved[:, 2:] = target
    return moved


def _inside(fitter: Fitter, position: np.ndarray, std: np.ndarray) -> Bool[np.ndarray, " source"]:
    beam = fitter.beam_widths(position)
    margin = np.clip(3 * std[:, :2], beam / 1000, beam / 4)
    return fitter.region.contains(_on_plane(fitter, position), margin)


def _with_tones_retuned(fitter: Fitter, start: np.ndarray) -> Subspace:
    whole = fitter.subspace
    if len(whole.csm) == 1:
        return whole
    fitter.use(whole.part(np.arange(len(whole.csm)), SLOTS[0]))
    rough = fitter.fit(start[: min(SLOTS[0], fitter.most)], TRUST, iterations=0)
    if not rough.count:
        rough = fitter.fit(fitter.candidates[[fitter.scan(rough).argmax()]], TRUST, iterations=0)
    return retuned(rough, whole)


def _telling_bins(data: Subspace) -> np.ndarray:
    """A few bins to search first: the band's ends and middle, and the loudest."""
    by_frequency = np.argsort(data.inverse_wavelength)
    loudest = np.argsort(data.scale * data.signal)[-2:]
    return np.unique([*by_frequency[[0, len(by_frequency) // 2, -1]], *loudest])


def _search_unsmeared(fitter: Fitter, start: np.ndarray, width: float | None) -> Fit:
    if width and len(start):
        _drop_smear(fitter, fitter.fit(start[: fitter.most], TRUST), width)
    found = search(fitter, start)
    while _drop_smear(fitter, found, width):
        found = search(fitter, found.position)
    return found


def find(fitter: Fitter, start: np.ndarray, width: float | None, count: int | None) -> Fit:
    """The sources in and around the region, with at least `count` in it if that is given."""
    whole, few = _with_tones_retuned(fitter, start), SLOTS[0]
    bins, every_bin = _telling_bins(whole), np.arange(len(whole.csm))
    # Faint eigenvectors of a real room are many, and cost more time than all the sources.
    crowded = len(start) > few - 3 or np.any(whole.excess[:, few:] > 0.1 * whole.excess[:, :1])
    columns = SLOTS[1] if crowded else few
    fitter.use(whole.part(bins, columns))
    found = _search_unsmeared(fitter, start, width)
    if found.count > columns - 3 and whole.used[:, columns:].any():
        columns = SLOTS[1]
        fitter.use(whole.part(bins, columns))
        found = _search_unsmeared(fitter, found.position, width)
    if len(bins) < len(every_bin):
        fitter.use(whole.part(every_bin, columns))
        _drop_smear(fitter, fitter.fit(found.position, TRUST, iterations=0), width)
        found = extend(fitter, fitter.fit(found.position, TRUST))
    while count and found.count < fitter.most:
        inside = _inside(fitter, found.position, estimate(fitter, found).position_std)
        if inside.sum() >= count:
            break
        found = with_forced_source(fitter, found, inside)
    return found


def settle(fitter: Fitter, found: Fit) -> Fit:
    """The final fit, with each source held to the region's z unless the data objects."""
    std, placed = estimate(fitter, found).position_std, _on_plane(fitter, found.position)
    plausible = np.abs(placed - found.position)[:, 2] < 4 * std[:, 2]
    held = _inside(fitter, found.position, std) & plausible
    start = np.where(held[:, None], placed, found.position)
    final = fitter.fit(start, FINAL_TRUST, held=held, tolerance=0.01, iterations=40)
    return final if undetermined(fitter, final) is None else found


def _extended(
    fitter: Fitter, position: np.ndarray, power: np.ndarray
) -> Bool[np.ndarray, " source"]:
    """Sources in a row of three or more, evenly spaced, too close to be resolved from a line."""
    offset = (position[None, :, :2] - position[:, None, :2]) / fitter.beam_widths(position)[:, None]
    distance = np.linalg.norm(offset, axis=-1)
    similar = (power[:, None] < 10 * power) & (power < 10 * power[:, None])
    near = similar & (distance > 0) & (distance < 2)
    bend = np.linalg.norm(offset[:, :, None] + offset[:, None], axis=-1)
    rows = (
        near[:, :, None] & near[:, None] & (bend < 0.2 * (distance[:, :, None] + distance[:, None]))
    )
    return rows.any(axis=(1, 2)) | rows.any(axis=(0, 2))


def _refocused(fitter: Fitter, found: Fit) -> Fit:
    """One monopole in place of some that cancel, where at another distance it fits as well."""

    def left_over(fit: Fit) -> float:
        return np.sum(fitter.subspace.excess[:, None, : fitter.columns] * np.abs(fit.residual) ** 2)

    groups = levels.group(fitter, found, estimate(fitter, found).covariance)
    for members, shares in zip(groups.members, groups.shares, strict=True):
        if members.sum() > 1:
            start = np.vstack([found.position[~members], shares @ found.position])
            held, free = np.append(found.held[~members], False), np.arange(len(start)) + 1
            single = fitter.fit(start, TRUST, held=held, free=free == len(start), iterations=40)
            # Fewer monopoles fit less of the noise, but a factor of two is far beyond that.
            if left_over(single) < 2 * left_over(found):
                return _refocused(fitter, single)
    return found


def report(fitter: Fitter, counted: Fit, count: int | None) -> Sources:
    """The sources that `find` gave and that lie in the region, in no order.

    Monopoles that cancel each other are one source, unless that would leave fewer than `count`.
    """
    counted, doubt = resolve_aliases(fitter, counted)
    final = settle(fitter, counted)
    if count is None and (focused := _refocused(fitter, final)) is not final:
        final, doubt = focused, resolve_aliases(fitter, focused)[1]
    final, found = refit_incoherent(fitter, final, estimate(fitter, final))
    inside = _inside(fitter, final.position, found.position_std)
    groups = levels.group(fitter, final, found.covariance)
    if count and np.sum(groups.members @ inside) < count:
        groups = levels.kept_apart(groups)
    members, shares, cross_power = groups
    keep = members @ inside & (np.diag(cross_power) > 0)
    fitted = shares @ final.position
    placed = _on_plane(fitter, fitted)
    # A source that is not at the distance given is reported there, with the shift as an error.
    std = np.hypot(shares @ found.position_std, placed - fitted)
    std = np.maximum(std, shares @ padded(doubt, (final.count, 3)) / 2)
    if fitter.region.is_plane:
        std[~(members @ ~final.held), 2] = 0
    else:
        std = np.maximum(std, bow_std(fitter.region, placed))
    # How monopoles that cancel share their power is open, but what they leave is not.
    of_the_sum = np.sqrt(np.maximum(found.level_std_db**2 - (DB * found.fit_std) ** 2, 0))
    level_std_db = np.where(
        members.sum(axis=1) > 1, shares @ of_the_sum, shares @ found.level_std_db
    )
    position, power = np.clip(placed, *fitter.region.bounds.T)[keep], np.diag(cross_power)[keep]
    return Sources(
        position=position,
        power=power,
        valid=np.ones(len(power), bool),
        position_std=std[keep],
        level_std_db=level_std_db[keep],
        extended=_extended(fitter, position, power),
        explained=np.asarray(explained_share(fitter, final, found.covariance, keep @ members)),
        cross_power=cross_power[keep][:, keep],
    )
