"""One moving point: the signal that it sends, and what the microphones hear of that."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from acjax.physics.motion import moving_gain, moving_rays
from acjax.runtime.threads import serial_jit
from acjax.timedomain.frame import Frame
from acjax.timedomain.resampling import FINE, at, between, finer, turned
from acjax.timedomain.segments import Segment, window

_NEWTON_STEPS = 2


class Track(NamedTuple):
    """A point at evenly spaced emission times, as the kernels take it.

    Attributes:
        position: In m, from the centroid of the array.
        mach: Its velocity over the speed of sound.
        mics: In m, from their centroid.
        first: The first emission time, in samples of the segment from its start.
        step: From one emission time to the next, in those samples.
        samples_per_metre: How many of them pass while sound travels 1 m.
        turns_per_metre: How many turns the carrier makes in that time.
    """

    position: Float[Any, "3 time"]
    mach: Float[Any, "3 time"]
    mics: Float[Any, "mic 3"]
    first: Any
    step: Any
    samples_per_metre: Any
    turns_per_metre: Any

    def rays(self) -> tuple[Float[Array, "mic time"], ...]:
        """Distance, gain, and the sample of the segment at which the sound arrives."""
        distance, stretch = moving_rays(self.position, self.mach, self.mics.T[..., None])
        sent = self.first + self.step * jnp.arange(distance.shape[1], dtype=distance.dtype)
        return distance, moving_gain(distance, stretch), sent + distance * self.samples_per_metre


class Extracted(NamedTuple):
    """A point's part of a segment.

    Attributes:
        signal: Its envelope at 1 m and at rest, by least squares, at each emission time.
        gain: The sum G of the squared gains of its rays.
        misfit: What each microphone heard besides, at the time when the signal reached it.
        pull: The misfit summed with the change of each ray's length along x, y and z.
        heard: What the microphones hear of the signal, on the segment's own times.
    """

    signal: Complex[Any, " time"]
    gain: Float[Any, " time"]
    misfit: Complex[Any, "mic time"]
    pull: Complex[Any, "3 time"]
    heard: Complex[Any, "mic sample"]


def _focused(envelope: Complex[Array, "mic sample"], track: Track) -> tuple[Array, Array]:
    """Each microphone at the track's emission times, and the gain of each ray."""
    distance, gain, arrival = track.rays()
    heard = jax.vmap(between)(finer(envelope), arrival * FINE)
    return heard * turned(distance * track.turns_per_metre), gain


focus = serial_jit(_focused)


def _radiated(signal: Complex[Array, " time"], track: Track) -> Complex[Array, "mic sample"]:
    table, samples = finer(signal), jnp.arange(len(signal), dtype=jnp.float32)

    def at_mic(distance: Array, gain: Array, arrival: Array) -> Array:
        # Which emission time arrives at each sample: Newton's method on the table of arrivals.
        sent = (samples - arrival[0]) / (arrival[-1] - arrival[0]) * (len(signal) - 1)
        for _ in range(_NEWTON_STEPS):
            whole = jnp.clip(jnp.floor(sent), 0, len(signal) - 2)
            before = at(arrival, whole)
            sent = whole + (samples - before) / (at(arrival, whole + 1) - before)
        phase = -between(distance, sent) * track.turns_per_metre
        return between(table, sent * FINE) * turned(phase, between(gain, sent))

    return jax.vmap(at_mic)(*track.rays())


@serial_jit
def _extract(envelope: Complex[Array, "mic sample"], track: Track) -> Extracted:
    focused, gain = _focused(envelope, track)
    total = (gain**2).sum(axis=0)
    signal = (gain * focused).sum(axis=0) / total
    misfit = focused - gain * signal
    away = track.position[:, None] - track.mics.T[..., None]
    pull = (away * (gain / track.rays()[0]) * misfit).sum(axis=1)
    return Extracted(signal, total, misfit, pull, _radiated(signal, track))


class Follower:
    """Follows any point of a frame through one segment.

    Attributes:
        times: Emission times that cover the whole segment for every point, one for each sample.
        rate: Their number in a second.
        knots: The segment's, in emission time.
        taper: The segment's window at those times.
        weights: `Segment.weights` for them.
        pose: The frame's at those times.
    """

    def __init__(self, segment: Segment, frame: Frame) -> None:
        self.segment, self.frame, count = segment, frame, segment.envelope.shape[1]
        ends = segment.times[[0, -1]]
        first, *knots, last = frame.sent([ends[0], *segment.knots, ends[1]])
        # Far points must have sent the first sample earlier, and near ones the last later.
        first -= frame.arrivals(first)[1] - ends[0]
        last += ends[1] - frame.arrivals(last)[0]
        self.rate, self.knots = count / (last - first), np.array(knots)
        self.times = first + np.arange(count) / self.rate
        self.taper, self.weights = window(self.times, self.knots), segment.weights(count, self.rate)
        self.pose = frame.pose(self.times)

    def track(self, point: Float[np.ndarray, "3"]) -> Track:
        """Of a point of the frame."""
        segment, speed = self.segment, self.frame.speed_of_sound
        position, mach = (each[:, 0].astype(np.float32) for each in self.pose.carry(point))
        first, step = (self.times[0] - segment.start) * segment.rate, segment.rate / self.rate
        clock = np.array([first, step, segment.rate / speed, segment.carrier / speed], np.float32)
        return Track(position, mach, self.frame.centred_mics, *clock)

    def focus(self, envelope: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`focus` for a point of the frame."""
        focused, gain = focus(envelope, self.track(point))
        return np.asarray(focused), np.asarray(gain)

    def extract(self, envelope: np.ndarray, point: np.ndarray) -> Extracted:
        """The point's part of an envelope on the segment's times."""
        return Extracted._make(map(np.asarray, _extract(envelope, self.track(point))))
