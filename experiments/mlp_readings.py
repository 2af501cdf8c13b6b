"""Castellini et al.: short runs on readings of what the paper leaves open, and readings.csv.

The table has a row for each reading that is finished in the folder, scored on validation scenes.
"""

from pathlib import Path
from typing import Any

import click

from acjax.cli import study_options
from acjax.papers import castellini_task as task
from acjax.papers.castellini_scenes import QUANTITIES, statistics
from acjax.papers.fixed_model import MODEL_FILE, load_model, train_model
from acjax.report.records import Record
from acjax.sweep.study import save_table
from acjax.training import override
from acjax.training.loop import read_metrics

# A network of this width costs nothing and learns nothing, so its figures are left out.
UNUSED = 1
# The number, in `NETWORKS`, of the network that gives each of `QUANTITIES`.
NETWORK_OF = (0, 0, 1, 1, 2, 3, 3, 4)
FURTHER = (48, 32, 32, 32, 32)


def only(*first_widths: int) -> dict[str, Any]:
    """The settings for networks that begin this wide."""
    widths = tuple((UNUSED,) if width == UNUSED else FURTHER for width in first_widths)
    return {"first_widths": first_widths, "widths": widths}


# What makes level 2 easier makes the ranks harder to tell, so a short run trains position 1 too.
SHORT = {"scenes": 200_000, "batch_size": 2000, "epochs": 8} | only(32, UNUSED, 96, UNUSED, UNUSED)
AMPLITUDES = {"strengths": "amplitudes", "modulus": True}
KNOWN = AMPLITUDES | {"known_strength": True}
# Each reading's changes to the preset `paper`.
READINGS: dict[str, dict[str, Any]] = {
    "short": SHORT,
    "glorot": SHORT | {"initial_weights": "glorot", "target_scale": 1.0},
    "1m": SHORT | {"z": 1.0, "components": 288},
    "3m": SHORT | {"z": 3.0, "components": 64},
    "two-levels": SHORT | {"strengths": "two-levels"},
    "powers": SHORT | {"strengths": "powers"},
    "amplitudes": SHORT | AMPLITUDES,
    "paper": {},
    "known-strength": KNOWN
    | only(UNUSED, UNUSED, 96, UNUSED, UNUSED)
    | {"z": 2.0, "components": 104},
}
SHOWN = ("z", "strengths", "modulus", "known_strength", "initial_weights", "target_scale")
BUDGET = ("scenes", "batch_size", "epochs", "components")


def row(folder: Path) -> Record:
    """A finished run's reading, budget, and standard deviations on its whole validation inputs."""
    model = load_model(folder)
    config = model.config
    std = statistics(*task.scorer(config, model.variables["params"])(8)).std
    return {
        "reading": folder.name,
        **{key: config[key] for key in (*SHOWN, *BUDGET)},
        "first_widths": " ".join(map(str, config.first_widths)),
        "cpu_seconds": read_metrics(folder)[-1]["cpu_seconds"],
        **{
            name: "" if config.first_widths[network] == UNUSED else round(float(value), 4)
            for name, network, value in zip(QUANTITIES, NETWORK_OF, std, strict=True)
        },
    }


@click.command(help=__doc__, cls=study_options.Experiment)
@click.argument("readings", nargs=-1, type=click.Choice(list(READINGS)))
@study_options.study(default_preset="paper", presets=["paper"])
def main(readings: tuple[str, ...], preset: str, settings: tuple[str, ...], output: Path) -> None:
    study_options.start_jax()
    for name in readings or READINGS:
        config = task.preset(preset)
        config.update(READINGS[name])
        train_model(override(config, settings), output / name)
    finished = (output / name for name in READINGS if (output / name / MODEL_FILE).exists())
    save_table(output / "readings.csv", [row(folder) for folder in finished])


if __name__ == "__main__":
    main()
