"""What the methods share that split the CSM into eigenvalues."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int

from acjax.errors import InputError
from acjax.physics.steering import Vectors
from acjax.runtime.folding import folded_outer, response, unfold
from acjax.runtime.precision import matmul
from acjax.validation import check_count

# An eigenvalue is a source's if it is within the 20 dB that a map shows...
_RANGE = 0.01
# ...and above those of noise. Their roots reach about as far above their median as below it (the
# Marchenko-Pastur law); this margin covers the rest, for twice as many averages as microphones.
_NOISE_MARGIN = 1.5
# A float32 sum that cancels to this share of its terms is still right to about 0.1%.
_CANCELLATION = 2e-4


class Modes(NamedTuple):
    """The eigenvalues of a CSM, largest first, and an eigenvector in each row."""

    values: Float[Array, " mode"]
    vectors: Complex[Array, "mode mic"]

    def source_count(self, given: Array | int) -> Int[Array, ""]:
        """The number of sources: as `given`, or if that is zero as the eigenvalues show."""
        median = self.values[len(self.values) // 2]
        excess, below = self.values - median, median - self.values[-1]
        # The excess of (2 √median − √lowest)² over the median, from one to three times `below`.
        root = jnp.sqrt(jnp.clip(ratio(self.values[-1], median), 0, 1))
        least = jnp.maximum(_RANGE * excess[0], _NOISE_MARGIN * below * (3 - root) / (1 + root))
        return jnp.where(given > 0, given, jnp.maximum(jnp.sum(excess > least), 1)).astype("int32")

    def powers(self, count: Array, remove_noise: bool) -> Float[Array, " mode"]:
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


def squared_norms(
    rows: Complex[Array, "row mic"],
) -> Callable[[Vectors, Array], Float[Array, " point"]]:
    """A function of vectors w and their ‖w‖² that gives ‖R w‖², for the matrix R of these rows.

    wᴴ (Rᴴ R) w takes half the work, but rounding swamps it where w is almost a null of R. Those
    are the peaks of a map, so points among which there is one are done again.
    """
    real, imag = rows.real, rows.imag
    gram = folded_outer(real, -imag)
    least = _CANCELLATION * gram.diagonal().max()

    def exactly(weights: tuple[Array, Array]) -> Array:
        return summed(matmul(jnp.block([[real, -imag], [imag, real]]), jnp.vstack(weights)) ** 2)

    def of(vectors: Vectors, size: Array) -> Array:
        quick = response(gram, *vectors.weights)
        return jax.lax.cond((quick < least * size).any(), exactly, lambda _: quick, vectors.weights)

    return of


def summed(terms: Float[Array, "row point"]) -> Float[Array, " point"]:
    """The sum of the rows, as a product, which XLA does faster on CPU."""
    return matmul(jnp.ones(len(terms), terms.dtype), terms)


def ratio(above: Array | float, below: Array) -> Array:
    """above / below, and zero at a point that has no weights."""
    return above / jnp.where(below > 0, below, jnp.inf)
