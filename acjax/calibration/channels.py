"""Each channel's gain and phase: what is left of the fields once the geometry is known."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from scipy.spatial.distance import cdist

from acjax.calibration.arrivals import unit
from acjax.calibration.survey import Survey
from acjax.io.response import Response
from acjax.spectra.bands import fractional_octave_bands

_DB = 20 / np.log(10)


class Channels(NamedTuple):
    """The response by third octave, and a typical value's standard deviation."""

    response: Response
    gain_std_db: float
    phase_std_deg: float


def channel_responses(
    fields: Complex[np.ndarray, "place freq mic"],
    weights: Float[np.ndarray, " freq"],
    frequencies: Float[np.ndarray, " freq"],
    speed_of_sound: float,
    found: Survey,
) -> Channels:
    """Gains and phases against the mean of all channels. `speed_of_sound` is the nominal one."""
    distances = cdist(found.speakers, found.mics)[:, None]
    wavenumbers = 2 * np.pi * frequencies[:, None] / speed_of_sound
    left = fields * distances * np.exp(1j * wavenumbers * (found.slowness * distances + found.lags))
    offsets = np.ones(len(found.mics), complex)
    for _ in range(3):
        phasors = unit(left * offsets.conj())
        phasors *= unit(phasors.sum(axis=2, keepdims=True)).conj()
        offsets *= unit(weights @ phasors.sum(axis=0))
    levels = np.log(abs(left) + 1e-30)
    levels -= levels.mean(axis=2, keepdims=True)

    heard = frequencies[weights > 0]
    bands = fractional_octave_bands(heard[0] / 1.05, heard[-1] * 1.05)
    shares = np.array(
        [weights * (low <= frequencies) * (frequencies < high) for _, low, high in bands]
    )
    filled = shares.any(axis=1)
    shares = shares[filled] / shares[filled].sum(axis=1, keepdims=True)
    centres = np.array([band.centre for band in bands])[filled]
    gains, gain_std = _smoothed(shares @ levels)
    phases, phase_std = _smoothed(np.angle(shares @ phasors))
    phases += np.angle(offsets * unit(offsets.sum()).conj())
    phases -= 2 * np.pi * np.outer(centres, found.lags - found.lags.mean()) / speed_of_sound
    response = Response(centres, _DB * gains, np.degrees(phases))
    return Channels(response, _DB * gain_std, float(np.degrees(phase_std)))


def _smoothed(
    values: Float[np.ndarray, "place band mic"],
) -> tuple[Float[np.ndarray, "band mic"], float]:
    """The mean over places, which varies with frequency only as far as the places agree on that.

    Echoes differ from place to place, so the scatter between places measures them. A band's own
    departure is shrunk by the share of it that they account for.
    """
    mean, places = values.mean(axis=0), len(values)
    noise = values.var(axis=0, ddof=1).mean(axis=1, keepdims=True) / places + 1e-12
    by_place = np.sum(values / noise, axis=1) / np.sum(1 / noise)
    flat = by_place.mean(axis=0)
    real = np.maximum(np.mean((mean - flat) ** 2, axis=1, keepdims=True) - noise, 0)
    kept = real / (real + noise)
    variance = by_place.var(axis=0, ddof=1).mean() / places + np.median(kept * noise)
    return flat + kept * (mean - flat), float(np.sqrt(variance))
