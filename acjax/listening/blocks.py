"""Blocks of samples, their spectra, and how the array hears a point in each bin."""

import math

import jax
import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from acjax.listening.matrices import Columns, Spectra
from acjax.measuring.live_samples import GARBAGE
from acjax.measuring.measurement import Measurement
from acjax.physics.propagation import Propagation
from acjax.runtime.tracing import single_precision
from acjax.spectra.periodograms import hann

Samples = Float[np.ndarray, "sample mic"]

_BLOCKS_AT_ONCE = 8


def block_size(array: Propagation, rate: float, *, crossings: float, seconds: float) -> int:
    """The power of two that spans so many crossing times of the array, and so many seconds."""
    return 2 ** math.ceil(
        math.log2(max(rate * crossings * array.crossing_time, rate * seconds, 64))
    )


def cleaned(samples: np.ndarray, columns: np.ndarray) -> Samples:
    """These columns in float32, with zeros for what is not a sound."""
    if not np.array_equal(columns, np.arange(samples.shape[1])):
        samples = samples.take(columns, axis=1)
    if not -GARBAGE < samples.min(initial=0) <= samples.max(initial=0) < GARBAGE:
        samples = np.where(abs(samples) < GARBAGE, samples, 0)
    return samples.astype(np.float32, copy=False)


def block_spectra(stretches: list[Samples], size: int, factors: np.ndarray) -> Spectra:
    """Of Hann blocks that overlap by half, times `factors` for each bin and microphone."""
    views = [
        np.lib.stride_tricks.sliding_window_view(each, size, axis=0)[:: size // 2].swapaxes(1, 2)
        for each in stretches
    ]
    spectra = np.empty((size // 2 + 1, sum(map(len, views)), views[0].shape[2]), np.complex64)
    window, filled = hann(size).astype("f")[:, None], 0
    for view in views:
        for first in range(0, len(view), _BLOCKS_AT_ONCE):
            part = fft.rfft(view[first : first + _BLOCKS_AT_ONCE] * window, axis=1)
            np.multiply(part, factors, out=spectra[:, filled : filled + len(part)].swapaxes(0, 1))
            filled += len(part)
    return spectra


def corrections(
    measurement: Measurement, used: np.ndarray, frequencies: np.ndarray
) -> Complex[np.ndarray, "freq mic"]:
    """What turns the spectra of the used channels into those of ideal, calibrated microphones."""
    factors = np.ones((len(frequencies), len(used)), np.complex64)
    if measurement.pascals is not None:
        factors *= measurement.pascals
    if measurement.response is not None:
        factors /= measurement.response.at(frequencies)
    return factors[:, used]


@jax.jit
def _transfers(array: Propagation, points: jax.Array, inverse_wavelengths: jax.Array) -> jax.Array:
    heard = jax.vmap(array.transfer, (None, 0))(array.paths(points), inverse_wavelengths)
    return heard.swapaxes(1, 2)


def fields_of(
    array: Propagation, points: Float[np.ndarray, "point 3"], frequencies: np.ndarray
) -> Columns:
    """The field at the microphones of each point, in the user's frame, for 1 Pa at the centroid."""
    inverse_wavelengths = np.float32(np.maximum(frequencies, 1.0) / array.speed_of_sound)
    offsets = np.float32(points - array.centroid)
    return np.asarray(_transfers(single_precision(array), offsets, inverse_wavelengths))
