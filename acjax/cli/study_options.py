"""The options that `acjax train`, `sweep` and `simulate` and the experiments share."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from acjax.cli import options
from acjax.cli.runtime import keep_compiled_code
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


def _cluster(text: str) -> dict[str, Any]:
    """The arguments of `jax.distributed.initialize`."""
    if text == "slurm":
        if "SLURM_STEP_NODELIST" not in os.environ:
            raise click.BadParameter("slurm is for a command that srun has started.")
        return {"cluster_detection_method": "slurm"}
    parts = re.fullmatch(r"(\d+)/(\d+)@(.+:(\d+))", text)
    if not parts or int(parts[1]) >= int(parts[2]) or not 0 < int(parts[4]) < 2**16:
        raise ValueError
    return {
        "process_id": int(parts[1]),
        "num_processes": int(parts[2]),
        "coordinator_address": parts[3],
        # JAX's own default listens on every network of the host.
        "coordinator_bind_address": parts[3],
        "cluster_detection_method": "deactivate",
    }


cluster = click.option(
    "--cluster",
    type=options.Parsed("slurm|RANK/COUNT@HOST:PORT", "0/2@10.0.0.1:7000, ranks from 0", _cluster),
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(cluster=value),
    help="Share each batch with other processes that run the same command. HOST is that of rank 0.",
)


def start_jax() -> None:
    """Once the options are checked: keep compiled code, and join the --cluster if one is named."""
    import jax

    keep_compiled_code()
    if arguments := click.get_current_context().meta.get("cluster"):
        jax.distributed.initialize(**arguments)


def study(default_preset: str, presets: Iterable[str] = PRESETS) -> options.Decorator:
    """--preset, --set, --cluster and --output."""
    return options.together(
        click.option(
            "--preset",
            type=click.Choice(list(presets)),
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
        cluster,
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
