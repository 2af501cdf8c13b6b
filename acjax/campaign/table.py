"""The table of a campaign: a row for each run, and a column for each setting or label."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acjax.campaign.run import Label, Run
from acjax.errors import InputError
from acjax.io.files import PathLike, listing, shorten
from acjax.io.inputs import group_inputs
from acjax.io.table import Row, Table, parse_number, read_table
from acjax.settings import Settings, flag

MAX_RUNS = 2000

Parser = Callable[[str], Any]

# What else people write over a column.
_SYNONYMS = {
    **dict.fromkeys(("input", "recording", "path", "filename", "file_name", "datei"), "file"),
    **dict.fromkeys(("input_file", "data_file", "recording_file", "wav", "wav_file"), "file"),
    **dict.fromkeys(("name", "run_name", "run_id", "run_no", "run_number"), "run"),
    **dict.fromkeys(("background_file", "background_recording", "bg"), "background"),
    **dict.fromkeys(("mach_number", "mach_no", "ma"), "mach"),
    "reference_run": "reference",
    "temp": "temperature",
    "sound_speed": "speed_of_sound",
}
_ROLES = ("file", "run", "reference")
# The unit that a header may state for a setting; its cells are never converted.
_UNITS = {
    "m": ("distance", "area", "plane", "spacing", "shear_layer", "reference_distance"),
    "Hz": ("frequency", "bands", "sample_rate", "shading"),
    "s": ("start", "stop", "every", "time_constant"),
    "m/s": ("speed_of_sound",),
    "°C": ("temperature",),
    "Pa": ("pressure",),
    "%": ("humidity",),
    "1/min": ("rpm",),
}
# A unit that follows a setting's name without brackets, once _ stands for all punctuation.
_UNIT_AT_END = re.compile(r"(.+?)_(m_s|1_min|[mc]?m|ft|k?hz|m?s|sec|(deg_?)?[ckf]|[hk]?pa|m?bar)")
_NAMING_FILES = (
    "background", "array", "calibration", "channel_map", "regions", "surface", "transfer",
    "response", "mic_axes", "trajectory", "model",
)  # fmt: skip
# Here 2,8 is two channels, and no decimal number.
_LISTS = ("exclude", "keep", "channel_map")
# How like a setting's name a header must be to count as a slip: "backgrund" is, "angle" is not.
_MISSPELT = 0.88
_AS_LABEL = "If it is only a label, head it 'label {}'."


class Column(NamedTuple):
    """A column's `title` in the results, and its role or setting as `key`; empty for a label."""

    title: str
    key: str


class Campaign(NamedTuple):
    """The runs of a table, and what its columns were taken for."""

    runs: list[Run]
    columns: list[Column]


def read_runs(
    path: PathLike,
    given: Mapping[str, Any],
    parsers: Mapping[str, Parser],
    inputs: Sequence[PathLike] = (),
) -> Campaign:
    """Reads a CSV, TSV or xlsx table of runs, and checks each one's settings.

    Args:
        path: The table. Files that it names are sought beside it, then in the working folder.
        given: The settings of all runs; a cell that is not empty takes the place of one.
        parsers: For each setting, what turns its text into a value, or raises an InputError.
        inputs: If there are any, only these are run, and the table may name them by stem alone.
    """
    table = read_table(path, min_columns=1, is_header=_is_header, of_text=True)
    if (header := next(filter(_is_header, table.rows), None)) is None:
        raise table.error(
            table.rows[0], None, "no column is headed file, as in: file, mach, speed."
        )
    rows = [row for row in table.rows if row.number > header.number and not row.comment]
    keys = [_key(title)[0] for title in header.cells]
    naming = keys.index("file") if "file" in keys else keys.index("run")
    if rows and _holds_units(rows[0], naming):
        header, rows = _with_units(header, rows[0]), rows[1:]
    columns = _columns(table, header, parsers)
    if not 1 <= len(rows) <= MAX_RUNS:
        raise InputError(f"{path} lists {len(rows):,} runs; from 1 to {MAX_RUNS:,} are allowed.")
    jobs, runs = group_inputs(inputs), []
    for row in rows:
        if len(row.cells) > len(columns):
            raise table.error(
                row, len(columns), 'this cell has no header. Quote a cell with commas: "2,8".'
            )
        if not row.cell(naming):
            raise table.error(row, naming, "the cell is empty. Name the recording of this run.")
        if files := _files(table, row, naming, jobs):
            runs.append(_run(table, row, files, columns, given, parsers))
    if missing := [job for job in jobs if not any(run.input == job for run in runs)]:
        raise InputError(f"{path} has no row for {listing(str(job[0]) for job in missing)}.")
    return Campaign(runs, [column for column in columns if column.title])


def _key(title: str) -> tuple[str, str]:
    """A header as a setting is spelled, and its unit: "Start [s]", "start / s" or "start_s"."""
    name, unit = re.split(r" in |[\[(]|$", title, maxsplit=1)
    name = re.sub(r"\W+", "_", name.lower()).strip("_")
    if not unit and (parts := _UNIT_AT_END.fullmatch(name)):
        setting = _SYNONYMS.get(parts[1], parts[1])
        if any(setting in names for names in _UNITS.values()):
            return setting, parts[2].replace("deg_", "").replace("_", "/")
    return _SYNONYMS.get(name, name), unit.strip("])- ")


def _bare(unit: str) -> str:
    """One spelling for "°C" and "deg C", and for "s" and "sec"."""
    return re.sub(r"deg|[°º\ufffd ]|(?<=s)ec(onds)?$", "", unit.lower().replace("rpm", "1/min"))


def _holds_units(row: Row, naming: int) -> bool:
    """Whether the row under the header names no file in the column `naming`, and has no value."""
    return not row.cell(naming).strip("[]()- ") and not re.search(r"\d\d|\.", "".join(row.cells))


def _is_header(row: Row) -> bool:
    """With no column headed file, the runs are named by their files; but "Run" alone is a title."""
    keys = [_key(cell)[0] for cell in row.cells]
    return "file" in keys or ("run" in keys and len(keys) > 1)


def _with_units(header: Row, units: Row) -> Row:
    """The header, with the units from the row under it."""
    pairs = ((title, units.cell(i).strip("[]()- ")) for i, title in enumerate(header.cells))
    return header._replace(cells=tuple(f"{t} [{unit}]" if unit else t for t, unit in pairs))


def _columns(table: Table, header: Row, parsers: Mapping[str, Parser]) -> list[Column]:
    columns: list[Column] = []
    for index, title in enumerate(header.cells):
        key, unit = _key(title)
        if label := re.fullmatch(r"label[\s:_]+(.+)", title, re.IGNORECASE):
            title, key = label[1], ""
        elif key in parsers:
            own = next((each for each, names in _UNITS.items() if key in names), "")
            if unit and _bare(unit) != _bare(own):
                wanted = f"is in {own}, not in {shorten(unit)}" if own else "takes no unit here"
                raise table.error(
                    header,
                    index,
                    f"this column sets {flag(key)}, which {wanted}. "
                    + _AS_LABEL.format(shorten(title)),
                )
        elif key not in _ROLES:
            # A slip of the pen must not turn a setting into a label that changes nothing.
            for close in difflib.get_close_matches(key, parsers, 1, cutoff=_MISSPELT):
                raise table.error(
                    header,
                    index,
                    f"{shorten(title)!r} is no option, but close to {flag(close)}. Correct it. "
                    + _AS_LABEL.format(shorten(title)),
                )
            key = ""
        if title and any(title == c.title or (key and key == c.key) for c in columns):
            raise table.error(header, index, f"an earlier column is also for {key or title}.")
        columns.append(Column(title, key))
    return columns


def _found(table: Table, text: str) -> Path | None:
    """The file or folder that a cell names, also if it was typed on Windows."""
    names = dict.fromkeys((text, text.replace("\\", "/")))
    paths = (base / name for base in (table.path.parent, Path()) for name in names)
    return next((path for path in paths if len(text) < 250 and path.exists()), None)


def _files(table: Table, row: Row, column: int, jobs: list[list[Path]]) -> list[Path]:
    """The files of a row's run; none if it is not among the `jobs` that were asked for."""
    text = row.cell(column)
    path = _found(table, text)
    if not jobs:
        if path is None:
            raise table.error(row, column, f"{shorten(text)!r} is not found beside the table.")
        return [path]
    own = {file.resolve() for job in group_inputs([path] if path else []) for file in job}
    fitting = [job for job in jobs if job[0].resolve() in own] or [
        job for job in jobs if text in (job[0].name, job[0].stem, job[0].parent.name)
    ]
    if len(fitting) > 1:
        raise table.error(row, column, f"{shorten(text)!r} fits several inputs. Give its path.")
    return fitting[0] if fitting else []


def _run(
    table: Table,
    row: Row,
    files: list[Path],
    columns: list[Column],
    given: Mapping[str, Any],
    parsers: Mapping[str, Parser],
) -> Run:
    own, labels, roles = dict(given), {}, {}
    for index, (title, key) in enumerate(columns):
        text = row.cell(index)
        if key in _ROLES:
            roles[key] = text
        elif title:
            labels[title] = value = text if key in _LISTS else _label(table, row, index)
            if key and text:
                try:
                    own[key] = _setting(table, key, value, parsers[key])
                except InputError as error:
                    message = f"{error} {_AS_LABEL.format(shorten(title))}"
                    raise table.error(row, index, message) from None
    try:
        settings = Settings(**own)
        settings.require_job()
    except InputError as error:
        raise table.error(row, None, str(error)) from None
    return Run(files, settings, labels, roles.get("run", ""), roles.get("reference", ""))


def _label(table: Table, row: Row, column: int) -> Label:
    text = row.cell(column)
    if parse_number(text) is None or re.match(r"0\d", text):  # 007 is a name
        return text or None
    number = table.number(row, column)
    return int(number) if float(number).is_integer() and abs(number) < 1e15 else number


def _setting(table: Table, key: str, value: Label, parse: Parser) -> Any:
    text = str(value)
    if text.lower() in ("none", "-", "–"):
        return Settings.__dataclass_fields__[key].default
    if key in _NAMING_FILES and isinstance(value, str):
        if path := _found(table, text):
            return str(path)
        if key in ("background", "regions", "surface", "transfer", "response", "model"):
            raise InputError(f"{shorten(text)!r}, for {flag(key)}, is not found beside the table.")
    return parse(text)
