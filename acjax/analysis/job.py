"""The whole job: checks, spectra, bands, a method, and regions."""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from acjax.analysis.band_spectra import band_spectra
from acjax.analysis.beams import Beams, Site
from acjax.analysis.checks import Progress, inspect, make_plan, no_progress, sight
from acjax.analysis.measurement import Input, open_measurement
from acjax.analysis.methods import CLASSICAL, run_method, select
from acjax.analysis.outcome import Analysis, Detection
from acjax.analysis.plan import Plan
from acjax.analysis.regions import RegionMeter
from acjax.analysis.screening import Surroundings, Verdict, screen
from acjax.analysis.settings import Settings
from acjax.analysis.tracking import number_sources
from acjax.beamforming.memory import max_points
from acjax.errors import InputError
from acjax.grids import MAX_POINTS, Grid
from acjax.io.regions import read_regions
from acjax.results import Sources

MAX_MAP_VALUES = 2**27
MAX_DEFAULT_POINTS = 1_200_000
MAX_BLOCK_LOSS_DB = 1.5
WELL_EXPLAINED = 0.5


def analyse(source: Input, settings: Settings, *, progress: Progress = no_progress) -> Analysis:
    """Find the sources in one recording or CSM, as `acjax locate` does.

    Args:
        source: A file, one mono file per channel, or what `acjax.io.read_input` returned.
        settings: They must give a region and frequencies.
        progress: Called as the work advances.

    Raises:
        InputError: For input that cannot give a right result. All that can be refused without the
            samples is refused before they are read.
    """
    settings.require_search()
    measurement = open_measurement(source, settings)
    plan = make_plan(measurement, settings)
    grid = _grid(measurement.site, settings, plan)
    meter = RegionMeter(read_regions(settings.regions) if settings.regions else [], grid)
    smeared = _check_block(measurement.site, grid, plan) and settings.method in CLASSICAL
    checks, csm, site, snapshots = inspect(measurement, plan, settings, progress)
    assert checks.resolution is not None

    around = Surroundings(site, grid, plan.frequencies.max())
    to_whole_array = _centroid_gain(grid.points, site, measurement.site).reshape(grid.shape)
    delay_variance = _delay_variance(site, grid.points).reshape(grid.shape) if smeared else 0.0
    maps = np.zeros((len(plan.centres), *grid.shape), np.float32)
    detections: list[Detection] = []
    verdicts: list[Verdict] = []
    bands = band_spectra(
        csm,
        plan,
        snapshots=snapshots,
        crossing_time=site.crossing_time,
        a_weighting=settings.a_weighting,
    )
    for index, band in enumerate(bands):
        progress("Locating", index / len(maps))
        power_map, found = run_method(settings.method, band, site, grid, settings.count)
        positions, powers = np.asarray(found.position), np.asarray(found.power)
        verdict = screen(positions, powers, band, around, fitted=settings.method == "auto")
        if found.explained is not None and verdict.real.any():
            verdict = verdict._replace(explained=float(found.explained))
        gain = _centroid_gain(positions, site, measurement.site)
        if smeared and len(positions):
            gain = gain * 10 ** (
                _block_loss_db(_delay_variance(site, positions), band.bin_width) / 10
            )
        listed = np.flatnonzero(verdict.real)[: settings.count]
        found = select(found._replace(power=powers * gain), listed)
        lost_db = _block_loss_db(delay_variance, band.bin_width)
        maps[index] = power_map * to_whole_array * 10 ** (lost_db / 10)
        band_flags = ("unexplained",) * (verdict.explained < WELL_EXPLAINED) + (
            "unresolved",
        ) * bool(checks.resolution.unresolved[index])
        detections += _detections(found, index, grid, verdict.ambiguous[listed], band_flags)
        verdicts.append(verdict)
        if settings.method == "auto":
            meter.add_sources(found)
        elif settings.method == "conventional":
            meter.add_integral(maps[index], band, site)
        else:
            meter.add_sum(maps[index])
    progress("Locating", 1.0)
    widths = checks.resolution.beam_width
    return Analysis(
        checks=replace(checks, notes=(*checks.notes, *_notes(verdicts, plan.centres))),
        grid=grid,
        maps=maps,
        sources=number_sources(detections, widths, site.centroid, max(grid.spacing)),
        explained=np.array([verdict.explained for verdict in verdicts]),
        regions=meter.spectra(checks.resolution),
    )


def _grid(site: Site, settings: Settings, plan: Plan) -> Grid:
    """Four steps to the narrowest beam, and at least 40 a side, unless the user chose."""
    beam = sight(site, settings).beam_widths(plan.centres.max()).min()
    spans = np.ptp(np.array(settings.area, float), axis=1)
    spacing = settings.spacing or min(
        beam / (2 if settings.method == "damas" else 4), spans.max() / 40
    )
    points = math.prod(np.ceil(spans / spacing - 1e-6) + 1)
    limits = {
        f"--method {settings.method} has memory for": max_points(settings.method, len(site.mics)),
        f"{len(plan.centres)} band(s) allow": min(MAX_MAP_VALUES // len(plan.centres), MAX_POINTS),
        "a default spacing may give": math.inf if settings.spacing else MAX_DEFAULT_POINTS,
    }
    reason, limit = min(limits.items(), key=lambda item: item[1])
    if points > limit:
        fits = spacing
        while math.prod(np.ceil(spans / fits) + 1) > limit:
            fits = float(f"{fits * 1.1:.2g}")
        raise InputError(
            f"The region, {spans[0]:g} × {spans[1]:g} m, takes {points:,.0f} grid points, and "
            f"{reason} {limit:,}. Use a smaller --area (in metres), or --spacing {fits:g}."
        )
    return settings.grid(spacing)


def _delay_variance(
    site: Site, points: Float[np.ndarray, "point 3"]
) -> Float[np.ndarray, " point"]:
    parts = np.array_split(points, -(-len(points) // 4096))
    return np.concatenate([Beams(site, part).delay.var(axis=1, ddof=1) for part in parts])


def _block_loss_db(delay_variance: np.ndarray | float, bin_width: float) -> np.ndarray:
    """The level lost because a wave enters each microphone's Hann block at a different time.

    For a delay τ between two microphones that is 2π² (τ / T)² / 3, to second order.
    """
    return 10 * np.log10(np.e) * 4 * np.pi**2 / 3 * bin_width**2 * delay_variance


def _check_block(site: Site, grid: Grid, plan: Plan) -> bool:
    """Whether the block is short enough to need its loss made up; refuses one too short for that."""
    if plan.block_size is None:
        return False
    corners = Grid.from_spacing(grid.x, grid.y, grid.z, np.ptp(grid.bounds[:2], axis=1).max() / 2)
    loss_db = _block_loss_db(_delay_variance(site, corners.points), plan.bin_width).max()
    if loss_db > MAX_BLOCK_LOSS_DB:
        enough = 2 ** math.ceil(math.log2(plan.block_size * math.sqrt(loss_db / MAX_BLOCK_LOSS_DB)))
        raise InputError(
            f"A block of {plan.block_size} samples is too short for the time that sound takes to "
            f"cross this array. Use a --block-size of at least {enough}."
        )
    return bool(loss_db > 0.1)


def _centroid_gain(points: np.ndarray, used: Site, whole: Site) -> Float[np.ndarray, " point"]:
    """Refers powers to the centroid of the whole array, which a faulty channel must not move."""
    squares = [((points - site.centroid) ** 2).sum(axis=1) for site in (used, whole)]
    return squares[0] / squares[1]


def _detections(
    found: Sources, band: int, grid: Grid, ambiguous: np.ndarray, band_flags: tuple[str, ...]
) -> list[Detection]:
    low, high = grid.bounds[:2].T
    rows = []
    for i, position in enumerate(np.asarray(found.position, float)):
        margin = np.minimum(position[:2] - low, high - position[:2])
        marks = {
            "extended": found.extended is not None and found.extended[i],
            "edge": ((margin < 0.5 * np.array(grid.spacing)) & (low < high)).any(),
            "ambiguous": ambiguous[i],
        }
        rows.append(
            Detection(
                source=0,
                band=band,
                position=position,
                power=float(found.power[i]),
                position_std=None
                if found.position_std is None
                else np.asarray(found.position_std[i], float),
                level_std_db=None if found.level_std_db is None else float(found.level_std_db[i]),
                flags=(*(flag for flag, marked in marks.items() if marked), *band_flags),
            )
        )
    return rows


def _notes(verdicts: list[Verdict], centres: np.ndarray) -> list[str]:
    def bands(indices: list[int]) -> str:
        if len(indices) > 4:
            return (
                f"{len(indices)} bands from {centres[indices[0]]:g} to {centres[indices[-1]]:g} Hz"
            )
        return ", ".join(f"{centres[index]:g}" for index in indices) + " Hz"

    notes = []
    if poor := [i for i, verdict in enumerate(verdicts) if verdict.explained < WELL_EXPLAINED]:
        notes.append(
            f"At {bands(poor)}, sources in the region explain little of the signal (at most "
            f"{max(verdicts[i].explained for i in poor):.0%}), so none there is confident. Check "
            "the order of the channels against the geometry, the distance and the area."
        )
    outsiders = {i: v.outsider for i, v in enumerate(verdicts) if v.outsider is not None}
    if outsiders:
        x, y, _ = outsiders[max(outsiders)]
        notes.append(
            f"At {bands(list(outsiders))}, the strongest sound seems to come from outside the "
            f"region, towards x = {x:.2f} m, y = {y:.2f} m."
        )
    return notes
