"""The signals of fixed points in a recording."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.recording import array_decoder
from acjax.listening.beams import Beams
from acjax.listening.blocks import cleaned
from acjax.listening.filters import FilterAndSum
from acjax.listening.focus import MAX_POINTS, focus_on, given_points
from acjax.measuring.inspection import check
from acjax.measuring.measurement import Measurement, open_measurement
from acjax.outcome import Analysis, Checks
from acjax.settings import REGIONS, Settings

Audio = Float[np.ndarray, "sample source"]

_STRETCHES, _CHECKED_SECONDS = 32, 1.0
# An FFT of so many blocks spends little of its length on the overlap, and still fits the cache.
_BLOCKS_PER_FFT = 4
_RUMBLE_CHANNELS = 4  # enough to tell the spectrum of the sound


@dataclass(frozen=True, eq=False)
class Listening:
    """Signals that stay in the recording until they are asked for.

    Attributes:
        points: Where each signal is taken, in m; a direction is a point very far away.
        sample_rate: That of the recording, in Hz.
        length: Number of samples in the time window.
        checks: What was read. If it is `calibrated`, the signals are in Pa, else in full scale.
        analysis: The sources, if they were sought.
        notes: What the listener should know.
        chunks: Returns the signals as consecutive float32 arrays with shape (sample, source).
        names: Of each signal and its file, such as "source1" or "track3".
        tracks: With the setting `every`, the signals that follow the tracks of `analysis.timeline`.
            Their `points` are the tracks' mean places.
    """

    points: Float[np.ndarray, "source 3"]
    sample_rate: float
    length: int
    checks: Checks
    analysis: Analysis | None
    notes: tuple[str, ...]
    chunks: Callable[[], Iterator[Audio]] = field(repr=False)
    names: tuple[str, ...]
    tracks: "Listening | None" = None

    def read(self) -> Audio:
        """All of the signals in one array with shape (sample, source)."""
        return np.concatenate([np.empty((0, len(self.points)), np.float32), *self.chunks()])


def fixed_listening(
    recording: Recording,
    settings: Settings,
    at: ArrayLike | None,
    towards: ArrayLike | None,
    analysis: Analysis | None,
) -> Listening:
    """The given points or, without any, the sources of the analysis, none of which move."""
    measurement = open_measurement(recording, settings)
    given = given_points(at, towards, measurement.array.centroid)
    require_clear(given, measurement)
    start, stop = recording.window(settings.start, settings.stop)
    beams = Beams(measurement, np.ones(len(measurement.columns), bool), recording.sample_rate)
    stretches = _sample(recording, start, stop, beams.sample_length)
    checks = analysis.checks if analysis else _checked(recording, stretches, settings)
    beams = replace(beams, used=columns_in_use(measurement, checks))
    checks = replace(checks, duration=(stop - start) / recording.sample_rate)
    points, sure, wanted = focus_on(given, analysis, beams.array)
    notes = [
        f"Source {number} cannot be told from source {first}, so both have the same signal."
        for number, index in enumerate(wanted.tolist(), 1)
        if (first := wanted.tolist().index(index) + 1) != number
    ]
    if analysis and not len(given) and len(wanted) < len(analysis.overall):
        notes.append(f"Only the {MAX_POINTS} loudest places get a signal. Give --at for another.")
    if len(wanted):
        stretches = [cleaned(each, beams.columns) for each in stretches]
        # A converter's constant offset is no sound.
        offset = np.mean([each.mean(axis=0, dtype=float) for each in stretches], 0).astype("f")
        stretches = [each - offset for each in stretches]
        notes += _rumble_notes(stretches, beams)
        weights = beams.weights(points[sure], stretches)[..., np.cumsum(sure)[wanted] - 1]
        if (doubtful := ~sure[wanted]).any():
            weights[..., doubtful] = beams.weights(points, stretches)[..., wanted[doubtful]]

    def chunks() -> Iterator[Audio]:
        if not len(wanted):
            return
        # The sound around the window runs through the filters too, so that they have settled.
        first, last = max(start - beams.size, 0), min(stop + beams.size, recording.length - 1)
        filters, position = FilterAndSum(weights, _BLOCKS_PER_FFT), first

        def filtered() -> Iterator[Audio]:
            for chunk in recording.chunks(first, max(last, stop)):
                yield filters.push(cleaned(chunk, beams.columns) - offset)
            yield filters.finish()

        for audio in filtered():
            yield audio[max(start - position, 0) : max(stop - position, 0)]
            position += len(audio)

    rate, names = recording.sample_rate, source_names(len(wanted))
    return Listening(
        points[wanted], rate, stop - start, checks, analysis, tuple(notes), chunks, names
    )


def _rumble_notes(stretches: list[np.ndarray], beams: Beams) -> list[str]:
    """A warning if most of the sound has a wavelength that is longer than the array."""
    lowest = 1 / beams.array.crossing_time
    some = np.array(
        [each[:, :: -(-each.shape[1] // _RUMBLE_CHANNELS)] for each in stretches], float
    )
    power = (abs(np.fft.rfft(some, axis=1)) ** 2).sum(axis=(0, 2))
    if 2 * power[np.fft.rfftfreq(some.shape[1], 1 / beams.rate) < lowest].sum() <= power.sum():
        return []
    return [
        f"Most of the sound lies below {lowest:.0f} Hz, where the array is too small to part "
        "sources well. It can be in every signal, and set its level."
    ]


def columns_in_use(measurement: Measurement, checks: Checks) -> np.ndarray:
    """Which of the measurement's columns have passed the checks."""
    return np.isin(measurement.columns + 1, checks.channels[checks.used])


def source_names(count: int) -> tuple[str, ...]:
    """The `names` of so many sources or points."""
    return tuple(f"source{number}" for number in range(1, count + 1))


def require_clear(points: np.ndarray, measurement: Measurement) -> None:
    """Refuses points whose sound at the centroid means nothing, or that a model does not cover."""
    array = measurement.array
    if (np.linalg.norm(points - array.centroid, axis=1) < array.nearest_reference).any():
        raise InputError("--at lies at the centre of the array. Give the place of the source.")
    if len(points):
        array.check_use(points)


def _sample(recording: Recording, start: int, stop: int, length: int) -> list[np.ndarray]:
    """The window or, if that is longer than `length`, stretches spread evenly over it."""
    if stop - start <= length:
        return [recording.read(start, stop)]
    count = _STRETCHES if stop - start > 2 * length else _STRETCHES // 4
    firsts = np.linspace(start, stop - length // count, count).astype(int).tolist()
    return [recording.read(first, first + length // count) for first in firsts]


def _checked(recording: Recording, stretches: list[np.ndarray], settings: Settings) -> Checks:
    """The checks of the channels, on a second or so of the sample."""
    length = round(_CHECKED_SECONDS * recording.sample_rate)
    step = max(sum(map(len, stretches)) // length, 1)
    samples = np.concatenate(stretches[::step])[: 2 * length]
    part = replace(recording, length=len(samples), decode=array_decoder(samples), cut_short=False)
    search = (*REGIONS, "distance", "surface_unit", "bands", "frequency")
    plain: dict[str, Any] = dict.fromkeys((*search, "start", "stop", "block_size"))
    return check(part, replace(settings, **plain))
