"""CLEAN-SC: take the map's peak, and remove all that is coherent with it.

P. Sijtsma, "CLEAN based on spatial source coherence", Int. J. Aeroacoustics 6(4), 2007.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.method import Method
from acjax.beamforming.problem import Problem, check_problem, normalise, used_part
from acjax.beamforming.schedule import as_one_kernel, map_bins
from acjax.errors import InputError
from acjax.physics.propagation import Flow, Models
from acjax.physics.steering import Steering, check_steering, steering_to
from acjax.runtime.folding import response
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import is_traced
from acjax.validation import check_count, check_positive

_ITERATIONS, _GAIN = 50, 0.6
_PATIENCE = 3
_REFINEMENTS = 20
# Below this share of the first peak, what is left of a float32 map is rounding error.
_FLOOR = 1e-6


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
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = True,
    flow: Flow | None = None,
    model: Models = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """Powers of the sources that CLEAN-SC finds, in Pa² at the centroid; zero elsewhere.

    Each of at most `iterations` steps moves the share `gain` of the map's peak to the result. A bin
    stops early when its peak is higher than three steps before, or 60 dB below the first. Sources
    that are coherent with a stronger one are removed with it. The other arguments are those of
    `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, speed_of_sound, flow, model)
    gain = check_positive("gain", gain)
    if not is_traced(gain) and gain > 1:
        raise InputError(f"gain is the share of a peak taken in a step, at most 1, not {gain:g}.")
    iterations = check_count("iterations", iterations)
    return _maps(problem, check_steering(steering), remove_diagonal, iterations, gain)


def _maps(
    problem: Problem,
    steering: str,
    remove_diagonal: bool = True,
    iterations: int = _ITERATIONS,
    gain: float = _GAIN,
) -> Array:
    csm, inverse_wavelength, array, points = problem
    METHOD.check_memory(len(points), len(array.mics))
    steer = steering_to(array, points, steering, remove_diagonal)
    sizes = {"point_count": len(points), "bytes_per_bin": 24 * len(points) * len(array.mics)}
    return jax.device_put(
        map_bins(_clean_sc, csm, inverse_wavelength, steer, iterations, gain, **sizes)
    )


METHOD = Method(name="clean-sc", maps=_maps, reading="sum", bytes_per_path=32)


def _clean_sc(
    folded: Array, inverse_wavelength: Array, steer: Steering, iterations: int, gain: float
) -> Array:
    remove_diagonal = steer.remove_diagonal
    folded, scale = normalise(folded, remove_diagonal)
    _, parts, weights_squared, level = steer.at(inverse_wavelength)
    dirty = response(folded, *parts)
    floor, weights = _FLOOR * jnp.max(abs(dirty)), jnp.vstack(parts)

    def step(state: _State) -> _State:
        peak = state.dirty[state.top]
        w = weights[:, state.top].reshape(2, -1)
        # C w, from the folded matrix S: S w and Sᵀ w hold the products with Re C ± Im C.
        (a, b), (c, d) = matmul(w, state.folded.T), matmul(w, state.folded)
        h = jnp.stack([a + c - b + d, b + d + a - c]) / (2 * peak)
        if remove_diagonal:
            h = as_one_kernel(_restore_diagonal, h, w)
        real, imag = h
        z = matmul(jnp.stack([jnp.hstack([real, imag]), jnp.hstack([imag, -real])]), weights)
        lobes = z[0] ** 2 + z[1] ** 2
        if remove_diagonal:
            lobes -= matmul(real**2 + imag**2, weights_squared)
        taken = gain * peak
        dirty = state.dirty - taken * lobes
        source = (real + imag)[:, None] * real + (imag - real)[:, None] * imag
        return _State(
            steps=state.steps + 1,
            stalled=(state.steps > _PATIENCE) & (peak > state.peaks[0]),
            peaks=jnp.append(state.peaks[1:], peak),
            folded=state.folded - taken * used_part(source, remove_diagonal),
            dirty=dirty,
            top=_highest(dirty),
            clean=state.clean.at[state.top].add(taken),
        )

    def goes_on(state: _State) -> Array:
        return (state.steps < iterations) & ~state.stalled & (state.dirty[state.top] > floor)

    peaks, clean = jnp.zeros(_PATIENCE, dirty.dtype), jnp.zeros_like(dirty)
    start = _State(jnp.int32(0), jnp.bool(False), peaks, folded, dirty, _highest(dirty), clean)
    return scale * level * jax.lax.while_loop(goes_on, step, start).clean


def _highest(dirty: Float[Array, " point"]) -> Array:
    """`jnp.argmax`, as two plain reductions, which XLA vectorises on CPU."""
    return jnp.min(jnp.where(dirty == jnp.max(dirty), jnp.arange(len(dirty)), len(dirty) - 1))


def _restore_diagonal(direct: Float[Array, "2 mic"], w: Float[Array, "2 mic"]) -> Array:
    """Sijtsma's fixed point h = (direct + H w) / √(1 + wᴴ H w), with H = diag |h|²."""
    w_squared = w[0] ** 2 + w[1] ** 2

    def refine(_: int, h: Array) -> Array:
        own = h[0] ** 2 + h[1] ** 2
        return (direct + own * w) / jnp.sqrt(1 + jnp.sum(own * w_squared))

    return jax.lax.fori_loop(0, _REFINEMENTS, refine, w)
