"""Results and progress in the terminal."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence

import click

from acjax.outcome import Analysis, Checks
from acjax.report import words
from acjax.report.event_table import event_listing, event_rows
from acjax.report.records import Record
from acjax.report.words import Listing

MOST_ROWS = 60


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Shows a bar while standard error is a terminal, and leaves nothing behind."""
    if not sys.stderr.isatty():
        yield lambda step, done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1.001)
        yield lambda step, done: bar.update(task, description=step, completed=done)


def say(text: str = "") -> None:
    """Prints a line, in which control characters from the user's files do nothing."""
    line = "".join(character if character.isprintable() else "?" for character in text)
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "replace").decode(encoding))


def show_json(record: Record) -> None:
    """Prints a record for scripts."""
    click.echo(json.dumps(record, indent=1))


def show_terms(terms: dict[str, str]) -> None:
    """Prints each term beside its text."""
    width = max(map(len, terms), default=0)
    for term, text in terms.items():
        say(f"{term:{width}}  {text}")


def show_listing(listing: Listing) -> None:
    """Prints a table after a blank line; the first and last column are set to the left."""
    rows = [listing.titles, *listing.rows[:MOST_ROWS]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say()
    for first, *middle, last in rows:
        cells = map(str.rjust, middle, widths[1:])
        say("  ".join([first.ljust(widths[0]), *cells, last]).rstrip())
    if len(listing.rows) > MOST_ROWS:
        say(f"... and {len(listing.rows) - MOST_ROWS:,} more rows, which the files hold.")


def show_records(rows: list[Record], columns: Sequence[str]) -> None:
    """Prints these columns of a file's rows as they are, between blank lines."""
    cells = [["" if row[key] is None else str(row[key]) for key in columns] for row in rows]
    show_listing(Listing(columns, cells))
    say()


def show_summary(summary: list[Record], name: str, place: Sequence[str] = ()) -> None:
    """Prints the rows of summary.csv by their column `name`, with the columns of a `place`."""
    say(f"The strongest source of each {name}, with its level over all bands:")
    rows = [row | {"flags": "refused"} if row["error"] else row for row in summary]
    show_records(rows, (name, "sources", *place, "level_db", "level_unit", "left_out", "flags"))


def show_refusals(errors: list[str]) -> int:
    """Prints why some inputs of several were refused, and returns the exit status."""
    for error in errors:
        click.echo(f"acjax: {error}", err=True)
    return int(bool(errors))


def show_findings(checks: Checks, *listings: Listing) -> None:
    """Prints what the flags in `listings` mean, the faulty channels and the notes."""
    lines = [f"{flag}: {meaning}." for flag, meaning in words.legend(*listings).items()]
    for paragraph in filter(None, (lines, words.warnings(checks))):
        for line in ("", *paragraph):
            say(line)


def show_analysis(analysis: Analysis) -> None:
    """Prints what was read, the sources, the regions and the findings."""
    show_terms(words.facts(analysis.checks) | words.grid_facts(analysis))
    sources, regions = words.source_listing(analysis), words.region_listing(analysis)
    if not sources.rows:
        say()
        say("No source was found.")
    for listing in (sources, regions):
        if listing.rows:
            show_listing(listing)
    if events := event_rows(analysis):
        show_listing(event_listing(events, {"Unit": "level_unit"}))
    elif analysis.checks.settings.events:
        say()
        say("No event was found.")
    show_findings(analysis.checks, sources, regions)
