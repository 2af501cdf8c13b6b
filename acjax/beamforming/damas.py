"""DAMAS (Brooks and Humphreys, 2006): deconvolution of the conventional map by Gauss-Seidel."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.memory import check_memory
from acjax.beamforming.problem import (
    check_bins,
    check_layout,
    normalise,
    routes,
    used_part,
)
from acjax.beamforming.schedule import as_one_kernel, map_bins
from acjax.physics.folding import folded_outer, response
from acjax.physics.precision import matmul
from acjax.physics.propagation import Flow, Paths, transfer_parts
from acjax.physics.steering import check_steering
from acjax.validation import check_count

_BLOCK_ROWS = 128


def damas(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = 100,
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = True,
    flow: Flow | None = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """Powers of incoherent sources whose point-spread functions sum to the conventional map.

    Starting from that map, each of the `iterations` sweeps once through the points in their order
    and keeps every power non-negative. With `remove_diagonal` the point-spread functions lose their
    diagonal terms too, so levels stay true. Memory and time grow with the square of the number of
    points. The other arguments are those of `conventional`.
    """
    layout = check_layout(mics, points, flow)
    count = len(layout.points)
    check_memory("damas", count, len(layout.mics))
    maps = map_bins(
        _damas,
        *check_bins(csm, frequencies, len(layout.mics), speed_of_sound),
        *routes(layout, check_steering(steering), remove_diagonal),
        check_count("iterations", iterations),
        point_count=count,
        bytes_per_bin=count * (4 * count + 48 * len(layout.mics)),
        remove_diagonal=remove_diagonal,
    )
    return jax.device_put(maps)


def _damas(
    folded: Array,
    wave: Array,
    route: Paths,
    steer: Paths,
    iterations: int,
    *,
    remove_diagonal: bool,
) -> Array:
    folded, scale = normalise(folded, remove_diagonal)
    a, w = transfer_parts(route, wave), transfer_parts(steer, wave)
    dirty = response(folded, *w)
    spread = _spread_matrix(a, w, remove_diagonal)
    product = route.gain * steer.gain
    whole = jnp.sum(product, axis=0) ** 2
    own = whole - remove_diagonal * jnp.sum(product**2, axis=0)
    # A point beside a microphone is heard by that one alone, and is lost with the diagonal.
    seen = own > 1e-3 * whole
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
    return scale * jax.lax.while_loop(lambda state: state[0] < iterations, refresh, start)[1]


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
