"""DAMAS: deconvolution of the conventional map by Gauss-Seidel.

T. F. Brooks and W. M. Humphreys, "A deconvolution approach for the mapping of acoustic sources
(DAMAS) determined from phased microphone arrays", J. Sound Vib. 294, 2006.
"""

import math
from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, used_part
from acjax.beamforming.schedule import Beams, as_one_kernel, map_bins
from acjax.physics.steering import LEAST_CROSS_SHARE, check_steering
from acjax.runtime.folding import folded_outer, response
from acjax.runtime.precision import matmul
from acjax.validation import check_count

_BLOCK_ROWS = 128


def damas(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = 100,
    remove_diagonal: bool = True,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers of incoherent sources whose point-spread functions sum to the conventional map.

    Starting from that map, each of the `iterations` sweeps once through the points in their order
    and keeps every power non-negative. With `remove_diagonal` the point-spread functions lose their
    diagonal terms too, so levels stay true. Memory and time grow with the square of the number of
    points. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    iterations = check_count("iterations", iterations)
    return _maps(problem, check_steering(steering), remove_diagonal, iterations)


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = True, iterations: int = 1000
) -> Array:
    """The job's grid is so much finer than the beam that levels take many sweeps to settle."""
    METHOD.check_memory(count := len(problem.points), problem.mic_count)
    options = steering, remove_diagonal, iterations
    memory = 4 * count + 24 * problem.mic_count
    return jax.device_put(map_bins(_damas, problem, *options, bytes_per_point=memory))


METHOD = Method(
    name="damas",
    maps=_maps,
    reading="sum",
    options=("steering", "iterations"),
    steps_per_beam=2,
    bytes_per_path=96,
    bytes_per_pair=4,
)


def _damas(folded: Array, beams: Beams, iterations: int) -> Array:
    a, w, _, level, remove_diagonal = beams.vectors()
    folded = used_part(folded, remove_diagonal)
    dirty = level * response(folded, *w)
    spread = _spread_matrix(a, w, remove_diagonal)
    product = a[0] * w[0] + a[1] * w[1]
    whole = jnp.sum(product, axis=0) ** 2
    own = whole - remove_diagonal * jnp.sum(product**2, axis=0)
    seen = own > LEAST_CROSS_SHARE * whole
    step = jnp.where(seen, 1 / own, 0)

    def refresh(state: tuple[Array, Array]) -> tuple[Array, Array]:
        """Form the residual anew after 0, 1, 4, 16... sweeps, before rounding errors pile up.

        As the map of what is left of the CSM, it is far more exact than as a difference of maps.
        """
        done, power = state
        left = folded - folded_outer(*((part * jnp.sqrt(power)).T for part in a))
        residual = response(used_part(left, remove_diagonal), *w)
        until = jnp.clip(4 * done, 1, jnp.int32(iterations))
        return until, as_one_kernel(_sweeps, spread, step, residual, power, until - done)

    start = jnp.int32(0), jnp.where(seen, jnp.maximum(dirty, 0), 0)
    return jax.lax.while_loop(lambda state: state[0] < iterations, refresh, start)[1]


def _spread_matrix(
    a: tuple[Array, Array], w: tuple[Array, Array], remove_diagonal: bool
) -> Float[Array, "source point"]:
    """The map of a unit source at each point, |wᴴ a|², followed by a few rows of zeros."""
    mic_count, count = a[0].shape
    blocks = math.ceil(count / _BLOCK_ROWS)
    rows = math.ceil(count / blocks)
    sources = jnp.pad(jnp.stack(a).mT, ((0, 0), (0, blocks * rows - count), (0, 0)))
    weights, weights_squared = jnp.vstack(w), w[0] ** 2 + w[1] ** 2

    def block(parts: Array) -> Array:
        real, imag = parts
        z = matmul(jnp.block([[real, imag], [imag, -real]]), weights)
        spread = z[:rows] ** 2 + z[rows:] ** 2
        return spread - matmul(real**2 + imag**2, weights_squared) if remove_diagonal else spread

    sources = sources.reshape(2, blocks, rows, mic_count).swapaxes(0, 1)
    return jax.lax.map(block, sources).reshape(-1, count)


def _sweeps(spread: Array, step: Array, residual: Array, power: Array, count: Array) -> Array:
    """Gauss-Seidel on the residual: the many points that stay at zero cost one comparison each."""

    def visit(state: tuple[Array, Array], i: Array) -> tuple[tuple[Array, Array], None]:
        change = jnp.maximum(step[i] * state[0][i], -state[1][i])

        def move(residual: Array, power: Array) -> tuple[Array, Array]:
            return residual - change * spread[i], jax.lax.dynamic_update_index_in_dim(
                power, power[i] + change, i, 0
            )

        return jax.lax.cond(change != 0, move, lambda *same: same, *state), None

    def sweep(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        return jax.lax.scan(visit, state, jnp.arange(len(power), dtype=jnp.uint32))[0]

    return jax.lax.fori_loop(0, count, sweep, (residual, power))[1]
