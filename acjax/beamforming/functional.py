"""Functional beamforming: map a root of the CSM, and raise the map to that power.

R. P. Dougherty, "Functional beamforming", Berlin Beamforming Conference, BeBeC-2014-01.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.diagonal import with_diagonal
from acjax.beamforming.eigen import modes, ratio, summed
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, check_range
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import Vectors, check_steering
from acjax.runtime.folding import folded_outer, response

_ORDER = 8.0


def functional(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    order: float = _ORDER,
    remove_diagonal: bool = False,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """The map ‖w‖² (uᴴ C^(1/ν) u)^ν with u = w / ‖w‖, in Pa² at the centroid.

    A lone source keeps its level, while its side lobes in dB are multiplied by the `order` ν. So is
    the loss that an inexact steering vector causes. Order 1 is the conventional map. The method
    needs a diagonal, so `remove_diagonal` puts that of `reconstruct_diagonal` in place of the
    measured one. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    order = check_range("order", order, 1, 1000)
    return _maps(problem, check_steering(steering), remove_diagonal, order)


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = False, order: float = _ORDER
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    problem = with_diagonal(problem, remove_diagonal)
    return jax.device_put(map_bins(_functional, problem, steering, False, order))


METHOD = Method(
    name="functional",
    maps=_maps,
    reading="peak",
    options=("steering", "order"),
    sharp=True,
    bytes_per_path=16,
)


def _functional(folded: Array, beams: Beams, order: float) -> Array:
    values, vectors = modes(folded)
    rows = vectors * jnp.maximum(values, 0)[:, None] ** (0.5 / order)
    root = folded_outer(rows.real, rows.imag)

    def read(v: Vectors) -> Array:
        size = summed(v.weights_squared)
        return v.level * size * jnp.maximum(ratio(response(root, *v.weights), size), 0) ** order

    return beams.each(read)
