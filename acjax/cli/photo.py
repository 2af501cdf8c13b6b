"""The options that put a photo under the maps."""

from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options
from acjax.errors import InputError

if TYPE_CHECKING:
    from acjax.report.photo import Photo

photo_options = options.together(
    click.option("--photo", metavar="FILE", help="A picture to put under the maps."),
    click.option(
        "--photo-extent",
        type=options.AREA,
        help="The map's first coordinate (x) at the picture's left and right edge, and its second "
        "(y) at the bottom and top, in m.",
    ),
    click.option(
        "--photo-fov",
        type=float,
        metavar="DEGREES",
        help="In place of --photo-extent, for a camera at the centre of the array: its horizontal "
        "field of view.",
    ),
)


def take_photo(given: dict[str, Any]) -> "Photo | None":
    """Takes these options out of those `given`, and reads the picture that they name."""
    path, extent, degrees = (given.pop(name) for name in ("photo", "photo_extent", "photo_fov"))
    if (path is None) != (extent is None and degrees is None):
        raise InputError("--photo and --photo-extent go together, as do --photo and --photo-fov.")
    if path is None:
        return None
    from acjax.report.photo import read_photo, refuse_photo

    if extent and not any(given[name] for name in ("area", "plane", "surface", "model")):
        refuse_photo()
    return read_photo(path, extent, field_of_view=degrees)
