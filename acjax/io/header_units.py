"""The units of length and time that a table names, in its header, a title or a column."""

import re

from acjax.errors import InputError
from acjax.io.columns import Columns, words
from acjax.io.positions import LENGTH_UNITS

METRES = LENGTH_UNITS | {
    "µm": 1e-6,
    "dm": 0.1,
    "km": 1000.0,
    "mil": 2.54e-5,
    "ft": 0.3048,
    "yd": 0.9144,
}
TIME_WORDS = {"t", "time", "times", "timestamp", "zeit", "temps", "tiempo", "tempo"}

_METRE, _SECOND = r"met(er|re)[sn]?", r"(secs?|seconds?|sekunden?)"
# Pixels and angles are no lengths. They are listed so that they are never taken for metres.
_COORDINATE_UNITS = {
    "mm": rf"mm|milli{_METRE}",
    "cm": rf"cm|[cz]enti{_METRE}",
    "m": rf"m|{_METRE}",
    "in": r"inch|inches|zoll",
    "µm": rf"[uµμ]m|micro{_METRE}|microns?",
    "dm": rf"dm|de[cz]i{_METRE}",
    "km": rf"km|kilo{_METRE}",
    "mil": r"mils?",
    "ft": r"ft|feet|foot",
    "yd": r"yd|yards",
    "px": r"px|pixels?",
    "deg": r"deg|degrees?|grad",
    "rad": r"rad|radians?",
}
_SECONDS = {
    rf"ns|nano{_SECOND}": 1e-9,
    rf"[uµμ](s|sec)|mi[ck]ro{_SECOND}": 1e-6,
    rf"ms|msec|milli{_SECOND}": 1e-3,
    rf"s|{_SECOND}": 1.0,
    r"min|minutes?": 60.0,
    r"h|hours?": 3600.0,
}
# As in "Positions in mm", "Unit: mm" or "Positions [mm]", but not in "Speed in km/h".
_UNIT_IN_TITLE = re.compile(
    r"(?i)(?:\bin +|\b(?:units?|einheit)\W+|[\[(] ?(?=[a-z]+ ?[\])]))([a-z]+)\b(?! ?/)"
)
# As in "Times in ms" or "t [ms]".
_TIME_IN_TITLE = re.compile(rf"(?i)\b(?:{'|'.join(sorted(TIME_WORDS))})(?: in | ?[\[(/_] ?)(\w+)")


def _titles(columns: Columns) -> str:
    """The text above the data, less the header, whose units hold only for their own columns."""
    rows = [row for row in columns.above if row is not columns.header or row.comment]
    return " ".join(cell for row in rows for cell in row.cells)


def _words(title: str) -> list[str]:
    # A µ that was saved in a Windows code page arrives as the replacement character.
    return words(title.replace("\ufffd", "µ"))


def coordinate_unit(title: str) -> str | None:
    """The unit that the header of a coordinate names: a key of `METRES`, "px", "deg" or "rad".

    The word "in" means inches only in brackets or at the end. So "x in mm" is in mm, "x (in)" and
    "x_in" are in inches, and "x in tunnel frame" names no unit.
    """
    named = [re.sub(r"^[xyz](?=[mc]?m$)", "", word) for word in _words(title)]
    if named[:1] == ["rad"]:  # short for radius
        del named[0]
    for unit, pattern in _COORDINATE_UNITS.items():
        if any(re.fullmatch(pattern, word) for word in named):
            return unit
    return "in" if named[-1:] == ["in"] or re.search(r"(?i)[\[(]in\.?[\])]", title) else None


def length_unit_elsewhere(columns: Columns) -> str | None:
    """A key of `METRES` from a column headed "unit", or from a title like "Positions in mm"."""
    for column in range(columns.width):
        if words(columns.title(column)) in (["unit"], ["units"], ["einheit"]):
            names = [row.cell(column) for row in columns.rows]
            break
    else:
        names = _UNIT_IN_TITLE.findall(_titles(columns))
    units = {unit for name in names if (unit := coordinate_unit(name)) and unit in METRES}
    if len(units) > 1:
        raise InputError(
            f"{columns.table.path} names the units {' and '.join(sorted(units))}. Give each "
            "coordinate its unit in the header, as in x [mm]."
        )
    return min(units, default=None)


def time_unit(title: str) -> float | None:
    """The length in s of the unit that a header such as "t [ms]" names; the shortest of several."""
    named = _words(title)
    fitting = (unit for key, unit in _SECONDS.items() for word in named if re.fullmatch(key, word))
    return next(fitting, None)


def time_unit_elsewhere(columns: Columns) -> float | None:
    """As `time_unit`, from a title like "Times in ms"."""
    return time_unit(" ".join(_TIME_IN_TITLE.findall(_titles(columns))))
