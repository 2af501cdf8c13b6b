"""Learning curves of a DenseNet at one frequency, under the paper's recipe and the default."""

from pathlib import Path

import click

from acjax.cli import study_options
from acjax.papers import xu_task
from acjax.sweep import figures
from acjax.sweep.frequencies import model_name, xu_study
from acjax.training.loop import read_metrics

RECIPES = {"default": {}, "paper": xu_task.PAPER_RECIPE}
# A run has left the plateau of the empty map once its error stays under this share of it.
ESCAPED = 0.9


@click.command(help=__doc__, cls=study_options.Experiment)
@study_options.study(default_preset="cpu")
@click.option(
    "--recipe", "recipes", type=click.Choice(list(RECIPES)), multiple=True, help="Only this."
)
def main(preset: str, settings: tuple[str, ...], output: Path, recipes: tuple[str, ...]) -> None:
    study_options.start_jax()
    study, histories, rows = xu_study(output, preset, settings), {}, []
    config, empty = study.config, xu_task.empty_map_error(study.config)
    for recipe in recipes or RECIPES:
        name = model_name(config.frequency, config.count) + f"-{recipe}" * (recipe != "default")
        study.model(name, **RECIPES[recipe])
        histories[recipe] = history = read_metrics(output / name)
        stuck = [n for n, row in enumerate(history, 1) if row["mae_av"] >= ESCAPED * empty]
        escape = max(stuck, default=0) + 1
        rows.append(
            {
                "recipe": recipe,
                "epochs": len(history),
                "scenes": len(history) * config.batches_per_epoch * config.batch_size,
                "escape_epoch": escape if escape <= len(history) else "never",
                "mae_av": history[-1]["mae_av"],
                "empty_mae_av": empty,
                "cpu_seconds": history[-1]["cpu_seconds"],
            }
        )
    study.save_figure("recipes", figures.learning_curves(histories, empty))
    study.save_table("recipes", rows)


if __name__ == "__main__":
    main()
