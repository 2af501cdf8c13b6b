"""The viewer of sound as it arrives."""

import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from acjax import io
from acjax.errors import InputError
from acjax.outcome import Analysis
from acjax.report import payload, words
from acjax.report.photo import Photo, from_camera
from acjax.report.projection import Projection
from acjax.report.records import Record, plain
from acjax.settings import Settings
from acjax.viewer.choices import Parse, chosen_settings, fitting_photo, number, viewer_page
from acjax.viewer.feed import Feed
from acjax.viewer.paced import PacedStream
from acjax.viewer.server import Action, File

# A little under a tenth of a second, so that a late update still leaves ten in each second.
_PERIOD = 0.09
_IDLE_SECONDS = 2.0
_MAP_SIDE = 120


class Sound(Protocol):
    """Where live samples come from, and what the user should know of that."""

    name: str
    sample_rate: float
    channels: int
    notes: list[str]

    def play(self, feed: Feed, stop: threading.Event) -> None:
        """Puts blocks into the `feed` until `stop` is set."""


class _Update(NamedTuple):
    """The newest result or why there is none, and when the last of its samples arrived."""

    number: int
    result: Analysis | str
    arrival: float


class Live:
    """A `Session`. One thread records, and one analyses while a page is watching."""

    def __init__(
        self,
        sound: Sound,
        settings: Settings,
        parse: Parse,
        photo: Photo | None,
        field_of_view: float,
        *,
        camera: bool,
    ) -> None:
        if settings.bands is None and settings.frequency is None and settings.model is None:
            # All usable bands would take too long for ten updates a second.
            centre = next(
                f for f in (4000, 2000, 1000, 250, 63, 16, 0) if 4 * f <= sound.sample_rate
            )
            settings = replace(settings, bands=(centre, centre))
        from_camera(np.zeros((1, 1, 3), np.uint8), field_of_view)  # to refuse a wrong one now
        self._sound, self._given, self._parse, self._photo = sound, settings, parse, photo
        self._camera = {"fov": field_of_view, "wanted": camera and photo is None}
        self._settings, self._stream = settings, self._stream_for(settings)
        self._feed, self._stop = Feed(sound.sample_rate, sound.channels), threading.Event()
        self._update, self._updated = _Update(0, "Getting ready.", 0.0), threading.Condition()
        self._asked = self._skipped = 0.0
        self.actions: dict[str, Action] = {
            "frame": self._frame,
            "change": self._change,
            "recording": self._recording,
        }
        self._threads = [
            threading.Thread(target=sound.play, args=(self._feed, self._stop), daemon=True),
            threading.Thread(target=self._follow, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def _stream_for(self, settings: Settings) -> PacedStream:
        sound = self._sound
        return PacedStream(sound.name, settings, sound.sample_rate, sound.channels)

    def page(self) -> str:
        sound, photo = self._sound, self._photo
        about = {
            "seconds": self._feed.seconds,
            "camera": self._camera,
            "photo": photo and payload.photo_url(photo),
            "notes": [f"{sound.channels} channels at {sound.sample_rate:g} Hz.", *sound.notes],
        }
        title = f"Live: {sound.name}"
        return viewer_page(title, "live.js", self._settings, sound.sample_rate / 2, about)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(timeout=10)

    def _follow(self) -> None:
        """Updates the result. What is skipped while code compiles or nobody looks is no loss."""
        due, steady = time.monotonic(), 0
        stream = None
        while not self._stop.wait(max(due - time.monotonic(), 0)):
            due = max(due + _PERIOD, time.monotonic())
            arrival, (blocks, skipped) = self._feed.arrival, self._feed.take()
            unwatched = time.monotonic() > self._asked + _IDLE_SECONDS
            if not blocks or (unwatched and steady > 2):
                continue
            steady, stream = steady + 1 if stream is self._stream else 0, self._stream
            self._skipped += skipped * (steady > 2)
            result: Analysis | str | None
            try:
                stream.push(np.concatenate(blocks))
                result = stream.current()
            except (InputError, MemoryError) as error:
                result = str(error) or "Out of memory. Choose fewer bands, or a smaller region."
            if result is not None:
                with self._updated:
                    self._update = _Update(self._update.number + 1, result, arrival)
                    self._updated.notify_all()

    def _change(self, asked: Record) -> Record:
        settings = chosen_settings(self._given, asked, self._parse)
        self._stream = self._stream_for(settings)
        self._settings, self._skipped = settings, 0.0
        return {}

    def _frame(self, asked: Record) -> Record:
        """The first update but the one that the page has, if one comes within half a second."""
        self._asked, shown = time.monotonic(), number(asked, "shown")
        with self._updated:
            self._updated.wait_for(lambda: self._update.number != shown, 0.5)
        count, result, arrival = self._update
        frame: Record = {"number": count, "notices": self._notices()}
        if isinstance(result, str):
            frame["notices"].append(result)
        elif count != shown and not self._feed.trouble:
            photo = self._underlay(asked, result)
            projection = Projection(result, photo)
            band = None if len(result.frequencies) > 1 else 0
            frame["view"] = payload.view(result, band, _MAP_SIDE, projection)
            frame["picture"] = payload.picture(result, projection, photo)
            frame["legend"] = words.legend(words.source_listing(result))
            frame["notes"] = words.warnings(result.checks)
            frame["age"] = time.monotonic() - arrival
        return plain(frame) | {"stalled": bool(self._feed.trouble) or isinstance(result, str)}

    def _underlay(self, asked: Record, analysis: Analysis) -> Photo | None:
        """The photo; or if the page has a camera, a blank one of that camera's shape."""
        degrees, shape = number(asked, "fov"), number(asked, "heightPerWidth")
        if degrees is not None and shape is not None:
            rows = round(1000 * min(max(shape, 0.1), 10))
            return from_camera(np.broadcast_to(np.uint8(0), (rows, 1000, 3)), degrees)
        return fitting_photo(self._photo, analysis)

    def _notices(self) -> list[str]:
        notices, (losses, last) = [self._feed.trouble], self._feed.losses
        if not self._threads[1].is_alive() and not self._stop.is_set():
            notices.append("The analysis has stopped with an error, which the terminal shows.")
        if losses:
            notices.append(
                f"Samples were lost {losses} time(s), last at {last}. A WAV file over that moment "
                "has a gap."
            )
        if self._skipped >= 0.1:
            notices.append(
                f"The map has skipped {self._skipped:.1f} s of sound to keep up; a WAV file still "
                "has them. Fewer or lower bands and a smaller region are faster."
            )
        return [notice for notice in notices if notice]

    def _recording(self, _: Record) -> File:
        if not (blocks := self._feed.kept()):
            raise InputError("No sound has come yet.")
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "last.wav")
            io.write_wav(file, np.concatenate(blocks), round(self._sound.sample_rate))
            return File(file.read_bytes(), "audio/wav")
