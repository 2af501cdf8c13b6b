"""Capon's method: the least power that weights can pass while they pass a point unchanged.

J. Capon, "High-resolution frequency-wavenumber spectrum analysis", Proc. IEEE 57, 1969.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.diagonal import with_diagonal
from acjax.beamforming.eigen import ratio, squared_norms, summed
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, check_range
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import Vectors, check_steering
from acjax.runtime.folding import unfold

_LOADING = 0.01
# Of the trace. Float32 cannot tell a smaller eigenvalue from zero.
_LEAST_LOADING = 1e-6


def capon(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    loading: float = _LOADING,
    remove_diagonal: bool = False,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """The map ‖w‖⁴ / (wᴴ C⁻¹ w), by default 1 / (aᴴ C⁻¹ a), in Pa² at the centroid.

    `loading` times the mean of the diagonal is first added to the diagonal, and never less than
    makes C invertible. More of it gives wider peaks that forgive more error in the steering. With K
    averages of M microphones and no loading, levels are low by the factor (K − M + 1) / K. The
    method needs a diagonal, so `remove_diagonal` puts that of `reconstruct_diagonal` in place of
    the measured one. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    loading = check_range("loading", loading, 0, 1000)
    return _maps(problem, check_steering(steering), remove_diagonal, loading)


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = False, loading: float = _LOADING
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    problem = with_diagonal(problem, remove_diagonal)
    return jax.device_put(map_bins(_capon, problem, steering, False, loading))


METHOD = Method(
    name="capon",
    maps=_maps,
    reading="peak",
    options=("steering", "loading"),
    sharp=True,
    steps_per_beam=6,
    bytes_per_path=16,
)


def _capon(folded: Array, beams: Beams, loading: float) -> Array:
    csm, eye = unfold(folded), jnp.eye(len(folded), dtype=folded.dtype)
    trace = jnp.maximum(jnp.trace(folded), 1)
    least, wanted = _LEAST_LOADING * trace, loading * trace / len(folded)

    def factorised(added: Array) -> tuple[Array, Array]:
        return added, jnp.linalg.cholesky(csm + added * eye, symmetrize_input=False)

    # Few averages or no noise leave a pivot that is only rounding error. A removed diagonal or a
    # subtracted background leaves negative eigenvalues, and so no factor at all.
    _, lower = jax.lax.while_loop(
        lambda state: ~jnp.all(state[1].diagonal().real ** 2 > least) & (state[0] < 2 * len(csm)),
        lambda state: factorised(jnp.maximum(2 * state[0], 10 * least)),
        factorised(wanted),
    )
    inverse = squared_norms(jax.scipy.linalg.solve_triangular(lower, eye + 0j, lower=True))

    def read(v: Vectors) -> Array:
        size = summed(v.weights_squared)
        return v.level * ratio(size**2, inverse(v, size))

    return beams.each(read)
