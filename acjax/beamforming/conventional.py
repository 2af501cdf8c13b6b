"""Conventional (delay-and-sum) beamforming in the frequency domain."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.problem import Layout, check_bins, check_layout, response, routes
from acjax.physics.propagation import Flow, transfer_parts
from acjax.physics.steering import check_steering
from acjax.spectra.folding import fold


def conventional(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = True,
    flow: Flow | None = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """The power wᴴ C w that a lone source at each point would need, in Pa² at the centroid."""
    layout = check_layout(mics, points, flow)
    csm, waves = check_bins(csm, frequencies, len(layout.mics), speed_of_sound)
    return _maps(fold(csm), waves, layout, check_steering(steering), remove_diagonal)


@partial(jax.jit, static_argnames=("steering", "remove_diagonal"))
def _maps(
    folded: Array, waves: Array, layout: Layout, steering: str, remove_diagonal: bool
) -> Array:
    _, steer = routes(layout, steering, remove_diagonal)
    if remove_diagonal:
        folded = folded * (1 - jnp.eye(folded.shape[-1]))
    maps = jax.lax.map(lambda b: response(b[0], *transfer_parts(steer, b[1])), (folded, waves))
    return jnp.maximum(maps, 0)
