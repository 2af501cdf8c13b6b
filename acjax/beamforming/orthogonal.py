"""Orthogonal beamforming: each eigenvalue is one source, at the peak of its eigenvector's map.

E. Sarradj, "A fast signal subspace approach for the determination of absolute levels from phased
microphone array measurements", J. Sound Vib. 329, 2010.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.eigen import check_mode, modes, ratio, summed
from acjax.beamforming.lobes import highest, lobes
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import check_steering


def orthogonal(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    count: int | None = None,
    remove_diagonal: bool = True,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """The power λ / ‖a‖² of each of the `count` largest eigenvalues, in Pa² at the centroid.

    By default these are the ones that stand above the noise, down to 20 dB under the largest.
    Sources of about equal power share their eigenvectors, and may all land on one place.
    `remove_diagonal` applies to the search for each peak, and takes the median of the other
    eigenvalues off each as noise. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return _maps(problem, check_steering(steering), remove_diagonal, count)


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = True, count: int | None = None
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    count = check_mode("count", count, problem.mic_count)
    return jax.device_put(map_bins(_orthogonal, problem, steering, remove_diagonal, count))


METHOD = Method(
    name="orthogonal", maps=_maps, reading="sum", options=("steering", "count"), bytes_per_path=32
)


def _orthogonal(folded: Array, beams: Beams, given: int) -> Array:
    (real, imag), parts, weights_squared, _, remove_diagonal = beams.vectors()
    found, weights, energy = modes(folded), jnp.vstack(parts), summed(real**2 + imag**2)
    count = found.source_count(given)
    powers = found.powers(count, remove_diagonal)

    def add(index: Array, placed: Array) -> Array:
        v = found.vectors[index]
        top = highest(lobes(v.real, v.imag, weights, weights_squared, remove_diagonal))
        return placed.at[top].add(powers[index])

    return ratio(jax.lax.fori_loop(0, count, add, jnp.zeros_like(energy)), energy)
