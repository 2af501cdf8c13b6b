"""Telling values from JAX's tracers, so that one function serves the host and `jit` alike."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_traced(*values: Any) -> bool:
    """Whether any array among `values` is abstract, as under `jit`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def under_trace(*values: Any) -> bool:
    """`is_traced`, or called inside `jit`, where JAX's results are traced even for constants."""
    return is_traced(values, jax.device_put(0))


def as_array(values: Any) -> Any:
    """Real numbers as a NumPy array in float64, or as a JAX array if any of them is traced."""
    return jnp.asarray(values) if is_traced(values) else np.asarray(values, float)


def single_precision(tree: Any) -> Any:
    """Every array of a pytree in float32 or complex64, also inside `jax.enable_x64`."""

    def rounded(leaf: Any) -> Any:
        leaf = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        return leaf.astype(np.complex64 if leaf.dtype.kind == "c" else np.float32)

    return jax.tree.map(rounded, tree)
