"""A Hermitian matrix C held as the one real matrix Re C + Im C.

The real part of C is symmetric and the imaginary part antisymmetric, so their sum loses nothing.
Forming or using the sum takes two real products where C takes four.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from acjax.runtime.precision import matmul


def fold(csm: Any) -> Any:
    """Re C + Im C, for NumPy or JAX arrays."""
    return csm.real + csm.imag


def folded_outer(
    real: Float[Array, "term mic"], imag: Float[Array, "term mic"]
) -> Float[Array, "mic mic"]:
    """`fold` of Σ p pᴴ over the rows p = real + j imag."""
    return matmul((real + imag).T, real) + matmul((imag - real).T, imag)


def unfold(folded: Float[Array, "*batch mic mic"]) -> Complex[Array, "*batch mic mic"]:
    """The Hermitian matrices that `fold` maps to `folded`."""
    mirrored = jnp.swapaxes(folded, -1, -2)
    return jax.lax.complex((folded + mirrored) / 2, (folded - mirrored) / 2)


def response(
    folded: Float[Array, "mic mic"],
    real: Float[Array, "mic point"],
    imag: Float[Array, "mic point"],
) -> Float[Array, " point"]:
    """wᴴ C w for each column w = real + j imag."""
    s_real, s_imag = matmul(folded, real), matmul(folded, imag)
    terms = real * (s_real - s_imag) + imag * (s_real + s_imag)
    # XLA's product with a vector is faster on CPU than its sum over the leading axis.
    return matmul(jnp.ones(len(terms), terms.dtype), terms)
