"""One recording's job in the time domain, from its settings to an `Analysis`."""

import itertools
import math
from dataclasses import replace

import numpy as np

from acjax.analysis.frames import frame_of
from acjax.analysis.level_scale import Rescaler, spreading_distance
from acjax.analysis.map_points import map_points
from acjax.analysis.numbering import number_sources
from acjax.checks.resolution import ArrayResponse
from acjax.errors import InputError
from acjax.io import Recording
from acjax.measuring.inspection import inspect, make_plan
from acjax.measuring.measurement import Input
from acjax.measuring.plan import Plan, wanted_bands, wanted_range
from acjax.measuring.reading import Progress, no_progress
from acjax.measuring.usable_bands import with_usable_bands
from acjax.moving.course import (
    Span,
    finds_pass_by,
    followed_span,
    given_motion,
    nearest_time,
    outline,
)
from acjax.moving.fit import Search
from acjax.moving.methods import METHODS, Located, Task
from acjax.moving.opening import open_samples
from acjax.moving.pass_by import find_pass_by
from acjax.moving.regions import region_spectrum, regions_in
from acjax.outcome import Analysis, Checks, Detection, Moment, Timeline, best_placed
from acjax.physics.motion import Motion
from acjax.settings import Settings
from acjax.spaces.lattice import Lattice
from acjax.spectra.weighting import weighting_db
from acjax.timedomain.frame import Frame
from acjax.timedomain.segments import Channels, Passband, Segments, doppler_range
from acjax.timedomain.steady import ring_order

# Each band is a pass over the recording, and each moment one over its own part.
MAX_BANDS, MAX_MOMENTS = 128, 300
# The default method searches so many segments, and more where the region is long.
_SEARCHED, _MOST_SEARCHED = 3, 16
# An aperture of so many wavelengths has a beam some 10° wide.
_PASS_BY_WAVELENGTHS = 7


class MovingJob:
    """What follows from the settings and a recording; making one refuses all that it can.

    It reads a tacho, or looks for a pass-by, if the settings ask for that.

    Attributes:
        settings: Those given.
        measurement: The open input. Its space is the region where it passes nearest to the array.
        motion: Of the region.
        span: The emission times in s that are analysed.
        plan: The bands, and the bins in which the channels are checked.
        space: The points of the maps, in the moving frame.
    """

    def __init__(self, source: Input, settings: Settings) -> None:
        self.settings, self.measurement = settings, open_samples(source, settings)
        recording, region, array = (
            self.measurement.data,
            self.measurement.space,
            self.measurement.array,
        )
        assert isinstance(recording, Recording) and region is not None
        self._recording, self._method = recording, METHODS[settings.method]
        mics, speed = array.mics + array.centroid, float(array.speed_of_sound)
        if finds_pass_by(settings):
            channels = self._channels(np.ones(len(mics), bool))
            self.motion, note = find_pass_by(channels, mics, speed, region, self._pass_by_band())
            notes = [note]
        else:
            self.motion, notes = given_motion(settings, recording, region)
        self._frame = frame = Frame(self.motion, outline(region), mics, speed)
        first, last = np.divide(
            recording.window(settings.start, settings.stop), recording.sample_rate
        )
        self.span, cut = followed_span(frame, (first, last), region)
        # A rotor's region stays about where it was given.
        travelled = self.motion.pose(nearest_time(frame, self.span)).shift[0]
        self._shift = travelled * (self.motion.path is not None)
        self.measurement = replace(self.measurement, space=region.seen_from(-self._shift))
        self.plan, self._bands, on_bands = self._plan()
        self.measurement = placed = replace(
            self.measurement, notes=(*self.measurement.notes, *notes, *cut, *on_bands)
        )
        response = ArrayResponse(array, placed.centred_space)
        self._beams = [response.beam_widths(centre).min() for centre in self.plan.centres]
        self._nearest = map_points(
            placed, self._method[0], settings.spacing, self.plan, self._beams[-1]
        )
        self.space = self._nearest.seen_from(self._shift)
        if isinstance(region, Lattice):  # The bounds stay exactly as they were given.
            self.space = region.within(region.bounds, self.space.shape)
        self._regions = regions_in(settings.regions, self.space)
        at_source = self.motion.at_rest or settings.sound_power or settings.reference_distance
        stated = settings if at_source else replace(settings, reference_distance=1.0)
        self._rescaler = Rescaler(placed, self.plan, stated)
        self._moments = self._intervals() if settings.every else []

    def _channels(self, used: np.ndarray) -> Channels:
        columns, pascals = self.measurement.columns, self.measurement.pascals
        response = self.measurement.response
        return Channels(
            self._recording,
            columns[used],
            1.0 if pascals is None else pascals[used],
            self._recording.window(self.settings.start, self.settings.stop),
            None if response is None else response.of_channels(np.flatnonzero(used)).at,
        )

    def _pass_by_band(self) -> Passband:
        """Nearly an octave, as near to the ideal as the frequencies that were asked for lie."""
        settings, centre = (
            self.settings,
            _PASS_BY_WAVELENGTHS / self.measurement.array.crossing_time,
        )
        if settings.bands or settings.frequency:
            centre = float(np.clip(centre, *wanted_range(settings)))
        centre = min(centre, self._recording.sample_rate / 3)
        return Passband(centre / 1.3, centre * 1.3)

    def _plan(self) -> tuple[Plan, list[Passband], list[str]]:
        settings, notes = with_usable_bands(self.measurement, self.settings)
        shift, nyquist = doppler_range(self._frame, self.span)[1], self._recording.sample_rate / 2
        if settings is not self.settings and (usable := wanted_bands(settings)):
            held = [band.centre for band in usable if band.high * shift <= nyquist]
            settings = replace(settings, bands=(held[0], held[-1])) if held else settings
        plan = make_plan(self.measurement, settings)
        if settings.frequency:
            plan = plan._replace(centres=np.array([settings.frequency], float))
        lines = [
            (centre - plan.bin_width / 2, centre + plan.bin_width / 2) for centre in plan.centres
        ]
        edges = [band[1:] for band in wanted_bands(settings) or ()] or lines
        if len(edges) > MAX_BANDS:
            raise InputError(
                f"There are {len(edges):,} bands, and the limit in the time domain is {MAX_BANDS}. "
                "Ask for fewer, or for wider ones."
            )
        if edges[-1][1] * shift > nyquist:
            raise InputError(
                f"The Doppler shift takes the {plan.centres[-1]:g} Hz band up to "
                f"{edges[-1][1] * shift:.0f} Hz, past Nyquist, {nyquist:g} Hz. Ask for lower bands."
            )

        def weighting(frequencies: np.ndarray) -> np.ndarray:
            return 10 ** (weighting_db(frequencies, settings.weighting) / 10)

        return plan, [Passband(low, high, weighting) for low, high in edges], notes

    def _intervals(self) -> list[Span]:
        (first, last), every = self.span, self.settings.every or 0
        count, lowest = int((last - first) / every), self._bands[0]
        if not 1 <= count <= MAX_MOMENTS or every * (lowest.high - lowest.low) < 2:
            raise InputError(
                f"--every {every:g} gives {count:,} moments in the {last - first:.3g} s that are "
                f"followed. From 1 to {MAX_MOMENTS} are allowed, each at least "
                f"{2 / (lowest.high - lowest.low):.2g} s long for these bands."
            )
        return list(itertools.pairwise(first + every * np.arange(count + 1)))

    def run(self, progress: Progress = no_progress) -> Analysis:
        """The sources, maps and region spectra in the frame that moves."""
        checks = inspect(self.measurement, self.plan, self.settings, progress).checks
        assert checks.resolution is not None
        bands = self._locate(checks, self.span, progress)
        centroid, resolution = self.measurement.array.centroid, checks.resolution
        at_array = self._at_array(self.space.points)
        gain = float((at_array * self._rescaler.gain(self.space.points - centroid)).mean())
        spectra = [
            region_spectrum(r, bands, self._method[0], self.space, resolution)
            for r in self._regions
        ]
        analysis = Analysis(
            checks=self._described(checks, bands),
            grid=self.space,
            maps=self._maps(bands),
            sources=self._numbered(bands, checks),
            explained=np.array([band.explained for band in bands]),
            regions=tuple(s._replace(power=s.power * gain, floor=s.floor * gain) for s in spectra),
        )
        analysis = self._rescaler.restated(analysis)
        return replace(analysis, timeline=self._timeline(analysis, progress))

    def _locate(self, checks: Checks, span: Span, progress: Progress) -> list[Located]:
        assert checks.resolution is not None
        frame = replace(self._frame, mics=self._frame.mics[checks.used])
        at_rest = replace(frame, motion=Motion(), outline=frame.outline + self._shift)
        fixed = None if self.motion.at_rest else Search(at_rest, self._nearest)
        distance = np.linalg.norm(at_rest.middle - frame.centroid) + 1e-9
        searched = min(_SEARCHED + 2 * int(self.space.spans.max() / distance), _MOST_SEARCHED)
        channels, bands = self._channels(checks.used), list[Located]()
        lobes = 10 ** (checks.resolution.side_lobe_db / 10)
        # From the highest band, which places the sources best.
        for band, beam, lobe in list(zip(self._bands, self._beams, lobes, strict=True))[::-1]:
            progress("Locating", len(bands) / len(lobes))
            segments, known = (
                Segments(channels, frame, band, span),
                bands[-1].fitted if bands else (),
            )
            task = Task(segments, self.space, fixed, beam, lobe, searched, self.settings, known)
            bands.append(self._method[1](task))
        return bands[::-1]

    def _at_array(self, points: np.ndarray) -> np.ndarray:
        """From a power at 1 m to the one at the centroid, which a `Rescaler` starts from."""
        array = self.measurement.array
        return spreading_distance(array, points - array.centroid) ** -2

    def _maps(self, bands: list[Located]) -> np.ndarray:
        maps = np.array([band.power_map for band in bands]) * self._at_array(self.space.points)
        return maps.reshape(-1, *self.space.shape).astype(np.float32)

    def _numbered(self, bands: list[Located], checks: Checks) -> tuple[Detection, ...]:
        """With their flags, and their power at the centroid. Fixed ones never share a number."""
        resolution, space = checks.resolution, self.space
        assert resolution is not None
        groups: dict[bool, list[Detection]] = {False: [], True: []}
        for index, band in enumerate(bands):
            for found in band.sources:
                fixed, place = "fixed" in found.flags, found.position[None]
                reach = (self._nearest if fixed else space).overhang(place)[0, space.spans > 0]
                marks = {
                    "edge": reach.max() > -min(space.step, resolution.beam_width[index] / 4) / 2,
                    "ambiguous": resolution.aliased[index],
                    "unexplained": band.doubtful,
                    "unresolved": resolution.unresolved[index],
                }
                flags = (*found.flags, *(flag for flag, marked in marks.items() if marked))
                power = found.power * float(self._at_array(place)[0])
                groups[fixed].append(found._replace(band=index, power=power, flags=flags))
        centroid, widths = self.measurement.array.centroid, resolution.beam_width
        moving = number_sources(groups[False], widths, centroid - self._shift, space.step)
        taken = max((found.source for found in moving), default=0)
        still = number_sources(groups[True], widths, centroid, space.step)
        both = *moving, *(found._replace(source=found.source + taken) for found in still)
        return tuple(sorted(both, key=lambda found: (found.band, -found.power)))

    def _described(self, checks: Checks, bands: list[Located]) -> Checks:
        notes, models = list(checks.notes), []
        if poor := [f for f, b in zip(checks.frequencies, bands, strict=True) if b.doubtful]:
            notes.append(
                f"At {', '.join(f'{f:g}' for f in poor[:4])} Hz{' and more' * (len(poor) > 4)}, "
                "the sources explain little of the sound. Unless it is mostly noise, check the "
                "motion, its direction and its timing, and the region."
            )
        if not self.motion.at_rest:
            models.append(
                "a focus that follows what was sent from {:z.3f} to {:z.3f} s, with Doppler shift "
                "and convective amplification undone".format(*self.span)
            )
        frame = replace(self._frame, mics=self._frame.mics[checks.used])
        if turned := sum(ring_order(frame, band.high) is not None for band in self._bands):
            models.append(f"a virtual rotating array up to {checks.frequencies[turned - 1]:g} Hz")
        return replace(
            checks,
            notes=tuple(notes),
            models=tuple(models),
            space=self.space,
            measured_angles=(self.motion.path is None,) * 2,
        )

    def _timeline(self, whole: Analysis, progress: Progress) -> Timeline | None:
        """Each interval on its own. A source takes the number of a known one within half a beam."""
        if not self._moments:
            return None
        known, moments = best_placed(whole.sources), list[Moment]()
        for span in self._moments:
            progress("Following", len(moments) / len(self._moments))
            bands, sources = self._locate(whole.checks, span, no_progress), []
            now = replace(
                whole, maps=self._maps(bands), sources=self._numbered(bands, whole.checks)
            )
            now = self._rescaler.restated(replace(now, regions=()))
            for found in now.sources:
                gaps = [math.dist(found.position, other.position) for other in known]
                if min(gaps, default=np.inf) > self._beams[found.band] / 2 or not gaps:
                    known.append(found._replace(source=len(known) + 1))
                    gaps.append(0.0)
                sources.append(found._replace(source=known[int(np.argmin(gaps))].source))
            moments.append(Moment(float(np.mean(span)), tuple(sources), frame_of(now)))
        return Timeline(self.plan.centres, tuple(moments), whole.band_weights)
