"""The options that `acjax train`, `sweep` and `simulate` and the experiments share."""

import math
from pathlib import Path
from typing import Any

import click

from acjax.cli import options
from acjax.errors import InputError

PRESETS = ("smoke", "cpu", "paper")


class Number(click.FloatRange):
    """A range that also refuses NaN, which compares as inside every range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number.", param, ctx)
        return number


def _counts(text: str) -> tuple[int, int]:
    fewest, most = map(int, text.split(":") if ":" in text else (text, text))
    if not 1 <= fewest <= most <= 100:
        raise ValueError
    return fewest, most


COUNTS = options.Parsed("N[:N1]", "3 or 1:6, from 1 to 100", _counts)

place = options.together(
    click.option("--array", metavar="FILE|PRESET", required=True, help="As for locate."),
    click.option("--array-unit", metavar="m|cm|mm|in", help="As for locate."),
    click.option(
        "--distance", type=float, metavar="Z", required=True, help="z of the sources in m."
    ),
    click.option("--area", type=options.AREA, required=True, help="Their x and y in m."),
    click.option("--speed-of-sound", type=float, metavar="C", help="As for locate."),
    click.option("--temperature", type=float, metavar="T", help="As for locate."),
)

scenes = click.option(
    "--scenes",
    type=click.IntRange(1, 10_000),
    help="Test scenes for each entry of a table. By default 4, 200 or 1,000, by preset.",
)


def study(default_preset: str) -> options.Decorator:
    """--preset, --set and --output."""
    return options.together(
        click.option(
            "--preset",
            type=click.Choice(PRESETS),
            default=default_preset,
            show_default=True,
            help="smoke only shows that it runs; cpu is reduced; paper is the full size.",
        ),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="KEY=VALUE",
            help="Change a setting of the preset, as in --set epochs=20.",
        ),
        options.output(required=True, type=click.Path(path_type=Path)),
    )


class Experiment(click.Command):
    """A command that refuses bad input in the same way outside the `acjax` group as inside it."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"acjax: {error}", err=True)
            ctx.exit(2)
