"""Castellini et al.: train the five MLPs, and give Figs. 3 and 4 and Table 1 beside the paper's."""

from pathlib import Path
from typing import Any

import click
import numpy as np
from matplotlib.figure import Figure

from acjax.cli import study_options
from acjax.models.mlp_ensemble import NETWORKS
from acjax.papers import castellini_task as task
from acjax.papers.castellini_scenes import (
    PAPER_MEAN,
    PAPER_STD,
    QUANTITIES,
    Ranked,
    errors,
    statistics,
)
from acjax.report.records import Record
from acjax.sweep.study import Study
from acjax.training import override
from acjax.training.loop import read_metrics

OTHER_SNR_DB = (20.0, 40.0)
# Scenes whose sources are this close in level can hardly be ranked.
TIE_DB = 2.0


def loss_curves(history: list[dict[str, float]]) -> Figure:
    """Fig. 3."""
    figure = Figure(figsize=(13, 3), layout="constrained")
    epochs = np.arange(1, len(history) + 1)
    for axes, name in zip(figure.subplots(1, len(NETWORKS)), NETWORKS, strict=True):
        axes.plot(epochs, [row[name] for row in history], label="training")
        axes.plot(epochs, [row[f"validation_{name}"] for row in history], label="validation")
        axes.set(title=f"Source {name[-1]}, {name[:-1]}", xlabel="Epoch", ylim=(0, None))
    figure.axes[0].set_ylabel("Mean squared error")
    figure.axes[0].legend()
    return figure


def histograms(error: np.ndarray) -> Figure:
    """Fig. 4, with a normal distribution of the paper's mean and standard deviation."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = list(figure.subplots(3, 3).ravel())
    panels.pop(2).remove()
    columns = zip(panels, QUANTITIES, error.T, PAPER_MEAN, PAPER_STD, strict=True)
    for axes, name, values, mean, std in columns:
        edges = np.linspace(-4 * std, 4 * std, 101)
        density = np.histogram(values, edges)[0] / (len(values) * np.diff(edges))
        axes.stairs(density, edges, fill=True, label="acjax")
        normal = np.exp(-0.5 * ((edges - mean) / std) ** 2) / (std * np.sqrt(2 * np.pi))
        axes.plot(edges, normal, label="normal, paper's σ")
        unit = "dB" if name.startswith("level") else "m"
        axes.set(xlabel=f"Source {name[-1]}, error of {name[:-1]} [{unit}]", ylabel="Density")
    panels[0].legend(fontsize=8)
    return figure


def table(found: Ranked, truth: Ranked, others: dict[str, tuple[Ranked, Ranked]]) -> list[Record]:
    """Table 1 with more statistics, and the standard deviations on `others` sets of scenes."""
    ours = statistics(found, truth)
    distinct = (np.diff(truth.level_db) < -TIE_DB).all(axis=1)
    rows: dict[str, Any] = {
        "paper: mean": PAPER_MEAN,
        "paper: std": PAPER_STD,
        "mean": ours.mean,
        "std": ours.std,
        f"std, levels over {TIE_DB:g} dB apart": errors(found, truth)[distinct].std(axis=0),
        "median absolute error after matching": ours.matched_median,
        **{f"std {name}": statistics(*pair).std for name, pair in others.items()},
    }
    return [
        {"statistic": name, **dict(zip(QUANTITIES, np.round(row, 4).tolist(), strict=True))}
        for name, row in rows.items()
    ]


@click.command(help=__doc__, cls=study_options.Experiment)
@study_options.study(default_preset="paper", presets=task.PRESETS)
def main(preset: str, settings: tuple[str, ...], output: Path) -> None:
    study_options.start_jax()
    study = Study(output, override(task.preset(preset), settings))
    model = study.model("mlp")
    params = model.variables["params"]
    examine = task.scorer(model.config, params)
    found, truth = examine(10)
    tenths = {"on the test split": 9, "on the validation split": 8, "on training scenes": 0}
    others = {name: examine(tenth) for name, tenth in tenths.items()}
    for snr_db in OTHER_SNR_DB:
        changed = override(model.config, [f"snr_db={snr_db}"])
        others[f"at {snr_db:g} dB SNR"] = task.scorer(changed, params)(10)
    history = read_metrics(output / "mlp")
    study.save_figure("fig3_losses", loss_curves(history))
    study.save_figure("fig4_errors", histograms(errors(found, truth)))
    study.save_table("losses", history, show=False)
    study.save_table("table1", table(found, truth, others))


if __name__ == "__main__":
    main()
