"""Named parts of the source plane, and the table that lists them."""

import itertools
import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.io.columns import Columns, words
from acjax.io.files import PathLike, shorten
from acjax.io.header_units import METRES, coordinate_unit, length_unit_elsewhere
from acjax.io.table import Row, Table, read_table

MAX_REGIONS = 256

_NUMBERS = {
    "rectangle": "x0, y0, x1, y1 of two opposite corners",
    "circle": "x, y and a radius above zero",
    "polygon": "x, y of three or more corners",
    "line": "x0, y0, x1, y1 of two ends that differ",
    "join": "the names of two or more regions in the rows above it",
}
_CIRCLE_CORNERS = 180
_MOST_CORNERS = 1000
# What a word in a column's header says that the column holds; the first that fits counts.
# "x" and "y" stand for the first and the second axis of a map, whatever the space calls them.
_ROLES = {
    "radius": r"r|rad|radius",
    "diameter": r"d|dia|diam|diameter|durchmesser|ø",
    "size": r"[wh]|d[xy]|width|height|length|size|breite|höhe",
    "x": r"(min|max|c)?(x|u|az|azimuth)(min|max|c)?|left|right",
    "y": r"(min|max|c)?(y|v|el|elev|elevation)(min|max|c)?|bottom|top",
    "z": r"(min|max|c)?z(min|max|c)?",
}
# A region of directions is in degrees.
_SCALES = METRES | {"deg": 1.0}


@dataclass(frozen=True, eq=False)
class Region:
    """A polygon or a line in the plane of the sources, or several of them joined.

    Attributes:
        name: The user's text.
        outline: x and y of its corners in m, in order; a line has two.
        joined: The regions that it is made of, whose corners the outline then merely lists.
    """

    name: str
    outline: Float[np.ndarray, "corner 2"]
    joined: tuple["Region", ...] = ()

    @property
    def parts(self) -> tuple["Region", ...]:
        """Its polygons and lines."""
        return self.joined or (self,)

    @property
    def lines(self) -> tuple["Region", ...]:
        """The parts that are lines."""
        return tuple(part for part in self.parts if len(part.outline) == 2)

    @property
    def length(self) -> float:
        """In m, if it is a line or made of lines alone; otherwise zero."""
        lengths = [math.dist(*line.outline) for line in self.lines]
        return sum(lengths) if len(lengths) == len(self.parts) else 0.0

    @property
    def centre(self) -> Float[np.ndarray, "2"]:
        """The middle of its bounding box."""
        return (self.outline.min(axis=0) + self.outline.max(axis=0)) / 2

    def contains(
        self, points: Float[np.ndarray, "point xyz"], reach: float = 0.0
    ) -> Bool[np.ndarray, " point"]:
        """Which points lie inside, by the even-odd rule, or within `reach` m beside a line.

        A point on an edge belongs to the region on its +x or +y side, so that regions which touch
        share nothing, and rounding does not decide.
        """
        if self.joined:
            return np.any([part.contains(points, reach) for part in self.joined], axis=0)
        x, y = points[:, :2].T + 1e-9
        if self.lines:
            start, end = self.outline @ [1, 1j]
            place = (x + 1j * y - start) / (end - start)
            beside = abs(place.imag) * self.length <= reach + 1e-6
            return beside & (place.real >= 0) & (place.real < 1)
        inside = np.zeros(len(points), bool)
        for (x0, y0), (x1, y1) in zip(self.outline, np.roll(self.outline, 1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


def read_regions(path: PathLike) -> list[Region]:
    """Reads a CSV, TSV or xlsx table with a name, a shape and its numbers in each row.

    A rectangle or a line takes x0, y0, x1, y1; a circle x, y and the radius; a polygon x, y of each
    corner; a join the names of regions above it.
    Lengths are in m. An optional header may name another unit, as in "x0 [mm]", may put the numbers
    in another order, as in x0, x1, y0, y1, and may give a circle's diameter.
    """
    table = read_table(path)
    rows = [row for row in table.rows if not row.comment or _shape(row)]
    first = next((i for i, row in enumerate(rows) if _is_data(row)), None)
    if first is None:
        raise table.error(table.rows[0], None, "write a region as in: fan, circle, 0.2, 0.1, 0.05.")
    above = [row for row in table.rows if row.number < rows[first].number]
    titles = _titles(table, above, rows[first:])
    regions: dict[str, Region] = {}
    for row in rows[first:]:
        name = "#" * row.comment + row.cell(0)
        if not name or name in regions:
            raise table.error(row, 0, "each region needs a name of its own.")
        if len(regions) == MAX_REGIONS:
            raise table.error(row, None, f"the limit is {MAX_REGIONS} regions. Split the file.")
        if _shape(row) == "join":
            parts = _joined(table, row, regions, titles)
            regions[name] = Region(name, np.vstack([part.outline for part in parts]), parts)
        else:
            regions[name] = Region(name, _outline(table, row, titles))
    return list(regions.values())


def _shape(row: Row) -> str | None:
    word = row.cell(1).lower()
    return next((shape for shape in _NUMBERS if len(word) > 3 and shape.startswith(word)), None)


def _is_data(row: Row) -> bool:
    return bool(_shape(row)) or row.count_numbers() > 2


class _Titles(NamedTuple):
    """What the rows above the data say.

    Attributes:
        roles: Each column's key of `_ROLES`, or None.
        units: Each column's key of `_SCALES`, or None.
        common_unit: That of the columns which name none.
    """

    roles: dict[int, str | None]
    units: dict[int, str | None]
    common_unit: str


def _titles(table: Table, above: list[Row], rows: list[Row]) -> _Titles:
    headers = [row for row in above if not row.comment or row.cell(1).lower() in ("shape", "type")]
    columns = range(2, max((len(row.cells) for row in headers), default=0))
    titles = {column: " ".join(row.cell(column) for row in headers) for column in columns}
    units = {column: coordinate_unit(title) for column, title in titles.items()}
    for column, unit in units.items():
        if unit and unit not in _SCALES:
            message = f"its unit is {unit}. Give lengths in m, or directions in degrees."
            raise table.error(headers[-1], column, message)
    header = next((row for row in headers if any(map(_role, row.cells[2:]))), None)
    common = next(filter(None, units.values()), None)
    common = common or length_unit_elsewhere(Columns(table, above, header, rows))
    roles = {column: _role(title) for column, title in titles.items()}
    if "z" in roles.values() and not {"x", "y"} <= set(roles.values()):
        # A mesh may be drawn in x and z, or in y and z.
        roles = {c: {"y": "x", "z": "y"}.get(role or "", role) for c, role in roles.items()}
    return _Titles(roles, units, common or "m")


def _role(title: str) -> str | None:
    fitting = (r for r, names in _ROLES.items() for w in words(title) if re.fullmatch(names, w))
    return next(fitting, None)


def _joined(
    table: Table, row: Row, known: dict[str, Region], titles: _Titles
) -> tuple[Region, ...]:
    columns = [column for column in range(2, len(row.cells)) if row.cell(column)]
    if len(columns) > 2 and titles.roles.get(columns[-1], "") is None:
        columns = columns if row.cell(columns[-1]) in known else columns[:-1]  # less a remark
    for column in columns:
        if row.cell(column) not in known:
            raise table.error(
                row, column, f"no region above is named {shorten(row.cell(column))!r}."
            )
    if len(columns) < 2:
        raise table.error(row, None, f"a join takes {_NUMBERS['join']}.")
    parts = tuple(dict.fromkeys(part for c in columns for part in known[row.cell(c)].parts))
    for first, second in itertools.permutations((part for part in parts if part.lines), 2):
        along = np.linspace(second.outline[0], second.outline[1], 101)[1:-1]
        if first.contains(along).sum() > 1:
            raise table.error(row, None, "its lines overlap, so it has no length. Shorten one.")
    return parts


def _outline(table: Table, row: Row, titles: _Titles) -> Float[np.ndarray, "corner 2"]:
    if (shape := _shape(row)) is None:
        found = shorten(row.cell(1))
        raise table.error(row, 1, f"{found!r} is not a shape; use {', '.join(_NUMBERS)}.")
    # Under a header with a column for every shape's numbers, the other shapes' cells are empty.
    columns = [column for column in range(2, len(row.cells)) if row.cell(column)]
    if columns and titles.roles.get(columns[-1], "") is None and row.cells[-1][0].isalpha():
        columns.pop()  # a remark, under a header of its own
    values = np.array([table.number(row, column) for column in columns]).clip(-1e12, 1e12)
    values *= [_SCALES[titles.units.get(c) or titles.common_unit] for c in columns]
    roles = np.array([titles.roles.get(column) or "" for column in columns], str)
    if "size" in roles:
        column = columns[roles.tolist().index("size")]
        raise table.error(
            row, column, f"its header names a size; a {shape} takes {_NUMBERS[shape]}."
        )
    x, y, rest = (values[which] for which in (roles == "x", roles == "y", ~np.isin(roles, [*"xy"])))
    if len(x) == len(y) and len(rest) == (shape == "circle"):  # The header gives the order.
        values = np.append(np.c_[x, y], rest)
    if shape == "rectangle" and len(values) == 4:
        x0, y0, x1, y1 = values
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    if shape == "line" and len(values) == 4 and math.dist(values[:2], values[2:]) > 1e-6:
        return values.reshape(2, 2)
    if shape == "circle" and len(values) == 3 and values[2] > 0:
        radius = values[2] / (2 if "diameter" in roles else 1)
        angle = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
        return values[:2] + radius * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    if shape == "polygon" and len(values) >= 6 and len(values) % 2 == 0:
        if len(values) > 2 * _MOST_CORNERS:
            raise table.error(row, None, f"the limit is {_MOST_CORNERS:,} corners. Use fewer.")
        if _crosses_itself(values.reshape(-1, 2)):
            raise table.error(row, None, "the outline crosses itself. List its corners in turn.")
        return values.reshape(-1, 2)
    raise table.error(row, None, f"a {shape} takes {_NUMBERS[shape]}; got {len(values)} numbers.")


def _crosses_itself(corners: Float[np.ndarray, "corner 2"]) -> bool:
    """Two edges cross if the ends of each lie on both sides of the other."""
    points = corners @ [1, 1j]
    side = ((np.roll(points, -1) - points).conj()[:, None] * (points - points[:, None])).imag
    side = np.sign(side) * (abs(side) > 1e-9 * abs(side).max())
    straddles = side * np.roll(side, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())
