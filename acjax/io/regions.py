"""Named parts of the source plane, and the table that lists them."""

import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from acjax.io.files import PathLike, shorten
from acjax.io.positions import LENGTH_UNITS
from acjax.io.table import Row, Table, parse_number, read_table

MAX_REGIONS = 256

_NUMBERS = {
    "rectangle": "x0, y0, x1, y1 of two opposite corners",
    "circle": "x, y and a radius above zero",
    "polygon": "x, y of three or more corners",
}
_CIRCLE_CORNERS = 180


@dataclass(frozen=True, eq=False)
class Region:
    """A polygon in the plane of the sources.

    Attributes:
        name: The user's text.
        outline: x and y of its corners in m, in order.
    """

    name: str
    outline: Float[np.ndarray, "corner 2"]

    @property
    def centre(self) -> Float[np.ndarray, "2"]:
        """The middle of its bounding box."""
        return (self.outline.min(axis=0) + self.outline.max(axis=0)) / 2

    def contains(self, points: Float[np.ndarray, "point xyz"]) -> Bool[np.ndarray, " point"]:
        """Which points lie inside, by the even-odd rule.

        A point on an edge belongs to the region on its +x or +y side, so that regions which touch
        share nothing, and rounding does not decide.
        """
        x, y = points[:, :2].T + 1e-9
        inside = np.zeros(len(points), bool)
        for (x0, y0), (x1, y1) in zip(self.outline, np.roll(self.outline, 1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


def read_regions(path: PathLike) -> list[Region]:
    """Reads a CSV, TSV or xlsx table with a name, a shape and its numbers in each row.

    A rectangle takes x0, y0, x1, y1; a circle x, y and the radius; a polygon x, y of each corner.
    Lengths are in m. An optional header may name another unit, as in "x0 [mm]", and may put a
    rectangle's numbers in the order x0, x1, y0, y1.
    """
    table = read_table(path)
    rows = [row for row in table.rows if not row.comment or _shape(row)]
    first = next((i for i, row in enumerate(rows) if _is_data(row)), None)
    if first is None:
        raise table.error(table.rows[0], None, "write a region as in: fan, circle, 0.2, 0.1, 0.05.")
    titles = next(
        (row.cells[2:] for row in table.rows if row.cell(1).lower() in ("shape", "type")), ()
    )
    regions: dict[str, Region] = {}
    for row in rows[first:]:
        name = "#" * row.comment + row.cell(0)
        if not name or name in regions:
            raise table.error(row, 0, "each region needs a name of its own.")
        if len(regions) == MAX_REGIONS:
            raise table.error(row, None, f"the limit is {MAX_REGIONS} regions. Split the file.")
        regions[name] = Region(name, _outline(table, row, titles))
    return list(regions.values())


def _shape(row: Row) -> str | None:
    word = row.cell(1).lower()
    return next((shape for shape in _NUMBERS if len(word) > 3 and shape.startswith(word)), None)


def _is_data(row: Row) -> bool:
    return bool(_shape(row)) or sum(parse_number(cell) is not None for cell in row.cells) > 2


def _outline(table: Table, row: Row, titles: tuple[str, ...]) -> Float[np.ndarray, "corner 2"]:
    if (shape := _shape(row)) is None:
        found = shorten(row.cell(1))
        raise table.error(row, 1, f"{found!r} is not a shape; use {', '.join(_NUMBERS)}.")
    unit = re.search(rf"[\[(_ ]({'|'.join(LENGTH_UNITS)})\b", " ".join(titles).lower())
    # Under a header with a column for every shape's numbers, the other shapes' cells are empty.
    columns = [column for column in range(2, len(row.cells)) if row.cell(column)]
    values = np.array([table.number(row, column) for column in columns])
    values = values.clip(-1e12, 1e12) * LENGTH_UNITS[unit[1] if unit else "m"]
    axes = "".join(title[:1].lower() for i, title in enumerate(titles, 2) if i in columns)
    if shape == "rectangle" and len(values) == 4:
        x0, y0, x1, y1 = values[[0, 2, 1, 3]] if axes == "xxyy" else values
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    if shape == "circle" and len(values) == 3 and values[2] > 0:
        angle = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
        return values[:2] + values[2] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    if shape == "polygon" and len(values) >= 6 and len(values) % 2 == 0:
        return values.reshape(-1, 2)
    raise table.error(row, None, f"a {shape} takes {_NUMBERS[shape]}; got {len(values)} numbers.")
