"""Results and progress in the terminal."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator

import click

from acjax.outcome import Analysis, Checks
from acjax.report import words
from acjax.report.event_table import event_rows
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


def placed_listing(rows: list[Record], first: dict[str, str], levels: dict[str, str]) -> Listing:
    """Rows of a file: the columns `first`, the place, then the `levels`, each by title and key."""
    place = {f"{axis} [m]": (f"{axis}_m", "z.3f") for axis in "xyz"}
    if any(row["x_m"] is None for row in rows):
        place = {
            f"{name.title()} [°]": (f"{name}_deg", "z.1f") for name in ("azimuth", "elevation")
        }
    columns = {title: (key, ".4f" * (key == "time_s")) for title, key in first.items()} | place
    columns |= {title: (key, "z.1f") for title, key in levels.items()} | {
        "Unit": ("level_unit", "")
    }
    cells = [
        ["" if row[key] is None else format(row[key], form) for key, form in columns.values()]
        for row in rows
    ]
    return Listing(list(columns), cells)


def show_findings(checks: Checks, *listings: Listing) -> None:
    """Prints what the flags in `listings` mean, the faulty channels and the notes."""
    lines = [f"{flag}: {meaning}." for flag, meaning in words.legend(*listings).items()]
    for line in ["", *lines] * bool(lines) + ["", *(notes := words.warnings(checks))] * bool(notes):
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
        first = {"Event": "event", "Time [s]": "time_s", "Hits": "hits"}
        levels = {"Peak": "peak_db", "Exposure": "exposure_db"}
        show_listing(placed_listing(events, first, levels))
    elif analysis.checks.settings.events:
        say()
        say("No event was found.")
    show_findings(analysis.checks, sources, regions)
