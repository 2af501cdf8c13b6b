"""The model in a stream: each update starts from the last, and searches only now and then."""

import numpy as np

from acjax.inference.bins import Bins
from acjax.inference.candidates import Candidates
from acjax.inference.changes import Tried
from acjax.inference.descent import descend, sharpest
from acjax.inference.findings import Findings, findings, silence
from acjax.inference.fit import SOURCES, Fit
from acjax.inference.other_bins import levels_in, moved_to
from acjax.inference.placing import Placed, final_places
from acjax.inference.proposals import beams_between
from acjax.inference.search import forced, search
from acjax.inference.solve import bins_to_search

_FOLLOWED = 3  # bins, for 64 microphones
_TOLERANCE = 0.1  # nats; at one, a moving source lags by a quarter of a beam
_SPARED = 4  # updates in a row that go without a search, in a steady scene


def _is_steady(now: Fit, then: Fit) -> bool:
    """Whether no source has come, gone or moved since `then`."""
    if not now.fields or len(now.fields) != len(then.fields):
        return False
    rest, rest_then = (np.mean(fit.unexplained + fit.bins.floor) for fit in (now, then))
    shares, shares_then = (fit.power[:, SOURCES].mean(axis=0) for fit in (now, then))
    moved = beams_between(now.region, now.centres, then.centres, sharpest(now))
    as_loud = (shares < 2 * shares_then) & (shares_then < 2 * shares)
    return bool(rest < 1.3 * rest_then and as_loud.all() and moved.max() < 0.05)


class Follower:
    """Takes the bins of one update after another. `count` is as in `solve`."""

    def __init__(self, candidates: Candidates, count: int | None) -> None:
        self._candidates, self._count, self._tried = candidates, count, Tried()
        self._last: Placed | None = None
        # What the last search found, and how many more updates may go without one.
        self._searched: Fit | None = None
        self._spared = 0

    def update(self, bins: Bins, bands: int) -> Findings:
        """The sources of so many `bands`."""
        if not len(bins.csm):
            self._last = None
            return silence(bands)
        few, last = bins.part(bins_to_search(bins, _FOLLOWED)), self._last
        start = moved_to(last.fit, few) if last else Fit.of_noise(few, self._candidates.region)
        self._last = placed = self._refitted(start) or self._search(start)
        levels = levels_in(placed.fit, bins, quickly=True)
        return findings(placed, bins, levels, bands, self._count, running=True)

    def _refitted(self, start: Fit) -> Placed | None:
        """The same sources, while the scene is steady and no search is due."""
        if not (self._last and self._searched and self._spared):
            return None
        self._spared -= 1
        fit = descend(start, steps=3, tolerance=_TOLERANCE, held=self._last.held)
        return self._last._replace(fit=fit) if _is_steady(fit, self._searched) else None

    def _search(self, start: Fit) -> Placed:
        fit = search(start, self._candidates, self._tried)
        fit = forced(fit, self._candidates, self._count or 0)
        placed = final_places(fit, self._candidates, _TOLERANCE)
        self._searched, self._spared = placed.fit, _SPARED * _is_steady(placed.fit, start)
        return placed
