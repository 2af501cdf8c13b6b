"""`acjax listen`."""

from pathlib import Path
from typing import Any

import click

from acjax.cli import options
from acjax.cli.photo import photo_options, take_photo
from acjax.cli.runtime import keep_compiled_code
from acjax.errors import InputError
from acjax.settings import Settings


def _angles(text: str) -> tuple[float, float]:
    azimuth, elevation = text.split(",") if "," in text else (text, "0")
    return float(azimuth), float(elevation)


@click.command("listen")
@click.argument("inputs", metavar="INPUT", nargs=-1, required=True)
@options.output(required=True)
@click.option(
    "--at",
    type=options.POINT,
    multiple=True,
    help="Listen to this point, in m, and not to the sources found. Repeat it for more.",
)
@click.option(
    "--towards",
    type=options.Parsed("AZ[,EL]", "45,20", _angles),
    multiple=True,
    help="The same for a direction, in degrees.",
)
@options.analysis
@photo_options
@options.as_json
def command(
    inputs: tuple[str, ...],
    output: str,
    at: tuple[tuple[float, ...], ...],
    towards: tuple[tuple[float, ...], ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Write the sound of each source in a recording: source1.wav, source2.wav and so on.

    Each is the source as the centre of the array would hear it alone, at its true level. The
    options are those of acjax locate, whose files are written too. With --every, each track gets
    a file as well.

    \b
    acjax listen meeting.wav --array mics.csv -o voices
    acjax listen run.wav --array mics.csv --at 0.2,0,1 -o bearing
    """
    photo = take_photo(given)
    settings = Settings(**given)
    settings.require_job()
    from acjax import io
    from acjax.cli import terminal

    if len(jobs := io.group_inputs(inputs)) > 1:
        raise InputError("Listen to one recording at a time: a file, or one mono file per channel.")
    from acjax.listening.listen import source_names
    from acjax.report import audio_files, words
    from acjax.report.folder import check_folder
    from acjax.report.outputs import RUN_MANIFEST, result_names

    # A point's number is not a source's, so the tables of the sources would mislead beside it.
    chosen = len(at) + len(towards)
    names = [audio_files.TABLE, *(f"{name}.wav" for name in source_names(max(chosen, 1)))]
    check_folder(output, RUN_MANIFEST, names + ([] if chosen else result_names(settings)))
    with terminal.progress() as progress:
        keep_compiled_code()
        from acjax.runs.listen import listen

        heard = listen(jobs[0], settings, at=at, towards=towards, progress=progress)
        record = audio_files.save_listening(
            heard, output, with_analysis=not chosen, photo=photo, progress=progress
        )
    if as_json:
        terminal.show_json(record)
        return
    facts = words.facts(heard.checks)
    terminal.show_terms({term: text for term, text in facts.items() if term != "Averages"})
    if rows := record["signals"]:
        levels = {"Level": "level_db", "Peak": "peak_db", "Unit": "level_unit"}
        terminal.show_listing(words.placed_listing(rows, {"File": "file"}, levels))
    terminal.show_findings(heard.checks)
    unit = "Pa" if heard.checks.calibrated else "the input's full scale"
    ending = f"The signals are in {Path(output)}, as floating-point samples in {unit}."
    for line in (
        "",
        *record["signal_notes"],
        ending if rows else "No source was found. Give --at a point.",
    ):
        terminal.say(line)
