"""Delay-and-sum with a focus that moves (Sijtsma, Oerlemans and Holthusen, AIAA 2001-2167).

For each emission time, each microphone is read when the sound of that time reaches it, and weighted
by the gain g of its ray. That undoes the Doppler shift. A source at the focus gives G = Σ g² times
its signal, so the moments in which it is near count the most. The microphones' own powers are taken
off, as when the diagonal of a CSM is removed.
"""

import math
from collections.abc import Iterable
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy import fft

from acjax.physics.motion import moving_gain, moving_rays
from acjax.runtime.padding import in_chunks
from acjax.runtime.threads import core_count, in_threads, serial_jit
from acjax.timedomain.frame import Frame
from acjax.timedomain.output import Output
from acjax.timedomain.point import Follower
from acjax.timedomain.resampling import FINE, at, finer, turned
from acjax.timedomain.segments import Segment, window
from acjax.timedomain.steady import steady_scan

# Points and times in one call of the kernel, whose arrays then stay in the cache.
TILE_POINTS, _TILE_TIMES = 32, 128
_finer = serial_jit(finer)


@serial_jit
def _tile(
    table: Complex[Array, "mic fine"],
    mics: Float[Array, "mic 3"],
    points: Float[Array, "point 3"],
    pose: Float[Array, "6 4 time"],
    index: Float[Array, " time"],
    per_metre: Float[Array, "2"],
) -> tuple[Complex[Array, "point time"], Float[Array, "point time"]]:
    """Σ g p and Σ g². `per_metre` are the steps of the table, and turns of the carrier, in 1 m."""
    carried = pose[:, 3, None] + sum(pose[:, i, None] * points[:, i, None] for i in range(3))

    def add_mic(sums: tuple[Array, Array], mic: tuple[Array, Array]) -> tuple[tuple, None]:
        distance, stretch = moving_rays(carried[:3], carried[3:], mic[1])
        gain = moving_gain(distance, stretch)
        heard = at(mic[0], index + distance * per_metre[0] + 0.5)
        return (sums[0] + heard * turned(distance * per_metre[1], gain), sums[1] + gain**2), None

    zero = jnp.zeros_like(carried[0])
    return jax.lax.scan(add_mic, (zero.astype(table.dtype), zero), (table, mics))[0]


def moving_scan(segment: Segment, frame: Frame, points: Float[np.ndarray, "point 3"]) -> Output:
    """The output of one segment at these points, for any motion and any array."""
    knots = frame.sent(segment.knots)
    length = knots[3] - knots[0]
    tiles = math.ceil(length * segment.map_rate / _TILE_TIMES)
    count, rate = tiles * _TILE_TIMES, tiles * _TILE_TIMES / length
    times = knots[0] + np.arange(count) / rate
    taper, weights, pose = window(times, knots), segment.weights(count, rate), frame.pose(times)
    rows = [np.dstack([pose.rotation, pose.shift]), np.dstack([pose.spin, pose.velocity])]
    poses = np.split(np.hstack(rows).transpose(1, 2, 0).astype(np.float32), tiles, axis=2)
    indices = np.split(((times - segment.start) * segment.rate * FINE).astype(np.float32), tiles)
    per_metre = np.array([segment.rate * FINE, segment.carrier], "f") / frame.speed_of_sound
    table, mics = _finer(segment.envelope), frame.centred_mics
    own, evenness = _own_power(segment, frame, times)

    def of_chunk(chunk: np.ndarray) -> np.ndarray:
        parts = [
            _tile(table, mics, chunk, *at, per_metre) for at in zip(poses, indices, strict=True)
        ]
        sums, gains = (np.hstack(each) for each in zip(*parts, strict=True))
        energy = abs(fft.fft(sums * taper)) ** 2 @ weights
        seconds = taper**2 / rate
        return np.array([energy, gains @ (own * seconds), gains**2 @ seconds, gains @ seconds])

    chunks = in_chunks(points.astype(np.float32), TILE_POINTS)
    done = in_threads(of_chunk, chunks, min(core_count(), len(chunks)))
    energy, own_energy, unit, exposure = np.hstack(list(done))[:, : len(points)].astype(float)
    return Output(energy - own_energy, unit * evenness, own_energy, exposure, own @ taper**2 / rate)


def _own_power(segment: Segment, frame: Frame, times: np.ndarray) -> tuple[np.ndarray, float]:
    """A microphone's power in the band by emission time, and the cross terms' share of G².

    The first is a 1/M part of a source's peak, so that of the region's middle serves every point.
    """
    follower = Follower(segment, frame)
    focused, gains = follower.focus(segment.envelope, frame.middle)
    in_band = fft.ifft(
        fft.fft(focused) * np.sqrt(follower.weights * len(focused.T) * follower.rate)
    )
    shares = gains**2 / (gains**2).sum(axis=0)
    power = np.interp(times, follower.times, (shares * abs(in_band) ** 2).sum(axis=0))
    return power, 1 - float((shares**2).sum(axis=0).mean())


def scan(segment: Segment, frame: Frame, points: Float[np.ndarray, "point 3"]) -> Output:
    """The output of one segment at these points, by the quickest way that the frame allows."""
    return steady_scan(segment, frame, points) or moving_scan(segment, frame, points)


def delay_and_sum(
    segments: Iterable[Segment], frame: Frame, points: Float[np.ndarray, "point 3"]
) -> Output:
    """The output of all segments at these points of the frame."""
    return reduce(Output.plus, (scan(segment, frame, points) for segment in segments))
