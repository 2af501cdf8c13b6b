"""One input's job: its spectra in bands, a method, the screening of its sources, and regions."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from acjax.analysis.band_spectra import band_spectra
from acjax.analysis.beams import Site
from acjax.analysis.ceiling import Ceiling
from acjax.analysis.checks import Inspection, Progress, make_plan, no_progress, sight
from acjax.analysis.corrections import Correction, check_block
from acjax.analysis.measurement import Input, open_measurement
from acjax.analysis.methods import CLASSICAL, run_method
from acjax.analysis.numbering import number_sources
from acjax.analysis.outcome import Analysis, Detection, Resolution
from acjax.analysis.plan import Plan
from acjax.analysis.polish import polished
from acjax.analysis.regions import RegionMeter
from acjax.analysis.screening import Surroundings, Verdict, screen
from acjax.analysis.settings import Settings
from acjax.beamforming.memory import max_points
from acjax.errors import InputError
from acjax.grids import MAX_POINTS, Grid
from acjax.io.regions import read_regions
from acjax.results import Sources

MAX_MAP_VALUES = 2**27
MAX_DEFAULT_POINTS = 1_200_000


class Job:
    """What follows from the settings and an input's header; making one refuses all that it can.

    Attributes:
        settings: Those given, completed by the model if there is one. In a plane, a running job's
            "auto" is CLEAN-SC with `polished` positions, which takes a tenth of the time.
        measurement: The open input.
        plan: Its bins and bands, for a `running` average or for all of it.
        grid: The points of the maps.
    """

    def __init__(self, source: Input, settings: Settings, *, running: bool = False) -> None:
        self._trained = None
        in_plane = settings.model is None and not np.ptp(settings.distance or 0)
        self._polish = running and settings.method == "auto" and in_plane
        settings = replace(settings, method="clean-sc") if self._polish else settings
        if settings.model is None:
            measurement = open_measurement(source, settings)
            plan = make_plan(measurement, settings, running)
        else:
            from acjax.analysis.trained import Trained

            self._trained = trained = Trained(source, settings, running)
            settings, measurement, plan = trained.settings, trained.measurement, trained.plan
        self.settings, self.measurement, self.plan = settings, measurement, plan
        view, site = sight(measurement.site, settings), measurement.site
        self._beams = [view.beam_widths(centre).min() for centre in plan.centres]
        steps = 2 if settings.method == "damas" else 3 if self._polish else 4
        beam = self._beams[-1]
        self.grid = trained.grid if self._trained else _grid(site, settings, plan, beam, steps)
        self._meter = RegionMeter(
            read_regions(settings.regions) if settings.regions else [], self.grid
        )
        models_bin_width = settings.method not in CLASSICAL and not self._trained
        self._short_block = check_block(site, self.grid, plan) and not models_bin_width
        self._site: Site | None = None

    def _face(self, site: Site) -> None:
        """Prepare what depends on the microphones in use, unless they are those of the last run."""
        if site is not self._site:
            self._site, whole = site, self.measurement.site
            self._around = Surroundings(site, self.grid, self.plan.frequencies.max())
            self._correction = partial(
                Correction, used=site, whole=whole, short_block=self._short_block
            )
            self._map_gain = self._correction(self.grid.points)

    def run(self, inspection: Inspection, progress: Progress = no_progress) -> Analysis:
        """The sources, maps and region spectra of these cross-spectra."""
        checks, csm, site, snapshots, spectrum = inspection
        settings, plan, grid, trained = self.settings, self.plan, self.grid, self._trained
        assert checks.resolution is not None
        if trained:
            trained.require_all_channels(checks)
        self._face(site)
        maps = np.zeros((len(plan.centres), *grid.shape), np.float32)
        detections: list[Detection] = []
        verdicts: list[Verdict] = []
        powers: list[list[float]] = []
        bands = band_spectra(
            csm,
            plan,
            snapshots=snapshots,
            spectrum=spectrum,
            crossing_time=site.crossing_time,
            a_weighting=settings.a_weighting,
        )
        for index, (band, beam) in enumerate(zip(bands, self._beams, strict=True)):
            progress("Locating", index / len(maps))
            if trained:
                power_map, found = trained.run(band, site)
            else:
                power_map, found = run_method(
                    settings.method, band, site, grid, beam_width=beam, count=settings.count
                )
            gain = self._map_gain(band.bin_width).reshape(grid.shape)
            maps[index] = power_map * gain
            verdict = screen(found, band, self._around, fitted=settings.method == "auto")
            verdicts.append(verdict)
            listed = np.flatnonzero(verdict.real)[: settings.count]
            if self._polish:
                position = np.array(found.position)
                position[listed] = polished(found.select(listed), band, site, grid, beam)
                found = found._replace(position=position)
            ceiling, position = Ceiling(band, site), np.asarray(found.position)
            correction = self._correction(position)
            if settings.method == "auto":
                factor = correction(band.bin_width)
                found = found._replace(
                    power=found.power * factor,
                    cross_power=found.cross_power * np.sqrt(np.outer(factor, factor)),
                )
            elif len(position):
                most = ceiling.at(position) * correction(0)
                found = found._replace(
                    power=np.minimum(found.power * correction(band.bin_width), most)
                )
            detections += [
                _detection(found, i, index, grid, verdict, checks.resolution) for i in listed
            ]
            if settings.method == "auto":
                powers.append(self._meter.of_sources(found.select(listed), ceiling))
            elif settings.method == "conventional":
                powers.append(self._meter.integrated(band, site, verdict.model, gain, ceiling))
            else:
                powers.append(self._meter.summed(maps[index], ceiling))
        progress("Locating", 1.0)
        widths = checks.resolution.beam_width
        notes = _notes(verdicts, plan.centres, max((each.power for each in detections), default=0))
        if settings.method in CLASSICAL and max(grid.spacing) > widths.min() / 1.5:
            notes.append(
                f"The grid is coarse for a beam {widths.min():.2g} m wide, so a source between its "
                "points reads low or is missed. Leave out --spacing, or make it smaller."
            )
        return Analysis(
            checks=replace(checks, notes=(*checks.notes, *notes)),
            grid=grid,
            maps=maps,
            sources=number_sources(detections, widths, site.centroid, max(grid.spacing)),
            explained=np.array([verdict.explained for verdict in verdicts]),
            regions=self._meter.spectra(np.array(powers), checks.resolution, verdicts),
        )


def _grid(site: Site, settings: Settings, plan: Plan, beam: float, steps: int) -> Grid:
    """So many `steps` to the narrowest beam, and at least 40 a side, unless the user chose."""
    spans = np.ptp(np.array(settings.area, float), axis=1)
    spacing = settings.spacing or min(beam / steps, spans.max() / 40)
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
        instead = f"--spacing {fits:g}" if fits < beam / 1.5 else "fewer or lower bands"
        raise InputError(
            f"The region, {spans[0]:g} × {spans[1]:g} m, takes {points:,.0f} grid points, and "
            f"{reason} {limit:,}. Use a smaller --area (in metres), or {instead}."
        )
    return settings.grid(spacing)


def _detection(
    found: Sources, i: int, band: int, grid: Grid, verdict: Verdict, resolution: Resolution
) -> Detection:
    """Candidate `i` with its flags; it gets its number once all bands are known."""
    position, (low, high) = np.asarray(found.position[i], float), grid.bounds[:2].T
    margin = np.minimum(position[:2] - low, high - position[:2])
    step = np.array(grid.spacing)
    if found.position_std is not None:
        step = np.minimum(step, resolution.beam_width[band] / 4)  # A fit is not tied to the grid.
    marks = {
        "extended": found.extended is not None and found.extended[i],
        "edge": ((margin < step / 2) & (low < high)).any(),
        "ambiguous": verdict.ambiguous[i],
        "weak": verdict.weak[i],
        "unexplained": verdict.unexplained,
        "masked": verdict.masking > 0,
        "unresolved": resolution.unresolved[band],
    }
    return Detection(
        source=0,
        band=band,
        position=position,
        power=float(found.power[i]),
        position_std=None
        if found.position_std is None
        else np.asarray(found.position_std[i], float),
        level_std_db=None if found.level_std_db is None else float(found.level_std_db[i]),
        flags=tuple(flag for flag, marked in marks.items() if marked),
    )


def _notes(verdicts: list[Verdict], centres: np.ndarray, loudest: float) -> list[str]:
    def bands(indices: list[int]) -> str:
        if len(indices) > 4:
            return (
                f"{len(indices)} bands from {centres[indices[0]]:g} to {centres[indices[-1]]:g} Hz"
            )
        return ", ".join(f"{centres[index]:g}" for index in indices) + " Hz"

    notes = []
    if poor := [i for i, verdict in enumerate(verdicts) if verdict.unexplained]:
        notes.append(
            f"At {bands(poor)}, sources in the region explain little of the signal (at most "
            f"{max(verdicts[i].explained for i in poor):.0%}), so none there is confident. Check "
            "the order of the channels against the geometry, the distance and the area."
        )
    if masked := [i for i, verdict in enumerate(verdicts) if verdict.masking > 1e-6 * loudest]:
        notes.append(
            f"At {bands(masked)}, louder sound at nearby frequencies leaks in and hides any weak "
            "source. A larger --block-size lets in less."
        )
    outsiders = {i: v.outsider for i, v in enumerate(verdicts) if v.outsider is not None}
    if outsiders:
        x, y, _ = outsiders[max(outsiders)].round(2)
        notes.append(
            f"At {bands(list(outsiders))}, the strongest sound seems to come from outside the "
            f"region, roughly towards x = {x:z.2g} m, y = {y:z.2g} m."
        )
    return notes
