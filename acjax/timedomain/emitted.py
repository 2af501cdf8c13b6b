"""The sound that a moving point sends out, at full bandwidth and a block at a time."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.physics.motion import Motion
from acjax.timedomain.frame import Frame
from acjax.timedomain.point import Track, focus
from acjax.timedomain.segments import Channels

_BLOCK = 8192
# Samples at each end of a block that only feed the interpolation.
_MARGIN = 64


def emitted(
    channels: Channels,
    mics: Float[np.ndarray, "mic 3"],
    motion: Motion,
    point: ArrayLike,
    speed_of_sound: float = 343.0,
) -> Iterator[Float[np.ndarray, " sample"]]:
    """The pressure in Pa at 1 m from a point of a moving frame, as if it were at rest.

    This is delay-and-sum, with the Doppler shift and the convective amplification undone. The
    blocks together have a sample for each of the channels' window, and its time is the time of
    emission. Sound that reaches the array only after the window has ended is missing.
    """
    frame = Frame(motion, np.reshape(point, (1, 3)), mics, speed_of_sound)
    rate, (done, stop) = channels.recording.sample_rate, channels.limits
    size = max(
        _BLOCK, 2 ** math.ceil(math.log2(4 * np.ptp(frame.centred_mics) / speed_of_sound * rate))
    )
    while done < stop:
        times = (done + np.arange(size)) / rate
        first = math.floor(frame.arrivals(times[0])[0] * rate) - _MARGIN
        position, mach = (each[:, 0] for each in frame.pose(times).carry(point))
        clock = np.array([done - first, 1, rate / speed_of_sound, 0], np.float32)
        track = Track(position.astype("f"), mach.astype("f"), frame.centred_mics, *clock)
        focused, gain = map(np.asarray, focus(_faded(channels, first, size), track))
        latest = (times * rate - first) + (
            np.linalg.norm(position, axis=0) + np.linalg.norm(frame.centred_mics, axis=1).max()
        ) * (rate / speed_of_sound)
        count = min(int(np.searchsorted(latest, size - _MARGIN)), stop - done)
        yield ((gain * focused.real).sum(axis=0) / (gain**2).sum(axis=0))[:count]
        done += count


def _faded(channels: Channels, first: int, size: int) -> np.ndarray:
    """The samples, with ends that meet, since the interpolation takes them for periodic."""
    ramp = np.minimum(np.arange(size), np.arange(size)[::-1]).clip(max=_MARGIN / 2) / _MARGIN
    return (channels.read(first, size) * np.sin(np.pi * ramp) ** 2).astype(np.complex64)
