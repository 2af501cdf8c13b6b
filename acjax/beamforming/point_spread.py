"""The point-spread function: the conventional map of a lone source."""

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from acjax import validation
from acjax.beamforming.conventional import conventional
from acjax.errors import InputError
from acjax.physics.propagation import Flow, Models, Propagation
from acjax.runtime.tracing import as_array


def point_spread(
    source: Float[ArrayLike, "3"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    speed_of_sound: float = 343.0,
    remove_diagonal: bool = False,
    flow: Flow | None = None,
    model: Models = None,
    steering: str = "true level",
) -> Float[Array, "freq point"]:
    """The conventional map of a monopole at `source` that gives 1 Pa² at the centroid.

    The options are those of `conventional`, but the diagonal is kept by default, as it is where
    arrays' beam widths and side lobes are quoted.
    """
    if np.shape(source) != (3,):
        raise InputError(f"source must be one position (x, y, z), not shape {np.shape(source)}.")
    array = validation.check_array(mics, speed_of_sound, flow, model)
    place = validation.check_positions("source", as_array(source)[None])
    frequencies = validation.check_frequencies(frequencies, np.shape(frequencies)[:1] or (1,))
    array.check_use(place, frequencies)
    return conventional(
        _lone_source(array, place - array.centroid, frequencies / array.speed_of_sound),
        frequencies,
        mics,
        points,
        speed_of_sound=speed_of_sound,
        remove_diagonal=remove_diagonal,
        flow=flow,
        model=model,
        steering=steering,
    )


@jax.jit
def _lone_source(array: Propagation, place: Array, inverse_wavelength: Array) -> Array:
    p = jax.vmap(array.transfer, (None, 0))(array.paths(place), inverse_wavelength)[:, 0]
    return p[:, :, None] * p[:, None].conj()
