"""Many recordings with the same settings: a folder for each, and a summary."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.outcome import Analysis
from acjax.report.band_figures import Figures
from acjax.report.folder import check_folder, mark_unfinished, publishing, write_manifest
from acjax.report.outputs import RUN_MANIFEST, result_names, write_results
from acjax.report.photo import Photo
from acjax.report.records import Record, overall_rows, plain, write_csv
from acjax.report.resume import Request
from acjax.settings import Settings

SUMMARY_COLUMNS = (
    "input", "folder", "sources", "x_m", "y_m", "z_m", "level_db", "level_unit", "flags",
    "left_out", "notes", "error", "azimuth_deg", "elevation_deg",
)  # fmt: skip


def save_batch(
    jobs: Sequence[Sequence[Path]],
    settings: Settings,
    folder: PathLike,
    *,
    photo: Photo | None = None,
    figures: Figures | None = None,
    progress: Callable[[str, float], None] = lambda step, done: None,
) -> Record:
    """Analyses each job, and saves it in a subfolder; one that is refused does not stop the rest.

    Each local device takes a job at a time. A subfolder appears as soon as its job is done, and a
    job whose subfolder already holds the result of the same files and settings is skipped.
    summary.csv is there only once all are done.

    Args:
        jobs: The files of each recording, as `acjax.io.group_inputs` gives them.
        settings: For all of them.
        folder: Gets the subfolders, summary.csv and run.json.
        photo: A picture to lie under the maps.
        figures: As for `save`.
        progress: As for `analyse`.

    Returns:
        The contents of run.json: the rows of the `summary`, and the record of each of the `runs`.

    Raises:
        InputError: If every job is refused.
    """
    root, names = Path(folder), folder_names(jobs)
    check_folder(root, RUN_MANIFEST, ["summary.csv"])
    summary, runs = analyse_each(
        jobs, [settings] * len(jobs), root, names, photo, figures, progress
    )
    with publishing(root, RUN_MANIFEST) as staging:
        write_csv(staging / "summary.csv", SUMMARY_COLUMNS, summary)
        return write_manifest(staging, RUN_MANIFEST, {"summary": summary, "runs": runs}, runs)


def analyse_each(
    jobs: Sequence[Sequence[Path]],
    settings: Sequence[Settings],
    root: Path,
    names: Sequence[str],
    photo: Photo | None,
    figures: Figures | None,
    progress: Callable[[str, float], None],
) -> tuple[list[Record], dict[str, Record]]:
    """Fills the subfolders `names` of `root`. Returns each job's row of the summary, and the
    record in each subfolder, which a job that was refused lacks.
    """
    from acjax.runs.analyse import analyse
    from acjax.runtime.threads import over_devices

    def attempt(index: int) -> tuple[Request, Analysis | Record | str]:
        """A new analysis, the record of an earlier one, or why the job is refused."""

        def report(step: str, done: float) -> None:
            progress(f"{step} {index + 1} of {len(jobs)}", done)

        request = Request(jobs[index], settings[index], photo, figures)
        try:
            earlier = request.answered_in(root / names[index])
            return request, earlier or analyse(jobs[index], settings[index], progress=report)
        except InputError as error:
            return request, " ".join(str(error).splitlines())
        except MemoryError:
            return request, f"{jobs[index][0]} needs more memory than there is."

    for name, own in zip(names, settings, strict=True):
        check_folder(root / name, RUN_MANIFEST, result_names(own))
    summary, runs, begun = [], {}, False
    with closing(over_devices(attempt, range(len(jobs)))) as outcomes:
        for job, name, (request, outcome) in zip(jobs, names, outcomes, strict=True):
            row: Record = dict.fromkeys(SUMMARY_COLUMNS) | {"input": str(job[0])}
            if isinstance(outcome, str):
                summary.append(row | {"error": outcome})
                continue
            if isinstance(outcome, Analysis):
                if not begun:
                    mark_unfinished(root, RUN_MANIFEST, names, {"summary": [], "runs": {}})
                    begun = True
                outcome = _save_one(outcome, request, root / name, photo, figures)
            runs[name] = outcome
            summary.append(row | {"folder": name} | outcome["headline"])
    if not runs:
        raise InputError(f"All {len(jobs)} inputs were refused. The first: {summary[0]['error']}")
    return summary, runs


def _save_one(
    analysis: Analysis, request: Request, folder: Path, photo: Photo | None, figures: Figures | None
) -> Record:
    with publishing(folder, RUN_MANIFEST) as staging:
        record = write_results(analysis, staging, photo, figures)
        record["headline"] = _headline(analysis)
        return write_manifest(staging, RUN_MANIFEST, record | request.receipt())


def folder_names(jobs: Sequence[Sequence[Path]]) -> list[str]:
    """The stem of each file, or the folder of a set of them, made unique whatever the case."""
    return _unique([job[0].stem if len(job) == 1 else job[0].resolve().parent.name for job in jobs])


def file_names(texts: Sequence[str]) -> list[str]:
    """Users' text as unique names that any file system takes, and that no table or figure has."""
    unsafe = r"[^\w .+=-]|^[. ]|[. ]$|\.(?=(csv|html|json|png|svg|pdf)$)"
    return _unique([re.sub(unsafe, "_", text[:60], flags=re.IGNORECASE) for text in texts])


def _unique(stems: Sequence[str]) -> list[str]:
    taken, names = {RUN_MANIFEST, "summary.csv", "", ".", ".."}, []
    for stem in stems:
        name, copies = stem, 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}-{copies}"
        taken.add(name.casefold())
        names.append(name)
    return names


def _headline(analysis: Analysis) -> Record:
    """The number of sources, and the strongest one with its level over all bands."""
    checks = analysis.checks
    row = {
        "sources": len({found.source for found in analysis.sources}),
        "level_unit": analysis.level_unit,
        "left_out": " ".join(map(str, checks.channels[~checks.used])),
        "notes": " ".join(checks.notes),
    }
    for listed in overall_rows(analysis)[:1]:
        row |= {key: listed[key] for key in SUMMARY_COLUMNS if key in listed}
    return plain(row)
