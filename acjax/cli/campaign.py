"""The options of `acjax locate` for campaigns and for figures, and the run of a campaign."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options
from acjax.cli.runtime import keep_compiled_code
from acjax.settings import flag

if TYPE_CHECKING:
    from acjax.campaign.table import Campaign
    from acjax.report.band_figures import Figures
    from acjax.report.photo import Photo
    from acjax.report.records import Record


def _levels(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(":"))
    return low, high


campaign_options = options.together(
    click.option(
        "--runs",
        metavar="TABLE",
        help="A row for each recording, with its own options, background and labels.",
    ),
    click.option(
        "--power-law",
        metavar="LABEL",
        help="With --runs: fit each region's level with a power of this column, such as speed.",
    ),
    click.option(
        "--figures",
        type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
        help="Also draw a map of each band, and the spectra, in this format.",
    ),
    click.option(
        "--colour-range",
        type=options.Parsed("LOW:HIGH", "40:60", _levels),
        help="The levels in dB at the ends of the colours of all those maps.",
    ),
)


def figure_style(format: str | None, colour_range: tuple[float, float] | None) -> Figures | None:
    """What --figures and --colour-range ask for; the second alone gives PNG."""
    if format is None and colour_range is None:
        return None
    from acjax.report.band_figures import Figures

    return Figures(format or "png", colour_range)


def run_campaign(
    table: str,
    inputs: tuple[str, ...],
    given: dict[str, Any],
    output: str,
    power_law: str | None,
    figures: Figures | None,
    photo: Photo | None,
    as_json: bool,
) -> int:
    """Does the work, and returns the exit status: 1 if some runs were refused."""
    from acjax.campaign import save_campaign
    from acjax.campaign.table import read_runs
    from acjax.cli import terminal

    context = click.get_current_context()
    parsers = {name: partial(options.read_option, context, name) for name in given}
    campaign = read_runs(table, given, parsers, inputs)
    with terminal.progress() as progress:
        keep_compiled_code()
        record = save_campaign(
            campaign.runs,
            output,
            power_law=power_law,
            figures=figures,
            photo=photo,
            progress=progress,
        )
    if as_json:
        terminal.show_json(record)
    else:
        _show(campaign, record, Path(output))
    return terminal.show_refusals(
        [f"{row['run']}: {row['error']}" for row in record["summary"] if row["error"]]
    )


def _show(campaign: Campaign, record: Record, output: Path) -> None:
    from acjax.cli import terminal

    keys = [key for _, key in campaign.columns if key not in ("", "file", "run", "reference")]
    labels = [title for title, key in campaign.columns if not key]
    terminal.say(f"The table sets {', '.join(map(flag, keys)) or 'no option'}.")
    if labels:
        terminal.say(f"Its labels, which change nothing, are {', '.join(labels)}.")
    terminal.show_summary(record["summary"], "run")
    if record["power_law"]:
        columns = "region", "condition", "exponent", "exponent_std", "runs"
        terminal.show_records(record["power_law"], columns)
    for note in record["notes"]:
        terminal.say(note)
    tables = [name for name in record["files"] if name.endswith(".csv")]
    terminal.say(f"The tables of all runs are in {output}: {', '.join(tables)}")
    terminal.say(f"The report is {output / 'report.html'}")
