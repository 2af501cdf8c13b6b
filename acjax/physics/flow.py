"""Sound from a monopole at rest in a uniform flow, heard in the flow or through a shear layer.

Each function returns the travel time times the speed of sound, and the spreading distance: the
one at which the monopole would be as loud in still air. Vectors are (x, y, z) triples of arrays.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array

# Distances never fall below this, in m, so that a point on a microphone stays finite.
NEAREST = 1e-6
_NEWTON_STEPS = 24

Vector = Sequence[Array]


def _dot(a: Vector, b: Vector) -> Array:
    return sum((u * v for u, v in zip(a[1:], b[1:], strict=True)), a[0] * b[0])


def length(d: Vector) -> Array:
    """|d|, but never less than `NEAREST`."""
    return jnp.sqrt(_dot(d, d) + NEAREST**2)


def convected(d: Vector, mach: Vector) -> tuple[Array, Array]:
    """Over the offset d from source to receiver: (R − M·d) / β² and R = √((M·d)² + β² |d|²).

    These are the phase and amplitude of the convected wave equation's Green's function, with
    β² = 1 − |M|².
    """
    along, beta2 = _dot(mach, d), 1 - _dot(mach, mach)
    spreading = jnp.sqrt(along**2 + beta2 * length(d) ** 2)
    return (spreading - along) / beta2, spreading


def refracted(offset: Vector, in_flow: Array, in_air: Array, mach: Vector) -> tuple[Array, Array]:
    """Through a plane vortex sheet of constant z into still air (Amiet, 1978).

    The ray crosses the sheet where its travel time, a convex function of the crossing point, is
    least. Its amplitude is the stationary-phase value: the plane-wave transmission coefficient
    and the widening of the ray tube.

    Args:
        offset: x and y from source to receiver.
        in_flow: Distance from the source to the sheet.
        in_air: Distance from the sheet to the receiver.
        mach: Mach vector, parallel to the sheet.
    """
    in_flow, in_air = jnp.maximum(in_flow, NEAREST), jnp.maximum(in_air, NEAREST)
    ray = (offset, in_flow, in_air, mach)
    frozen = jax.lax.stop_gradient(ray)

    def descend(turn: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, step = state
        travel, _, (dx, dy) = _ray(x, y, *frozen)
        trial = _ray(x + step * dx, y + step * dy, *frozen)[0]
        better = trial <= travel * (1 + 4 * jnp.finfo(travel.dtype).eps)
        taken = jnp.where(better, step, 0)
        return x + taken * dx, y + taken * dy, jnp.where(better, jnp.minimum(2 * step, 1), step / 4)

    x, y = (jax.lax.stop_gradient(d * in_flow / (in_flow + in_air)) for d in offset)
    x, y, _ = jax.lax.fori_loop(0, _NEWTON_STEPS, descend, (x, y, jnp.ones_like(x)))
    # A Newton step from the minimum goes nowhere, but carries the minimum's derivatives.
    dx, dy = (d - jax.lax.stop_gradient(d) for d in _ray(x, y, *ray)[2])
    return _ray(x + dx, y + dy, *ray)[:2]


def _ray(
    x: Array, y: Array, offset: Vector, in_flow: Array, in_air: Array, mach: Vector
) -> tuple[Array, Array, tuple[Array, Array]]:
    """Travel, spreading and Newton's step for the ray that crosses at (x, y) from the source."""
    mx, my, _ = mach
    beta2 = 1 - mx**2 - my**2
    first, big_r = convected((x, y, in_flow), mach)
    rest = (offset[0] - x, offset[1] - y, in_air)
    r = length(rest)
    sx, sy, air_cos, flow_cos = rest[0] / r, rest[1] / r, in_air / r, in_flow / big_r
    ux, uy = x / big_r, y / big_r
    along = mx * ux + my * uy
    gx, gy = ux + mx * (along - 1) / beta2 - sx, uy + my * (along - 1) / beta2 - sy
    # The Hessian as sums of squares, which do not cancel for grazing rays.
    hxx = (uy**2 + (1 - my**2) * flow_cos**2) / big_r + (sy**2 + air_cos**2) / r
    hyy = (ux**2 + (1 - mx**2) * flow_cos**2) / big_r + (sx**2 + air_cos**2) / r
    hxy = (mx * my * flow_cos**2 - ux * uy) / big_r - sx * sy / r
    det = jnp.maximum(hxx * hyy - hxy**2, 1e-6 * hxx * hyy)
    doppler = 1 - mx * sx - my * sy
    spreading = (flow_cos + doppler**2 * air_cos) / (2 * flow_cos * air_cos) * big_r * r
    step = (hxy * gy - hyy * gx) / det, (hxy * gx - hxx * gy) / det
    return first + r, spreading * jnp.sqrt(det), step
