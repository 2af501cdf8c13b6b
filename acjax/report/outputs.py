"""The files of one run."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acjax.analysis.outcome import Analysis, Checks
from acjax.analysis.settings import Settings
from acjax.io.files import PathLike
from acjax.report import records
from acjax.report.folder import check_folder, publishing, write_manifest
from acjax.report.photo import Photo
from acjax.report.records import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RUN_MANIFEST, CHECK_MANIFEST = "run.json", "check.json"


def result_names(settings: Settings) -> list[str]:
    """The files that `save` writes beside run.json."""
    return ["sources.csv", "map.png", "maps.npz", "report.html"] + ["regions.csv"] * bool(
        settings.regions
    )


def check_output(folder: PathLike, settings: Settings) -> None:
    """Refuses, before any work is done, a folder that `save` would refuse."""
    check_folder(folder, RUN_MANIFEST, result_names(settings))


def save(analysis: Analysis, folder: PathLike, *, photo: Photo | None = None) -> Record:
    """Writes what `acjax locate` writes, in place of an earlier run's files.

    Returns:
        The contents of run.json.
    """
    with publishing(folder, RUN_MANIFEST) as staging:
        return write_results(analysis, staging, photo)


def save_checks(checks: Checks, folder: PathLike) -> Record:
    """Writes array.png and check.json, and returns the contents of the latter."""
    from matplotlib.figure import Figure

    from acjax.report import figures

    figure = Figure(figsize=(7, 7))
    figures.array(figure.add_axes((0.12, 0.08, 0.84, 0.84)), checks)
    with publishing(folder, CHECK_MANIFEST) as staging:
        _write_png(figure, staging / "array.png")
        return write_manifest(staging, CHECK_MANIFEST, records.checks_record(checks))


def write_results(analysis: Analysis, staging: Path, photo: Photo | None) -> Record:
    """Fills the empty folder `staging`."""
    with ThreadPoolExecutor(1) as pool:
        # Hashing a long recording runs while the figures are drawn.
        checks = pool.submit(records.checks_record, analysis.checks)
        from acjax.report.page import render

        results = records.results_record(analysis)
        records.write_csv(staging / "sources.csv", records.SOURCE_COLUMNS, results["sources"])
        if analysis.regions:
            records.write_csv(staging / "regions.csv", records.REGION_COLUMNS, results["regions"])
        x, y, z = analysis.grid.axes
        np.savez(
            staging / "maps.npz",
            format_version=records.FORMAT_VERSION,
            maps=analysis.maps,
            frequencies=analysis.frequencies,
            x=x,
            y=y,
            z=z,
            unit="Pa^2" if analysis.checks.calibrated else "FS^2",
        )
        _write_png(_map_figure(analysis, photo), staging / "map.png")
        page = render(analysis, photo)
        (staging / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")
        return write_manifest(staging, RUN_MANIFEST, checks.result() | results)


def _map_figure(analysis: Analysis, photo: Photo | None) -> "Figure":
    from matplotlib.figure import Figure

    from acjax.report import figures

    # A layout engine would draw everything twice, so the margins are set in inches.
    spans = np.ptp(analysis.grid.bounds[:2], axis=1)
    height = 5.2 * float(np.clip(spans[1] / max(spans[0], 1e-9), 0.3, 1.0))
    figure = Figure(figsize=(7.2, height + 1.2))
    bottom, tall = 0.6 / (height + 1.2), height / (height + 1.2)
    axes = figure.add_axes((0.85 / 7.2, bottom, 5.2 / 7.2, tall))
    image = figures.source_map(axes, analysis, photo=photo)
    bar = figure.add_axes((6.2 / 7.2, bottom, 0.2 / 7.2, tall))
    figure.colorbar(image, bar, label=f"Level at each grid point [{analysis.level_unit}]")
    return figure


def _write_png(figure: "Figure", path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(path, dpi=120)
