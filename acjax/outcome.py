"""What the whole job returns. Everything here is NumPy or plain Python."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from acjax.io.regions import Region
from acjax.io.variables import is_water
from acjax.results import REFERENCE_PRESSURE, level_db
from acjax.settings import Settings
from acjax.spaces.directions import angles_deg
from acjax.spaces.space import Space

WATER_REFERENCE_PRESSURE = 1e-6
REFERENCE_SOUND_POWER = 1e-12

FLAGS = {
    "extended": "a line or a patch, or part of a source that is wider than the array resolves",
    "edge": "on the edge of the region, so the source may lie outside it",
    "mirrored": "a line or a flat array hears the same from a mirror image of this place",
    "ambiguous": "a grating lobe: another place fits the signal about as well",
    "fixed": "it does not move with the region; its place is in the frame of the microphones",
    "reflection": "it may be an echo of a louder source",
    "weak": "hardly above what the sources leave unexplained, so it may be a side lobe",
    "unexplained": "the sources of this band explain little of the signal",
    "masked": "louder sound at nearby frequencies leaks into this band",
    "unresolved": "the beam is wider than the region searched, or than the gap between regions",
    "aliased": "a source anywhere in the region searched can throw a grating lobe into it",
    "floor": "nothing in the region stands out from the noise; it is no louder than this level",
    "filled": "the method left the region empty, so its level is that of a least-squares fit",
}


class Fault(NamedTuple):
    """A channel that cannot be trusted.

    Attributes:
        channel: Its number, counted from 1.
        kind: "dead", "noisy", "inverted", "out of phase", "clipped" or "non-finite".
        evidence: What was measured, in words.
    """

    channel: int
    kind: str
    evidence: str


class Resolution(NamedTuple):
    """How well the array sees the region.

    Attributes:
        beam_width: Full half-power width at the centre of the region, in m, or in degrees for
            directions, along the worse of its two axes; infinite if it never falls to half.
        side_lobe_db: Highest side lobe that a source at the centre or a corner of the region
            throws into it; −inf if there is none.
        unresolved: Where the beam is wider than the region, or than twice its distance.
        aliased: Where a side lobe is within 3 dB of the main lobe.
        usable: Centres of the first and last third octave that are neither, up to 20 kHz or the
            highest band; None if none is.
    """

    beam_width: Float[np.ndarray, " band"]
    side_lobe_db: Float[np.ndarray, " band"]
    unresolved: Bool[np.ndarray, " band"]
    aliased: Bool[np.ndarray, " band"]
    usable: tuple[float, float] | None

    def flags(self, band: int) -> tuple[str, ...]:
        """The keys of `FLAGS` that hold for a whole band."""
        return tuple(flag for flag in ("unresolved", "aliased") if getattr(self, flag)[band])


@dataclass(frozen=True, eq=False)
class Checks:
    """What was read, what is wrong with it, and what the array can do.

    Attributes:
        settings: As given.
        inputs: The files that hold the recording or CSM.
        mics: Position in m of each microphone that the user did not exclude.
        channels: The channel of each, counted from 1.
        used: False for each that was left out for a fault.
        aperture: Largest distance between two of them, in m.
        faults: The faulty channels.
        speed_of_sound: In m/s.
        calibrated: Whether powers are in Pa² rather than in full scale squared.
        frequencies: Centre of each band in Hz; the nominal one for octaves and third octaves.
        sample_rate: In Hz; None, like the next two, for a stored CSM.
        duration: Of the time window, in s.
        block_size: Samples in a Welch block.
        snapshots: Number of blocks averaged; None if unknown.
        resolution: None if no region was given.
        notes: Sentences on whatever else the reader should know.
        space: The region; None if none was given.
        measured_angles: Whether azimuths, and elevations, mean anything; a line measures only one.
        models: Each model of propagation in use, in words.
        conjugated: Whether a stored CSM turned out to have the other sign of FFT.
    """

    settings: Settings
    inputs: tuple[str, ...]
    mics: Float[np.ndarray, "mic 3"]
    channels: Int[np.ndarray, " mic"]
    used: Bool[np.ndarray, " mic"]
    aperture: float
    faults: tuple[Fault, ...]
    speed_of_sound: float
    calibrated: bool
    frequencies: Float[np.ndarray, " band"]
    sample_rate: float | None
    duration: float | None
    block_size: int | None
    snapshots: int | None
    resolution: Resolution | None
    notes: tuple[str, ...]
    space: Space | None = None
    measured_angles: tuple[bool, bool] = (True, True)
    models: tuple[str, ...] = ()
    conjugated: bool = False

    @property
    def medium(self) -> str:
        """The medium that was given, or else the one that has this speed of sound."""
        return self.settings.medium or ("water" if is_water(self.speed_of_sound) else "air")

    @property
    def pressure_reference(self) -> tuple[str, float]:
        """The name of the unit of a pressure's level, and the amplitude that is 0 dB."""
        if not self.calibrated:
            return "dBFS", 1.0
        if self.medium == "water":
            return "dB re 1 µPa", WATER_REFERENCE_PRESSURE
        return "dB SPL", REFERENCE_PRESSURE


class Detection(NamedTuple):
    """One source in one band.

    Attributes:
        source: Its number, which it keeps across bands; 1 is the strongest over all bands.
        band: Index into the bands.
        position: x, y and z in m. In a search of directions it only marks one, from very far away.
        power: Mean-square pressure that it alone gives at the centroid of the array.
        position_std: Standard deviations in m; None for a source read off a map.
        level_std_db: The same for the level.
        flags: Keys of `FLAGS`.
        direction_std_deg: Standard deviations of its `Analysis.direction_deg`, or None.
        kind: "point", "dipole", "line" or "patch"; empty for a source read off a map.
        size_m: The length of a line, or the RMS radius of a patch.
        axis: Unit vector along a dipole or a line.
        ends: Of a line, in m.
        upper_bound: Whether the source is too faint in this band, so that `power` is the most it
            can have. Such rows are in `Analysis.bounds`, and count in no sum.
        directivity: From SODIX: its power towards each microphone in use, over `power`.
    """

    source: int
    band: int
    position: Float[np.ndarray, "3"]
    power: float
    position_std: Float[np.ndarray, "3"] | None
    level_std_db: float | None
    flags: tuple[str, ...]
    direction_std_deg: Float[np.ndarray, "2"] | None = None
    kind: str = ""
    size_m: float | None = None
    axis: Float[np.ndarray, "3"] | None = None
    ends: Float[np.ndarray, "2 3"] | None = None
    upper_bound: bool = False
    directivity: Float[np.ndarray, " mic"] | None = None

    @property
    def confident(self) -> bool:
        """Whether no flag casts doubt on it; being extended does not."""
        return set(self.flags) <= {"extended"}


class RegionSpectrum(NamedTuple):
    """What comes from a region in each band.

    Attributes:
        region: Its name and shape.
        power: Never under `floor`. That of a line is per metre, as is its floor.
        flags: Each band's keys of `FLAGS`.
        level_std_db: The true level lies within 1.96 times this in 95% of bands.
        floor: The least power that could be told from the noise and from sound of other places.
    """

    region: Region
    power: Float[np.ndarray, " band"]
    flags: tuple[tuple[str, ...], ...]
    level_std_db: Float[np.ndarray, " band"]
    floor: Float[np.ndarray, " band"]


class LevelScale(NamedTuple):
    """What a power is, where it is not the mean square in a band at the centroid of the array.

    Attributes:
        distance: It is the mean square so many m from the source.
        impedance: It is a sound power in W, in a medium with this ρc in Pa s/m.
        still_air: The effect of the flow on the way of the sound has been taken out.
        bandwidths: It is per hertz; these are the widths of the bands in Hz.
    """

    distance: float | None = None
    impedance: float | None = None
    still_air: bool = False
    bandwidths: Float[np.ndarray, " band"] | None = None


class Event(NamedTuple):
    """A click, knock or rattle. Levels are what it alone gives at the centroid of the array.

    Attributes:
        time: At which it reaches the array, in s from the start of the recording.
        duration: In s, until it has fallen by 20 dB.
        hits: The number of its onsets, which is over one for a rattle.
        position: As for a `Detection`.
        peak_db: The level of its highest pressure, in the unit of `Checks.pressure_reference`.
        exposure_db: The level of its squared pressure's integral, re 1 s.
        peak_c_db: The peak level, C-weighted.
        exposure_a_db: The exposure level, A-weighted.
        fast_max_a_db: The highest A-weighted level with the time weighting fast.
        slow_max_a_db: The same with slow.
        flags: Keys of `FLAGS`.
    """

    time: float
    duration: float
    hits: int
    position: Float[np.ndarray, "3"]
    peak_db: float
    exposure_db: float
    peak_c_db: float
    exposure_a_db: float
    fast_max_a_db: float
    slow_max_a_db: float
    flags: tuple[str, ...]


class Moment(NamedTuple):
    """One update in the course of a recording.

    Attributes:
        time: The mean time in s of the sound that was averaged, from the start of the recording.
        sources: As in `Analysis`; a source keeps its number from one moment to the next.
        frame: The map over all bands, as a small image; None where the animation skips it.
    """

    time: float
    sources: tuple[Detection, ...]
    frame: Float[np.ndarray, "nx ny"] | None


class Timeline(NamedTuple):
    """The sources of a recording over time.

    Attributes:
        frequencies: The centre in Hz of each band that the moments' sources name.
        moments: In order of time.
        band_weights: As in `Analysis`, for these bands.
    """

    frequencies: Float[np.ndarray, " band"]
    moments: tuple[Moment, ...]
    band_weights: Float[np.ndarray, " band"]

    def overall(self, moment: Moment) -> tuple[Detection, ...]:
        """Each source of a moment once, as in `Analysis.overall`."""
        return _over_all_bands(moment.sources, self.band_weights)

    def ranked_tracks(self) -> list[int]:
        """The numbers of the tracks, by their sound over the whole time, loudest first."""
        energy: dict[int, float] = defaultdict(float)
        for moment in self.moments:
            for found in moment.sources:
                energy[found.source] += found.power * self.band_weights[found.band]
        return sorted(energy, key=lambda number: -energy[number])


def best_placed(sources: Iterable[Detection]) -> list[Detection]:
    """Each source once, by number, from the band that places it best."""
    ranked = sorted(sources, key=lambda found: (found.confident, found.band))
    return sorted({found.source: found for found in ranked}.values(), key=lambda f: f.source)


def _over_all_bands(
    sources: Sequence[Detection], weights: Float[np.ndarray, " band"]
) -> tuple[Detection, ...]:
    rows: dict[int, list[Detection]] = defaultdict(list)
    for found in sources:
        rows[found.source].append(found)
    overall = []
    for best in best_placed(sources):
        powers = np.array([row.power * weights[row.band] for row in rows[best.source]])
        stds = np.array([row.level_std_db for row in rows[best.source]], float)
        std = float(stds @ powers / (powers.sum() or 1)) if np.isfinite(stds).all() else None
        overall.append(best._replace(power=float(powers.sum()), level_std_db=std))
    return tuple(sorted(overall, key=lambda found: -found.power))


@dataclass(frozen=True, eq=False)
class Analysis:
    """The sources, maps and region spectra of one recording or CSM.

    Attributes:
        checks: What was read, and the checks on it.
        grid: The points of the maps.
        maps: Power at each point, in each band.
        sources: By band, and strongest first within a band.
        explained: Share of each band's signal that its sources explain; NaN for mere noise.
        regions: One spectrum for each region asked for.
        time: From a `Stream`: the mean time in s of the sound that was averaged.
        timeline: With the setting `every`: the sources over time.
        bounds: The `upper_bound` of a source in each band in which it is too faint to be listed.
        scale: What the powers of the maps, sources and regions are.
        events: With the setting `events`: the clicks, knocks and rattles, in order of time.
    """

    checks: Checks
    grid: Space
    maps: Float[np.ndarray, "band *shape"]
    sources: tuple[Detection, ...]
    explained: Float[np.ndarray, " band"]
    regions: tuple[RegionSpectrum, ...]
    time: float | None = None
    timeline: Timeline | None = None
    bounds: tuple[Detection, ...] = ()
    scale: LevelScale = field(default_factory=LevelScale)
    events: tuple[Event, ...] = ()

    @property
    def frequencies(self) -> Float[np.ndarray, " band"]:
        """Centre of each band in Hz."""
        return self.checks.frequencies

    @property
    def band_weights(self) -> Float[np.ndarray, " band"]:
        """The weight of each band in a power over all bands.

        Powers in bands add up, so their weights are one. Powers per hertz are averaged.
        """
        widths = self.scale.bandwidths
        return np.ones(len(self.frequencies)) if widths is None else widths / widths.sum()

    @property
    def overall(self) -> tuple[Detection, ...]:
        """Each source once, loudest first: from its best band, with its power over all bands.

        The bands share their errors of calibration, so the level's deviation is their mean.
        """
        return _over_all_bands(self.sources, self.band_weights)

    @property
    def overall_map(self) -> Float[np.ndarray, "*shape"]:
        """The power at each point over all bands."""
        return np.tensordot(self.band_weights.astype(self.maps.dtype), self.maps, 1)

    @property
    def level_unit(self) -> str:
        """dB SPL in air, dB re 1 µPa in water, dBFS if not calibrated; then what else holds."""
        distance, impedance, still_air, bandwidths = self.scale
        words = {
            self._reference[0]: True,
            "(A)": self.checks.settings.a_weighting,
            "(C)": self.checks.settings.c_weighting,
            f"at {distance or 0:g} m": distance,
            "in still air": still_air and not impedance,
            "per Hz": bandwidths is not None,
        }
        return " ".join(word for word, holds in words.items() if holds)

    def region_unit(self, region: Region) -> str:
        """The `level_unit` of a region, which for a line is per metre."""
        return self.level_unit + " per m" * bool(region.length)

    @property
    def _reference(self) -> tuple[str, float]:
        """The name of the levels' unit, and the amplitude that is 0 dB."""
        if self.checks.calibrated and self.scale.impedance:
            return "dB re 1 pW", REFERENCE_SOUND_POWER**0.5
        return self.checks.pressure_reference

    def direction_deg(self, found: Detection) -> Float[np.ndarray, "2"]:
        """Azimuth and elevation from the centroid of the array; NaN for what it cannot measure."""
        angles = angles_deg(found.position - self.checks.mics.mean(axis=0))
        return np.where(self.checks.measured_angles, angles, np.nan)

    def level_db(self, power: float | np.ndarray) -> np.ndarray:
        """Any power of this analysis as a level in `level_unit`; −inf for zero."""
        return level_db(power, self._reference[1])
