"""What a search space provides. Methods, checks and reports know no more of one than this.

Around any point a space has a frame: two tangents, and a third axis along which lies its depth.
Positions are in m, in the frame of the microphone coordinates.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from acjax.spaces.lattice import Lattice

MAX_POINTS = 16_000_000


class Space(ABC):
    """A surface or a volume in which sources may lie, and the points of its maps.

    Attributes:
        shape: Of a map.
        LABELS: Names, with their units, of the `coordinates`.
        UNIT: In which users give a spacing and read a beam width.
        METRES_PER_UNIT: Its length.
    """

    shape: tuple[int, ...]
    LABELS: ClassVar[tuple[str, ...]] = ("x_m", "y_m", "z_m")
    UNIT: ClassVar[str] = "m"
    METRES_PER_UNIT: ClassVar[float] = 1.0

    @property
    def size(self) -> int:
        """Number of points."""
        return math.prod(self.shape)

    @property
    @abstractmethod
    def points(self) -> Float[np.ndarray, "point 3"]:
        """The position of each value of a flattened map."""

    @property
    @abstractmethod
    def step(self) -> float:
        """The largest distance in m between neighbouring points."""

    @property
    @abstractmethod
    def spans(self) -> Float[np.ndarray, "2"]:
        """The extent in m along each tangent; zero where there is none."""

    @property
    @abstractmethod
    def probes(self) -> Float[np.ndarray, "probe 3"]:
        """A few points that stand for all: the centre first, then the corners or the like."""

    @property
    @abstractmethod
    def extremes(self) -> Float[np.ndarray, "point 3"]:
        """Points that reach as far in every direction as the space does."""

    @property
    def has_depth(self) -> bool:
        """Whether it is a volume, within which the fit finds distances too."""
        return False

    @abstractmethod
    def with_step(self, step: float, depth_step: float | None = None) -> Self:
        """The same space with points at most `step` m apart; in depth too if that step is given."""

    @abstractmethod
    def size_with_step(self, step: float, depth_step: float | None = None) -> float:
        """About how many points `with_step` would give, without making them."""

    @abstractmethod
    def seen_from(self, centroid: Float[np.ndarray, "3"]) -> Self:
        """The same space with the centroid of an array as origin."""

    def exposed_to(self, mics: Float[np.ndarray, "mic 3"]) -> Self:
        """Without the parts that it hides from all these microphones, as a body does its back."""
        return self

    def for_fit(self, radius: float) -> Self:
        """Where the gridless fit may put a source, for an array of this radius at the origin."""
        return self

    @abstractmethod
    def coordinates(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        """What `LABELS` name. Regions and pictures are drawn in the first two."""

    @property
    @abstractmethod
    def picture(self) -> tuple[Float[np.ndarray, "2 2"], Float[np.ndarray, "2"]]:
        """The lowest and highest of the first two `coordinates`, and the size of a cell in them."""

    @abstractmethod
    def frames(self, points: np.ndarray) -> Float[np.ndarray, "point 3 3"]:
        """Orthonormal rows at or beside each point: the two tangents, then the depth axis."""

    @abstractmethod
    def depth_limits(self, points: np.ndarray) -> Float[np.ndarray, "point 2"]:
        """The least and the most that a position in the space has along each depth axis."""

    @abstractmethod
    def overhang(self, points: np.ndarray) -> Float[np.ndarray, "point 2"]:
        """How far in m each point lies beyond the edge along each tangent; negative within it."""

    @abstractmethod
    def nearest(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        """Each point, moved into the space."""

    @abstractmethod
    def nearest_cell(self, points: np.ndarray) -> Int[np.ndarray, " point"]:
        """The index into `points` of the one nearest to each of these."""

    @abstractmethod
    def highest_around(self, values: np.ndarray) -> np.ndarray:
        """For each value of a map, the largest among it and its neighbours."""

    @abstractmethod
    def sheet(self, depth: float | None = None) -> Lattice:
        """A lattice of two axes that covers the space once `draped`; of a volume, at this depth."""

    def draped(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        """The points of a `sheet`, laid on the space."""
        return points

    def depths(self, points: np.ndarray) -> Float[np.ndarray, " point"]:
        """Each point's component along its depth axis."""
        return np.vecdot(self.frames(points)[:, 2], points)

    def contains(
        self, points: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> Bool[np.ndarray, " point"]:
        """Which points lie within `margin` m of the edges, at whatever depth."""
        return np.all(self.overhang(points) <= margin, axis=1)

    def in_view(
        self, points: np.ndarray, radius: float, margin: np.ndarray | float = 0.0
    ) -> Bool[np.ndarray, " point"]:
        """Those that it `contains`, but none behind an array of this radius at the origin."""
        depth = self.depths(points)
        behind = depth * np.clip(depth, *self.depth_limits(points).T) < -((radius / 4) ** 2)
        return self.contains(points, margin) & ~behind

    def along_sight(self, points: np.ndarray, radius: float) -> Float[np.ndarray, "point 3"]:
        """Each point moved to the space's depth along its line of sight from the origin.

        Level with an array of this `radius`, no line of sight leads there, so it moves straight.
        """
        axis, depth = self.frames(points)[:, 2], self.depths(points)
        target = np.clip(depth, *self.depth_limits(points).T)
        in_sight = target * depth > (radius / 4) ** 2
        moved = points * np.where(in_sight, target / np.where(in_sight, depth, 1), 1)[:, None]
        return moved + axis * (target - np.vecdot(axis, moved))[:, None]
