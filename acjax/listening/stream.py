"""Listening while the samples arrive."""

from collections import deque

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.listening.beams import Beams
from acjax.listening.blocks import cleaned
from acjax.listening.filters import FilterAndSum
from acjax.listening.focus import given_points
from acjax.listening.listen import Audio, require_clear
from acjax.measuring.live_samples import checked_block, stream_header
from acjax.measuring.measurement import open_measurement
from acjax.settings import Settings
from acjax.validation import check_positive

_FIRST_LEARNING_SECONDS = 0.5


class Listener:
    """Gives the sound of some points as the samples of an array arrive, as from a sound card.

    It starts as delay-and-sum, and learns to suppress other sound after half a second, again each
    time the stream has become four times as long, and at least every `relearn` seconds. Channels
    are not checked: leave faulty ones out with `exclude`. Use it from one thread at a time.

    Args:
        settings: They give the array, its calibration and the air.
        sample_rate: In Hz.
        channels: Number of columns in each block of samples.
        at: Points in m, with shape (point, 3). Each is also suppressed in the others' signals.
        towards: Directions as azimuth and elevation in degrees, whose signals follow the points'.
        relearn: The longest time in s for which the weights stay the same.
    """

    def __init__(
        self,
        settings: Settings,
        sample_rate: float,
        channels: int,
        *,
        at: ArrayLike | None = None,
        towards: ArrayLike | None = None,
        relearn: float = 120.0,
    ) -> None:
        if settings.in_time_domain or (settings.start, settings.stop) != (None, None):
            raise InputError(
                "A Listener takes no time window and no motion. Use steer for a track."
            )
        header = stream_header(sample_rate, channels)
        rate, self._channels = header.sample_rate, header.channels
        measurement = open_measurement(header, settings)
        self._beams = Beams(measurement, np.ones(len(measurement.columns), bool), rate)
        self._relearn = round(check_positive("relearn", relearn) * rate)
        self._memory = min(self._beams.sample_length, max(self._relearn, 2 * self._beams.size))
        self._heard: deque[np.ndarray] = deque()
        self._kept = self._length = 0
        self._due = min(round(_FIRST_LEARNING_SECONDS * rate), self._relearn)
        self._points = self._checked(at, towards)
        self._filters = FilterAndSum(self._weights(), blocks=2)

    @property
    def latency(self) -> float:
        """The most by which the audio lags the samples that were pushed, in s."""
        return 1.5 * self._beams.size / self._beams.rate

    def push(self, samples: Float[np.ndarray, "sample channel"]) -> Audio:
        """Takes the next samples, of any number, and returns the audio that they complete.

        All that is returned, joined, lines up with all that was pushed, sample by sample.
        """
        samples, audio = cleaned(checked_block(samples, self._channels), self._beams.columns), []
        while True:
            room = self._due - self._length
            part, samples = samples[:room], samples[room:]
            audio.append(self._filters.push(part))
            self._remember(part)
            if self._length < self._due:
                return np.concatenate(audio)
            self._filters.change(self._weights())
            self._due += min(3 * self._length, self._relearn)

    def steer(self, *, at: ArrayLike | None = None, towards: ArrayLike | None = None) -> None:
        """Fades over to as many other places, and learns their weights from the latest sound."""
        if len(points := self._checked(at, towards)) != len(self._points):
            raise InputError(f"This Listener has {len(self._points)} signal(s). Steer all of them.")
        self._points = points
        self._filters.change(self._weights())

    def finish(self) -> Audio:
        """The audio that is still owed at the end of the stream."""
        return self._filters.finish()

    def _checked(self, at: ArrayLike | None, towards: ArrayLike | None) -> np.ndarray:
        measurement = self._beams.measurement
        if not len(points := given_points(at, towards, measurement.array.centroid)):
            raise InputError("Say where to listen, with at or towards.")
        require_clear(points, measurement)
        return points

    def _remember(self, samples: np.ndarray) -> None:
        self._length += len(samples)
        self._heard.append(samples[-self._memory :].copy())
        self._kept += len(self._heard[-1])
        while self._kept - len(self._heard[0]) >= self._memory:
            self._kept -= len(self._heard.popleft())

    def _weights(self) -> np.ndarray:
        latest = [np.concatenate(self._heard)[-self._memory :]] if self._heard else []
        return self._beams.weights(self._points, latest)
