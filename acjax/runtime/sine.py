"""Cosine and sine as polynomials, which XLA vectorises on CPU where its own are scalar calls."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def _fit(function: np.ufunc, odd: bool) -> list[float]:
    """Coefficients in t², highest first, of function(2πt) / t^odd on |t| ≤ 1/2."""
    t = 0.5 * np.cos(np.pi * (np.arange(64) + 0.5) / 128)
    powers = 2 * np.arange(6 if odd else 7)[::-1] + odd
    return np.linalg.lstsq(t[:, None] ** powers, function(2 * np.pi * t))[0].tolist()


_COS, _SIN = _fit(np.cos, odd=False), _fit(np.sin, odd=True)


def _horner(coefficients: list[float], x: Array) -> Array:
    total = jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@jax.custom_jvp
def cos_sin(turns: Float[Array, "*shape"]) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """cos 2πt and sin 2πt: within 1e-6 in float32, and to rounding in float64."""
    t = turns - jnp.round(turns)
    if t.dtype == np.float64:
        return jnp.cos(2 * jnp.pi * t), jnp.sin(2 * jnp.pi * t)
    return _horner(_COS, t * t), t * _horner(_SIN, t * t)


@cos_sin.defjvp
def _cos_sin_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    cos, sin = cos_sin(primals[0])
    radians = 2 * jnp.pi * tangents[0]
    return (cos, sin), (-sin * radians, cos * radians)
