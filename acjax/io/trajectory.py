"""The table of a moving origin: time, x, y and z."""

import re

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.io.columns import words
from acjax.io.files import PathLike
from acjax.io.positions import LENGTH_UNITS
from acjax.io.table import Row, Table, parse_number, read_table

_TITLES = {"time": "t|time|zeit|seconds", "x": "(pos)?x", "y": "(pos)?y", "z": "(pos)?z"}
_TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60.0}
_LENGTH_UNITS = LENGTH_UNITS | {"km": 1000.0, "ft": 0.3048}


def read_trajectory(path: PathLike) -> Float[np.ndarray, "row 4"]:
    """Reads a CSV, TSV or xlsx table with the time in s, and x, y and z in m.

    A header may put the columns in another order, among others, and name other units, as in
    "t [ms]" or "x_mm". The rows may come in any order.
    """
    table = read_table(path, is_header=lambda row: bool(_named(row)))
    header = next((row for row in table.rows if _named(row)), None)
    rows = [row for row in table.rows if not row.comment and row.number > (header or [0])[0]]
    numeric = [i for i, row in enumerate(rows) if _count_numbers(row) >= 2]
    if len(numeric) < 2:
        raise InputError(f"{table.path} needs two or more rows with the time, x, y and z.")
    above, rows = rows[: numeric[0]], rows[numeric[0] : numeric[-1] + 1]
    rows = [row for row in rows if not header or row.cells != header.cells]
    for row in rows:
        if len(row.cells) > (len(header.cells) if header else 4):
            raise table.error(
                row,
                None,
                f"it has {len(row.cells)} cells. Give the time, x, y and z alone, or a header that "
                "names every column. With decimal commas, put semicolons between the cells.",
            )
    columns = _named(header) if header else [0, 1, 2, 3]
    values = np.array([[table.number(row, column) for column in columns] for row in rows])
    titles = [header, *above] if header else above
    values = values.clip(-1e12, 1e12) * _scales(titles, columns)
    return _by_time(table, rows, values)


def _count_numbers(row: Row) -> int:
    return sum(parse_number(cell) is not None for cell in row.cells)


def _named(row: Row) -> list[int]:
    """The columns that a header gives to the time, x, y and z; none unless it names all four."""
    firsts = [
        next((c for c, cell in enumerate(row.cells) if _has_word(cell, title)), None)
        for title in _TITLES.values()
    ]
    columns = [column for column in firsts if column is not None]
    return columns if len(set(columns)) == 4 else []


def _has_word(cell: str, pattern: str) -> bool:
    speed = re.search(r"(?i)/|vel|speed|acc", cell)
    return not speed and any(re.fullmatch(pattern, word) for word in words(cell))


def _scales(titles: list[Row], columns: list[int]) -> list[float]:
    """The unit of each column. It is the last in its title, since "in" is none in "x in mm"."""
    scales = []
    for column, units in zip(columns, [_TIME_UNITS, *[_LENGTH_UNITS] * 3], strict=True):
        title = words(" ".join(row.cell(column) for row in titles if len(row.cells) > 1))
        scales.append(next((units[word] for word in title[::-1] if word in units), 1.0))
    return scales


def _by_time(table: Table, rows: list[Row], values: np.ndarray) -> np.ndarray:
    """Sorted, and with a row that is repeated only once."""
    values, kept = np.unique(values, axis=0, return_index=True)
    for index in np.flatnonzero(np.diff(values[:, 0]) == 0):
        first, second = sorted(rows[i].number for i in kept[index : index + 2])
        raise InputError(
            f"{table.path}: rows {first} and {second} give two places for the time "
            f"{values[index, 0]:g} s. Give each time once, with enough digits."
        )
    return values
