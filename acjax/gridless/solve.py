"""From a first guess to the monopoles that one band needs."""

import numpy as np
from jaxtyping import Bool

from acjax.gridless.count import extend, search, undetermined
from acjax.gridless.fitter import ERROR_FLOOR, SLOTS, Fit, Fitter
from acjax.gridless.known_count import with_forced_source
from acjax.gridless.smear import unsmeared
from acjax.gridless.subspace import Subspace
from acjax.gridless.tones import retuned
from acjax.gridless.uncertainty import estimate

# The final fit is left to weigh the eigenvectors by their true misfit, down to rounding.
FINAL_ERROR_FLOOR = 1e-12


def _without_smear(fitter: Fitter, found: Fit, width: float | None) -> Fitter:
    return fitter.on(unsmeared(found, fitter.subspace, width))


def is_inside(fitter: Fitter, position: np.ndarray, std: np.ndarray) -> Bool[np.ndarray, " source"]:
    """Which sources lie in the space, or within three standard deviations and a quarter beam."""
    beam = fitter.beam_widths(position)
    margin = np.clip(3 * std[:, :2], beam / 1000, beam / 4)
    return fitter.region.sees(position, margin)


def _with_tones_retuned(fitter: Fitter, start: np.ndarray) -> Subspace:
    whole = fitter.subspace
    if len(whole.csm) == 1:
        return whole
    fitter = fitter.on(whole.part(np.arange(len(whole.csm)), SLOTS[0]))
    rough = fitter.fit(start[: min(SLOTS[0], fitter.most)], ERROR_FLOOR, iterations=0)
    if not rough.count:
        rough = fitter.fit(fitter.points[[fitter.scan(rough).argmax()]], ERROR_FLOOR, iterations=0)
    return retuned(rough, whole)


def _first_bins(data: Subspace) -> np.ndarray:
    """A few bins to search first: the band's ends and middle, and the loudest."""
    by_frequency = np.argsort(data.inverse_wavelength)
    loudest = np.argsort(data.scale * data.signal)[-2:]
    return np.unique([*by_frequency[[0, len(by_frequency) // 2, -1]], *loudest])


def _search_unsmeared(fitter: Fitter, start: np.ndarray, width: float | None) -> tuple[Fitter, Fit]:
    if width and len(start):
        fitter = _without_smear(fitter, fitter.fit(start[: fitter.most], ERROR_FLOOR), width)
    while True:
        found = search(fitter, start)
        fewer = _without_smear(fitter, found, width)
        if fewer.subspace.used.sum() == fitter.subspace.used.sum():
            return fitter, found
        fitter, start = fewer, found.position


def find(
    fitter: Fitter, start: np.ndarray, width: float | None, count: int | None
) -> tuple[Fitter, Fit]:
    """The monopoles in and around the space, with at least `count` in it if that is given.

    The fitter that comes with them uses only the eigenvectors that proved to be sources.
    """
    whole, few = _with_tones_retuned(fitter, start), SLOTS[0]
    bins, every_bin = _first_bins(whole), np.arange(len(whole.csm))
    # Faint eigenvectors of a real room are many, and cost more time than all the sources.
    crowded = len(start) > few - 3 or np.any(
        whole.signal_eigenvalues[:, few:] > 0.1 * whole.signal_eigenvalues[:, :1]
    )
    columns = SLOTS[1] if crowded else few
    fitter, found = _search_unsmeared(fitter.on(whole.part(bins, columns)), start, width)
    if found.count > columns - 3 and whole.used[:, columns:].any():
        columns = SLOTS[1]
        wider = fitter.on(whole.part(bins, columns))
        fitter, found = _search_unsmeared(wider, found.position, width)
    if len(bins) < len(every_bin):
        fitter = fitter.on(whole.part(every_bin, columns))
        fitter = _without_smear(
            fitter, fitter.fit(found.position, ERROR_FLOOR, iterations=0), width
        )
        found = extend(fitter, fitter.fit(found.position, ERROR_FLOOR))
    while count and found.count < fitter.most:
        inside = is_inside(fitter, found.position, estimate(fitter, found).position_std)
        if inside.sum() >= count:
            break
        found = with_forced_source(fitter, found, inside)
    return fitter, found


def settle(fitter: Fitter, found: Fit) -> Fit:
    """The final fit, with each source held to the depth of the space unless the data objects."""
    std, placed = estimate(fitter, found).position_std, fitter.region.placed(found.position)
    plausible = np.abs(np.vecdot(placed - found.position, found.frame[:, 2])) < 4 * std[:, 2]
    constrained = is_inside(fitter, found.position, std) & plausible
    start = np.where(constrained[:, None], placed, found.position)
    final = fitter.fit(
        start, FINAL_ERROR_FLOOR, constrained=constrained, tolerance=0.01, iterations=40
    )
    return final if undetermined(fitter, final) is None else found
