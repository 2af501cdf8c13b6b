"""The viewer of a recording or a stored CSM."""

import json
import os
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.regions import read_regions
from acjax.measuring.measurement import open_input, open_measurement
from acjax.outcome import Analysis
from acjax.report import words
from acjax.report.command import command_line
from acjax.report.page import render
from acjax.report.payload import payload
from acjax.report.photo import Photo
from acjax.report.records import Record
from acjax.runs.analyse import analyse
from acjax.settings import Settings
from acjax.viewer import drawn
from acjax.viewer.choices import Parse, chosen_settings, fitting_photo, number, viewer_page
from acjax.viewer.server import Action, File
from acjax.viewer.spectrogram import spectrogram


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
            self.actions |= {"spectrogram": self._spectrogram}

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
            # A trained model is a method of its own.
            "preview": self._settings.model is None,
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
                settings = replace(
                    settings, method="conventional", regions=None, every=None, time_constant=None
                )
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

    def _spectrogram(self, asked: Record) -> Record:
        assert isinstance(self._data, Recording)
        return spectrogram(
            self._data, self._channels, number(asked, "start"), number(asked, "stop")
        )
