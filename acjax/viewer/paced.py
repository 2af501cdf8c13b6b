"""A stream whose maps keep pace even where testing their peaks cannot."""

import time

from acjax.analysis.job import Job
from acjax.measuring.live_samples import stream_header
from acjax.outcome import Analysis
from acjax.runs.stream import RunningJob
from acjax.settings import Settings

# Listing the sources takes no more than this share of the time, but is done at least so often.
_SHARE_OF_TIME, _LONGEST_SECONDS = 0.25, 0.5
_CHECK_SECONDS = 3.0


class PacedStream(RunningJob):
    """A `Stream` for a display.

    With 64 channels, telling which peaks of a map are sources takes three times as long as the
    map. So every update has a new map, but only some list the sources anew.
    """

    def __init__(self, name: str, settings: Settings, sample_rate: float, channels: int) -> None:
        job = Job(stream_header(sample_rate, channels, name), settings, running=True)
        super().__init__(job, check_seconds=_CHECK_SECONDS)
        self._listing_due, self._waited = 0.0, False

    def current(self) -> Analysis | None:
        began = time.monotonic()
        due = began >= self._listing_due
        # Checking the channels is slow too, so the listing then waits for one more update.
        self._waited = due and self._check_is_due and not self._waited
        listing = due and not self._waited
        analysis = self._update(keep_sources=not listing)
        if listing:
            pause = min((time.monotonic() - began) / _SHARE_OF_TIME, _LONGEST_SECONDS)
            self._listing_due = began + pause
        return analysis
