"""Grating lobes: other places that give nearly the same pressures as a fitted source."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter

_ALIKE = 0.55  # squared correlation of two steering vectors
_TRIES = 4  # per source
_DECISIVE = 5.0  # difference in log-likelihood


def _rivals(fitter: Fitter, found: Fit) -> Iterator[tuple[int, Fit]]:
    """Sources with a strong lobe elsewhere, each with the fit that has it there instead."""
    if not found.count or fitter.candidates.highest_lobe < 0.7 * _ALIKE:
        return
    # A lobe moves with frequency and a source does not, so a band's lowest bin must agree.
    ends = {int(pick(fitter.subspace.inverse_wavelength)) for pick in (np.argmin, np.argmax)}
    unit = found.steering / np.linalg.norm(found.steering, axis=1, keepdims=True)

    def likeness(sources: slice) -> np.ndarray:
        return np.min([fitter.gains(i, unit[i, :, :0], unit[i, :, sources]) for i in ends], axis=0)

    total = likeness(slice(None))
    lobes = np.flatnonzero(total > _ALIKE)
    for place in found.position:
        lobes = lobes[fitter.beams_from(place, fitter.points[lobes]) > 1]
    for source in range(found.count if len(lobes) else 0):
        alike = likeness(slice(source, source + 1))[lobes]
        for _ in range(_TRIES):
            if alike.max() < _ALIKE:
                break
            position = found.position.copy()
            position[source] = fitter.points[lobes[alike.argmax()]]
            alike[fitter.beams_from(position[source], fitter.points[lobes]) < 1] = 0
            rival = fitter.fit(position, ERROR_FLOOR)
            if fitter.beams_from(found.position[source], rival.position[source : source + 1]) > 1:
                yield source, rival


def resolve_aliases(fitter: Fitter, found: Fit) -> tuple[Fit, Float[np.ndarray, "source 3"]]:
    """Move sources to the lobes that fit decisively better.

    Returns:
        The fit, and how far in m each coordinate would move to a lobe that fits about as well.
    """
    for _ in range(2 * found.count + 1):
        doubt, best = np.zeros_like(found.position), found
        for source, rival in _rivals(fitter, found):
            best = min(best, rival, key=lambda each: each.cost)
            if rival.cost < found.cost + _DECISIVE:
                doubt[source] = np.maximum(
                    doubt[source], abs(rival.position - found.position)[source]
                )
        if best.cost > found.cost - _DECISIVE:
            break
        found = best
    return found, doubt
