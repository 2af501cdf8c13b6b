"""Refraction at the thin cylindrical shear layer of a round jet."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from acjax.errors import InputError
from acjax.physics.flow import checked_mach, convected
from acjax.physics.model import Medium, number, numbers
from acjax.physics.rays import NEAREST, Rays, components, length, straight_rays
from acjax.physics.shear_layer import Crossing, axes_around, crossing, least_time, require_near
from acjax.runtime.precision import matmul
from acjax.runtime.sine import cos_sin
from acjax.runtime.tracing import as_array

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

# In radii. Rays start at least this far from the layer, which they would otherwise graze.
_GAP = 1e-3
# In radii. Outside the jet the refraction fades out over this distance.
_FADE = 0.1
# In radii along the axis. Beyond this, float32 cannot place the crossing point.
_LONGEST = 1000


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class RoundJet(Medium):
    """A cylinder of uniform flow around the sources, with the microphones in still air.

    Attributes:
        mach: Flow velocity over the speed of sound, as (x, y, z). The axis runs along it.
        point: Any point of the axis, in m.
        radius: In m.
    """

    mach: Any
    point: Any
    radius: Any
    POSITIONS = ("point",)

    @property
    def description(self) -> str:
        return f"a round jet of radius {self.radius:.3g} m at Mach {np.linalg.norm(self.mach):.3g}"

    def checked(self) -> RoundJet:
        mach = checked_mach(self.mach)
        if not mach.any():
            raise InputError("A jet's axis runs along its flow, so its mach cannot be zero.")
        radius = number("radius", self.radius, 1e-4, 1e6, " m")
        return RoundJet(mach, numbers("point", self.point, (3,)), radius)

    def _off_axis(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        axis = self.mach / np.linalg.norm(self.mach)
        return np.cross(axis, np.cross(points - self.point, axis))

    def check_array(self, array: Propagation) -> None:
        if (nearest := np.linalg.norm(self._off_axis(array.mics), axis=1).min()) <= self.radius:
            raise InputError(
                f"The microphones must lie outside the jet, whose radius is {self.radius:g} m, "
                f"but one is {nearest:.3g} m from its axis."
            )

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        require_near(array, points)
        offsets = self._off_axis(points)
        middle = offsets.mean(axis=0)
        if (offsets @ middle).min() > self.radius * np.linalg.norm(middle) + NEAREST:
            raise InputError(
                "The region lies outside the jet. Give a point of its axis, and its radius, in "
                "the frame of the microphone coordinates."
            )

    def rays(self, points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]) -> Rays:
        mach, radius = jnp.asarray(as_array(self.mach), points.dtype), self.radius
        axes = axes_around(mach)  # The axis becomes z.
        receivers = jnp.pad(mics, ((0, 1), (0, 0)))  # the centroid comes last
        p, m = components(*(matmul(each - self.point, axes) for each in (points, receivers)))
        # A point outside the jet borrows the refraction of the nearest one inside.
        outside = jnp.maximum(length(p[:2]) / (radius * (1 - _GAP)), 1)
        along = jnp.clip(p[2] - m[2][:, -1:], -_LONGEST * radius, _LONGEST * radius)
        p = [p[0] / outside, p[1] / outside, m[2][:, -1:] + along]
        path, spreading = _through_layer(p, m, radius, jnp.linalg.norm(mach))
        distance = length([m[i] - p[i] for i in range(3)])
        share = jnp.exp(-(jnp.minimum((outside - 1) / _FADE, 10) ** 2))
        delay, widening = share * (path - distance), 1 + share * (spreading / distance - 1)
        still = straight_rays(points, mics)
        return Rays(
            still.extra_path + delay[:, :-1] - delay[:, -1:],
            still.spreading * widening[:, :-1],
            still.centroid_path + delay[:, -1:],
            still.centroid_spreading * widening[:, -1:],
        )


def _through_layer(p: Any, m: Any, radius: Array, mach: Array) -> tuple[Array, Array]:
    """Path and spreading from p, in a jet along the z axis, to m."""
    # The centroid of an array around the jet lies in the flow.
    in_flow = length(m[:2]) < radius
    direct = convected([m[i] - p[i] for i in range(3)], [0 * mach, 0 * mach, mach])
    m = [jnp.where(in_flow, 2 * radius, m[0]), m[1], m[2]]
    # The search starts where the straight line crosses the layer.
    d = [m[i] - p[i] for i in range(3)]
    square, outward = d[0] ** 2 + d[1] ** 2, p[0] * d[0] + p[1] * d[1]
    room = radius**2 - p[0] ** 2 - p[1] ** 2
    share = (jnp.sqrt(outward**2 + square * room) - outward) / square
    arc = radius * jnp.arctan2(p[1] + share * d[1], p[0] + share * d[0])
    path, spreading = least_time(_ray, share * d[2], arc, p, d, radius, mach)
    return jnp.where(in_flow, direct[0], path), jnp.where(in_flow, direct[1], spreading)


def _ray(x: Array, arc: Array, p: Any, d: Any, radius: Array, mach: Array) -> Crossing:
    """The ray from p to p + d that crosses x downstream of p, and `arc` m around the jet."""
    cos, sin = cos_sin(arc / (2 * jnp.pi * radius))
    in_flow = radius - p[0] * cos - p[1] * sin
    in_air = d[0] * cos + d[1] * sin - in_flow
    offset, y = [d[2], d[1] * cos - d[0] * sin], p[0] * sin - p[1] * cos
    path, spreading, step = crossing(
        x, y, offset, in_flow, jnp.maximum(in_air, NEAREST), [mach, 0 * mach, 0 * mach], 1 / radius
    )
    # A ray that would turn back into the jet is made longer, so that the search does not take it.
    return path + 10 * jnp.maximum(-in_air, 0), spreading, step
