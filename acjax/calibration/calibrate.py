"""The whole of `acjax calibrate`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from acjax.calibration.arrivals import Arrivals, arrivals
from acjax.calibration.channels import channel_responses
from acjax.calibration.fields import Field, calibration_plan, dominant_field
from acjax.calibration.places import fewest_places, require_spread
from acjax.calibration.survey import Survey, misplaced, rough_place, survey
from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.files import listing
from acjax.io.response import Response
from acjax.measuring.inspection import calibrated
from acjax.measuring.measurement import Input, Measurement, geometry_of, open_measurement
from acjax.measuring.plan import Plan
from acjax.measuring.reading import Progress, no_progress, read
from acjax.physics.symmetry import array_shape
from acjax.runtime.threads import serial_blas
from acjax.settings import Settings

MAX_MICS, MAX_PLACES = 512, 100
# Of the phases with their fit. Echoes as strong as the direct sound leave about 0.7.
_LEAST_AGREEMENT = 0.5
_FEWEST_BINS = 12
# The standard deviation in m past which a position is worth a warning.
_LOOSE = 5e-4


@dataclass(frozen=True, eq=False)
class ArrayCalibration:
    """What an array is really like. Rows follow its geometry, excluded microphones included.

    Attributes:
        settings: As given.
        inputs: The files of each place.
        channels: The channel of each microphone, counted from 1.
        measured: False for a microphone that was left out, and keeps its nominal values.
        nominal: The positions that were given, in m.
        mics: The positions found, in m.
        mic_std: Their standard deviations, apart from what no measurement can tell; NaN if unknown.
        response: The gain and phase of each channel of the recordings, by third octave.
        gain_std_db: Standard deviation of a typical gain.
        phase_std_deg: The same for a phase, at the positions found.
        speed_of_sound: In m/s.
        speed_of_sound_std: In m/s; zero if the speed was given.
        speakers: The loudspeaker's places in m.
        misfit: For each place, the RMS in m of the path lengths that the fit leaves unexplained.
        notes: What no measurement can tell, and whatever else the reader should know.
    """

    settings: Settings
    inputs: tuple[tuple[str, ...], ...]
    channels: Int[np.ndarray, " mic"]
    measured: Bool[np.ndarray, " mic"]
    nominal: Float[np.ndarray, "mic 3"]
    mics: Float[np.ndarray, "mic 3"]
    mic_std: Float[np.ndarray, "mic 3"]
    response: Response
    gain_std_db: float
    phase_std_deg: float
    speed_of_sound: float
    speed_of_sound_std: float
    speakers: Float[np.ndarray, "place 3"]
    misfit: Float[np.ndarray, " place"]
    notes: tuple[str, ...]


def calibrate(
    sources: Iterable[Input],
    settings: Settings,
    *,
    front: ArrayLike | None = None,
    progress: Progress = no_progress,
) -> ArrayCalibration:
    """Find each microphone's gain, phase and position, and the speed of sound.

    Args:
        sources: One recording for each place of a small loudspeaker that plays noise or sweeps.
            The places need not be known.
        settings: They give the nominal array and how to read the recordings. `bands` is the range
            to use. A speed of sound or a temperature is taken as exact.
        front: A point on the side of a flat array, or of a line, where the loudspeaker stood. By
            default that is the side towards +z, or else +x, or else +y.
        progress: Called as the work advances.

    Raises:
        InputError: For too few places, or recordings that show no single broadband source.
    """
    measurements = _open(sources, settings)
    first, plan = measurements[0], calibration_plan(measurements, settings)
    array, names = first.array, [str(each.data.paths[0]) for each in measurements if each.data]
    towards = _front(array.mics, None if front is None else np.asarray(front) - array.centroid)
    speed = float(array.speed_of_sound)
    known = (settings.speed_of_sound, settings.temperature) != (None, None)
    with serial_blas():
        fields, weights, faults = _read(measurements, plan, settings, progress)
        progress("Fitting", 1.0)
        wavenumbers = 2 * np.pi * plan.frequencies / speed
        for _ in range(2):  # The second time, without the channels that fitted nothing.
            used = _sound_channels(faults, first)
            heard = arrivals(fields[..., used], weights, wavenumbers, array.mics[used])
            if not (deaf := _deaf(heard, names, np.flatnonzero(used))):
                break
            faults = faults | deaf
        nominal, line = array.mics[used], array_shape(array.mics).dimensions == 1
        speakers = np.array([rough_place(paths, nominal, towards) for paths in heard.paths])
        require_spread(speakers, len(nominal), line=line)
        if (wrong := misplaced(heard.paths, nominal, speakers)).any():
            raise InputError(
                f"Channel(s) {listing(map(str, first.columns[used][wrong] + 1))} hear the sound as "
                "if they stood far from their positions. Correct the geometry or --channel-map, or "
                "--exclude them."
            )
        found = survey(heard.paths, nominal, speakers, speed_is_known=known)
        channels = channel_responses(fields[..., used], weights, plan.frequencies, speed, found)

    assert first.data is not None
    geometry, wired = geometry_of(first.data, settings).mics, first.wired
    columns = first.columns[used]
    measured = np.isin(wired, columns)
    mics, mic_std = geometry.copy(), np.full(geometry.shape, np.nan)
    mics[measured], mic_std[measured] = found.mics + array.centroid, found.mic_std
    centres = channels.response.frequencies
    gain_db, phase_deg = np.zeros((2, len(centres), first.data.channels))
    gain_db[:, columns], phase_deg[:, columns] = channels.response[1:]
    left_out = [
        f"Channel {first.columns[i] + 1} was left out, and keeps its nominal values: {why}."
        for i, why in sorted(faults.items())
    ]
    return ArrayCalibration(
        settings=settings,
        inputs=tuple(tuple(map(str, each.data.paths)) for each in measurements if each.data),
        channels=wired + 1,
        measured=measured,
        nominal=geometry,
        mics=mics,
        mic_std=mic_std,
        response=Response(centres, gain_db, phase_deg),
        gain_std_db=channels.gain_std_db,
        phase_std_deg=channels.phase_std_deg,
        speed_of_sound=speed / found.slowness,
        speed_of_sound_std=0.0 if known else speed * found.slowness_std,
        speakers=found.speakers + array.centroid,
        misfit=found.misfit,
        notes=(*first.notes, *left_out, *_notes(found, nominal, known)),
    )


def _open(sources: Iterable[Input], settings: Settings) -> list[Measurement]:
    """The recordings, once all that their headers can show to be wrong is ruled out."""
    sources = [sources] if isinstance(sources, str | os.PathLike | Recording) else list(sources)
    if not 0 < len(sources) <= MAX_PLACES:
        raise InputError(f"Give up to {MAX_PLACES} recordings, one a place, not {len(sources)}.")
    if settings.response is not None:
        raise InputError("Calibration measures the response itself. Leave out --response.")
    measurements = [open_measurement(source, settings) for source in sources]
    array = measurements[0].array
    for each in measurements:
        assert each.data is not None
        if not isinstance(each.data, Recording):
            raise InputError(f"{each.data.paths[0]} holds a CSM. Calibration takes recordings.")
        if each.array.models:
            raise InputError("Calibration is for an open array in still air. Leave out the models.")
        if not np.array_equal(each.array.mics, array.mics):
            raise InputError(f"{each.data.paths[0]} holds another geometry. Give one with --array.")
    if len(array.mics) > MAX_MICS:
        raise InputError(f"Calibration takes up to {MAX_MICS} microphones, not {len(array.mics)}.")
    if len(sources) < (needed := fewest_places(len(array.mics))):
        raise InputError(
            f"{len(sources)} place(s) cannot tell a microphone's position from its delay. This "
            f"array needs recordings from at least {needed} places, and {needed + 3} are better."
        )
    return measurements


def _front(mics: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    """A direction off the array's plane or line, on the loudspeaker's side."""
    shape = array_shape(mics)
    unseen = shape.axes[min(shape.dimensions, 2) :]
    if given is None:
        return next(axis for axis in np.eye(3)[[2, 0, 1]] if np.linalg.norm(unseen @ axis) > 0.1)
    if shape.dimensions < 3 and not np.linalg.norm(unseen @ given) > 0.1 * np.linalg.norm(given):
        raise InputError("--front lies in line with the array. Give a point well in front of it.")
    return given


def _read(
    measurements: list[Measurement], plan: Plan, settings: Settings, progress: Progress
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Each place's field, weights for the bins that all of them fill, and the faulty channels."""
    fields: list[Field] = []
    faults: dict[int, str] = {}
    for index, each in enumerate(measurements):
        assert each.data is not None
        progress("Reading", index / len(measurements))
        reading, name = read(each, plan, settings), each.data.paths[0]
        for i, (kind, _) in reading.faults.items():
            if kind == "non-finite" or each.columns[i] + 1 not in settings.keep:
                faults[i] = f"it is {kind} in {name}"
        fields.append(dominant_field(calibrated(reading.csm, each)))
        shared = plan.frequencies[np.all([field.weight for field in fields], axis=0)]
        if len(shared) < _FEWEST_BINS or shared[-1] < 2 * shared[0]:
            raise InputError(
                f"{name} holds no single source that stands out over an octave or more"
                f"{' of the range of those before it' * bool(index)}. Play noise or sweeps from "
                "one loudspeaker, well above the background."
            )
    weights = np.min([field.weight for field in fields], axis=0)
    return np.array([field.pressure for field in fields]), weights / weights.sum(), faults


def _sound_channels(faults: dict[int, str], measurement: Measurement) -> np.ndarray:
    used = ~np.isin(np.arange(len(measurement.columns)), list(faults))
    if used.mean() < 0.75:
        named = listing(str(measurement.columns[i] + 1) for i in sorted(faults))
        raise InputError(
            f"Channels {named} cannot be used; of the first, {faults[min(faults)]}. Record again, "
            "or decide for each of them with --exclude or --keep."
        )
    return used


def _deaf(heard: Arrivals, names: list[str], indices: np.ndarray) -> dict[int, str]:
    """The channels whose phases fit no path. A place where most fit none is refused."""
    by_place = np.median(heard.agreement, axis=1)
    if by_place.min() < _LEAST_AGREEMENT:
        raise InputError(
            f"The sound in {names[by_place.argmin()]} does not come from one point. Play noise or "
            "sweeps from one small loudspeaker, nearer to the array than to any wall."
        )
    deaf = np.median(heard.agreement, axis=0) < _LEAST_AGREEMENT
    return dict.fromkeys(indices[deaf].tolist(), "it does not hear what the others do")


def _notes(found: Survey, nominal: np.ndarray, known: bool) -> list[str]:
    notes = [
        "No recording can tell where the array stands or how it is turned, nor the gain and phase "
        "that all channels share. These stay as given, on average."
    ]
    if not known:
        notes.append(
            "Nor can it tell a larger array from faster sound, so the size stays as given too. "
            "To measure the size, give --temperature or --speed-of-sound."
        )
    dimensions = array_shape(nominal).dimensions
    if dimensions == 2:
        notes.append("A flat array cannot tell its sides apart. Check the places, or give --front.")
    if dimensions == 1:
        notes.append(
            "A line cannot tell where around it the loudspeaker stood. All places were taken to "
            "lie in one plane with it, towards --front, and positions hold in that plane only."
        )
    elif (loose := np.sqrt(np.mean(found.mic_std**2, axis=0)).max()) > _LOOSE:
        notes.append(
            f"Positions are known to only {1e3 * loose:.1f} mm. Add places that are nearer, and "
            "further to each side."
        )
    return notes
