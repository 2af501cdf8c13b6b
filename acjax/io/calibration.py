"""Calibrations: how many pascals one unit of a channel's samples stands for."""

import numbers
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acjax.errors import InputError
from acjax.io.acoular_xml import read_xml
from acjax.io.columns import Columns, counts_rows, read_columns
from acjax.io.files import PathLike, existing_file, names_file, shorten
from acjax.io.table import Row, parse_number
from acjax.limits import MAX_MICS

# Each unit's factor and exponent: Pa per sample unit = factor · value ** exponent, where a level
# in dB stands for the value 10 ** (level / 20).
CALIBRATION_UNITS = {
    "Pa/FS": (1.0, 1),
    "Pa/V": (1.0, 1),
    "mV/Pa": (1e3, -1),
    "V/Pa": (1.0, -1),
    "dB re 1 V/Pa": (1.0, -1),
    "dB re 1 V/µPa": (1e-6, -1),
}
# In Pa/V, from a microphone behind a strong amplifier to a blast sensor. A level beyond these has
# lost its minus sign or has the other reference.
_LEVEL_RANGE = (0.1, 1e8)

_LEVEL = r"\bdb ?\W? ?(?:(?:re[fl]?|relative to)\W*)?(?:1(?:\.0)? ?)?v(?:olt|rms)?/(?:1 ?)?"
_MICRO = r"(?:[uµμ\ufffd]|micro) ?"
_SPELLINGS = {
    "Pa/FS": r"pa(scals?)?/(fs|full-?scale|unit)",
    "Pa/V": r"pa(scals?)?/v(olt)?",
    "mV/Pa": r"mv/pa",
    "V/Pa": r"v/pa",
}
_HEADER = r"(?i)fa[ck]tor|[ck]alib|\bcal\b|sensitiv|\bsens\b|empfindlich"
_NAME_UNIT = f"Name the unit with --calibration-unit ({', '.join(CALIBRATION_UNITS)})."


class Calibration(NamedTuple):
    """Pa per sample unit, and the key of `CALIBRATION_UNITS` that it was given in, if any."""

    pascals: np.ndarray
    unit: str | None

    @property
    def per_volt(self) -> bool:
        """Whether it is for samples in volts."""
        return self.unit not in (None, "Pa/FS")


def read_calibration(path_or_number: PathLike | float, *, unit: str | None = None) -> np.ndarray:
    """Pa per sample unit, with shape (1,) for all channels or (channel,).

    Args:
        path_or_number: A number, text such as "50 mV/Pa", an Acoular calibration XML file, or a
            CSV, TSV or xlsx table with one value per channel.
        unit: For values that name none: "Pa/FS", the pressure at a sample of 1, which is the
            default; or "Pa/V", "mV/Pa", "V/Pa", "dB re 1 V/Pa" or "dB re 1 V/µPa", for samples
            that are in volts.
    """
    return calibration_with_unit(path_or_number, unit).pascals


def calibration_with_unit(path_or_number: PathLike | float, unit: str | None) -> Calibration:
    """As `read_calibration`."""
    given = None if unit is None else _unit(unit)
    if unit is not None and given is None:
        raise InputError(
            f"--calibration-unit must be one of {', '.join(CALIBRATION_UNITS)}, not {unit!r}."
        )
    stated: str | None = None
    if isinstance(path_or_number, float | int | numbers.Real):
        source, values = "--calibration", np.array([path_or_number], float)
    elif not names_file(path_or_number):
        source, (values, stated) = "--calibration", _read_text(str(path_or_number))
    elif (path := existing_file(path_or_number)).suffix.lower() == ".xml":
        source, values = str(path), read_xml(path, ("factor",), "calibration")[:, 0]
    else:
        source, (values, stated) = str(path), _read_table(path, given)
    if stated and given and stated != given and {stated, given} != {"Pa/FS", "Pa/V"}:
        raise InputError(
            f"{source} is in {stated}, but --calibration-unit is {given}. Leave the option out."
        )
    if len(values) > MAX_MICS:
        raise InputError(f"{source} has {len(values):,} values; the limit is {MAX_MICS:,}.")
    unit = stated or given
    factor, exponent = CALIBRATION_UNITS[unit or "Pa/FS"]
    if unit and unit.startswith("dB"):
        pascals = factor * 10 ** (exponent * values.clip(-400, 400) / 20)
        if not (usable := (_LEVEL_RANGE[0] < pascals) & (pascals < _LEVEL_RANGE[1])).all():
            raise InputError(
                f"{source} gives {values[usable.argmin()]:g} {unit}, which is no sensor's "
                "sensitivity. Check its sign and its reference, or give it in V/Pa."
            )
        return Calibration(pascals, unit)
    # A negative value among positive ones corrects an inverted channel; all negative is dB.
    usable = (abs(values) > 1e-15) & (abs(values) < 1e15) & (values > 0).any()
    if not usable.all():
        channel = f" for channel {usable.argmin() + 1}" if len(values) > 1 else ""
        raise InputError(
            f"{source} gives {values[usable.argmin()]:g}{channel}. A calibration is a positive "
            "number such as Pa per full scale or mV/Pa, not a level in dB, unless that names its "
            "reference, as in '-26 dB re 1 V/Pa'."
        )
    return Calibration(factor * values**exponent, unit)


def _unit(text: str) -> str | None:
    """The unit that `text` mentions, however it is spaced: mV/Pa, mv_per_pa, Pa per full scale."""
    spaced = re.sub(r"[\s_]+", " ", text.lower())
    plain = re.sub(r" ?(/|\bper\b) ?", "/", spaced).replace("full scale", "fullscale")
    plain = re.sub(r"\b(m?v) pa\b", r"\1/pa", re.sub(r"\bm(illi)? ?v(olts?)?\b", "mv", plain))
    if level := re.search(rf"{_LEVEL}({_MICRO})?pa(?:scal)?\b", plain):
        return "dB re 1 V/µPa" if level[1] else "dB re 1 V/Pa"
    if re.search(r"\bdb|\ufffd", plain):
        return None
    return next((u for u, p in _SPELLINGS.items() if re.search(rf"\b{p}\b", plain)), None)


def _read_text(text: str) -> tuple[np.ndarray, str | None]:
    digits, rest = re.split(r"(?=[^\d\s.,+\-−eE])|$", text, maxsplit=1)
    value, unit = parse_number(digits), _unit(rest)
    if value is None or (rest and not unit):
        raise InputError(
            f"--calibration {shorten(text)!r} is neither a file nor a number, as in 20 or "
            "'50 mV/Pa'."
        )
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits.strip()):
        raise InputError(
            f"--calibration {text!r} could mean {value:g} or {value * 1000:g}. Write one of these."
        )
    return np.array([value]), unit


def _names_values(title: str) -> bool:
    return bool(_unit(title) or re.search(_HEADER, title))


def _is_header(row: Row) -> bool:
    return any(map(_names_values, row.cells))


def _read_table(path: Path, given: str | None) -> tuple[np.ndarray, str | None]:
    columns = read_columns(path, _is_header, min_numbers=1, min_columns=1)
    numeric = columns.numeric()
    above = " ".join(cell for row in columns.above for cell in row.cells)
    if len(columns.rows) == 1 and len(numeric) > 2 and not columns.title(numeric[-1]):
        title, values = f"{above} {columns.rows[0].cells[0]}", columns.values(numeric)[0]
    else:
        column = _value_column(columns, numeric)
        title = " ".join([columns.title(column), *(row.cell(column) for row in columns.above[-1:])])
        values = columns.values([column])[columns.channel_order([column]), 0]
        beside = {_unit(row.cell(column + 1)) for row in columns.rows}
        if len(beside) > 1:
            raise InputError(f"{path} mixes units in column {column + 2}. Use one for all rows.")
        title = f"{title} {beside.pop() or ''}"
    # A header that only says dB takes its reference from a title or from the option.
    if (_unit(above) or given or "").startswith("dB"):
        title = title if _unit(title) else re.sub(r"(?i)db\b(?!\W*re)", "", title)
    if not _unit(title) and re.search(r"(?i)(?<![a-z])db|/ ?(pa|m?v)\b|pa ?/", title):
        raise InputError(
            f"{path} has values headed {shorten(title)!r}. Convert them to one of "
            f"{', '.join(CALIBRATION_UNITS)}, and say so in the header."
        )
    stated = _unit(title) or _unit(above)
    if not (stated or given) and re.search(
        r"(?i)sensitiv|\bsens\b|empfindlich", f"{title} {above}"
    ):
        raise InputError(f"{path} holds sensitivities but names no unit. {_NAME_UNIT}")
    return values, stated


def _value_column(columns: Columns, numeric: list[int]) -> int:
    named = columns.headed(_names_values)
    if len(numeric) > 1 or len(columns.rows) > 2:
        values = [column for column in numeric if not counts_rows(columns.labels(column))]
        blank = [column for column in named if column not in numeric]
        numeric = [column for column in named if column in values] or blank or values
    if len(numeric) != 1:
        raise InputError(
            f"{columns.table.path} has {len(numeric)} columns that could hold the calibration. "
            "Enter plain numbers in one, headed 'factor' or with its unit, as in 'mV/Pa'."
        )
    return numeric[0]
