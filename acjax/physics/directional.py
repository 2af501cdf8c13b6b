"""First-order microphones, which hear a mix of the pressure and its gradient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, ScalarLike

from acjax.errors import InputError
from acjax.physics.model import Effect, namespace, numbers, unit_vectors
from acjax.physics.rays import Paths
from acjax.physics.rigid_sphere import RigidSphere
from acjax.runtime.tracing import as_array, is_traced

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

# The share of the pressure in each pattern.
PATTERNS = {
    "omni": 1.0,
    "subcardioid": 0.7,
    "cardioid": 0.5,
    "supercardioid": (3**0.5 - 1) / 2,
    "hypercardioid": 0.25,
    "figure-eight": 0.0,
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Directional(Effect):
    """Microphones that give α + (1 − α) cos θ of a plane wave that arrives θ off their axis.

    Attributes:
        pattern: One of `PATTERNS`, or α from 0 to 1, for all microphones or for each.
        axes: Where they point: "outward" from the centroid, (x, y, z) for all, or one for each.
    """

    pattern: Any = "cardioid"
    axes: Any = "outward"
    PER_MIC = {"pattern": 0, "axes": 0}  # noqa: RUF012
    SHADES = True

    def __post_init__(self) -> None:
        # A pytree holds no text.
        if isinstance(self.pattern, str):
            if self.pattern not in PATTERNS:
                raise InputError(
                    f"A microphone's pattern is one of {', '.join(PATTERNS)}, or a number from 0 "
                    f"to 1; not {self.pattern!r}."
                )
            object.__setattr__(self, "pattern", PATTERNS[self.pattern])
        if isinstance(self.axes, str) and self.axes == "outward":
            object.__setattr__(self, "axes", None)

    @property
    def description(self) -> str:
        names = [name for name, share in PATTERNS.items() if np.allclose(self.pattern, share)]
        return f"{names[0] if names else 'directional'} microphones"

    def checked(self) -> Directional:
        pattern = numbers("pattern", self.pattern)
        if not ((pattern >= 0) & (pattern <= 1)).all():
            raise InputError("A microphone's pattern is its share of the pressure, from 0 to 1.")
        if self.axes is None:
            return Directional(pattern, None)
        shape = (-1, 3) if numbers("axes", self.axes).ndim > 1 else (3,)
        return Directional(pattern, unit_vectors("axes", self.axes, shape))

    def fitted(self, array: Propagation) -> Directional:
        if any(isinstance(effect, RigidSphere) for effect in array.effects):
            raise InputError(
                "Microphones flush with a rigid sphere hear only the pressure, and the sphere "
                "makes them directional. Leave out their pattern."
            )
        xp, count, pattern = namespace(self, array.mics), len(array.mics), as_array(self.pattern)
        axes = array.mics - array.mics.mean(axis=0) if self.axes is None else as_array(self.axes)
        if pattern.shape not in ((), (count,)) or axes.shape not in ((3,), (count, 3)):
            raise InputError(
                f"Give one pattern and one axis for all {count} microphones, or one for each; "
                f"these have the shapes {pattern.shape} and {axes.shape}."
            )
        lengths = xp.linalg.norm(axes, axis=-1, keepdims=True)
        if not is_traced(lengths) and lengths.min() < 0.01 * lengths.max():
            raise InputError(
                f"Microphone {lengths.argmin() + 1} lies at the centroid, so no way is outward. "
                "Give an axis for each microphone."
            )
        return Directional(
            xp.broadcast_to(pattern, count), xp.broadcast_to(axes / lengths, (count, 3))
        )

    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        def pressure(mics: Array) -> Array:
            moved = inner._replace(mics=mics)
            return moved.transfer(moved.paths(paths.points), inverse_wavelength)

        mics = jnp.asarray(inner.mics)
        heard, slope = jax.jvp(pressure, (mics,), (jnp.asarray(self.axes, mics.dtype),))
        # The gradient over jk grows without bound near a source and towards 0 Hz. Like a real
        # microphone's, it rolls off: here below kr = 0.01.
        k, nearest = 2 * jnp.pi * inverse_wavelength, 0.01 / inner.rays(paths.points).spreading
        return self.pattern * heard - 1j * (1 - self.pattern) * slope * (k / (k**2 + nearest**2))
