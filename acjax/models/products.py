"""The matrix product of the papers' networks, in the forms that XLA runs fastest on a CPU.

Features come first and the batch last. XLA's quick kernels, the only ones to use bfloat16
hardware, need the left factor contracted along its last axis; the gradients that autodiff would
write break that rule and run at a third of the speed.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float


def _contract(left: Array, right: Array, axis: int, dtype: DTypeLike) -> Array:
    axes, result = (((1,), (axis,)), ((), ())), jnp.promote_types(dtype, jnp.float32)
    return jax.lax.dot_general(
        left.astype(dtype), right.astype(dtype), axes, preferred_element_type=result
    )


def forward(
    kernel: Float[Array, "outputs inputs"], x: Float[Array, "inputs n"], dtype: DTypeLike
) -> Float[Array, "outputs n"]:
    """kernel @ x, with the factors rounded to `dtype` and the sum in at least float32."""
    return _contract(kernel, x, 0, dtype)


def outer(a: Float[Array, "i n"], b: Float[Array, "j n"], dtype: DTypeLike) -> Float[Array, "i j"]:
    """a @ b.T, rounded as in `forward`."""
    return _contract(a, b, 1, dtype)


def turned(kernel: Float[Array, "i j"]) -> Float[Array, "j i"]:
    """The transpose, laid out anew. As a mere view, it would make XLA's product one in float32."""
    return jax.lax.optimization_barrier(kernel.T.ravel()).reshape(kernel.shape[::-1])


def backward(
    kernel: Float[Array, "outputs inputs"],
    x: Float[Array, "inputs n"],
    slope: Float[Array, "outputs n"],
    dtype: DTypeLike,
) -> tuple[Float[Array, "outputs inputs"], Float[Array, "inputs n"]]:
    """The gradients of `forward` in `kernel` and in `x`, given the gradient in its result."""
    return outer(slope, x, dtype), forward(turned(kernel), slope, dtype)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(kernel: Array, x: Array, dtype: DTypeLike) -> Array:
    """`forward`, with `backward` as its gradient."""
    return forward(kernel, x, dtype)


def _product_forward(kernel: Array, x: Array, dtype: DTypeLike) -> tuple[Array, Any]:
    return forward(kernel, x, dtype), (kernel, x)


def _product_backward(dtype: DTypeLike, saved: Any, slope: Array) -> tuple[Array, Array]:
    kernel, x = saved
    return backward(kernel, x, slope, dtype)


product.defvjp(_product_forward, _product_backward)
