"""The loudspeaker's sound field at the microphones, from one recording."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from acjax.errors import InputError
from acjax.io import Recording
from acjax.measuring.measurement import Measurement
from acjax.measuring.plan import Plan
from acjax.settings import MAX_BLOCK_SIZE, Settings

DEFAULT_RANGE = (250.0, 10_000.0)
# Sound reaches the rim earlier than the centre, so a block's window weights the two differently.
# In a block of so many crossing times that changes a gain by under 0.02 dB.
_CROSSINGS = 32
_FEWEST_BLOCKS = 4
_MOST_BINS, _MOST_VALUES = 600, 2**25
# Noise alone puts a smaller share than this of a bin's power into one field.
_LEAST_SHARE = 0.3
# Beyond this signal-to-noise ratio, echoes and the loudspeaker's size limit a bin, not noise.
_MOST_WEIGHT = 10.0


class Field(NamedTuple):
    """The one coherent field of each bin, up to a common phase, and how far to trust it."""

    pressure: Complex[np.ndarray, "freq mic"]
    weight: Float[np.ndarray, " freq"]


def calibration_plan(measurements: list[Measurement], settings: Settings) -> Plan:
    """Bins spread evenly over the range, the same for every recording."""
    recordings = [each.data for each in measurements if isinstance(each.data, Recording)]
    rate, array = recordings[0].sample_rate, measurements[0].array
    ideal = 2 ** math.ceil(math.log2(max(_CROSSINGS * array.crossing_time * rate, 1024)))
    size = settings.block_size or min(ideal, MAX_BLOCK_SIZE)
    for recording in recordings:
        name, (start, stop) = recording.paths[0], recording.window(settings.start, settings.stop)
        if recording.sample_rate != rate:
            raise InputError(
                f"{name} is sampled at {recording.sample_rate:g} Hz, and {recordings[0].paths[0]} "
                f"at {rate:g} Hz. Record every place at one rate."
            )
        if stop - start < _FEWEST_BLOCKS * size:
            raise InputError(
                f"{name} gives {(stop - start) / rate:.2g} s. This array needs at least "
                f"{math.ceil(10 * _FEWEST_BLOCKS * size / rate) / 10:g} s from each place."
            )
    low, high = settings.bands or (DEFAULT_RANGE[0], min(DEFAULT_RANGE[1], 0.4 * rate))
    if not 2 * low <= high < rate / 2:
        raise InputError(
            f"--bands must span an octave or more below {rate / 2:g} Hz, not {low:g} to {high:g}."
        )
    count = min(_MOST_BINS, _MOST_VALUES // len(array.mics) ** 2)
    bins = np.unique(np.ceil(np.linspace(low, high, count) * size / rate).astype(int))
    frequencies = bins * rate / size
    return Plan(size, bins, frequencies, rate / size, frequencies, np.eye(len(bins)))


def dominant_field(csm: Complex[np.ndarray, "freq mic mic"]) -> Field:
    """The p for which p pᴴ fits each matrix best off the diagonal, which holds the noise."""
    power = np.einsum("fii->fi", csm).real
    rows, loudest = np.arange(len(csm)), power.argmax(axis=1)
    tiny = np.finfo(np.float32).tiny
    total = np.maximum(power.sum(axis=1), tiny)
    csm, power = csm / total[:, None, None], power / total[:, None]
    field = csm[rows, :, loudest] / np.sqrt(power[rows, loudest] + tiny)[:, None]
    for _ in range(20):  # Power iteration, with the field's own powers on the diagonal.
        image = (csm @ field[..., None])[..., 0] + (abs(field) ** 2 - power) * field
        size, length = np.linalg.norm(image, axis=1), np.linalg.norm(field, axis=1)
        field = image / (np.sqrt(size * length)[:, None] + tiny)
    share = np.sum(abs(field) ** 2, axis=1)
    # A bin 40 dB under the loud ones may hold only their leakage, which is coherent but misleads.
    heard = (share > _LEAST_SHARE) & (total > 1e-4 * np.quantile(total, 0.9))
    return Field(field.astype(complex), heard * share / np.maximum(1 - share, share / _MOST_WEIGHT))
