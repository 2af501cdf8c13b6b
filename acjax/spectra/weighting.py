"""The frequency weightings A, C and Z, and the time weightings fast and slow (IEC 61672-1)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError

TIME_CONSTANTS = {"fast": 0.125, "slow": 1.0}
# The number of zeros at 0 Hz, and the poles in Hz.
_C_POLES = (20.598997, 20.598997, 12194.217, 12194.217)
_NETWORKS = {"A": (4, (*_C_POLES, 107.65265, 737.86223)), "C": (2, _C_POLES), "Z": (0, ())}
# The slowest poles have rung out by then, to 100 dB under their start.
_RINGING_SECONDS = 0.125


def weighting_response(frequencies: ArrayLike, weighting: str) -> np.ndarray:
    """The complex gain of the network "A", "C" or "Z", whose magnitude is one at 1 kHz."""
    if weighting not in _NETWORKS:
        raise InputError(f"A frequency weighting is one of A, C and Z, not {weighting!r}.")
    zeros, poles = _NETWORKS[weighting]

    def gain(s: np.ndarray) -> np.ndarray:
        return s**zeros / math.prod(s + pole for pole in poles)

    return gain(1j * np.asarray(frequencies, float)) / abs(gain(np.array(1000j)))


def weighting_db(frequencies: ArrayLike, weighting: str) -> np.ndarray:
    """The weighting "A", "C" or "Z" in dB at frequencies in Hz."""
    with np.errstate(divide="ignore"):
        return 20 * np.log10(abs(weighting_response(frequencies, weighting)))


def weighted(samples: ArrayLike, sample_rate: float, weighting: str) -> np.ndarray:
    """Samples, along the first axis, through a weighting network that starts from silence.

    The network acts on the spectrum, so it is exact up to Nyquist at any sample rate.
    """
    from scipy import fft

    samples = np.asarray(samples, float)
    length = fft.next_fast_len(len(samples) + round(_RINGING_SECONDS * sample_rate), real=True)
    gain = weighting_response(fft.rfftfreq(length, 1 / sample_rate), weighting)
    return fft.irfft(fft.rfft(samples.T, length) * gain, length)[..., : len(samples)].T


def time_weighted(samples: ArrayLike, sample_rate: float, time_weighting: str) -> np.ndarray:
    """The running mean square of a sound level meter, "fast" or "slow", along the first axis."""
    from scipy.signal import lfilter

    if time_weighting not in TIME_CONSTANTS:
        raise InputError(f"A time weighting is fast or slow, not {time_weighting!r}.")
    kept = math.exp(-1 / (TIME_CONSTANTS[time_weighting] * sample_rate))
    return lfilter([1 - kept], [1, -kept], np.square(samples, dtype=float), axis=0)
