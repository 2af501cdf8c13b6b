"""`acjax simulate`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options, study_options
from acjax.cli.runtime import keep_compiled_code
from acjax.errors import InputError
from acjax.settings import Settings

if TYPE_CHECKING:
    from acjax.measuring.scene_sounds import Sounds
    from acjax.spaces.space import Space

MANIFEST = "simulation.json"
# The options that only a recording can have.
_OF_SOUNDS = ("trajectory", "rpm", "kind", "along", "length", "signal")


def _numbers(text: str, *counts: int) -> tuple[float, ...]:
    values = tuple(map(float, text.split(",")))
    if len(values) not in counts or not all(abs(value) <= 1e6 for value in values):
        raise ValueError
    return values


@click.command("simulate")
@click.option("--array", metavar="FILE|PRESET", required=True, help="As for locate.")
@click.option("--array-unit", metavar="m|cm|mm|in", help="As for locate.")
@options.region
@options.propagation
@click.option(
    "--frequency",
    "frequencies",
    type=study_options.Number(1, 1e7),
    multiple=True,
    metavar="F",
    help="Write CSMs at F Hz, which may be repeated, instead of recordings of white noise.",
)
@click.option("--scenes", type=click.IntRange(1, 100_000), default=1, show_default=True)
@click.option(
    "--sources",
    type=study_options.COUNTS,
    help="Number of sources in a scene, or its range; 3 by default, or one for each --signal.",
)
@click.option(
    "--source",
    "placed",
    type=options.Parsed("X,Y,Z[,DB]", "0.2,0,1,74", lambda text: _numbers(text, 3, 4)),
    multiple=True,
    help="A source's place and level, in place of random ones. It may be repeated.",
)
@click.option(
    "--signal",
    metavar="FILE",
    multiple=True,
    help="A recording for the next source to play, in place of white noise. It may be repeated.",
)
@click.option("--kind", type=click.Choice(["monopole", "dipole", "line"]), help="Of every source.")
@click.option(
    "--along",
    type=options.Parsed("DX,DY,DZ", "0,1,0", lambda text: _numbers(text, 3)),
    help="The direction of each dipole or line; by default a random one.",
)
@click.option(
    "--length", type=study_options.Number(1e-3, 1e3), help="Of a line in m; 0.5 by default."
)
@click.option(
    "--trajectory", metavar="TABLE", help="The sources follow it, as for locate; levels are at 1 m."
)
@click.option("--rpm", type=float, metavar="R", help="The sources turn, as for locate.")
@click.option(
    "--axis",
    type=options.Parsed(
        "X,Y,Z[:DX,DY,DZ]", "0,0.2,1", lambda text: tuple(_numbers(p, 3) for p in text.split(":"))
    ),
    help="As for locate.",
)
@click.option(
    "--level",
    type=study_options.Number(-50, 200),
    default=80.0,
    show_default=True,
    help="Of the strongest source in dB at the array's centre: up to Nyquist, or in each CSM.",
)
@click.option(
    "--range",
    "range_db",
    type=study_options.Number(0, 100),
    default=10.0,
    show_default=True,
    help="The others lie up to this many dB below it.",
)
@click.option(
    "--snr",
    type=study_options.Number(-60, 200),
    default=20.0,
    show_default=True,
    help="The sum of the sources over each microphone's noise, in dB.",
)
@click.option("--coherent", is_flag=True, help="One signal, in phase at the array's centre.")
@click.option(
    "--snapshots", type=click.IntRange(1, 10**9), help="Averages in a CSM; 200 by default."
)
@click.option(
    "--duration",
    type=study_options.Number(1e-3),
    help="Of a recording in s; by default 1, or that of the longest --signal.",
)
@click.option("--sample-rate", type=click.IntRange(1000, 10**7), help="In Hz; 48,000 by default.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@options.output(required=True)
def command(output: str, **given: Any) -> None:
    """Write random scenes as WAV files in Pa, or as CSMs, with truth.csv and array.csv.

    The sources lie anywhere in the region. With no region, they are far away in any direction.

    \b
    acjax simulate --array vogel64 --distance 1 --area -0.5:0.5,-0.5:0.5 -o scenes
    """
    place = {field.name for field in dataclasses.fields(Settings)} & set(given) - {"sample_rate"}
    asked = Settings(**{name: given[name] for name in place - {"trajectory"}})
    _check_sounds(given)
    is_csm = bool(given["frequencies"])
    if is_csm and (given["duration"] or given["sample_rate"]):
        raise InputError("--duration and --sample-rate are for recordings; --frequency gives CSMs.")
    if given["snapshots"] and not is_csm:
        raise InputError("--snapshots is for CSMs. Give --frequency as well.")
    keep_compiled_code()
    from acjax import io
    from acjax.cli import terminal
    from acjax.measuring.measurement import open_measurement
    from acjax.measuring.scene_files import SceneWriter
    from acjax.measuring.search_space import THROUGH_THE_ARRAY
    from acjax.report.folder import check_folder, publishing, write_manifest
    from acjax.report.records import plain, write_csv
    from acjax.spaces.directions import Directions

    # Sources that are placed need no region, and a shear layer would refuse the default one.
    measurement = open_measurement(None, asked, searching=not given["placed"])
    array, space = measurement.array, measurement.space or Directions()
    if THROUGH_THE_ARRAY in measurement.notes and not given["trajectory"]:
        raise InputError(f"{THROUGH_THE_ARRAY} For sources among the microphones, give --plane.")
    others = (*place, *_OF_SOUNDS, "scenes")
    chosen = {k: v for k, v in given.items() if k not in others and v is not None}
    rate = chosen.setdefault("sample_rate", SceneWriter.sample_rate)
    sounds = _sounds(given, asked, space, rate) if any(map(given.get, _OF_SOUNDS)) else None
    if sounds and sounds.signals:
        chosen.setdefault("duration", max(map(len, sounds.signals)) / rate)
    count = len(given["placed"] or given["signal"]) or 3
    given["sources"] = chosen.setdefault("sources", (count, count))
    writer = SceneWriter(array, space, sounds=sounds, **chosen)
    digits, truth = len(str(given["scenes"])), []
    names = [f"scene{n + 1:0{digits}}{writer.suffix}" for n in range(given["scenes"])]
    check_folder(output, MANIFEST, [*names, "array.csv", "truth.csv"])
    with terminal.progress() as progress, publishing(output, MANIFEST) as staging:
        for number, name in enumerate(names):
            progress("Simulating", number / len(names))
            for source, row in enumerate(writer.write(staging / name, number), 1):
                truth.append({"file": name, "source": source, **row})
        io.write_geometry(staging / "array.csv", array.mics + array.centroid)
        write_csv(staging / "truth.csv", tuple(truth[0]), truth)
        write_manifest(staging, MANIFEST, {"settings": plain(given)})
    terminal.say(f"Wrote {len(names):,} scene(s); the sources are in {Path(output, 'truth.csv')}")
    if not is_csm:
        terminal.say("The samples are in Pa: give acjax locate --calibration 1.")


def _check_sounds(given: dict[str, Any]) -> None:
    for first, second in (
        *(("frequencies", name) for name in _OF_SOUNDS),
        ("trajectory", "rpm"),
        ("placed", "sources"),
    ):
        if given[first] and given[second]:
            name = {"frequencies": "frequency", "placed": "source"}.get(first, first)
            raise InputError(f"Give --{name} or --{second}, not both.")
    for name, kinds in (("along", ("dipole", "line")), ("length", ("line",))):
        if given[name] and given["kind"] not in kinds:
            raise InputError(f"--{name} is for --kind {' or '.join(kinds)}.")
    if len(given["placed"]) > 100 or any(not -50 <= (*row, 0)[3] <= 200 for row in given["placed"]):
        raise InputError("Give --source at most 100 times, with levels from -50 to 200 dB.")
    most = len(given["placed"]) or (given["sources"] or (0, 100))[1]
    if len(given["signal"]) > most:
        raise InputError(f"There are {len(given['signal'])} signals for {most} source(s).")


def _sounds(given: dict[str, Any], asked: Settings, space: "Space", rate: int) -> "Sounds":
    from acjax.io.trajectory import read_trajectory
    from acjax.measuring.scene_sounds import Sounds, read_signal
    from acjax.moving.course import rotor_of
    from acjax.physics.motion import Motion
    from acjax.spaces.grid import Grid

    motion = Motion.along(read_trajectory(given["trajectory"])) if given["trajectory"] else None
    in_metres = asked.names_region and asked.directions is None
    if (motion or asked.rpm) and not (in_metres or given["placed"]):
        raise InputError("Sources that move need a region in metres, or each its --source.")
    if asked.rpm:
        # Without a region, the axis is z.
        motion = rotor_of(asked, space if in_metres else Grid((-1, 1), (-1, 1), 0, (2, 2)))
    shape = {name: given[name] for name in ("kind", "along", "length") if given[name]}
    return Sounds(motion, signals=[read_signal(path, rate) for path in given["signal"]], **shape)
