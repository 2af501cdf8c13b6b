"""The figures that set runs side by side."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator

from acjax.campaign.differences import Differences
from acjax.campaign.power_law import PowerLaw
from acjax.campaign.run import Result, in_words, is_level

_MOST_IN_LEGEND, _MOST_PANELS, _MOST_TICKS = 20, 16, 10
_WORDS: dict[str, Any] = {"parse_math": False}  # names are the user's text


def overlay(results: Sequence[Result], region: str) -> Figure:
    """A region's spectrum in every run, with 95% intervals; a triangle marks a floor."""
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes, runs = figure.add_subplot(), [run for run in results if run.region(region)]
    units = list(dict.fromkeys(run.region(region)[0]["level_unit"] for run in runs))
    lines, names = [], []
    for run, colour in zip(runs, colormaps["viridis"](np.linspace(0, 0.9, len(runs))), strict=True):
        rows = run.region(region)
        level, std = np.array([(row["level_db"], row["level_std_db"]) for row in rows], float).T
        heard, frequencies = np.array(list(map(is_level, rows))), np.array(run.frequencies)
        curve = np.where(heard, level, np.nan)
        lines.append(axes.errorbar(frequencies, curve, 1.96 * std, fmt="o-", ms=3, color=colour))
        axes.plot(frequencies[~heard], level[~heard], "v", color=colour, fillstyle="none")
        names.append(_caption(run, runs) + f" [{rows[0]['level_unit']}]" * (len(units) > 1))
    _logarithmic(axes, sorted({frequency for run in runs for frequency in run.frequencies}))
    axes.set(xlabel="Frequency [Hz]", ylabel=f"Level [{units[0] if len(units) == 1 else 'dB'}]")
    axes.set_title(_short(region), **_WORDS)
    _legend(figure, lines, names)
    return figure


def difference(maps: Differences, run: Result, reference: Result) -> Figure:
    """The difference over all bands, and in each of up to 15 of them."""
    every = math.ceil(len(maps.frequencies) / (_MOST_PANELS - 1))
    titles = dict(list(enumerate((f"{each:g} Hz" for each in maps.frequencies), 1))[::every])
    titles = ({0: "All bands"} if len(maps.frequencies) > 1 else {}) | titles
    (x_title, x), (y_title, y) = maps.axes.items()
    is_flat = np.ptp(x) > 0 and np.ptp(y) > 0
    tall = float(np.clip(np.ptp(y) / np.ptp(x), 0.4, 1.6)) if is_flat else 0.5
    columns = min(len(titles), 4)
    rows, wide = math.ceil(len(titles) / columns), max(7 / columns, 2) if columns > 1 else 4
    figure = Figure(
        figsize=(wide * columns + 1.6, (wide * tall + 0.3) * rows + 1), layout="compressed"
    )
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    reach = max(math.ceil(np.nan_to_num(abs(maps.level_db)).max()), 3)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.85")
    for axes, (index, title) in zip(panels, titles.items(), strict=False):
        image = axes.imshow(
            maps.level_db[index].T,
            cmap=colours,
            vmin=-reach,
            vmax=reach,
            extent=(*_edges(x), *_edges(y)),
            origin="lower",
            aspect="equal" if is_flat else "auto",
            interpolation="nearest",
        )
        axes.set_title(title, fontsize=10)
    for axes in panels[len(titles) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=panels, label="Difference [dB]; grey where both are faint")
    figure.supxlabel(x_title, fontsize=10)
    figure.supylabel(y_title, fontsize=10)
    pair = [run, reference]
    figure.suptitle(
        f"{_caption(run, pair)} less\n{_caption(reference, pair)}", fontsize=10, **_WORDS
    )
    return figure


def power_law(laws: Sequence[PowerLaw]) -> Figure:
    """Levels over all bands against the label, with the fitted lines."""
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes, units = figure.add_subplot(), {law.unit for law in laws}
    lines, names = [], []
    for law in laws:
        ends = np.array([law.values.min(), law.values.max()])
        (line,) = axes.plot(ends, law.level_at_1_db + 10 * law.exponent * np.log10(ends))
        axes.errorbar(law.values, law.levels_db, 1.96 * law.stds_db, fmt="o", c=line.get_color())
        name = ", ".join(filter(None, (law.region, law.condition)))
        unit = f" [{law.unit}]" * (len(units) > 1)
        lines.append(line)
        names.append(f"{_short(name)}{unit}\nexponent {law.exponent:.2f} ± {law.exponent_std:.2f}")
    _logarithmic(axes, sorted({value for law in laws for value in law.values}))
    axes.set_xlabel(_short(laws[0].label), **_WORDS)
    axes.set_ylabel(f"Level over all bands [{laws[0].unit if len(units) == 1 else 'dB'}]")
    _legend(figure, lines, names)
    return figure


def _caption(run: Result, among: Sequence[Result]) -> str:
    """Its name, and the first two labels in which the runs differ, or else such settings."""
    varying = [title for title in run.labels if len({each.labels[title] for each in among}) > 1]
    varying = [title for title in varying if title.lower() not in run.record["settings"]] or varying
    labels = in_words({title: run.labels[title] for title in varying[:2]})
    return _short(f"{run.name}: {labels}" if labels else run.name)


def _short(text: str) -> str:
    return textwrap.wrap(text, 50, max_lines=1, placeholder="…")[0] if text.strip() else text


def _logarithmic(axes: Axes, values: list[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(values[:: math.ceil(len(values) / _MOST_TICKS)])
    axes.xaxis.set_major_formatter(FormatStrFormatter("%.5g"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)


def _legend(figure: Figure, lines: list, names: list[str]) -> None:
    every = math.ceil(len(lines) / _MOST_IN_LEGEND)
    legend = figure.legend(lines[::every], names[::every], loc="outside right upper", fontsize=8)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _edges(axis: np.ndarray) -> tuple[float, float]:
    half = np.ptp(axis) / (len(axis) - 1) / 2 if len(axis) > 1 else 0.5
    return axis[0] - half, axis[-1] + half
