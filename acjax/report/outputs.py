"""The files of one run."""

import operator
from functools import partial
from pathlib import Path

import numpy as np

from acjax.io.files import PathLike
from acjax.outcome import Analysis, Checks
from acjax.report import records
from acjax.report.band_figures import Figures, write_figures
from acjax.report.directivities import DIRECTIVITY_COLUMNS, directivity_rows
from acjax.report.event_table import EVENT_COLUMNS, EVENTS_NAME, event_rows
from acjax.report.folder import check_folder, publishing, write_manifest
from acjax.report.photo import Photo
from acjax.report.records import Record
from acjax.settings import Settings

RUN_MANIFEST, CHECK_MANIFEST = "run.json", "check.json"
TIMELINE_NAMES = ["tracks.csv", "animation.gif"]
_DPI = 120


def result_names(settings: Settings) -> list[str]:
    """The files that `save` writes beside run.json."""
    optional = ["regions.csv"] * bool(settings.regions) + TIMELINE_NAMES * bool(settings.every)
    optional += ["directivities.csv"] * (settings.method == "sodix")
    optional += [EVENTS_NAME] * settings.events
    tables = ["sources.csv", "overall.csv", "spectra.csv"]
    return [*tables, "map.png", "maps.npz", "report.html", *optional]


def check_output(folder: PathLike, settings: Settings) -> None:
    """Refuses, before any work is done, a folder that `save` would refuse."""
    check_folder(folder, RUN_MANIFEST, result_names(settings))


def save(
    analysis: Analysis,
    folder: PathLike,
    *,
    photo: Photo | None = None,
    figures: Figures | None = None,
) -> Record:
    """Writes what `acjax locate` writes, in place of an earlier run's files.

    With `figures`, there is also a map of each band, and a figure of the spectra.

    Returns:
        The contents of run.json.
    """
    with publishing(folder, RUN_MANIFEST) as staging:
        record = write_results(analysis, staging, photo, figures)
        return write_manifest(staging, RUN_MANIFEST, record)


def save_checks(checks: Checks, folder: PathLike) -> Record:
    """Writes array.png and check.json, and returns the contents of the latter."""
    from matplotlib.figure import Figure

    from acjax.report import figures

    figure = Figure(figsize=(7, 7))
    figures.array(figure.add_axes((0.12, 0.08, 0.84, 0.84)), checks)
    with publishing(folder, CHECK_MANIFEST) as staging:
        figure.savefig(staging / "array.png", dpi=_DPI)
        return write_manifest(staging, CHECK_MANIFEST, records.checks_record(checks))


def write_results(
    analysis: Analysis, staging: Path, photo: Photo | None, figures: Figures | None = None
) -> Record:
    """Fills the empty folder `staging`, but for run.json, and returns the record for that."""
    from acjax.runtime.threads import in_threads

    # Hashing a long recording runs while the figures are drawn.
    parts = (
        partial(records.checks_record, analysis.checks),
        partial(write_analysis, analysis, staging, photo),
    )
    checks, results = in_threads(operator.call, parts, 2)
    if figures:
        write_figures(analysis, staging, figures, photo)
    return checks | results


def write_analysis(analysis: Analysis, staging: Path, photo: Photo | None) -> Record:
    """Writes the tables, maps and report, and returns the results for run.json.

    The report plays any source1.wav, source2.wav and so on that `staging` holds already.
    """
    from acjax.report.animation import write_animation
    from acjax.report.page import render
    from acjax.report.raster import map_picture

    results = records.results_record(analysis)
    records.write_csv(staging / "sources.csv", records.SOURCE_COLUMNS, results["sources"])
    records.write_csv(staging / "overall.csv", records.OVERALL_COLUMNS, results["overall"])
    spectra = records.spectrum_rows(analysis)
    records.write_csv(staging / "spectra.csv", records.SPECTRUM_COLUMNS, spectra)
    if analysis.regions:
        records.write_csv(staging / "regions.csv", records.REGION_COLUMNS, results["regions"])
    if analysis.checks.settings.method == "sodix":
        rows = directivity_rows(analysis)
        records.write_csv(staging / "directivities.csv", DIRECTIVITY_COLUMNS, rows)
    if analysis.checks.settings.events:
        results["events"] = event_rows(analysis)
        records.write_csv(staging / EVENTS_NAME, EVENT_COLUMNS, results["events"])
    np.savez(
        staging / "maps.npz",
        format_version=records.FORMAT_VERSION,
        maps=analysis.maps,
        frequencies=analysis.frequencies,
        **records.map_axes(analysis.grid),
        unit=records.map_unit(analysis),
        level_unit=analysis.level_unit,
    )
    map_picture(analysis, photo).save(staging / "map.png", compress_level=3)
    if timeline := analysis.timeline:
        tracks, animation = (staging / name for name in TIMELINE_NAMES)
        records.write_csv(tracks, records.TRACK_COLUMNS, records.track_rows(analysis, timeline))
        write_animation(animation, analysis, timeline, photo)
    page = render(analysis, photo, sounds=staging)
    (staging / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    return results | {"band_weights": analysis.band_weights.tolist()}
