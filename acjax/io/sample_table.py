"""Samples in a CSV or text file: a row for each instant, and a column for each channel."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.columns import MAX_TITLE_ROWS, words
from acjax.io.files import MAX_TEXT_BYTES, Request, reading
from acjax.io.header_units import TIME_WORDS, time_unit
from acjax.io.recording import Chunks, Recording, in_units, settle_sample_rate, spans
from acjax.io.table import Row, Table, find_delimiter, parse_number, split_row, text_lines
from acjax.io.units import Unit, parse_unit
from acjax.limits import MAX_MICS

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc")

_PROBED_ROWS = 32
_CELLS_AT_ONCE = 2**16
_NON_FINITE = re.compile(r"[+-]?(nan|inf)", re.IGNORECASE)
_STATED_RATE = re.compile(
    r"(?i)\b(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs|abtastrate)(?:\W+(k?hz))?\W+"
    r"(\d+(?:[.,]\d+)?(?:e\+?\d+)?)\W*(k?hz)?"
)
# A title that ends as "Voltages in mV" does.
_STATED_UNIT = re.compile(r"\bin +((?:[mµuk]|milli|micro)?(?:V|Pa|[Vv]olts?|[Pp]ascals?))\W*$")
# A rate that is known less well than this would misplace sources, by as much over their distance.
_RATE_PRECISION = 1e-3

Line = tuple[int, str]


@dataclass(frozen=True)
class _Layout:
    """What the top of the file shows.

    Attributes:
        table: The first rows of samples.
        above: The titles and headers.
        numeric: The columns of numbers; any before or after them hold dates or labels.
        width: Number of columns.
        plain: Whether NumPy's quick parser reads the numbers as `table` does.
    """

    table: Table
    above: list[Row]
    numeric: range
    width: int
    plain: bool = False

    def lines(self) -> Iterator[Line]:
        """The rows of samples, each with its number."""
        first = self.table.rows[0].number
        return (line for line in _lines(self.table.path) if line[0] >= first and _holds_data(line))

    def row(self, line: Line) -> Row:
        return split_row(*line, self.table.delimiter)

    def title(self, column: int) -> str:
        """The cells over `column` in the rows that head the table."""
        headers = [row for row in self.above[-3:] if len(row.cells) >= self.numeric.stop]
        return " ".join(row.cell(column) for row in headers)

    def values(self, lines: Sequence[Line]) -> np.ndarray:
        """The numbers in `lines`, with shape (row, numeric column)."""
        if self.plain and (values := self.quick_values(lines)) is not None:
            return values
        return np.array([self._numbers(self.row(line)) for line in lines])

    def quick_values(self, lines: Sequence[Line]) -> np.ndarray | None:
        """As `values`; None for cells that need more care, or an error that names their place."""
        mark = self.table.delimiter.strip(" ") or None
        texts = [text.rstrip(f"\n {mark or ''}") for _, text in lines]
        if self.numeric.start:
            texts = [text.split(mark, self.numeric.start)[-1] for text in texts]
        if labels := self.width - self.numeric.stop:
            texts = [text.rsplit(mark, labels)[0] for text in texts]
        if mark != ",":
            texts = [text.replace(",", ".") for text in texts]
        try:
            values = np.loadtxt(texts, delimiter=mark, comments=None, quotechar='"', ndmin=2)
        except ValueError:
            return None
        return values if values.shape == (len(lines), len(self.numeric)) else None

    def _numbers(self, row: Row) -> list[float]:
        if len(row.cells) > self.width:
            message = f"{len(row.cells)} cells stand where other rows have {self.width}."
            raise self.table.error(
                row, None, f"{message} Keep one sample of each channel in a row."
            )
        return [
            float(cell) if _NON_FINITE.fullmatch(cell := row.cell(c)) else self.table.number(row, c)
            for c in self.numeric
        ]


def read_sample_table(path: Path, request: Request) -> Recording:
    """The channels of a text file, less the columns that hold the time or count the rows."""
    with reading(path, "a table of samples"):
        layout = _layout(path)
        # Counting the rows holds only the last few.
        tail = deque(enumerate(layout.lines(), 1), _PROBED_ROWS)
        length, last = tail[-1][0], [line for _, line in tail]
        top, bottom = layout.values(list(islice(layout.lines(), _PROBED_ROWS))), layout.values(last)
    titles = [layout.title(column) for column in layout.numeric]
    timed = [i for i, title in enumerate(titles) if _names_time(title)][:1]
    axes = [*_leading_axes(top, bottom, length), *timed]
    channels = [i for i in range(len(titles)) if i not in axes]
    stated, step, slack = _stated_rate(layout.above), 0.0, math.inf
    if axes and length > 1:
        axis = axes[-1]
        for line in (next(layout.lines()), *last):  # refuses a time that is no finite number
            layout.table.number(layout.row(line), layout.numeric[axis])
        resolution = min(_resolution(layout.row(line).cell(layout.numeric[axis])) for line in last)
        if (step := (bottom[-1, axis] - top[0, axis]) / (length - 1)) <= 0:
            raise InputError(f"{path} ends no later than it starts. Correct or remove its times.")
        # A missing row adds a whole step; rounded times are off by up to their last digit.
        counts = _counts(top[:, axis])
        slack = 0.5 if counts else max(step / 2, resolution)
        if timed or not counts:
            seconds = min(time_unit(titles[axis]) or 1.0, 1.0)  # No sound is timed in minutes.
            doubt = resolution / (step * (length - 1))
            stated = _rate(1 / (step * seconds), doubt, stated or request.sample_rate) or stated

    def decode(start: int, stop: int, size: int) -> Chunks:
        lines, before = islice(layout.lines(), start, stop), np.empty(0)
        for span in spans(start, stop, size):
            chunk = np.empty((span.stop - span.start, len(channels)))
            for part in spans(0, len(chunk), max(_CELLS_AT_ONCE // len(channels), 1)):
                batch = list(islice(lines, part.stop - part.start))
                values = layout.values(batch)
                chunk[part] = values[:, channels]
                if axes:
                    steps = np.diff(np.r_[before, values[:, axes[-1]]])
                    _check_even(layout, batch[len(batch) - len(steps) :], steps - step, slack)
                    before = values[-1:, axes[-1]]
            yield chunk

    rate = settle_sample_rate(path, stated, request.sample_rate)
    stored = Recording((path,), rate, length, len(channels), decode)
    return in_units(stored, [_unit(layout, layout.numeric[i]) for i in channels])


def _lines(path: Path) -> Iterator[Line]:
    return enumerate(text_lines(path), 1)


def _holds_data(line: Line) -> bool:
    """Not a blank row or a comment. A failed formula, such as #N/A, is data to be refused."""
    return not re.match(r'[\s,;"\x1a]*$| *[#%](?![A-Z/0]+[!?]|N/A)', line[1])


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None or bool(_NON_FINITE.fullmatch(cell))


def _layout(path: Path) -> _Layout:
    head, size = [], 0
    for line in islice(_lines(path), MAX_TITLE_ROWS + _PROBED_ROWS):
        head.append(line)
        if (size := size + len(line[1])) > MAX_TEXT_BYTES:
            break
    data = [line for line in head if _holds_data(line)]
    delimiter = find_delimiter([text.rstrip("\n") for _, text in data[-_PROBED_ROWS:]], 1)
    probed = [split_row(*line, delimiter) for line in data[-_PROBED_ROWS:]]
    shapes = [_numeric_columns(row) for row in probed]
    if not (numeric := max(shapes, key=shapes.count, default=range(0))):
        raise InputError(f"{path} holds no rows of samples. Check that it is the right file.")
    if len(numeric) > MAX_MICS + 2:
        raise InputError(
            f"{path} has {len(numeric):,} columns; the limit is {MAX_MICS:,} channels. Save a row "
            "for each instant, and a column for each channel."
        )
    width = min(len(row.cells) for row, s in zip(probed, shapes, strict=True) if s == numeric)
    rows = (split_row(*line, delimiter) for line in data)
    first = next(row.number for row in rows if _is_samples(row, numeric))
    lines = [line for line in data if line[0] >= first][:_PROBED_ROWS]
    above = [split_row(n, text.lstrip(" #%"), delimiter) for n, text in head if n < first]
    table = Table(path, tuple(split_row(*line, delimiter) for line in lines), delimiter)
    layout = _Layout(table, [row for row in above if row.cells], numeric, width)
    quick = layout.quick_values(lines)
    plain = quick is not None and np.array_equal(quick, layout.values(lines), equal_nan=True)
    return replace(layout, plain=plain)


def _numeric_columns(row: Row) -> range:
    numbers = [column for column, cell in enumerate(row.cells) if _is_number(cell)]
    return range(numbers[0], numbers[-1] + 1) if numbers else range(0)


def _is_samples(row: Row, numeric: range) -> bool:
    """Whether a row has mostly numbers where samples go, and does not merely number the columns."""
    cells = [row.cell(column) for column in numeric]
    if len(row.cells) < numeric.stop or 2 * sum(map(_is_number, cells)) <= len(cells):
        return False
    labels = [int(cell) for cell in cells if cell.isdecimal()]
    numbered = len(labels) == sum(map(_is_number, cells)) > 2
    return not (numbered and _counts(np.array(labels)))


def _counts(values: np.ndarray) -> bool:
    return bool((np.diff(values) == 1).all())


def _names_time(title: str) -> bool:
    """As in "t" or "Time [ms]", but not in "Time signal 1"."""
    named = set(words(title))
    return bool(named & TIME_WORDS) and all(map(time_unit, named - TIME_WORDS - {"in"}))


def _leading_axes(top: np.ndarray, bottom: np.ndarray, length: int) -> Iterator[int]:
    """The first columns, if they are a row number or a time: no sound rises all through."""
    for column in range(min(2, top.shape[1] - 1) if length > 1 else 0):
        early, late = top[:, column], bottom[:, column]
        if not np.isfinite([early, late]).all() or late[-1] <= early[0]:
            return
        step, ends = (late[-1] - early[0]) / (length - 1), np.diff([early, late])
        if ends.min() < 0 or not all(0.5 < mean / step < 2 for mean in ends.mean(axis=1)):
            return
        yield column


def _resolution(cell: str) -> float:
    """The value of the last digit of a number."""
    digits = re.sub(r"[^\d.eE+-]", "", re.sub(r"[.,](?=.*[.,])", "", cell).replace(",", "."))
    return 10.0 ** int(Decimal(digits).as_tuple().exponent)


def _rate(estimate: float, doubt: float, expected: float | None) -> float | None:
    """The rate within a share `doubt` of the estimate: the expected one, or else the roundest."""
    doubt = max(doubt, 1e-7)  # Times may have been single-precision numbers.
    if expected and math.isclose(expected, estimate, rel_tol=doubt):
        return expected
    rounded = (float(f"{estimate:.{digits}e}") for digits in range(17))
    rate = next(r for r in rounded if math.isclose(r, estimate, rel_tol=doubt))
    return rate if doubt <= _RATE_PRECISION or expected else None


def _stated_rate(above: list[Row]) -> float | None:
    """From a title such as "Sample rate: 51.2 kHz"."""
    for row in above:
        if match := _STATED_RATE.search(" ".join(row.cells)):
            if (match[1] or match[3] or "").lower() == "khz":
                return 1000 * float(match[2].replace(",", "."))
            # No sound is sampled at 48.000 Hz, so that is 48 thousand.
            digits = re.sub(r"^(\d{1,3})[.,](\d{3})$", r"\1\2", match[2])
            return float(digits.replace(",", "."))
    return None


def _check_even(layout: _Layout, lines: Sequence[Line], errors: np.ndarray, slack: float) -> None:
    if not (even := abs(errors) <= slack).all():
        raise layout.table.error(
            layout.row(lines[int(even.argmin())]),
            None,
            "the time does not follow evenly on the row before, so samples are missing or out of "
            "order. Export the recording again.",
        )


def _unit(layout: _Layout, column: int) -> Unit:
    """From a header such as "Mic 1 [mV]" or "p1_Pa", a row of units, or a title."""
    title = layout.title(column)
    bracketed = re.findall(r"[\[(]([^\])]+)[\])]", title)
    ending = re.findall(r"(?:^|[\s_/])([^\s_/]+)$", title)
    above = " ".join(cell for row in layout.above for cell in row.cells)
    overall = re.findall(r"(?i)\b(?:units?|einheit)\W+(\w+)", above)
    for row in layout.above:
        if len(row.cells) < layout.numeric.stop:  # a title, and no header
            overall += _STATED_UNIT.findall(" ".join(row.cells))
    units = [parse_unit(label) for label in [*bracketed[::-1], *ending, *overall]]
    return next((unit for unit in units if unit.name in ("Pa", "V")), Unit())
