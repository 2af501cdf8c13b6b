"""The five multi-layer perceptrons of Castellini et al., and their input."""

import itertools
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Complex, Float

from acjax.models.products import product
from acjax.runtime.precision import matmul

# Each network's name and number of outputs: x and y of a source, or its level.
NETWORKS = {"position1": 2, "position2": 2, "level2": 1, "position3": 2, "level3": 1}


def pack_csm(csm: Complex[Array, "batch mic mic"]) -> Float[Array, "feature batch"]:
    """Re C above the diagonal and the same entries of Im C below it, standardised and flattened."""
    packed = (jnp.triu(csm.real, 1) + jnp.triu(csm.imag, 1).mT).reshape(len(csm), -1).T
    return (packed - packed.mean(axis=0)) / packed.std(axis=0)


def pack_pressure(pressure: Complex[Array, "batch *snapshot mic"]) -> Float[Array, "feature batch"]:
    """`pack_csm` of Σ p pᴴ in one pass over the result; its mean and variance follow from p."""
    size = pressure.shape[-1]
    below, total = jnp.asarray(np.tri(size, k=-1)), partial(matmul, np.ones(size))
    # Turned by a product, and summed by one: XLA would redo a transpose for every entry of the
    # result, and would hand all that follows a sum to a slower library.
    snapshots = [
        (matmul(np.eye(size), each.real.T), matmul(np.eye(size), each.imag.T))
        for each in jnp.unstack(pressure.reshape(len(pressure), -1, size), axis=1)
    ]
    entries = sum(
        total(matmul(below, real) * (real - imag) + matmul(below, imag) * (real + imag))
        for real, imag in snapshots
    )
    # The sum of |C|² is that of the snapshots' squared inner products.
    squares = sum(
        total(a * c + b * d) ** 2 + total(a * d - b * c) ** 2
        for (a, b), (c, d) in itertools.product(snapshots, repeat=2)
    )
    diagonal = sum(real**2 + imag**2 for real, imag in snapshots)
    mean, mean_square = entries / size**2, (squares - total(diagonal**2)) / (2 * size**2)
    upper = sum(real[:, None] * real + imag[:, None] * imag for real, imag in snapshots)
    lower = sum(real[:, None] * imag - imag[:, None] * real for real, imag in snapshots)
    packed = (below.T[..., None] * upper + below[..., None] * lower).reshape(size**2, -1)
    return (packed - mean) * jax.lax.rsqrt(mean_square - mean**2)


class MLPEnsemble(nn.Module):
    """Five networks that share no weight; only their first products are done as one.

    Attributes:
        first_widths: Width of the first hidden layer of each of `NETWORKS`. Nearly all the cost.
        widths: Widths of the further hidden layers: the same for all five, or a tuple for each.
        dtype: Precision of the factors in the hidden layers' products; all else is float32.
    """

    first_widths: tuple[int, ...] = (128, 192, 192, 192, 128)
    widths: tuple[int, ...] | tuple[tuple[int, ...], ...] = (128, 128, 64, 64, 32)
    dtype: DTypeLike = jnp.float32

    def _dense(
        self, name: str, x: Array, width: int, dtype: DTypeLike, basis: Array | None = None
    ) -> Array:
        glorot = nn.initializers.glorot_uniform()
        kernel = self.param(f"{name}_kernel", glorot, (width, len(x if basis is None else basis)))
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (width, 1))
        return product(kernel if basis is None else product(kernel, basis, dtype), x, dtype) + bias

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "feature batch"],
        basis: Float[Array, "packed feature"] | None = None,
    ) -> dict[str, Array]:
        """The outputs of each of `NETWORKS`, with shape (batch, outputs).

        With a `basis`, the input is `basis @ features`. It is never formed, which saves most of
        the work on a large batch if the basis has few columns.
        """
        first = self._dense("first", features, sum(self.first_widths), self.dtype, basis)
        further: Any = self.widths if np.ndim(self.widths[0]) else [self.widths] * len(NETWORKS)
        parts = jnp.split(first, np.cumsum(self.first_widths)[:-1])
        result = {}
        for (name, outputs), x, widths in zip(NETWORKS.items(), parts, further, strict=True):
            for layer, width in enumerate(widths, 2):
                x = self._dense(f"{name}_{layer}", nn.relu(x), width, self.dtype)
            result[name] = self._dense(f"{name}_output", nn.relu(x), outputs, jnp.float32).T
        return result

    @nn.nowrap
    def predict(self, variables: Any, csm: Complex[Array, "batch mic mic"]) -> dict[str, Array]:
        """All five networks' outputs for a batch of CSMs."""
        outputs: Any = self.apply(variables, pack_csm(csm))
        return outputs
