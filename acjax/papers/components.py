"""A fixed set of inputs, kept as coefficients on their leading principal components.

The CSM of incoherent sources is a sum of single sources' CSMs. Those span about as many directions
as the region has beam widths, which are far fewer than the matrix has entries.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from acjax.papers.batches import in_batches
from acjax.runtime.precision import matmul

# The numbers of some scenes -> their inputs as columns, and their targets as rows.
Inputs = Callable[[Int[Array, " batch"]], tuple[Float[Array, "feature batch"], Any]]

# From so many, the components hold nearly as much of other scenes as of their own.
_SCENES_PER_COMPONENT = 8


class Projected(NamedTuple):
    """Scene n has about the input `basis @ coefficients[n]`, and the nth row of each target."""

    basis: Float[Array, "feature component"]
    coefficients: Float[Array, "scene component"]
    targets: Any


def _rows(inputs: Inputs, numbers: np.ndarray) -> Float[np.ndarray, "scene feature"]:
    return in_batches(lambda each: np.asarray(inputs(each)[0]).T, numbers)


def leading(inputs: Inputs, count: int, scenes: int) -> Float[np.ndarray, "feature count"]:
    """The `count` orthonormal directions that hold most of the inputs, from at most `scenes`."""
    rows = _rows(inputs, np.arange(min(_SCENES_PER_COMPONENT * count, scenes))).astype(float)
    _, mixtures = np.linalg.eigh(rows @ rows.T)
    return np.linalg.qr(rows.T @ mixtures[:, : -count - 1 : -1]).Q.astype(np.float32)


def project(inputs: Inputs, basis: np.ndarray, scenes: int) -> Projected:
    """The first so many `scenes`."""
    rows = jax.device_put(basis.T.copy())

    def coefficients(numbers: Array) -> Any:
        features, targets = inputs(numbers)
        return np.asarray(matmul(rows, features)).T, targets

    return jax.device_put(
        Projected(jnp.asarray(basis), *in_batches(coefficients, np.arange(scenes)))
    )
