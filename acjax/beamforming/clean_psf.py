"""CLEAN: take the map's peak, and remove the point-spread function of a monopole there.

J. A. Högbom, "Aperture synthesis with a non-regular distribution of interferometer baselines",
Astron. Astrophys. Suppl. 15, 1974.
"""

from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.lobes import FLOOR, check_gain, highest, lobes
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, used_part
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import check_steering
from acjax.runtime.folding import response
from acjax.validation import check_count

_ITERATIONS, _GAIN = 100, 0.6


class _State(NamedTuple):
    steps: Array
    improves: Array
    dirty: Float[Array, " point"]
    clean: Float[Array, " point"]


def clean_psf(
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
    """Powers of the sources that CLEAN finds, in Pa² at the centroid; zero elsewhere.

    Each of at most `iterations` steps moves the share `gain` of the map's peak to the result. A bin
    stops early once a step has not lowered the sum of the map's magnitudes, or 60 dB below the
    first peak. With `remove_diagonal` the point-spread functions lose their diagonal terms too. The
    other arguments are those of `conventional`.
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
    return jax.device_put(map_bins(_clean, problem, steering, remove_diagonal, iterations, gain))


METHOD = Method(
    name="clean-psf",
    maps=_maps,
    reading="sum",
    options=("steering", "iterations", "gain"),
    bytes_per_path=40,
)


def _clean(folded: Array, beams: Beams, iterations: int, gain: float) -> Array:
    (real, imag), parts, weights_squared, level, remove_diagonal = beams.vectors()
    dirty = response(used_part(folded, remove_diagonal), *parts)
    floor, weights = FLOOR * jnp.max(abs(dirty)), jnp.vstack(parts)

    def step(state: _State) -> _State:
        top = highest(state.dirty)
        taken = gain * (level * state.dirty)[top]
        spread = lobes(real[:, top], imag[:, top], weights, weights_squared, remove_diagonal)
        dirty = state.dirty - taken * spread
        improves = jnp.sum(abs(dirty) - abs(state.dirty)) < 0
        return _State(state.steps + 1, improves, dirty, state.clean.at[top].add(taken))

    def goes_on(state: _State) -> Array:
        return (state.steps < iterations) & state.improves & (state.dirty.max() > floor)

    start = _State(jnp.int32(0), jnp.bool(True), dirty, jnp.zeros_like(dirty))
    return jax.lax.while_loop(goes_on, step, start).clean
