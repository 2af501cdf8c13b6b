"""Microphones flush with a rigid sphere, which scatters and shades the sound."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Bool, Complex, Float, ScalarLike

from acjax.errors import InputError
from acjax.physics.model import Effect, namespace, number, numbers
from acjax.physics.rays import Paths, length
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import as_array

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

# Microphones lie within this share of the radius from the surface.
_ON_SURFACE = 0.05
# The series converges as (a / r)ⁿ. A source nearer than a / r = 0.8 scatters as one from there.
_NEAREST = 0.8
# The series ends with a term of this many times the rounding error.
_LAST_TERM = 100
# About 1.1 ka terms are needed, and float32 carries the recurrences this far.
_LARGEST_KA = 500


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class RigidSphere(Effect):
    """A sphere with the microphones on its surface, for near and far sources.

    Attributes:
        centre: In m. By default that of the sphere through the microphones, or of their ring.
        radius: In m. By default their mean distance from the centre.
    """

    centre: Any = None
    radius: Any = None
    POSITIONS = ("centre",)
    SHADES = True

    @property
    def description(self) -> str:
        return f"a rigid sphere of radius {self.radius:.3g} m"

    def checked(self) -> RigidSphere:
        return RigidSphere(
            None if self.centre is None else numbers("centre", self.centre, (3,)),
            None if self.radius is None else number("radius", self.radius, 1e-4, 1e3, " m"),
        )

    def fitted(self, array: Propagation) -> RigidSphere:
        if array.medium is not None:
            raise InputError("A rigid sphere in a flow is not modelled. Leave out one of them.")
        centre = _centre(array.mics) if self.centre is None else as_array(self.centre)
        distances = ((array.mics - centre) ** 2).sum(axis=1) ** 0.5
        return RigidSphere(centre, distances.mean() if self.radius is None else self.radius)

    def check_array(self, array: Propagation) -> None:
        distances = np.linalg.norm(array.mics - self.centre, axis=1)
        if abs(distances / self.radius - 1).max() > _ON_SURFACE:
            raise InputError(
                f"The microphones do not lie on a sphere of radius {self.radius:.3g} m: they are "
                f"{distances.min():.3g} to {distances.max():.3g} m from its centre. Correct the "
                "geometry, or leave out the rigid sphere."
            )

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        if not self.holds(points).any():
            raise InputError("The region lies inside the rigid sphere. Give one outside it.")
        highest = _LARGEST_KA * array.speed_of_sound / (2 * np.pi * self.radius)
        if frequencies.max(initial=0) > highest:
            raise InputError(f"This sphere is modelled up to {highest:.0f} Hz. Stay below that.")

    def holds(self, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        return np.linalg.norm(points - self.centre, axis=1) > self.radius

    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        away, outward = paths.points - self.centre, inner.mics - self.centre
        distance = length(list(away.T))[:, None]
        cosine = matmul(away / distance, outward.T / length(list(outward.T)))
        ka = jnp.asarray(2 * jnp.pi * inverse_wavelength * self.radius, cosine.dtype)
        nearness = jnp.minimum(self.radius / distance, _NEAREST)
        # The series is relative to the free field at the centre, which is infinite for a source
        # there. So the level of a source inside the sphere is that of one on its surface.
        middle = inner._replace(mics=self.centre[None])
        direct = middle.paths(paths.points)
        gain = direct.gain * jnp.minimum(distance / self.radius, 1)
        free = middle.transfer(direct._replace(gain=jnp.maximum(gain, 1e-2)), inverse_wavelength)
        return free * _surface_pressure(cosine, nearness, ka)


def _centre(mics: Any) -> Any:
    """The least-squares solution of |m|² = 2 m·c + constant."""
    xp, middle = namespace(mics), mics.mean(axis=0)
    offsets = mics - middle
    squares = (offsets**2).sum(axis=1)
    moments = (offsets[:, :, None] * offsets[:, None]).sum(axis=0)
    skew = (offsets * (squares - squares.mean())[:, None]).sum(axis=0) / 2
    # A ring leaves the centre open along its axis. The small ridge puts it in the ring's plane.
    return middle + xp.linalg.solve(moments + 1e-5 * squares.sum() * xp.eye(3), skew)


def _series(
    cosine: Float[Array, "point mic"], nearness: Float[Array, "point 1"], ka: Array
) -> Array:
    """Σ (2n + 1) Pₙ(cos θ) hₙ(kr) / (j (ka)² hₙ′(ka) h₀(kr)), with outgoing Hankel functions.

    Those overflow, so only the ratios ka hₙ / hₙ₋₁ are formed, by their recurrence. These stay
    finite at 0 Hz and for a `nearness` a / r of zero too.
    """
    tolerance = _LAST_TERM * jnp.finfo(cosine.dtype).eps

    def unfinished(state: tuple[Array, ...]) -> Array:
        n, *_, product, _ = state
        return (n < ka + 2) & (n < 2 * _LARGEST_KA) | (abs(product).max() > tolerance)

    def add_term(state: tuple[Array, ...]) -> tuple[Array, ...]:
        n, before, legendre, at_surface, at_source, product, total = state
        product *= at_source / at_surface
        inverse = ka**2 / at_surface
        return (
            n + 1,
            legendre,
            ((2 * n + 1) * cosine * legendre - n * before) / (n + 1),
            2 * n + 1 - inverse,
            (2 * n + 1) * nearness - ka**2 / at_source,
            product,
            total + (2 * n + 1) * product / (n + 1 - inverse) * legendre,
        )

    at_surface, at_source, ones = 1 + 1j * ka, nearness + 1j * ka, jnp.ones_like(cosine)
    first: tuple[Array, ...] = jnp.ones_like(ka), ones, cosine, at_surface, at_source
    first += (jnp.ones_like(at_source), ones / at_surface)
    total = jax.lax.while_loop(unfinished, add_term, first)[-1]
    return jnp.exp(1j * ka) * total


_surface_pressure = jax.custom_jvp(_series)


def _surface_pressure_jvp(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """A loop of unknown length has only forward derivatives.

    Each entry depends on one number of each argument, so one pass gives that argument's slopes.
    """
    change = 0.0
    for i, tangent in enumerate(tangents):
        if not isinstance(tangent, SymbolicZero):
            value, slope = jax.jvp(
                lambda x, i=i: _series(*(x if j == i else y for j, y in enumerate(primals))),
                (primals[i],),
                (jnp.ones_like(primals[i]),),
            )
            change += slope * tangent
    return value, change


_surface_pressure.defjvp(_surface_pressure_jvp, symbolic_zeros=True)
