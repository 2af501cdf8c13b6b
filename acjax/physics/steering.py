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
"""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from acjax.errors import InputError

_WEIGHTS: dict[str, Callable[[Array, Array, int, Array], Array]] = {
    "classic": lambda gain, energy, count, r0: jnp.full_like(gain, 1 / count),
    "inverse": lambda gain, energy, count, r0: 1 / (count * gain),
    "true level": lambda gain, energy, count, r0: gain / energy,
    "true location": lambda gain, energy, count, r0: gain / jnp.sqrt(count * energy),
    "xu": lambda gain, energy, count, r0: gain / (4 * jnp.pi * count * r0),
}
FORMULATIONS = tuple(_WEIGHTS)


def check_steering(steering: str) -> str:
    """One of `FORMULATIONS`."""
    if steering not in FORMULATIONS:
        names = ", ".join(map(repr, FORMULATIONS))
        raise InputError(f"There is no steering {steering!r}; choose from {names}.")
    return steering


def steering_gain(
    gain: Float[Array, "point mic"],
    distance: Float[Array, " point"],
    steering: str,
    remove_diagonal: bool,
) -> Float[Array, "point mic"]:
    """The size of each weight, given the transfer's `gain` and the `distance` to the centroid.

    Without its diagonal a CSM has M² − M of its M² entries; the weights make up for that.
    """
    count = gain.shape[1]
    energy = jnp.sum(gain**2, axis=1, keepdims=True)
    weight = _WEIGHTS[steering](gain, energy, count, distance[:, None])
    if remove_diagonal or steering == "xu":
        weight *= (count / (count - 1)) ** 0.5
    return jnp.where(mappable(gain, distance), weight, 0)


def mappable(
    gain: Float[Array, "point mic"], distance: Float[Array, " point"]
) -> Bool[Array, "point 1"]:
    """False within 0.1 mm of a microphone or the centroid, where a monopole is infinitely loud."""
    nearest = distance / jnp.maximum(jnp.max(gain, axis=1), 1)
    return nearest[:, None] > 1e-4
