"""report.html: one file that holds its data, style and script, and fetches nothing."""

import base64
import dataclasses
import io
import os
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps
from PIL import Image

import acjax
from acjax.outcome import Analysis
from acjax.report import views, words
from acjax.report.photo import Photo
from acjax.report.records import Record, plain
from acjax.settings import Settings, flag

_STEPS_PER_DB = 4
_MOST_PIXELS = 2**22


def render(analysis: Analysis, photo: Photo | None = None) -> str:
    """The page. It names files without their folders, since it is made to be sent on."""
    checks = analysis.checks
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("acjax.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sources, regions = words.source_listing(analysis), words.region_listing(analysis)
    bands = words.band_listing(checks, analysis.explained)
    assets = Path(__file__).with_name("templates")
    return environment.get_template("report.html").render(
        title=words.input_name(checks.inputs),
        version=acjax.__version__,
        viewpoint=words.viewpoint(analysis, views.directions(photo)),
        array_viewpoint=words.ARRAY_VIEWPOINT,
        facts=words.facts(checks) | words.grid_facts(analysis),
        warnings=words.warnings(checks),
        sources=sources,
        regions=regions,
        bands=bands,
        legend=words.legend(sources, regions, bands),
        settings=_given(checks.settings),
        dynamic_range=views.DYNAMIC_RANGE_DB,
        data=_data(analysis, photo),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script=(assets / "report.js").read_text(encoding="utf-8"),
    )


def _given(settings: Settings) -> dict[str, str]:
    """The settings as options of the command."""

    def typed(name: str, value: Any) -> str:
        if isinstance(value, list):
            is_range = name in ("distance", "area", "bands") and not isinstance(value[0], list)
            return (":" if is_range else ",").join(typed(name, item) for item in value)
        if isinstance(value, str):
            return Path(value).name if os.path.exists(value) else value  # noqa: PTH110
        return "yes" if value is True else f"{value:g}"

    given = plain(dataclasses.asdict(settings))
    if isinstance(given["array"], list):
        given["array"] = f"{len(given['array'])} positions"
    return {
        flag(name): typed(name, value)
        for name, value in given.items()
        if value is not None and value is not False and value != []
    }


def _data(analysis: Analysis, photo: Photo | None) -> Record:
    checks, count = analysis.checks, len(analysis.frequencies)
    shown = [None, *range(count)] if count > 1 else [0]
    side = min(int((_MOST_PIXELS / len(shown)) ** 0.5), 400)
    extent, (across, up) = views.map_extent(analysis), views.directions(photo)
    faults = {fault.channel: fault.kind for fault in checks.faults}
    return plain(
        {
            "unit": analysis.level_unit,
            "frequencies": analysis.frequencies,
            "extent": [*extent[:2][::across], *extent[2:][::up]],
            "stepsPerDb": _STEPS_PER_DB,
            "colours": colormaps[views.COLOUR_MAP](np.arange(256), bytes=True)[:, :3],
            "maps": [_map(analysis, band, side, across, up) for band in shown],
            "regions": [
                {"name": region.name, "outline": region.outline.round(5)}
                for region, _, _ in analysis.regions
            ],
            "sourceCurves": [curve._asdict() for curve in views.source_curves(analysis)],
            "regionCurves": [curve._asdict() for curve in views.region_curves(analysis)],
            "mics": [
                {"channel": channel, "at": position[:2], "fault": faults.get(channel)}
                for channel, position in zip(checks.channels, checks.mics, strict=True)
            ],
            "photo": photo and {"url": _jpeg_url(photo), "extent": photo.extent},
        }
    )


def _map(analysis: Analysis, band: int | None, side: int, across: int, up: int) -> Record:
    levels = views.map_levels(analysis, band, side)
    top = levels.max() if np.isfinite(levels.max()) else 0.0
    below = (
        np.minimum((top - levels[::-up, ::across]) * _STEPS_PER_DB, 255).round().astype(np.uint8)
    )
    return {
        "name": ("Sum, " if band is None else "") + words.band_name(analysis, band),
        "top": top,
        "shape": below.shape,
        "below": base64.b64encode(below.tobytes()).decode(),
        "sources": [
            {
                "number": found.source,
                "at": found.position[:2],
                "radii": None
                if (std := found.position_std) is None
                else views.ELLIPSE_95 * std[:2],
                "confident": found.confident,
            }
            for found in views.markers(analysis, band)
        ],
    }


def _jpeg_url(photo: Photo) -> str:
    buffer = io.BytesIO()
    Image.fromarray(photo.pixels).save(buffer, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
