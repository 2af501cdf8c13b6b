"""The frequencies to analyse where the user names none."""

from dataclasses import replace

import numpy as np

from acjax.checks.resolution import HALF_A_THIRD, THIRD_OCTAVES, ArrayResponse, held_range
from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.measuring.measurement import Measurement
from acjax.measuring.plan import bin_spacing, frequencies_above_zero
from acjax.settings import BANDS_PER_OCTAVE, MAX_BLOCK_SIZE, Settings
from acjax.spectra.bands import fractional_octave_bands

# Time grows with the cube of the highest frequency. By default, bands end where the space is more
# than so many beam widths squared, which keeps a job within a minute or so.
_MOST_BEAMS = 2000
# Apertures in wavelengths, for an array that is usable at no frequency.
_FALLBACK = np.array([1, 8])


def with_usable_bands(measurement: Measurement, settings: Settings) -> tuple[Settings, list[str]]:
    """Settings that name frequencies, and a note if those are not simply the usable ones."""
    data, array, space = measurement.data, measurement.array, measurement.centred_space
    if settings.frequency is not None or settings.bands is not None:
        return settings, []
    response, held, notes = ArrayResponse(array, space), held_range(data), []
    if isinstance(data, Recording):
        start, stop = data.window(settings.start, settings.stop)
        # The lowest band must hold a bin of a block that fits twice into the window.
        lowest = 9 * data.sample_rate / min(stop - start, MAX_BLOCK_SIZE)
        held = min(lowest * HALF_A_THIRD, held[1]), held[1]
    beams = np.array([space.size_with_step(response.beam_widths(f).min()) for f in THIRD_OCTAVES])
    top = THIRD_OCTAVES[beams <= _MOST_BEAMS].max(initial=THIRD_OCTAVES[0])
    usable = response.resolution(np.clip([top], *held), held).usable
    if usable is None:
        low, high = np.clip(_FALLBACK / array.crossing_time, *held)
        notes.append("The array resolves this region at no frequency of the input.")
    elif (low := usable[0]) < (high := max(min(usable[1], top), low)) < usable[1]:
        notes.append(f"Bands above {high:.0f} Hz take long. To have them, give --bands.")
    if isinstance(data, CsmFile) and (data.bands_per_octave or not bin_spacing(data)):
        lines = frequencies_above_zero(data)
        within = lines[(lines > low / HALF_A_THIRD) & (lines < high * HALF_A_THIRD)]
        low, high = (within if within.size else lines)[[0, -1]]
        return replace(settings, bands=(float(low), float(high)), band_type="narrow"), notes
    if fraction := BANDS_PER_OCTAVE[settings.band_type]:
        bands = fractional_octave_bands(low / HALF_A_THIRD**3, high * HALF_A_THIRD**3, fraction)
        bottom, ceiling = held[0] / HALF_A_THIRD / 1.001, held[1] * HALF_A_THIRD * 1.001
        bands = [band for band in bands if bottom <= band.low and band.high <= ceiling]
        centres = [band.centre for band in bands if band.high > low and band.low < high]
        if not centres:
            raise InputError("The input holds no whole band that is usable. Give --frequency F.")
        low, high = centres[0], centres[-1]
    return replace(settings, bands=(float(low), float(high))), notes
