"""Lawson and Hanson's method as one compiled loop, for problems too small to repay block steps.

The points in use sit in slots. Taking one in or out is the same rank-one change to the inverse of
their Gram matrix. Rounding errors add up over these changes, so the result is only a start.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from acjax.beamforming.schedule import as_one_kernel

_LEAST = 1e-11  # of a slope, and of the part of a point that is new
_PIVOTS_PER_SLOT = 20

_put = partial(jax.lax.dynamic_update_index_in_dim, axis=0)


class _State(NamedTuple):
    gram: Float[Array, "slot point"]
    inverse: Float[Array, "slot slot"]
    point: Int[Array, " slot"]  # -1 in an empty slot
    power: Float[Array, " slot"]  # never negative
    free: Float[Array, " slot"]  # the optimum on these points, of any sign
    slope: Float[Array, " point"]  # of the fit at `free`
    new: Float[Array, " point"]  # the squared norm that the points in use cannot stand in for
    reach: Int[Array, ""]  # the slots from this one on have never been used
    left: Int[Array, ""]  # pivots


class _Pivot(NamedTuple):
    """The inverse gains `column` `column`ᵀ / `size`, and `free` gains `column` `pull` / `size`."""

    slot: Int[Array, ""]
    point: Int[Array, ""]
    row: Float[Array, " point"]
    column: Float[Array, " slot"]
    size: Float[Array, ""]
    pull: Float[Array, ""]
    left: Int[Array, ""]


def pivoted(
    atoms: Complex[np.ndarray, "point mic"], dirty: np.ndarray, slots: int, remove_diagonal: bool
) -> tuple[Int[np.ndarray, " source"], Float[np.ndarray, " source"]]:
    """At most `slots` points and their powers, for unit `atoms` and their response to the CSM."""
    scale = abs(dirty).max() or 1.0
    with jax.enable_x64(True):
        # XLA aborts if a kernel that it compiles whole has an argument that it does not need.
        rows = np.vstack([atoms.real.T, atoms.imag.T, dirty / scale])
        point, power = np.asarray(_solve(rows, slots, remove_diagonal))
    return point[power > 0].astype(int), scale * power[power > 0]


@partial(jax.jit, static_argnums=(1, 2))
def _solve(rows: Array, slots: int, remove_diagonal: bool) -> Float[Array, "2 slot"]:
    def loop(rows: Array) -> Array:
        atoms, count = jnp.split(rows[:-1], 2), rows.shape[1]
        first = _State(
            gram=jnp.zeros((slots, count)),
            inverse=jnp.zeros((slots, slots)),
            point=jnp.full(slots, -1),
            power=jnp.zeros(slots),
            free=jnp.zeros(slots),
            slope=rows[-1],
            new=_overlap(atoms, atoms, remove_diagonal),
            reach=jnp.array(0),
            left=jnp.array(_PIVOTS_PER_SLOT * slots),
        )
        step = partial(_step, atoms, remove_diagonal)
        last = jax.lax.while_loop(lambda state: state.left > 0, step, first)
        return jnp.stack([last.point, last.power])

    return as_one_kernel(loop, rows)


def _overlap(atoms: list[Array], others: list[Array], remove_diagonal: bool) -> Array:
    """The inner product of a aᴴ and b bᴴ, from real and imaginary parts with axes (mic, point)."""

    def add(mic: Array, sums: tuple) -> tuple:
        ar, ai, br, bi = (part[mic] for part in (*atoms, *others))
        real, imag = ar * br + ai * bi, ar * bi - ai * br
        return sums[0] + real, sums[1] + imag, sums[2] + real**2 + imag**2

    mics, count = atoms[0].shape
    real, imag, own = jax.lax.fori_loop(0, mics, add, (jnp.zeros(count),) * 3)
    return real**2 + imag**2 - remove_diagonal * own


def _combined(weights: Array, rows: Array, count: Array) -> Array:
    """`weights @ rows` over the first `count` rows."""
    none = jnp.zeros(rows.shape[1])
    return jax.lax.fori_loop(0, count, lambda i, total: total + weights[i] * rows[i], none)


def _step(atoms: list[Array], remove_diagonal: bool, state: _State) -> _State:
    """Move towards `free`; drop the point that reaches zero first, or else take the best in."""
    share = jnp.where(state.free < 0, state.power / (state.power - state.free), 1.0)
    out = jnp.argmin(share)
    power = jnp.maximum(state.power + share[out] * (state.free - state.power), 0)

    def leave() -> _Pivot:
        column, none = state.inverse[out], jnp.array(-1)
        return _Pivot(out, none, state.gram[out], column, -column[out], state.free[out], state.left)

    def enter() -> _Pivot:
        useful = (state.slope > _LEAST) & (state.new > _LEAST)
        # Between the steepest slope and the largest gain, which takes fewer pivots than either.
        best = jnp.argmax(jnp.where(useful, state.slope**4 / state.new, 0))
        slot = jnp.argmin(state.point)
        possible = useful[best] & (state.point[slot] < 0)
        return _Pivot(
            slot,
            jnp.where(possible, best, state.point[slot]),
            _overlap(atoms, [part[:, best] for part in atoms], remove_diagonal),
            _put(-_combined(state.gram[:, best], state.inverse, state.reach), 1.0, slot),
            state.new[best],
            state.slope[best],
            state.left * possible,
        )

    pivot = jax.lax.cond(share[out] < 1, leave, enter)
    gram = _put(state.gram, pivot.row, pivot.slot)
    point = _put(state.point, pivot.point, pivot.slot)
    reach, used = jnp.maximum(state.reach, pivot.slot + 1), jnp.where(point < 0, 0.0, 1.0)
    change, scaled = _combined(pivot.column, gram, reach), pivot.column / pivot.size

    def update(i: Array, inverse: Array) -> Array:
        return _put(inverse, (inverse[i] + pivot.column[i] * scaled) * (used[i] * used), i)

    return _State(
        gram,
        jax.lax.fori_loop(0, reach, update, state.inverse),
        point,
        power * used,
        (state.free + pivot.pull * scaled) * used,
        state.slope - pivot.pull / pivot.size * change,
        state.new - change**2 / pivot.size,
        reach,
        pivot.left - 1,
    )
