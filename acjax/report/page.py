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
from acjax.report.projection import ArrayView, Projection, array_view
from acjax.report.records import Record, plain
from acjax.settings import Settings, flag

_STEPS_PER_DB = 4
_MOST_PIXELS = 2**22
_NOT_SEARCHED = 255  # in place of a pixel's steps below the top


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
    projection, array = Projection(analysis, photo), array_view(checks.mics)
    assets = Path(__file__).with_name("templates")
    return environment.get_template("report.html").render(
        title=words.input_name(checks.inputs),
        version=acjax.__version__,
        viewpoint=f"{projection.viewpoint}; {projection.subject}",
        array_viewpoint=array.viewpoint,
        facts=words.facts(checks) | words.grid_facts(analysis),
        warnings=words.warnings(checks),
        sources=sources,
        regions=regions,
        bands=bands,
        legend=words.legend(sources, regions, bands),
        settings=_given(checks.settings),
        dynamic_range=views.DYNAMIC_RANGE_DB,
        data=_data(analysis, photo, projection, array),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script=(assets / "report.js").read_text(encoding="utf-8"),
    )


def _given(settings: Settings) -> dict[str, str]:
    """The settings as options of the command."""

    def typed(name: str, value: Any) -> str:
        if isinstance(value, list):
            is_range = name in ("distance", "area", "bands", "directions") and not isinstance(
                value[0], list
            )
            return (":" if is_range else ",").join(typed(name, item) for item in value)
        if isinstance(value, str):
            return Path(value).name if os.path.exists(value) else value  # noqa: PTH110
        return "yes" if value is True else f"{value:g}"

    given = plain(dataclasses.asdict(settings))
    if isinstance(given["array"], list):
        given["array"] = f"{len(given['array'])} positions"
    if given["plane"]:
        given["plane"] = ":".join(typed("plane", point) for point in given["plane"])
    return {
        flag(name): typed(name, value)
        for name, value in given.items()
        if value is not None and value is not False and value != []
    }


def _data(
    analysis: Analysis, photo: Photo | None, projection: Projection, array: ArrayView
) -> Record:
    checks, count = analysis.checks, len(analysis.frequencies)
    shown = [None, *range(count)] if count > 1 else [0]
    side = min(int((_MOST_PIXELS / len(shown)) ** 0.5), 400)
    faults = {fault.channel: fault.kind for fault in checks.faults}
    return plain(
        {
            "unit": analysis.level_unit,
            "frequencies": analysis.frequencies,
            "extent": projection.limits,
            "titles": projection.titles,
            "onlyValues": projection.only_values,
            "notSearched": _NOT_SEARCHED,
            "arrayTitles": array.titles,
            "stepsPerDb": _STEPS_PER_DB,
            "colours": colormaps[views.COLOUR_MAP](np.arange(256), bytes=True)[:, :3],
            "maps": [_map(analysis, band, side, projection) for band in shown],
            "regions": [
                {"name": region.name, "outline": region.outline.round(5)}
                for region, *_ in analysis.regions
            ],
            "sourceCurves": [curve._asdict() for curve in views.source_curves(analysis)],
            "regionCurves": [curve._asdict() for curve in views.region_curves(analysis)],
            "mics": [
                {"channel": channel, "at": place, "fault": faults.get(channel)}
                for channel, place in zip(checks.channels, array.places, strict=True)
            ],
            "photo": photo and {"url": _jpeg_url(photo), "extent": photo.extent},
        }
    )


def _map(analysis: Analysis, band: int | None, side: int, projection: Projection) -> Record:
    levels = views.map_levels(analysis, band, side)
    top = views.top_level(levels)
    steps = (top - levels[:: -projection.up, :: projection.across]) * _STEPS_PER_DB
    below = np.nan_to_num(steps.clip(0, _NOT_SEARCHED - 1), nan=_NOT_SEARCHED).round().astype("u1")
    return {
        "name": ("Sum, " if band is None else "") + words.band_name(analysis, band),
        "top": top,
        "shape": below.shape,
        "below": base64.b64encode(below.tobytes()).decode(),
        "sources": [
            {
                "number": found.source,
                "at": projection.place(found),
                "radii": projection.radii(found),
                "confident": found.confident,
            }
            for found in views.markers(analysis, band)
        ],
    }


def _jpeg_url(photo: Photo) -> str:
    buffer = io.BytesIO()
    Image.fromarray(photo.pixels).save(buffer, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
