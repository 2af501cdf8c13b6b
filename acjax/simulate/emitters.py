"""Recordings of sources with given signals: at rest or moving, monopoles, dipoles and lines."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from scipy import fft, ndimage
from scipy.interpolate import CubicSpline

from acjax.errors import InputError
from acjax.physics.model import numbers, unit_vectors
from acjax.physics.motion import MAX_MACH, Motion, moving_gain, moving_rays
from acjax.physics.propagation import Flow, Models, Propagation, propagation
from acjax.physics.walls import Walls
from acjax.runtime.padding import in_chunks

# In one recording, over all channels.
MAX_VALUES = 2**28
# A dipole's two poles lie this share of a sample's travel from its middle: 0.06 dB low at Nyquist.
_POLE_OFFSET = 1 / 16
# In Hz. Below it, the near field of a dipole stops growing.
_LOWEST_DIPOLE = 5.0
# In s. Signals begin this long before their direct sound must, so that echoes have built up.
_ECHO_TIME = 0.5
# A moving source's signal is interpolated on a grid this much finer than its samples.
_OVERSAMPLING = 4
# Its rays are traced once in so many samples, and interpolated in between.
_SAMPLES_PER_RAY = 8
_BINS_AT_ONCE = 2048


class Source(NamedTuple):
    """A point source with its signal.

    Attributes:
        signal: The pressure in Pa that it gives at 1 m when at rest, from time zero and at the rate
            of the recording. It repeats before and after.
        position: In m, in the frame that moves.
        motion: Of that frame; None for a source at rest.
        axis: Makes it a dipole along this direction of the frame. The signal is then that of the
            far field on the axis.
    """

    signal: Float[ArrayLike, " sample"]
    position: Float[ArrayLike, "3"] | tuple[float, float, float]
    motion: Motion | None = None
    axis: Float[ArrayLike, "3"] | tuple[float, float, float] | None = None


def line(
    source: Source, end: ArrayLike, *, count: int = 32, coherent: bool = False, seed: int = 0
) -> list[Source]:
    """A source spread evenly from its position to `end`, as `count` points.

    Unless they are `coherent`, each gets the spectrum of the signal with random phases of its own.
    Far from the line, at right angles to it, they then give the level of the one source.
    """
    start, end = numbers("position", source.position, (3,)), numbers("end", end, (3,))
    signal, rng, points = numbers("signal", source.signal, (-1,)), np.random.default_rng(seed), []
    spectrum = fft.rfft(signal)
    for share in (np.arange(count) + 0.5) / count:
        phases = np.exp(2j * np.pi * rng.random(len(spectrum)))
        own = signal / count if coherent else fft.irfft(spectrum * phases, len(signal)) / count**0.5
        points.append(source._replace(signal=own, position=start + share * (end - start)))
    return points


def radiate(
    sources: Iterable[Source],
    mics: Float[ArrayLike, "mic 3"],
    *,
    sample_rate: float,
    duration: float,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Float[np.ndarray, "sample mic"]:
    """Pressure in Pa from these sources, with Doppler shift and convective amplification.

    Args:
        sources: They add up. What a moving one would shift past Nyquist is left out.
        mics: Microphone positions in m.
        sample_rate: In Hz.
        duration: In s.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if all sources are at rest.
        model: As for `acjax.conventional`. With a moving source it can only be `acjax.Walls`.
    """
    array = propagation(np.asarray(mics, float), speed_of_sound, flow, model)
    return radiate_to(sources, array, sample_rate, duration)


def radiate_to(
    sources: Iterable[Source], array: Propagation, sample_rate: float, duration: float
) -> Float[np.ndarray, "sample mic"]:
    """`radiate` for a `Propagation`. Sources are in the user's frame."""
    if not (sample_rate > 0 and 1 <= sample_rate * duration <= MAX_VALUES / len(array.mics)):
        raise InputError(
            f"A recording takes from 1 sample to {MAX_VALUES:,} values over all channels, not "
            f"{duration:g} s at {sample_rate:g} Hz."
        )
    total = np.zeros((len(array.mics), round(sample_rate * duration)), np.float32)
    for source in sources:
        for signal, position in _poles(source, sample_rate, float(array.speed_of_sound)):
            if source.motion is None or source.motion.at_rest:
                _add_resting(total, signal, position, array, sample_rate)
            else:
                _add_moving(total, signal, position, source.motion, array, sample_rate)
    return total.T


def _poles(source: Source, rate: float, speed: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The signal and the position of a monopole, or of the two that make a dipole."""
    signal = numbers("signal", source.signal, (-1,))
    position = numbers("position", source.position, (3,))
    if not signal.size:
        raise InputError("A source's signal has no samples.")
    if source.axis is None:
        yield signal, position
        return
    offset = unit_vectors("axis", source.axis, (3,)) * _POLE_OFFSET * speed / rate
    # The difference between the poles differentiates in time, so they send the signal's integral.
    slope = 2 * np.pi * (1j * fft.rfftfreq(len(signal), 1 / rate) + _LOWEST_DIPOLE)
    integral = fft.irfft(fft.rfft(signal) / slope, len(signal)) * rate / (2 * _POLE_OFFSET)
    yield from ((integral, position + offset), (-integral, position - offset))


@jax.jit
def _transfer(array: Propagation, point: Array, inverse_wavelengths: Array) -> Array:
    """From 1 Pa at 1 m to each microphone, with shape (freq, mic)."""
    distance = jax.numpy.maximum(array.rays(point).centroid_spreading, array.nearest_reference)
    return jax.vmap(array.emitted, (None, 0))(point, inverse_wavelengths)[:, 0] / distance


def _add_resting(
    total: np.ndarray, signal: np.ndarray, position: np.ndarray, array: Propagation, rate: float
) -> None:
    array.check_use(position[None], rate / 2)
    point, speed = (position - array.centroid)[None], float(array.speed_of_sound)
    delay = 2 * (np.linalg.norm(point) + array.radius) / speed + _ECHO_TIME * bool(array.effects)
    # The transform takes the signal for periodic, so its ends lie well outside the recording.
    lead = math.ceil(min(delay * rate, MAX_VALUES / len(total))) + _BINS_AT_ONCE
    count = fft.next_fast_len(lead + total.shape[1] + _BINS_AT_ONCE, real=True)
    spectrum = fft.rfft(signal.take(np.arange(count) - lead, mode="wrap")).astype(np.complex64)
    chunks = in_chunks(fft.rfftfreq(count, speed / rate), _BINS_AT_ONCE)
    transfer = np.vstack([_transfer(array, point, chunk) for chunk in chunks])[: len(spectrum)]
    total += fft.irfft(transfer.T * spectrum, count)[:, lead : lead + total.shape[1]]


def _add_moving(
    total: np.ndarray,
    signal: np.ndarray,
    point: np.ndarray,
    motion: Motion,
    array: Propagation,
    rate: float,
) -> None:
    if any(not isinstance(model, Walls) for model in array.models):
        raise InputError("Moving sources are simulated in still air, with no model but walls.")
    listeners, factors = array.mics[None], np.ones(1)
    for walls in array.effects:
        assert isinstance(walls, Walls)
        listeners, factors = walls.with_images(array.mics)
    listeners, speed = listeners + array.centroid, float(array.speed_of_sound)
    heard = np.arange(total.shape[1]) / rate
    # Far enough back for the most distant image, however fast the source comes towards it.
    reach = np.linalg.norm(listeners - motion.pose(0).carry(point)[0].ravel(), axis=-1).max()
    step = _SAMPLES_PER_RAY / rate
    sent = np.arange(-reach / speed / (1 - MAX_MACH) - 2 * step, heard[-1] + 2 * step, step)
    position, velocity = (each[:, 0] for each in motion.pose(sent).carry(point))
    mach = np.linalg.norm(velocity, axis=0).max() / speed
    if not mach < MAX_MACH:
        raise InputError(f"A source moves at Mach {mach:.3g}; the limit is {MAX_MACH}.")
    spectrum = fft.rfft(signal) * (fft.rfftfreq(len(signal)) < (1 - mach) / 2)
    fine = fft.irfft(spectrum, _OVERSAMPLING * len(signal)) * _OVERSAMPLING
    fine = ndimage.spline_filter1d(fine, mode="grid-wrap")
    for places, factor in zip(listeners, factors, strict=True):
        for channel, mic in zip(total, places, strict=True):
            distance, stretch = moving_rays(position, velocity / speed, mic)
            by_arrival = np.transpose([sent, moving_gain(distance, stretch)])
            emitted, gain = CubicSpline(sent + distance / speed, by_arrival)(heard).T
            index = [emitted * rate * _OVERSAMPLING]
            value = ndimage.map_coordinates(fine, index, mode="grid-wrap", prefilter=False)
            channel += factor * gain * value
