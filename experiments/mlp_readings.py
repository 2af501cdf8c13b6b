"""Castellini et al.: short runs on readings of what the paper leaves open, and readings.csv.

The table has a row for each reading that is finished in the folder, scored on validation scenes.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from acjax.cli import study_options
from acjax.papers import castellini_task as task
from acjax.papers import components
from acjax.papers.castellini_scenes import QUANTITIES, statistics
from acjax.papers.fixed_model import MODEL_FILE, load_model, train_model
from acjax.report.records import Record
from acjax.sweep.study import save_table
from acjax.training import override
from acjax.training.loop import read_metrics

SHORT = {"scenes": 400_000, "batch_size": 2000, "epochs": 10}
FURTHER = (96, 64, 32, 32, 32)
# A network of this width costs nothing and learns nothing, so its figures are left out.
UNUSED = 1
# The number, in `NETWORKS`, of the network that gives each of `QUANTITIES`.
NETWORK_OF = (0, 0, 1, 1, 2, 3, 3, 4)


def short(*first_widths: int, **changes: Any) -> dict[str, Any]:
    """The changes to the `paper` preset for a short run of networks that begin this wide."""
    widths = tuple((UNUSED,) if width == UNUSED else FURTHER for width in first_widths)
    return SHORT | {"first_widths": first_widths, "widths": widths} | changes


LEVEL_2 = (UNUSED, UNUSED, 192, UNUSED, UNUSED)
ALL_FIVE = (48, 96, 192, 96, 96)
READINGS = {
    "1m": short(*LEVEL_2, z=1.0, components=288),
    "2m": short(*LEVEL_2, z=2.0, components=128),
    "3m": short(*LEVEL_2, z=3.0, components=64),
    "3m-amplitudes-modulus": short(
        *LEVEL_2, z=3.0, components=64, strengths="amplitudes", modulus=True
    ),
    "1.5m-powers-modulus": short(128, *LEVEL_2[1:], strengths="powers", modulus=True),
    "1.5m-all": short(*ALL_FIVE, components=160, widths=FURTHER),
    "1.5m-two-levels": short(*ALL_FIVE, components=160, widths=FURTHER, strengths="two-levels"),
    "paper": {},
}


def row(folder: Path) -> Record:
    """A finished run's reading, budget, and standard deviations on its whole validation inputs."""
    model = load_model(folder)
    config = model.config
    std = statistics(*task.scorer(config, model.variables["params"])(8)).std
    dropped = 0.0
    if config.components:
        validation = config.scenes * 8 // 10 + np.arange(min(config.scenes // 10, 1000))
        inputs = task.numbered_inputs(config)
        dropped = components.dropped_share(inputs, task.basis_of(config), validation)
    shown = ("z", "strengths", "modulus", "first_widths", "scenes", "batch_size", "epochs")
    return {
        "reading": folder.name,
        **{key: config[key] for key in shown},
        "first_widths": " ".join(map(str, config.first_widths)),
        "cpu_seconds": read_metrics(folder)[-1]["cpu_seconds"],
        "components": config.components,
        "dropped_energy": round(dropped, 4),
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
