"""The count rule: which sources the data needs, once the model's own error is allowed for.

A source stays if the fit without it, with all others moved to make up for it, is worse by more
than chance. Chance is measured by what the fit leaves unexplained, so the bar rises by itself
with noise and with faults of the array.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import gammainccinv

from acjax.gridless.aliases import resolve_aliases
from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter
from acjax.gridless.levels import mutual_energy
from acjax.gridless.tones import detuned_misfit
from acjax.gridless.uncertainty import estimate

_FALSE_ALARMS = 1e-3  # per band
# Directivity, turbulence and nearby reflections bend a wavefront smoothly, which looks like a weak
# neighbour. Within reach of a source, such errors may hold this share of the energy that its fit
# leaves unexplained. The share falls with that misfit below the level of a real room.
_SMOOTH_ERROR, _ROOM_MISFIT = 0.7, 0.05
_SMOOTH_REACH = 2.5  # beam widths
_LOOK_AHEAD = 6
_NOISE_BOUND = 0.2  # scatter of the leading eigenvector above which noise outweighs any fault


def _bar(fitter: Fitter) -> Float[np.ndarray, " bin"]:
    """The gain in log-likelihood that the best candidate for a source hardly ever has by chance."""
    used = fitter.subspace.used
    looks = len(fitter.points) / 4 * len(used)
    return gammainccinv(used.sum(axis=1) + 1, _FALSE_ALARMS / looks)


def _evidence(fitter: Fitter, count: int, without: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """In each bin, over 1 if the step from the misfit `without` a source is beyond chance."""
    return fitter.freedom(count) * np.log(without / misfit).sum(axis=-1) / _bar(fitter)


def _nearness(fitter: Fitter, points: np.ndarray, place: np.ndarray) -> np.ndarray:
    """From 1 for points within reach of smooth errors at `place`, to 0 beyond."""
    return np.exp(-((fitter.beams_from(place, points) / _SMOOTH_REACH) ** 4))


def _needed(fitter: Fitter, full: Fit, source: int, rest: Fit) -> bool:
    """Whether, in some bin, a source explains more than chance and than its neighbours' errors."""
    data, without = fitter.subspace, detuned_misfit(rest, fitter.subspace)
    signal_eigenvalues = data.signal_eigenvalues[:, : fitter.columns]
    own = np.sum(signal_eigenvalues * (without - full.misfit), axis=1)
    energy = np.einsum(
        "bkj,bj,bmk->bk",
        *(np.abs(rest.amplitude) ** 2, signal_eigenvalues),
        np.abs(rest.steering) ** 2,
    )
    nearby = np.minimum(energy, 1) @ _nearness(fitter, rest.position, full.position[source])
    rough = np.maximum(full.misfit[:, 0] - data.vector_error[:, 0], 0)
    smooth = _SMOOTH_ERROR * rough * np.minimum(rough / _ROOM_MISFIT, 1) * np.minimum(nearby, 1)
    beyond_chance = _evidence(fitter, full.count, without, full.misfit) > 1
    if len(own) > 1 and np.median(data.vector_error[:, 0]) > _NOISE_BOUND:
        # Unlike a fault of the array, noise differs from bin to bin, so their evidence adds up.
        gain = fitter.freedom(full.count) * np.log(without / full.misfit).sum()
        bar = gammainccinv(data.used.sum() / 2 + 1, _FALSE_ALARMS * 4 / len(fitter.points))
        beyond_chance |= (gain / 2 > bar) & (own.sum() > smooth.sum())
    return bool(np.any(beyond_chance & (own > smooth)))


def crowded(found: Fit) -> np.ndarray:
    """Sources whose steering vector the others can partly stand in for."""
    energy = np.sum(np.abs(found.steering[0]) ** 2, axis=0)
    return energy * np.sum(np.abs(found.pseudoinverse[0]) ** 2, axis=-1) > 1.3


def undetermined(fitter: Fitter, found: Fit) -> int | None:
    """A source whose power the data leaves open, as when two cancel to mimic a model error."""
    close = crowded(found)
    if not close.any():
        return None
    result = estimate(fitter, found)
    shared = mutual_energy(found.steering, result.covariance)
    cancelled = shared.sum(axis=1) < np.diag(shared) / 2
    doubt = result.fit_std * close * np.where(cancelled, 1, 0.15)
    return int(doubt.argmax()) if doubt.max() > 1.5 else None


def _without(fitter: Fitter, found: Fit, source: int) -> Fit:
    return fitter.fit(np.delete(found.position, source, axis=0), ERROR_FLOOR)


def _drop_one(fitter: Fitter, found: Fit) -> Fit | None:
    """The fit without a source that is not needed, if there is one."""
    if not found.count:
        return None
    # If each source explains an eigenvector of its own, all are needed, and nothing is tried. But
    # among a few microphones, one source nearly explains any vector, also one of noise.
    explained = np.sum(np.maximum(1 - found.misfit, 0), axis=1).max()
    if explained < found.count - 0.3 or len(fitter.region.mics) < 8:
        spread = np.sum(np.abs(found.pseudoinverse) ** 2, axis=-1, keepdims=True) + 1e-300
        unmoved = found.misfit + (np.abs(found.amplitude) ** 2 / spread).swapaxes(0, 1)
        at_most = _evidence(fitter, found.count, unmoved, found.misfit).max(axis=1)
        close = crowded(found)
        for source in np.argsort(at_most):
            if close[source] or at_most[source] < 3:
                rest = _without(fitter, found, source)
                if not _needed(fitter, found, source, rest):
                    return rest
    doubtful = undetermined(fitter, found)
    return None if doubtful is None else _without(fitter, found, doubtful)


def prune(fitter: Fitter, found: Fit) -> Fit:
    """Drop sources, least needed first, until all are needed."""
    while (rest := _drop_one(fitter, found)) is not None:
        found = rest
    return found


def with_source(fitter: Fitter, found: Fit, scores: Float[np.ndarray, " point"]) -> Fit:
    """The fit with a source added at the candidate of the highest score."""
    return fitter.fit(np.vstack([found.position, fitter.points[scores.argmax()]]), ERROR_FLOOR)


def _improves(fitter: Fitter, found: Fit, more: Fit) -> bool:
    return _needed(fitter, more, found.count, found) and undetermined(fitter, more) is None


def lacks_coherent_sources(fitter: Fitter, found: Fit) -> bool:
    """Whether a few eigenvectors hold all the signal, and much of the first is unexplained."""
    data = fitter.subspace
    return data.used.sum() <= 4 and (found.misfit[:, 0] > 0.01 + 2 * data.vector_error[:, 0]).all()


def _grow(fitter: Fitter, found: Fit) -> Fit:
    """Add sources while they are needed.

    Among many coherent sources no single one explains much, so while the leading eigenvector is far
    from explained, a few more are tried than have proved to be needed.
    """
    best, unproven = found, 0
    while found.count < fitter.most:
        scores = fitter.scan(found)
        more = with_source(fitter, found, scores)
        improves = _improves(fitter, found, more)
        if not improves and _evidence(fitter, more.count, found.misfit, more.misfit).max() > 1:
            # That was the model's error beside a source, which may hide a real one elsewhere.
            for place in found.position:
                scores = scores * (1 - _nearness(fitter, fitter.points, place))
            elsewhere = with_source(fitter, found, scores)
            if improves := _improves(fitter, found, elsewhere):
                more = elsewhere
        if improves:
            more, _ = resolve_aliases(fitter, more)
            best, unproven = more, 0
        else:
            unproven += 1
            if unproven > _LOOK_AHEAD or not lacks_coherent_sources(fitter, more):
                break
        found = more
    return best


def search(fitter: Fitter, start: Float[np.ndarray, "source 3"]) -> Fit:
    """The sources that the data needs, from a first guess that may be empty or wrong."""
    found, _ = resolve_aliases(fitter, fitter.fit(start[: fitter.most], ERROR_FLOOR))
    if found.count > _LOOK_AHEAD and lacks_coherent_sources(fitter, found):
        # While sources are missing, the misfit is so large that true ones would seem needless.
        found = _grow(fitter, found)
    return extend(fitter, prune(fitter, found))


def extend(fitter: Fitter, found: Fit) -> Fit:
    """Add the sources that are missing, and drop those that they make needless."""
    for _ in range(4):
        grown = _grow(fitter, found)
        if grown is found:
            break
        found = prune(fitter, grown)
        if found is grown:
            break
    return found
