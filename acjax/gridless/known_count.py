"""Sources that the caller knows of, although the data does not need them."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from acjax.gridless.count import undetermined, with_source
from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter

_HINT = 5.0  # gain in log-likelihood, per bin
_DIRECTIONS = np.array([[1, 0, 0], [0, 1, 0], [0.7, 0.7, 0], [0.7, -0.7, 0]])


def _splits(fitter: Fitter, found: Fit, source: int) -> Iterator[Fit]:
    """Fits with two close sources in place of one."""
    steps = _DIRECTIONS * np.append(fitter.beam_widths(found.position)[source], 0) / 8
    for offset in steps @ found.frame[source]:
        position = np.vstack([found.position, found.position[source] + offset])
        position[source] -= offset
        yield fitter.fit(position, ERROR_FLOOR)


def with_forced_source(fitter: Fitter, found: Fit, inside: Bool[np.ndarray, " source"]) -> Fit:
    """One more source: where the data hints at one, or else where it disturbs no other."""
    scores = fitter.scan(found)[: len(fitter.candidates.inside)]
    # A source anywhere has many more chances to fit the noise than one beside another.
    options = [(np.log(len(fitter.candidates.inside)), with_source(fitter, found, scores))]
    for source in np.flatnonzero(inside).tolist():
        options += [(0.0, split) for split in _splits(fitter, found, source)]
    for price, fit in sorted(options, key=lambda option: option[0] + option[1].cost):
        gain = fitter.freedom(fit.count) * np.log(found.misfit / fit.misfit).sum(axis=1).mean()
        if gain > _HINT + price and undetermined(fitter, fit) is None:
            return fit
    for place in found.position:
        beams = fitter.beams_from(place, fitter.points[: len(scores)])
        scores = scores * -np.expm1(-(beams**8))
    position = np.vstack([found.position, fitter.points[scores.argmax()]])
    return fitter.fit(position, ERROR_FLOOR, iterations=0)
