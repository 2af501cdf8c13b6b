"""Directions as a camera in the array sees them, so that a map can lie over its picture."""

import numpy as np
from jaxtyping import Float

from acjax.spaces.directions import FAR, Directions, sphere_frames

_PIXELS_ACROSS = 80


class Camera:
    """A pinhole camera. A direction is drawn where it meets a plane at a distance of 1.

    It looks at the middle of the directions searched, with +z upwards. Where they surround the z
    axis, as before a flat array in the x-y plane, it looks along that, with +y upwards.

    Attributes:
        axes: Unit vectors to the right, upwards and ahead.
    """

    def __init__(self, space: Directions, extent: tuple[float, float, float, float]) -> None:
        self._space, self._extent = space, np.reshape(extent, (2, 2))
        low, high = space.bounds[1]
        if space.periodic[0] and (high == 90) != (low == -90):
            up, ahead = np.eye(3)[1], np.eye(3)[2] * (1 if high == 90 else -1)
        else:
            _, up, ahead = sphere_frames(space.probes[:1] - space.centre)[0]
        self.axes = np.array([np.cross(ahead, up), up, ahead])

    def positions(self, at: Float[np.ndarray, "point 2"]) -> Float[np.ndarray, "point 3"]:
        """The far points that are seen at these places of the picture."""
        rays = at @ self.axes[:2] + self.axes[2]
        return self._space.centre + FAR * rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def place(self, position: Float[np.ndarray, "3"]) -> Float[np.ndarray, "2"]:
        """Where a point is seen; far outside the picture if it lies behind the camera."""
        ray = self.axes @ (position - self._space.centre)
        return ray[:2] / ray[2] if ray[2] > 1e-6 * np.linalg.norm(ray) else np.full(2, 1e6)

    def picture(self, image: Float[np.ndarray, "azimuth elevation"]) -> Float[np.ndarray, "nx ny"]:
        """An `image_of` the directions, as the camera sees it; NaN where nothing was searched."""
        spans = np.ptp(self._extent, axis=1)
        shape = np.ceil(_PIXELS_ACROSS * spans / spans.max()).astype(int)
        at = self._extent[:, 0] + (np.indices(shape).reshape(2, -1).T + 0.5) * spans / shape
        angles = self._space.coordinates(self.positions(at))[:, :2]
        bounds, last = self._space.bounds[:2], np.array(image.shape) - 1
        # Along an angle with one value, which a line of microphones gives, that value is repeated.
        index = (angles - bounds[:, 0]) / np.maximum(np.ptp(bounds, axis=1), 1e-9) * last
        inside = ((index > -1e-6) & (index < last + 1e-6)).all(axis=1)
        index = index.clip(0, last)
        (i, j), (u, v) = index.astype(int).T, (index % 1).T
        padded = np.pad(image, (0, 1), "edge")
        below, above = ((1 - u) * padded[i, k] + u * padded[i + 1, k] for k in (j, j + 1))
        return np.where(inside, (1 - v) * below + v * above, np.nan).reshape(shape)

    @property
    def ticks(self) -> list[dict[float, str]]:
        """Round angles from straight ahead, by their places along each axis."""
        widest = np.degrees(np.arctan(self._extent.max()))
        step = next((each for each in (1, 2, 5, 10) if widest / each < 4.5), 20)
        marks = {float(np.tan(np.radians(n * step))): f"{n * step}" for n in range(-4, 5)}
        return [
            {at: text for at, text in marks.items() if low <= at <= high}
            for low, high in self._extent
        ]
