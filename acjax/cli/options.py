"""The options that commands share. Each has the name of a field of `Settings`."""

import itertools
import re
from collections.abc import Callable
from typing import Any

import click

from acjax.errors import InputError
from acjax.settings import BANDS_PER_OCTAVE, DIAGONALS, MEDIA, METHODS, SOLVERS, STEERINGS, flag
from acjax.spectra.weighting import TIME_CONSTANTS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Parsed(click.ParamType):
    """Text that `parse` turns into a value, or rejects with a ValueError."""

    def __init__(self, name: str, example: str, parse: Callable[[str], Any]) -> None:
        self.name, self._example, self._parse = name, example, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value.replace("−", "-"))
        except ValueError:
            self.fail(f"{value!r} is not of the form {self.name}, as in {self._example}.")


def read_option(context: click.Context, name: str, text: str) -> Any:
    """The setting `name` from a table's cell or a form's field, read as on the command line."""
    option = next(each for each in context.command.params if each.name == name)
    # Spaces or semicolons part the values of an option that may be repeated.
    given = text.replace(", ", ",").replace(";", " ").split() if option.multiple else text
    try:
        value = option.type_cast_value(context, given)
    except click.BadParameter as error:
        raise InputError(f"{flag(name)}: {error.message}") from None
    return option.callback(context, option, value) if option.callback else value


def _span(text: str) -> tuple[float, float]:
    first, last = text.split(":") if ":" in text else (text, text)
    return float(first), float(last)


def _area(text: str) -> tuple[tuple[float, float], tuple[float, float]]:
    x, y = text.split(",")
    return _span(x), _span(y)


def _point(text: str) -> tuple[float, float, float]:
    x, y, z = map(float, text.split(","))
    return x, y, z


def _points(text: str) -> tuple[tuple[float, float, float], ...]:
    return tuple(map(_point, text.split(":")))


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _point_or_text(text: str) -> tuple[float, float, float] | str:
    return _point(text) if re.fullmatch(r"[-+.\deE ]*(,[-+.\deE ]*)+", text) else text


def _channels(text: str) -> list[int]:
    spans = [[int(end) for end in item.split("-")] for item in text.split(",") if item.strip()]
    if any(len(span) > 2 or not 0 <= span[-1] - span[0] < 10_000 for span in spans):
        raise ValueError
    return [channel for span in spans for channel in range(span[0], span[-1] + 1)]


def _mach(text: str) -> tuple[float, float, float] | str:
    if text == "file":
        return text
    x, y, z = text.split(",") if "," in text else (text, "0", "0")
    return float(x), float(y), float(z)


POINT = Parsed("X,Y,Z", "0.2,0,1", _point)
AREA = Parsed("X0:X1,Y0:Y1", "-0.5:0.5,-0.3:0.3", _area)


def _channel_option(name: str, help: str) -> Decorator:
    return click.option(
        name,
        type=Parsed("N,N-N", "2,8,13-16", _channels),
        multiple=True,
        callback=lambda _, __, lists: tuple(itertools.chain(*lists)),
        help=help,
    )


def together(*options: Decorator) -> Decorator:
    """One decorator for several options, which the help lists in this order."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


region = together(
    click.option(
        "--distance",
        type=Parsed(
            "Z[:Z1]", "1.5 or 1:3", lambda text: _span(text) if ":" in text else float(text)
        ),
        help="z of the sources in m, in the frame of the microphone positions, or a range of z.",
    ),
    click.option("--area", type=AREA, help="x and y of the region to search, in m."),
    click.option(
        "--plane",
        type=Parsed("X,Y,Z:X,Y,Z:X,Y,Z", "0,1,0:2,1,0:0,1,1", _points),
        help="Search any plane: a corner, and the ends of the two edges from it, in m.",
    ),
    click.option(
        "--directions",
        type=Parsed(
            "AZ0:AZ1[,EL0:EL1]", "-180:180,0:60", lambda text: tuple(map(_span, text.split(",")))
        ),
        help="Search directions, in degrees. With no region at all, every direction is searched "
        "that the array can tell apart.",
    ),
    click.option(
        "--surface", metavar="MESH", help="Search the surface in an STL, OBJ or PLY file."
    ),
    click.option("--surface-unit", metavar="m|cm|mm|in", help="Of the mesh; m by default."),
)

search = together(
    click.option(
        "--array",
        metavar="FILE|PRESET",
        help="Microphone positions: a CSV, xlsx or Acoular XML file, or uma16, respeaker4, "
        "respeaker6, respeaker-xvf3800, spiral64, vogel64, ring32 or square16. Not needed if the "
        "input holds them.",
    ),
    region,
    click.option("--frequency", type=float, metavar="F", help="Analyse the bin nearest to F Hz."),
    click.option(
        "--bands",
        type=Parsed("F0:F1", "1000:8000", _span),
        help="Analyse every band with its centre from F0 to F1 Hz; by default the usable ones.",
    ),
    click.option(
        "--band-type",
        type=click.Choice(list(BANDS_PER_OCTAVE)),
        default="third",
        help="Width of the bands; third octaves by default.",
    ),
)

propagation = together(
    click.option(
        "--speed-of-sound",
        type=float,
        metavar="C",
        help="In m/s; by default the input's, or 343 in air.",
    ),
    click.option("--temperature", type=float, metavar="T", help="In °C; sets the speed of sound."),
    click.option(
        "--mach",
        type=Parsed("MX[,MY,MZ]|file", "0.15 or 0,0.15,0", _mach),
        help="Mach number of a wind tunnel's flow along +x, or along each axis; 'file' takes each "
        "input's own.",
    ),
    click.option(
        "--shear-layer",
        type=Parsed("Z|y=Y|X,Y,Z:NX,NY,NZ", "0.8", _number_or_text),
        help="The plane shear layer, if the array is outside the flow: its z in m, another axis, "
        "or a point and a normal.",
    ),
    click.option(
        "--jet",
        metavar="X,Y,Z:RADIUS",
        help="A round jet along --mach: a point of its axis, and its radius, in m.",
    ),
    click.option(
        "--wall",
        multiple=True,
        metavar="y=Y[:R]|X,Y,Z:NX,NY,NZ[:R]",
        help="A floor or wall that reflects the share R of the pressure, 1 by default. Repeat it "
        "for each wall.",
    ),
    click.option(
        "--reflections",
        type=int,
        metavar="N",
        help="The most between each pair of facing walls; 2 by default.",
    ),
    click.option("--rigid-sphere", is_flag=True, help="The microphones are flush with a sphere."),
    click.option(
        "--mic-pattern",
        type=Parsed("NAME|SHARE", "cardioid", _number_or_text),
        help="subcardioid, cardioid, supercardioid, hypercardioid, figure-eight, or the pattern's "
        "share of the pressure.",
    ),
    click.option(
        "--mic-axes",
        type=Parsed("outward|X,Y,Z|FILE", "0,0,1", _point_or_text),
        help="Where the microphones point; outward by default, unless the array is flat.",
    ),
    click.option(
        "--humidity", type=float, metavar="PERCENT", help="Allow for the absorption by air."
    ),
    click.option("--pressure", type=float, metavar="PA", help="Of that air; 101325 by default."),
    click.option("--transfer", metavar="FILE", help="Measured transfer functions, as .npz."),
)

measurement = together(
    click.option("--array-unit", metavar="m|cm|mm|in", help="For a geometry that names no unit."),
    click.option(
        "--calibration",
        metavar="FILE|VALUE",
        help="Pa per full scale, for each channel or for all. Without it, levels are in dBFS.",
    ),
    click.option(
        "--calibration-unit",
        metavar="UNIT",
        help="Pa/FS, Pa/V, mV/Pa, V/Pa, 'dB re 1 V/Pa' or 'dB re 1 V/uPa'.",
    ),
    click.option(
        "--response", metavar="FILE", help="Each channel's gain and phase, from acjax calibrate."
    ),
    click.option(
        "--full-scale",
        type=float,
        metavar="VOLTS",
        help="The voltage at a sample of 1, for a sensitivity; 1 V by default.",
    ),
    click.option(
        "--channel-map", metavar="FILE|LIST", help="The channel of each microphone, as in 9-16,1-8."
    ),
    _channel_option("--exclude", "Channels to leave out, counted from 1."),
    _channel_option("--keep", "Channels to use although the checks would leave them out."),
    click.option("--sample-rate", type=float, metavar="HZ", help="For a file that states none."),
    click.option("--channels", type=int, metavar="N", help="Number of channels in raw PCM."),
    click.option(
        "--sample-format",
        metavar="TYPE",
        help="Of raw PCM: int16, int24, int32, float32, ...; int16be and so on if big-endian.",
    ),
    click.option("--variable", metavar="NAME", help="Which array of the file to read."),
    click.option("--start", type=float, metavar="S", help="Start of the time window, in s."),
    click.option("--stop", type=float, metavar="S", help="End of the time window, in s."),
    click.option(
        "--block-size",
        type=int,
        metavar="N",
        help="Samples in an FFT block. By default it follows from the bands and the aperture.",
    ),
    click.option("--conjugate", is_flag=True, help="For a CSM with the time factor exp(-jwt)."),
    click.option("--no-conjugate", is_flag=True, help="Take a doubtful fftSign as it is stated."),
    click.option(
        "--medium",
        type=click.Choice(list(MEDIA)),
        help="In water, levels are re 1 uPa. By default it follows from the speed of sound.",
    ),
    propagation,
)

method = together(
    click.option(
        "--method",
        metavar="NAME[,NAME...]",
        default="auto",
        help=f"One of {', '.join(METHODS)}. auto, the default, fits the sources; the rest read a "
        "map, as do delay-and-sum and clean-t, which work on samples and can follow a moving "
        "region. Several are compared, each with any options of its own, as in "
        "clean-sc,music:count=6.",
    ),
    click.option(
        "--steering",
        metavar="NAME[,NAME...]",
        help=f"{', '.join(STEERINGS)}. By default the one that suits the region.",
    ),
    click.option(
        "--diagonal",
        metavar="NAME[,NAME...]",
        help=f"{', '.join(DIAGONALS)}. By default the CSM's diagonal is removed, unless the method "
        "needs it.",
    ),
    click.option(
        "--shading",
        type=float,
        metavar="F",
        help="Fade the outer microphones above F Hz, so that the beam keeps its width.",
    ),
    click.option("--iterations", type=int, metavar="N", help="Of an iterative method."),
    click.option("--gain", type=float, metavar="G", help="Share of a peak taken by a CLEAN step."),
    click.option("--order", type=float, metavar="N", help="Of functional; 8 by default."),
    click.option(
        "--loading", type=float, metavar="L", help="Of capon, as a share of the mean diagonal."
    ),
    click.option(
        "--component", type=int, metavar="N", help="For eigenvalue: which, from 1 for the largest."
    ),
    click.option("--solver", type=click.Choice(SOLVERS), help="Of cmf; lasso by default."),
    click.option(
        "--sparsity", type=float, metavar="S", help="The lasso's penalty in cmf, from 0 to 0.99."
    ),
    click.option("--regularisation", type=float, metavar="R", help="Of gib; 0.05 by default."),
    click.option(
        "--model",
        metavar="DIR",
        help="Use a model from acjax train, and by default its array, region and frequency.",
    ),
    click.option("--count", type=int, metavar="N", help="Number of sources, if it is known."),
    click.option(
        "--spacing",
        type=float,
        metavar="D",
        help="Largest step of the grid in m, or in degrees for directions. By default it follows "
        "from the beam width.",
    ),
)

levels = together(
    click.option("--regions", metavar="FILE", help="Table of regions; each gets a spectrum."),
    click.option(
        "--background",
        metavar="INPUT",
        help="A recording or CSM of the same set-up without the sources, to take off.",
    ),
    click.option("--a-weighting", is_flag=True, help="Give A-weighted levels."),
    click.option("--c-weighting", is_flag=True, help="Give C-weighted levels."),
    click.option(
        "--events", is_flag=True, help="Also list clicks, knocks and rattles, in events.csv."
    ),
    click.option(
        "--reference-distance",
        type=float,
        metavar="R",
        help="Give levels at R m from each source, not at the array.",
    ),
    click.option("--per-hertz", is_flag=True, help="Give levels per hertz of bandwidth."),
    click.option("--sound-power", is_flag=True, help="Give levels as a monopole's sound power."),
    click.option(
        "--still-air", is_flag=True, help="Give the levels that there would be without the flow."
    ),
)

motion = together(
    click.option(
        "--every",
        type=float,
        metavar="SECONDS",
        help="Also follow the sources over time, into tracks.csv and animation.gif.",
    ),
    click.option(
        "--time-constant",
        type=Parsed("SECONDS|fast|slow", "0.5", lambda text: float(TIME_CONSTANTS.get(text, text))),
        help="Of the exponential average behind each update; half of --every by default.",
    ),
    click.option(
        "--trajectory",
        metavar="TABLE",
        help="Time, x, y and z of a moving origin; the region is then relative to it. auto finds "
        "the speed and timing of a straight pass along x.",
    ),
    click.option(
        "--rpm",
        type=float,
        metavar="R",
        help="Revolutions per minute of a rotor, negative for the other way round; the region "
        "then turns with it.",
    ),
    click.option(
        "--tacho",
        type=int,
        metavar="CHANNEL",
        help="The channel with a rotor's pulses, for a speed that varies.",
    ),
    click.option("--pulses", type=int, metavar="N", help="Of the tacho in one turn; 1 by default."),
    click.option(
        "--axis",
        type=Parsed("X,Y,Z[:DX,DY,DZ]", "0,0.2,1:0,0,-1", _points),
        help="A point of the rotor's axis, and its direction. By default it passes through the "
        "middle of the region, at right angles to it.",
    ),
)

# Every field of `Settings`: a command that takes these passes them on as `Settings(**given)`.
analysis = together(search, method, levels, motion, measurement)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def output(**more: Any) -> Decorator:
    """The output folder; `more` makes it required or gives its default."""
    return click.option(
        "-o", "--output", metavar="DIR", show_default=True, help="Folder for the results.", **more
    )
