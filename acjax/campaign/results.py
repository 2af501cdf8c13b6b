"""Analysing every run of a campaign, and writing what sets them side by side."""

from collections.abc import Callable, Sequence
from pathlib import Path

from acjax.campaign.power_law import POWER_LAW_COLUMNS, check_label, power_laws
from acjax.campaign.run import Result, Run, is_level, region_names
from acjax.errors import InputError
from acjax.io.files import PathLike, shorten
from acjax.io.inputs import group_inputs
from acjax.report.band_figures import Figures
from acjax.report.batch import SUMMARY_COLUMNS, analyse_each, file_names, folder_names
from acjax.report.campaign_page import render_campaign
from acjax.report.folder import check_folder, publishing, write_manifest
from acjax.report.outputs import RUN_MANIFEST
from acjax.report.photo import Photo
from acjax.report.records import REGION_COLUMNS, SOURCE_COLUMNS, Record, plain, write_csv

_TABLES = {
    "summary.csv": SUMMARY_COLUMNS,
    "sources.csv": SOURCE_COLUMNS,
    "regions.csv": (*REGION_COLUMNS, "reference", "difference_db"),
}
_TAKEN = {"run", *POWER_LAW_COLUMNS, *(title for titles in _TABLES.values() for title in titles)}


def save_campaign(
    runs: Sequence[Run],
    folder: PathLike,
    *,
    power_law: str | None = None,
    figures: Figures | None = None,
    photo: Photo | None = None,
    progress: Callable[[str, float], None] = lambda step, done: None,
) -> Record:
    """Does what `acjax locate --runs` does. Runs are saved and resumed as by `save_batch`.

    Args:
        runs: In the order of the tables and legends.
        folder: Gets a subfolder for each run, the tables of all, the overlays and differences.
        power_law: A label, such as "speed". Each region's level is fitted with a power of it.
        figures: The format of the figures; with it, each run also gets its figures by band.
        photo: A picture to lie under the maps.
        progress: As for `analyse`.

    Returns:
        The contents of run.json: the `summary`, the record of each of the `runs`, the rows of
        the `power_law`, and `notes`.
    """
    root, jobs = Path(folder), [_one_job(run) for run in runs]
    names = _run_names(runs, folder_names(jobs))
    references = _references(runs, names)
    # A label must not take the place of a column of results.
    titles = {t: "label_" * (t in _TAKEN) + t for run in runs for t in run.labels}
    labels = [plain({new: run.labels.get(old) for old, new in titles.items()}) for run in runs]
    if power_law is not None:
        power_law = titles[check_label(power_law, runs)]
    check_folder(root, RUN_MANIFEST, [*_TABLES, "power-law.csv", "report.html"])
    folders = file_names(names)
    settings = [run.settings for run in runs]
    summary, records = analyse_each(jobs, settings, root, folders, photo, figures, progress)
    results = {
        name: Result(name, own, root / subfolder, records[subfolder])
        for name, own, subfolder in zip(names, labels, folders, strict=True)
        if subfolder in records
    }
    pairs = [
        (results[name], results[other])
        for name, other in references.items()
        if name != other and name in results and other in results
    ]
    summary = [{"run": n} | own | row for n, own, row in zip(names, labels, summary, strict=True)]
    done, against = list(results.values()), {run.name: other for run, other in pairs}
    tables = {
        "summary.csv": summary,
        "sources.csv": [_labelled(run, row) for run in done for row in run.record["sources"]],
        "regions.csv": [row for run in done for row in _region_rows(run, against.get(run.name))],
    }
    progress("Comparing", 0.0)
    with publishing(root, RUN_MANIFEST) as staging:
        for name, rows in tables.items():
            if rows or name != "regions.csv":
                write_csv(staging / name, ("run", *titles.values(), *_TABLES[name]), rows)
        record = _draw(done, pairs, power_law, staging, figures or Figures())
        record = {"summary": summary, "runs": records} | record
        page = render_campaign(record, list(titles.values()), root, staging)
        (staging / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")
        return write_manifest(staging, RUN_MANIFEST, record, records)


def _one_job(run: Run) -> list[Path]:
    jobs = group_inputs([run.input] if isinstance(run.input, str | Path) else run.input)  # type: ignore[arg-type]
    if len(jobs) != 1:
        raise InputError(f"A run takes one recording, and {run.input} holds {len(jobs)}.")
    if run.settings.compares:
        raise InputError("A run takes one method. To compare several, give each a row of its own.")
    return jobs[0]


def _run_names(runs: Sequence[Run], stems: list[str]) -> list[str]:
    names = [run.name or stem for run, stem in zip(runs, stems, strict=True)]
    if not names:
        raise InputError("A campaign needs at least one run.")
    if twice := [name for index, name in enumerate(names) if name in names[:index]]:
        raise InputError(f"Two runs are named {shorten(twice[0])!r}. Give each a name of its own.")
    return names


def _references(runs: Sequence[Run], names: list[str]) -> dict[str, str]:
    """For each run's name, that of its reference, which may be given with its file's suffix."""
    references = {}
    for name, run in zip(names, runs, strict=True):
        wanted = run.reference or names[0]
        if not (known := [each for each in (wanted, Path(wanted).stem) if each in names]):
            raise InputError(f"The reference of {shorten(name)!r}, {shorten(wanted)!r}, is no run.")
        references[name] = known[0]
    return references


def _labelled(run: Result, row: Record) -> Record:
    return {"run": run.name} | run.labels | row


def _region_rows(run: Result, reference: Result | None) -> list[Record]:
    """A run's rows, each with its difference from the reference where both have a level."""

    def key(row: Record) -> tuple:
        return row["region"], row["frequency_hz"], row["level_unit"]

    theirs = filter(is_level, reference.record["regions"] if reference else [])
    levels, rows = {key(row): row["level_db"] for row in theirs}, []
    for row in run.record["regions"]:
        known = is_level(row) and key(row) in levels
        difference = round(row["level_db"] - levels[key(row)], 3) if known else None
        more = {"reference": reference.name if reference else None, "difference_db": difference}
        rows.append(_labelled(run, row) | more)
    return rows


def _draw(
    results: list[Result],
    pairs: list[tuple[Result, Result]],
    power_law: str | None,
    staging: Path,
    style: Figures,
) -> Record:
    """Writes the figures and power-law.csv, and returns their part of the record."""
    from acjax.campaign import plots
    from acjax.campaign.differences import Incomparable, difference_maps

    regions, notes, rows = region_names(results), [], []
    for region, stem in zip(regions, file_names(regions), strict=True):
        style.save(plots.overlay(results, region), staging, f"spectra-{stem}")
    for run, reference in pairs:
        try:
            figure = plots.difference(difference_maps(run, reference), run, reference)
        except Incomparable as reason:
            notes.append(f"{run.name} has no map of differences from {reference.name}: {reason}.")
        else:
            style.save(figure, staging, f"difference-{run.folder.name}")
    if power_law is not None:
        laws, remarks = power_laws(results, power_law)
        rows, notes = [law.row() for law in laws], notes + remarks
        write_csv(staging / "power-law.csv", POWER_LAW_COLUMNS, rows)
        if laws:
            style.save(plots.power_law(laws), staging, "power-law")
    return {"power_law": rows, "notes": notes}
