"""The region searched for sources, and the regular grid of points that covers it."""

import math
import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError

MAX_POINTS = 16_000_000


@dataclass(frozen=True, init=False)
class Grid:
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
        depth = _span("z", z if np.ndim(z) else np.repeat(z, 2))
        object.__setattr__(self, "x", _span("x", x))
        object.__setattr__(self, "y", _span("y", y))
        object.__setattr__(self, "z", depth if depth[0] < depth[1] else depth[0])
        object.__setattr__(self, "shape", _counts(shape))
        for name, (low, high), count in zip("xyz", self.bounds, self.shape, strict=False):
            if (low == high) != (count == 1):
                raise InputError(
                    f"The grid cannot have {count} point(s) along {name} from {low:g} to "
                    f"{high:g} m: a span needs at least two, and a single value exactly one."
                )

    @classmethod
    def from_spacing(cls, x: ArrayLike, y: ArrayLike, z: ArrayLike, spacing: float) -> "Grid":
        """The coarsest single-plane grid with both ends and steps of at most `spacing`."""
        if not 0 < spacing < math.inf:
            raise InputError(f"The grid spacing must be a positive length in m, not {spacing:g}.")
        steps = [(high - low) / spacing for low, high in (_span("x", x), _span("y", y))]
        # The margin keeps a span that the spacing divides from gaining a point by rounding.
        return cls(x, y, z, tuple(math.ceil(min(n, MAX_POINTS) - 1e-6) + 1 for n in steps))

    @property
    def bounds(self) -> np.ndarray:
        """Lowest and highest x, y and z of the region in m, with shape (3, 2)."""
        return np.array([self.x, self.y, np.broadcast_to(self.z, 2)])

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The x, y and z values that the points take."""
        return tuple(
            np.linspace(span[0], span[1], count) if count > 1 else span.mean(keepdims=True)
            for span, count in zip(self.bounds, (*self.shape, 1), strict=False)
        )

    @property
    def spacing(self) -> tuple[float, ...]:
        """Step in m along each axis of `shape`; zero along an axis with one point."""
        return tuple(
            float(high - low) / max(count - 1, 1)
            for (low, high), count in zip(self.bounds, self.shape, strict=False)
        )

    @property
    def size(self) -> int:
        """Number of points."""
        return math.prod(self.shape)

    @property
    def points(self) -> np.ndarray:
        """All points in m, with shape (size, 3); x varies slowest."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(-1, 3)


def _span(name: str, ends: ArrayLike) -> tuple[float, float]:
    values = np.asarray(ends, float)
    if values.shape != (2,) or not np.isfinite(values).all() or values[0] > values[1]:
        raise InputError(
            f"The grid's {name} must be two finite values in m, the lower first; "
            f"got {values.tolist()}."
        )
    return float(values[0]), float(values[1])


def _counts(shape: tuple[int, ...]) -> tuple[int, ...]:
    try:
        counts = tuple(operator.index(count) for count in shape)
    except TypeError:
        counts = ()
    if len(counts) not in (2, 3) or min(counts) < 1:
        raise InputError(f"The grid's shape must be two or three positive integers, not {shape}.")
    if math.prod(counts) > MAX_POINTS:
        raise InputError(
            f"A grid of {' × '.join(map(str, counts))} points is past the limit of "
            f"{MAX_POINTS:,}. Use a wider spacing or a smaller region, in metres."
        )
    return counts
