"""`acjax simulate`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from acjax.cli import options, study_options
from acjax.cli.runtime import keep_compiled_code
from acjax.errors import InputError
from acjax.settings import Settings

MANIFEST = "simulation.json"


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
    default="3",
    show_default=True,
    help="Number of sources in a scene, or its range.",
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
    "--duration", type=study_options.Number(1e-3), help="Of a recording in s; 1 by default."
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
    place = {field.name for field in dataclasses.fields(Settings)} & set(given)
    asked = Settings(**{name: given[name] for name in place})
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

    measurement = open_measurement(None, asked, searching=True)
    array, space = measurement.array, measurement.space
    assert space is not None
    if THROUGH_THE_ARRAY in measurement.notes:
        raise InputError(f"{THROUGH_THE_ARRAY} For sources among the microphones, give --plane.")
    chosen = {k: v for k, v in given.items() if k not in (*place, "scenes") and v is not None}
    writer = SceneWriter(array, space, **chosen)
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
