"""The point-spread function: the conventional map of a lone source."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from acjax import validation
from acjax.beamforming.conventional import conventional
from acjax.beamforming.problem import Layout, check_layout
from acjax.errors import InputError
from acjax.physics.propagation import Flow, transfer


def point_spread(
    source: Float[ArrayLike, "3"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = False,
    flow: Flow | None = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """The conventional map of a monopole at `source` that gives 1 Pa² at the centroid.

    The options are those of `conventional`, but the diagonal is kept by default, as it is where
    arrays' beam widths and side lobes are quoted.
    """
    if np.shape(source) != (3,):
        raise InputError(f"source must be one position (x, y, z), not shape {np.shape(source)}.")
    xp = jnp if isinstance(source, jax.core.Tracer) else np
    layout = check_layout(mics, xp.atleast_2d(source), flow)
    frequencies = validation.check_frequencies(frequencies, np.shape(frequencies)[:1] or (1,))
    speed_of_sound = validation.check_positive("speed_of_sound", speed_of_sound)
    return conventional(
        _lone_source(layout, frequencies, speed_of_sound),
        frequencies,
        mics,
        points,
        speed_of_sound=speed_of_sound,
        remove_diagonal=remove_diagonal,
        flow=flow,
        steering=steering,
    )


@jax.jit
def _lone_source(layout: Layout, frequencies: Array, speed_of_sound: float) -> Array:
    at = partial(transfer, layout.points, layout.mics, speed_of_sound=speed_of_sound)
    p = jax.vmap(partial(at, flow=layout.flow))(frequencies)[:, 0]
    return p[:, :, None] * p[:, None].conj()
