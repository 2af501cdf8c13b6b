"""A space with three parameters, whose points are evenly spaced in them."""

from __future__ import annotations

import copy
import itertools
import math
import operator
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acjax.errors import InputError
from acjax.spaces.space import MAX_POINTS, Space

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class Lattice(Space):
    """Two parameters run along the tangents, and the third, in m, along the depth axis.

    `shape` counts the points along the first two, which then lie midway through the depth, or along
    all three.
    """

    @property
    @abstractmethod
    def bounds(self) -> Float[np.ndarray, "3 2"]:
        """The lowest and highest value of each parameter."""

    @abstractmethod
    def position(self, parameters: Any) -> Any:
        """The inverse of `coordinates`, for NumPy or JAX arrays; JAX can differentiate it."""

    @abstractmethod
    def within(self, bounds: Float[np.ndarray, "3 2"], shape: tuple[int, ...]) -> Self:
        """A lattice of the same kind and frame, with other bounds and another shape."""

    def scales(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        """How many m each point moves for a unit step of each parameter."""
        return np.ones_like(points)

    @property
    def periodic(self) -> tuple[bool, ...]:
        """For each axis of `shape`, whether its last point is a neighbour of its first."""
        return (False,) * len(self.shape)

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The values that each of the three parameters takes."""
        counts, periodic = (*self.shape, 1), (*self.periodic, False)
        return tuple(
            np.linspace(span[0], span[1], count, not wraps)
            if count > 1
            else span.mean(keepdims=True)
            for span, count, wraps in zip(self.bounds, counts, periodic, strict=False)
        )

    @property
    def spacing(self) -> tuple[float, ...]:
        """Step of the parameter along each axis of `shape`; zero along an axis with one point."""
        axes = zip(self.bounds, self.shape, self.periodic, strict=False)
        return tuple(float(np.ptp(span)) / max(count - 1 + wraps, 1) for span, count, wraps in axes)

    @property
    def parameters(self) -> Float[np.ndarray, "point 3"]:
        """Of all points; the first varies slowest."""
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(-1, 3)

    @property
    def points(self) -> Float[np.ndarray, "point 3"]:
        """All points in m, in the order of `parameters`."""
        return self.position(self.parameters)

    @property
    def _largest_scales(self) -> Float[np.ndarray, "3"]:
        return self.scales(self.position(self.bounds.mean(axis=1) * [[0, 0, 1]]))[0]

    @property
    def step(self) -> float:
        return float(max(self.spacing[:2] * self._largest_scales[:2]))

    @property
    def spans(self) -> Float[np.ndarray, "2"]:
        return np.ptp(self.bounds[:2], axis=1) * self._largest_scales[:2]

    @property
    def probes(self) -> Float[np.ndarray, "probe 3"]:
        centre = self.bounds.mean(axis=1)
        corners = [(*corner, centre[2]) for corner in itertools.product(*self.bounds[:2])]
        return self.position(np.array([centre, *corners]))

    @property
    def extremes(self) -> Float[np.ndarray, "point 3"]:
        return self.position(np.array(list(itertools.product(*self.bounds))))

    @property
    def has_depth(self) -> bool:
        return bool(np.ptp(self.bounds[2]))

    def _shape_for(self, step: float, depth_step: float | None) -> tuple[int, ...]:
        steps = list(self.spans / step)
        if depth_step and self.has_depth:
            steps.append(max(np.ptp(self.bounds[2]) / depth_step, 1))
        # The margin keeps a span that the step divides from gaining a point by rounding.
        return tuple(math.ceil(min(n, MAX_POINTS) - 1e-6) + 1 for n in steps)

    def with_step(self, step: float, depth_step: float | None = None) -> Self:
        return self.within(self.bounds, self._shape_for(min(step, self.spans.max()), depth_step))

    def size_with_step(self, step: float, depth_step: float | None = None) -> float:
        return math.prod(self._shape_for(step, depth_step))

    def sheet(self, depth: float | None = None) -> Self:
        depths = np.full(2, self.bounds[2].mean() if depth is None else depth)
        return self.within(np.vstack([self.bounds[:2], depths]), self.shape[:2])

    @property
    def picture(self) -> tuple[np.ndarray, np.ndarray]:
        return self.bounds[:2], np.array(self.spacing[:2])

    def depth_limits(self, points: np.ndarray) -> Float[np.ndarray, "point 2"]:
        return (self.depths(points) - self.coordinates(points)[:, 2])[:, None] + self.bounds[2]

    def overhang(self, points: np.ndarray) -> Float[np.ndarray, "point 2"]:
        (low, high), at = self.bounds[:2].T, self.coordinates(points)[:, :2]
        return np.maximum(low - at, at - high) * self.scales(points)[:, :2]

    def nearest(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        return self.position(self.coordinates(points).clip(*self.bounds.T))

    def nearest_cell(self, points: np.ndarray) -> Int[np.ndarray, " point"]:
        steps = (self.coordinates(points) - self.bounds[:, 0])[:, : len(self.shape)]
        index = np.round(steps / np.maximum(self.spacing, 1e-12)).clip(-1, MAX_POINTS).astype(int)
        modes: Any = ["wrap" if wraps else "clip" for wraps in self.periodic]
        return np.ravel_multi_index(tuple(index.T), self.shape, modes)

    def highest_around(self, values: np.ndarray) -> np.ndarray:
        # This is scipy.ndimage's maximum filter, which takes longer to import than to run.
        for axis, wraps in enumerate(self.periodic):
            index, mode = np.arange(values.shape[axis]), "wrap" if wraps else "clip"
            before, after = (np.take(values, index + step, axis, mode=mode) for step in (-1, 1))  # type: ignore[call-overload]
            values = np.maximum(np.maximum(before, after), values)
        return values

    def _changed(self, **fields: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    def _set_shape(self, shape: tuple[int, ...]) -> None:
        """Check `shape` against the bounds, and keep it."""
        try:
            counts = tuple(operator.index(count) for count in shape)
        except TypeError:
            counts = ()
        if len(counts) not in (2, 3) or min(counts) < 1:
            raise InputError(f"The shape must be two or three positive integers, not {shape}.")
        if math.prod(counts) > MAX_POINTS:
            raise InputError(
                f"A grid of {' × '.join(map(str, counts))} points is past the limit of "
                f"{MAX_POINTS:,}. Use a wider spacing or a smaller region, in metres."
            )
        for label, (low, high), count in zip(self.LABELS, self.bounds, counts, strict=False):
            if (low == high) != (count == 1):
                name, unit = label.split("_")
                raise InputError(
                    f"The grid cannot have {count} point(s) along {name} from {low:g} to "
                    f"{high:g} {unit}: a span needs at least two, and a single value exactly one."
                )
        vars(self)["shape"] = counts
