"""One input's job: its spectra in bands, a method, the screening of its sources, and regions."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from acjax.analysis.block_loss import block_gain, check_block
from acjax.analysis.ceiling import Ceiling
from acjax.analysis.detections import band_notes, detections
from acjax.analysis.level_scale import Rescaler
from acjax.analysis.map_points import map_points
from acjax.analysis.methods import chosen_method, run_method
from acjax.analysis.modelled import Modeller, Reading
from acjax.analysis.numbering import number_sources
from acjax.analysis.regions import RegionLevel, RegionMeter
from acjax.analysis.screening import Outsiders, Verdict, screen
from acjax.checks.resolution import ArrayResponse
from acjax.io.regions import read_regions
from acjax.locating.arguments import check_source_count
from acjax.measuring.background import Background
from acjax.measuring.band_spectra import BandSpectra, band_spectra
from acjax.measuring.inspection import Inspection, make_plan
from acjax.measuring.measurement import Input, open_measurement
from acjax.measuring.reading import Progress, no_progress
from acjax.measuring.usable_bands import with_usable_bands
from acjax.outcome import Analysis, Checks
from acjax.physics.propagation import Propagation
from acjax.results import Sources
from acjax.settings import Settings
from acjax.spaces.space import Space


class _Band(NamedTuple):
    """What one band gives. `listed` are the indices of its real sources among those `found`."""

    power_map: np.ndarray
    found: Sources
    listed: np.ndarray
    verdict: Verdict
    regions: list[RegionLevel]


class Job:
    """What follows from the settings and an input's header; making one refuses all that it can.

    Attributes:
        settings: Those given, completed by the model if there is one.
        measurement: The open input.
        plan: Its bins and bands, for a `running` average or for all of it.
        space: The points of the maps, in the user's frame.
        background: What `background` names, opened; None without that setting.
    """

    def __init__(self, source: Input, settings: Settings, *, running: bool = False) -> None:
        self._trained = None
        if settings.model is None:
            measurement = open_measurement(source, settings, searching=True)
            with_bands, notes = with_usable_bands(measurement, settings)
            measurement = replace(measurement, notes=(*measurement.notes, *notes))
            plan = make_plan(measurement, with_bands, running)
        else:
            from acjax.analysis.trained import Trained

            self._trained = trained = Trained(source, settings, running)
            settings, measurement, plan = trained.settings, trained.measurement, trained.plan
        self.settings, self.measurement, self.plan = settings, measurement, plan
        array, searched = measurement.array, measurement.centred_space
        array.check_use(searched.extremes + array.centroid, plan.frequencies)
        self._method = method = chosen_method(settings)
        response = ArrayResponse(array, searched)
        self._beams = [response.beam_widths(centre).min() for centre in plan.centres]
        if self._trained:
            self.space: Space = trained.grid
        else:
            self.space = map_points(measurement, method, settings.spacing, plan, self._beams[-1])
        self._centred = self.space.seen_from(array.centroid)
        regions = read_regions(settings.regions) if settings.regions else []
        self._rescaler = rescaler = Rescaler(measurement, plan, settings)
        windowed = plan.block_size is not None
        self._meter = RegionMeter(regions, self.space, array.centroid, rescaler.gain, windowed)
        given = settings.background is not None
        self.background = Background(measurement, plan, settings) if given else None
        self._modeller = None
        # What the last run found in each band, and with which microphones.
        self._last_bands: list[_Band] = []
        self._last_array: Propagation | None = None
        self._running = running
        if method.reading == "fit" and not self._trained:
            check_source_count(settings.count, len(array.mics))
            given_to = self._centred, self._meter, self._beams, settings.count, running
            self._modeller = Modeller(*given_to)
        models_bin_width = not (method.maps or self._trained)
        short = check_block(array, self._centred, plan) and not models_bin_width
        self._map_gain = block_gain(array, self._centred.points) if short else None

    @cached_property
    def _outsiders(self) -> Outsiders:
        return Outsiders(self.measurement.array, self._centred, self.plan.frequencies.max())

    def run(
        self,
        inspection: Inspection,
        progress: Progress = no_progress,
        *,
        keep_sources: bool = False,
    ) -> Analysis:
        """The sources, maps and region spectra of these cross-spectra.

        With `keep_sources`, a running job whose method makes a map renews only the maps, which is
        quicker. Its sources and regions are those of the last run, if that had the same channels.
        """
        checks, csm, array, snapshots, spectrum = inspection
        plan, space, resolution = self.plan, self._centred, checks.resolution
        assert resolution is not None
        if self._trained:
            self._trained.require_all_channels(checks)
        background = self.background.spectra(checks) if self.background else None
        bands = band_spectra(
            csm,
            plan,
            snapshots=snapshots,
            spectrum=spectrum,
            crossing_time=array.crossing_time,
            weighting=self.settings.weighting,
            background=background,
        )
        progress("Locating", 0.0)
        if self._modeller:
            reading = self._modeller.read(list(bands), array, checks)
        else:
            keep = keep_sources and array is self._last_array and not self._trained
            reading = self._band_by_band(bands, array, checks, progress, keep)
        maps, sources, verdicts, levels, _ = reading
        progress("Locating", 1.0)
        widths = resolution.beam_width * space.METRES_PER_UNIT
        loudest = max((each.power for each in sources), default=0)
        notes = band_notes(verdicts, plan.centres, loudest, self.space, array)
        notes += [*reading.notes, *self._method.notes]
        if self._method.maps and space.step > widths.min() / 1.5:
            notes.append(
                f"The grid is coarse for a beam {resolution.beam_width.min():.2g} {space.UNIT} "
                "wide, so a source between its points reads low or is missed. Leave out --spacing, "
                "or make it smaller."
            )
        notes += background.notes(csm, plan) if background else []
        analysis = Analysis(
            checks=replace(checks, notes=(*checks.notes, *notes)),
            grid=self.space,
            maps=maps,
            sources=tuple(found for found in sources if not found.upper_bound),
            bounds=tuple(found for found in sources if found.upper_bound),
            explained=np.array([verdict.explained for verdict in verdicts]),
            regions=self._meter.spectra(levels, resolution, verdicts),
        )
        return self._rescaler.restated(analysis)

    def _band_by_band(
        self,
        bands: Iterable[BandSpectra],
        array: Propagation,
        checks: Checks,
        progress: Progress,
        keep_sources: bool,
    ) -> Reading:
        assert checks.resolution is not None
        space = self._centred
        outsiders = self._outsiders if checks.used.all() else self._outsiders.heard_by(array)
        maps = np.zeros((len(self._beams), *space.shape), np.float32)
        sources, verdicts, levels, read = [], [], [], []
        for index, (band, beam) in enumerate(zip(bands, self._beams, strict=True)):
            progress("Locating", index / len(maps))
            if keep_sources:
                result = self._last_bands[index]._replace(power_map=self._map(band, array, beam))
            else:
                result = self._band(band, array, outsiders, beam)
            read += [result] if self._running else []
            maps[index], found, listed, verdict, in_regions = result
            in_band = detections(found, listed, verdict, index, array, space, checks)
            if self._method.directive:
                # Only now, since it needs SciPy's optimisers, which are slow to load.
                from acjax.analysis.directivities import with_directivities

                in_band = with_directivities(in_band, self._method, band.subtracted(), array)
            sources += in_band
            verdicts.append(verdict)
            levels.append(in_regions)
        self._last_bands, self._last_array = read, array if self._running else None
        widths = checks.resolution.beam_width * space.METRES_PER_UNIT
        numbered = number_sources(sources, widths, array.centroid, space.step)
        return Reading(maps, numbered, verdicts, levels)

    def _map(self, whole: BandSpectra, array: Propagation, beam: float) -> np.ndarray:
        """The `power_map` of `_band` alone."""
        band, space, count = whole.subtracted(), self._centred, self.settings.count
        power_map, _ = run_method(self._method, band, array, space, beam_width=beam, count=count)
        return power_map * self._cell_gain(band).reshape(space.shape)

    def _cell_gain(self, band: BandSpectra) -> np.ndarray:
        """For each point, the factor that makes up for what a short block loses."""
        return self._map_gain(band.bin_width) if self._map_gain else np.ones(self._centred.size)

    def _band(
        self, whole: BandSpectra, array: Propagation, outsiders: Outsiders, beam: float
    ) -> _Band:
        method, space, count = self._method, self._centred, self.settings.count
        band, fitted = whole.subtracted(), method.reading == "fit"
        if self._trained:
            power_map, found = self._trained.run(band, array)
        else:
            power_map, found = run_method(method, band, array, space, beam_width=beam, count=count)
        verdict = screen(found, band, outsiders, fitted=fitted)
        listed, ceiling = np.flatnonzero(verdict.real)[:count], Ceiling(whole, array)
        seeds = verdict.monopoles.sounding if verdict.monopoles else np.empty((0, 3))
        if fitted:
            chosen = found.select(listed)
            in_regions = self._meter.of_sources(
                [(x[None], np.ones(1)) for x in chosen.position], np.diag(chosen.power)
            )
            levels = self._meter.measure(whole, array, beam, seeds, in_regions, tested=True)
            return _Band(power_map, found, listed, verdict, levels)
        position, power, gain = np.array(found.position), found.power, self._cell_gain(band)
        if self._map_gain is not None:
            power = power * block_gain(array, position)(band.bin_width)
        found = found._replace(position=position, power=np.minimum(power, ceiling.at(position)))
        power_map = power_map * gain.reshape(space.shape)
        if method.reading == "peak":
            in_regions = self._meter.integrated(band, array, verdict.monopoles, gain, ceiling)
        else:
            in_regions = self._meter.summed(power_map, ceiling)
        levels = self._meter.measure(whole, array, beam, seeds, in_regions)
        return _Band(power_map, found, listed, verdict, levels)
