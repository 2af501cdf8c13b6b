"""The one search loop. It adds, changes, joins and drops sources, each as the evidence says."""

import numpy as np

from acjax.gridless.subspace import MAX_SOURCES
from acjax.inference import proposals
from acjax.inference.bins import scaled_bin_count
from acjax.inference.candidates import Candidates
from acjax.inference.changes import Tried, changed, pruned, reshaped, settled
from acjax.inference.descent import descend
from acjax.inference.evidence import evidence, gains, likelihood_gain, source_price
from acjax.inference.field import waves
from acjax.inference.fit import SOURCES, Fit
from acjax.inference.scan import gain_of, likely_powers, peaks, ratios
from acjax.inference.source import BEHIND, Source

_ROUNDS, _AT_ONCE = 8, 8  # of the search, and sources added in one
# So much unexplained sound may be sources that hide each other, or are not where they are sought.
_HIDING = 0.2
# Refining a peak adds up to a half to its gain; more, where other sources still hide it.
_PROMISE, _HIDDEN_PROMISE = 0.65, 0.25
# How far an image lies behind its source, over the source's depth, in even steps of curvature.
_IMAGE_DEPTHS = 1 / np.linspace(0.6, 0.1, 8) - 1


def _room(fit: Fit) -> int:
    """How many more sources can be fitted."""
    return min(MAX_SOURCES, fit.mic_count - 1) - len(fit.fields)


def _promise(more: Fit, fit: Fit, places: float) -> float:
    """The gain of one more source that is not yet refined, over its price."""
    gain, independent = gains(more, fit)
    return gain.sum() / source_price(independent, places)


def _out_of_focus(fit: Fit, candidates: Candidates) -> Fit:
    """With the best source at another distance, which a scan of the space spreads too thin."""
    few = fit.part(np.argsort(-fit.unexplained)[: scaled_bin_count(2, fit.mic_count)])
    points = candidates.at_other_distances(few.bins.inverse_wavelength.mean())
    if not len(points):
        return fit
    best = points[[(few.averages @ gain_of(ratios(few, points))).argmax()]]
    wave = waves(fit.region.array, best, fit.bins.inverse_wavelength)[0]
    more = fit.added([Source(best)], likely_powers(fit, wave)[0])
    if _promise(more, fit, candidates.places) < _HIDDEN_PROMISE:
        return fit
    more = pruned(settled(more), candidates.places)
    return more if evidence(more, fit, candidates.places) > 0 else fit


def _with_wall_behind(fit: Fit, places: float) -> Fit:
    """With the images that a wall behind the space gives of the loudest source and its echoes.

    A scan of the space shows them out of focus or not at all, and each alone may gain too little.
    """
    room = _room(fit)
    if len(fit.fields) < 2 or room < 1 or fit.region.space.has_depth:
        return fit
    order = np.argsort(-fit.power[:, SOURCES].sum(axis=0))
    # The loudest source, and those that are coherent with it.
    echoes = proposals.coherence(fit)[order[0], order] > proposals.ECHO_COHERENCE
    mirrored = order[(order == order[0]) | echoes]
    centres = fit.centres[mirrored]
    normal = fit.region.space.frames(centres[:1])[0, 2]
    depths = centres @ normal
    # With no echo there is no sign of walls; with one from behind, that wall is found already.
    if len(mirrored) < 2 or (abs(depths) > BEHIND * abs(depths[0])).any():
        return fit
    images = centres[:room] + np.outer(_IMAGE_DEPTHS * depths[0], normal)[:, None]
    wave = waves(fit.region.array, images.reshape(-1, 3), fit.bins.inverse_wavelength)[0]
    gain = fit.averages @ gain_of(likely_powers(fit, wave)[1])
    best = images[gain.reshape(len(images), -1).sum(axis=1).argmax()]
    more = fit.added([Source(x[None]) for x in best], fit.power[:, 2 + mirrored[:room]] / 10)
    more = pruned(settled(more), places)
    # One distance places them all, so they pay for one search.
    gained, independent = likelihood_gain(more, fit)
    added = len(more.fields) - len(fit.fields)
    return more if added > 0 and gained > source_price(independent * added, places) else fit


def _with_peaks(fit: Fit, candidates: Candidates) -> tuple[Fit, Fit, float]:
    """With the highest peak of the scan, with all its peaks, and the `_promise` of the highest."""
    if (room := _room(fit)) <= 0:
        return fit, fit, 0.0
    more = fit.added(*peaks(fit, candidates.tree, candidates.gains(fit), min(room, _AT_ONCE)))
    first = more.only(range(len(fit.fields) + 1))
    return first, more, _promise(first, fit, candidates.places)


def _grown(fit: Fit, candidates: Candidates) -> Fit:
    """With the peaks of the scan, as far as they are needed."""
    places, hidden = candidates.places, fit.unexplained.mean() > _HIDING
    first, more, promise = _with_peaks(fit, candidates)
    least, next_promise = _HIDDEN_PROMISE if hidden else _PROMISE, promise
    if hidden and fit.mic_count <= 4 and not fit.fields:
        least = 0  # So few microphones show little of a gain until the source is refitted.
    # Some of several sources may be worth their price only once the rest are found too.
    for _ in range(3 if hidden else 1):
        if next_promise < least:
            break
        more = pruned(settled(more), places)
        if evidence(more, fit, places) > 1:
            return more
        if not hidden or len(more.fields) <= len(fit.fields):
            break
        _, more, next_promise = _with_peaks(more, candidates)
    if promise > least:
        # The peak may be all that a monopole can show of another kind of source.
        last, first = len(fit.fields), descend(first, steps=2)
        more = changed(first, [last], proposals.other_kinds(first, last, every=True), places)
        if more is not first and evidence(more, fit, places) > 1:
            return more
    return fit


def search(start: Fit, candidates: Candidates, tried: Tried | None = None) -> Fit:
    """The sources that the bins need, from a start with any number of them.

    With what was `tried` in the updates before, a stream's search takes one round at a time.
    """
    rounds = 1 if tried and start.fields else _ROUNDS
    fit, tried = pruned(settled(start), candidates.places), tried or Tried()
    total = 0.0
    for done in range(rounds):
        before, fit = fit, _grown(fit, candidates)
        if not done and rounds > 1 and fit.unexplained.mean() > _HIDING:
            fit = _out_of_focus(fit, candidates)
        if rounds > 1 and (walled := _with_wall_behind(fit, candidates.places)) is not fit:
            fit = walled
            continue
        fit = reshaped(fit, tried, candidates.places)
        # A real room always has more to tell, but no longer of sources that matter.
        gained = 0 if fit is before else evidence(fit, before, candidates.places)
        total += gained
        only_echoes = fit.drowned.any() and np.sum(~fit.drowned) == np.sum(~before.drowned)
        if gained <= total / 30 or (done and only_echoes):
            break
    return fit


def forced(fit: Fit, candidates: Candidates, count: int) -> Fit:
    """With the likeliest further sources, until `count` of them lie in the space."""
    inside = fit.region.contains(candidates.tree.data)
    while _room(fit) > 0:
        if fit.region.contains(fit.region.placed(fit.centres)).sum() >= count:
            break
        sources, power = peaks(fit, candidates.tree, (candidates.gains(fit) + 1e-30) * inside, 1)
        fit = descend(fit.added(sources, power))
    return fit
