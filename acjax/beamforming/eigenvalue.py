"""The conventional map of one eigenvalue of the CSM, which shows what is coherent with itself.

E. Sarradj, C. Schulze and A. Zeibig, "Identification of noise source mechanisms using orthogonal
beamforming", Noise and Vibration: Emerging Methods, 2005.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.eigen import check_mode, modes
from acjax.beamforming.lobes import lobes
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import Vectors, check_steering
from acjax.validation import check_count


def eigenvalue(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    component: int = 1,
    remove_diagonal: bool = True,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """The conventional map of λ v vᴴ, in Pa² at the centroid.

    `component` chooses the eigenvalue λ, from 1 for the largest. The eigenvectors are those of the
    whole CSM, and `remove_diagonal` applies to λ v vᴴ. With the diagonal kept, the maps of all
    components add up to the conventional map. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return _maps(
        problem, check_steering(steering), remove_diagonal, check_count("component", component)
    )


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = True, component: int = 1
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    component = check_mode("component", component, problem.mic_count)
    return jax.device_put(map_bins(_eigenvalue, problem, steering, remove_diagonal, component - 1))


METHOD = Method(
    name="eigenvalue",
    maps=_maps,
    reading="peak",
    options=("steering", "component"),
    bytes_per_path=16,
)


def _eigenvalue(folded: Array, beams: Beams, index: int) -> Array:
    values, vectors = modes(folded)
    p = vectors[index] * jnp.sqrt(jnp.maximum(values[index], 0))

    def read(v: Vectors) -> Array:
        steered = lobes(p.real, p.imag, jnp.vstack(v.weights), v.weights_squared, v.remove_diagonal)
        return v.level * jnp.maximum(steered, 0)

    return beams.each(read)
