"""Fractional-octave bands (IEC 61260-1, base ten) and the A-weighting (IEC 61672-1)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.spectra.weighting import weighting_db

FRACTIONS = (1, 3, 12)
_OCTAVE = 10**0.3
# The nominal third-octave centres of one decade.
_PREFERRED = (100, 125, 160, 200, 250, 315, 400, 500, 630, 800)


class Band(NamedTuple):
    """A frequency band.

    Attributes:
        centre: Nominal centre in Hz, the one that the band is known by.
        low: Exact lower edge in Hz.
        high: Exact upper edge in Hz.
    """

    centre: float
    low: float
    high: float


def _nominal(exact: float, fraction: int) -> float:
    """The rounded centre; narrow bands keep three digits if the first is 1 to 4, and else two."""
    if fraction > 3:
        return float(f"{exact:.3g}" if f"{exact:e}" < "5" else f"{exact:.2g}")
    decade, step = divmod(round(10 * math.log10(exact)), 10)
    return float(f"{_PREFERRED[step]}e{decade - 2}")


def fractional_octave_bands(low_hz: float, high_hz: float, fraction: int = 3) -> list[Band]:
    """Every 1/`fraction`-octave band whose nominal or exact centre is in the range, ends included.

    Raises:
        InputError: If the range holds no centre; the message names the nearest ones.
    """
    if fraction not in FRACTIONS:
        raise InputError(f"Bands can be 1/1, 1/3 or 1/12 octave wide, not 1/{fraction}.")
    if not 0 < low_hz <= high_hz < math.inf:
        raise InputError(
            f"A range of bands needs two frequencies above 0 Hz, the lower first; "
            f"got {low_hz:g} and {high_hz:g}."
        )
    first, last = (round(fraction * math.log(f / 1000, _OCTAVE)) for f in (low_hz, high_hz))
    half = _OCTAVE ** (0.5 / fraction)
    # With an even fraction, 1 kHz is an edge and not a centre.
    shift = 0.0 if fraction % 2 else 0.5
    centres = [1000 * _OCTAVE ** ((n + shift) / fraction) for n in range(first - 1, last + 2)]
    near = {exact: Band(_nominal(exact, fraction), exact / half, exact * half) for exact in centres}
    bands = [
        band
        for exact, band in near.items()
        if low_hz <= band.centre <= high_hz or low_hz <= exact <= high_hz
    ]
    if not bands:
        below = max(band.centre for band in near.values() if band.centre < low_hz)
        above = min(band.centre for band in near.values() if band.centre > high_hz)
        raise InputError(
            f"No 1/{fraction}-octave band has its centre from {low_hz:g} to {high_hz:g} Hz; "
            f"the nearest are at {below:g} and {above:g} Hz."
        )
    return bands


def band_weights(frequencies: ArrayLike, bands: Sequence[Band], bin_width: float) -> np.ndarray:
    """The share, from 0 to 1, of each bin that lies in each band, with shape (band, freq).

    `weights @ power_per_bin` is the power per band. Splitting the bins at the edges of a band makes
    that independent of the block size.
    """
    if not 0 < bin_width < math.inf:
        raise InputError(f"The width of a bin must be above 0 Hz, not {bin_width:g}.")
    centres = np.asarray(frequencies, float)
    _, low, high = np.reshape(bands, (-1, 3)).T[:, :, None]
    overlap = np.minimum(high, centres + bin_width / 2) - np.maximum(low, centres - bin_width / 2)
    return np.maximum(overlap / bin_width, 0)


def a_weighting_db(frequencies: ArrayLike) -> np.ndarray:
    """The A-weighting in dB at frequencies in Hz: zero at 1 kHz, −inf at 0 Hz."""
    return weighting_db(frequencies, "A")
