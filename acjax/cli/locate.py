"""`acjax locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options
from acjax.cli.campaign import campaign_options, figure_style, run_campaign
from acjax.cli.photo import photo_options, take_photo
from acjax.cli.runtime import keep_compiled_code
from acjax.errors import InputError
from acjax.settings import Settings

if TYPE_CHECKING:
    from acjax.report.band_figures import Figures
    from acjax.report.photo import Photo


@click.command("locate")
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@options.output(required=True)
@options.analysis
@campaign_options
@photo_options
@options.as_json
def command(
    inputs: tuple[str, ...],
    output: str,
    as_json: bool,
    runs: str | None,
    power_law: str | None,
    **given: Any,
) -> int:
    """List the sources in recordings or CSMs, and write maps and a report.

    INPUT is a WAV, FLAC, HDF5, NumPy, MATLAB, TDMS, UFF, CSV or raw PCM file, or one mono file
    per channel. Several recordings each get a subfolder, and a line in summary.csv. With
    --runs, the table names the inputs.

    \b
    acjax locate take.wav --array uma16 -o results
    acjax locate run.wav --array mics.csv --distance 1 \\
        --area -0.5:0.5,-0.5:0.5 --bands 1000:8000 -o results
    """
    figures = figure_style(given.pop("figures"), given.pop("colour_range"))
    picture = take_photo(given)
    if runs is not None:
        return run_campaign(runs, inputs, given, output, power_law, figures, picture, as_json)
    if not inputs:
        raise click.UsageError("Missing argument 'INPUT...'.")
    if power_law is not None:
        raise click.UsageError("--power-law needs --runs as well.")
    settings = Settings(**given)
    settings.require_job()
    return run(inputs, settings, output, picture=picture, figures=figures, as_json=as_json)


def run(
    inputs: tuple[str, ...],
    settings: Settings,
    output: str,
    *,
    picture: "Photo | None" = None,
    figures: "Figures | None" = None,
    as_json: bool = False,
) -> int:
    """Does the work, and returns the exit status: 1 if some inputs of several were refused."""
    from acjax import io, report
    from acjax.cli import terminal
    from acjax.report.outputs import TIMELINE_NAMES, check_output

    jobs = io.group_inputs(inputs)
    if settings.compares:
        if figures:
            raise click.UsageError("--figures and --colour-range are for one method at a time.")
        return _compare(jobs, settings, output, picture, as_json)
    if len(jobs) == 1:
        check_output(output, settings)
    with terminal.progress() as progress:
        keep_compiled_code()
        if len(jobs) == 1:
            from acjax.runs.analyse import analyse

            analysis = analyse(jobs[0], settings, progress=progress)
            progress("Writing", 1.0)
            record = report.save(analysis, output, photo=picture, figures=figures)
        else:
            record = report.save_batch(
                jobs, settings, output, photo=picture, figures=figures, progress=progress
            )
    errors = [row["error"] for row in record.get("summary", ()) if row["error"]]
    if as_json:
        terminal.show_json(record)
    elif len(jobs) == 1:
        terminal.show_analysis(analysis)
        terminal.say()
        if analysis.timeline:
            tracks, animation = (Path(output, name) for name in TIMELINE_NAMES)
            terminal.say(f"That is the whole recording's average. Over time: {tracks}, {animation}")
        terminal.say(f"The report is {Path(output, 'report.html')}")
    else:
        place: tuple[str, ...] = ("x_m", "y_m", "z_m")
        if any(run["grid"].get("kind") == "directions" for run in record["runs"].values()):
            place = ("azimuth_deg", "elevation_deg")
        terminal.show_summary(record["summary"], "input", place)
        terminal.say(f"The summary is {Path(output, 'summary.csv')}")
    return terminal.show_refusals(errors)


def _compare(jobs: list[Any], settings: Settings, output: str, photo: Any, as_json: bool) -> int:
    from acjax.cli import terminal
    from acjax.report import comparison, words
    from acjax.runs.compare import compare, variants

    if len(jobs) > 1:
        raise InputError("Methods are compared on one recording. Give one input, or one method.")
    comparison.check_comparison_output(output, variants(settings))
    with terminal.progress() as progress:
        keep_compiled_code()
        analyses = compare(jobs[0], settings, progress=progress)
        progress("Writing", 1.0)
        record = comparison.save_comparison(analyses, output, photo=photo)
    if as_json:
        terminal.show_json(record)
        return 0
    terminal.show_terms(words.facts(next(iter(analyses.values())).checks))
    terminal.show_listing(table := comparison.listing(analyses))
    legend = [f"{flag}: {meaning}." for flag, meaning in words.legend(table).items()]
    for line in ["", *legend, *comparison.findings(analyses)]:
        terminal.say(line)
    terminal.say(f"The comparison is {Path(output, 'report.html')}")
    return 0
