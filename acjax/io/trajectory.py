"""The table of a moving origin: time, x, y and z."""

import re

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.io.columns import Columns, words
from acjax.io.files import PathLike, shorten
from acjax.io.header_units import (
    METRES,
    TIME_WORDS,
    coordinate_unit,
    length_unit_elsewhere,
    time_unit,
    time_unit_elsewhere,
)
from acjax.io.table import Row, Table, read_table

# The words that head the time, x, y and z.
_TITLES = ("|".join([*TIME_WORDS, "seconds"]), *(f"(pos)?{axis}([mc]?m)?" for axis in "xyz"))
# A velocity or an acceleration, whose header names an axis and a time too.
_RATE_OF_CHANGE = re.compile(r"(?i)vel|speed|acc|(\b|_)([mck]?m|ft|in|d[xyz]) ?/ ?(s|h|dt)")


def read_trajectory(path: PathLike) -> Float[np.ndarray, "row 4"]:
    """Reads a CSV, TSV or xlsx table with the time in s, and x, y and z in m.

    A header may put the columns in another order, among others, and name other units, as in
    "t [ms]" or "x_mm". A title such as "Positions in mm" does that too. The rows may come in any
    order.
    """
    table = read_table(path, is_header=lambda row: bool(_named(row)))
    header = next((row for row in table.rows if _named(row)), None)
    after = header.number if header else 0
    rows = [row for row in table.rows if not row.comment and row.number > after]
    numeric = [i for i, row in enumerate(rows) if row.count_numbers() >= 2]
    if len(numeric) < 2:
        raise InputError(f"{table.path} needs two or more rows with the time, x, y and z.")
    rows = rows[numeric[0] : numeric[-1] + 1]
    above = [row for row in table.rows if row.number < rows[0].number]
    rows = [row for row in rows if not header or row.cells != header.cells]
    for row in rows:
        if len(row.cells) > (len(header.cells) if header else 4):
            raise table.error(
                row,
                None,
                f"it has {len(row.cells)} cells. Give the time, x, y and z alone, or a header that "
                "names every column. With decimal commas, put semicolons between the cells.",
            )
    for row in [] if header else above[-1:]:
        if not row.comment and len(row.cells) == 4 and all(row.cells):
            raise table.error(
                row,
                None,
                f"{shorten(', '.join(row.cells))!r} does not name the time, x, y and z. Head the "
                "columns so, with times in s and positions in m.",
            )
    columns = _named(header) if header else [0, 1, 2, 3]
    values = np.array([[table.number(row, column) for column in columns] for row in rows])
    values = values.clip(-1e12, 1e12) * _scales(Columns(table, above, header, rows), columns)
    return _by_time(table, rows, values)


def _named(row: Row) -> list[int]:
    """The columns that a header gives to the time, x, y and z; none unless it names all four."""
    firsts = [
        next((c for c, cell in enumerate(row.cells) if _has_word(cell, title)), None)
        for title in _TITLES
    ]
    columns = [column for column in firsts if column is not None]
    return columns if len(set(columns)) == 4 else []


def _has_word(cell: str, pattern: str) -> bool:
    named = any(re.fullmatch(pattern, word) for word in words(cell))
    return named and not _RATE_OF_CHANGE.search(cell)


def _scales(parts: Columns, columns: list[int]) -> list[float]:
    """The unit of each of the four `columns`, in s or m."""
    time, *axes = map(parts.title, columns)
    units = [coordinate_unit(title) for title in axes]
    if not any(units):
        units = [length_unit_elsewhere(parts)] * 3
    named = set(filter(None, units))
    if others := named - METRES.keys():
        raise InputError(f"{parts.table.path} gives positions in {min(others)}. Convert them to m.")
    if None in units and named - {"m"}:
        raise InputError(
            f"{parts.table.path} names a unit for only some of x, y and z. Give each its unit in "
            "the header, as in x [mm]."
        )
    seconds = time_unit(time) or time_unit_elsewhere(parts) or 1.0
    return [seconds, *(METRES[unit or "m"] for unit in units)]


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
