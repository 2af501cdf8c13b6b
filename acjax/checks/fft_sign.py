"""Telling from a stored CSM whether it was formed with the other sign of FFT."""

import numpy as np
from jaxtyping import Complex, Float

from acjax.io.wavefronts import conjugate_fits_better
from acjax.physics.response import SteeringVectors, cross_patterns


def conjugate_fits(
    csm: Complex[np.ndarray, "freq mic mic"],
    frequencies: Float[np.ndarray, " freq"],
    field: SteeringVectors,
) -> bool:
    """Whether the wavefronts converge on the array, as those of conjugated sources do."""
    return conjugate_fits_better(cross_patterns(csm), [field.vectors(f) for f in frequencies])
