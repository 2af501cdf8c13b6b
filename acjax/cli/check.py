"""`acjax check`."""

from pathlib import Path
from typing import Any

import click

from acjax.cli import options
from acjax.cli.runtime import keep_compiled_code
from acjax.errors import InputError
from acjax.settings import Settings


@click.command("check")
@click.argument("inputs", metavar="[INPUT...]", nargs=-1)
@options.search
@options.output(default="acjax-check")
@options.measurement
@options.as_json
def command(inputs: tuple[str, ...], output: str, as_json: bool, **given: Any) -> None:
    """Check a recording's channels and what the array resolves, and draw the array.

    With a region (--distance and --area, --plane, --directions or --surface) it gives the beam
    width, the side-lobe level and the usable band there. Without INPUT it checks the array alone.
    """
    settings = Settings(**given)
    if not inputs and settings.array is None:
        raise InputError("Give a recording to check, or an --array, or both.")
    from acjax import report
    from acjax.cli import terminal
    from acjax.report import words

    with terminal.progress() as progress:
        keep_compiled_code()
        from acjax.measuring.inspection import check

        checks = check(inputs or None, settings, progress=progress)
        record = report.save_checks(checks, output)
    if as_json:
        terminal.show_json(record)
        return
    sound = {"Channels": "no fault found"} if inputs and not checks.faults else {}
    terminal.show_terms(words.facts(checks) | sound)
    listings = [] if checks.resolution is None else [words.band_listing(checks)]
    for listing in listings:
        terminal.show_listing(listing)
    terminal.show_findings(checks, *listings)
    terminal.say()
    terminal.say(f"The array is drawn in {Path(output, 'array.png')}")
