"""A rigid frame that travels or turns, and the sound of a monopole that it carries.

A monopole that gives s(τ) at 1 m when at rest is heard at the time τ + r / c as
s(τ) / (r (1 − M_r)²). The distance r, and the Mach number M_r towards the microphone, are those at
the emission time τ (Morse and Ingard, Theoretical Acoustics, 1968, section 11.2; its far field).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from acjax.errors import InputError
from acjax.physics.model import numbers, unit_vectors
from acjax.physics.rays import NEAREST

# The amplification grows without bound towards Mach 1. Here it is 40 dB.
MAX_MACH = 0.9
_NEWTON_STEPS = 12


class Pose(NamedTuple):
    """Where a frame is at some times. A point p of it lies at rotation @ p + shift.

    `spin` and `velocity` are the rates of change of those two.
    """

    rotation: Float[np.ndarray, "time 3 3"]
    shift: Float[np.ndarray, "time 3"]
    spin: Float[np.ndarray, "time 3 3"]
    velocity: Float[np.ndarray, "time 3"]

    def carry(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Positions and velocities of points of the frame, each with shape (3, point, time)."""
        columns = np.reshape(points, (-1, 3)).T
        positions = self.rotation @ columns + self.shift[..., None]
        velocities = self.spin @ columns + self.velocity[..., None]
        return positions.transpose(1, 2, 0), velocities.transpose(1, 2, 0)


@dataclass(frozen=True, eq=False)
class Motion:
    """How a frame moves among the microphones. `Motion()` is at rest.

    Attributes:
        path: The position in m of its origin by time in s, if it travels.
        angle: Its angle in radians by time, if it turns.
        hub: A point of the axis about which it turns.
        axis: The axis, as a unit vector. Seen from its tip, a growing angle is anticlockwise.
        span: The times between which the motion is known. Outside, it goes on steadily.
    """

    path: CubicSpline | None = None
    angle: CubicSpline | None = None
    hub: np.ndarray = field(default_factory=lambda: np.zeros(3))
    axis: np.ndarray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    span: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def along(cls, table: ArrayLike) -> Self:
        """A frame that keeps its axes, and whose origin follows rows of time, x, y and z."""
        rows = numbers("A trajectory", table, (-1, 4))
        if len(rows) < 2 or (np.diff(rows[:, 0]) <= 0).any():
            raise InputError("A trajectory needs two or more rows, with times that rise.")
        return cls(CubicSpline(rows[:, 0], rows[:, 1:]), span=(rows[0, 0], rows[-1, 0]))

    @classmethod
    def straight(cls, velocity: ArrayLike, passing_time: float = 0.0) -> Self:
        """A frame at a steady velocity in m/s, which is that of the microphones at one time."""
        ends = np.outer([0, 1], numbers("velocity", velocity, (3,)))
        return cls(CubicSpline([passing_time, passing_time + 1], ends))

    @classmethod
    def rotor(cls, rpm: float, hub: ArrayLike = (0, 0, 0), axis: ArrayLike = (0, 0, 1)) -> Self:
        """A frame that turns steadily, and is that of the microphones at time zero."""
        angle = CubicSpline([0, 1], [0, 2 * np.pi * rpm / 60])
        return cls(None, angle, numbers("hub", hub, (3,)), unit_vectors("axis", axis, (3,)))

    @property
    def at_rest(self) -> bool:
        """Whether it neither travels nor turns."""
        return self.path is None and self.angle is None

    def turn(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The angle in radians, and its rate of change."""
        return _continued(self.angle, times)

    def pose(self, times: ArrayLike) -> Pose:
        """The frame at these times in s."""
        times = np.ravel(times).astype(float)
        angle, rate = (each[:, None, None] for each in self.turn(times))
        cross = np.cross(np.eye(3), self.axis)
        rotation = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)
        spin = rate * cross @ rotation
        origin, velocity = (each.reshape(len(times), -1) for each in _continued(self.path, times))
        shift = origin + self.hub - rotation @ self.hub
        return Pose(rotation, shift, spin, velocity - spin @ self.hub)

    def emission_times(
        self, point: ArrayLike, listener: ArrayLike, times: ArrayLike, speed_of_sound: float
    ) -> Float[np.ndarray, " time"]:
        """When a point of the frame sent out what reaches a `listener` at these times."""
        heard = np.ravel(times).astype(float)
        sent = heard.copy()
        for _ in range(_NEWTON_STEPS):
            position, velocity = (each[:, 0] for each in self.pose(sent).carry(point))
            distance, stretch = moving_rays(position, velocity / speed_of_sound, np.ravel(listener))
            late = sent + distance / speed_of_sound - heard
            sent -= late / stretch
            if abs(late).max() < 1e-7:
                break
        return sent


def _continued(curve: CubicSpline | None, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A curve and its slope. Past its ends it goes straight on, where a cubic would swing out."""
    if curve is None:
        return np.zeros(len(times)), np.zeros(len(times))
    known = np.clip(times, curve.x[0], curve.x[-1])
    slope = curve(known, 1)
    return curve(known) + (slope.T * (times - known)).T, slope


def moving_rays(position: Any, mach: Any, mic: Sequence[Any] | Any) -> tuple[Any, Any]:
    """The distance r, and the stretch 1 − M_r: the frequency sent over the frequency heard.

    Each argument holds x, y and z along its first axis, as NumPy or JAX arrays that broadcast.
    """
    x, y, z = (mic[axis] - position[axis] for axis in range(3))
    square = x * x + y * y + z * z + NEAREST**2
    distance = square.__array_namespace__().sqrt(square)
    return distance, 1 - (x * mach[0] + y * mach[1] + z * mach[2]) / distance


def moving_gain(distance: Any, stretch: Any) -> Any:
    """The pressure heard, over that at 1 m from the same monopole at rest."""
    return 1 / (distance * stretch * stretch)
