"""What every mapping method starts from: checked input, with the centroid as origin."""

from typing import Any, NamedTuple, TypedDict

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax import validation
from acjax.beamforming.shading import check_shading
from acjax.errors import InputError
from acjax.physics.propagation import Flow, Models, Propagation
from acjax.runtime.tracing import is_traced


class Common(TypedDict, total=False):
    """The keyword arguments that every map function has; `conventional` describes them."""

    speed_of_sound: float
    flow: Flow | None
    model: Models
    shading: ArrayLike | None


class Problem(NamedTuple):
    """A matrix and f / c in 1/m for each bin, the array, the points to map, and any shading."""

    csm: Complex[Any, "freq mic mic"]
    inverse_wavelength: Float[Any, " freq"]
    array: Propagation
    points: Float[Any, "point 3"]
    shading: Float[Any, "freq mic"] | None = None

    @property
    def mic_count(self) -> int:
        """The number of microphones."""
        return len(self.array.mics)

    @property
    def shaded_csm(self) -> Complex[Any, "freq mic mic"]:
        """The matrices with each microphone's power scaled by its weight."""
        if self.shading is None:
            return self.csm
        root = self.shading**0.5
        return self.csm * root[:, :, None] * root[:, None]


def check_problem(
    csm: Any,
    frequencies: Any,
    mics: Any,
    points: Any,
    speed_of_sound: Any = 343.0,
    flow: Any = None,
    model: Any = None,
    shading: Any = None,
) -> Problem:
    """A map function's arguments."""
    array = validation.check_array(mics, speed_of_sound, flow, model)
    points, csm = validation.check_positions("points", points), validation.check_csm(csm, len(mics))
    if csm.ndim != 3 or not len(csm):
        hint = " For one matrix, pass csm[None]." if csm.ndim == 2 else ""
        raise InputError(f"csm must have shape (freq, mic, mic), not {csm.shape}.{hint}")
    frequencies = validation.check_frequencies(frequencies, csm.shape[:1])
    array.check_use(points, frequencies)
    shading = None if shading is None else check_shading(shading, csm.shape[:2])
    return Problem(csm, frequencies / array.speed_of_sound, array, points - array.centroid, shading)


def check_range(name: str, value: Any, low: float, high: float) -> Any:
    """One number from `low` to `high`."""
    if is_traced(value):
        return value
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf" or not low <= value <= high:
        raise InputError(f"{name} must be one number from {low:g} to {high:g}, not {value}.")
    return float(value)


def used_part(matrix: Float[Array, "*batch mic mic"], remove_diagonal: bool) -> Array:
    """`matrix`, with zeros on its diagonal if that is removed."""
    return (
        jnp.where(jnp.eye(matrix.shape[-1], dtype=bool), 0, matrix) if remove_diagonal else matrix
    )
