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
from acjax.timedomain.frame import Frame, scattered
from acjax.timedomain.output import Focus, Output
from acjax.timedomain.resampling import FINE, at, finer, turned
from acjax.timedomain.segments import Segment, window
from acjax.timedomain.steady import steady_focus

# Points and times in one call of the kernel, whose arrays then stay in the cache.
TILE_POINTS, _TILE_TIMES = 32, 64
_ROUGH = 4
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


class MovingFocus:
    """Maps one segment, or what is left of it, for any motion and any array.

    A `rough` focus takes at most a quarter of the samples. It cannot tell the band from the
    frequencies just beside it, and has more noise, but it shows where the peaks are.
    """

    def __init__(self, segment: Segment, frame: Frame, *, rough: bool = False) -> None:
        knots, self._mics = frame.sent(segment.knots), frame.centred_mics
        length = knots[3] - knots[0]
        tiles = math.ceil(length * segment.map_rate / _TILE_TIMES)
        tiles = max(tiles // _ROUGH, 1) if rough else tiles
        count, rate = tiles * _TILE_TIMES, tiles * _TILE_TIMES / length
        times = (
            scattered(knots[0], knots[3], count) if rough else knots[0] + np.arange(count) / rate
        )
        pose, self._taper, self._heard = frame.pose(times), window(times, knots), frame.heard(times)
        self._seconds = self._taper**2 / rate
        self._weights = (
            np.full(count, 1 / (count * rate)) if rough else segment.weights(count, rate)
        )
        rows = [np.dstack([pose.rotation, pose.shift]), np.dstack([pose.spin, pose.velocity])]
        poses = np.split(np.hstack(rows).transpose(1, 2, 0).astype(np.float32), tiles, axis=2)
        indices = np.split(((times - segment.start) * segment.rate * FINE).astype("f"), tiles)
        self._tiles = jax.device_put(list(zip(poses, indices, strict=True)))
        self._per_metre = (
            np.array([segment.rate * FINE, segment.carrier], "f") / frame.speed_of_sound
        )
        distance, stretch = (each[0] for each in frame.rays(frame.middle, times[::16]))
        shares = moving_gain(distance, stretch) ** 2
        self._cross_share = 1 - ((shares**2).sum(axis=1) / shares.sum(axis=1) ** 2).mean()
        # The microphones' own power is a 1/M part of a peak, so the Doppler shift of the band's
        # centre, from the middle of the region, serves for all.
        size, mean_stretch = segment.envelope.shape[1], np.average(stretch, weights=shares)
        centre, delay = segment.band.centre, segment.times - frame.sent(segment.times)
        self._unshift = np.exp(2j * np.pi * centre * delay).astype(np.complex64)
        sent = centre + (segment.frequencies(size, segment.rate) - centre) * mean_stretch
        self._passed = 1.0 if rough else segment.band.weights(sent, segment.rate / size) ** 0.5

    def __call__(self, segment: Segment, points: Float[np.ndarray, "point 3"]) -> Output:
        """The output at these points."""
        in_band = fft.ifft(fft.fft(segment.envelope * self._unshift) * np.float32(self._passed))
        own = (
            np.interp(self._heard, segment.times, (abs(in_band) ** 2).mean(axis=0)) * self._seconds
        )
        table, mics, per_metre = jax.device_put(
            (_finer(segment.envelope), self._mics, self._per_metre)
        )

        def of_chunk(chunk: np.ndarray) -> np.ndarray:
            def of_tile(tile: tuple[Array, Array]) -> tuple[Array, Array]:
                return jax.block_until_ready(_tile(table, mics, chunk, *tile, per_metre))

            parts = in_threads(of_tile, self._tiles, core_count() // len(chunks))
            sums, gains = (np.hstack(each) for each in zip(*parts, strict=True))
            energy = abs(fft.fft(sums * self._taper)) ** 2 @ self._weights
            return np.array([energy, gains @ own, gains**2 @ self._seconds, gains @ self._seconds])

        chunks = in_chunks(points.astype(np.float32), TILE_POINTS)
        done = in_threads(of_chunk, chunks, min(core_count(), len(chunks)))
        energy, own_energy, unit, exposure = np.hstack(list(done))[:, : len(points)].astype(float)
        return Output(
            energy - own_energy, unit * self._cross_share, own_energy, exposure, own.sum()
        )


def focus_for(segment: Segment, frame: Frame, *, rough: bool = False) -> Focus:
    """The quickest way that the frame allows to map this segment."""
    return steady_focus(segment, frame) or MovingFocus(segment, frame, rough=rough)


def delay_and_sum(
    segments: Iterable[Segment], frame: Frame, points: Float[np.ndarray, "point 3"]
) -> Output:
    """The output of all segments at these points of the frame."""
    return reduce(Output.plus, (focus_for(each, frame)(each, points) for each in segments))
