"""What the methods share that take one source after another off a map."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from acjax.errors import InputError
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import is_traced
from acjax.validation import check_positive

# Below this share of the first peak, what is left of a float32 map is rounding error.
FLOOR = 1e-6


def lobes(
    real: Float[Array, " mic"],
    imag: Float[Array, " mic"],
    weights: Float[Array, "2*mic point"],
    weights_squared: Float[Array, "mic point"],
    remove_diagonal: bool,
) -> Float[Array, " point"]:
    """The map wᴴ p pᴴ w of the pressures p = real + j imag; `weights` stacks Re w on Im w."""
    z = matmul(jnp.stack([jnp.hstack([real, imag]), jnp.hstack([imag, -real])]), weights)
    whole = z[0] ** 2 + z[1] ** 2
    return whole - matmul(real**2 + imag**2, weights_squared) if remove_diagonal else whole


def highest(values: Float[Array, " point"]) -> Array:
    """`jnp.argmax`, as two plain reductions, which XLA vectorises on CPU."""
    return jnp.min(jnp.where(values == jnp.max(values), jnp.arange(len(values)), len(values) - 1))


def check_gain(gain: Any) -> Any:
    """The share of a peak that a step of CLEAN takes."""
    gain = check_positive("gain", gain)
    if not is_traced(gain) and gain > 1:
        raise InputError(f"gain is the share of a peak taken in a step, at most 1, not {gain:g}.")
    return gain
