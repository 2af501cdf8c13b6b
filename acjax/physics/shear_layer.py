"""Refraction at a thin plane shear layer between a uniform flow and still air."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from acjax.errors import InputError
from acjax.physics.flow import checked_mach, convected
from acjax.physics.model import Medium, numbers, unit_vectors
from acjax.physics.rays import NEAREST, Rays, Vector, components, length
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import as_array

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

_NEWTON_STEPS = 24
# In apertures. Rays are traced whole, and float32 rounds their differences away beyond this.
_FARTHEST = 1000

# Path, spreading distance, and Newton's step towards the crossing point of least time.
Crossing = tuple[Array, Array, tuple[Array, Array]]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class ShearLayer(Medium):
    """A plane with the flow on the sources' side, and still air on the array's.

    Attributes:
        mach: Flow velocity over the speed of sound, as (x, y, z), parallel to the plane.
        point: Any point of the plane, in m.
        normal: A vector at right angles to it.
    """

    mach: Any
    point: Any
    normal: Any
    POSITIONS = ("point",)

    @property
    def description(self) -> str:
        return f"a plane shear layer at Mach {np.linalg.norm(self.mach):.3g}"

    def checked(self) -> ShearLayer:
        mach, normal = checked_mach(self.mach), unit_vectors("normal", self.normal, (3,))
        if abs(mach @ normal) > 1e-3:
            raise InputError(
                f"The flow, Mach {mach.tolist()}, must run along the shear layer, whose normal is "
                f"{normal.round(4).tolist()}: at a plane of constant z it has no z component."
            )
        return ShearLayer(mach, numbers("point", self.point, (3,)), normal)

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        require_near(array, points)
        layer, near, far = (each @ self.normal for each in (self.point, array.mics, points))
        if not (near.max() < layer < far.min() or far.max() < layer < near.min()):
            axes = [name for name, part in zip("xyz", self.normal, strict=True) if part == 1]
            along = axes[0] if axes else "normal · position"
            raise InputError(
                f"The shear layer at {along} = {layer:g} m must lie between the microphones "
                f"({near.min():g} to {near.max():g} m) and the region ({far.min():g} to "
                f"{far.max():g} m)."
            )

    def rays(self, points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]) -> Rays:
        axes = axes_around(jnp.asarray(self.normal, points.dtype))
        receivers = jnp.pad(mics, ((0, 1), (0, 0)))  # the centroid comes last
        # A point too far for float32 is traced from nearer along its line of sight.
        reach = length(list(points.T))[:, None]
        beyond = jnp.maximum(reach / (2 * _FARTHEST * length(list(mics.T)).max()), 1)
        p, m = components(matmul(points / beyond, axes), matmul(receivers, axes))
        stated = jnp.array([as_array(self.mach), self.point], points.dtype)
        mach, (_, _, layer) = matmul(stated, axes)
        offset = [m[0] - p[0], m[1] - p[1]]
        path, spreading = refracted(offset, abs(p[2] - layer), abs(m[2] - layer), list(mach))
        centroid_path, spreading = path[:, -1:], spreading * beyond
        extra_path = path[:, :-1] - centroid_path
        return Rays(extra_path, spreading[:, :-1], centroid_path * beyond, spreading[:, -1:])


def axes_around(last: Float[Array, "3"]) -> Float[Array, "3 3"]:
    """Orthonormal columns, of which the third points along `last`."""
    first = jnp.cross(jnp.eye(3, dtype=last.dtype)[jnp.argmin(abs(last))], last)
    axes = jnp.stack([first, jnp.cross(last, first), last], axis=1)
    return axes / jnp.linalg.norm(axes, axis=0)


def require_near(array: Propagation, points: np.ndarray) -> None:
    """Refuse directions, or points that are as good as directions."""
    if np.linalg.norm(points - array.mics[0], axis=1).max() > _FARTHEST * array.aperture:
        raise InputError(
            "How a shear layer bends a ray depends on where the source is. Give a region in the "
            "flow, in metres, in place of directions."
        )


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
    x, y = (d * in_flow / (in_flow + in_air) for d in offset)
    return least_time(crossing, x, y, offset, in_flow, in_air, mach)


def least_time(
    ray: Callable[..., Crossing], x: Array, y: Array, *fixed: Any
) -> tuple[Array, Array]:
    """Path and spreading of `ray(x, y, *fixed)` where its path is least, from a first x and y."""
    x, y, frozen = jax.lax.stop_gradient((x, y, fixed))

    def descend(turn: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, step = state
        travel, _, (dx, dy) = ray(x, y, *frozen)
        trial = ray(x + step * dx, y + step * dy, *frozen)[0]
        better = trial <= travel * (1 + 4 * jnp.finfo(travel.dtype).eps)
        taken = jnp.where(better, step, 0)
        return x + taken * dx, y + taken * dy, jnp.where(better, jnp.minimum(2 * step, 1), step / 4)

    x, y, _ = jax.lax.fori_loop(0, _NEWTON_STEPS, descend, (x, y, jnp.ones_like(x)))

    def settle(turn: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        # A Newton step from the minimum goes nowhere, but carries the minimum's derivatives.
        x, y, _, _ = state
        path, spreading, step = ray(x, y, *fixed)
        dx, dy = (d - jax.lax.stop_gradient(d) for d in step)
        return x + dx, y + dy, path, spreading

    # As a loop, its derivative compiles several times faster than when written out twice.
    return jax.lax.fori_loop(0, 2, settle, (x, y, x, y))[2:]


def crossing(
    x: Array,
    y: Array,
    offset: Vector,
    in_flow: Array,
    in_air: Array,
    mach: Vector,
    curvature: Array | None = None,
) -> Crossing:
    """The ray that crosses the sheet at (x, y) from the source; see `refracted`.

    A sheet with a `curvature`, in 1/m, bends around the flow along y. All else then refers to its
    tangent plane at the crossing point.
    """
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
    if curvature is not None:
        # The floor keeps the amplitude finite at a caustic, where rays no longer describe it.
        hyy = jnp.maximum(hyy - curvature * (flow_cos - air_cos), hyy / 10)
    hxy = (mx * my * flow_cos**2 - ux * uy) / big_r - sx * sy / r
    det = jnp.maximum(hxx * hyy - hxy**2, 1e-6 * hxx * hyy)
    doppler = 1 - mx * sx - my * sy
    spreading = (flow_cos + doppler**2 * air_cos) / (2 * flow_cos * air_cos) * big_r * r
    step = (hxy * gy - hyy * gx) / det, (hxy * gx - hxx * gy) / det
    return first + r, spreading * jnp.sqrt(det), step
