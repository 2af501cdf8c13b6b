"""Tables with one row per channel: where their data starts, and in which order the rows go."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acjax.errors import InputError
from acjax.io.files import PathLike, shorten
from acjax.io.table import MAX_CELLS, Row, Table, parse_number, read_table
from acjax.limits import MAX_MICS

CHANNEL_WORDS = {"channel", "channels", "chan", "ch", "kanal", "canal", "input"}
MAX_TITLE_ROWS = 500
_SUMMARY = r"(?i)(grand )?(total|sum|summe|mean|average|mittelwert|min|max)\W*"


def words(text: str) -> list[str]:
    """The runs of letters in a header, in lower case: "micPosX_mm" gives mic, pos, x and mm."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text).lower())


def counts_rows(values: list[int] | None) -> bool:
    """Whether `values` are 0 to n − 1 or 1 to n, in any order."""
    ordered = sorted(values or [-1])
    return ordered[0] in (0, 1) and ordered == list(range(ordered[0], ordered[0] + len(ordered)))


@dataclass(frozen=True)
class Columns:
    """A table taken apart.

    Attributes:
        table: The whole of it.
        above: Titles and comments above the data, the header among them.
        header: The row that names the columns, if there is one.
        rows: The data.
    """

    table: Table
    above: list[Row]
    header: Row | None
    rows: list[Row]

    def title(self, column: int) -> str:
        """The header of `column`, with the unit in the row below it if there is one."""
        if self.header is None:
            return ""
        below = [
            r.cell(column) for r in self.above if r.number > self.header.number and not r.comment
        ]
        return " ".join([self.header.cell(column), *(f"[{c.strip('[]()')}]" for c in below if c)])

    @cached_property
    def width(self) -> int:
        """Number of columns."""
        return max(len(row.cells) for row in self.rows)

    def numeric(self) -> list[int]:
        """The columns in which at least half of the cells are numbers."""
        return [
            column
            for column in range(self.width)
            if 2 * sum(parse_number(row.cell(column)) is not None for row in self.rows)
            >= len(self.rows)
        ]

    def headed(self, matches: Callable[[str], bool]) -> list[int]:
        """The columns with a header that `matches`, whether or not they hold anything."""
        count = len(self.header.cells) if self.header and not self.header.comment else self.width
        return [column for column in range(count) if matches(self.title(column))]

    def labels(self, column: int) -> list[int] | None:
        """The whole number in each cell of a column like 1, 2, 3 or M1, M2, M3; otherwise None."""
        pattern = r"([^\d.,+-][^\d]*)?(\d{1,9})([.,]0+([eE]\+0+)?)?"
        matches = [re.fullmatch(pattern, row.cell(column)) for row in self.rows]
        if all(matches):
            return [int(match[2]) for match in matches if match]
        values = [parse_number(row.cell(column)) for row in self.rows]
        whole = [int(value) for value in values if value is not None and value % 1 == 0]
        return whole if len(whole) == len(values) else None

    def values(self, columns: list[int]) -> np.ndarray:
        """The numbers in `columns` with shape (row, column), in the order of the file."""
        return np.array([[self.table.number(row, c) for c in columns] for row in self.rows])

    def channel_order(self, taken: list[int]) -> np.ndarray:
        """Indices that put the rows in channel order, going by the columns other than `taken`.

        A column headed "channel" decides. Other numbering that is out of order leaves open whether
        it or the order of the rows counts, and is refused.
        """
        numbered = {c: n for c in range(self.width) if c not in taken and (n := self.labels(c))}
        for column, numbers in numbered.items():
            if CHANNEL_WORDS & set(words(self.title(column))):
                self.check_unique(column, numbers)
                return np.argsort(numbers)
        counters = {c: numbers for c, numbers in numbered.items() if counts_rows(numbers)}
        if counters and all(numbers != sorted(numbers) for numbers in counters.values()):
            raise InputError(
                f"{self.table.path}: the numbers in column {min(counters) + 1} are out of order. "
                "Head that column 'channel' if they give the channels, or remove it if the order "
                "of the rows does."
            )
        return np.arange(len(self.rows))

    def check_unique(self, column: int, numbers: list[int]) -> None:
        """Refuses a number that `column` holds twice."""
        seen: dict[int, Row] = {}
        for row, number in zip(self.rows, numbers, strict=True):
            if (first := seen.setdefault(number, row)) is not row:
                raise self.table.error(
                    row, column, f"{number} is also in row {first.number}. List each one once."
                )


def read_columns(
    path: PathLike, is_header: Callable[[Row], bool], min_numbers: int, min_columns: int = 2
) -> Columns:
    """Reads a table, and tells titles, the header and notes at the foot from the data.

    Args:
        path: The file.
        is_header: Whether a row names the columns that the caller needs.
        min_numbers: How many numbers a row of data holds at least.
        min_columns: As for `read_table`.
    """
    table = read_table(path, min_columns=min_columns, is_header=is_header)

    def is_data(row: Row) -> bool:
        return not row.comment and row.count_numbers() >= min_numbers

    if not (last := max((row.number for row in table.rows if is_data(row)), default=0)):
        row = next((r for r in table.rows if not r.comment and r.count_numbers()), table.rows[0])
        raise InputError(
            f"{table.path} has no row of {min_numbers} or more numbers; row {row.number} reads "
            f"{shorten(' | '.join(row.cells))!r}. Enter plain numbers, one to a cell."
        )
    named = [r for r in table.rows if r.number < last and not r.count_numbers() and is_header(r)]
    after = next((row.number for row in named if not row.comment), 0)
    first = next(row for row in table.rows if row.number > after and is_data(row))
    above = [row for row in table.rows if row.number < first.number]
    named = sorted((row for row in named if row.number < first.number), key=lambda r: not r.comment)
    # One cell over several columns is a title, even if it reads "Channel map".
    named = [row for row in named if len(row.cells) > 1 or len(first.cells) == 1]
    header = named[-1] if named else None
    # A first row with a bad cell is still data, to be refused by name and not passed over.
    while above and above[-1] is not header and _resembles(above[-1], first, header is not None):
        first = above.pop()
    rows = [
        row
        for row in table.rows
        if row.number >= first.number
        and not row.comment
        and not (header and row.cells == header.cells)
        and not re.fullmatch(_SUMMARY, next(cell for cell in row.cells if cell))
    ]
    while rows and _is_note(rows[-1], first):
        rows.pop()
    if not rows:
        raise InputError(f"{table.path} has no rows of data. Check that it is the right file.")
    if header and not header.comment and table.delimiter in (",", " "):
        for row in rows:
            extra = row.cells[len(header.cells) :]
            if any(parse_number(cell) is not None for cell in extra):
                raise table.error(
                    row,
                    None,
                    f"{len(row.cells)} cells stand under a header of {len(header.cells)}. Name "
                    "every column; with decimal commas, put semicolons between the cells.",
                )
    if len(rows) > MAX_MICS or len(above) > MAX_TITLE_ROWS:
        raise InputError(
            f"{table.path} has {len(rows):,} rows of data below {len(above):,} others; the limits "
            f"are {MAX_MICS:,} channels and {MAX_TITLE_ROWS} rows of titles."
        )
    columns = Columns(table, above, header, rows)
    if len(rows) * columns.width > MAX_CELLS:
        raise InputError(f"{table.path} spans more than {MAX_CELLS:,} cells. Remove some columns.")
    return columns


def _starts_like_number(cell: str) -> bool:
    return bool(re.match(r"[+\-−]?[.,]?\d|#[A-Z]|(?i:nan|n/a|-?inf)$", cell))


def _resembles(row: Row, data: Row, under_header: bool) -> bool:
    """Whether a row just above the first good row of `data` is data too, with a bad cell."""
    if row.comment or not (under_header or len(row.cells) == len(data.cells)):
        return False
    if under_header:
        return any(re.search(r"\d", cell) or _starts_like_number(cell) for cell in row.cells)
    return any(_starts_like_number(cell) and cell.count(" ") < 2 for cell in row.cells)


def _is_note(row: Row, data: Row) -> bool:
    """Whether a row at the foot is a remark, and not data like `data` with a bad cell."""
    if row.count_numbers():
        return False
    filled = [cell for cell in row.cells if cell]
    if len(data.cells) == 1:
        return " " in filled[0] and not _starts_like_number(filled[0])
    return len(filled) == 1 or not any(map(_starts_like_number, filled))
