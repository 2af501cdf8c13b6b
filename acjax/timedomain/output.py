"""What a beamformer has gathered at some points. Every field adds up over time."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import gammainccinv

from acjax.timedomain.segments import Segment

# Under this share of the strongest source, 35 dB, the errors of interpolation are of equal size.
DYNAMIC_RANGE = 10**-3.5
# The chance that noise alone passes for a source, at one point. A map has a few thousand that
# are independent.
_FALSE_ALARM = 1e-7


class Output(NamedTuple):
    """Energies in the band, with g the gain of each ray and G = Σ g².

    Attributes:
        cross: Of the sum Σ g p over the microphones, less `own`.
        unit: The same from a source at the point that gives 1 Pa² at 1 m.
        own: Of the microphones on their own, Σ g² |p|².
        exposure: What that same unit source gives at all microphones together, ∫ G dt.
        heard: What one microphone heard, on average.
    """

    cross: Float[np.ndarray, " point"]
    unit: Float[np.ndarray, " point"]
    own: Float[np.ndarray, " point"]
    exposure: Float[np.ndarray, " point"]
    heard: float

    def plus(self, other: "Output") -> "Output":
        """Both together."""
        return Output._make(map(operator.add, self, other))

    @property
    def power(self) -> Float[np.ndarray, " point"]:
        """Mean-square pressure at 1 m of a lone source at each point, if it were at rest."""
        return np.maximum(self.cross, 0) / self.unit

    @property
    def fit(self) -> Float[np.ndarray, " point"]:
        """How well a source at each point fits. Unlike `power`, it is highest where one lies."""
        return np.maximum(self.cross, 0) / np.sqrt(self.unit)


Focus = Callable[[Segment, Float[np.ndarray, "point 3"]], Output]
"""Gives the output of a segment at some points of a frame."""


def noise_excess(averages: float) -> float:
    """By what share of its mean the power of noise can be raised by chance, in so many averages."""
    averages = max(averages, 1.0)
    return float(gammainccinv(averages, _FALSE_ALARM) / averages - 1)
