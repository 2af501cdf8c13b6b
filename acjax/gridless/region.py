"""The array and the space searched, and how finely a wavelength needs that space sampled."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.physics import response
from acjax.physics.propagation import Propagation
from acjax.physics.response import MAIN_LOBE
from acjax.physics.surroundings import AllDirections
from acjax.physics.symmetry import array_shape
from acjax.spaces.directions import Directions
from acjax.spaces.lattice import Lattice
from acjax.spaces.space import Space

_SCAN_STEP = MAIN_LOBE / 2
_DIRECTIONS = 16, 320  # the fewest and the most along each axis
_POINTS = 20, 512  # the same within the space
_MOST_DEPTHS = 24


class SearchRegion(NamedTuple):
    """Host arrays in float64, with the origin at the centroid of the array.

    Attributes:
        array: The microphones and the air.
        space: Where sources may lie.
        sharpness: See `response.sharpness`.
    """

    array: Propagation
    space: Space
    sharpness: float

    @property
    def mics(self) -> Float[np.ndarray, "mic 3"]:
        return self.array.mics

    def reach(self, points: np.ndarray) -> Float[np.ndarray, " point"]:
        """Distance from the centroid, or the array's radius if that is more."""
        return np.maximum(np.linalg.norm(points, axis=-1), self.array.radius)

    def placed(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        """Each point moved along its line of sight to the depth of the space."""
        return self.space.along_sight(points, self.array.radius)

    def contains(
        self, points: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> Bool[np.ndarray, " point"]:
        """Which points lie within `margin` of the space's edges, and not behind the array."""
        return self.space.in_view(points, self.array.radius, margin)

    def sees(
        self, points: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> Bool[np.ndarray, " point"]:
        """Which points are seen within the space, at whatever depth."""
        return self.contains(self.placed(points), margin) & self.contains(points, np.inf)

    def phase_slopes(
        self, points: np.ndarray, inverse_wavelength: float, space: Space | None = None
    ) -> Float[np.ndarray, "point 3"]:
        """`response.phase_slopes` along the frames of the space, or of another."""
        frames = (space or self.space).frames(points)
        return self.sharpness * response.phase_slopes(self.mics, points, frames, inverse_wavelength)

    def beam_widths(
        self, points: np.ndarray, inverse_wavelength: float
    ) -> Float[np.ndarray, "n 2"]:
        """Estimated width in m of the main lobe along both tangents, at most the `reach`."""
        slopes = self.phase_slopes(points, inverse_wavelength)[:, :2]
        return MAIN_LOBE / np.maximum(slopes, MAIN_LOBE / self.reach(points)[:, None])

    def beams_from(
        self, place: np.ndarray, points: np.ndarray, inverse_wavelength: float
    ) -> Float[np.ndarray, " point"]:
        """How many beam widths lie between the directions of `place` and of each point."""
        reach = self.reach(place[None])
        offset = points * (reach / self.reach(points))[:, None] - place
        if isinstance(self.space, Directions):
            # Slopes at `place` say nothing of the far side of the sphere; plane waves do.
            spread = np.sqrt(abs(np.vecdot(offset, offset @ np.cov(self.mics.T, ddof=0))))
            return self.sharpness * 2 * np.pi * inverse_wavelength * spread / reach / MAIN_LOBE
        slopes = self.phase_slopes(place[None], inverse_wavelength)
        turned = offset @ self.space.frames(place[None])[0].T
        return np.linalg.norm(turned * slopes, axis=-1) / MAIN_LOBE

    def phase_span(self, sheet: Lattice, inverse_wavelength: float) -> Float[np.ndarray, "2"]:
        """The length of a sheet along each axis, times the steepest phase slope there."""
        foot = sheet.coordinates(np.zeros((1, 3)))[0].clip(*sheet.bounds.T)
        u, v = (
            np.append(np.linspace(a, b, 5), c)
            for (a, b), c in zip(sheet.bounds[:2], foot, strict=False)
        )
        parameters = np.stack(np.broadcast_arrays(u[:, None], v, foot[2]), axis=-1).reshape(-1, 3)
        probes = sheet.position(parameters)
        slopes = self.phase_slopes(probes, inverse_wavelength, sheet) * sheet.scales(probes)
        return (slopes.max(axis=0) * np.ptp(sheet.bounds, axis=1))[:2]

    def sheets(self, inverse_wavelength: float) -> list[Lattice]:
        """Sheets of the space, so close that a source between two of them is in focus on one."""
        space, radius = self.space, self.array.radius
        if not (isinstance(space, Lattice) and space.has_depth):
            return [space.sheet()]
        # Like wavefront curvature, this angle goes as 1 / depth far away and stays finite up close.
        angles = np.arctan2(space.bounds[2], radius)
        frames = space.frames(space.probes)
        across = np.sum((self.mics @ frames[:, :2].mT) ** 2, axis=-1)
        thickness = np.std(self.mics @ frames[:, 2].T, axis=0)
        bend = max(thickness.max() / 4, np.std(across, axis=1).max() / (2 * radius))
        count = math.ceil(2 * np.pi * inverse_wavelength * bend * (angles[1] - angles[0])) + 1
        edges = np.linspace(angles[0], angles[1], min(count, _MOST_DEPTHS) + 1)
        return [space.sheet(radius * np.tan(angle)) for angle in (edges[1:] + edges[:-1]) / 2]

    def highest_lobe(self, inverse_wavelength: float) -> float:
        """The largest far-field response, of 1, to a direction outside the main lobe.

        Only a flat array in a free field has so simple a pattern. For any other, this is 1.
        """
        shape = array_shape(self.mics)
        if shape.dimensions == 3 or self.array.effects:
            return 1.0
        phases = 2 * np.pi * inverse_wavelength * shape.axes[:2] @ self.mics.T
        span = 4 * phases.std(axis=1)
        counts = np.clip(np.ceil(span / _SCAN_STEP), 2, 2 * _DIRECTIONS[1]).astype(int)
        u, v = (np.linspace(-2, 2, count)[:, None] for count in counts)
        pattern = np.abs(np.exp(1j * u * phases[0]) @ np.exp(1j * v * phases[1]).T) ** 2
        beside = (np.hypot(u * span[0], v.T * span[1]) > 4 * MAIN_LOBE) & (np.hypot(u, v.T) < 2)
        return float(pattern.max(initial=0, where=beside)) / len(self.mics) ** 2

    def inside_points(self, inverse_wavelength: float) -> Float[np.ndarray, "point 3"]:
        """Points of the space, one within a fraction of a beam of any source in it."""
        if not isinstance(space := self.space, Lattice):
            steepest = self.phase_slopes(space.probes, inverse_wavelength).max()
            spacing = np.clip(
                _SCAN_STEP / steepest, *(space.spans.max() / n for n in _POINTS[::-1])
            )
            return space.with_step(spacing).points
        points = []
        for sheet in self.sheets(inverse_wavelength):
            counts = np.ceil(self.phase_span(sheet, inverse_wavelength) / _SCAN_STEP) + 1
            counts = np.where(sheet.spans > 0, np.clip(counts, *_POINTS), 1).astype(int)
            points.append(sheet.within(sheet.bounds, tuple(counts)).points)
        return np.concatenate(points)

    def outside_points(self, inverse_wavelength: float) -> Float[np.ndarray, "point 3"]:
        """Points in all other directions."""
        sheets = self.sheets(inverse_wavelength)
        middle = sheets[len(sheets) // 2] if self.space.has_depth else self.space
        points = AllDirections(
            self.array, middle, inverse_wavelength, _SCAN_STEP, _DIRECTIONS
        ).points
        return points[~self.contains(points)]


def search_region(array: Propagation, space: Space, inverse_wavelength: float) -> SearchRegion:
    """For a `space` with the centroid as origin, at the highest f / c of a band."""
    probes = space.probes
    sharpness = response.sharpness(array, probes, space.frames(probes), inverse_wavelength)
    return SearchRegion(array, space.for_fit(array.radius), sharpness)
