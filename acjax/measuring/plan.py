"""Which block size, which bins, and how much of each bin belongs to each band."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.io.octave_lines import line_edges
from acjax.settings import BANDS_PER_OCTAVE, MAX_BLOCK_SIZE, Settings
from acjax.spectra.bands import Band, band_weights, fractional_octave_bands

MAX_BANDS = 2048
# A block this many times longer than sound takes to cross the array loses under 0.1 dB.
CROSSINGS_PER_BLOCK = 6
# A running average, which must be quick, takes the fewest whose loss can still be made up.
_RUNNING_CROSSINGS = 3.5
BINS_PER_BAND = 4
SHORTEST_DEFAULT_BLOCK = 256
# With so many bins in the lowest band, a tone seldom spills into the next one.
_SHARP_BINS = 16
# Stored bands with rounded centres may leave this share of a band bare, which costs 0.2 dB.
_COVER_TOLERANCE = 0.045


class Plan(NamedTuple):
    """The bins to form and the bands that they make up.

    Attributes:
        block_size: Samples in a Welch block; None for a stored CSM.
        bins: Indices into the input's bins, rising.
        frequencies: Of those bins, in Hz.
        bin_width: In Hz; zero for separate lines, which are no part of a continuous spectrum.
        centres: Of the bands, in Hz.
        weights: Share of each bin that lies in each band.
    """

    block_size: int | None
    bins: Int[np.ndarray, " freq"]
    frequencies: Float[np.ndarray, " freq"]
    bin_width: float
    centres: Float[np.ndarray, " band"]
    weights: Float[np.ndarray, "band freq"]


def wanted_bands(settings: Settings) -> list[Band] | None:
    """The fractional-octave bands asked for; None for single bins."""
    fraction = BANDS_PER_OCTAVE[settings.band_type]
    if settings.bands is None or fraction is None:
        return None
    return fractional_octave_bands(*settings.bands, fraction)


def wanted_range(settings: Settings) -> tuple[float, float]:
    """The lowest and highest frequency asked for."""
    if settings.bands is not None:
        return settings.bands
    assert settings.frequency is not None
    return settings.frequency, settings.frequency


def plan_recording(
    recording: Recording, settings: Settings, crossing_time: float, running: bool
) -> Plan:
    """The plan for a recording, from an array that sound crosses in `crossing_time` s.

    Spectra are averaged over the time window or, if `running`, over two time constants.
    """
    rate, name, bands = recording.sample_rate, recording.paths[0], wanted_bands(settings)
    low, high = wanted_range(settings)
    if (bands[-1].high if bands else high) > rate / 2:
        what = f"the {bands[-1].centre:g} Hz band" if bands else f"{high:g} Hz"
        top = rate / 2 * (bands[-1].centre / bands[-1].high if bands else 1)
        raise InputError(
            f"{name} is sampled at {rate:g} Hz, so {what} reaches past Nyquist, {rate / 2:g} Hz. "
            f"Ask for frequencies below {math.floor(top)} Hz."
        )
    start, stop = recording.window(settings.start, settings.stop)
    length = min(stop - start, 2 * settings.averaging_time * rate if running else math.inf)
    # The width in Hz of the lowest band. Single bins are to lie 1/64 of their frequency apart.
    room = bands[0].high - bands[0].low if bands else low / 16
    fewest = max(_power_of_two(rate / room), SHORTEST_DEFAULT_BLOCK)
    crossings = _RUNNING_CROSSINGS if running else CROSSINGS_PER_BLOCK
    ideal = _power_of_two(rate * max(BINS_PER_BAND / room, crossings * crossing_time))
    # A short recording gives up bins for averages.
    block_size = settings.block_size or max(min(ideal, _power_of_two(length / 8)), fewest)
    if running and not settings.block_size:
        block_size = max(block_size, _power_of_two(rate * crossings * crossing_time))
    elif bands and not settings.block_size:
        # Finer bins keep a tone in its own band. They are taken where averages and memory allow.
        affordable = min(4096, length / 64, 2**26 / recording.channels**2)
        block_size = max(block_size, _power_of_two(min(_SHARP_BINS * rate / room, affordable)))
    if block_size > MAX_BLOCK_SIZE:
        raise InputError(
            f"{low:g} Hz needs blocks of {block_size:,} samples at the rate of {name}; the limit "
            f"is {MAX_BLOCK_SIZE:,}. Start at a higher frequency, or resample the recording."
        )
    if block_size > stop - start:
        raise InputError(
            f"{name} gives {stop - start:,} samples, fewer than one block of {block_size:,}. "
            "Use a longer recording or time window, or a smaller --block-size."
        )
    frequencies = np.fft.rfftfreq(block_size, 1 / rate)
    remedy = f"Use a --block-size of at least {fewest}, or leave the option out."
    return _select(frequencies, rate / block_size, settings, remedy)._replace(block_size=block_size)


def bin_spacing(file: CsmFile) -> float:
    """In Hz, if the file is a spectrum, as eight or more evenly spaced frequencies are; else 0."""
    steps = np.diff(file.spectra.frequencies)
    return float(steps.mean()) if len(steps) >= 7 and np.ptp(steps) < 0.02 * steps.mean() else 0.0


def frequencies_above_zero(file: CsmFile) -> Float[np.ndarray, " line"]:
    """Those of a stored CSM at which there can be sound; refuses a file that has none."""
    frequencies = file.spectra.frequencies
    if not frequencies[-1]:
        raise InputError(f"{file.paths[0]} holds 0 Hz only. Save the CSM's frequency in Hz.")
    return frequencies[frequencies > 0]


def plan_stored(file: CsmFile, settings: Settings) -> Plan:
    """The plan for a stored CSM."""
    frequencies, bands, width = file.spectra.frequencies, wanted_bands(settings), bin_spacing(file)
    first, last = frequencies[[0, -1]]
    held = f"{first:g} Hz only" if first == last else f"{first:g} to {last:g} Hz"
    remedy = f"{file.paths[0]} holds {held}; choose from that with --frequency or --bands."
    if file.bands_per_octave and bands:
        return _share_lines(file, bands, settings.band_type, remedy)
    width = 0.0 if file.bands_per_octave else width
    for band in bands or [] if width else []:
        if band.low < first - width or band.high > last + width:
            raise InputError(f"The {band.centre:g} Hz band is not covered. {remedy}")
    return _select(frequencies, width, settings, remedy)


def _share_lines(file: CsmFile, bands: list[Band], band_type: str, remedy: str) -> Plan:
    """The plan for lines that are bands themselves: each is shared out by its overlap."""
    frequencies, stored = file.spectra.frequencies, file.bands_per_octave
    assert stored is not None
    if (BANDS_PER_OCTAVE[band_type] or 0) > stored:
        wide = [name for name, n in BANDS_PER_OCTAVE.items() if n and n <= stored]
        raise InputError(
            f"{file.paths[0]} holds 1/{stored}-octave bands, from which narrower ones cannot be "
            f"derived. Give --band-type {' or '.join(wide)}."
        )
    lower, upper = line_edges(frequencies, stored)
    centres, low, high = np.transpose(bands)
    overlap = np.minimum(high[:, None], upper) - np.maximum(low[:, None], lower)
    overlap[overlap < 1e-6 * (upper - lower)] = 0
    for centre, cover in zip(centres, overlap.sum(axis=1) / (high - low), strict=True):
        if abs(cover - 1) > _COVER_TOLERANCE:
            raise InputError(
                f"The {centre:g} Hz band is not covered: the stored 1/{stored}-octave bands make "
                f"up {cover:.0%} of it. {remedy}"
            )
    bins = np.flatnonzero(overlap.any(axis=0))
    return Plan(None, bins, frequencies[bins], 0.0, centres, (overlap / (upper - lower))[:, bins])


def _power_of_two(at_least: float) -> int:
    return 2 ** math.ceil(math.log2(max(at_least, 1)))


def _select(frequencies: np.ndarray, width: float, settings: Settings, remedy: str) -> Plan:
    """The plan for the bands or bins asked for, among bins of this `width` in Hz."""
    if bands := wanted_bands(settings):
        _, low, high = np.transpose(bands)[:, :, None]
        weights = ((frequencies >= low) & (frequencies < high)).astype(float)
        for band, row in zip(bands, weights, strict=True):
            if not row.any():
                raise InputError(f"The {band.centre:g} Hz band holds no frequency bin. {remedy}")
        weights = band_weights(frequencies, bands, width) if width else weights
        bins = np.flatnonzero(weights.any(axis=0))
        centres = np.array([band.centre for band in bands])
        return Plan(None, bins, frequencies[bins], width, centres, weights[:, bins])
    first, last = wanted_range(settings)
    bins = np.flatnonzero((frequencies >= first) & (frequencies <= last))
    if settings.frequency is not None:
        gaps = abs(frequencies - first)
        bins = np.array([gaps.argmin()] if gaps.min() <= max(width / 2, 0.06 * first) else [], int)
    if not bins.size or not frequencies[bins[0]]:
        where = f"near {first:g}" if settings.frequency else f"from {first:g} to {last:g}"
        raise InputError(f"There is no frequency bin {where} Hz. {remedy}")
    if len(bins) > MAX_BANDS:
        raise InputError(
            f"There are {len(bins):,} bins from {first:g} to {last:g} Hz; the limit is "
            f"{MAX_BANDS:,} bands. End at {frequencies[bins[MAX_BANDS - 1]]:.0f} Hz, or use a "
            "smaller --block-size or another --band-type."
        )
    return Plan(None, bins, frequencies[bins], width, frequencies[bins], np.eye(len(bins)))
