"""Sound from a monopole at rest in a uniform flow, heard in that flow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from acjax.errors import InputError
from acjax.physics.model import Medium, numbers
from acjax.physics.rays import Rays, Vector, components, dot, length


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class UniformFlow(Medium):
    """Flow around the sources and the microphones alike, as in a closed test section.

    Attributes:
        mach: Flow velocity over the speed of sound, as (x, y, z).
    """

    mach: Any

    @property
    def description(self) -> str:
        return f"uniform flow at Mach {np.linalg.norm(self.mach):.3g}"

    def checked(self) -> UniformFlow:
        return UniformFlow(checked_mach(self.mach))

    def rays(self, points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]) -> Rays:
        p, m = components(points, mics)
        mach = list(jnp.asarray(self.mach, points.dtype))
        _, spreading = convected([m[i] - p[i] for i in range(3)], mach)
        centroid_path, centroid_spreading = convected([-part for part in p], mach)
        # R − R₀ as (R² − R₀²) / (R + R₀), which does not cancel at long range.
        beta2, span = 1 - dot(mach, mach), [m[i] - 2 * p[i] for i in range(3)]
        squares = dot(mach, m) * dot(mach, span) + beta2 * dot(m, span)
        extra_path = (squares / (spreading + centroid_spreading) - dot(mach, m)) / beta2
        return Rays(extra_path, spreading, centroid_path, centroid_spreading)


def checked_mach(mach: Any) -> Float[np.ndarray, "3"]:
    """A subsonic Mach vector."""
    mach = numbers("mach", mach)
    if mach.shape != (3,) or np.linalg.norm(mach) >= 1:
        raise InputError(
            "mach is the flow's velocity over the speed of sound: three numbers (x, y, z) with a "
            f"length below 1, not {mach.tolist()}."
        )
    return mach


def convected(d: Vector, mach: Vector) -> tuple[Array, Array]:
    """Path and spreading over the offset d: (R − M·d) / β² and R = √((M·d)² + β² |d|²).

    These are the phase and amplitude of the convected wave equation's Green's function, with
    β² = 1 − |M|².
    """
    along, beta2 = dot(mach, d), 1 - dot(mach, mach)
    spreading = jnp.sqrt(along**2 + beta2 * length(d) ** 2)
    return (spreading - along) / beta2, spreading
