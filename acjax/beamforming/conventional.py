"""Conventional (delay-and-sum) beamforming in the frequency domain."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.method import Method
from acjax.beamforming.problem import Problem, check_problem, used_part
from acjax.beamforming.schedule import ALIGNED, Beams, map_bins, map_groups
from acjax.physics.propagation import Flow, Models
from acjax.physics.steering import Steering, check_steering, steering_to
from acjax.runtime.folding import response
from acjax.runtime.padding import in_chunks
from acjax.runtime.precision import matmul
from acjax.runtime.threads import serial_jit
from acjax.runtime.tracing import is_traced, under_trace

# Pairs of a point and a microphone that are steered at once; this bounds the memory.
_SLAB_PATHS = 2**19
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
    model: Models = None,
    steering: str = "true level",
    shading: ArrayLike | None = None,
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
        model: Walls, a rigid sphere or another of `propagation.MODELS`, or a list of them.
        steering: One of `acjax.physics.steering.FORMULATIONS`.
        shading: A weight for each microphone, (mic,) or (freq, mic), as from `aperture_shading`.
    """
    problem = check_problem(csm, frequencies, mics, points, speed_of_sound, flow, model, shading)
    return _maps(problem, check_steering(steering), remove_diagonal)


def _maps(problem: Problem, steering: str, remove_diagonal: bool = True) -> Array:
    csm, _, array, points, _ = problem
    slabs = math.ceil(len(points) * len(array.mics) / _SLAB_PATHS)
    width = ALIGNED * math.ceil(len(points) / slabs / ALIGNED)

    def map_slab(points: Array) -> Any:
        slab = problem._replace(points=points)
        if _is_batch(slab):
            return _map_batch(slab, steering_to(array, points, steering, remove_diagonal))
        return map_bins(conventional_map, slab, steering, remove_diagonal)

    if under_trace(problem):
        maps = jax.lax.map(map_slab, in_chunks(points, width))
        return maps.swapaxes(0, 1).reshape(len(csm), -1)[:, : len(points)]
    return jax.device_put(np.hstack([*map(map_slab, in_chunks(points, width))])[:, : len(points)])


METHOD = Method(name="conventional", maps=_maps, reading="peak", options=("steering",))


def conventional_map(folded: Array, beams: Beams) -> Array:
    """The map of one bin."""
    folded = used_part(folded, beams.remove_diagonal)
    return beams.each(lambda v: v.level * jnp.maximum(response(folded, *v.weights), 0))


def _is_batch(slab: Problem) -> bool:
    many = len(slab.csm) >= _SCENES and not is_traced(slab) and slab.shading is None
    small = slab.mic_count**2 * len(slab.points) <= _MOST_WEIGHTS
    return small and many and not np.ptp(np.float32(slab.inverse_wavelength))


def _map_batch(slab: Problem, steer: Steering) -> np.ndarray:
    """At one frequency a map is linear in the CSM's entries, which halves the work."""
    rows = _steering_rows(np.float32(slab.inverse_wavelength[0]), steer)
    weights = _weights(*rows, steer.remove_diagonal)
    return map_groups(_weighted, (slab.csm,), weights, len(weights), 4 * len(weights), _SCENES)


@jax.jit
def _steering_rows(inverse_wavelength: Array, steer: Steering) -> list[Float[Array, "point 1 mic"]]:
    """Compiled apart from `_weights`, where XLA would compute them anew for each entry."""
    vectors = steer.at(inverse_wavelength)
    return [(part * vectors.level**0.5).T[:, None] for part in vectors.weights]


@partial(jax.jit, static_argnums=2)
def _weights(real: Array, imag: Array, remove_diagonal: bool) -> Float[Array, "point entry"]:
    """The factor on each entry of a folded CSM in `response`."""
    weights = (real + imag).mT * real + (imag - real).mT * imag
    return used_part(weights, remove_diagonal).reshape(len(weights), -1)


@serial_jit
def _weighted(count: int, bins: tuple[Array], weights: Array) -> Array:
    (folded,) = bins
    # XLA copies a product's right factor into its own layout, so that must be the small one.
    return jnp.maximum(matmul(weights, folded.reshape(len(folded), -1).T), 0).T
