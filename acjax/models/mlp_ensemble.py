"""The five multi-layer perceptrons of Castellini et al., and their input."""

import itertools
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from acjax.models.products import product
from acjax.runtime.precision import matmul

# Each network's name and number of outputs: x and y of a source, or its level.
NETWORKS = {"position1": 2, "position2": 2, "level2": 1, "position3": 2, "level3": 1}


def pack_csm(
    csm: Complex[Array, "batch mic mic"], unit: float | None = None
) -> Float[Array, "feature batch"]:
    """Re C above the diagonal and the same entries of Im C below it, standardised and flattened.

    Each matrix is divided by its own standard deviation (Eq. 4), unless one `unit` is given.
    """
    packed = (jnp.triu(csm.real, 1) + jnp.triu(csm.imag, 1).mT).reshape(len(csm), -1).T
    return (packed - packed.mean(axis=0)) / (unit or packed.std(axis=0))


def pack_pressure(
    pressure: Complex[Array, "batch *snapshot mic"], unit: float | None = None
) -> Float[Array, "feature batch"]:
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
    return (packed - mean) * (1 / unit if unit else jax.lax.rsqrt(mean_square - mean**2))


def _mirrored(
    key: PRNGKeyArray, shape: tuple[int, int], *, rows: bool, columns: bool, gain: float = 1.0
) -> Float[Array, "outputs inputs"]:
    """A random orthogonal matrix, followed by its negative along the `rows`, `columns` or both."""
    signs = np.array([[1, -1], [-1, 1]], np.float32)[: 1 + rows, : 1 + columns]
    part = -(-shape[0] // len(signs)), -(-shape[1] // len(signs.T))
    return jnp.kron(signs, nn.initializers.orthogonal(gain)(key, part))[: shape[0], : shape[1]]


# How the weights of the first, the second, the later hidden layers and the output layer start.
# As relu(x) − relu(−x) = x, mirrored layers together start as a linear map, so a narrow stack loses
# nothing of what the first layer finds. The first and last start small, as their random part is
# noise that training has to undo.
INITIAL_WEIGHTS: dict[str, tuple[Any, ...]] = {
    "glorot": (nn.initializers.glorot_uniform(),) * 4,
    "mirrored": (
        nn.initializers.normal(0.01),
        partial(_mirrored, rows=True, columns=False),
        partial(_mirrored, rows=True, columns=True),
        partial(_mirrored, rows=False, columns=True, gain=0.1),
    ),
}


class MLPEnsemble(nn.Module):
    """Five networks that share no weight; only their first products are done as one.

    Attributes:
        first_widths: Width of the first hidden layer of each of `NETWORKS`. Nearly all the cost.
        widths: Widths of the further hidden layers: the same for all five, or a tuple for each.
        dtype: Precision of the factors in the hidden layers' products; all else is float32.
        initial_weights: One of `INITIAL_WEIGHTS`.
    """

    first_widths: tuple[int, ...] = (128, 192, 192, 192, 128)
    widths: tuple[int, ...] | tuple[tuple[int, ...], ...] = (128, 128, 64, 64, 32)
    dtype: DTypeLike = jnp.float32
    initial_weights: str = "glorot"

    def _dense(
        self, name: str, x: Array, width: int, start: Any, dtype: DTypeLike, basis: Any = None
    ) -> Array:
        kernel = self.param(f"{name}_kernel", start, (width, len(x if basis is None else basis)))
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
        opening, second, later, last = INITIAL_WEIGHTS[self.initial_weights]
        first = self._dense("first", features, sum(self.first_widths), opening, self.dtype, basis)
        further: Any = self.widths if np.ndim(self.widths[0]) else [self.widths] * len(NETWORKS)
        parts = jnp.split(first, np.cumsum(self.first_widths)[:-1])
        result = {}
        for (name, outputs), x, widths in zip(NETWORKS.items(), parts, further, strict=True):
            for layer, width in enumerate(widths, 2):
                start = second if layer == 2 else later
                x = self._dense(f"{name}_{layer}", nn.relu(x), width, start, self.dtype)
            result[name] = self._dense(f"{name}_output", nn.relu(x), outputs, last, jnp.float32).T
        return result

    @nn.nowrap
    def predict(self, variables: Any, csm: Complex[Array, "batch mic mic"]) -> dict[str, Array]:
        """All five networks' outputs for a batch of CSMs."""
        outputs: Any = self.apply(variables, pack_csm(csm))
        return outputs
