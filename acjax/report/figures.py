"""Maps, spectra and the array, on matplotlib axes."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Ellipse, Polygon
from matplotlib.ticker import NullFormatter

from acjax.outcome import Analysis, Checks, Detection
from acjax.report import views, words
from acjax.report.labels import label_places
from acjax.report.photo import Photo
from acjax.report.projection import Projection, array_view

_LABEL: dict[str, Any] = {"textcoords": "offset points", "parse_math": False}
_PLATE = {"boxstyle": "round,pad=0.15", "facecolor": "black", "alpha": 0.55, "linewidth": 0}


@contextlib.contextmanager
def any_glyphs() -> Iterator[None]:
    """Draw users' names without a warning for each letter that the font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def source_map(
    axes: Axes,
    analysis: Analysis,
    band: int | None = None,
    *,
    dynamic_range_db: float = views.DYNAMIC_RANGE_DB,
    photo: Photo | None = None,
) -> AxesImage:
    """Draws a map with its sources, their 95% ellipses and the regions.

    A diamond marks a confident source, a cross a flagged one. The axes are the first two
    coordinates of the space searched; a volume or a mesh shows the highest level along the third.

    Args:
        axes: Where to draw.
        analysis: From `analyse`.
        band: Index into `analysis.frequencies`; None for the sum of all bands.
        dynamic_range_db: How far under the highest level the colours reach.
        photo: A picture to lie under the map.

    Returns:
        The map's image, to make a colour bar from.
    """
    projection = Projection(analysis, photo)
    levels = views.map_levels(analysis, band, 500, projection)
    top = views.top_level(levels)
    colours = colormaps[views.COLOUR_MAP]
    if photo is not None:
        axes.imshow(photo.pixels, extent=projection.photo_extent)
        colours = colours.with_extremes(under=(0, 0, 0, 0))
    image = axes.imshow(
        np.maximum(levels, top - dynamic_range_db - 1),
        cmap=colours,
        vmin=top - dynamic_range_db,
        vmax=top,
        extent=projection.extent,
        aspect="equal" if projection.only_values == [None, None] else "auto",
        origin="lower",
        interpolation="nearest",
        alpha=None if photo is None else 0.7,
    )
    for region in views.outlines(analysis, projection):
        axes.add_patch(Polygon(region.outline, fill=False, edgecolor="white", linestyle="--"))
        corner = region.centre[0], region.outline[:, 1].min()
        axes.annotate(
            region.name,
            corner,
            (0, -4),
            ha="center",
            va="top",
            color="white",
            fontsize=8,
            bbox=_PLATE,
            **_LABEL,
        )
    for axis, title, ticks in zip(
        (axes.xaxis, axes.yaxis), projection.titles, projection.ticks, strict=True
    ):
        axis.set_label_text(title)
        if ticks:
            axis.set_ticks(list(ticks), list(ticks.values()))
    axes.set(xlim=projection.limits[:2], ylim=projection.limits[2:])
    _mark(axes, views.markers(analysis, band), projection)
    heading = f"{words.band_name(analysis, band)}, {analysis.checks.settings.method}"
    axes.set_title(f"{heading}, {projection.subject}\n{projection.viewpoint}", fontsize=10, y=1.0)
    return image


def _mark(axes: Axes, sources: list[Detection], projection: Projection) -> None:
    """Draws sources with their numbers and ellipses."""
    for confident, marker in ((True, "D"), (False, "x")):
        places = [projection.place(found) for found in sources if found.confident == confident]
        x, y = np.reshape(places, (-1, 2)).T
        size = 10 if confident else 7
        axes.plot(x, y, marker, color=views.MARKER, fillstyle="none", markersize=size)
    axes.apply_aspect()
    at = np.reshape([projection.place(found) for found in sources], (-1, 2))
    box, points_per_pixel = axes.bbox, 72 / axes.figure.dpi
    anchors = (axes.transData.transform(at) - (box.x0, box.y1)) * [1, -1] * points_per_pixel
    sizes = [(7.0 * len(str(found.source)) + 4, 13.0) for found in sources[: views.MOST_LABELS]]
    centres = label_places(anchors, sizes, tuple(np.multiply(box.size, points_per_pixel)), 7)
    for found, place, anchor, centre in zip(sources, at, anchors, centres, strict=False):
        if centre is not None:
            style = {"color": "white", "bbox": _PLATE, "ha": "center", "va": "center", **_LABEL}
            offset = tuple((centre - anchor) * [1, -1])
            axes.annotate(str(found.source), tuple(place), offset, **style)
        if (ends := projection.ends(found)) is not None:
            axes.plot(*ends.T, color=views.MARKER)
        if (radii := projection.radii(found)) is not None:
            width, height = 2 * radii
            axes.add_patch(Ellipse(place, width, height, fill=False, edgecolor=views.MARKER))


def array(axes: Axes, checks: Checks) -> None:
    """Draws the microphones with their channel numbers; those left out are crossed."""
    places, titles, viewpoint = array_view(checks.mics)
    axes.plot(*places[checks.used].T, "o", markersize=4)
    axes.plot(*places[~checks.used].T, "x", color="tab:red", markersize=8)
    faults = {fault.channel: f" {fault.kind}" for fault in checks.faults}
    size = 9 if len(checks.mics) <= 64 else 6
    for channel, (x, y) in zip(checks.channels, places, strict=True):
        colour = "tab:red" if channel in faults else "black"
        label = f"{channel}{faults.get(channel, '')}"
        axes.annotate(label, (x, y), (3, 3), color=colour, fontsize=size, **_LABEL)
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel=titles[0], ylabel=titles[1])
    axes.set_title(f"Microphones by channel\n{viewpoint}", fontsize=10)


def source_spectra(axes: Axes, analysis: Analysis) -> None:
    """Draws the spectra of the ten strongest sources; flagged levels are hollow."""
    _spectra(axes, analysis, views.source_curves(analysis))


def region_spectra(axes: Axes, analysis: Analysis) -> None:
    """Draws the spectrum of each region; flagged levels are hollow."""
    _spectra(axes, analysis, views.region_curves(analysis))


def _spectra(axes: Axes, analysis: Analysis, curves: list[views.Curve]) -> None:
    frequencies, lines = analysis.frequencies, []
    for _, level_db, doubtful, *_ in curves:
        levels = np.where(np.isfinite(level_db), level_db, np.nan)
        (line,) = axes.plot(frequencies, levels, "o-")
        axes.plot(frequencies[doubtful], levels[doubtful], "o", color=line.get_color(), mfc="white")
        lines.append(line)
    axes.set(xscale="log", xlabel="Frequency [Hz]", ylabel=f"Level [{analysis.level_unit}]")
    ticks = frequencies[:: math.ceil(len(frequencies) / 8)]
    axes.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
    axes.xaxis.set_minor_formatter(NullFormatter())
    if curves:
        for text in axes.legend(lines, [curve.name for curve in curves]).get_texts():
            text.set_parse_math(False)
