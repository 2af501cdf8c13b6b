"""Generalised inverse beamforming: coherent sources for each eigenvector, as few as can be.

T. Suzuki, "L1 generalized inverse beam-forming algorithm resolving coherent/incoherent, distributed
and multipole sources", J. Sound Vib. 330, 2011.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.eigen import check_mode, modes, ratio, summed
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, check_range
from acjax.beamforming.schedule import Beams, map_bins
from acjax.runtime.folding import folded_outer
from acjax.runtime.precision import matmul
from acjax.validation import check_count

_ITERATIONS, _REGULARISATION = 10, 0.05


def gib(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    count: int | None = None,
    iterations: int = _ITERATIONS,
    regularisation: float = _REGULARISATION,
    remove_diagonal: bool = True,
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers of monopoles, at any coherence, in Pa² at the centroid.

    Each of the `count` largest eigenvalues gets its own complex amplitudes, by `amplitudes`. By
    default these are the ones that stand above the noise, down to 20 dB under the largest. A
    point's power includes its cross terms with the others, so neighbours that share a source add up
    to it. `remove_diagonal` takes the median of the other eigenvalues off each as noise. The other
    arguments are those of `conventional`, but the method has no steering.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    iterations = check_count("iterations", iterations)
    regularisation = check_range("regularisation", regularisation, 1e-5, 1)
    return _maps(problem, None, remove_diagonal, count, iterations, regularisation)


def _maps(
    problem: Problem,
    steering: str | None,
    remove_diagonal: bool = True,
    count: int | None = None,
    iterations: int = _ITERATIONS,
    regularisation: float = _REGULARISATION,
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    options = check_mode("count", count, problem.mic_count), iterations, regularisation
    return jax.device_put(map_bins(_gib, problem, "true location", remove_diagonal, *options))


METHOD = Method(
    name="gib",
    maps=_maps,
    reading="sum",
    options=("count", "iterations", "regularisation"),
    steps_per_beam=3,
    bytes_per_path=48,
)


def amplitudes(
    real: Float[Array, "point mic"],
    imag: Float[Array, "point mic"],
    pressure: Complex[Array, " mic"],
    iterations: int,
    regularisation: float,
) -> Complex[Array, " point"]:
    """The q with A q ≈ `pressure` and a small Σ |q|, for the rows real + j imag of Aᵀ.

    Each of the `iterations` solves q = W Aᴴ (A W Aᴴ + ε I)⁻¹ p, with W = diag |q| from the one
    before, and ε the share `regularisation` of the largest eigenvalue of A W Aᴴ.
    """

    def reweighted(_: int, q: Array) -> Array:
        weight = abs(q)
        root = jnp.sqrt(weight)[:, None]
        values, vectors = modes(folded_outer(root * real, root * imag))
        inverse = ratio(1, values + regularisation * values[0])
        return weight * _matched(
            real, imag, matmul(inverse * matmul(vectors.conj(), pressure), vectors)
        )

    return jax.lax.fori_loop(0, iterations, reweighted, jnp.ones(len(real), pressure.dtype))


def _matched(real: Array, imag: Array, p: Complex[Array, " mic"]) -> Complex[Array, " point"]:
    """Aᴴ p."""
    return jax.lax.complex(
        matmul(real, p.real) + matmul(imag, p.imag), matmul(real, p.imag) - matmul(imag, p.real)
    )


def _gib(folded: Array, beams: Beams, given: int, iterations: int, regularisation: float) -> Array:
    transfer, weights, _, _, remove_diagonal = beams.vectors()
    # Columns of one size, or Σ |q| would favour the points that the array hears best.
    real, imag = (part.T for part in weights)
    found, energy = modes(folded), summed(transfer[0] ** 2 + transfer[1] ** 2)
    count = found.source_count(given)
    powers = found.powers(count, remove_diagonal)

    def add(index: Array, total: Array) -> Array:
        mode = found.vectors[index]
        q = amplitudes(real, imag, mode, iterations, regularisation)
        field = jax.lax.complex(
            matmul(q.real, real) - matmul(q.imag, imag), matmul(q.real, imag) + matmul(q.imag, real)
        )
        shares = jnp.maximum((q.conj() * _matched(real, imag, field)).real, 0)
        # Regularisation shrinks the field, so its power is that of the mode's part along it.
        along = ratio(abs(jnp.sum(field.conj() * mode)) ** 2, jnp.sum(abs(field) ** 2))
        return total + powers[index] * along * ratio(shares, shares.sum())

    return ratio(jax.lax.fori_loop(0, count, add, jnp.zeros_like(energy)), energy)
