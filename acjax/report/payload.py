"""An analysis as the JSON that the views of the report and of the viewer draw."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from acjax.outcome import Analysis, Detection, Timeline
from acjax.report import answer, views, words
from acjax.report.command import typed_options
from acjax.report.event_table import event_listing, event_rows
from acjax.report.photo import Photo
from acjax.report.projection import Projection, array_view
from acjax.report.records import Record, places, plain
from acjax.settings import METHODS
from acjax.spaces.directions import Directions
from acjax.spaces.surface import Surface

_STEPS_PER_DB, _NOT_SEARCHED = 100, 2**16 - 1
# These keep the data of a page within about 10 MB.
_MOST_PIXELS, _LONGEST_SIDE = 2**21, 400
_MOST_SOLID_POINTS, _MOST_TRIANGLES = 20_000, 20_000
_MOST_TRACK_POINTS = 2000
# What a table says in place of a value, by the start of its column's title; else it is a level.
_WHY_EMPTY = {
    "Azimuth": "not measurable",
    "Elevation": "not measurable",
    "Beam width": "no main lobe",
    "Side lobe": "none in the region",
    "Floor": "no noise",
    "Explained": "only noise",
}


def payload(analysis: Analysis, photo: Photo | None = None) -> Record:
    """All views of an analysis. It names files without their folders, since it is sent on."""
    checks, count = analysis.checks, len(analysis.frequencies)
    projection, array = Projection(analysis, photo), array_view(checks.mics)
    shown = [None, *range(count)] if count > 1 else [0]
    side = min(math.isqrt(_MOST_PIXELS // len(shown)), _LONGEST_SIDE)
    regions, bands = words.region_listing(analysis), words.band_listing(checks, analysis.explained)
    faults = {fault.channel: fault.kind for fault in checks.faults}
    settings: dict[str, list[str]] = {}
    for option, text in typed_options(checks.settings, folders=False):
        settings.setdefault(option, []).append(text or "yes")
    return plain(
        {
            "unit": analysis.level_unit,
            "frequencies": analysis.frequencies,
            "answer": {
                "sentence": answer.sentence(analysis),
                "rows": answer.MOST_RANKED,
                "doubts": answer.doubts(analysis),
            },
            "picture": picture(analysis, projection, photo, photo and photo_url(photo)),
            "views": [view(analysis, band, side, projection) for band in shown],
            "levelNote": _level_note(analysis),
            "legend": words.legend(words.source_listing(analysis), regions, bands),
            "sourceCurves": [
                _curve(curve) | {"key": number}
                for number, curve in enumerate(views.source_curves(analysis), 1)
            ],
            "regionCurves": [_curve(curve) for curve in views.region_curves(analysis)],
            "regions": table(regions),
            "bands": table(bands),
            "solid": _solid(analysis, shown),
            "timeline": analysis.timeline and _timeline(analysis, analysis.timeline, projection),
            "array": {
                "titles": array.titles,
                "caption": array.viewpoint,
                "mics": [
                    {"channel": channel, "at": place.round(5), "fault": faults.get(channel)}
                    for channel, place in zip(checks.channels, array.places, strict=True)
                ],
            },
            "facts": words.facts(checks) | words.grid_facts(analysis),
            "settings": {option: " ".join(texts) for option, texts in settings.items()},
            "events": _events(analysis, projection) if checks.settings.events else None,
            "audio": [],
        }
    )


def compared(analyses: Mapping[str, Analysis], photo: Photo | None) -> Record:
    """The maps, sources and spectra of several methods on one input."""
    first = next(iter(analyses.values()))
    shown = [None, *range(len(first.frequencies))] if len(first.frequencies) > 1 else [0]
    side = min(math.isqrt(_MOST_PIXELS // len(shown) // len(analyses)), _LONGEST_SIDE)

    def method(label: str, analysis: Analysis) -> Record:
        projection, bands = Projection(analysis, photo), [found.band for found in analysis.sources]
        powers = [found.power for found in analysis.sources]
        total = np.bincount(np.array(bands, int), powers, len(analysis.frequencies))
        curves = [{"name": "All sources together", "levels": analysis.level_db(total).round(3)}]
        return {
            "label": label,
            "picture": picture(analysis, projection, photo),
            "views": [view(analysis, band, side, projection) for band in shown],
            "curves": [*map(_curve, views.region_curves(analysis)), *curves],
        }

    return plain(
        {
            "unit": first.level_unit,
            "frequencies": first.frequencies,
            "photo": photo and photo_url(photo),
            "methods": [method(*each) for each in analyses.items()],
            "legend": words.legend(*map(words.source_listing, analyses.values())),
            "facts": words.facts(first.checks),
        }
    )


def picture(
    analysis: Analysis, projection: Projection, photo: Photo | None, url: str | None = None
) -> Record:
    """What all maps of an analysis share; `url` is the `photo_url`, if the page needs it."""
    reading = "A source reads as in the table; where two overlap, they add"
    if (name := analysis.checks.settings.method) in METHODS:
        from acjax.analysis.methods import method_named

        reading = " ".join(method_named(name).notes).rstrip(".") or reading
    return {
        "extent": projection.extent,
        "bounds": analysis.grid.picture[0],
        "limits": projection.limits,
        "titles": projection.titles,
        "only": projection.only_values,
        "ticks": [ticks and list(ticks.items()) for ticks in projection.ticks],
        "camera": projection.camera and projection.camera.axes,
        "viewpoint": f"{projection.viewpoint}; {projection.subject}",
        "caption": f"{projection.viewpoint}; {projection.subject}. {reading}",
        "colours": views.COLOURS,
        "marker": views.MARKER,
        "regions": [
            {"name": region.name, "outline": region.outline.round(5)}
            for region in views.outlines(analysis, projection)
        ],
        "photo": photo and _placement(photo, projection) | {"url": url},
    }


def photo_url(photo: Photo) -> str:
    """Its pixels alone, as a JPEG."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(photo.pixels).save(buffer, "JPEG", quality=85)
    return data_url("image/jpeg", buffer.getvalue())


def _placement(photo: Photo, projection: Projection) -> Record:
    degrees = round(2 * math.degrees(math.atan(photo.extent[1])), 3) if photo.from_array else None
    return {"extent": projection.photo_extent, "fov": degrees}


def data_url(kind: str, content: bytes) -> str:
    """A file of this media type, as an address that holds it."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def view(analysis: Analysis, band: int | None, side: int, projection: Projection) -> Record:
    """The map of one band or of all, with at most `side` pixels a side, and its sources."""
    sources, name = views.markers(analysis, band), words.band_name(analysis, band)
    titles, rows = words.source_listing(replace(analysis, sources=tuple(sources)))
    without_band = [[row[0], *row[2:]] for row in (titles, *rows)]
    return packed(views.map_levels(analysis, band, side, projection)) | {
        "band": band,
        "name": name,
        "title": f"{name}, {analysis.checks.settings.method}",
        "unit": analysis.level_unit,
        "sources": [_marker(analysis, found, projection) for found in sources],
        "table": table(words.Listing(without_band[0], without_band[1:])),
    }


def packed(levels: Float[np.ndarray, "row column"], top: float | None = None) -> Record:
    """An image of levels, as 16-bit steps below its highest, or below `top`."""
    top = views.top_level(levels) if top is None else top
    steps = ((top - levels) * _STEPS_PER_DB).clip(0, _NOT_SEARCHED - 1)
    below = np.nan_to_num(steps, nan=_NOT_SEARCHED).round().astype("<u2")
    return {
        "top": top,
        "shape": below.shape,
        "stepsPerDb": _STEPS_PER_DB,
        "below": base64.b64encode(below.tobytes()).decode(),
    }


def table(listing: words.Listing) -> Record:
    """A listing in which each missing value says why it is missing."""
    reasons = [
        next((why for start, why in _WHY_EMPTY.items() if title.startswith(start)), "nothing found")
        for title in listing.titles
    ]
    rows = [
        [why if cell == "–" else cell for cell, why in zip(row, reasons, strict=True)]
        for row in listing.rows
    ]
    return {"titles": listing.titles, "rows": rows}


def _marker(analysis: Analysis, found: Detection, projection: Projection) -> Record:
    radii, ends = projection.radii(found), projection.ends(found)
    return {
        "number": found.source,
        "at": projection.place(found).round(5),
        "position": found.position.round(5),
        "level": analysis.level_db(found.power).round(3),
        "radii": None if radii is None else radii.round(6),
        "ends": None if ends is None else ends.round(5),
        "confident": found.confident,
    }


def _level_note(analysis: Analysis) -> str:
    distance, impedance, *_ = analysis.scale
    place = f"{distance:g} m from it" if distance else "at the centre of the array"
    meaning = "the source's sound power" if impedance else f"what the source alone gives {place}"
    note = f"Each level is {meaning}"
    spread = any(found.level_std_db is not None for found in analysis.sources)
    return note + ("; ± is one standard deviation." if spread else ". This method gives no ±.")


def _curve(curve: views.Curve) -> Record:
    return {
        "name": curve.name,
        "levels": curve.level_db.round(3),
        "doubtful": curve.doubtful,
        "spread": curve.std_db.round(3) if np.any(curve.std_db > 0) else None,
        "floor": curve.floor_db.round(3) if np.isfinite(curve.floor_db).any() else None,
    }


def _solid(analysis: Analysis, shown: Sequence[int | None]) -> Record | None:
    """The points of a mesh or a volume; of many, those that are loudest in some band."""
    space = analysis.grid
    if not isinstance(space, Surface) and len(space.shape) < 3:
        return None
    maps = analysis.maps.reshape(len(analysis.maps), -1)
    shares = (maps / np.maximum(maps.max(axis=1, keepdims=True), 1e-35)).max(axis=0)
    kept = np.argsort(-shares)[: min(_MOST_SOLID_POINTS, _MOST_PIXELS // len(shown))]
    powers = [views.band_map(analysis, band).flat[kept] for band in shown]
    triangles = space.triangles if isinstance(space, Surface) else np.empty(0)
    return {
        "points": space.points[kept].round(4),
        "levels": [packed(analysis.level_db(power)[None]) for power in powers],
        "triangles": triangles.reshape(-1, 3).round(4) if len(triangles) <= _MOST_TRIANGLES else [],
        "mics": analysis.checks.mics.round(4),
    }


def _events(analysis: Analysis, projection: Projection) -> Record:
    listing = event_listing(event_rows(analysis), {"Flags": "flags"})
    markers = [
        _marker(
            analysis, Detection(number, 0, each.position, 0, None, None, each.flags), projection
        )
        | {"time": each.time, "peak": each.peak_db}
        for number, each in enumerate(analysis.events, 1)
    ]
    return {
        "unit": analysis.checks.pressure_reference[0],
        "table": table(listing),
        "legend": words.legend(listing),
        "markers": markers,
    }


def _timeline(analysis: Analysis, timeline: Timeline, projection: Projection) -> Record:
    shown = [moment for moment in timeline.moments if moment.frame is not None]
    side = min(math.isqrt(_MOST_PIXELS // len(shown)), _LONGEST_SIDE)
    images = [views.frame_levels(analysis, moment, side, projection) for moment in shown]
    top, name = views.top_level(np.array(images)), words.band_name(analysis, None)
    frames = [
        packed(image, top)
        | {
            "time": moment.time,
            "title": f"{name}, at {moment.time:.3f} s",
            "unit": analysis.level_unit,
            "sources": [_marker(analysis, found, projection) for found in timeline.overall(moment)],
        }
        for moment, image in zip(shown, images, strict=True)
    ]
    loudest = np.argmax([np.nan_to_num(image, nan=-np.inf).max() for image in images])
    return {"frames": frames, "loudest": loudest, **_tracks(analysis, timeline)}


def _tracks(analysis: Analysis, timeline: Timeline) -> Record:
    """The level and place over time of the loudest tracks; null where one is not heard."""
    moments = timeline.moments[:: math.ceil(len(timeline.moments) / _MOST_TRACK_POINTS)]
    titles, part = ["x [m]", "y [m]", "z [m]"], slice(3)
    if isinstance(analysis.grid, Directions):
        titles, part = ["Azimuth [deg]", "Elevation [deg]"], slice(3, 5)
    values = {
        number: np.full((len(titles) + 1, len(moments)), np.nan)
        for number in timeline.ranked_tracks()[: views.MOST_CURVES]
    }
    for index, sources in enumerate(map(timeline.overall, moments)):
        for found in (found for found in sources if found.source in values):
            level = analysis.level_db(found.power).round(2)
            values[found.source][:, index] = *places(analysis, found)[0][part].round(4), level
    times = np.round([moment.time for moment in moments], 4)
    return {
        "titles": [*titles, f"Level [{analysis.level_unit}]"],
        "tracks": [{"number": n, "times": times, "values": rows} for n, rows in values.items()],
    }
