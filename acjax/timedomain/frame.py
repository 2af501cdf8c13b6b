"""A region that may move, as an array hears it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.physics.motion import Motion, Pose, moving_rays

_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Frame:
    """The motion of a region, and the array that listens to it.

    Attributes:
        motion: Of the region.
        outline: Points of the region in m, in its own frame, that reach as far as it does.
        mics: Microphone positions in m.
        speed_of_sound: In m/s.
    """

    motion: Motion
    outline: Float[np.ndarray, "point 3"]
    mics: Float[np.ndarray, "mic 3"]
    speed_of_sound: float

    @cached_property
    def middle(self) -> Float[np.ndarray, "3"]:
        """The point of the region by whose clock its spans of time are given."""
        return (self.outline.min(axis=0) + self.outline.max(axis=0)) / 2

    @cached_property
    def centroid(self) -> Float[np.ndarray, "3"]:
        """Of the microphones."""
        return self.mics.mean(axis=0)

    @cached_property
    def centred_mics(self) -> Float[np.ndarray, "mic 3"]:
        """The microphones about their centroid, as the kernels take them."""
        return (self.mics - self.centroid).astype(np.float32)

    def pose(self, times: ArrayLike) -> Pose:
        """With the centroid as origin, and the speed of sound as the unit of velocity."""
        rotation, shift, spin, velocity = self.motion.pose(times)
        speed = self.speed_of_sound
        return Pose(rotation, shift - self.centroid, spin / speed, velocity / speed)

    def rays(self, points: ArrayLike, times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """`moving_rays` for these emission times, with shape (point, time, mic)."""
        position, mach = self.pose(times).carry(points)
        return moving_rays(position[..., None], mach[..., None], (self.mics - self.centroid).T)

    def arrivals(self, time: float) -> tuple[float, float]:
        """The first and last time at which a microphone hears what the region sends at a time."""
        delays = self.rays(self.outline, [time])[0] / self.speed_of_sound
        return time + delays.min(), time + delays.max()

    def heard(self, times: ArrayLike) -> Float[np.ndarray, " time"]:
        """When the centroid hears what the `middle` sends at these times."""
        position, _ = self.pose(times).carry(self.middle)
        return np.ravel(times) + np.linalg.norm(position[:, 0], axis=0) / self.speed_of_sound

    def sent(self, times: ArrayLike) -> Float[np.ndarray, " time"]:
        """The inverse of `heard`."""
        return self.motion.emission_times(self.middle, self.centroid, times, self.speed_of_sound)


def scattered(start: float, stop: float, count: int) -> Float[np.ndarray, " time"]:
    """A time in each of `count` equal parts of a span, so uneven that no rotor keeps in step."""
    part = np.arange(count)
    return start + (stop - start) * (part + (0.5 + _GOLDEN * part**2) % 1) / count
