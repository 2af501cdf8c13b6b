"""The sheet of a space that the network is shown."""

import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import ERROR_FLOOR, Fitter
from acjax.gridless.region import SearchRegion
from acjax.physics.symmetry import array_shape
from acjax.spaces.directions import Directions
from acjax.spaces.lattice import Lattice

# Beyond this elevation, cells are less than half as wide as they are tall. The network never saw
# such cells, and reads a source on a pole 4 dB low.
_POLAR_DEG = 60


def sheet_in_focus(fitter: Fitter) -> Lattice:
    """Of a volume, that with the sound best in focus; of directions, one with quiet poles."""
    space = fitter.region.space
    if not space.has_depth:
        return space.sheet()
    inside = fitter.candidates.inside
    scores = fitter.scan(fitter.fit(np.empty((0, 3)), ERROR_FLOOR))[: len(inside)]
    sheet = space.sheet(space.depths(inside[[scores.argmax()]])[0])
    if (
        isinstance(sheet, Directions)
        and sheet.spans.all()
        and abs(sheet.bounds[1]).max() > _POLAR_DEG
    ):
        return _clear_of_poles(fitter.region, sheet, inside, scores)
    return sheet


def _clear_of_poles(
    region: SearchRegion, sheet: Directions, points: np.ndarray, scores: Float[np.ndarray, " point"]
) -> Directions:
    """A sphere that faces the strongest sound, or the half before a flat array."""
    unit, shape = points / np.linalg.norm(points, axis=1, keepdims=True), array_shape(region.mics)
    heights = unit @ shape.axes[2]
    one_side = shape.dimensions == 2 and min(heights.max(), -heights.min()) < 0.02
    ahead = shape.axes[2] * np.sign(heights.sum()) if one_side else unit[scores.argmax()]
    turns = np.radians(np.arange(0, 180, 15))
    poles = np.column_stack([np.cos(turns), np.sin(turns)]) @ np.linalg.svd(ahead[None])[2][1:]
    pole = poles[(scores**2 @ (unit @ poles.T) ** 8).argmin()]
    return sheet.turned(np.array([ahead, np.cross(pole, ahead), pole]), 90 if one_side else 180)
