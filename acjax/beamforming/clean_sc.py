"""CLEAN-SC (Sijtsma, 2007): take the map's peak, and remove all that is coherent with it."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.memory import check_memory
from acjax.beamforming.problem import Layout, check_bins, check_layout, normalise, response, routes
from acjax.physics.propagation import Flow, transfer_parts
from acjax.physics.steering import check_steering
from acjax.spectra.folding import fold, unfold
from acjax.validation import check_count


def clean_sc(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = 50,
    gain: float = 0.6,
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = True,
    flow: Flow | None = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """Powers of the sources that CLEAN-SC finds, in Pa² at the centroid."""
    layout = check_layout(mics, points, flow)
    check_memory("clean-sc", len(layout.points), len(layout.mics))
    csm, waves = check_bins(csm, frequencies, len(layout.mics), speed_of_sound)
    iterations = check_count("iterations", iterations)
    return _maps(
        fold(csm), waves, layout, iterations, gain, check_steering(steering), remove_diagonal
    )


@partial(jax.jit, static_argnames=("steering", "remove_diagonal"))
def _maps(
    folded: Array,
    waves: Array,
    layout: Layout,
    iterations: int,
    gain: float,
    steering: str,
    remove_diagonal: bool,
) -> Array:
    _, steer = routes(layout, steering, remove_diagonal)
    dot = partial(jnp.matmul, precision="highest")
    used = 1 - remove_diagonal * jnp.eye(folded.shape[-1])

    def one(item: tuple[Array, Array]) -> Array:
        csm, scale = normalise(item[0], remove_diagonal)
        wr, wi = transfer_parts(steer, item[1])
        dirty = response(csm, wr, wi)
        floor = 1e-6 * jnp.max(abs(dirty))

        def step(state: tuple) -> tuple:
            n, _, peaks, csm, dirty, clean = state
            at = jnp.argmax(dirty)
            peak = dirty[at]
            w = jax.lax.complex(wr[:, at], wi[:, at])
            h = direct = dot(csm * used, w) / peak

            def refine(_: int, h: Array) -> Array:
                own = h.real**2 + h.imag**2
                return (direct + own * w) * jax.lax.rsqrt(1 + jnp.sum(own * abs(w) ** 2))

            if remove_diagonal:
                h = jax.lax.fori_loop(0, 20, refine, w)
            lobe = (dot(h.real, wr) + dot(h.imag, wi)) ** 2 + (
                dot(h.imag, wr) - dot(h.real, wi)
            ) ** 2
            if remove_diagonal:
                lobe -= dot(abs(h) ** 2, steer.gain**2)
            dirty -= gain * peak * lobe
            go = (n + 1 < iterations) & ((n <= 3) | (peak <= peaks[0])) & (dirty.max() > floor)
            csm -= gain * peak * jnp.outer(h, h.conj())
            return n + 1, go, jnp.append(peaks[1:], peak), csm, dirty, clean.at[at].add(gain * peak)

        start = 0, dirty.max() > floor, jnp.zeros(3), unfold(csm), dirty, jnp.zeros_like(dirty)
        return scale * jax.lax.while_loop(lambda state: state[1], step, start)[-1]

    return jax.lax.map(one, (folded, waves))
