"""Many recordings with the same settings: a folder for each, and a summary."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from acjax.analysis.outcome import Analysis, best_placed
from acjax.analysis.settings import Settings
from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.report.folder import check_folder, publishing, write_manifest
from acjax.report.outputs import RUN_MANIFEST, result_names, write_results
from acjax.report.photo import Photo
from acjax.report.records import Record, plain, write_csv

SUMMARY_COLUMNS = (
    "input", "folder", "sources", "x_m", "y_m", "z_m", "level_db", "level_unit", "flags",
    "left_out", "notes", "error",
)  # fmt: skip


def save_batch(
    jobs: Sequence[Sequence[Path]],
    settings: Settings,
    folder: PathLike,
    *,
    photo: Photo | None = None,
    progress: Callable[[str, float], None] = lambda step, done: None,
) -> Record:
    """Analyses each job, and saves it in a subfolder; one that is refused does not stop the rest.

    Each local device takes a job at a time.

    Args:
        jobs: The files of each recording, as `acjax.io.group_inputs` gives them.
        settings: For all of them.
        folder: Gets the subfolders, summary.csv and run.json.
        photo: A picture to lie under the maps.
        progress: As for `analyse`.

    Returns:
        The contents of run.json: the rows of the `summary`, and the record of each of the `runs`.

    Raises:
        InputError: If every job is refused.
    """
    from acjax.analysis.whole import analyse
    from acjax.threads import over_devices

    def attempt(index: int) -> Analysis | str:
        def report(step: str, done: float) -> None:
            progress(f"{step} {index + 1} of {len(jobs)}", done)

        try:
            return analyse(jobs[index], settings, progress=report)
        except InputError as error:
            return " ".join(str(error).splitlines())
        except MemoryError:
            return f"{jobs[index][0]} needs more memory than there is."

    names = _folder_names(jobs)
    files = [Path(name, file) for name in names for file in [RUN_MANIFEST, *result_names(settings)]]
    check_folder(folder, RUN_MANIFEST, ["summary.csv", *files])
    summary, runs = [], {}
    with (
        publishing(folder, RUN_MANIFEST) as staging,
        closing(over_devices(attempt, range(len(jobs)))) as outcomes,
    ):
        for job, name, analysis in zip(jobs, names, outcomes, strict=True):
            row: Record = dict.fromkeys(SUMMARY_COLUMNS) | {"input": str(job[0])}
            if isinstance(analysis, str):
                summary.append(row | {"error": analysis})
                continue
            (staging / name).mkdir()
            runs[name] = write_results(analysis, staging / name, photo)
            summary.append(row | {"folder": name} | _headline(analysis))
        if not runs:
            raise InputError(
                f"All {len(jobs)} inputs were refused. The first: {summary[0]['error']}"
            )
        write_csv(staging / "summary.csv", SUMMARY_COLUMNS, summary)
        return write_manifest(staging, RUN_MANIFEST, {"summary": summary, "runs": runs})


def _folder_names(jobs: Sequence[Sequence[Path]]) -> list[str]:
    """The stem of each file, or the folder of a set of them, made unique whatever the case."""
    taken, names = {RUN_MANIFEST, "summary.csv", "", ".", ".."}, []
    for job in jobs:
        name = stem = job[0].stem if len(job) == 1 else job[0].resolve().parent.name
        copies = 1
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
    if strongest := [found for found in analysis.sources if found.source == 1]:
        (best,) = best_placed(strongest)
        row |= dict(zip(("x_m", "y_m", "z_m"), best.position.round(5), strict=True))
        row["level_db"] = analysis.level_db(math.fsum(f.power for f in strongest)).round(3)
        row["flags"] = " ".join(best.flags)
    return plain(row)
