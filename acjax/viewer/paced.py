"""A stream whose maps keep pace even where testing their peaks cannot."""

import time
from pathlib import Path

import numpy as np

from acjax.analysis.job import Job, _Band
from acjax.analysis.methods import run_method
from acjax.analysis.screening import Outsiders
from acjax.io.recording import Recording, array_decoder
from acjax.measuring.band_spectra import BandSpectra
from acjax.measuring.inspection import Inspection
from acjax.measuring.reading import Progress, no_progress
from acjax.outcome import Analysis
from acjax.physics.propagation import Propagation
from acjax.runs.stream import RunningJob
from acjax.settings import Settings

# Listing the sources takes no more than this share of the time, but is done at least so often.
_SHARE_OF_TIME, _LONGEST_SECONDS = 0.25, 0.5
_CHECK_SECONDS = 3.0


class _PacedJob(Job):
    """Unless it is `thorough`, it makes each band's map anew but keeps the band's last sources."""

    def __init__(self, header: Recording, settings: Settings) -> None:
        super().__init__(header, settings, running=True)
        self.thorough, self._index = True, 0
        self._listed: dict[int, tuple[Propagation, _Band]] = {}

    def run(self, inspection: Inspection, progress: Progress = no_progress) -> Analysis:
        self._index = 0
        return super().run(inspection, progress)

    def _band(
        self, whole: BandSpectra, array: Propagation, outsiders: Outsiders, beam: float
    ) -> _Band:
        self._index += 1
        heard_by, last = self._listed.get(self._index, (None, None))
        if self.thorough or self._trained or last is None or heard_by is not array:
            last = super()._band(whole, array, outsiders, beam)
            self._listed[self._index] = array, last
            return last
        band, space, count = whole.subtracted(), self._centred, self.settings.count
        power, _ = run_method(self._method, band, array, space, beam_width=beam, count=count)
        if self._map_gain is not None:
            power = power * self._map_gain(band.bin_width).reshape(space.shape)
        return last._replace(power_map=power)


class PacedStream(RunningJob):
    """A `Stream` for a display. With 64 channels, telling which peaks of a map are sources takes
    three times as long as the map, so that is done only for some of the updates."""

    def __init__(self, name: str, settings: Settings, sample_rate: float, channels: int) -> None:
        nothing = array_decoder(np.empty((0, channels), np.float32))
        self._paced = _PacedJob(
            Recording((Path(name),), sample_rate, 2**53, channels, nothing), settings
        )
        self._due, self._waited = 0.0, False
        super().__init__(self._paced)

    def current(self) -> Analysis | None:
        began = time.monotonic()
        checking = self._length >= self._check_due
        # Checking the channels is slow too, so the listing then waits for one more update.
        self._waited = checking and began >= self._due and not self._waited
        self._paced.thorough = began >= self._due and not self._waited
        analysis = super().current()
        if checking and self._check_due > self._length:
            self._check_due = self._length + round(_CHECK_SECONDS * self._rate)
        if self._paced.thorough:
            self._due = began + min((time.monotonic() - began) / _SHARE_OF_TIME, _LONGEST_SECONDS)
        return analysis
