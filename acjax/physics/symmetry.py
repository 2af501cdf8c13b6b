"""What an array cannot tell apart at any frequency: a plane's two sides, or the turn about a line.

Points have the centroid of the array as origin.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors
from acjax.spaces.space import Space

# An array this much thinner than it is long counts as flat, or as a line: built arrays are.
_THIN = 0.02
# Of the beam pattern. Errors of a real array take as much from a source's own.
_ALIKE = 0.9
_TURNS = np.radians(np.arange(0, 360, 0.5))


class ArrayShape(NamedTuple):
    """The principal axes of an array as rows, longest first, and its RMS extent along each in m."""

    axes: Float[np.ndarray, "3 3"]
    extents: Float[np.ndarray, "3"]

    @property
    def dimensions(self) -> int:
        """1 for a line, 2 for a flat array, else 3."""
        return int(np.sum(self.extents > _THIN * self.extents[0]))


def array_shape(mics: Float[np.ndarray, "mic 3"]) -> ArrayShape:
    """The shape of these microphones."""
    variances, axes = np.linalg.eigh(np.cov(mics.T, ddof=0))
    return ArrayShape(axes.T[::-1], np.sqrt(np.maximum(variances[::-1], 0)))


def mirror_images(
    array: Propagation, space: Space, points: Float[np.ndarray, "point 3"], frequency: float
) -> Float[np.ndarray, "point 3"]:
    """The farthest other place in `space` that sounds as each point does, or else the point."""
    shape, images = array_shape(array.mics), np.array(points, float)
    if shape.dimensions == 3:
        return images
    along, across, normal = shape.axes
    for point, image in zip(points, images, strict=True):
        radius = np.hypot(point @ across, point @ normal)
        turned = np.outer(np.cos(_TURNS), across) + np.outer(np.sin(_TURNS), normal)
        others = (point @ along) * along + radius * turned
        if shape.dimensions == 2:
            others = point[None] - 2 * (point @ normal) * normal
        tolerance, inside = np.linalg.norm(point) * _TURNS[1], space.nearest(others)
        inside = inside[np.linalg.norm(inside - others, axis=1) <= tolerance]
        gaps = np.linalg.norm(inside - point, axis=1)
        if gaps.max(initial=0) > 4 * tolerance:
            # A flow or a wall may break the symmetry of the microphones.
            pair = SteeringVectors(array, np.array([point, inside[gaps.argmax()]]))
            if pair.likeness(pair, frequency)[0, 1] > _ALIKE:
                image[:] = pair.points[1]
    return images
