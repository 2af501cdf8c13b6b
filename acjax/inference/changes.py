"""Dropping sources, and putting others in their place, each as the evidence says."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from acjax.inference import proposals
from acjax.inference.descent import descend, presence, with_speed_refitted
from acjax.inference.evidence import evidence
from acjax.inference.fit import NOISE, SOURCES, Fit, purity
from acjax.inference.proposals import beams_apart, telling_bins
from acjax.inference.source import Source


def settled(fit: Fit) -> Fit:
    """With every parameter refitted, the noise and the speed of sound too."""
    fit = descend(fit, steps=3, tolerance=1).with_noise_refitted()
    return with_speed_refitted(descend(fit, steps=8, tolerance=1))


def pruned(fit: Fit, places: float) -> Fit:
    """Without the sources that are not needed, the least needed first."""
    while fit.fields:
        need = np.array([evidence(fit, fit.without(i), places) for i in range(len(fit.fields))])
        if need.min() > 0:
            break
        # Close ones stand in for each other, so only one of those goes at a time.
        apart = beams_apart(fit)
        dropped: list[int] = []
        for index in np.argsort(need)[: np.sum(need <= 0)]:
            if all(apart[index, other] > 1 for other in dropped):
                dropped.append(index)
        fit = descend(fit.without(*dropped), steps=4, tolerance=1)
    return fit


def replaced(fit: Fit, old: Sequence[int], new: Sequence[Source], shares: np.ndarray) -> Fit:
    """The new sources come last, and have these shares of the power of the old ones."""
    power = fit.power[:, SOURCES][:, list(old)].sum(axis=1)
    return fit.without(*old).added(new, np.outer(power, shares / max(shares.sum(), 1e-30)))


def _trial(few: Fit, old: list[int], start: list[Source]) -> tuple[Fit, list[int], Fit]:
    """`start` in place of the `old` sources, refitted with those near it while the others are held.

    Returns:
        The whole fit, the indices of all sources that were changed, and what they became.
    """
    count = len(few.fields)
    both = few.added(start, np.tile(few.power[:, 2 + old[0], None], len(start)))
    apart = beams_apart(both)[count:, :count].min(axis=0)
    heard = presence(few)[:, old].sum(axis=1) @ few.power[:, SOURCES]
    # A line or a patch is first tried without the points on it that may have stood for it.
    covered = (apart < 0.7) & (heard < 4 * heard[old].max()) & (not start[0].is_compact)
    covered &= len(old) < 3  # A row is all of those points already.
    gone = np.union1d(old, np.flatnonzero(covered)).tolist()
    near = np.setdiff1d(np.flatnonzero(apart < 1.5), gone).tolist()
    far, power = few.without(*gone, *near), both.power.copy()
    power[:, 2 + count :] = few.power[:, SOURCES][:, gone].sum(axis=1, keepdims=True) / len(start)
    local = replace(both, power=power).only([*near, *range(count, len(both.fields))])
    local = descend(local.beside(far), steps=8, tolerance=1, rival=few)
    power = np.hstack([local.power, far.power[:, SOURCES]])
    return replace(few, fields=local.fields + far.fields, power=power), gone + near, local


def _has_false_line(fit: Fit) -> bool:
    """Whether a line's sound is far nearer to one wave than a line's can be.

    Too many waves cost the likelihood little. So a line would also stand for a source with its
    echoes, or for a row of loudspeakers with one signal.
    """
    for field in fit.fields:
        if field.source.is_line:
            wiener, own = field.after(fit.inverse), purity(field.matrix)
            heard = purity(wiener.conj().mT @ fit.bins.narrow @ wiener)
            expected = purity(wiener.conj().mT @ fit.csm @ wiener) + (1 - own) / fit.bins.snapshots
            if np.sum(heard - expected) > 0.4 * np.sum(1 - own):
                return True
    return False


def changed(fit: Fit, old: list[int], starts: Iterable[list[Source]], places: float) -> Fit:
    """With the best of some starts in place of the `old` sources, if that is better."""
    if not (starts := list(starts)):
        return fit
    few = telling_bins(fit, old)
    trials = [_trial(few, old, start) for start in starts]
    worth = [
        -np.inf if _has_false_line(local) else evidence(whole, few, places)
        for whole, _, local in trials
    ]
    if max(worth) < 0:
        return fit
    _, gone, local = trials[int(np.argmax(worth))]
    shares = local.power[:, SOURCES].sum(axis=0)
    better = pruned(settled(replaced(fit, gone, local.sources, shares)), places)
    return better if evidence(better, fit, places) > 0 else fit


class Tried:
    """The changes that were tried; one is tried again only when the fit has become far closer."""

    def __init__(self) -> None:
        self._tried: deque[tuple[tuple, np.ndarray, float]] = deque(maxlen=256)

    def is_new(self, fit: Fit, which: list[int]) -> bool:
        """Whether these sources were not yet worked on; from now on they were."""
        sources = [fit.sources[index] for index in which]
        kind = tuple(sorted((s.is_line, s.pattern is None, not s.blur) for s in sources))
        centre = np.mean([source.centre for source in sources], axis=0)
        beam = proposals.beam_widths(fit, which[0]).min()
        rest = np.log(fit.power[:, NOISE] * np.sqrt(fit.scatter)).mean()
        direction, reach = centre / fit.region.reach(centre), fit.region.reach(centre)
        for known, there, rest_then in self._tried:
            same = known == kind and np.linalg.norm(there - direction) * reach < beam / 4
            if same and rest > rest_then - np.log(2):
                return False
        self._tried.append((kind, direction, rest))
        return True


def _changes(fit: Fit, tried: Tried) -> Iterator[tuple[list[int], Iterable[list[Source]]]]:
    """Sources to replace, and what with: a row, close pairs, then each from the strongest."""
    for row, line in proposals.longest_row(fit):
        if tried.is_new(fit, row):
            yield row, [[line]]
    apart, power = beams_apart(fit), fit.power[:, SOURCES]
    # The kind of a source that is faint in every bin is not worth the time.
    matters = (power > power.sum(axis=1, keepdims=True) / 30).mean(axis=0) > 0.05
    # Nor is that of an echo. But the loudest may be a spot on a line, whose rest is what drowns it.
    echoes = fit.drowned.copy()
    echoes[(power.sum(axis=0) * echoes).argmax()] = False
    matters &= ~echoes
    for one, other in sorted(combinations(range(len(apart)), 2), key=lambda pair: apart[pair]):
        gap, pair = apart[one, other], [one, other]
        close = gap < 1.5 and matters[pair].any()
        # Each other's nearest neighbours may be two spots of one line.
        in_a_row = gap == apart[pair].min(axis=1).max() and gap < 6 and matters[pair].all()
        if (close or in_a_row) and tried.is_new(fit, pair):
            yield pair, proposals.merged(fit, one, other, gap)
    for index in np.argsort(-fit.power[:, SOURCES].sum(axis=0)).tolist():
        if matters[index] and tried.is_new(fit, [index]):
            yield [index], proposals.other_kinds(fit, index)


def reshaped(fit: Fit, tried: Tried, places: float) -> Fit:
    """With every change of kind made that the evidence asks for."""
    while fit.fields:
        changes = (changed(fit, *change, places) for change in _changes(fit, tried))
        if (better := next((each for each in changes if each is not fit), None)) is None:
            break
        fit = better
    return fit
