"""Results for programs: the rows of the CSV files, and the JSON record of a run."""

import csv
import dataclasses
import hashlib
import math
import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import acjax
from acjax.io.files import PathLike
from acjax.io.inputs import with_folders_opened
from acjax.outcome import Analysis, Checks, Detection, Timeline
from acjax.settings import Settings
from acjax.spaces.directions import Directions
from acjax.spaces.grid import Grid
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

FORMAT_VERSION = 1
SOURCE_COLUMNS = (
    "source", "frequency_hz", "x_m", "y_m", "z_m", "level_db", "level_unit",
    "x_std_m", "y_std_m", "z_std_m", "level_std_db", "flags",
    "azimuth_deg", "elevation_deg", "azimuth_std_deg", "elevation_std_deg",
    "kind", "size_m", "axis_x", "axis_y", "axis_z",
    "x0_m", "y0_m", "z0_m", "x1_m", "y1_m", "z1_m",
)  # fmt: skip
TRACK_COLUMNS = ("time_s", *SOURCE_COLUMNS)
OVERALL_COLUMNS = tuple(column for column in SOURCE_COLUMNS if column != "frequency_hz")
SPECTRUM_COLUMNS = (
    "source", "frequency_hz", "level_db", "level_unit", "level_std_db", "upper_bound", "flags",
)  # fmt: skip
REGION_COLUMNS = (
    "region", "frequency_hz", "level_db", "level_unit", "flags", "level_std_db", "floor_db",
)  # fmt: skip

Record = dict[str, Any]


def source_rows(analysis: Analysis) -> list[Record]:
    """One row per source and band, strongest first within a band."""
    return [
        source_row(analysis, each, analysis.frequencies[each.band]) for each in analysis.sources
    ]


def overall_rows(analysis: Analysis) -> list[Record]:
    """One row per source, over all bands, loudest first."""
    rows = (source_row(analysis, found, math.nan) for found in analysis.overall)
    return [{column: row[column] for column in OVERALL_COLUMNS} for row in rows]


def spectrum_rows(analysis: Analysis) -> Iterator[Record]:
    """Every source in every band; with no level where the method gives not even a bound."""
    known = {(each.source, each.band): each for each in (*analysis.bounds, *analysis.sources)}
    for source in sorted({each.source for each in analysis.sources}):
        for band, frequency in enumerate(analysis.frequencies.tolist()):
            row: Record = dict.fromkeys(SPECTRUM_COLUMNS)
            row |= {"source": source, "frequency_hz": frequency, "level_unit": analysis.level_unit}
            if found := known.get((source, band)):
                row |= source_row(analysis, found, frequency)
                row["upper_bound"] = int(found.upper_bound)
            yield row


def track_rows(analysis: Analysis, timeline: Timeline) -> Iterator[Record]:
    """The `source_rows` of each moment, with its time."""
    for time, sources, _ in timeline.moments:
        for found in sources:
            row = source_row(analysis, found, timeline.frequencies[found.band])
            yield {"time_s": round(float(time), 5)} | row


def places(analysis: Analysis, found: Detection) -> tuple[np.ndarray, np.ndarray]:
    """x, y, z, azimuth and elevation of a source, and their deviations; NaN for what is unknown."""
    values = np.append(found.position, analysis.direction_deg(found))
    if isinstance(analysis.grid, Directions):
        values[:3] = np.nan
    stds = np.full(5, np.nan)
    for part, std in ((slice(3), found.position_std), (slice(3, 5), found.direction_std_deg)):
        stds[part] = np.nan if std is None else std
    return values, np.where(np.isnan(values), np.nan, stds)


def source_row(analysis: Analysis, found: Detection, frequency: float) -> Record:
    """The `SOURCE_COLUMNS` of one source in one band."""
    values, stds = places(analysis, found)
    axis = np.full(3, np.nan) if found.axis is None else found.axis
    # In a search of directions a source has no distance, and so no size and no ends in metres.
    in_metres = np.isfinite(values[0])
    ends = np.ravel(found.ends) if in_metres and found.ends is not None else np.full(6, np.nan)
    row = (
        found.source,
        frequency,
        *values[:3].round(5) + 0.0,
        analysis.level_db(found.power).round(3),
        analysis.level_unit,
        *map(_three_digits, stds[:3]),
        _three_digits(found.level_std_db),
        " ".join(found.flags),
        *values[3:].round(3) + 0.0,
        *map(_three_digits, stds[3:]),
        found.kind,
        _three_digits(found.size_m if in_metres else None),
        *np.round(axis, 4) + 0.0,
        *ends.round(5) + 0.0,
    )
    return dict(zip(SOURCE_COLUMNS, plain(row), strict=True))


def region_rows(analysis: Analysis) -> list[Record]:
    """One row per region and band; only silence has no level."""
    rows = [
        (
            spectrum.region.name,
            frequency,
            analysis.level_db(spectrum.power[band]).round(3),
            analysis.region_unit(spectrum.region),
            " ".join(spectrum.flags[band]),
            _three_digits(spectrum.level_std_db[band]),
            analysis.level_db(spectrum.floor[band]).round(3),
        )
        for spectrum in analysis.regions
        for band, frequency in enumerate(analysis.frequencies)
    ]
    return [dict(zip(REGION_COLUMNS, plain(row), strict=True)) for row in rows]


def safe_cell(value: object) -> object:
    """The value, such that a spreadsheet takes no text for a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Record]) -> None:
    """Writes rows such that a spreadsheet takes no text in them for a formula."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(safe_cell, columns))
        writer.writerows([safe_cell(row[column]) for column in columns] for row in rows)


def settings_record(settings: Settings) -> Record:
    """The settings in the types of JSON; a background that is open already, by its files."""
    given = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return plain(given | {"background": getattr(settings.background, "paths", settings.background)})


def named_files(settings: Settings) -> list[str]:
    """The files that the settings name. Any setting that is the name of a file names an input."""
    given = settings_record(settings)
    named = list(given.values())
    named += [str(Path(settings.model, "model.npz"))] if settings.model else []
    if background := given["background"]:
        named += list(map(str, with_folders_opened(background)))
    # Path.is_file raises for a long channel map.
    files = (name for name in named if isinstance(name, str) and os.path.isfile(name))  # noqa: PTH113
    return list(dict.fromkeys(files))


def checks_record(checks: Checks) -> Record:
    """Versions, settings, the hash of each file that was read, and the checks."""
    files = [*filter(os.path.isfile, checks.inputs), *named_files(checks.settings)]
    resolution = checks.resolution
    return plain(
        {
            "versions": {
                "acjax": acjax.__version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("jax", "numpy", "scipy")},
            },
            "settings": settings_record(checks.settings),
            "inputs": [{"path": name, "sha256": sha256(name)} for name in files],
            "checks": {
                "channels": checks.channels,
                "used": checks.used,
                "mics_m": checks.mics,
                "aperture_m": checks.aperture,
                "faults": [fault._asdict() for fault in checks.faults],
                "speed_of_sound": checks.speed_of_sound,
                "medium": checks.medium,
                "calibrated": checks.calibrated,
                "sample_rate": checks.sample_rate,
                "duration_s": checks.duration,
                "block_size": checks.block_size,
                "snapshots": checks.snapshots,
                "frequencies_hz": checks.frequencies,
                "resolution": resolution and resolution._asdict(),
                "notes": checks.notes,
            },
        }
    )


def results_record(analysis: Analysis) -> Record:
    """The grid, the sources and the region spectra."""
    return plain(
        {
            "grid": _space_record(analysis.grid),
            "level_unit": analysis.level_unit,
            "explained": analysis.explained,
            "sources": source_rows(analysis),
            "overall": overall_rows(analysis),
            "regions": region_rows(analysis),
        }
    )


def _space_record(space: Space) -> Record:
    """The kind of a space, its extent, and the shape and spacing of its maps."""
    if isinstance(space, Grid):
        kind = "grid" if len(space.shape) == 2 else "volume"
        return {"kind": kind, **dataclasses.asdict(space), "spacing": space.spacing}
    if isinstance(space, Plane):
        (u, v, _), frame = space.bounds, {"corner": space.corner, "edges": space.edges[:2]}
        extent, spacing = {"kind": "plane", **frame, "u": u, "v": v}, space.spacing
    elif isinstance(space, Directions):
        angles = dict(zip(space.LABELS[:2], space.bounds, strict=False))
        extent, spacing = {"kind": "directions", **angles}, space.spacing
    else:
        spans = np.transpose([space.extremes.min(axis=0), space.extremes.max(axis=0)])
        extent, spacing = {"kind": "surface", **dict(zip("xyz", spans, strict=True))}, (space.step,)
    return {**extent, "shape": space.shape, "spacing": spacing}


def map_unit(analysis: Analysis) -> str:
    """The unit of the values in maps.npz."""
    unit = "W" if analysis.scale.impedance else "Pa^2" if analysis.checks.calibrated else "FS^2"
    return unit + "/Hz" * (analysis.scale.bandwidths is not None)


def map_axes(space: Space) -> dict[str, Any]:
    """What maps.npz needs to place each value. A file with no `kind` holds one plane of a grid."""
    kind = _space_record(space)["kind"]
    if isinstance(space, Grid):
        return dict(zip("xyz", space.axes, strict=True)) | (
            {} if kind == "grid" else {"kind": kind}
        )
    if isinstance(space, Plane):
        u, v, _ = space.axes
        return {"kind": kind, "u": u, "v": v, "corner": space.corner, "edges": space.edges[:2]}
    if isinstance(space, Directions):
        return {"kind": kind, **dict(zip(space.LABELS[:2], space.axes, strict=False))}
    return {"kind": kind, "points": space.points}


def sha256(path: PathLike) -> str:
    """The hash of a file, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def plain(value: Any) -> Any:
    """`value` in the types of JSON, with None for each number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _three_digits(value: float | np.floating | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")
