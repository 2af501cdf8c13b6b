"""The options that `acjax train`, `acjax sweep` and the experiments share."""

from functools import reduce
from pathlib import Path
from typing import Any

import click

from acjax.cli import options
from acjax.errors import InputError

PRESETS = ("smoke", "cpu", "paper")


def study(default_preset: str) -> options.Decorator:
    """--preset, --set and --output."""
    shared = (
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
    return lambda command: reduce(lambda inner, option: option(inner), reversed(shared), command)


scenes = click.option(
    "--scenes",
    type=click.IntRange(1, 10_000),
    help="Test scenes for each entry of a table. By default 4, 200 or 1,000, by preset.",
)


class Experiment(click.Command):
    """A command outside the `acjax` group that refuses bad input as those inside it do."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
            ctx.exit(2)
