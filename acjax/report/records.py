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
from acjax.outcome import Analysis, Checks, Detection, Timeline

FORMAT_VERSION = 1
SOURCE_COLUMNS = (
    "source", "frequency_hz", "x_m", "y_m", "z_m", "level_db", "level_unit",
    "x_std_m", "y_std_m", "z_std_m", "level_std_db", "flags",
)  # fmt: skip
TRACK_COLUMNS = ("time_s", *SOURCE_COLUMNS)
REGION_COLUMNS = ("region", "frequency_hz", "level_db", "level_unit", "flags")

Record = dict[str, Any]


def source_rows(analysis: Analysis) -> list[Record]:
    """One row per source and band, strongest first within a band."""
    return _rows(analysis, analysis.sources, analysis.frequencies)


def track_rows(analysis: Analysis, timeline: Timeline) -> Iterator[Record]:
    """The `source_rows` of each moment, with its time."""
    for time, sources, _ in timeline.moments:
        for row in _rows(analysis, sources, timeline.frequencies):
            yield {"time_s": round(float(time), 5)} | row


def _rows(analysis: Analysis, sources: Iterable[Detection], bands: np.ndarray) -> list[Record]:
    rows = [
        (
            found.source,
            bands[found.band],
            *found.position.round(5) + 0.0,
            analysis.level_db(found.power).round(3),
            analysis.level_unit,
            *map(_three_digits, [None] * 3 if found.position_std is None else found.position_std),
            _three_digits(found.level_std_db),
            " ".join(found.flags),
        )
        for found in sources
    ]
    return [dict(zip(SOURCE_COLUMNS, plain(row), strict=True)) for row in rows]


def region_rows(analysis: Analysis) -> list[Record]:
    """One row per region and band; the level is None where nothing comes from the region."""
    rows = [
        (region.name, frequency, level, analysis.level_unit, " ".join(marks))
        for region, power, flags in analysis.regions
        for frequency, level, marks in zip(
            analysis.frequencies, analysis.level_db(power).round(3), flags, strict=True
        )
    ]
    return [dict(zip(REGION_COLUMNS, plain(row), strict=True)) for row in rows]


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Record]) -> None:
    """Writes rows such that a spreadsheet takes no text in them for a formula."""

    def cell(value: object) -> object:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([cell(row[column]) for column in columns] for row in rows)


def checks_record(checks: Checks) -> Record:
    """Versions, settings, the hash of each file that was read, and the checks."""
    settings = dataclasses.asdict(checks.settings)
    named = [settings[name] for name in ("array", "calibration", "channel_map", "regions")]
    named += [Path(settings["model"], "model.npz")] if settings["model"] else []
    files = [name for name in (*checks.inputs, *named) if isinstance(name, str | os.PathLike)]
    resolution = checks.resolution
    return plain(
        {
            "versions": {
                "acjax": acjax.__version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("jax", "numpy", "scipy")},
            },
            "settings": settings,
            "inputs": [
                {"path": name, "sha256": sha256(name)}
                for name in files
                if os.path.isfile(name)  # noqa: PTH113 (Path.is_file raises for a long channel map)
            ],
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
    grid = analysis.grid
    return plain(
        {
            "grid": {**dataclasses.asdict(grid), "spacing": grid.spacing},
            "level_unit": analysis.level_unit,
            "explained": analysis.explained,
            "sources": source_rows(analysis),
            "regions": region_rows(analysis),
        }
    )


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
