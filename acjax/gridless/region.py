"""The array and the region searched, and how finely a wavelength needs that region sampled."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.grids import Grid
from acjax.physics.propagation import Flow

# RMS phase change over the array, in radians, between points one beam width apart.
BEAM = 1.6
_SCAN_STEP = 0.8
_MOST_DIRECTIONS = 320  # along each axis
_MOST_PLANES = 24


class Region(NamedTuple):
    """Host arrays in float64, with the origin at the centroid of the array.

    Attributes:
        mics: Microphone positions in m.
        bounds: Lowest and highest x, y and z of the region.
        flow: Wind-tunnel flow, if any.
    """

    mics: Float[np.ndarray, "mic 3"]
    bounds: Float[np.ndarray, "3 2"]
    flow: Flow | None

    @property
    def is_plane(self) -> bool:
        return bool(self.bounds[2, 0] == self.bounds[2, 1])

    @property
    def array_radius(self) -> float:
        return float(np.linalg.norm(self.mics, axis=-1).max())

    def contains(
        self, points: np.ndarray, margin: np.ndarray | float = 0.0
    ) -> Bool[np.ndarray, " n"]:
        """Whether each point lies within `margin` of the region's range of x and of y."""
        low, high = self.bounds[:2].T
        return np.all((points[:, :2] >= low - margin) & (points[:, :2] <= high + margin), axis=-1)

    def phase_slopes(
        self, points: np.ndarray, inverse_wavelength: float
    ) -> Float[np.ndarray, "n 3"]:
        """RMS phase change over the array, in radians per m that a point moves along each axis."""
        offset = points[:, None] - self.mics
        direction = offset / np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1e-9)
        return 2 * np.pi * inverse_wavelength * direction.std(axis=1)

    def phase_span(self, z: float, inverse_wavelength: float) -> Float[np.ndarray, "2"]:
        """Width of the region along x and y, times its steepest phase slope in the plane `z`."""
        x, y = (np.append(np.linspace(a, b, 5), np.clip(0, a, b)) for a, b in self.bounds[:2])
        probes = np.stack(np.broadcast_arrays(x[:, None], y, z), axis=-1).reshape(-1, 3)
        slopes = self.phase_slopes(probes, inverse_wavelength)[:, :2].max(axis=0)
        return slopes * np.diff(self.bounds[:2])[:, 0]

    def plane(self, z: float, counts: np.ndarray) -> Grid:
        """A grid over the region in the plane `z`, with one point along an axis of no width."""
        counts = np.where(np.diff(self.bounds[:2])[:, 0] > 0, counts, 1)
        return Grid(self.bounds[0], self.bounds[1], z, tuple(int(count) for count in counts))

    def depths(self, inverse_wavelength: float) -> Float[np.ndarray, " plane"]:
        """Values of z, close enough that a source between two of them is in focus on one."""
        if self.is_plane:
            return self.bounds[2, :1]
        # Wavefront curvature goes as 1 / z far away and stays finite up close, as this angle does.
        angles = np.arctan2(self.bounds[2], self.array_radius)
        curvature = np.std(np.sum(self.mics**2, axis=-1)) / (2 * self.array_radius)
        depth = max(np.std(self.mics[:, 2]) / 4, curvature)
        count = math.ceil(2 * np.pi * inverse_wavelength * depth * (angles[1] - angles[0])) + 1
        edges = np.linspace(angles[0], angles[1], min(count, _MOST_PLANES) + 1)
        return self.array_radius * np.tan((edges[1:] + edges[:-1]) / 2)

    def highest_lobe(self, inverse_wavelength: float) -> float:
        """The largest far-field response, of 1, to a direction outside the main lobe."""
        phases = 2 * np.pi * inverse_wavelength * self.mics[:, :2].T
        span = 4 * phases.std(axis=1)
        counts = np.clip(np.ceil(span / _SCAN_STEP), 2, 2 * _MOST_DIRECTIONS).astype(int)
        u, v = (np.linspace(-2, 2, count)[:, None] for count in counts)
        response = np.abs(np.exp(1j * u * phases[0]) @ np.exp(1j * v * phases[1]).T) ** 2
        beside = (np.hypot(u * span[0], v.T * span[1]) > 4 * BEAM) & (np.hypot(u, v.T) < 2)
        return float(response.max(initial=0, where=beside)) / len(self.mics) ** 2

    def inside_points(self, inverse_wavelength: float) -> Float[np.ndarray, "point 3"]:
        """Points of the region, one within a fraction of a beam of any source in it."""
        planes = []
        for z in self.depths(inverse_wavelength):
            counts = np.ceil(self.phase_span(z, inverse_wavelength) / _SCAN_STEP) + 1
            planes.append(self.plane(z, np.clip(counts, 20, 512)).points)
        return np.concatenate(planes)

    def outside_points(self, inverse_wavelength: float) -> Float[np.ndarray, "point 3"]:
        """Points in all other directions on the region's side of the array."""
        z = float(np.median(self.depths(inverse_wavelength)))
        span = 4 * np.pi * inverse_wavelength * self.mics[:, :2].std(axis=0)
        counts = np.clip(np.ceil(span / _SCAN_STEP), 16, _MOST_DIRECTIONS).astype(int)
        u, v = np.meshgrid(*(np.linspace(-1, 1, count) for count in counts), indexing="ij")
        visible = u**2 + v**2 < 1
        u, v = u[visible], v[visible]
        w = np.sqrt(1 - u**2 - v**2)
        farthest = 3 * max(abs(z), self.array_radius)
        reach = np.clip(abs(z) / w, self.array_radius / 2, farthest)
        points = reach[:, None] * np.stack([u, v, math.copysign(1, z) * w], axis=-1)
        return points[~self.contains(points)]
