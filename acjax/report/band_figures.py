"""Figures for a paper: a map of each band, and the spectra, as PNG, SVG or PDF."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acjax.errors import InputError
from acjax.outcome import Analysis
from acjax.report.photo import Photo

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
_DPI = 150
# Text stays text, in fonts that publishers take, and the same figure gives the same file.
_STYLE = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "acjax"}
_NO_DATE = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Figures:
    """How to draw a figure of each band.

    Attributes:
        format: One of `FORMATS`.
        colour_range: The levels in dB at the bottom and the top of every map's colours. By default
            each map has the 20 dB under its own highest level.
    """

    format: str = "png"
    colour_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f"--figures is one of {', '.join(FORMATS)}, not {self.format!r}.")
        low, high = self.colour_range or (0, 1)
        if not -math.inf < low < high < math.inf:
            raise InputError("--colour-range takes two levels in dB, the lower first: 40:60.")

    def save(self, figure: Figure, folder: Path, stem: str) -> None:
        """Writes `figure` in this format."""
        import matplotlib

        from acjax.report.figures import any_glyphs

        with any_glyphs(), matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            path = folder / f"{stem}.{self.format}"
            figure.savefig(path, dpi=_DPI, metadata=_NO_DATE[self.format])


def write_figures(analysis: Analysis, folder: Path, style: Figures, photo: Photo | None) -> None:
    """Writes map-all, a map such as map-4000Hz for each band, and the spectra."""
    from matplotlib.figure import Figure

    from acjax.report import figures, views

    spans = np.ptp(analysis.grid.picture[0], axis=1)
    size = 6.4, 1.1 + 4.7 * float(np.clip(spans[1] / max(spans[0], 1e-9), 0.35, 1.2))
    names = {band: f"{frequency:g}Hz" for band, frequency in enumerate(analysis.frequencies)}
    for band, name in ({None: "all"} | names).items():
        figure = Figure(figsize=size, layout="constrained")
        # For a fixed range, no level is cut off before the colours are set.
        depth = 400 if style.colour_range else views.DYNAMIC_RANGE_DB
        axes = figure.add_subplot()
        with figures.any_glyphs():
            image = figures.source_map(axes, analysis, band, dynamic_range_db=depth, photo=photo)
        if style.colour_range:
            image.set_clim(*style.colour_range)
        figure.colorbar(image, label=f"Level at each grid point [{analysis.level_unit}]")
        style.save(figure, folder, f"map-{name}")
    for stem, draw, curves in (
        ("source-spectra", figures.source_spectra, analysis.sources),
        ("region-spectra", figures.region_spectra, analysis.regions),
    ):
        if curves:
            figure = Figure(figsize=(6.4, 4), layout="constrained")
            draw(figure.add_subplot(), analysis)
            style.save(figure, folder, stem)
