"""A photograph to lie under the maps."""

import math
import warnings
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from jaxtyping import UInt8

from acjax.errors import InputError
from acjax.io.files import PathLike, existing_file, reading

MAX_SIDE = 1600


class Photo(NamedTuple):
    """Pixels alone, without the place and time that a camera stores with them.

    Attributes:
        pixels: Upright, top row first.
        extent: x at the left and right edge, then y at the bottom and top edge, in m.
    """

    pixels: UInt8[np.ndarray, "row column 3"]
    extent: tuple[float, float, float, float]


def refuse_photo() -> NoReturn:
    """For a search of directions: a camera's picture is not even in azimuth and elevation."""
    raise InputError(
        "A photo cannot lie under a map of directions. Give a region in metres (--distance with "
        "--area, --plane or --surface), or leave out --photo."
    )


def read_photo(path: PathLike, extent: tuple[tuple[float, float], tuple[float, float]]) -> Photo:
    """Reads a picture, upright as a viewer shows it.

    Args:
        path: A JPEG, PNG, TIFF, WebP or BMP file.
        extent: x at its left and right edge, then y at its bottom and top edge, in m. Where a pair
            falls, so does that axis of the maps, so that the picture stays as it was taken.
            On a plane or a mesh, the map's own two axes take the place of x and y.
    """
    from PIL import Image, ImageOps

    (left, right), (bottom, top) = extent
    if not all(0 < abs(span) < math.inf for span in (right - left, top - bottom)):
        raise InputError("--photo-extent needs two different, finite values of x and of y.")
    with reading(Path(path), "a picture"), warnings.catch_warnings():
        # Cameras pass the size at which Pillow warns; it refuses at twice that.
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(
            existing_file(path), formats=("JPEG", "PNG", "TIFF", "WEBP", "BMP")
        ) as file:
            file.thumbnail((MAX_SIDE, MAX_SIDE))
            upright = ImageOps.exif_transpose(file).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    return Photo(np.asarray(on_white)[..., :3], (left, right, bottom, top))
