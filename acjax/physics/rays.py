"""The direct ray from a monopole to each microphone, for the time factor exp(+jωt).

Positions have the centroid of the array as origin, since a source's power is defined there. Nothing
here depends on frequency, so it is computed once for a set of points and serves every bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

from acjax.runtime.sine import cos_sin

# Distances never fall below this, in m, so that a point on a microphone stays finite.
NEAREST = 1e-6

# x, y and z as separate arrays, which XLA vectorises better than a last axis of three.
Vector = Sequence[Array]


class Rays(NamedTuple):
    """From each point to each microphone, and to the centroid.

    A path is a travel time times the speed of sound. A spreading distance is the one at which the
    monopole would be as loud in still air. In still air both are the plain distance.

    Attributes:
        extra_path: To each microphone, less that to the centroid, in m.
        spreading: To each microphone, in m.
        centroid_path: In m.
        centroid_spreading: In m.
    """

    extra_path: Float[Array, "point mic"]
    spreading: Float[Array, "point mic"]
    centroid_path: Float[Array, "point 1"]
    centroid_spreading: Float[Array, "point 1"]


class Paths(NamedTuple):
    """How each microphone hears each point directly, relative to how the centroid does.

    Attributes:
        points: In m.
        extra_path: Extra travel time, times the speed of sound, in m.
        gain: Ratio of pressure amplitudes.
    """

    points: Float[Array, "point 3"]
    extra_path: Float[Array, "point mic"]
    gain: Float[Array, "point mic"]

    def turned(self) -> "Paths":
        """The same with the axes of each field swapped."""
        return Paths(*(field.T for field in self))


def dot(a: Vector, b: Vector) -> Array:
    """a · b."""
    return sum((u * v for u, v in zip(a[1:], b[1:], strict=True)), a[0] * b[0])


def length(d: Vector) -> Array:
    """|d|, but never less than `NEAREST`."""
    return jnp.sqrt(dot(d, d) + NEAREST**2)


def components(
    points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]
) -> tuple[Vector, Vector]:
    """Both as vectors that broadcast to the shape (point, mic)."""
    return list(points.T[:, :, None]), list(mics.T[:, None, :])


def straight_rays(points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]) -> Rays:
    """The rays in still air."""
    p, m = components(points, mics)
    r, r0 = length([p[i] - m[i] for i in range(3)]), length(p)
    # Equal to r − r₀, without the float32 cancellation at long range.
    extra_path = dot(m, [m[i] - 2 * p[i] for i in range(3)]) / (r + r0)
    return Rays(extra_path, r, r0, r0)


def phasor(
    gain: Array | float, extra_path: Array, inverse_wavelength: ScalarLike
) -> tuple[Array, Array]:
    """Real and imaginary part of gain · exp(−jk · extra_path), given f / c in 1/m."""
    cos, sin = cos_sin(extra_path * inverse_wavelength)
    return gain * cos, -gain * sin
