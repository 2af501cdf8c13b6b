"""`acjax sweep`."""

from pathlib import Path

import click

from acjax.cli import study_options


@click.command("sweep", cls=study_options.Experiment)
@study_options.study(default_preset="cpu")
@click.option(
    "--frequency",
    "frequencies",
    type=study_options.Number(1, 1e7),
    multiple=True,
    metavar="F",
    help="A frequency in Hz; may be repeated. By default the paper's twelve, or two for smoke.",
)
@study_options.scenes
def command(
    preset: str,
    settings: tuple[str, ...],
    output: Path,
    frequencies: tuple[float, ...],
    scenes: int | None,
) -> None:
    """Train a DenseNet for each frequency of Xu et al., and score it beside the other methods.

    Writes results.csv and the paper's Figs. 4, 5 and 6. Run again, it goes on where it stopped.
    """
    study_options.start_jax()
    from acjax.papers.xu_scenes import FREQUENCIES
    from acjax.sweep.comparison import TEST_SCENES
    from acjax.sweep.frequencies import SMOKE_FREQUENCIES, sweep, xu_study

    default = SMOKE_FREQUENCIES if preset == "smoke" else FREQUENCIES
    sweep(xu_study(output, preset, settings), frequencies or default, scenes or TEST_SCENES[preset])
