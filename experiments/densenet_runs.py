"""Xu et al.: train the DenseNet NAME, and list every finished one of the folder in runs.csv.

Each run has settings of its own, so one folder holds a study of recipes. All are scored on fresh
test scenes. NAME.png is the learning curve.
"""

import json
from pathlib import Path

import click
import jax

from acjax.cli import study_options
from acjax.papers import xu_task
from acjax.papers.fixed_model import MODEL_FILE, load_model, train_model
from acjax.papers.noise_recipe import configured
from acjax.report.records import Record
from acjax.sweep import comparison, figures
from acjax.sweep.study import save_figure, save_table
from acjax.training.loop import read_metrics


def row(folder: Path, size: int) -> Record:
    """A finished run's score, its budget, and how its settings differ from the `paper` preset."""
    model, history = load_model(folder), read_metrics(folder)
    config, paper = model.config, json.loads(xu_task.preset("paper").to_json())
    scenes = comparison.fresh_scenes(config, size)
    changes = (f"{key}={value}" for key, value in config.items() if value != paper[key])
    return {
        "run": folder.name,
        "frequency_hz": config.frequency,
        **comparison.mean_error(comparison.densenet(model)(scenes.csm), scenes),
        "scored_on": f"{size} fresh test scenes",
        "parameters": sum(each.size for each in jax.tree.leaves(model.variables["params"])),
        "epochs": len(history),
        "scenes": len(history) * config.batches_per_epoch * config.batch_size,
        "cpu_seconds": history[-1]["cpu_seconds"],
        "settings": "; ".join(changes),
    }


@click.command(help=__doc__, cls=study_options.Experiment)
@click.argument("name")
@study_options.study(default_preset="paper")
@click.option("--scenes", type=click.IntRange(1, 10_000), default=1000, help="Test scenes.")
def main(name: str, preset: str, settings: tuple[str, ...], output: Path, scenes: int) -> None:
    study_options.start_jax()
    config = configured(xu_task.preset(preset), preset, settings)
    train_model(config, output / name)
    history, empty = read_metrics(output / name), xu_task.empty_map_error(config)
    save_figure(output / f"{name}.png", figures.learning_curves({name: history}, empty))
    finished = sorted(file.parent for file in output.glob(f"*/{MODEL_FILE}"))
    save_table(output / "runs.csv", [row(folder, scenes) for folder in finished])


if __name__ == "__main__":
    main()
