"""A study's folder: one subfolder for each model, and the tables and figures beside them."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from ml_collections import ConfigDict
from rich.console import Console
from rich.table import Table

from acjax.io.files import writing
from acjax.papers.fixed_model import TASKS, FixedModel, starting_weights, train_model
from acjax.papers.noise_recipe import as_begun
from acjax.papers.task_config import in_steps
from acjax.report.records import Record, write_csv
from acjax.training.checkpoint import claim_folder
from acjax.training.loop import check_config
from acjax.training.processes import is_first


class Study:
    """Studies with the same settings may share a folder, and then share their models."""

    def __init__(self, folder: Path, config: ConfigDict) -> None:
        config = as_begun(config, folder)
        self.folder, self.config = folder, config
        # Bad settings must not be left on record, where they would lock out the right ones.
        paper = TASKS[config.model]
        check_config(in_steps(config, paper.steps_per_epoch(config)))
        paper.make_task(config)
        starting_weights(config)
        claim_folder(folder, config)

    def model(self, name: str, **changes: Any) -> FixedModel:
        """The model in the subfolder `name`, trained with `changes` to the settings if need be."""
        config = self.config.copy_and_resolve_references()
        config.update(changes)
        console = Console(stderr=True, quiet=not is_first())
        console.print(f"Model {self.folder / name}", markup=False, highlight=False)
        return train_model(config, self.folder / name)

    def save_figure(self, name: str, figure: Figure) -> None:
        """Write NAME.png."""
        save_figure(self.folder / f"{name}.png", figure)

    def save_table(self, name: str, rows: list[Record], *, show: bool = True) -> None:
        """Write NAME.csv, and print it."""
        save_table(self.folder / f"{name}.csv", rows, show=show)


def save_figure(file: Path, figure: Figure) -> None:
    """Write `figure`, in the first process only."""
    if is_first():
        with writing(file) as scratch:
            figure.savefig(scratch, dpi=100)


def save_table(file: Path, rows: list[Record], *, show: bool = True) -> None:
    """Write `rows` as CSV, and print them."""
    if not is_first():
        return
    with writing(file) as scratch:
        write_csv(scratch, list(rows[0]), rows)
    if show:
        table = Table(*rows[0], box=None)
        for row in rows:
            table.add_row(*(f"{x:.6g}" if isinstance(x, float) else str(x) for x in row.values()))
        Console(width=160).print(table, markup=False)
