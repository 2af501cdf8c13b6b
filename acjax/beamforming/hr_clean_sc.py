"""High-resolution CLEAN-SC, which separates sources within a beam width of each other.

CLEAN-SC takes for one source all that is coherent with the output at the map's peak, where close
sources mix. Here each source gets a marker instead: a point on its main lobe at which the other
sources are quietest. Markers and places are found in turn.

P. Sijtsma, R. Merino-Martinez, A. M. N. Malgoezar and M. Snellen, "High-resolution CLEAN-SC: theory
and experimental validation", Int. J. Aeroacoustics 16, 2017.
"""

from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from acjax.beamforming.eigen import check_mode, modes, ratio, summed
from acjax.beamforming.lobes import FLOOR, highest, lobes
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, used_part
from acjax.beamforming.schedule import Beams, map_bins
from acjax.runtime.folding import fold, response, unfold
from acjax.runtime.precision import matmul
from acjax.validation import check_count

_ITERATIONS = 20
MOST_SOURCES = 25
_LEAST_LOBE = 0.25  # the paper's μ: a marker lies within 6 dB of the top of its source's main lobe


class _Sources(NamedTuple):
    """In fixed slots; an empty one has no power."""

    point: Int[Array, " slot"]
    power: Float[Array, " slot"]  # summed over the microphones


def hr_clean_sc(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    count: int | None = None,
    iterations: int = _ITERATIONS,
    remove_diagonal: bool = True,
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers of up to `count` incoherent sources, in Pa² at the centroid; zero elsewhere.

    By default there is one for each eigenvalue above the noise, down to 20 dB under the largest;
    the most is 25. The search ends when no source moves, or after `iterations` rounds. With
    `remove_diagonal`, the diagonal of the sources found stands in for the measured one. The other
    arguments are those of `conventional`, but the method has its own steering.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return _maps(problem, None, remove_diagonal, count, check_count("iterations", iterations))


def _maps(
    problem: Problem,
    steering: str | None,
    remove_diagonal: bool = True,
    count: int | None = None,
    iterations: int = _ITERATIONS,
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    count = check_mode("count", count, min(problem.mic_count - 1, MOST_SOURCES))
    return jax.device_put(
        map_bins(
            _hr_clean_sc,
            problem,
            "true location",
            remove_diagonal,
            count,
            iterations,
            bytes_per_point=24 * MOST_SOURCES,
        )
    )


METHOD = Method(
    name="hr-clean-sc",
    maps=_maps,
    reading="sum",
    options=("count", "iterations"),
    steps_per_beam=6,
    bytes_per_path=64,
)


def _hr_clean_sc(folded: Array, beams: Beams, given: int, iterations: int) -> Array:
    (real, imag), weights, weights_squared, _, remove_diagonal = beams.vectors()
    size = jnp.sqrt(summed(weights_squared))
    parts = [ratio(part, size) for part in weights]
    stacked, squares, unit = (
        jnp.vstack(parts),
        ratio(weights_squared, size**2),
        jax.lax.complex(*parts).T,
    )
    slots = min(len(folded) - 1, MOST_SOURCES)
    count = jnp.minimum(modes(folded).source_count(given), slots)
    measured = unfold(used_part(folded, remove_diagonal))

    def steered(p: Complex[Array, " mic"]) -> Float[Array, " point"]:
        return lobes(p.real, p.imag, stacked, squares, False)

    def completed(found: _Sources) -> Complex[Array, "mic mic"]:
        own = matmul(found.power, abs(unit[found.point]) ** 2)
        return measured + jnp.diag(own) if remove_diagonal else measured

    def coherent_part(csm: Array, marker: Array) -> Complex[Array, " mic"]:
        """The pressures that are coherent with the output at a marker."""
        heard = matmul(csm, unit[marker])
        return heard * ratio(
            1, jnp.sqrt(jnp.maximum(jnp.vdot(unit[marker], heard, precision="highest").real, 0))
        )

    def start(slot: Array, state: tuple[Array, Array, _Sources]) -> tuple[Array, Array, _Sources]:
        """A step of plain CLEAN-SC with a gain of one."""
        csm, dirty, found = state
        top = highest(dirty)
        p = coherent_part(csm, top) * (dirty[top] > floor)
        spread = steered(p)
        found = _put(found, slot, _Sources(top, spread[top]))
        return csm - p[:, None] * p.conj(), dirty - spread, found

    def move(slot: Array, found: _Sources) -> _Sources:
        others = unit[found.point] * ((found.power > 0) & (jnp.arange(slots) != slot))[:, None]
        # ‖Σ g gᴴ u‖² over the other sources' vectors g, against this source's own lobe.
        leak = matmul(others.T, others.conj())
        theirs = matmul(others.T * found.power, others.conj())
        leak, own = response(fold(matmul(leak, leak)), *parts), steered(unit[found.point[slot]])
        # The small constant keeps a lone source's marker on its peak.
        marker = highest(jnp.where(own >= _LEAST_LOBE, -(leak + FLOOR) / own, -jnp.inf))
        # Where the points hold no null of the others, what those still give there is taken off.
        # That also keeps a `count` that is too high from counting a source twice.
        spread = steered(coherent_part(completed(found) - theirs, marker))
        top = highest(spread)
        return _put(found, slot, _Sources(top, spread[top] * (found.power[slot] > 0)))

    def turn(state: tuple[Array, Array, _Sources]) -> tuple[Array, Array, _Sources]:
        rounds, _, before = state
        found = jax.lax.fori_loop(0, count, move, before)
        changed = (found.point != before.point) | (
            abs(found.power - before.power) > 1e-3 * found.power
        )
        return rounds + 1, changed.any(), found

    # Without its diagonal a CSM is indefinite, so the start restores a mean one.
    lift = -jnp.linalg.eigvalsh(measured)[0] if remove_diagonal else 0
    whole = measured + lift * jnp.eye(len(folded), dtype=folded.dtype)
    dirty = response(fold(whole), *parts)
    floor, empty = 100 * FLOOR * dirty.max(), jnp.zeros(slots, highest(dirty).dtype)
    none = _Sources(empty, jnp.zeros(slots, dirty.dtype))
    first = (
        jnp.int32(0),
        jnp.bool(True),
        jax.lax.fori_loop(0, count, start, (whole, dirty, none))[2],
    )
    found = jax.lax.while_loop(lambda state: (state[0] < iterations) & state[1], turn, first)[2]
    return ratio(jnp.zeros_like(dirty).at[found.point].add(found.power), summed(real**2 + imag**2))


def _put(found: _Sources, slot: Array, one: _Sources) -> _Sources:
    return jax.tree.map(lambda values, value: values.at[slot].set(value), found, one)
