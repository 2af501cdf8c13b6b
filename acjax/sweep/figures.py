"""The kinds of figure that Xu et al. draw."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acjax.report.records import Record
from acjax.report.views import COLOUR_MAP, DYNAMIC_RANGE_DB, MARKER
from acjax.results import level_db
from acjax.spaces.grid import Grid

# The paper fits its inverse law over this range of the Rayleigh resolution ratio.
FIT_RANGE = (0.012, 0.212)
ACCEPTABLE = 5e-3


def _error_axes(xlabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel="MAE_av")
    axes.axhline(ACCEPTABLE, color="grey", linewidth=0.8, label="acceptable in the paper")
    return figure, axes


def _finish(figure: Figure, axes: Axes, top: float) -> Figure:
    axes.set_ylim(0, top)
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def learning_curves(histories: Mapping[str, list[Record]], empty: float) -> Figure:
    """Fig. 4: validation error against epoch."""
    figure, axes = _error_axes("Epoch")
    axes.axhline(empty, color="black", linestyle=":", label="empty map")
    colours = colormaps["plasma"](np.linspace(0, 0.85, len(histories)))
    for (label, rows), colour in zip(histories.items(), colours, strict=True):
        errors = [row["mae_av"] for row in rows]
        axes.plot(np.arange(len(rows)) + 1, errors, color=colour, label=label)
    return _finish(figure, axes, 2 * empty)


def inverse_fit(ratio: np.ndarray, error: np.ndarray) -> float | None:
    """The a of MAE_av = a / RRR by least squares, or None with no point in `FIT_RANGE`."""
    inside = (ratio > FIT_RANGE[0]) & (ratio < FIT_RANGE[1])
    return (
        float(np.sum(error[inside] / ratio[inside]) / np.sum(ratio[inside] ** -2.0))
        if inside.any()
        else None
    )


def error_curves(rows: list[Record], column: str, xlabel: str) -> Figure:
    """Figs. 6 and 7: each method's error against `column`; against "rrr", with the inverse fit."""
    figure, axes = _error_axes(xlabel)
    # Linear under 1e-4, so that exact maps show.
    axes.set_yscale("symlog", linthresh=1e-4, linscale=0.5)
    for method in dict.fromkeys(row["method"] for row in rows):
        x, y = np.array([(r[column], r["mae_av"]) for r in rows if r["method"] == method]).T
        style: Record = (
            {"color": "black", "linestyle": ":"} if method == "empty" else {"marker": "o"}
        )
        width = 2.5 if method.startswith("densenet") else 1
        (line,) = axes.plot(x, y, label=method, linewidth=width, markersize=2 + width, **style)
        if column == "rrr" and method == "densenet" and (fit := inverse_fit(x, y)) is not None:
            span = np.geomspace(*FIT_RANGE)
            axes.plot(span, fit / span, "--", color=line.get_color(), label=f"{fit:.2g} / RRR")
            axes.set_xscale("log")
    return _finish(figure, axes, 2 * axes.dataLim.y1)


def maps(
    panels: Sequence[tuple[str, np.ndarray, np.ndarray]], grid: Grid, columns: int = 4
) -> Figure:
    """Figs. 5, 8 and 9, from a title, the strengths found and the true strengths for each panel."""
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(2.7 * columns + 1.2, 2.7 * rows + 0.5), layout="constrained")
    every = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (title, found, truth) in zip(every, panels, strict=False):
        levels = level_db(np.square(found), reference=1).reshape(grid.shape).T
        limits = {"vmin": -DYNAMIC_RANGE_DB, "vmax": 0}
        mesh = axes.pcolormesh(*grid.axes[:2], levels.clip(-99), cmap=COLOUR_MAP, **limits)
        axes.plot(*grid.points[truth > 0, :2].T, "o", color=MARKER, markersize=3)
        axes.set(aspect="equal", xlabel="x [m]", ylabel="y [m]")
        axes.locator_params(nbins=3)
        axes.set_title(title, fontsize=10)
    for axes in every[len(panels) :]:
        axes.set_axis_off()
    figure.colorbar(
        mesh, ax=every, label="dB re a unit source; dots mark the truth", aspect=15 * rows
    )
    return figure
