"""DAMAS (Brooks and Humphreys, 2006): deconvolution of the conventional map by Gauss-Seidel."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.memory import check_memory
from acjax.beamforming.problem import Layout, check_bins, check_layout, normalise, response, routes
from acjax.physics.propagation import Flow, transfer_parts
from acjax.physics.steering import check_steering
from acjax.spectra.folding import fold
from acjax.validation import check_count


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
    """Powers of incoherent sources whose point-spread functions sum to the conventional map."""
    layout = check_layout(mics, points, flow)
    check_memory("damas", len(layout.points), len(layout.mics))
    csm, waves = check_bins(csm, frequencies, len(layout.mics), speed_of_sound)
    iterations = check_count("iterations", iterations)
    return _maps(fold(csm), waves, layout, iterations, check_steering(steering), remove_diagonal)


@partial(jax.jit, static_argnames=("steering", "remove_diagonal"))
def _maps(
    folded: Array,
    waves: Array,
    layout: Layout,
    iterations: int,
    steering: str,
    remove_diagonal: bool,
) -> Array:
    route, steer = routes(layout, steering, remove_diagonal)
    dot = partial(jnp.matmul, precision="highest")

    def one(item: tuple[Array, Array]) -> Array:
        csm, scale = normalise(item[0], remove_diagonal)
        (ar, ai), (wr, wi) = transfer_parts(route, item[1]), transfer_parts(steer, item[1])
        dirty = response(csm, wr, wi)
        w = jnp.vstack([wr, wi]).T
        psf = dot(w, jnp.vstack([ar, ai])) ** 2 + dot(w, jnp.vstack([ai, -ar])) ** 2
        whole = jnp.diag(psf)
        if remove_diagonal:
            psf -= dot(steer.gain.T**2, route.gain**2)
        seen = jnp.diag(psf) > 1e-3 * whole
        step = jnp.where(seen, 1 / jnp.diag(psf), 0)

        def cell(x: Array, i: Array) -> tuple[Array, None]:
            return x.at[i].set(jnp.maximum(x[i] + step[i] * (dirty[i] - dot(psf[i], x)), 0)), None

        def sweep(_: int, x: Array) -> Array:
            return jax.lax.scan(cell, x, jnp.arange(len(x)))[0]

        return scale * jax.lax.fori_loop(0, iterations, sweep, jnp.maximum(dirty, 0) * seen)

    return jax.lax.map(one, (folded, waves))
