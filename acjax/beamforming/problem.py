"""What every mapping method starts from: checked input, with the centroid as origin."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from acjax import validation
from acjax.errors import InputError
from acjax.physics.propagation import Propagation


class Problem(NamedTuple):
    """A matrix and f / c in 1/m for each bin, the array, and the points to map."""

    csm: Complex[Any, "freq mic mic"]
    inverse_wavelength: Float[Any, " freq"]
    array: Propagation
    points: Float[Any, "point 3"]


def check_problem(csm: Any, frequencies: Any, mics: Any, points: Any, *air: Any) -> Problem:
    """A map function's arguments; `air` is its `speed_of_sound`, `flow` and `model`."""
    array = validation.check_array(mics, *air)
    points, csm = validation.check_positions("points", points), validation.check_csm(csm, len(mics))
    if csm.ndim != 3 or not len(csm):
        hint = " For one matrix, pass csm[None]." if csm.ndim == 2 else ""
        raise InputError(f"csm must have shape (freq, mic, mic), not {csm.shape}.{hint}")
    frequencies = validation.check_frequencies(frequencies, csm.shape[:1])
    array.check_use(points, frequencies)
    return Problem(csm, frequencies / array.speed_of_sound, array, points - array.centroid)


def used_part(matrix: Float[Array, "*batch mic mic"], remove_diagonal: bool) -> Array:
    """`matrix`, with zeros on its diagonal if that is removed."""
    return (
        jnp.where(jnp.eye(matrix.shape[-1], dtype=bool), 0, matrix) if remove_diagonal else matrix
    )


def normalise(
    folded: Float[Array, "mic mic"], remove_diagonal: bool
) -> tuple[Float[Array, "mic mic"], Float[Array, ""]]:
    """The part of a folded CSM that is used, scaled to a largest entry of one, and that scale."""
    folded = used_part(folded, remove_diagonal)
    scale = jnp.max(abs(folded))
    return folded / jnp.where(scale > 0, scale, 1), scale
