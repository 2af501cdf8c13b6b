"""Conventional (delay-and-sum) beamforming in the frequency domain."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.problem import check_bins, check_layout, normalise, routes, used_part
from acjax.beamforming.schedule import map_bins, map_groups
from acjax.physics.folding import response
from acjax.physics.precision import matmul
from acjax.physics.propagation import Flow, Paths, transfer_parts
from acjax.physics.steering import check_steering
from acjax.threads import serial_jit
from acjax.validation import is_traced, under_trace

# Pairs of a point and a microphone that are steered at once; they should stay in the cache.
_SLAB_PATHS = 2**18
_ALIGNED = 64  # points; a product is fastest on a multiple of them
# So many matrices of one frequency are mapped by one product, if its factor has at most this size.
_SCENES, _MOST_WEIGHTS = 64, 2**23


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
    """The power wᴴ C w that a lone source at each point would need, in Pa² at the centroid.

    Beyond the input and the result, memory does not grow with the number of points or bins.

    Args:
        csm: Cross-spectral matrices in Pa² per bin.
        frequencies: Frequency of each matrix in Hz. They may repeat, so scenes can be batched too.
        mics: Microphone positions in m.
        points: Focus positions in m.
        speed_of_sound: In m/s.
        remove_diagonal: Leave out each microphone's own spectrum, and with it noise that is not
            coherent between microphones. Values that this makes negative are returned as zero.
        flow: The wind tunnel's flow, if any.
        steering: One of `acjax.physics.steering.FORMULATIONS`.
    """
    layout = check_layout(mics, points, flow)
    bins = check_bins(csm, frequencies, len(layout.mics), speed_of_sound)
    check_steering(steering)
    count = len(layout.points)
    slabs = math.ceil(count * len(layout.mics) / _SLAB_PATHS)
    width = _ALIGNED * math.ceil(count / slabs / _ALIGNED)
    slabs = math.ceil(count / width)

    def map_slab(points: Array) -> Any:
        _, steer = routes(layout._replace(points=points), steering, remove_diagonal)
        if _is_batch(*bins, steer):
            return _map_batch(*bins, steer, remove_diagonal)
        return map_bins(
            _conventional,
            *bins,
            steer,
            point_count=width,
            bytes_per_bin=16 * steer.gain.size,
            remove_diagonal=remove_diagonal,
        )

    padded = layout.points[np.arange(slabs * width).reshape(slabs, width) % count]
    if under_trace(bins, layout):
        return jax.lax.map(map_slab, padded).swapaxes(0, 1).reshape(-1, slabs * width)[:, :count]
    return jax.device_put(np.hstack([map_slab(slab) for slab in padded])[:, :count])


def _conventional(folded: Array, wave: Array, steer: Paths, *, remove_diagonal: bool) -> Array:
    folded, scale = normalise(folded, remove_diagonal)
    return scale * jnp.maximum(response(folded, *transfer_parts(steer, wave)), 0)


def _is_batch(csm: Any, waves: Any, steer: Paths) -> bool:
    small = csm.shape[-1] * steer.gain.size <= _MOST_WEIGHTS
    many = len(waves) >= _SCENES and not is_traced(csm, waves, steer)
    return small and many and not np.ptp(np.float32(waves))


def _map_batch(csm: Any, waves: Any, steer: Paths, remove_diagonal: bool) -> np.ndarray:
    """At one frequency a map is linear in the CSM's entries, which halves the work."""
    weights = _weights(*_steering_rows(np.float32(waves[0]), steer), remove_diagonal)
    return map_groups(_weighted, csm, waves, weights, len(weights), 4 * len(weights), _SCENES)


@jax.jit
def _steering_rows(wave: Array, steer: Paths) -> list[Float[Array, "point 1 mic"]]:
    """Compiled apart from `_weights`, where XLA would compute them anew for each entry."""
    return [part.T[:, None] for part in transfer_parts(steer, wave)]


@partial(jax.jit, static_argnums=2)
def _weights(real: Array, imag: Array, remove_diagonal: bool) -> Float[Array, "point entry"]:
    """The factor on each entry of a folded CSM in `response`."""
    weights = (real + imag).mT * real + (imag - real).mT * imag
    return used_part(weights, remove_diagonal).reshape(len(weights), -1)


@serial_jit
def _weighted(count: int, folded: Array, waves: Array, weights: Array) -> Array:
    # XLA copies a product's right factor into its own layout, so that must be the small one.
    return jnp.maximum(matmul(weights, folded.reshape(len(folded), -1).T), 0).T
