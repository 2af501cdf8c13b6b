"""The surface of a body, as a triangle mesh."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.lattice import Lattice
from acjax.spaces.mesh import COMPASS, Mesh, Spread, clean_triangles, unit
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

# Spreading points takes about 2 kB for each.
MOST_POINTS = 1_500_000
_DEFAULT_STEPS = 40
# What so many microphones, far apart, cannot see, those between them hardly can.
_MOST_EYES = 9
# A mesh is in front of the array if all of it lies within this angle of one direction.
_WIDEST_VIEW = np.radians(75)
# Two normals within this angle count as facing the same way.
_FACING = np.cos(np.radians(30))
# A plate this near to a plane through the array, as a share of its length, is seen edge on.
_LEVEL = 0.02
# A line of sight that runs this many times farther to the surface than the shortest way grazes it.
_GRAZING = 5


def _frames(normals: np.ndarray) -> np.ndarray:
    """Two tangents and each normal; the first is the first of x, y and z that lies well across."""
    second = unit(np.cross(normals, np.eye(3)[(abs(normals) > 0.7).argmin(axis=1)]))
    return np.stack([np.cross(second, normals), second, normals], axis=1)


class Surface(Space):
    """A triangle mesh on which the sources lie, open or closed, in one piece or several.

    Its maps have one axis, along `points`. `locate` and `analyse` search only the parts that the
    mesh does not hide from the microphones. Its `coordinates` are x, y and z, with the axis last
    along which most of it shows.

    Args:
        vertices: Positions in m with shape (n, 3), in the frame of the microphones.
        faces: The indices of each triangle's three vertices, in either order.
        step: Between its `points`, in m; by default a fortieth of its length.
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike, step: float | None = None) -> None:
        self._mesh, self._origin = Mesh(clean_triangles(vertices, faces)), np.zeros(3)
        self._step = self._checked(self.spans.max() / _DEFAULT_STEPS if step is None else step)

    def _changed(self, **fields: object) -> Self:
        """A copy without what was cached. The mesh stays in the user's frame, so it is shared."""
        changed = object.__new__(type(self))
        vars(changed).update({name: vars(self)[name] for name in ("_mesh", "_origin", "_step")})
        vars(changed).update(fields)
        return changed

    def _checked(self, step: float) -> float:
        if not step > 0 or self.size_with_step(step) > MOST_POINTS:
            raise InputError(
                f"A mesh of {self._mesh.areas.sum():.3g} m² cannot have points {step:g} m apart; "
                f"the limit is {MOST_POINTS:,} points. Use a wider spacing or a smaller mesh."
            )
        return float(min(step, self.spans.max()))

    @property
    def _spread(self) -> Spread:
        return self._mesh.spread(self._step)

    @cached_property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (len(self.points),)

    @cached_property
    def points(self) -> np.ndarray:
        return self._spread.points - self._origin

    @property
    def triangles(self) -> np.ndarray:
        """The corners of each face in m, with shape (face, 3, 3)."""
        return self._mesh.triangles - self._origin

    @property
    def step(self) -> float:
        return self._step

    @property
    def spans(self) -> np.ndarray:
        return self._mesh.outline.spans

    @cached_property
    def extremes(self) -> np.ndarray:
        return self._mesh.outline.extremes - self._origin

    @cached_property
    def probes(self) -> np.ndarray:
        mesh, outline = self._mesh, self._mesh.outline
        middle = outline.centre - self._origin
        few = np.flatnonzero(mesh.exposed)[:: len(mesh.samples) // 500 + 1]
        places, normals = self._feet(
            np.vstack([self.draped(middle[None]), mesh.samples[few] - self._origin])
        )
        # The beam is measured at the centre, so that must face the array: on a flank it is smeared.
        facing = np.minimum(np.vecdot(normals, unit(places)), _FACING)
        centre = places[
            np.argmax(facing - np.linalg.norm(places - places[0], axis=1) / self.spans.max() / 2)
        ]
        return np.vstack([centre, outline.corners - self._origin])

    def with_step(self, step: float, depth_step: float | None = None) -> Self:
        return self._changed(_step=self._checked(step))

    def size_with_step(self, step: float, depth_step: float | None = None) -> float:
        # A slanting surface runs through more cubes than a level one, and a thin strip too.
        return 1.4 * self._mesh.areas.sum() / step**2 + self.spans.sum() / step + 1

    def seen_from(self, centroid: np.ndarray) -> Self:
        return self._changed(_origin=self._origin + centroid)

    def exposed_to(self, mics: np.ndarray) -> Self:
        eyes = mics[[np.linalg.norm(mics - mics.mean(axis=0), axis=1).argmin()]]
        while len(eyes) < min(_MOST_EYES, len(mics)):
            gaps = np.linalg.norm(mics[:, None] - eyes, axis=2).min(axis=1)
            eyes = np.vstack([eyes, mics[gaps.argmax()]])
        return self._changed(_mesh=self._mesh.seen_by(*map(tuple, eyes + self._origin)))

    @cached_property
    def _order(self) -> list[int]:
        shown = self._mesh.areas @ abs(self._mesh.normals)
        last = int(np.flatnonzero(shown > 0.99 * shown.max())[-1])
        return [*(axis for axis in range(3) if axis != last), last]

    @property
    def LABELS(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(Space.LABELS[axis] for axis in self._order)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return points[:, self._order]

    @property
    def picture(self) -> tuple[np.ndarray, np.ndarray]:
        drawn = self.coordinates(self.extremes)[:, :2]
        bounds = np.transpose([drawn.min(axis=0), drawn.max(axis=0)])
        lengths = np.ptp(bounds, axis=1)
        return bounds, np.where(
            lengths > 0, lengths / np.ceil(lengths / self.step).clip(1), self.step
        )

    def _feet(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest points of the mesh, and the normals there that point away from the origin."""
        feet, faces = self._mesh.nearest(points + self._origin)
        feet, normals = feet - self._origin, self._mesh.normals[faces]
        return feet, np.where(np.vecdot(normals, feet)[:, None] < 0, -normals, normals)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return self._feet(points)[0]

    def frames(self, points: np.ndarray) -> np.ndarray:
        return _frames(self._feet(points)[1])

    def depth_limits(self, points: np.ndarray) -> np.ndarray:
        return np.repeat(np.vecdot(*self._feet(points))[:, None], 2, axis=1)

    def overhang(self, points: np.ndarray) -> np.ndarray:
        """A point is within the edge if it lies on the mesh, or its line of sight meets that."""
        feet = self.nearest(points)
        gaps = np.linalg.norm(points - feet, axis=1)
        # The tolerance is that of positions in single precision.
        beside = gaps > 1e-6 * (1 + np.linalg.norm(points, axis=1))
        beside[beside] = np.isinf(self._ranges(points[beside], 0.0))
        to_rim = np.minimum(self._mesh.rim.query(feet + self._origin)[0], self.spans.max())
        return np.repeat(np.where(beside, gaps, -to_rim)[:, None], 2, axis=1)

    def nearest_cell(self, points: np.ndarray) -> np.ndarray:
        return self._spread.tree.query(points + self._origin)[1]

    @cached_property
    def _neighbours(self) -> np.ndarray:
        """A ring of points around each, as wide as the gaps of the spread; padded with `size`."""
        points, tree = self._spread
        return tree.query(points, range(1, 14), distance_upper_bound=1.8 * self.step)[1]

    def highest_around(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, values.min())[self._neighbours].max(axis=1)

    def sheet(self, depth: float | None = None) -> Lattice:
        """A plane across the line of sight; for a mesh around the array, directions."""
        return self._sheet

    @cached_property
    def _level(self) -> np.ndarray | None:
        """The normal of a plate that is level with the origin, which no line of sight meets."""
        corners = self._mesh.vertices - self._origin
        normal = np.linalg.eigh(corners.T @ corners)[1][:, 0]
        thin = abs(corners @ normal).max() < _LEVEL * self.spans.max()
        parallel = np.average(abs(self._mesh.normals @ normal), weights=self._mesh.areas) > _FACING
        return normal if thin and parallel else None

    @cached_property
    def _sheet(self) -> Lattice:
        corners = self._mesh.vertices - self._origin
        if self._level is not None:
            return self._plane(corners - np.outer(corners @ self._level, self._level), self._level)
        directions = unit(corners)
        axes = unit(np.vstack([self._mesh.outline.centre - self._origin, COMPASS]))
        cosines = [(directions @ axis).min() for axis in axes]
        if max(cosines) > np.cos(_WIDEST_VIEW):
            depths = corners @ (axis := axes[np.argmax(cosines)])
            return self._plane(corners * depths.min() / depths[:, None], axis)
        offsets = self._mesh.samples - self._origin
        elevations = angles_deg(np.vstack([offsets, corners]))[:, 1]
        low, high = np.clip([elevations.min() - 1, elevations.max() + 1], -90, 90)
        reach = np.median(np.linalg.norm(offsets, axis=1))
        return Directions().within(np.array([[-180, 180], [low, high], [reach, reach]]), (72, 37))

    def _plane(self, points: np.ndarray, normal: np.ndarray) -> Plane:
        """A rectangle around points of one plane, with a margin in case they lie on a line."""
        frame = _frames(normal[None])[0]
        local, margin = points @ frame.T, self._mesh.spacing * np.array([1, 1, 0])
        low, high = local.min(axis=0) - margin, local.max(axis=0) + margin
        first_end, second_end = low + np.diag(high - low)[:2]
        return Plane(low @ frame, first_end @ frame, second_end @ frame)

    def _ranges(self, points: np.ndarray, wanted: np.ndarray | float) -> np.ndarray:
        return self._mesh.sight(*self._origin).ranges(points, np.broadcast_to(wanted, len(points)))

    def _at(self, points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """The points at these ranges; one whose line of sight misses goes level with the mesh."""
        missed = np.isinf(ranges)
        if missed.any():
            ranges[missed] = self._mesh.sight(*self._origin).ranges_beside(points[missed])
        return unit(points) * ranges[:, None]

    def draped(self, points: np.ndarray) -> np.ndarray:
        if self._level is not None:
            return points + np.outer((self.nearest(points) - points) @ self._level, self._level)
        return self._at(points, self._ranges(points, 0.0))

    def along_sight(self, points: np.ndarray, radius: float) -> np.ndarray:
        if self._level is not None:
            return self.draped(points)
        reach = np.linalg.norm(points, axis=1)
        moved = self._at(points, self._ranges(points, reach))
        # A point by a flank that the origin sees edge on, or not at all, moves straight on to it.
        close = np.flatnonzero(reach < 2 * np.linalg.norm(self.extremes, axis=1).max())
        feet = self.nearest(points[close])
        gaps, shifts = (
            np.linalg.norm(each - points[close], axis=1) for each in (feet, moved[close])
        )
        straight = (gaps < self._mesh.spacing) & (shifts > _GRAZING * gaps)
        moved[close[straight]] = feet[straight]
        return moved
