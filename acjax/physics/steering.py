"""Steering vectors: weights w that make wᴴ C w the power of a source at one point.

All formulations undo the phase of the transfer a, and differ in the size of each weight. The first
four are formulations I to IV of Sarradj (2012).

| Name            | w                      | At a lone source, the map has                   |
| --------------- | ---------------------- | ----------------------------------------------- |
| "classic"       | a / (M abs(a))         | its peak, and nearly its level                  |
| "inverse"       | 1 / (M conj(a))        | its level                                       |
| "true level"    | a / (aᴴ a)             | its level, with the least noise                 |
| "true location" | a / √(M aᴴ a)          | its peak                                        |
| "xu"            | v / √(M² − M)          | neither: v = exp(−jkr) / 4πr, Xu et al.'s Eq. 6 |
| "best fit"      | see below              | its level, also where few microphones hear it   |

"best fit" seeks peaks as "true location" does, and then scales each point to its level. Both allow
exactly for a removed diagonal. It suits volumes, side arrays and sources among the microphones.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, ScalarLike

from acjax.errors import InputError
from acjax.physics.propagation import Propagation
from acjax.physics.rays import Paths, length
from acjax.runtime.tracing import single_precision

# w / a, from each |a|², their sum, the number of microphones and the distance from the centroid.
_FACTORS: dict[str, Callable[[Array, Array, int, Array], Array]] = {
    "classic": lambda squares, energy, count, r0: jax.lax.rsqrt(squares) / count,
    "inverse": lambda squares, energy, count, r0: 1 / (count * squares),
    "true level": lambda squares, energy, count, r0: 1 / energy,
    "true location": lambda squares, energy, count, r0: jax.lax.rsqrt(count * energy),
    "xu": lambda squares, energy, count, r0: 1 / (4 * jnp.pi * count * r0),
    "best fit": lambda squares, energy, count, r0: jax.lax.rsqrt(energy),
}
FORMULATIONS = tuple(_FACTORS)
# A point with a smaller `cross_share` is heard by one microphone alone, and lost with the diagonal.
LEAST_CROSS_SHARE = 1e-3

Parts = tuple[Float[Array, "mic point"], Float[Array, "mic point"]]


class Vectors(NamedTuple):
    """The vectors of one bin, each as its real and imaginary part.

    Attributes:
        transfer: a.
        weights: w.
        weights_squared: |w|².
        level: What turns wᴴ C w into a power.
        remove_diagonal: Whether they are scaled for a CSM without its diagonal.
    """

    transfer: Parts
    weights: Parts
    weights_squared: Float[Array, "mic point"]
    level: Float[Array, " point"] | float
    remove_diagonal: bool


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Steering:
    """All of the steering to some points that is the same in every bin, in float32.

    In a free field that includes w / a, the `factor`, and the `level`; otherwise they are None.
    """

    array: Propagation
    turned_paths: Paths
    factor: Any
    level: Any
    formulation: str = field(metadata={"static": True})
    remove_diagonal: bool = field(metadata={"static": True})

    @property
    def size(self) -> int:
        """The number of points."""
        return self.turned_paths.gain.shape[1]

    def part(self, start: ScalarLike, width: int) -> "Steering":
        """The steering to `width` of the points."""
        paths, factor, level = jax.tree.map(
            lambda values: jax.lax.dynamic_slice_in_dim(values, start, width, -1),
            (self.turned_paths, self.factor, self.level),
        )
        return replace(self, turned_paths=paths, factor=factor, level=level)

    def at(
        self, inverse_wavelength: ScalarLike, shading: Float[Array, " mic"] | None = None
    ) -> Vectors:
        """The vectors for f / c in 1/m.

        With `shading`, they suit a CSM in which each microphone's power is scaled by its weight.
        """
        a = self.array.columns(self.turned_paths, inverse_wavelength)
        squares, factor, level = self.turned_paths.gain**2, self.factor, self.level
        options = self.turned_paths, self.formulation, self.remove_diagonal
        if self.array.effects:
            squares = a.real**2 + a.imag**2 + 1e-20
            factor, level = _scaling(squares, *options)
        if shading is not None:
            a, plain, squares = a * jnp.sqrt(shading)[:, None], squares, squares * shading[:, None]
            if self.formulation == "best fit":
                factor, level = _scaling(squares, *options)
            else:
                shaded = _own_response(factor * squares, self.remove_diagonal)
                wanted = _own_response(factor * plain, self.remove_diagonal)
                factor = factor * jnp.sqrt(wanted / jnp.where(shaded > 0, shaded, jnp.inf))
        weights = a.real * factor, a.imag * factor
        level = 1.0 if level is None else level
        return Vectors((a.real, a.imag), weights, squares * factor**2, level, self.remove_diagonal)


def _own_response(terms: Float[Array, "mic point"], remove_diagonal: bool) -> Array:
    """|wᴴ a|², or its part off the diagonal, from the terms of wᴴ a."""
    return terms.sum(axis=0) ** 2 - remove_diagonal * (terms**2).sum(axis=0)


@partial(jax.jit, static_argnums=(2, 3))
def steering_to(
    array: Propagation, points: Float[Array, "point 3"], formulation: str, remove_diagonal: bool
) -> Steering:
    """The steering to points that have the centroid as origin."""
    array, points = single_precision((array, points))
    paths, options = array.paths(points).turned(), (formulation, remove_diagonal)
    factor, level = (None, None) if array.effects else _scaling(paths.gain**2, paths, *options)
    if factor is not None and formulation != "best fit":
        formulation = "true level"  # The factor says it all, and so they share compiled code.
    return Steering(array, paths, factor, level, formulation, remove_diagonal)


def check_steering(steering: str) -> str:
    """One of `FORMULATIONS`, which may be spelled with a hyphen, as on the command line."""
    steering = str(steering).replace("-", " ")
    if steering not in FORMULATIONS:
        names = ", ".join(map(repr, FORMULATIONS))
        raise InputError(f"There is no steering {steering!r}; choose from {names}.")
    return steering


def cross_share(squares: Any) -> Any:
    """The share of ‖a aᴴ‖² that lies off the diagonal, from |a|² with microphones along axis 0."""
    return 1 - ((squares / squares.sum(axis=0)) ** 2).sum(axis=0)


def _scaling(
    squares: Float[Array, "mic point"], turned: Paths, formulation: str, remove_diagonal: bool
) -> tuple[Array, Array | None]:
    count, energy, distance = len(squares), squares.sum(axis=0), length(list(turned.points))
    factor = _FACTORS[formulation](squares, energy, count, distance)
    if formulation == "best fit":
        share = cross_share(squares) if remove_diagonal else jnp.ones_like(energy)
        root = jnp.sqrt(jnp.maximum(share, LEAST_CROSS_SHARE))
        return factor * (share > LEAST_CROSS_SHARE) / jnp.sqrt(root), 1 / (energy * root)
    if remove_diagonal or formulation == "xu":
        # Without its diagonal a CSM has M² − M of its M² entries.
        factor *= (count / (count - 1)) ** 0.5
    return jnp.where(mappable(turned), factor, 0), None


def mappable(turned: Paths) -> Bool[Array, " point"]:
    """False within 0.1 mm of a microphone or the centroid, where a monopole is infinitely loud."""
    return length(list(turned.points)) / jnp.maximum(turned.gain.max(axis=0), 1) > 1e-4
