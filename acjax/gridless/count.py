"""The count rule: which sources the data needs, once the model's own error is allowed for.

A source stays if the fit without it, with all others moved to make up for it, is worse by more
than chance. Chance is measured by what the fit leaves unexplained, so the bar rises by itself
with noise and with faults of the array.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import gammainccinv

from acjax.gridless.fitter import Fit, Fitter

# No model of a real measurement is better than this (−40 dB).
TRUST = 1e-4
_FALSE_ALARMS = 1e-3  # per band
# Directivity, refraction and nearby reflections bend a wavefront smoothly, which looks like a
# coherent neighbour within a few beam widths. Such errors are taken to hold this many times the
# energy of the rough ones, once those reach the second figure, as they do in any real room.
_SMOOTH_ERROR, _REAL_MISFIT = 1.0, 0.01
_SMOOTH_REACH = 2.5  # beam widths


def _bar(fitter: Fitter) -> Float[np.ndarray, " bin"]:
    """The gain in log-likelihood that the best candidate for a source hardly ever has by chance."""
    used = fitter.subspace.used
    looks = len(fitter.candidates) / 4 * len(used)
    return gammainccinv(used.sum(axis=1) + 1, _FALSE_ALARMS / looks)


def _shares(found: Fit) -> Float[np.ndarray, "bin source column"]:
    """How each source's energy compares with that of each eigenvector."""
    return np.abs(found.amplitude) ** 2 * np.sum(np.abs(found.steering) ** 2, axis=1)[..., None]


def _evidence(fitter: Fitter, full: Fit, source: int, misfit: np.ndarray, rest: Fit) -> float:
    """Over 1 if a source of `full` is needed, given the `misfit` of the other sources alone."""
    place = full.position[source : source + 1]
    distance = np.linalg.norm((rest.position - place)[:, :2] / fitter.beam_widths(place), axis=-1)
    nearby = np.exp(-((distance / _SMOOTH_REACH) ** 4)) @ _shares(rest)
    size = _SMOOTH_ERROR * np.minimum(np.sqrt(full.misfit / _REAL_MISFIT), 1)
    allowance = np.log1p(size * np.minimum(nearby, 1) * np.maximum(1 - misfit, 0))
    gain = np.log(misfit / full.misfit)
    gain -= np.clip(gain, 0, allowance)
    used = fitter.subspace.used
    freedom = len(fitter.region.mics) - full.count * (1 + 1.5 / used.sum())
    return float(np.max(max(freedom, 1) * gain.sum(axis=1) / _bar(fitter)))


def _misfit_without(found: Fit) -> Float[np.ndarray, "source bin column"]:
    """The misfit with each source left out, before the others move."""
    own = np.sum(np.abs(found.pseudoinverse) ** 2, axis=-1, keepdims=True)
    return found.misfit + (np.abs(found.amplitude) ** 2 / (own + 1e-300)).swapaxes(0, 1)


def _rank_needs_all(fitter: Fitter, found: Fit) -> bool:
    """Whether the fit explains more eigenvectors than one source fewer could."""
    explained = np.sum(np.maximum(1 - found.misfit, 0), axis=1)
    return bool(explained.max() > found.count - 0.3)


def _drop_one(fitter: Fitter, found: Fit, trust: float) -> Fit | None:
    """The fit without a source that is not needed, if there is one."""
    if not found.count or _rank_needs_all(fitter, found):
        return None
    without = _misfit_without(found)
    freedom = len(fitter.region.mics) - found.count
    at_most = np.max(freedom * np.log(without / found.misfit).sum(axis=-1) / _bar(fitter), axis=1)
    gram = np.sum(np.abs(found.steering[0]) ** 2, axis=0)
    crowded = gram * np.sum(np.abs(found.pseudoinverse[0]) ** 2, axis=-1) > 1.3
    for source in np.argsort(at_most):
        if crowded[source] or at_most[source] < 5:
            rest = fitter.fit(np.delete(found.position, source, axis=0), trust)
            if _evidence(fitter, found, source, rest.misfit, rest) < 1:
                return rest
    return None


def prune(fitter: Fitter, found: Fit, trust: float) -> Fit:
    """Drop sources, least needed first, until all are needed."""
    while (rest := _drop_one(fitter, found, trust)) is not None:
        found = rest
    return found


def with_one_more(fitter: Fitter, found: Fit, trust: float, *, inside: bool = False) -> Fit:
    """The fit with a source added at the best candidate, or the best one in the region."""
    scores = fitter.scan(found)[: fitter.inside_count if inside else None]
    return fitter.fit(np.vstack([found.position, fitter.candidates[scores.argmax()]]), trust)


def _grow(fitter: Fitter, found: Fit, trust: float) -> Fit:
    """Add sources while they are needed.

    Among many coherent sources no single one explains much, so where an eigenvector is still far
    from explained, a few are added on credit.
    """
    best, credit = found, 0
    while found.count < fitter.most:
        more = with_one_more(fitter, found, trust)
        if _evidence(fitter, more, found.count, found.misfit, found) > 1:
            best, credit = more, 0
        else:
            credit += 1
            scatter = fitter.subspace.scatter[:, : fitter.columns]
            open_ended = fitter.subspace.used[:, : fitter.columns] & (
                more.misfit > 0.1 + 3 * scatter
            )
            if credit > (4 if len(scatter) == 1 and open_ended.any() else 0):
                break
        found = more
    return best


def _cost(fitter: Fitter, found: Fit) -> float:
    """Negative log-likelihood of a typical bin, with a price on each source."""
    freedom = len(fitter.region.mics) - found.count / 2
    return freedom * np.log(found.misfit).sum(axis=1).mean() + found.count * _bar(fitter).mean()


def search(fitter: Fitter, start: Float[np.ndarray, "source 3"], trust: float = TRUST) -> Fit:
    """The sources that the data needs, from a first guess that may be empty or wrong."""
    found = prune(fitter, fitter.fit(start[: fitter.most], trust), trust)
    for _ in range(4):
        grown = _grow(fitter, found, trust)
        if grown is found:
            break
        found = prune(fitter, grown, trust)
        if found is grown:
            break
    return found
