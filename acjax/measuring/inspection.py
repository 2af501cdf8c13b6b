"""Checking a measurement's channels and its array."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from acjax.checks import channels
from acjax.checks.fft_sign import conjugate_fits
from acjax.checks.phases import phase_faults
from acjax.checks.resolution import ArrayResponse, held_range
from acjax.checks.wiring import Likeness, carry_the_sound, copies_error
from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.io.files import listing
from acjax.measuring.measurement import Input, Measurement, open_measurement
from acjax.measuring.plan import (
    Plan,
    frequencies_above_zero,
    plan_recording,
    plan_stored,
    wanted_bands,
    wanted_range,
)
from acjax.measuring.reading import Progress, Reading, no_progress, read
from acjax.measuring.search_space import measured_angles
from acjax.outcome import Checks, Fault, Resolution
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors
from acjax.physics.surroundings import rough_directions
from acjax.physics.symmetry import array_shape
from acjax.settings import Settings
from acjax.spaces.directions import Directions
from acjax.spaces.space import Space

FEW_AVERAGES = 10


class Inspection(NamedTuple):
    """The checks, and a calibrated `Reading` of the microphones that passed them."""

    checks: Checks
    csm: Complex[np.ndarray, "freq mic mic"]
    array: Propagation
    independent_snapshots: float | None
    spectrum: Float[np.ndarray, " bin"] | None


def check(source: Input | None, settings: Settings, *, progress: Progress = no_progress) -> Checks:
    """Check the channels of a recording or CSM, and what its array can resolve.

    Args:
        source: As for `analyse`; None to check the array alone.
        settings: Without a region, only the channels are checked. Without frequencies, the third
            octaves from 500 Hz to 8 kHz are used, or up to 32 frequencies of a stored CSM.
        progress: Called as the work advances.
    """
    measurement = open_measurement(source, settings)
    data, array = measurement.data, measurement.array
    if settings.frequency is None and settings.bands is None:
        low, high = 500.0, 8000.0
        if isinstance(data, Recording):
            # The lowest band must hold a bin of a block that fits twice into the recording.
            low, high = max(low, 9 / data.duration), min(high, data.sample_rate / 2.5)
        settings = replace(settings, bands=(min(low, high / 2), high))
        if isinstance(data, CsmFile):
            held = frequencies_above_zero(data)[:: math.ceil(len(data.spectra.frequencies) / 32)]
            rows = np.searchsorted(data.spectra.frequencies, held)
            plan = Plan(None, rows, held, 0.0, held, np.eye(len(held)))
            return inspect(measurement, plan, settings, progress).checks
    if data is not None:
        return inspect(measurement, make_plan(measurement, settings), settings, progress).checks
    bands = wanted_bands(settings)
    centres = np.array([b.centre for b in bands]) if bands else np.unique(wanted_range(settings))
    return _describe(measurement, settings, centres, array)


def make_plan(measurement: Measurement, settings: Settings, running: bool = False) -> Plan:
    """The bins and bands to analyse; refuses options that are for the other kind of input."""
    data = measurement.data
    assert data is not None
    if isinstance(data, Recording):
        if settings.conjugate:
            raise InputError(f"--conjugate is for stored CSMs, and {data.paths[0]} holds samples.")
        return plan_recording(data, settings, measurement.array.crossing_time, running)
    if (settings.start, settings.stop, settings.block_size) != (None, None, None):
        raise InputError(
            f"--start, --stop and --block-size are for recordings, and {data.paths[0]} holds a CSM."
        )
    return plan_stored(data, settings)


def inspect(
    measurement: Measurement, plan: Plan, settings: Settings, progress: Progress
) -> Inspection:
    """Form the planned bins in one pass over the input, and leave out the faulty channels."""
    inspection = examine(measurement, plan, settings, read(measurement, plan, settings, progress))
    _require_right_channels(measurement, plan, settings, inspection.checks)
    return inspection


def _require_right_channels(
    measurement: Measurement, plan: Plan, settings: Settings, checks: Checks
) -> None:
    """Refuse silent channels that are used while others, which carry the sound, are not."""
    assert measurement.data is not None
    used = checks.channels
    dead = [f.channel for f in checks.faults if f.kind == "dead" and f.channel not in settings.keep]
    unused = np.setdiff1d(np.arange(measurement.data.channels) + 1, used)
    # An excluded channel is a microphone known to be bad, unless the whole array may have slipped.
    slipped = (unused > used.max()) & (used.min() in dead)
    unused = unused[slipped | ~np.isin(unused, settings.exclude)]
    if not dead or not unused.size:
        return
    good = used[checks.used]
    good = good[np.argsort(abs(good[:, None] - unused).min(axis=1))[:8]]
    both = replace(measurement, columns=np.r_[good, unused] - 1, pascals=None)
    with np.errstate(invalid="ignore"):
        live = unused[carry_the_sound(read(both, plan, settings).csm, len(good))]
    if live.size:
        raise InputError(
            f"Channel(s) {listing(map(str, dead))} are silent, while the unused channel(s) "
            f"{listing(map(str, live))} carry the sound, so the array seems to be on other "
            "channels.\nCorrect --channel-map. If it is right, --exclude the silent ones."
        )


def calibrated(csm: Complex[np.ndarray, "freq mic mic"], measurement: Measurement) -> np.ndarray:
    """The cross-spectra in Pa², if the measurement has a calibration."""
    if measurement.pascals is None:
        return csm
    with np.errstate(invalid="ignore"):
        return csm * np.outer(measurement.pascals, measurement.pascals).astype(csm.real.dtype)


def equalised(
    csm: Complex[np.ndarray, "freq mic mic"], frequencies: np.ndarray, measurement: Measurement
) -> np.ndarray:
    """The `calibrated` cross-spectra, with each channel's gain and phase undone if known."""
    csm = calibrated(csm, measurement)
    if measurement.response is None:
        return csm
    factors = (1 / measurement.response.at(frequencies)).astype(np.complex64)
    with np.errstate(invalid="ignore"):
        return csm * factors[:, :, None] * factors[:, None].conj()


def examine(
    measurement: Measurement,
    plan: Plan,
    settings: Settings,
    reading: Reading,
    earlier: Inspection | None = None,
) -> Inspection:
    """Leave out the faulty channels; if they are those of `earlier`, its resolution is reused."""
    data, array, notes = measurement.data, measurement.array, []
    csm, found, blocks, averages, spectrum, duration = reading
    csm = equalised(csm, plan.frequencies, measurement)
    labels, used = measurement.columns + 1, np.ones(len(array.mics), bool)
    faults: list[Fault] = []
    conjugated = measurement.conjugated

    def leave_out(findings: channels.Findings) -> None:
        """Note these faults, whose indices count the channels still in use, and drop them."""
        nonlocal csm, array
        present = np.flatnonzero(used)
        for index, (kind, evidence) in findings.items():
            channel = int(labels[present[index]])
            faults.append(Fault(channel, kind, evidence))
            used[present[index]] = channel in settings.keep and kind != "non-finite"
        if not used[present].all():
            _require_enough(used, sorted(faults))
            csm = csm[:, used[present]][:, :, used[present]]
            array = measurement.array.for_mics(used)

    leave_out(found)
    csm = csm.astype(np.complex64, copy=False)
    shaded = any(effect.SHADES for effect in array.effects)
    leave_out(channels.level_faults(csm, plan.frequencies, array.mics, shaded))
    if not csm.any():
        notes.append("The input is silent.")
    else:
        probes = np.unique(np.linspace(0, len(csm) - 1, 6).round().astype(int))
        frequencies = plan.frequencies[probes]
        space = measurement.space and measurement.centred_space
        stored = isinstance(data, CsmFile) and space is not None
        field = _field(array, space, frequencies.max(), mirrored=stored)
        if stored and conjugate_fits(csm[probes], frequencies, field):
            # A channel's phase is undone only after the sign is right.
            csm = equalised(reading.csm.conj(), plan.frequencies, measurement)
            csm, conjugated = csm[:, used][:, :, used].astype(np.complex64), not conjugated
            notes.append(
                "The conjugate of the stored CSM fits a source far better, so it was used: the "
                "file has the other sign of FFT than it was read with."
            )
        likeness = Likeness(
            reading.csm[:, used][:, :, used] if not used.all() else reading.csm,
            plan.frequencies,
            averages,
        )
        likeness.groups = [
            g for g in likeness.groups if not set(labels[used][g]) <= {*settings.keep}
        ]
        if not likeness.honest(array, field, _depth(array, space), csm[probes], frequencies):
            raise copies_error([labels[used][group] for group in likeness.groups])
        leave_out(phase_faults(csm[probes], frequencies, array.mics, labels[used], field, shaded))
    if averages is not None and averages < FEW_AVERAGES:
        notes.append(f"With only {blocks} average(s), weak sources stay hidden and levels scatter.")
    resolution = None
    if earlier and np.array_equal(earlier.checks.used, used):
        array, resolution = earlier.array, earlier.checks.resolution
    checks = _describe(measurement, settings, plan.centres, array, resolution)
    checks = replace(
        checks,
        used=used,
        faults=tuple(sorted({fault.channel: fault for fault in reversed(faults)}.values())),
        duration=duration,
        block_size=plan.block_size,
        snapshots=blocks,
        conjugated=conjugated,
        notes=(*checks.notes, *notes),
    )
    return Inspection(checks, csm, array, averages, spectrum)


def _require_enough(used: np.ndarray, faults: list[Fault]) -> None:
    if used.sum() < max(len(used) / 2, 3):
        named = listing((f"{fault.channel} ({fault.kind})" for fault in faults), most=12)
        raise InputError(
            f"Only {used.sum()} of {len(used)} channels are sound; faulty are {named}.\n"
            "Record again, or decide for each of them with --exclude or --keep."
        )


def _depth(array: Propagation, space: Space | None) -> float:
    """How far off the sources may be, with room for a distance that was guessed."""
    if space is None or isinstance(space, Directions):
        return 100 * array.aperture
    return 4 * float(abs(space.depths(space.extremes)).max())


def _field(
    array: Propagation, space: Space | None, frequency: float, *, mirrored: bool
) -> SteeringVectors:
    """Points among which the strongest source is sure to be, in the space or outside it."""
    shape = array_shape(array.mics)
    if space is None or isinstance(space, Directions):
        # The flow between an unknown place and the array is unknown too.
        array = array._replace(medium=array.medium if space else None)
        directions = rough_directions(array, Directions(), frequency / 2).points
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        # Far from a flat array, wavefronts still curve more than they do around a sphere.
        apertures = [0.7, 1.2, 2, 5, 50] if shape.dimensions < 3 else [2, 50]
        points = np.concatenate([directions * array.aperture * each for each in apertures])
    else:
        inside = ArrayResponse(array, space).coarse(frequency).points
        points = np.concatenate([inside, rough_directions(array, space, frequency / 2).points])
    if mirrored:
        # Conjugation turns a far source into its opposite, so the set must hold each opposite too.
        height = points @ shape.axes[2] if shape.dimensions < 3 else np.zeros(len(points))
        points = np.concatenate([points, 2 * np.outer(height, shape.axes[2]) - points])
    return SteeringVectors(array, points)


def _describe(
    measurement: Measurement,
    settings: Settings,
    centres: np.ndarray,
    array: Propagation,
    resolution: Resolution | None = None,
) -> Checks:
    data = measurement.data
    if resolution is None and measurement.space is not None:
        resolution = ArrayResponse(array, measurement.centred_space).resolution(
            centres, held_range(data)
        )
    return Checks(
        settings=settings,
        inputs=() if data is None else tuple(map(str, data.paths)),
        mics=measurement.array.mics + measurement.array.centroid,
        channels=measurement.columns + 1,
        used=np.ones(len(measurement.columns), bool),
        aperture=measurement.array.aperture,
        faults=(),
        speed_of_sound=float(array.speed_of_sound),
        calibrated=measurement.pascals is not None,
        frequencies=centres,
        sample_rate=data.sample_rate if isinstance(data, Recording) else None,
        duration=None,
        block_size=None,
        snapshots=None,
        resolution=resolution,
        notes=measurement.notes,
        space=measurement.space,
        models=tuple(model.description for model in array.models),
        measured_angles=measured_angles(array.mics, measurement.space),
    )
