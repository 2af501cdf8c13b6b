"""From a monopole to the microphones, for the time factor exp(+jωt).

Everything is relative to the centroid of the array, where a source's power is defined. The
frequency-independent part, `paths`, is computed once for a set of points and serves every bin.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, ScalarLike

from acjax.physics.flow import convected, length, refracted
from acjax.physics.phase import cos_sin


class Flow(NamedTuple):
    """Subsonic wind-tunnel flow around the sources.

    Attributes:
        mach: Flow velocity over the speed of sound, as (x, y, z).
        shear_layer_z: z in m of a thin plane shear layer, with the flow on the sources' side and
            still air on the array's. None if the flow is uniform everywhere.
    """

    mach: Float[ArrayLike, "3"] | tuple[float, float, float]
    shear_layer_z: ScalarLike | None = None


class Paths(NamedTuple):
    """How each microphone hears each point, relative to how the centroid of the array does.

    Attributes:
        extra_path: Extra travel time, times the speed of sound, in m.
        gain: Ratio of pressure amplitudes.
    """

    extra_path: Float[Array, "point mic"]
    gain: Float[Array, "point mic"]


def travel(
    points: Float[Array, "point 3"], receivers: Float[Array, "mic 3"], flow: Flow | None = None
) -> tuple[Float[Array, "point mic"], Float[Array, "point mic"]]:
    """Travel time times the speed of sound, and spreading distance, in m; both r in still air."""
    offset = [receivers[:, i] - points[:, i, None] for i in range(3)]
    if flow is None:
        return length(offset), length(offset)
    mach = list(jnp.asarray(flow.mach, offset[0].dtype))
    if flow.shear_layer_z is None:
        return convected(offset, mach)
    in_flow, in_air = (abs(z - flow.shear_layer_z) for z in (points[:, 2:], receivers[:, 2]))
    return refracted(offset[:2], in_flow, in_air, mach)


def paths(
    points: Float[Array, "point 3"], mics: Float[Array, "mic 3"], flow: Flow | None = None
) -> Paths:
    """Delays and gains from points to microphones; in still air, r − r₀ and r₀ / r."""
    centroid = jnp.mean(mics, axis=0)
    if flow is not None:
        path, spreading = travel(points, jnp.vstack([mics, centroid]), flow)
        return Paths(path[:, :-1] - path[:, -1:], spreading[:, -1:] / spreading[:, :-1])
    p, m = (points - centroid).T[:, :, None], (mics - centroid).T[:, None, :]
    r, r0 = length([p[i] - m[i] for i in range(3)]), length(list(p))
    # Equal to r − r₀, without the float32 cancellation at long range.
    extra_path = sum(m[i] * (m[i] - 2 * p[i]) for i in range(3)) / (r + r0)
    return Paths(extra_path, r0 / r)


def transfer_parts(
    route: Paths, inverse_wavelength: ScalarLike
) -> tuple[Float[Array, "point mic"], Float[Array, "point mic"]]:
    """Real and imaginary part of gain · exp(−jk · extra_path), given f / c in 1/m."""
    cos, sin = cos_sin(route.extra_path * inverse_wavelength)
    return route.gain * cos, -route.gain * sin


def transfer(
    points: Float[Array, "point 3"],
    mics: Float[Array, "mic 3"],
    frequency: ScalarLike,
    *,
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
) -> Complex[Array, "point mic"]:
    """Pressure at each microphone from a monopole that gives 1 Pa at the centroid of the array."""
    return jax.lax.complex(*transfer_parts(paths(points, mics, flow), frequency / speed_of_sound))
