"""A sound card or USB array, through PortAudio."""

import contextlib
import re
import threading
import time
from dataclasses import replace
from typing import Any

import numpy as np

from acjax import io
from acjax.errors import InputError
from acjax.measuring.measurement import open_measurement
from acjax.settings import Settings
from acjax.viewer.feed import Feed

_BLOCK_SECONDS = 0.02
# The device's buffer rides out a pause of this process. A block is still handed on once it is full.
_BUFFER_SECONDS = 0.1
_SILENT_SECONDS, _RETRY_SECONDS = 2.0, 1.0


def _portaudio() -> Any:
    try:
        import sounddevice
    except ImportError as error:
        raise InputError('--device needs sounddevice: pip install "acjax[live]".') from error
    except OSError as error:
        raise InputError(
            "--device needs the PortAudio library. On Debian and Ubuntu it is libportaudio2."
        ) from error
    return sounddevice


class Device:
    """A `Sound` from the input with this number, or with these words in its name."""

    def __init__(self, wanted: str, settings: Settings) -> None:
        self._audio = _portaudio()
        found = self._find(int(wanted) if wanted.isdecimal() else wanted)
        self.name, offered = found["name"], found["max_input_channels"]
        # Numbers change when devices come and go, so it is found again by its name.
        self._system = self._audio.query_hostapis(found["hostapi"])["name"]
        self.sample_rate = settings.sample_rate or found["default_samplerate"]
        self.channels, self.notes = settings.channels or offered, []
        if settings.channel_map is not None and not settings.channels:
            self.channels = max(int(io.read_channel_map(settings.channel_map).max()) + 1, 1)
        elif settings.array is not None and not settings.channels:
            positions = len(open_measurement(None, replace(settings, exclude=())).columns)
            # With one or two to spare, a USB array's first channel is often no microphone.
            if offered > positions + 2:
                self.channels = positions
                self.notes = [
                    f"The device offers {offered} channels; the first {positions} are used."
                ]
        try:
            self._audio.check_input_settings(**self._format(found["index"]))
        except self._audio.PortAudioError as error:
            raise InputError(
                f"{self.name} cannot record {self.channels} channels at {self.sample_rate:g} Hz: "
                f"{error.args[0]}. It has {offered}, at {found['default_samplerate']:g} Hz. Close "
                "any program that uses it, or give --channels and --sample-rate."
            ) from error

    def _inputs(self) -> list[dict[str, Any]]:
        return [each for each in self._audio.query_devices() if each["max_input_channels"]]

    def _find(self, wanted: int | str) -> dict[str, Any]:
        try:
            return self._audio.query_devices(wanted, "input")
        except (ValueError, OverflowError, self._audio.PortAudioError) as error:
            inputs = [
                f"\n  {each['index']}: {each['name']}, {each['max_input_channels']} channels"
                for each in self._inputs()
            ]
            choice = f"Give one of these numbers:{''.join(inputs)}" if inputs else "There is none."
            raise InputError(f"--device {wanted} names no one input. {choice}") from error

    def _format(self, index: int) -> dict[str, Any]:
        return {
            "device": index,
            "channels": self.channels,
            "samplerate": self.sample_rate,
            "dtype": "float32",
        }

    def play(self, feed: Feed, stop: threading.Event) -> None:
        """Records until `stop` is set, and waits for a device that has been unplugged."""
        while not stop.is_set():
            with contextlib.suppress(self._audio.PortAudioError):
                for each in self._inputs():
                    system = self._audio.query_hostapis(each["hostapi"])["name"]
                    if (_model(each["name"]), system) == (_model(self.name), self._system):
                        self._record(each["index"], feed, stop)
                        break
            feed.trouble = self._gone
            if not stop.wait(_RETRY_SECONDS):
                # PortAudio lists the devices only when it starts, and has no public way to restart.
                with contextlib.suppress(self._audio.PortAudioError):
                    self._audio._terminate()
                with contextlib.suppress(self._audio.PortAudioError):
                    self._audio._initialize()

    @property
    def _gone(self) -> str:
        return f"No sound comes from {self.name}. Plug it in again, and the map goes on."

    def _record(self, index: int, feed: Feed, stop: threading.Event) -> None:
        def take(block: np.ndarray, count: int, clock: Any, status: Any) -> None:
            feed.put(block.copy(), overflow=status.input_overflow)

        size = round(_BLOCK_SECONDS * self.sample_rate)
        stream = self._audio.InputStream(
            **self._format(index), blocksize=size, latency=_BUFFER_SECONDS, callback=take
        )
        with contextlib.closing(stream):
            feed.restart()
            stream.start()
            while not stop.wait(0.1):
                if not stream.active or time.monotonic() > feed.arrival + _SILENT_SECONDS:
                    feed.trouble = self._gone  # now, since closing a lost device can take long
                    return


def _model(name: str) -> str:
    """A device's name without ALSA's number for the card, which can change when it is replugged."""
    return re.sub(r"\(hw:\d+,", "(hw:", name)
