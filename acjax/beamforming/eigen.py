"""What the methods share that split the CSM into eigenvalues."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int, ScalarLike

from acjax.errors import InputError
from acjax.physics.steering import Vectors
from acjax.runtime.folding import unfold
from acjax.runtime.precision import matmul
from acjax.validation import check_count

# An eigenvalue is a source's if it is within the 20 dB that a map shows...
_RANGE = 0.01
# ...and above those of noise. With twice as many averages as microphones, or more, these reach
# under three times as far above their median as below it (the Marchenko-Pastur law).
_NOISE_REACH = 4


class Modes(NamedTuple):
    """The eigenvalues of a CSM, largest first, and an eigenvector in each row."""

    values: Float[Array, " mode"]
    vectors: Complex[Array, "mode mic"]

    def source_count(self, given: ScalarLike) -> Int[Array, ""]:
        """The number of sources: as `given`, or if that is zero as the eigenvalues show."""
        excess = self.values - self.values[len(self.values) // 2]
        least = jnp.maximum(_RANGE * excess[0], -_NOISE_REACH * excess[-1])
        return jnp.where(given > 0, given, jnp.maximum(jnp.sum(excess > least), 1)).astype("int32")

    def powers(self, count: ScalarLike, remove_noise: bool) -> Float[Array, " mode"]:
        """The eigenvalues, on request less the median of those after the first `count`."""
        size = len(self.values)
        noise = jnp.where(count < size, self.values[(count + size) // 2], 0) if remove_noise else 0
        return jnp.maximum(self.values - noise, 0)


def modes(folded: Float[Array, "mic mic"]) -> Modes:
    """Those of a folded CSM."""
    values, vectors = jnp.linalg.eigh(unfold(folded), symmetrize_input=False)
    return Modes(values[::-1], vectors.T[::-1])


def check_mode(name: str, value: Any, most: int) -> int:
    """A number of eigenvalues, up to `most`; zero for None."""
    if value is not None and check_count(name, value) > most:
        raise InputError(f"{name} can be at most {most} with these microphones, not {value}.")
    return int(value or 0)


def as_real(matrix: Complex[Array, "row mic"]) -> Float[Array, "2*row 2*mic"]:
    """The real matrix that acts on (Re w, Im w) as `matrix` does on w."""
    return jnp.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def squared_norms(rows: Float[Array, "row 2*mic"], vectors: Vectors) -> Float[Array, " point"]:
    """‖R w‖² for `as_real(R)`. Unlike wᴴ Rᴴ R w, it stays exact where w is almost a null of R."""
    return summed(matmul(rows, jnp.vstack(vectors.weights)) ** 2)


def summed(terms: Float[Array, "row point"]) -> Float[Array, " point"]:
    """The sum of the rows, as a product, which XLA does faster on CPU."""
    return matmul(jnp.ones(len(terms), terms.dtype), terms)


def ratio(above: Array, below: Array) -> Array:
    """above / below, and zero at a point that has no weights."""
    return above / jnp.where(below > 0, below, jnp.inf)
