"""The one search loop. It adds, changes, joins and drops sources, each as the evidence says."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from acjax.gridless.region import SearchRegion
from acjax.inference import proposals
from acjax.inference.descent import descend, presence, with_speed_refitted
from acjax.inference.evidence import evidence, gains, source_price
from acjax.inference.field import waves
from acjax.inference.fit import NOISE, SOURCES, Fit
from acjax.inference.proposals import beams_apart, telling_bins
from acjax.inference.scan import gain_of, likely_powers, peaks, ratios
from acjax.inference.source import FARTHEST, Source, axes_at, within_reach
from acjax.physics.response import phase_slopes
from acjax.physics.symmetry import array_shape

MOST_SOURCES = 32
_ROUNDS, _AT_ONCE = 8, 8  # of the search, and sources added in one
_SCAN_EVERY = 5  # updates of a stream
_MOST_DEEP = 60_000  # points in the scan of other distances
# So much unexplained sound may be sources that hide each other, or are not where they are sought.
_HIDING = 0.2


class Candidates:
    """Points in the space and in all other directions, a fraction of a beam apart."""

    def __init__(self, region: SearchRegion, inverse_wavelength: float) -> None:
        inside, outside = (
            region.inside_points(inverse_wavelength),
            region.outside_points(0.6 * inverse_wavelength),
        )
        shape = array_shape(region.mics)
        if shape.dimensions == 2:
            # In a flat array's plane the slope out of it is zero, and a fit would never leave.
            up = shape.axes[2] * np.sign(inside.mean(axis=0) @ shape.axes[2])
            lift = np.maximum(region.reach(inside) / 10 - abs(inside @ up), 0)
            inside = region.space.nearest(inside + np.outer(lift, up))
        points = within_reach(region, np.vstack([inside, outside]))
        self.tree = KDTree(points[region.array.holds(points + region.array.centroid)])
        self.region, self.has_lobes = region, region.highest_lobe(inverse_wavelength) > 0.5
        self.places = self.tree.n / 4  # two points to a beam width

    def gains(self, fit: Fit) -> Float[np.ndarray, " point"]:
        """Of one more source at each."""
        return fit.averages @ gain_of(ratios(fit, self.tree.data))


def _promise(more: Fit, fit: Fit, places: float) -> float:
    """The gain of one more source that is not yet refined, over its price."""
    gain, independent = gains(more, fit)
    return gain.sum() / source_price(independent, places)


def _out_of_focus(fit: Fit, candidates: Candidates) -> Fit:
    """With the best source at another distance, which a scan of the space spreads too thin."""
    region, radius = fit.region, fit.region.array.radius
    few = fit.part(np.argsort(-fit.unexplained)[: 2 * max(64 // fit.mic_count, 1)])
    points = candidates.tree.data[region.contains(candidates.tree.data)]
    axes = axes_at(region, points)
    points, middle = (
        points[axes.sighted],
        np.flatnonzero(axes.sighted)[axes.sighted.sum() // 2 :][:1],
    )
    if not len(points):
        return fit
    centre, reach = points[len(points) // 2, None], np.linalg.norm(points, axis=1, keepdims=True)
    slope = phase_slopes(
        region.mics, centre, axes.steps[middle], few.bins.inverse_wavelength.mean()
    )[0, 2]
    here = np.arctan(np.linalg.norm(centre) / radius)
    angles = np.linspace(here / 2, np.pi / 2, int(np.clip(1.2 * slope, 3, 16)))
    ranges = np.minimum(np.tan(angles) / np.tan(here) * reach, FARTHEST * radius)
    deep = (points[:, None] * (ranges / reach)[..., None]).reshape(-1, 3)[
        :: ranges.size // _MOST_DEEP + 1
    ]
    best = deep[[(few.averages @ gain_of(ratios(few, deep))).argmax()]]
    wave = waves(region.array, best, fit.bins.inverse_wavelength)[0]
    more = fit.added([Source(best)], likely_powers(fit, wave)[0])
    if _promise(more, fit, candidates.places) < 0.4:
        return fit
    more = _pruned(_settled(more), candidates.places)
    return more if evidence(more, fit, candidates.places) > 0 else fit


def _settled(fit: Fit) -> Fit:
    fit = with_speed_refitted(descend(fit, steps=3, tolerance=1)).with_noise_refitted()
    return descend(fit, steps=8, tolerance=1)


def _pruned(fit: Fit, places: float, tested: Sequence[int] | None = None) -> Fit:
    """Without the sources that are not needed, the least needed first."""
    while fit.fields:
        need = np.array([evidence(fit, fit.without(i), places) for i in range(len(fit.fields))])
        if need.min() > 0:
            break
        # Close ones stand in for each other, so only one of those goes at a time.
        apart, dropped = beams_apart(fit), []
        for index in np.argsort(need)[: np.sum(need <= 0)]:
            if not dropped or apart[index, dropped].min() > 1:
                dropped.append(index)
        fit = descend(fit.without(*dropped), steps=4, tolerance=1)
    return fit


def _with_peaks(fit: Fit, candidates: Candidates) -> tuple[Fit, Fit, float]:
    """With the highest peak of the scan, with all its peaks, and the `_promise` of the highest."""
    room = min(MOST_SOURCES, fit.mic_count - 1) - len(fit.fields)
    if room <= 0:
        return fit, fit, 0.0
    more = fit.added(*peaks(fit, candidates.tree, candidates.gains(fit), min(room, _AT_ONCE)))
    first = more.only(range(len(fit.fields) + 1))
    return first, more, _promise(first, fit, candidates.places)


def _grown(fit: Fit, candidates: Candidates) -> Fit:
    """With the peaks of the scan, as far as they are needed."""
    places, hidden = candidates.places, fit.unexplained.mean() > _HIDING
    first, more, promise = _with_peaks(fit, candidates)
    # Refining a peak adds up to a half to its gain; more, where other sources still hide it.
    least, then = 0.25 if hidden else 0.65, promise
    # Some of several sources may be worth their price only once the rest are found too.
    for _ in range(3 if hidden else 1):
        if then < least:
            break
        more = _pruned(_settled(more), places)
        if evidence(more, fit, places) > 1:
            return more
        if not hidden or len(more.fields) <= len(fit.fields):
            break
        _, more, then = _with_peaks(more, candidates)
    if promise > least:
        # The peak may be all that a monopole can show of another kind of source.
        last, first = len(fit.fields), descend(first, steps=2)
        more = _changed(first, [last], proposals.other_kinds(first, last, every=True), places)
        if more is not first and evidence(more, fit, places) > 1:
            return more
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
    gone = np.union1d(old, np.flatnonzero(covered)).tolist()
    near = np.setdiff1d(np.flatnonzero(apart < 1.5), gone).tolist()
    far, power = few.without(*gone, *near), both.power.copy()
    power[:, 2 + count :] = few.power[:, SOURCES][:, gone].sum(axis=1, keepdims=True) / len(start)
    local = replace(both, power=power).only([*near, *range(count, len(both.fields))])
    local = descend(local.beside(far), steps=8, tolerance=1, rival=few)
    power = np.hstack([local.power, far.power[:, SOURCES]])
    return replace(few, fields=local.fields + far.fields, power=power), gone + near, local


def _changed(fit: Fit, old: list[int], starts: Iterable[list[Source]], places: float) -> Fit:
    """With the best of some starts in place of the `old` sources, if that is better."""
    trials, few = [], None
    for start in starts:
        few = few or telling_bins(fit, old)
        whole, *change = _trial(few, old, start)
        trials.append((evidence(whole, few, places), *change))
    worth, gone, local = max(trials, key=lambda trial: trial[0], default=(-np.inf, [], fit))
    if worth < 0:
        return fit
    shares = local.power[:, SOURCES].sum(axis=0)
    changed = _pruned(_settled(replaced(fit, gone, local.sources, shares)), places)
    return changed if evidence(changed, fit, places) > 0 else fit


class Tried:
    """The changes that were tried; one is tried again only when the fit has become far closer."""

    def __init__(self) -> None:
        self._tried: deque[tuple[tuple, np.ndarray, float]] = deque(maxlen=256)
        self._since_scan, self._rest = 0, 0.0

    def needs_scan(self, fit: Fit) -> bool:
        """In a stream: if more is unexplained than at the last scan, and now and then anyway."""
        self._since_scan += 1
        rest = float(np.mean(fit.unexplained + fit.bins.floor))
        if self._since_scan < _SCAN_EVERY and rest < 1.3 * self._rest:
            return False
        self._since_scan, self._rest = 0, rest
        return True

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
    """Sources to replace, and what with: close pairs first, then each from the strongest."""
    apart, power = beams_apart(fit), fit.power[:, SOURCES]
    # The kind of a source that is faint in every bin is not worth the time.
    matters = (power > power.sum(axis=1, keepdims=True) / 30).mean(axis=0) > 0.05
    matters &= ~fit.drowned
    for pair in zip(*np.unravel_index(np.argsort(apart, axis=None), apart.shape), strict=True):
        nearest = apart[pair] == apart[list(pair)].min(axis=1).max() and apart[pair] < 6
        if (
            pair[0] < pair[1]
            and (apart[pair] < 1.5 or nearest)
            and (matters[list(pair)].all() or (apart[pair] < 1.5 and matters[list(pair)].any()))
            and tried.is_new(fit, list(pair))
        ):
            yield list(pair), proposals.merged(fit, *pair, apart[pair])
    for index in np.argsort(-fit.power[:, SOURCES].sum(axis=0)).tolist():
        if matters[index] and tried.is_new(fit, [index]):
            yield [index], proposals.other_kinds(fit, index)


def _reshaped(fit: Fit, tried: Tried, places: float) -> Fit:
    while fit.fields:
        changes = (_changed(fit, *change, places) for change in _changes(fit, tried))
        if (changed := next((each for each in changes if each is not fit), None)) is None:
            break
        fit = changed
    return fit


def search(start: Fit, candidates: Candidates, tried: Tried | None = None) -> Fit:
    """The sources that the bins need, from a start with any number of them.

    With what was `tried` in the updates before, a stream's search takes one round at a time.
    """
    rounds = 1 if tried and start.fields else _ROUNDS
    fit, tried = _pruned(_settled(start), candidates.places), tried or Tried()
    if rounds == 1 and fit.fields and not tried.needs_scan(fit):
        return fit
    total = 0.0
    for done in range(rounds):
        before, fit = fit, _grown(fit, candidates)
        if not done and rounds > 1 and fit.unexplained.mean() > _HIDING:
            fit = _out_of_focus(fit, candidates)
        fit = _reshaped(fit, tried, candidates.places)
        # A real room always has more to tell, but no longer of sources that matter.
        total += (gained := 0 if fit is before else evidence(fit, before, candidates.places))
        if gained <= total / 30 or (
            done and np.sum(~fit.drowned) == np.sum(~before.drowned) and fit.drowned.any()
        ):
            break
    return fit


def forced(fit: Fit, candidates: Candidates, count: int) -> Fit:
    """With the likeliest further sources, until `count` of them lie in the space."""
    inside = fit.region.contains(candidates.tree.data)
    while len(fit.fields) < min(MOST_SOURCES, fit.mic_count - 1):
        centres = np.reshape([source.centre for source in fit.sources], (-1, 3))
        if fit.region.contains(fit.region.placed(centres)).sum() >= count:
            break
        sources, power = peaks(fit, candidates.tree, (candidates.gains(fit) + 1e-30) * inside, 1)
        fit = descend(fit.added(sources, power))
    return fit
