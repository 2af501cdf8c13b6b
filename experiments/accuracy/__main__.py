"""Measure the tables of docs/accuracy.md: `python -m experiments.accuracy [STUDY]...`."""

import benchmarks.acoular_peer  # noqa: F401  # isort: skip  (before NumPy, for Acoular's threads)

from pathlib import Path

import click

from benchmarks.timing import publish, table_row
from experiments.accuracy import papers, real_sources, rooms, unknown_count

DOCS = Path(__file__).parents[2] / "docs"
STUDIES = {
    study.__name__: study
    for study in (
        real_sources.real,
        rooms.rooms,
        unknown_count.network,
        unknown_count.unknown,
        unknown_count.bound,
        unknown_count.weak,
        unknown_count.parts,
        papers.xu,
        papers.castellini,
        papers.castellini_coherent,
    )
}


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Choice(list(STUDIES)))
@click.option(
    "--scenes", default=1000, show_default=True, type=click.IntRange(5), help="Scenes in a row."
)
@click.option("--write", is_flag=True, help="Replace the tables in the docs.")
def main(studies: tuple[str, ...], scenes: int, write: bool) -> None:
    for name in studies or STUDIES:
        lines = []
        for row in STUDIES[name](scenes):
            lines.append(table_row(row))
            if len(lines) == 1:
                lines.append(table_row(["---"] * len(row)))
            click.echo(table_row(row))
        if write:
            publish(name, lines, DOCS / ("xu.md" if name == "xu" else "accuracy.md"))


if __name__ == "__main__":
    main()
