"""`acjax train`."""

from pathlib import Path
from typing import Any

import click

from acjax.cli import study_options
from acjax.settings import Settings

CELLS_A_SIDE = 15


@click.command("train")
@click.argument("model", type=click.Choice(["densenet", "mlp"]))
@study_options.place
@click.option("--frequency", type=float, required=True, metavar="F", help="In Hz.")
@click.option(
    "--spacing",
    type=float,
    metavar="D",
    help=f"Largest step in m of a DenseNet's map; by default it has {CELLS_A_SIDE} cells a side.",
)
@click.option(
    "--scenes",
    type=click.Choice(["incoherent", "coherent"]),
    default="incoherent",
    show_default=True,
    help="Independent sources and an imperfect array, as in most measurements, or the papers' "
    "single snapshot of sources in phase.",
)
@study_options.study(default_preset="cpu")
def command(
    model: str, scenes: str, preset: str, settings: tuple[str, ...], output: Path, **given: Any
) -> None:
    """Train a network of Xu et al. or of Castellini et al. for one array, frequency and region.

    densenet maps one to six sources; mlp places exactly three. Run again, the command goes on where
    it stopped. acjax locate --model DIR uses the result.

    \b
    acjax train densenet --array mics.csv --frequency 2000 --distance 1 \\
        --area -0.5:0.5,-0.5:0.5 -o model
    """
    asked = Settings(**given)
    longest = max(high - low for low, high in given["area"])
    grid = asked.grid(asked.spacing or longest / (CELLS_A_SIDE - 1))
    study_options.start_jax()
    from acjax.cli import terminal
    from acjax.measuring.measurement import open_measurement
    from acjax.papers.fixed_model import train_model
    from acjax.papers.monopoles import Setup
    from acjax.papers.own_array import own_config
    from acjax.training.loop import read_metrics

    array = open_measurement(None, asked).array
    setup = Setup(
        array.mics + array.centroid, grid, given["frequency"], float(array.speed_of_sound)
    )
    coherent = scenes == "coherent"
    config = own_config(model, setup, preset=preset, coherent=coherent, settings=settings)
    train_model(config, output)
    for row in read_metrics(output)[-1:]:
        terminal.show_terms({name: f"{value:.6g}" for name, value in row.items()})
    terminal.say(f"The model is in {output}")
