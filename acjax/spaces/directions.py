"""Directions, as points on a sphere so large that their waves arrive plane."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.spaces.lattice import Lattice

# In m. A wave from there bends by under a milliradian over an array of 4 m at 20 kHz.
FAR = 1e6
# The fit also lets a source be near, from one to so many array radii, or its curved wavefront
# would be read as further sources.
_FARTHEST_FITTED = 1000


def angles_deg(offsets: np.ndarray) -> np.ndarray:
    """Azimuth, from +x towards +y, and elevation, towards +z, of vectors along the last axis."""
    x, y, z = np.moveaxis(offsets, -1, 0)
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], axis=-1))


def sphere_frames(offsets: np.ndarray) -> np.ndarray:
    """Unit vectors towards higher azimuth, towards higher elevation, and outwards."""
    azimuth, elevation = np.radians(angles_deg(offsets)).T
    east = np.stack([-np.sin(azimuth), np.cos(azimuth), 0 * azimuth], axis=-1)
    outwards = _unit(azimuth, elevation)
    return np.stack([east, np.cross(outwards, east), outwards], axis=1)


def _unit(azimuth: Any, elevation: Any) -> Any:
    xp = azimuth.__array_namespace__()
    level = xp.cos(elevation)
    return xp.stack([level * xp.cos(azimuth), level * xp.sin(azimuth), xp.sin(elevation)], axis=-1)


class Directions(Lattice):
    """A range of azimuth and of elevation in degrees, with no seam at ±180° or at the poles.

    Its `points` lie `FAR` away. A whole turn of azimuth leaves out its last value, which is the
    first again.

    Args:
        azimuth_deg: First and last, from +x towards +y. (150, -150) runs through 180°.
        elevation_deg: Lowest and highest, from the x-y plane towards +z.
        shape: Number of azimuths and of elevations; by default they are 5° apart.
        centre: From where they are seen. `locate` puts the centroid of the array here.
    """

    LABELS = ("azimuth_deg", "elevation_deg", "range_m")
    UNIT, METRES_PER_UNIT = "deg", FAR * np.pi / 180

    def __init__(
        self,
        azimuth_deg: ArrayLike = (-180, 180),
        elevation_deg: ArrayLike = (-90, 90),
        shape: tuple[int, ...] | None = None,
        centre: ArrayLike = (0, 0, 0),
    ) -> None:
        azimuth, elevation = np.array(azimuth_deg, float), np.array(elevation_deg, float)
        if azimuth.shape != (2,) or not (abs(azimuth).max() <= 360 and np.ptp(azimuth) <= 360):
            raise InputError(
                "Azimuths are two values in degrees, from −360 to 360 and at most a turn apart; "
                f"got {azimuth.tolist()}."
            )
        if elevation.shape != (2,) or not -90 <= elevation[0] <= elevation[1] <= 90:
            raise InputError(
                "Elevations are two values in degrees, from −90 to 90 and the lower first; "
                f"got {elevation.tolist()}."
            )
        if azimuth[1] < azimuth[0]:
            azimuth[1] = azimuth[0] + ((azimuth[1] - azimuth[0]) % 360 or 360)
        self.centre, self.frame = np.array(centre, float), np.eye(3)
        self._bounds = np.array([azimuth, elevation, [FAR, FAR]])
        self._set_shape(shape or self._shape_for(np.radians(5) * FAR, None))

    @property
    def bounds(self) -> np.ndarray:
        return self._bounds.copy()

    @property
    def periodic(self) -> tuple[bool, ...]:
        return bool(np.ptp(self._bounds[0]) == 360), *(False for _ in self.shape[1:])

    @property
    def _poles(self) -> np.ndarray:
        """Whether the lowest and the highest elevation is a pole."""
        return abs(self._bounds[1]) == 90

    @property
    def probes(self) -> np.ndarray:
        """Every 45° or closer, since a sphere has no corners."""
        spread = self.with_step(np.radians(45) * self._bounds[2].mean()).points
        return np.vstack([super().probes[:1], np.unique(spread.round(3), axis=0)])

    @property
    def extremes(self) -> np.ndarray:
        return self.probes

    def _shape_for(self, step: float, depth_step: float | None) -> tuple[int, ...]:
        azimuths, elevations = super()._shape_for(step, None)
        return max(azimuths - 1, 4) if np.ptp(self._bounds[0]) == 360 else azimuths, elevations

    def position(self, parameters: Any) -> Any:
        azimuth, elevation = (parameters[..., i] * (np.pi / 180) for i in range(2))
        return _unit(azimuth, elevation) @ self.frame * parameters[..., 2:] + self.centre

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        azimuth, elevation = angles_deg((points - self.centre) @ self.frame.T).T
        middle = self._bounds[0].mean()
        azimuth = (azimuth - middle + 180) % 360 + middle - 180
        return np.stack([azimuth, elevation, np.linalg.norm(points - self.centre, axis=1)], axis=1)

    def frames(self, points: np.ndarray) -> np.ndarray:
        return sphere_frames((points - self.centre) @ self.frame.T) @ self.frame

    def scales(self, points: np.ndarray) -> np.ndarray:
        _, elevation, reach = self.coordinates(points).T
        arc = np.radians(reach)
        return np.stack([arc * np.cos(np.radians(elevation)), arc, np.ones_like(arc)], axis=1)

    def overhang(self, points: np.ndarray) -> np.ndarray:
        _, elevation, reach = self.coordinates(points).T
        beyond = np.where(self._poles, -np.inf, (elevation[:, None] - self._bounds[1]) * [-1, 1])
        across = (
            np.full(len(points), -np.inf) if self.periodic[0] else super().overhang(points)[:, 0]
        )
        return np.stack([across, beyond.max(axis=1) * np.radians(reach)], axis=1)

    def along_sight(self, points: np.ndarray, radius: float) -> np.ndarray:
        reach = np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        return points * reach.clip(*self._bounds[2]) / reach

    def highest_around(self, values: np.ndarray) -> np.ndarray:
        highest = super().highest_around(values)
        for pole, ring in np.array([[0, 1], [-1, -2]])[self._poles & (self.shape[1] > 1)]:
            # A pole's values all stand for one point, a neighbour of the whole ring around it.
            highest[:, ring] = np.maximum(highest[:, ring], values[:, pole].max())
            highest[:, pole] = highest[:, pole].max()
        return highest

    def within(self, bounds: np.ndarray, shape: tuple[int, ...]) -> Self:
        changed = self._changed(_bounds=np.array(bounds, float))
        changed._set_shape(shape)
        return changed

    def seen_from(self, centroid: np.ndarray) -> Self:
        return self._changed(centre=np.zeros(3))

    def for_fit(self, radius: float) -> Self:
        ranges = radius, _FARTHEST_FITTED * radius
        return self.within(np.vstack([self._bounds[:2], ranges]), self.shape)

    def turned(self, frame: np.ndarray, widest_azimuth_deg: float) -> Self:
        """All elevations, and azimuths up to so many degrees, about the rows of another `frame`."""
        bounds = np.array([[-widest_azimuth_deg, widest_azimuth_deg], [-90, 90], self._bounds[2]])
        return self._changed(frame=frame).within(bounds, (4, 3))
