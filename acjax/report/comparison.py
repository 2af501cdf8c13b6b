"""The files of several methods on one input: a folder for each, and their maps side by side."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from acjax.io.files import PathLike
from acjax.outcome import Analysis
from acjax.report import records, words
from acjax.report.folder import check_folder, mark_unfinished, publishing, write_manifest
from acjax.report.outputs import RUN_MANIFEST, check_output, save
from acjax.report.photo import Photo
from acjax.report.records import Record
from acjax.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = ["sources.csv", "regions.csv", "comparison.png", "report.html"]
_COLUMNS = 4
_MAP_SIDE, _CELL_WIDTH, _CELL_HEIGHT = 2.2, 3.1, 2.8  # inches


def folder_name(label: str) -> str:
    """A name such as "music:count=6" as one that every file system takes: "music_count-6"."""
    return re.sub(r"[^\w.-]", "-", label.replace(":", "_"))


def check_comparison_output(folder: PathLike, variants: Mapping[str, Settings]) -> None:
    """Refuses, before any work is done, a folder that `save_comparison` would refuse."""
    check_folder(folder, RUN_MANIFEST, _NAMES)
    for label, settings in variants.items():
        check_output(Path(folder, folder_name(label)), settings)


def save_comparison(
    analyses: Mapping[str, Analysis], folder: PathLike, *, photo: Photo | None = None
) -> Record:
    """Writes each analysis of `acjax.compare` to a subfolder, and what compares them to `folder`.

    Returns:
        The contents of run.json, with the record of each of the `methods`.
    """
    from acjax.report.figures import any_glyphs
    from acjax.report.page import render_comparison

    root, names = Path(folder), {label: folder_name(label) for label in analyses}
    check_comparison_output(root, {label: each.checks.settings for label, each in analyses.items()})
    mark_unfinished(root, RUN_MANIFEST, names.values(), {})
    runs = {label: save(analyses[label], root / name, photo=photo) for label, name in names.items()}
    with publishing(root, RUN_MANIFEST) as staging:
        for table, columns in (
            ("sources", records.SOURCE_COLUMNS),
            ("regions", records.REGION_COLUMNS),
        ):
            rows = [{"method": label} | row for label, run in runs.items() for row in run[table]]
            if rows or table == "sources":
                records.write_csv(staging / f"{table}.csv", ("method", *columns), rows)
        with any_glyphs():
            side_by_side(analyses, photo=photo).savefig(staging / "comparison.png", dpi=100)
        page = render_comparison(analyses, photo, names, findings(analyses))
        (staging / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")
        return write_manifest(staging, RUN_MANIFEST, {"methods": runs}, names.values())


def side_by_side(analyses: Mapping[str, Analysis], *, photo: Photo | None = None) -> "Figure":
    """A figure with the map of each analysis over all bands, each on its own colour scale."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MultipleLocator

    from acjax.report.figures import source_map

    rows = math.ceil(len(analyses) / _COLUMNS)
    columns = math.ceil(len(analyses) / rows)
    # A layout engine would draw everything several times, so the margins are set in inches.
    width, height = _CELL_WIDTH * columns + 0.4, _CELL_HEIGHT * rows + 0.7
    figure = Figure(figsize=(width, height))
    for index, (label, analysis) in enumerate(analyses.items()):
        row, column = divmod(index, columns)
        left, bottom = 0.75 + _CELL_WIDTH * column, 0.5 + _CELL_HEIGHT * (rows - 1 - row)
        axes, bar = (
            figure.add_axes((x / width, bottom / height, wide / width, _MAP_SIDE / height))
            for x, wide in ((left, _MAP_SIDE), (left + _MAP_SIDE + 0.06, 0.1))
        )
        figure.colorbar(source_map(axes, analysis, photo=photo), bar, ticks=MultipleLocator(5))
        bar.tick_params(labelsize=8)
        name, _, options = label.partition(":")
        axes.set_title(f"{name}\n{options.replace(':', ', ')}".strip(), fontsize=9)
        axes.tick_params(labelsize=8)
        axes.xaxis.label.set_visible(index + columns >= len(analyses))
        axes.yaxis.label.set_visible(not column)
    figure.suptitle(
        f"{words.band_name(analysis, None)}, {analysis.level_unit}",
        y=1 - 0.05 / height,
        fontsize=10,
    )
    return figure


def listing(analyses: Mapping[str, Analysis]) -> words.Listing:
    """A row for each method: its number of sources, and the loudest of them in any band."""
    rows = []
    for label, analysis in analyses.items():
        (_, *titles), found = words.source_listing(analysis)
        powers = [each.power for each in analysis.sources]
        loudest = found[powers.index(max(powers))][1:] if powers else [""] * len(titles)
        rows.append([label, str(len({each.source for each in analysis.sources})), *loudest])
    return words.Listing(("Method", "Sources", *titles), rows)


def findings(analyses: Mapping[str, Analysis]) -> list[str]:
    """The warnings of all analyses; one that not all of them have names its methods."""
    return words.merged_notes(
        {label: words.warnings(each.checks) for label, each in analyses.items()}
    )
