"""Regions as rows of the table that `--regions` reads: to the page, and back from it."""

import csv
import io
from typing import Any

from acjax.errors import InputError
from acjax.io.regions import Region
from acjax.report.records import safe_cell

FILE_NAME = "drawn-regions.csv"


def region_row(region: Region) -> list[Any]:
    """Its name, its shape, and then its numbers or the names of its parts."""
    if region.joined:
        return [region.name, "join", *(part.name for part in region.joined)]
    return [region.name, "line" if region.lines else "polygon", *region.outline.round(6).flat]


def regions_table(rows: Any) -> str:
    """The text of a file with these rows, in which a spreadsheet finds no formula."""
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InputError("Regions are sent as a list of rows.")
    text = io.StringIO()
    csv.writer(text).writerows([safe_cell(cell) for cell in row] for row in rows)
    return text.getvalue()
