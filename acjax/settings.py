"""What the user asks for, checked as far as it can be without data. Imports no JAX."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np

from acjax import notation
from acjax.errors import InputError
from acjax.limits import MAX_MICS
from acjax.spaces.directions import Directions
from acjax.spaces.grid import Grid
from acjax.spaces.plane import Plane

# Each method, and where its `beamforming.method.Method` record is.
METHODS = {
    "auto": "acjax.locating.methods:AUTO",
    "network": "acjax.locating.methods:NETWORK",
    "conventional": "acjax.beamforming.conventional:METHOD",
    "functional": "acjax.beamforming.functional:METHOD",
    "capon": "acjax.beamforming.capon:METHOD",
    "music": "acjax.beamforming.music:METHOD",
    "eigenvalue": "acjax.beamforming.eigenvalue:METHOD",
    "orthogonal": "acjax.beamforming.orthogonal:METHOD",
    "clean-psf": "acjax.beamforming.clean_psf:METHOD",
    "clean-sc": "acjax.beamforming.clean_sc:METHOD",
    "hr-clean-sc": "acjax.beamforming.hr_clean_sc:METHOD",
    "damas": "acjax.beamforming.damas:METHOD",
    "nnls": "acjax.beamforming.nnls:METHOD",
    "cmf": "acjax.beamforming.cmf:METHOD",
    "gib": "acjax.beamforming.gib:METHOD",
    "sodix": "acjax.beamforming.sodix:METHOD",
}
# These work on samples, with a fixed focus or a moving one; see `acjax.moving`.
TIME_METHODS = ("delay-and-sum", "clean-t")
# The settings that some methods take and others do not, and the type of each.
METHOD_OPTIONS: dict[str, type] = {
    "steering": str,
    "diagonal": str,
    "shading": float,
    "iterations": int,
    "gain": float,
    "order": float,
    "loading": float,
    "component": int,
    "solver": str,
    "sparsity": float,
    "regularisation": float,
}
STEERINGS = ("classic", "inverse", "true-level", "true-location", "best-fit")
DIAGONALS = ("remove", "keep", "reconstruct")
SOLVERS = ("nnls", "lasso", "greedy")
MAX_COMPARED = 32
# The settings that each name a region.
REGIONS = ("area", "plane", "directions", "surface")
# The settings that each name a model of propagation, besides the flow.
EFFECTS = ("wall", "rigid_sphere", "mic_pattern", "humidity", "transfer")
# The settings that each make the region move.
MOTIONS = ("trajectory", "rpm", "tacho")
BANDS_PER_OCTAVE = {"octave": 1, "third": 3, "twelfth": 12, "narrow": None}
# The speed of sound in m/s at 20 °C; the water is fresh.
MEDIA = {"air": 343.0, "water": 1482.0}
MIN_BLOCK_SIZE, MAX_BLOCK_SIZE = 32, 2**18

# The settings that name one of a few choices.
_CHOICES = {
    "band_type": BANDS_PER_OCTAVE,
    "steering": STEERINGS,
    "diagonal": DIAGONALS,
    "solver": SOLVERS,
    "medium": MEDIA,
}
# The least and the most that each number of a setting may be, and its unit.
_RANGES = {
    "full_scale": (1e-6, 1e4, " V"),
    "channels": (1, MAX_MICS, ""),
    "frequency": (1, 1e7, " Hz"),
    "bands": (1, 1e7, " Hz"),
    "sample_rate": (1, 1e9, " Hz"),
    "spacing": (1e-6, 1e6, " m"),
    "area": (-1e6, 1e6, " m"),
    "distance": (-1e6, 1e6, " m"),
    "reflections": (1, 1000, ""),
    "humidity": (0, 100, "%"),
    "pressure": (5000, 200_000, " Pa"),
    "start": (0, 1e9, " s"),
    "stop": (0, 1e9, " s"),
    "every": (1e-3, 1e6, " s"),
    "time_constant": (1e-4, 1e6, " s"),
    "count": (1, 25, ""),
    "shading": (1, 1e7, " Hz"),
    "iterations": (1, 100_000, ""),
    "gain": (0.01, 1, ""),
    "order": (1, 1000, ""),
    "loading": (0, 1000, ""),
    "component": (1, MAX_MICS, ""),
    "sparsity": (0, 0.99, ""),
    "regularisation": (1e-5, 1, ""),
    "reference_distance": (1e-3, 1e6, " m"),
    "rpm": (-1e6, 1e6, ""),
    "tacho": (1, MAX_MICS, ""),
    "pulses": (1, 100_000, ""),
    "block_size": (MIN_BLOCK_SIZE, MAX_BLOCK_SIZE, " samples"),
    "speed_of_sound": (50, 10_000, " m/s"),
    "temperature": (-100, 200, " °C"),
}
# Pairs of settings that exclude each other.
_EXCLUSIVE = (
    *itertools.combinations(REGIONS, 2),
    *(("model", other) for other in (*REGIONS[1:], *EFFECTS, *MOTIONS)),
    *itertools.combinations(MOTIONS, 2),
    ("reference_distance", "sound_power"),
    ("shear_layer", "jet"),
    ("frequency", "bands"),
    ("speed_of_sound", "temperature"),
    ("model", "bands"),
    ("model", "spacing"),
    ("a_weighting", "c_weighting"),
    ("conjugate", "no_conjugate"),
)
# Pairs of which the first means nothing without the second.
_NEEDS = (
    ("area", "distance"),
    ("distance", "area"),
    ("shear_layer", "mach"),
    ("jet", "mach"),
    ("still_air", "mach"),
    ("pulses", "tacho"),
    ("reflections", "wall"),
    ("mic_axes", "mic_pattern"),
    ("pressure", "humidity"),
    ("calibration_unit", "calibration"),
    ("full_scale", "calibration"),
    ("array_unit", "array"),
    ("surface_unit", "surface"),
)

FilePath = str | PathLike[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The options of `acjax locate` under the same names. Lengths are in m, frequencies in Hz.

    Attributes:
        array: Geometry file, preset or (mic, 3) coordinates; None if the input carries them.
        array_unit: Unit of a geometry file that names none.
        distance: z of the region in the frame of the microphones, or a range (z0, z1).
        area: ((x0, x1), (y0, y1)) of the region.
        plane: A corner of the region, and the ends of the two edges from it, each as (x, y, z).
        directions: ((az0, az1),) or ((az0, az1), (el0, el1)) in degrees. Where elevations, or all
            of the region, are not given, they are all that the array can tell apart.
        surface: A mesh file (STL, OBJ or PLY) on which the sources lie.
        surface_unit: Its unit of length.
        frequency: Analyse the one bin nearest to this.
        bands: Analyse every band with its centre from f0 to f1; by default the usable ones.
        band_type: "octave", "third", "twelfth", or "narrow" for every bin.
        method: One of `METHODS`, with any options of its own as in "music:count=6". Several
            with commas between them are for `acjax.compare`.
        steering: One of `STEERINGS`, or several to compare; by default the one that suits the
            region.
        diagonal: What becomes of the CSM's diagonal: one of `DIAGONALS`, or several to compare.
            By default it is removed, unless the method needs it.
        shading: Above this frequency the outer microphones fade, so that the beam keeps its width.
        iterations: Of an iterative method. This and the next seven are as in the method's function.
        gain: The share of a peak that a step of CLEAN takes.
        order: Of functional beamforming.
        loading: Of the diagonal in Capon's method, as a share of its mean.
        component: The eigenvalue to map, counted from 1 for the largest.
        solver: Of covariance matrix fitting, one of `SOLVERS`.
        sparsity: The lasso's penalty, as a share of the one that leaves no source.
        regularisation: Of generalised inverse beamforming.
        model: Folder of a model from `acjax train`, to use in place of the shipped network. It
            supplies the array, the region and the frequency where they are not given.
        count: Number of sources, if it is known; for a map method, in each band.
        spacing: Largest step of the grid, in degrees for directions; by default a quarter of the
            narrowest beam width.
        every: Also follow the sources over time, with an update every so many seconds.
        time_constant: Of the exponential average behind each update, in s. By default half of
            `every`, or for a `Stream` without that 0.125 s.
        background: A recording or CSM of the same set-up without the sources.
        reference_distance: Give levels at this distance from each source, not at the array.
        per_hertz: Give levels per hertz of bandwidth.
        sound_power: Give levels as the sound power of a monopole.
        still_air: Give the levels that the sources would have without the flow.
        trajectory: File or array with the time, x, y and z of a moving origin, to which the
            region is then relative; "auto" to find a straight pass along the region's first edge.
        rpm: Revolutions per minute of a rotor, in whose frame the region then lies.
        tacho: The channel with its pulses, counted from 1, for a speed that varies.
        pulses: Of the tacho in one revolution; 1 by default.
        axis: Of the rotor: (a point,) or (a point, a direction). By default it passes through the
            middle of the region, at right angles to it.
        regions: File of regions, each of which gets a spectrum.
        a_weighting: Whether levels are A-weighted.
        c_weighting: Whether they are C-weighted.
        events: Also find clicks, knocks and rattles, each with its time, place and levels.
        calibration: File with a value per channel, or one value for all.
        calibration_unit: Unit of a calibration that names none.
        response: File with each channel's gain and phase, as from `acjax calibrate`, to undo.
        full_scale: The voltage at a sample of 1, for a sensitivity and a file that states no unit.
        channel_map: File or list that gives the channel of each microphone.
        exclude: Channels to leave out, counted from 1.
        keep: Channels to use although their level, polarity or clipping looks wrong.
        sample_rate: For a file that does not state it.
        channels: Number of channels in a raw PCM file.
        sample_format: Of a raw PCM file, such as "int16".
        variable: Which variable of the file holds the data.
        start: Start of the time window in s.
        stop: End of the time window in s.
        block_size: Samples in a Welch block; by default it follows from bands and aperture.
        conjugate: Whether a stored CSM has the time factor exp(−jωt).
        no_conjugate: Whether it is known not to have that, where its file leaves this in doubt.
        medium: "air", or "water" for levels re 1 µPa; by default as the speed of sound suggests.
        speed_of_sound: In m/s; by default from `temperature`, else the input's, else the medium's.
        temperature: Of the air, in °C.
        mach: Flow velocity over the speed of sound, as (x, y, z), or "file" for the input's own.
        shear_layer: A plane between the array and the flow: its z, "y=0.5", or (point, normal).
        jet: A round jet along `mach`, as (a point of its axis, radius).
        wall: Reflecting planes, each as "y=0.6:0.9" or (point, normal, reflection factor). The
            factor is 1 if it is left out.
        reflections: The most between each pair of facing walls; 2 by default.
        rigid_sphere: Whether the microphones are flush with a rigid sphere.
        mic_pattern: A name such as "cardioid", or the pattern's share of the pressure.
        mic_axes: "outward", (x, y, z) for all, or a file or array with a row for each position.
        humidity: Relative humidity in percent, which switches on the absorption by air.
        pressure: Static pressure in Pa, for that absorption.
        transfer: File of measured transfer functions, from `acjax.io.write_transfer`.
    """

    array: FilePath | np.ndarray | None = None
    array_unit: str | None = None
    distance: float | tuple[float, float] | None = None
    area: tuple[tuple[float, float], tuple[float, float]] | None = None
    plane: Sequence[Sequence[float]] | None = None
    directions: Sequence[tuple[float, float]] | None = None
    surface: FilePath | None = None
    surface_unit: str | None = None
    frequency: float | None = None
    bands: tuple[float, float] | None = None
    band_type: str = "third"
    method: str = "auto"
    steering: str | None = None
    diagonal: str | None = None
    shading: float | None = None
    iterations: int | None = None
    gain: float | None = None
    order: float | None = None
    loading: float | None = None
    component: int | None = None
    solver: str | None = None
    sparsity: float | None = None
    regularisation: float | None = None
    model: FilePath | None = None
    count: int | None = None
    spacing: float | None = None
    every: float | None = None
    time_constant: float | None = None
    background: Any = None
    reference_distance: float | None = None
    per_hertz: bool = False
    sound_power: bool = False
    still_air: bool = False
    trajectory: FilePath | np.ndarray | None = None
    rpm: float | None = None
    tacho: int | None = None
    pulses: int | None = None
    axis: Sequence[Sequence[float]] | None = None
    regions: FilePath | None = None
    a_weighting: bool = False
    c_weighting: bool = False
    events: bool = False
    calibration: FilePath | float | None = None
    calibration_unit: str | None = None
    response: FilePath | None = None
    full_scale: float | None = None
    channel_map: FilePath | None = None
    exclude: Sequence[int] = ()
    keep: Sequence[int] = ()
    sample_rate: float | None = None
    channels: int | None = None
    sample_format: str | None = None
    variable: str | None = None
    start: float | None = None
    stop: float | None = None
    block_size: int | None = None
    conjugate: bool = False
    no_conjugate: bool = False
    medium: str | None = None
    speed_of_sound: float | None = None
    temperature: float | None = None
    mach: tuple[float, float, float] | Literal["file"] | None = None
    shear_layer: float | str | Sequence[Sequence[float]] | None = None
    jet: str | tuple[Sequence[float], float] | None = None
    wall: Sequence[str | Sequence[Any]] = ()
    reflections: int | None = None
    rigid_sphere: bool = False
    mic_pattern: str | float | None = None
    mic_axes: FilePath | Sequence[Any] | np.ndarray | None = None
    humidity: float | None = None
    pressure: float | None = None
    transfer: FilePath | None = None

    def __post_init__(self) -> None:
        if isinstance(self.wall, str):
            object.__setattr__(self, "wall", (self.wall,))
        for wall in self.wall:
            notation.wall(wall)
        for name in filter(self._given, ("shear_layer", "jet")):
            getattr(notation, name)(getattr(self, name))
        self._read_methods()
        self._check_values()
        self._check_combinations()
        self._check_region()

    def _check_region(self) -> None:
        """Builds the region that is given, so that its class refuses a wrong one now."""
        if self.area is not None:
            self.grid(self.spacing or math.inf)
        if self.plane is not None:
            if len(self.plane) != 3:
                raise InputError("--plane takes three points: a corner, and the ends of two edges.")
            Plane(self.plane[0], self.plane[1], self.plane[2])
        if self.directions is not None:
            if np.shape(self.directions) not in ((1, 2), (2, 2)):
                raise InputError(
                    "--directions takes a range of azimuth, and then one of elevation."
                )
            azimuth, elevation, *_ = *self.directions, (-90, 90)
            if not Directions(azimuth, elevation).spans.any():
                raise InputError("--directions must span some azimuth or elevation.")

    def _read_methods(self) -> None:
        """Spell the lists in one way, and move a lone method's own options to their fields."""
        for name in filter(self._given, ("method", "steering", "diagonal")):
            value = getattr(self, name)
            items = value if isinstance(value, list | tuple) else str(value).split(",")
            spelled = (str(item).strip().replace("_", "-").replace(" ", "-") for item in items)
            object.__setattr__(self, name, ",".join(dict.fromkeys(spelled)))
        first, *others = map(method_entry, self.method.split(","))
        for name, value in ({} if others else first).items():
            object.__setattr__(self, name, value)

    def _check_values(self) -> None:
        for name, choices in _CHOICES.items():
            given = getattr(self, name)
            if given is None and name != "band_type":
                continue
            for value in given.split(",") if name in ("steering", "diagonal") else [given]:
                if value not in choices:
                    raise InputError(f"{flag(name)} is one of {', '.join(choices)}, not {value!r}.")
        for name, (low, high, unit) in _RANGES.items():
            value = getattr(self, name)
            for number in [] if value is None else np.ravel(value):
                if not low <= number <= high:
                    raise InputError(
                        f"{flag(name)} must lie from {low:g} to {high:g}{unit}, not {number:g}."
                    )
        if self.rpm == 0:
            raise InputError("--rpm must not be 0. For a rotor at rest, leave it out.")
        if self.bands is not None and self.bands[0] > self.bands[1]:
            raise InputError("--bands takes the lower frequency first.")
        if isinstance(self.mach, str):
            if self.mach != "file":
                raise InputError(f"--mach is three numbers or 'file', not {self.mach!r}.")
        elif self.mach is not None and not math.hypot(*self.mach) < 1:
            raise InputError("--mach must be under 1: it is the flow speed over that of sound.")
        if self.stop is not None and self.stop <= (self.start or 0):
            raise InputError("--stop must come after --start.")

    def _given(self, name: str) -> bool:
        value = getattr(self, name)
        is_switch_or_list = getattr(Settings, name) in (False, ())
        return bool(value) if is_switch_or_list else value is not None

    def _check_combinations(self) -> None:
        for first, second in _EXCLUSIVE:
            if self._given(first) and self._given(second):
                raise InputError(f"Give {flag(first)} or {flag(second)}, not both.")
        for option, needed in _NEEDS:
            if self._given(option) and not self._given(needed):
                raise InputError(f"{flag(option)} needs {flag(needed)} as well.")
        if not any(map(self._given, ("area", "plane", "surface", "model"))):
            for name in filter(self._given, ("reference_distance", "sound_power", "trajectory")):
                raise InputError(
                    f"{flag(name)} needs the distance of the sources, which directions do not "
                    "have. Give --distance and --area, --plane or --surface."
                )
        if self.axis is not None and self.rpm is None and self.tacho is None:
            raise InputError("--axis needs --rpm or --tacho as well.")
        if self.events and (self.in_time_domain or self.compares):
            raise InputError("--events takes a fixed region, and one method that works on the CSM.")
        if self.medium == "water" and self.temperature is not None:
            raise InputError("--temperature is for air. For water, give --speed-of-sound.")
        if self.model is not None and self.method not in ("auto", "network"):
            raise InputError(f"Give --model or --method {self.method}, not both.")
        if self.model is not None and (self.exclude or any(self.mach or ())):
            raise InputError(
                "A trained model needs every channel, and still air. Leave out --model to use "
                "--exclude or --mach."
            )

    @property
    def names_region(self) -> bool:
        """Whether one of `REGIONS` is given."""
        return any(getattr(self, name) is not None for name in REGIONS)

    @property
    def compares(self) -> bool:
        """Whether several methods, steerings or diagonals are given."""
        return any("," in (each or "") for each in (self.method, self.steering, self.diagonal))

    @property
    def moves(self) -> bool:
        """Whether the region travels or turns."""
        return any(map(self._given, MOTIONS))

    @property
    def in_time_domain(self) -> bool:
        """Whether the region moves, or the method is one of `TIME_METHODS`."""
        return self.method in TIME_METHODS or self.moves

    def require_job(self) -> None:
        """Refuse what suits only a stream, for an input that is analysed as a whole."""
        if self.time_constant is not None and self.every is None:
            raise InputError("--time-constant needs --every as well.")

    @property
    def weighting(self) -> str:
        """The frequency weighting of the levels: "A", "C", or "Z" for none."""
        return "A" if self.a_weighting else "C" if self.c_weighting else "Z"

    @property
    def averaging_time(self) -> float:
        """The time constant in s, given or not."""
        return self.time_constant or (self.every / 2 if self.every else 0.125)

    def grid(self, spacing: float) -> Grid:
        """The region, with steps of at most `spacing`; a span always keeps both of its ends."""
        assert self.area is not None and self.distance is not None
        longest = max(abs(high - low) for low, high in self.area)
        if not longest:
            raise InputError("--area must span some length in x or in y.")
        return Grid.from_spacing(*self.area, self.distance, min(spacing, longest))


def method_entry(text: str) -> dict[str, Any]:
    """The settings that one entry of --method stands for, such as "music:count=6"."""
    name, *options = text.split(":")
    if name not in (names := (*METHODS, *TIME_METHODS)):
        raise InputError(f"--method is one of {', '.join(names)}, not {name!r}.")
    types = METHOD_OPTIONS | {"count": int}
    entry: dict[str, Any] = {"method": name}
    for key, _, value in (option.partition("=") for option in options):
        try:
            entry[key] = types[key](value)
        except (KeyError, ValueError):
            raise InputError(
                f"--method {text!r} is not of the form music:count=6, with a value for one of "
                f"{', '.join(types)} after each colon."
            ) from None
    return entry


def flag(name: str) -> str:
    """The option of the command that has this setting's name."""
    return "--" + name.replace("_", "-")
