"""A parallelogram in any plane."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.spaces.lattice import Lattice


class Plane(Lattice):
    """A parallelogram, given by a corner and the ends of the two edges from it, in m.

    Its coordinates u and v are the distances from the corner along the first and the second edge,
    and w is that from the plane. `shape` counts the points along each edge, both ends included.

    Attributes:
        corner: Where u and v are zero.
        edges: Unit vectors along u, v and w.
    """

    LABELS = ("u_m", "v_m", "w_m")

    def __init__(
        self,
        corner: ArrayLike,
        first_end: ArrayLike,
        second_end: ArrayLike,
        shape: tuple[int, ...] = (2, 2),
    ) -> None:
        given: Any = corner, first_end, second_end
        if any(np.shape(each) != (3,) for each in given) or not np.isfinite(given).all():
            raise InputError("A plane takes three points (x, y, z) of finite numbers in m.")
        self.corner, *ends = np.array(given, float)
        first, second = ends - self.corner
        lengths, normal = np.linalg.norm([first, second], axis=1), np.cross(first, second)
        if np.linalg.norm(normal) <= 0.1 * lengths.prod():
            raise InputError(
                "The three points of a plane lie on one line, or nearly. Give a corner, and the "
                "ends of the two edges that meet there."
            )
        self.edges = np.array([each / np.linalg.norm(each) for each in (first, second, normal)])
        self._bounds = np.array([[0, lengths[0]], [0, lengths[1]], [0, 0]])
        self._set_shape(shape)

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds.copy()

    def position(self, parameters: Any) -> Any:
        return parameters @ self.edges + self.corner

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) @ np.linalg.inv(self.edges)

    def frames(self, points: np.ndarray) -> np.ndarray:
        first, _, normal = self.edges
        return np.broadcast_to([first, np.cross(normal, first), normal], (len(points), 3, 3))

    def within(self, bounds: np.ndarray, shape: tuple[int, ...]) -> Self:
        changed = self._changed(_bounds=np.array(bounds, float))
        changed._set_shape(shape)
        return changed

    def seen_from(self, centroid: np.ndarray) -> Self:
        return self._changed(corner=self.corner - centroid)
