"""The loudest that anything can be in a band: as loud as all that the microphones heard.

A map is fitted to the cross-spectra alone. Where the sound is no sum of incoherent monopoles in
focus, it can hold more power than the microphones' own spectra do.
"""

import numpy as np
from jaxtyping import Float

from acjax.inference.bins import removed_noise
from acjax.measuring.band_spectra import BandSpectra
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors

_MOST_POINTS = 256  # the loudest so many stand for a region


class Ceiling:
    """The bound on the power of a source, or of a region, in one band."""

    def __init__(self, band: BandSpectra, array: Propagation) -> None:
        heard = np.einsum("fii->f", band.csm).real + len(array.mics) * removed_noise(band.csm)
        self._heard, self._array = float(band.weights @ heard), array
        self._frequencies = band.frequencies[band.probes()]

    def at(self, points: Float[np.ndarray, "point 3"]) -> Float[np.ndarray, " point"]:
        """The power of a monopole at each point that made all the sound."""
        return self._heard / SteeringVectors(self._array, points).energy(self._frequencies)

    def bounded(
        self, power: float, points: Float[np.ndarray, "point 3"], weights: np.ndarray
    ) -> float:
        """`power`, or the most that sources at `points`, in proportion to `weights`, can have."""
        if not power > 0:
            return 0.0
        loudest = np.argsort(weights)[-_MOST_POINTS:]
        most = 1 / np.average(1 / self.at(points[loudest]), weights=weights[loudest])
        return float(min(power, most))
