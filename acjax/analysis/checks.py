"""Reading a measurement's cross-spectra, and checking its channels and its array on the way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from acjax.analysis import channels
from acjax.analysis.beams import Beams, Site
from acjax.analysis.fft_sign import conjugate_fits
from acjax.analysis.leakage import SpectrumWatch
from acjax.analysis.measurement import Input, Measurement, open_measurement
from acjax.analysis.outcome import Checks, Fault, Resolution
from acjax.analysis.phases import phase_faults
from acjax.analysis.plan import Plan, plan_recording, plan_stored, wanted_bands, wanted_range
from acjax.analysis.resolution import Sight
from acjax.analysis.screening import Surroundings
from acjax.analysis.settings import Settings
from acjax.errors import InputError
from acjax.grids import Grid
from acjax.io import CsmFile, Recording
from acjax.io.files import listing
from acjax.spectra.welch import independent_snapshots, welch_stream
from acjax.validation import check_flow

Progress = Callable[[str, float], None]
"""Told the name of the running step and the share of it, from 0 to 1, that is done."""

OVERLAP = 0.5
FEW_AVERAGES = 10


def no_progress(step: str, done: float) -> None:
    """The `Progress` that shows nothing."""


class Reading(NamedTuple):
    """The planned bins as the input gives them, and the faults that showed on the way.

    `spectrum` is a typical channel's calibrated power in every bin, planned or not. It and the
    `duration` in s are None for a stored CSM.
    """

    csm: Complex[np.ndarray, "freq mic mic"]
    faults: channels.Findings
    blocks: int | None
    independent_snapshots: float | None
    spectrum: Float[np.ndarray, " bin"] | None
    duration: float | None


class Inspection(NamedTuple):
    """The checks, and a calibrated `Reading` of the microphones that passed them."""

    checks: Checks
    csm: Complex[np.ndarray, "freq mic mic"]
    site: Site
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
    data, site = measurement.data, measurement.site
    if settings.frequency is None and settings.bands is None:
        low, high = 500.0, 8000.0
        if isinstance(data, Recording):
            # The lowest band must hold a bin of a block that fits twice into the recording.
            low, high = max(low, 9 / data.duration), min(high, data.sample_rate / 2.5)
        settings = replace(settings, bands=(min(low, high / 2), high))
        if isinstance(data, CsmFile):
            held = data.spectra.frequencies
            held = held[held > 0][:: -(-len(held) // 32)]
            if not held.size:
                raise InputError(
                    f"{data.paths[0]} holds 0 Hz only. Save the CSM's frequency in Hz."
                )
            rows = np.searchsorted(data.spectra.frequencies, held)
            plan = Plan(None, rows, held, 0.0, held, np.eye(len(held)))
            return inspect(measurement, plan, settings, progress).checks
    if data is not None:
        return inspect(measurement, make_plan(measurement, settings), settings, progress).checks
    bands = wanted_bands(settings)
    centres = np.array([b.centre for b in bands]) if bands else np.unique(wanted_range(settings))
    return _describe(measurement, settings, centres, site)


def make_plan(measurement: Measurement, settings: Settings, running: bool = False) -> Plan:
    """The bins and bands to analyse; refuses options that are for the other kind of input."""
    data = measurement.data
    assert data is not None
    if isinstance(data, Recording):
        if settings.conjugate:
            raise InputError(f"--conjugate is for stored CSMs, and {data.paths[0]} holds samples.")
        return plan_recording(data, settings, measurement.site.crossing_time, running)
    if (settings.start, settings.stop, settings.block_size) != (None, None, None):
        raise InputError(
            f"--start, --stop and --block-size are for recordings, and {data.paths[0]} holds a CSM."
        )
    return plan_stored(data, settings)


def sight(site: Site, settings: Settings) -> Sight:
    """The array's view of the region, which must be clear of it."""
    region = settings.grid(np.inf)
    low, high = region.bounds.T
    anchors = np.vstack([site.mics, site.centroid])
    if np.linalg.norm(anchors - anchors.clip(low, high), axis=1).min() < 0.01 * site.aperture:
        raise InputError(
            f"The region runs through the array, whose centre is at z = {site.centroid[2]:.3g} m. "
            "--distance is the z of the sources in the frame of the microphone coordinates."
        )
    check_flow(site.flow, site.mics, region.bounds.T)
    return Sight(site, region)


def inspect(
    measurement: Measurement, plan: Plan, settings: Settings, progress: Progress
) -> Inspection:
    """Form the planned bins in one pass over the input, and leave out the faulty channels."""
    data, columns = measurement.data, measurement.columns
    if isinstance(data, Recording):
        samples = range(*data.window(settings.start, settings.stop))
        reading = _welch(data, measurement, samples, plan, progress)
    else:
        assert data is not None
        csm = np.asarray(data.spectra.csm)[np.ix_(plan.bins, columns, columns)]
        csm, averages = csm.conj() if settings.conjugate else csm, data.spectra.snapshots
        reading = Reading(csm, channels.matrix_faults(csm), averages, averages, None, None)
    return examine(measurement, plan, settings, reading)


def calibrated(csm: Complex[np.ndarray, "freq mic mic"], measurement: Measurement) -> np.ndarray:
    """The cross-spectra in Pa², if the measurement has a calibration."""
    if measurement.pascals is None:
        return csm
    with np.errstate(invalid="ignore"):
        return csm * np.outer(measurement.pascals, measurement.pascals).astype(csm.real.dtype)


def examine(
    measurement: Measurement,
    plan: Plan,
    settings: Settings,
    reading: Reading,
    earlier: Inspection | None = None,
) -> Inspection:
    """Leave out the faulty channels; if they are those of `earlier`, its resolution is reused."""
    data, site, notes = measurement.data, measurement.site, []
    csm, found, blocks, averages, spectrum, duration = reading
    csm = calibrated(csm, measurement)
    labels, used = measurement.columns + 1, np.ones(len(site.mics), bool)
    faults: list[Fault] = []

    def leave_out(findings: channels.Findings) -> None:
        nonlocal csm, site
        present = np.flatnonzero(used)
        for index, (kind, evidence) in findings.items():
            channel = int(labels[present[index]])
            faults.append(Fault(channel, kind, evidence))
            used[present[index]] = channel in settings.keep and kind != "non-finite"
        if not used[present].all():
            _require_enough(used, sorted(faults))
            csm = csm[:, used[present]][:, :, used[present]]
            site = site._replace(mics=measurement.site.mics[used])

    leave_out(found)
    csm = csm.astype(np.complex64, copy=False)
    leave_out(channels.level_faults(csm, plan.frequencies, site.mics))
    if not csm.any():
        notes.append("The input is silent.")
    else:
        probes = np.unique(np.linspace(0, len(csm) - 1, 6).round().astype(int))
        frequencies = plan.frequencies[probes]
        stored = isinstance(data, CsmFile) and settings.area is not None
        field = _field(site, settings, frequencies.max(), mirrored=stored)
        if stored and conjugate_fits(csm[probes], frequencies, field):
            csm = csm.conj()
            notes.append(
                "The conjugate of the stored CSM fits a source far better, so it was used: the "
                "file has the other sign of FFT than it was read with."
            )
        leave_out(phase_faults(csm[probes], frequencies, site.mics, labels[used], field))
    if averages is not None and averages < FEW_AVERAGES:
        notes.append(f"With only {blocks} average(s), weak sources stay hidden and levels scatter.")
    resolution = None
    if earlier and np.array_equal(earlier.checks.used, used):
        site, resolution = earlier.site, earlier.checks.resolution
    checks = _describe(measurement, settings, plan.centres, site, resolution)
    checks = replace(
        checks,
        used=used,
        faults=tuple(sorted({fault.channel: fault for fault in reversed(faults)}.values())),
        duration=duration,
        block_size=plan.block_size,
        snapshots=blocks,
        notes=(*checks.notes, *notes),
    )
    return Inspection(checks, csm, site, averages, spectrum)


def _welch(
    recording: Recording, measurement: Measurement, samples: range, plan: Plan, progress: Progress
) -> Reading:
    columns = measurement.columns
    whole = np.array_equal(columns, np.arange(recording.channels))
    assert plan.block_size is not None
    watch = channels.SampleWatch(len(columns))
    every_bin = SpectrumWatch(len(columns), plan.block_size)

    def chunks() -> Iterator[np.ndarray]:
        done = 0
        for chunk in recording.chunks(samples.start, samples.stop):
            progress("Reading", done / len(samples))
            done += len(chunk)
            yield every_bin.add(watch.add(chunk if whole else chunk.take(columns, axis=1)))

    csm, _, blocks = welch_stream(
        chunks(), recording.sample_rate, block_size=plan.block_size, overlap=OVERLAP, bins=plan.bins
    )
    csm = np.zeros_like(csm) if watch.silent else np.asarray(csm)
    return Reading(
        csm=csm,
        faults=channels.matrix_faults(csm) | watch.faults(),
        blocks=blocks,
        independent_snapshots=blocks and independent_snapshots(blocks, OVERLAP),
        spectrum=every_bin.power(measurement.pascals),
        duration=len(samples) / recording.sample_rate,
    )


def _require_enough(used: np.ndarray, faults: list[Fault]) -> None:
    if used.sum() < max(len(used) / 2, 3):
        named = listing((f"{fault.channel} ({fault.kind})" for fault in faults), most=12)
        raise InputError(
            f"Only {used.sum()} of {len(used)} channels are sound; faulty are {named}.\n"
            "Record again, or decide for each of them with --exclude or --keep."
        )


def _field(site: Site, settings: Settings, frequency: float, *, mirrored: bool) -> Beams:
    """Points among which the strongest source is sure to be, in the region or outside it."""
    if settings.area is None:
        still = site._replace(flow=None)
        depths = site.centroid[2] + site.aperture * np.array([-2, 0.5, 1, 2, 5])
        planes = [
            Surroundings(still, Grid((0, 0), (0, 0), z, (1, 1)), frequency / 2) for z in depths
        ]
        return Beams(still, np.concatenate([plane.beams.points for plane in planes]))
    region = sight(site, settings).grid(frequency, most=63)
    points = [region.points, Surroundings(site, region, frequency / 2).beams.points]
    if mirrored:
        # Conjugation mirrors a far source, so the set must hold the mirror image of each point.
        points.append(region.points * [-1, -1, 1] + site.centroid * [2, 2, 0])
    return Beams(site, np.concatenate(points))


def _describe(
    measurement: Measurement,
    settings: Settings,
    centres: np.ndarray,
    site: Site,
    resolution: Resolution | None = None,
) -> Checks:
    data = measurement.data
    if resolution is None and settings.area is not None:
        resolution = sight(site, settings).resolution(centres)
    return Checks(
        settings=settings,
        inputs=() if data is None else tuple(map(str, data.paths)),
        mics=measurement.site.mics,
        channels=measurement.columns + 1,
        used=np.ones(len(measurement.columns), bool),
        aperture=measurement.site.aperture,
        faults=(),
        speed_of_sound=site.speed_of_sound,
        calibrated=measurement.pascals is not None,
        frequencies=centres,
        sample_rate=data.sample_rate if isinstance(data, Recording) else None,
        duration=None,
        block_size=None,
        snapshots=None,
        resolution=resolution,
        notes=measurement.notes,
    )
