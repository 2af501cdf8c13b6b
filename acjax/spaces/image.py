"""A map of any space as an image, whose two axes are those of the space's `picture`."""

import numpy as np
from jaxtyping import Float

from acjax.spaces.lattice import Lattice
from acjax.spaces.space import Space

# For a space that is no lattice, so that its outline shows.
_PIXELS_PER_CELL = 3


def image_of(power: Float[np.ndarray, "*shape"], space: Space) -> Float[np.ndarray, "nx ny"]:
    """The highest value behind each pixel; NaN where the space is not.

    The first and last pixel along each axis are centred on the bounds of the `picture`.
    """
    if isinstance(space, Lattice):
        image = power.max(axis=2) if power.ndim == 3 else power
        return np.vstack([image, image[:1]]) if space.periodic[0] else image
    from scipy.spatial import KDTree

    bounds, cell = space.picture
    cell = cell / _PIXELS_PER_CELL
    at = (space.coordinates(space.points)[:, :2] - bounds[:, 0]) / cell
    pixels = np.indices(np.round(np.ptp(bounds, axis=1) / cell).astype(int) + 1)
    # The points are no lattice, so some pixels hold none and others several.
    reach = 0.9 * _PIXELS_PER_CELL
    _, nearest = KDTree(at).query(np.moveaxis(pixels, 0, -1), distance_upper_bound=reach)
    image = np.append(power, np.nan).astype(power.dtype)[nearest]
    np.fmax.at(image, tuple(np.round(at).astype(int).clip(0, np.array(image.shape) - 1).T), power)
    return image
