"""Microphone coordinates from a spreadsheet, and the unit that it names for them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.columns import CHANNEL_WORDS, Columns, counts_rows, read_columns, words
from acjax.io.files import shorten
from acjax.io.header_units import METRES, coordinate_unit, length_unit_elsewhere
from acjax.io.positions import LENGTH_UNITS, only_plausible
from acjax.io.table import AmbiguousNumberError, Row

_POLAR = {"r", "radius", "phi", "theta", "angle", "azimuth", "elevation"}
_DEPTH = {"height", "depth", "höhe", "tiefe", "h", "offset", "distance"}
_NAME_COLUMNS = "Head the columns x, y and z."


def read_geometry_table(path: Path, unit: str | None) -> tuple[np.ndarray, str | None]:
    """Coordinates with shape (mic, 2 or 3) in channel order, and their unit if it is named.

    Cells like 6,300 are read in the one way that gives an array, in the table's unit or `unit`.
    """
    columns = read_columns(path, _names_axes, min_numbers=2)
    try:
        return _coordinates(columns)
    except AmbiguousNumberError:
        tables = [replace(columns.table, decimal_mark=mark) for mark in ",."]
        readings = [_coordinates(replace(columns, table=table)) for table in tables]
        metres = [values * LENGTH_UNITS[named or unit or "m"] for values, named in readings]
        if (index := only_plausible(metres)) is None:
            raise
        return readings[index]


def _coordinates(columns: Columns) -> tuple[np.ndarray, str | None]:
    if columns.header is None and len(columns.rows) <= 3 and len(columns.numeric()) > 4:
        return _axes_in_rows(columns)
    axes = _named_axes(columns) or _unnamed_axes(columns)
    values = columns.values(axes)[columns.channel_order(axes)]
    return _in_one_unit(columns, values, [columns.title(axis) for axis in axes])


def _axis(title: str) -> str | None:
    pattern = r"(?:pos|mic|coord)?([xyz])(?:pos|position|coord|coordinate|mic|mm|cm|m)?"
    found = {match[1] for word in words(title) if (match := re.fullmatch(pattern, word))}
    return found.pop() if len(found) == 1 else None


def _names_axes(row: Row) -> bool:
    return len({_axis(cell) for cell in row.cells} - {None}) >= 2


def _named_axes(columns: Columns) -> list[int] | None:
    if (header := columns.header) is None:
        return None
    found: dict[str, int] = {}
    for column, title in enumerate(header.cells):
        if (axis := _axis(title)) and found.setdefault(axis, column) != column:
            message = f"{axis} also heads column {found[axis] + 1}. Keep one of the two."
            raise columns.table.error(header, column, message)
    axes = [found[axis] for axis in sorted(found)]
    before = [column for column in columns.numeric() if column < min(axes)]
    aligned = len(header.cells) == columns.width and all(map(columns.labels, before))
    if header.comment and not aligned and list(found) == sorted(found):
        return None  # a sentence that mentions the axes, whose words need not stand over them
    for axis in "xy":
        if axis not in found:
            raise columns.table.error(header, None, f"no column is headed {axis}. {_NAME_COLUMNS}")
    for column in [] if "z" in found else columns.numeric():
        title = columns.title(column)
        named = set(words(title))
        lengths = coordinate_unit(title) in METRES or bool(named & _DEPTH)
        lengths |= not title and column == max(axes) + 1
        if column not in axes and lengths and not named & CHANNEL_WORDS:
            message = "this column may hold z. Head it z, or remove it."
            raise columns.table.error(header, column, message)
    return axes


def _unnamed_axes(columns: Columns) -> list[int]:
    axes, table = columns.numeric(), columns.table
    for row in columns.above[-1:]:
        titles = [row.cell(column) for column in axes]
        polar = len({word for title in row.cells for word in words(title)} & _POLAR) > 1
        if polar or (all(titles) and not row.comment and len(row.cells) == columns.width):
            raise table.error(
                row, None, f"{shorten(', '.join(row.cells))!r} names no x and y. {_NAME_COLUMNS}"
            )
    if len(axes) > 2 and _numbers_rows(columns.labels(axes[0]), len(axes)):
        axes = axes[1:]
    if len(axes) not in (2, 3):
        raise InputError(
            f"{table.path} has {len(axes)} column(s) of numbers and no header. {_NAME_COLUMNS}"
        )
    for row in columns.rows:
        if (
            len(axes) == 2
            and columns.table.delimiter
            and re.match(r"[-+.\d]", row.cell(axes[1] + 1))
        ):
            message = f"only some rows have this column. Fill it in every row. {_NAME_COLUMNS}"
            raise table.error(row, axes[1] + 1, message)
    return axes


def _numbers_rows(labels: list[int] | None, width: int) -> bool:
    """Whether a first column numbers the microphones, perhaps with some left out."""
    if not labels or counts_rows(labels):
        return bool(labels)
    steps = np.diff(labels)
    return bool(len(steps) and steps.min() > 0 and (width > 3 or np.median(steps) == 1))


def _axes_in_rows(columns: Columns) -> tuple[np.ndarray, str | None]:
    """A table with one column per microphone, as Acoular's positions are when saved."""
    titles = [row.cells[0] if _axis(row.cells[0]) else "" for row in columns.rows]
    order = sorted(range(len(titles)), key=lambda row: _axis(titles[row]) or "")
    values = columns.values(list(range(columns.numeric()[0], columns.width)))
    if len(values) == 1 or (
        columns.table.delimiter == "," and not (values % 1).any() and not any(titles)
    ):
        raise InputError(f"{columns.table.path} has no header. {_NAME_COLUMNS}")
    return _in_one_unit(columns, values[order].T, [titles[row] for row in order])


def _in_one_unit(
    columns: Columns, values: np.ndarray, titles: list[str]
) -> tuple[np.ndarray, str | None]:
    """The values and their unit. A unit that only one of the `titles` names holds for all."""
    path, units = columns.table.path, [coordinate_unit(title) for title in titles]
    named = set(filter(None, units)) or set(filter(None, [length_unit_elsewhere(columns)]))
    if others := named - LENGTH_UNITS.keys():
        raise InputError(
            f"{path} gives its coordinates in {min(others)}. Convert them to "
            f"{', '.join(LENGTH_UNITS)}."
        )
    if len(named) <= 1:
        return values, min(named, default=None)
    if None in units:
        raise InputError(
            f"{path} names the units {' and '.join(sorted(named))}. "
            "Give each of x, y and z its unit in the header, as in x [mm]."
        )
    return values * [LENGTH_UNITS[unit or ""] for unit in units], "m"
