"""CSV, TSV and xlsx files as rows of text cells, and the numbers in those cells."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from acjax.errors import InputError
from acjax.io.files import (
    MAX_TEXT_BYTES,
    PathLike,
    existing_file,
    listing,
    optional_library,
    reading,
    shorten,
)

MAX_ROWS = 20_000
MAX_COLUMNS = 4096
MAX_CELLS = 500_000
MAX_WORKBOOK_BYTES = 2**26

_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,' ])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]+)?")
_THOUSAND_OR_DECIMAL = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ERRORS = r"[A-Z/0]+[!?]|N/A|NV\b"  # what follows # in a cell whose formula failed
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f’", "--  '")
_CHANNEL_AND_COMMA = re.compile(
    r"(?i)\W*(ch|chan|channel|kanal|canal|input|mic|microphone|mikrofon|no|nr|id|index|serial)"
    r'[ _]?(no|nr|number|id)?[." ]*, *[^\s,]'
)
# In columns set apart by spaces, "Mic 1" and "X [mm]" are still one cell each.
_SPACED_CELL = re.compile(
    r'"[^"]*"|(?i:mic|microphone|ch|channel|point) \d+(?!\S)|\S+(?: [\[(][^\])]{0,20}[\])])?'
)


class AmbiguousNumberError(InputError):
    """A cell like 1,250, whose mark may be decimal or may separate thousands."""


class Row(NamedTuple):
    """A row that is not blank.

    Attributes:
        number: As an editor or a spreadsheet shows it, counted from 1.
        cells: Their text, without surrounding space and without empty cells at the end.
        comment: Whether the line began with # or %, which `cells` leaves out.
    """

    number: int
    cells: tuple[str, ...]
    comment: bool = False

    def cell(self, column: int) -> str:
        """The text in `column`, counted from 0; empty past the end of the row."""
        return self.cells[column] if column < len(self.cells) else ""

    def count_numbers(self) -> int:
        """How many of its cells hold a number."""
        return sum(parse_number(cell) is not None for cell in self.cells)


@dataclass(frozen=True)
class Table:
    """The rows of a text file, or of one sheet of a workbook.

    Attributes:
        path: The file.
        rows: Titles, comments, headers and data alike, in order.
        delimiter: What stood between the cells; empty for a workbook or a single column.
        decimal_mark: Settles cells like 1,250 where the other cells do not; empty to refuse them.
    """

    path: Path
    rows: tuple[Row, ...]
    delimiter: str = ""
    decimal_mark: str = ""

    def number(self, row: Row, column: int) -> float:
        """The finite number in a cell, written with a decimal point or a decimal comma."""
        text = row.cell(column)
        if (value := parse_number(text)) is None:
            found = f"{shorten(text)!r} is not a number" if text else "the cell is empty"
            raise self.error(row, column, f"{found}. Enter a plain number.")
        doubtful = _THOUSAND_OR_DECIMAL.fullmatch(text.translate(_TYPOGRAPHY))
        if not doubtful or text[-4] in self._decimal_marks:
            return value
        if text[-4] in self._thousands_marks:
            return round(value * 1000)
        if self.decimal_mark:
            return value if text[-4] == self.decimal_mark else round(value * 1000)
        error = self.error(
            row,
            column,
            f"{text!r} could mean {value:g} or {value * 1000:g}. Write {text}0 for the first and "
            f"{value * 1000:g} for the second, in every such cell.",
        )
        raise AmbiguousNumberError(str(error))

    def error(self, row: Row, column: int | None, message: str) -> InputError:
        """An error that names the file, the row and, unless None, the column."""
        place = "" if column is None else f", column {column + 1}"
        if column is not None and "\ufffd" in row.cell(column):
            message += " The cell has letters in another encoding: save the table as CSV UTF-8."
        return InputError(f"{self.path}, row {row.number}{place}: {message}")

    @cached_property
    def _cells(self) -> list[str]:
        return [c.translate(_TYPOGRAPHY) for r in self.rows if not r.comment for c in r.cells]

    @cached_property
    def _thousands_marks(self) -> set[str]:
        """The marks that a cell like 1,234.5 shows to separate thousands."""
        return {
            match[1] for cell in self._cells if (match := _GROUPED.fullmatch(cell)) and match[3]
        }

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that are safe to read as decimal in a cell like 1,234."""
        if self._thousands_marks & {".", ","}:
            return {".", ","} - self._thousands_marks
        numbers = [cell for cell in self._cells if _NUMBER.fullmatch(cell)]
        plain = "".join(cell for cell in numbers if not _THOUSAND_OR_DECIMAL.fullmatch(cell))
        if marks := set(plain) & {".", ","}:
            return marks if len(marks) == 1 else set()
        hundreds = any(re.fullmatch(r"[+-]?[0-9]{3}", cell) for cell in numbers)
        # Beside 500, a 1.250 may well be a thousand and more, unless commas separate the cells.
        point = set() if hundreds and self.delimiter != "," else {"."}
        return point | {","} if self.delimiter == ";" else point


def parse_number(text: str) -> float | None:
    """The finite number that `text` spells, or None. A lone comma is taken as a decimal mark."""
    text = text.strip().translate(_TYPOGRAPHY)
    if not _NUMBER.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return None
        text = text.replace(grouped[1], "")
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def read_table(
    path: PathLike,
    *,
    min_columns: int = 2,
    is_header: Callable[[Row], bool] = bool,
    of_text: bool = False,
) -> Table:
    """Reads an .xlsx workbook, or UTF-8 text with tabs, semicolons, commas or spaces between cells.

    Args:
        path: The file.
        min_columns: 1 if the table may have a single column, so that a line like 0,52 can be one
            number.
        is_header: Whether a row names the wanted columns. It picks the sheet where several
            hold numbers.
        of_text: Whether the cells are mostly text, so that the header must show the delimiter.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: acjax does not read {suffix} files. Save it as .xlsx or CSV.")
    if suffix in (".xlsx", ".xlsm"):
        table = _read_workbook(existing_file(path, MAX_WORKBOOK_BYTES), is_header)
    else:
        table = _read_text(
            existing_file(path, MAX_TEXT_BYTES), min_columns, is_header if of_text else None
        )
    if not table.rows:
        raise InputError(f"{path} holds no table. Check that it is the right file.")
    return table


def _row(number: int, values: Sequence[str], comment: bool = False) -> Row:
    cells = [value.strip().strip("\u200b\ufeff") for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return Row(number, tuple(cells), comment)


def _check_size(path: Path, rows: int, columns: int, cells: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or cells > MAX_CELLS:
        raise InputError(
            f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Copy the table into a file of its own."
        )


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, one at a time."""
    # Numbers and units are ASCII, so a label in another encoding does no harm.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(MAX_TEXT_BYTES):
            if "\0" in line:
                raise InputError(f"{path} is UTF-16 or not text. Save it as CSV UTF-8.")
            yield line


def split_row(number: int, line: str, delimiter: str) -> Row:
    """The row that one line holds."""
    records = _split([line.rstrip("\n")], delimiter)
    return _row(number, records[0][1] if records else [])


def _read_text(path: Path, min_columns: int, is_header: Callable[[Row], bool] | None) -> Table:
    with reading(path, "a table"):
        text = "".join(text_lines(path))
        lines = text.rstrip().rstrip("\x1a").split("\n")
        _check_size(path, len(lines), 0, sum(map(text.count, ",;\t")))
        comments = _comments(lines)
        data = [line for i, line in enumerate(lines) if i not in comments]
        shown = _header_delimiter(data[:200], is_header) if is_header else None
        delimiter = shown or find_delimiter(data[:200], min_columns)
        lines = [line.lstrip(" #%") if i in comments else line for i, line in enumerate(lines)]
        rows = [
            _row(index + 1, cells, index in comments)
            for index, cells in _split(lines, delimiter, comments)
        ]
    _check_size(path, 0, max((len(row.cells) for row in rows), default=0), 0)
    return Table(path, tuple(row for row in rows if row.cells), delimiter)


def _header_delimiter(lines: list[str], is_header: Callable[[Row], bool]) -> str | None:
    """The mark that splits the first header into the most cells."""
    for line in lines:
        rows = {mark: split_row(0, line, mark) for mark in "\t;,|" if mark in line}
        if fitting := [mark for mark, row in rows.items() if is_header(row)]:
            return max(fitting, key=lambda mark: len(rows[mark].cells))
    return None


def _comments(lines: list[str]) -> set[int]:
    """Indices of the comments: not a column headed #, nor rows that are all labelled #1, #2, ..."""
    marked = {i for i, line in enumerate(lines) if re.match(rf" *[#%](?![,;\t]|{_ERRORS})", line)}
    labelled = {i for i in marked if re.match(r" *#\d", lines[i])}
    unmarked = sum(bool(re.search(r"\d", line)) for i, line in enumerate(lines) if i not in marked)
    hints = {i for i, line in enumerate(lines[:1]) if re.fullmatch(r'"?sep=."?', line)}
    return hints | (marked - labelled if len(labelled) > unmarked else marked)


def _split(
    lines: list[str], delimiter: str, comments: set[int] | None = None
) -> list[tuple[int, list[str]]]:
    """The cells of each record, with the index of its first line."""
    if delimiter == " ":
        return [(i, [c.strip('"') for c in _SPACED_CELL.findall(s)]) for i, s in enumerate(lines)]
    # A stray quote in a comment must not swallow the rows below it.
    lines = [s.replace('"', "") if i in (comments or ()) else s for i, s in enumerate(lines)]
    reader = csv.reader(
        io.StringIO("\n".join(lines)), delimiter=delimiter or "\x1f", skipinitialspace=True
    )
    records, first = [], 0
    for cells in reader:
        records.append((first, cells))
        first = reader.line_num
    return records


def find_delimiter(lines: list[str], min_columns: int) -> str:
    """The delimiter of the lines that hold numbers. A comma may also be a decimal mark."""
    data = [line.strip(" ") for line in lines if re.search(r"\d", line)]

    def most(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in data) > len(data)

    def numbers(delimiter: str) -> int:
        return sum(parse_number(c) is not None for _, row in _split(data, delimiter) for c in row)

    if firm := [mark for mark in "\t;|" if most(re.escape(mark))]:
        return max(
            [*firm, ",", " "] if most(r"\d +[-+\d.]+ +[-+\d]") else [*firm, ","], key=numbers
        )
    if min_columns == 1 and most(r"^[+-]?\d+,\d+([eE][+-]?\d+)?$"):
        # 1,52 is a channel and its value only under such a header, or where the first numbers
        # count the rows.
        if any(map(_CHANNEL_AND_COMMA.match, lines)):
            return ","
        wholes = [int(m[1]) for line in data if (m := re.match(r"([+-]?\d{1,9}),\d", line))]
        counted = (
            len(wholes) > 1 and len(set(wholes)) == len(wholes) == max(wholes) - min(wholes) + 1
        )
        return "," if counted and min(wholes) in (0, 1) else ""
    if most(",") and not most(r",\d+ +[+-]?\d|^\d+ +[+-]?\d+,\d+$"):
        return ","
    if most(r"\S +\S"):
        return " "
    return max([mark for mark in "\t;," if any(mark in line for line in data)] or [""], key=numbers)


def _read_workbook(path: Path, is_header: Callable[[Row], bool]) -> Table:
    openpyxl = optional_library("openpyxl", "acjax[xlsx]", "Reading .xlsx")
    with reading(path, "a workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not touch values
        parts = [
            part for part in zipfile.ZipFile(file).infolist() if "/media/" not in part.filename
        ]
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Copy the table into a "
                "file of its own."
            )
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheets = _sheet_rows(path, visible)
    numeric = [name for name, rows in sheets.items() if any(map(Row.count_numbers, rows))]
    found = [name for name in numeric if any(map(is_header, sheets[name]))] or numeric
    if len(found) > 1:
        raise InputError(
            f"{path} has tables on the sheets {listing(found)}. Hide or delete all but the one to "
            "read."
        )
    return Table(path, tuple(sheets[found[0]]) if found else ())


def _sheet_rows(path: Path, sheets: list[Any]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    cells = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        rows = found[sheet.title] = []
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells += len(values) or 1
            row = _row(number, [_cell_text(value) for value in values])
            rows += [row] if row.cells else []
            _check_size(path, len(rows), len(row.cells), cells)
    return found


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # A number that the workbook stores as one is never in doubt.
    return f"{text}0" if isinstance(value, float) and _THOUSAND_OR_DECIMAL.fullmatch(text) else text
