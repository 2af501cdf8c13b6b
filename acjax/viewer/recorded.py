"""The viewer of a recording or a stored CSM."""

import json
import os
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.regions import read_regions
from acjax.measuring.measurement import open_input, open_measurement
from acjax.measuring.usable_bands import with_usable_bands
from acjax.outcome import Analysis
from acjax.report import words
from acjax.report.command import command_line
from acjax.report.page import render
from acjax.report.payload import payload
from acjax.report.photo import Photo
from acjax.report.playable import MOST_SAMPLES, playable
from acjax.report.projection import Projection
from acjax.report.records import Record
from acjax.runs.analyse import analyse
from acjax.runs.listen import listen
from acjax.settings import Settings
from acjax.viewer import drawn
from acjax.viewer.choices import (
    Parse,
    chosen_settings,
    fitting_photo,
    number,
    viewer_page,
    with_method,
)
from acjax.viewer.server import Action, File
from acjax.viewer.spectrogram import spectrogram

# Along the longer side of a preview: 2 cm in a metre or so, and 3° in a turn.
_ROUGH_STEPS = {"m": 56, "deg": 120}
# A little over an octave always holds the centre of a band.
_ROUGH_SECONDS, _ROUGH_OCTAVES = 3.0, 1.05


class Recorded:
    """A `Session`. Each request holds all that the page has chosen, so pages do not interfere."""

    def __init__(
        self,
        inputs: Sequence[Path],
        settings: Settings,
        parse: Parse,
        photo: Photo | None,
        photo_options: Sequence[str],
    ) -> None:
        settings.require_job()
        if settings.compares:
            raise InputError("The viewer shows one method at a time; its page has a menu of them.")
        self._inputs, self._settings, self._photo, self._parse = inputs, settings, photo, parse
        self._photo_options = photo_options
        self._data = open_input(inputs, settings)
        self._regions = read_regions(settings.regions) if settings.regions else []
        if settings.model is None:
            self._channels = open_measurement(self._data, settings, searching=True).columns
        else:
            self._channels = np.arange(self._data.channels)
        self._scratch = tempfile.TemporaryDirectory(prefix="acjax-view-")
        self._busy, self._newest = threading.RLock(), object()
        self._last: tuple[str, Analysis] | None = None
        self.actions: dict[str, Action] = {"analyse": self._analyse, "report": self._report}
        if isinstance(self._data, Recording):
            self.actions |= {"spectrogram": self._spectrogram, "listen": self._listen}

    def page(self) -> str:
        data = self._data
        if isinstance(data, Recording):
            duration, highest = data.duration, data.sample_rate / 2
        else:
            duration, highest = None, 2 * max(float(data.spectra.frequencies[-1]), 1)
        about = {
            "duration": duration,
            "regions": [drawn.region_row(region) for region in self._regions],
            "regionsFile": drawn.FILE_NAME,
            "preview": self._settings.model is None and not self._settings.in_time_domain,
        }
        title = f"Sound sources in {words.input_name(self._inputs)}"
        return viewer_page(title, "recorded.js", self._settings, highest, about)

    def close(self) -> None:
        self._newest = object()
        self._scratch.cleanup()

    def _analysis(self, asked: Record) -> Analysis:
        """One at a time, and each gives way as soon as a newer one is asked for."""
        settings = chosen_settings(self._settings, asked, self._parse)
        key = json.dumps([asked.get(part) for part in ("options", "regions", "preview")])
        if (last := self._last) and last[0] == key:
            return last[1]
        self._newest = ticket = object()

        def give_way(step: str, done: float) -> None:
            if self._newest is not ticket:
                raise InputError("A newer choice has taken the place of this one.")

        with self._busy:
            give_way("Waiting", 0)
            if asked.get("preview"):
                settings = self._rough(settings)
            elif asked.get("regions") is not None:
                file = Path(self._scratch.name, drawn.FILE_NAME)
                file.write_text(drawn.regions_table(asked["regions"]), "utf-8", "replace", "")
                settings = replace(settings, regions=file if asked["regions"] else None)
            try:
                analysis = analyse(self._data, settings, progress=give_way)
            except InputError as error:
                raise InputError(str(error).replace(f"{self._scratch.name}{os.sep}", "")) from error
            self._last = key, analysis
            return analysis

    def _rough(self, settings: Settings) -> Settings:
        """A conventional map of the middle of a choice, whose time hardly grows with the choice.

        Its grid is the same for all bands, so that it compiles once.
        """
        nothing: dict[str, Any] = dict.fromkeys(("regions", "every", "time_constant"))
        rough = replace(with_method(settings, "conventional"), **nothing, events=False)
        if isinstance(self._data, Recording):
            start, stop = np.divide(
                self._data.window(rough.start, rough.stop), self._data.sample_rate
            )
            if (spare := (stop - start - _ROUGH_SECONDS) / 2) > 0:
                rough = replace(rough, start=float(start + spare), stop=float(stop - spare))
        measurement = open_measurement(self._data, rough, searching=True)
        rough, _ = with_usable_bands(measurement, rough)
        if rough.bands and (octaves := np.log2(rough.bands[1] / rough.bands[0])) > 0.5:
            trim = float(2 ** max((octaves - _ROUGH_OCTAVES) / 2, 0))
            bands = rough.bands[0] * trim, rough.bands[1] / trim
            wide = "octave" if rough.band_type == "octave" else "third"
            rough = replace(rough, bands=bands, band_type=wide)
        if settings.spacing or settings.surface:
            return rough
        space = measurement.centred_space
        step = space.spans.max() / space.METRES_PER_UNIT / _ROUGH_STEPS[space.UNIT]
        return rough if space.has_depth else replace(rough, spacing=float(step))

    def _analyse(self, asked: Record) -> Record:
        analysis = self._analysis(asked)
        settings, table = analysis.checks.settings, None
        if asked.get("regions") and settings.regions:
            settings = replace(settings, regions=drawn.FILE_NAME)
            table = drawn.regions_table(asked["regions"])
        photo = fitting_photo(self._photo, analysis)
        command = command_line(
            self._inputs, settings, *(self._photo_options if photo else ()), "-o", "results"
        )
        return payload(analysis, photo) | {"command": command, "regionsTable": table}

    def _report(self, asked: Record) -> File:
        analysis = self._analysis(asked)
        html = render(analysis, fitting_photo(self._photo, analysis))
        return File(html.encode("utf-8", "backslashreplace"), "application/octet-stream")

    def _listen(self, asked: Record) -> File:
        """The start of the time chosen, from a source or from a place on the map."""
        assert isinstance(self._data, Recording)
        analysis, rate = self._analysis(asked), self._data.sample_rate
        sources = {found.source: found.position for found in analysis.overall}
        if (position := sources.get(int(number(asked, "source") or 0))) is None:
            at = np.array([number(asked, axis) or 0.0 for axis in ("across", "up")])
            position = Projection(analysis, fitting_photo(self._photo, analysis)).position(at)
        settings = replace(analysis.checks.settings, regions=None)
        first, last = self._data.window(settings.start, settings.stop)
        if last - first > MOST_SAMPLES:
            settings = replace(settings, stop=(first + MOST_SAMPLES) / rate)
        heard = listen(self._data, settings, at=[position], analysis=analysis)
        return File(playable(heard.read()[:, 0], heard.sample_rate), "audio/wav")

    def _spectrogram(self, asked: Record) -> Record:
        assert isinstance(self._data, Recording)
        return spectrogram(
            self._data, self._channels, number(asked, "start"), number(asked, "stop")
        )
