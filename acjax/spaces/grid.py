"""A rectangle that faces along z, or a box."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.spaces.lattice import Lattice


@dataclass(frozen=True, init=False)
class Grid(Lattice):
    """A rectangle parallel to the x-y plane, or a box, in the frame of the microphones.

    Attributes:
        x: First and last x in m; both are grid points.
        y: The same for y.
        z: z of the plane in m, or a range (z0, z1) within which `locate` also fits the distance.
        shape: (nx, ny) for one plane of points, which lies midway through a range of z;
            (nx, ny, nz) for nz planes from z0 to z1.
    """

    x: tuple[float, float]
    y: tuple[float, float]
    z: float | tuple[float, float]
    shape: tuple[int, ...]

    def __init__(self, x: ArrayLike, y: ArrayLike, z: ArrayLike, shape: tuple[int, ...]) -> None:
        low, high = _span("z", z if np.ndim(z) else np.repeat(z, 2))
        vars(self).update(x=_span("x", x), y=_span("y", y), z=(low, high) if low < high else low)
        self._set_shape(shape)

    @classmethod
    def from_spacing(cls, x: ArrayLike, y: ArrayLike, z: ArrayLike, spacing: float) -> "Grid":
        """The coarsest single-plane grid with both ends and steps of at most `spacing`."""
        if not 0 < spacing < math.inf:
            raise InputError(f"The grid spacing must be a positive length in m, not {spacing:g}.")
        corners = cls(x, y, z, tuple(len(set(_span(*each))) for each in (("x", x), ("y", y))))
        return corners.with_step(spacing)

    @property
    def bounds(self) -> np.ndarray:
        """Lowest and highest x, y and z of the region in m, with shape (3, 2)."""
        return np.array([self.x, self.y, self.z if isinstance(self.z, tuple) else (self.z,) * 2])

    def position(self, parameters: Any) -> Any:
        return parameters

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return points

    def frames(self, points: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.eye(3), (len(points), 3, 3))

    def within(self, bounds: np.ndarray, shape: tuple[int, ...]) -> Self:
        return type(self)(bounds[0], bounds[1], bounds[2], shape)

    def seen_from(self, centroid: np.ndarray) -> Self:
        return self.within(self.bounds - centroid[:, None], self.shape)


def _span(name: str, ends: ArrayLike) -> tuple[float, float]:
    values = np.asarray(ends, float)
    if values.shape != (2,) or not np.isfinite(values).all() or values[0] > values[1]:
        raise InputError(
            f"The grid's {name} must be two finite values in m, the lower first; "
            f"got {values.tolist()}."
        )
    return float(values[0]), float(values[1])
