"""CLEAN-SC: take the map's peak, and remove all that is coherent with it.

P. Sijtsma, "CLEAN based on spatial source coherence", Int. J. Aeroacoustics 6(4), 2007.
"""

from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.lobes import FLOOR, check_gain, highest, lobes
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, used_part
from acjax.beamforming.schedule import Beams, as_one_kernel, map_bins
from acjax.physics.steering import check_steering
from acjax.runtime.folding import response
from acjax.runtime.precision import matmul
from acjax.validation import check_count

_ITERATIONS, _GAIN = 50, 0.6
_PATIENCE = 3  # steps within which the peak must have fallen
_REFINEMENTS = 20  # turns of the fixed point in `_restore_diagonal`


class _State(NamedTuple):
    steps: Array
    stalled: Array
    peaks: Float[Array, " recent"]
    folded: Float[Array, "mic mic"]
    dirty: Float[Array, " point"]
    top: Array
    clean: Float[Array, " point"]


def clean_sc(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = _ITERATIONS,
    gain: float = _GAIN,
    remove_diagonal: bool = True,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers of the sources that CLEAN-SC finds, in Pa² at the centroid; zero elsewhere.

    Each of at most `iterations` steps moves the share `gain` of the map's peak to the result. A bin
    stops early when its peak is higher than three steps before, or 60 dB below the first. Sources
    that are coherent with a stronger one are removed with it. The other arguments are those of
    `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    gain, iterations = check_gain(gain), check_count("iterations", iterations)
    return _maps(problem, check_steering(steering), remove_diagonal, iterations, gain)


def _maps(
    problem: Problem,
    steering: str,
    remove_diagonal: bool = True,
    iterations: int = _ITERATIONS,
    gain: float = _GAIN,
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    return jax.device_put(map_bins(_clean_sc, problem, steering, remove_diagonal, iterations, gain))


METHOD = Method(
    name="clean-sc",
    maps=_maps,
    reading="sum",
    options=("steering", "iterations", "gain"),
    bytes_per_path=32,
)


def _clean_sc(folded: Array, beams: Beams, iterations: int, gain: float) -> Array:
    _, parts, weights_squared, level, remove_diagonal = beams.vectors()
    folded = used_part(folded, remove_diagonal)
    dirty = response(folded, *parts)
    floor, weights = FLOOR * jnp.max(abs(dirty)), jnp.vstack(parts)

    def step(state: _State) -> _State:
        peak = state.dirty[state.top]
        w = weights[:, state.top].reshape(2, -1)
        # C w, from the folded matrix S: S w and Sᵀ w hold the products with Re C ± Im C.
        (a, b), (c, d) = matmul(w, state.folded.T), matmul(w, state.folded)
        h = jnp.stack([a + c - b + d, b + d + a - c]) / (2 * peak)
        if remove_diagonal:
            h = as_one_kernel(_restore_diagonal, h, w)
        real, imag = h
        taken = gain * peak
        dirty = state.dirty - taken * lobes(real, imag, weights, weights_squared, remove_diagonal)
        source = (real + imag)[:, None] * real + (imag - real)[:, None] * imag
        return _State(
            steps=state.steps + 1,
            stalled=(state.steps > _PATIENCE) & (peak > state.peaks[0]),
            peaks=jnp.append(state.peaks[1:], peak),
            folded=state.folded - taken * used_part(source, remove_diagonal),
            dirty=dirty,
            top=highest(dirty),
            clean=state.clean.at[state.top].add(taken),
        )

    def goes_on(state: _State) -> Array:
        return (state.steps < iterations) & ~state.stalled & (state.dirty[state.top] > floor)

    peaks, clean = jnp.zeros(_PATIENCE, dirty.dtype), jnp.zeros_like(dirty)
    start = _State(jnp.int32(0), jnp.bool(False), peaks, folded, dirty, highest(dirty), clean)
    return level * jax.lax.while_loop(goes_on, step, start).clean


def _restore_diagonal(direct: Float[Array, "2 mic"], w: Float[Array, "2 mic"]) -> Array:
    """Sijtsma's fixed point h = (direct + H w) / √(1 + wᴴ H w), with H = diag |h|²."""
    w_squared = w[0] ** 2 + w[1] ** 2

    def refine(_: int, h: Array) -> Array:
        own = h[0] ** 2 + h[1] ** 2
        return (direct + own * w) / jnp.sqrt(1 + jnp.sum(own * w_squared))

    return jax.lax.fori_loop(0, _REFINEMENTS, refine, w)
