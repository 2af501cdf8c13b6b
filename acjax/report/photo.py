"""A photograph to lie under the maps."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np
from jaxtyping import UInt8

from acjax.errors import InputError
from acjax.io.files import PathLike, existing_file, reading

if TYPE_CHECKING:
    from PIL import Image

MAX_SIDE = 1600


class Photo(NamedTuple):
    """Pixels alone, without the place and time that a camera stores with them.

    Attributes:
        pixels: Upright, top row first.
        extent: x at the left and right edge, then y at the bottom and top edge, in m.
        from_array: Whether it was taken from the centre of the array, straight ahead. The extent
            is then that at a distance of 1 m, with x to the right and y upwards.
    """

    pixels: UInt8[np.ndarray, "row column 3"]
    extent: tuple[float, float, float, float]
    from_array: bool = False


def from_camera(pixels: UInt8[np.ndarray, "row column 3"], field_of_view: float) -> Photo:
    """What a camera in the array sees, over so many degrees from its left edge to its right."""
    if not 1 <= field_of_view <= 170:
        raise InputError(f"--photo-fov must lie from 1 to 170 degrees, not {field_of_view:g}.")
    right = math.tan(math.radians(field_of_view / 2))
    top = right * pixels.shape[0] / pixels.shape[1]
    return Photo(pixels, (-right, right, -top, top), from_array=True)


def refuse_photo() -> NoReturn:
    """For a search of directions: a camera's picture is not even in azimuth and elevation."""
    raise InputError(
        "A photo cannot lie under a map of directions. Place it with --photo-fov in place of "
        "--photo-extent, or give a region in metres (--distance with --area, --plane or --surface)."
    )


def read_photo(
    path: PathLike,
    extent: tuple[tuple[float, float], tuple[float, float]] | None = None,
    *,
    field_of_view: float | None = None,
) -> Photo:
    """Reads a picture, upright as a viewer shows it.

    Args:
        path: A JPEG, PNG, TIFF, WebP or BMP file.
        extent: x at its left and right edge, then y at its bottom and top edge, in m. Where a pair
            falls, so does that axis of the maps, so that the picture stays as it was taken.
            On a plane or a mesh, the map's own two axes take the place of x and y.
        field_of_view: In place of `extent`, for a camera at the centre of the array that looks
            straight at the region: the degrees from the picture's left edge to its right.
    """
    from PIL import Image, ImageOps

    if (extent is None) == (field_of_view is None):
        raise InputError("--photo needs either --photo-extent or --photo-fov.")
    if extent and not all(0 < abs(last - first) < math.inf for first, last in extent):
        raise InputError("--photo-extent needs two different, finite values of x and of y.")
    with reading(Path(path), "a picture"), warnings.catch_warnings():
        # Cameras pass the size at which Pillow warns; it refuses at twice that.
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(
            existing_file(path), formats=("JPEG", "PNG", "TIFF", "WEBP", "BMP")
        ) as file:
            picture = _in_eight_bits(file) if file.mode.startswith(("I", "F")) else file
            picture.thumbnail((MAX_SIDE, MAX_SIDE))
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    pixels = np.asarray(on_white)[..., :3]
    if extent is None:
        return from_camera(pixels, field_of_view or 0)
    return Photo(pixels, (*extent[0], *extent[1]))


def _in_eight_bits(grey: "Image.Image") -> "Image.Image":
    """An industrial camera's picture of 10 bits or more, which Pillow would clip to white."""
    from PIL import Image, ImageOps

    values = np.nan_to_num(np.asarray(ImageOps.exif_transpose(grey), np.float32)).clip(0)
    return Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
