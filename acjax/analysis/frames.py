"""Maps as images that are small enough to keep one for each moment of a recording."""

import numpy as np
from jaxtyping import Float

from acjax.outcome import Analysis
from acjax.spaces.image import image_of

FRAME_SIDE = 250


def frame_of(analysis: Analysis) -> Float[np.ndarray, "nx ny"]:
    """The map over all bands, as the `frame` of a `Moment`."""
    return coarser(image_of(analysis.overall_map, analysis.grid), FRAME_SIDE)


def coarser(power: Float[np.ndarray, "nx ny"], most: int) -> Float[np.ndarray, "mx my"]:
    """A map with at most `most` points a side, reduced by maxima so that no peak is lost."""
    for axis, count in enumerate(power.shape):
        if count > most:
            power = np.fmax.reduceat(power, np.arange(most) * count // most, axis=axis)
    return power
