"""Other sources that nobody named: a quick search of the sound that the known ones leave."""

import numpy as np
from jaxtyping import Float

from acjax.listening.blocks import fields_of
from acjax.listening.climb import Points, climb
from acjax.listening.matrices import Matrices, adjoint, blocked, power, strongest
from acjax.physics.propagation import Propagation

_MOST, _BINS, _DIRECTIONS = 3, 16, 2048
# Apertures in wavelengths. Below the first the array tells little. Up to the second, its beam is
# wider than the gaps between the directions, and up to the third than the errors of a position.
_LOWEST, _SCANNED, _HIGHEST = 1.5, 9.0, 25.0
# Of what is left, a source explains more than this share, and reverberation or noise less.
_LEAST_SHARE = 0.35


def with_strangers(
    points: Points, csm: Matrices, frequencies: Float[np.ndarray, " freq"], array: Propagation
) -> Points:
    """The points, then those of any clear sources or echoes beside them.

    Each is the point whose field best explains the CSM once the fields so far are projected out
    (orthogonal least squares), sought in all directions at the first point's range and then freely.
    """
    sizes = frequencies * array.crossing_time
    heard = (sizes > _LOWEST) & (strongest(csm, 1)[0][:, 0] > 0.2 * csm.shape[1])
    scanned, fitted = (np.flatnonzero(heard & (sizes < top)) for top in (_SCANNED, _HIGHEST))
    if len(scanned) < _BINS // 2 or len(points) + 2 > csm.shape[1] // 2:
        return points
    scanned, fitted = (
        bins[np.linspace(0, len(bins) - 1, _BINS).astype(int)] for bins in (scanned, fitted)
    )
    distance = float(np.linalg.norm(points[0] - array.centroid))
    candidates = array.centroid + distance * _spread_directions()
    for _ in range(_MOST):
        rough = _Rest(points, csm[scanned], frequencies[scanned], array)
        start = candidates[(rough.shares(candidates) * array.holds(candidates)).argmax()]
        start = climb(rough.shares, start, 0.04 * distance, array.centroid)[0]
        fine = _Rest(points, csm[fitted], frequencies[fitted], array)
        place, share = climb(fine.shares, start, 0.01 * distance, array.centroid)
        # What lies within a known point's main lobe is that source, a little off.
        if share < _LEAST_SHARE or fine.likeness(place) > 0.4:
            break
        points = np.r_[points, [place]]
    return points


def _spread_directions() -> Points:
    """Unit vectors on a Fibonacci spiral over the sphere."""
    count = np.arange(_DIRECTIONS)
    z, turn = 1 - (2 * count + 1) / _DIRECTIONS, np.pi * (3 - 5**0.5) * count
    return np.c_[np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z]


class _Rest:
    """What the fields of some points leave of the CSM in a few bins."""

    def __init__(
        self, points: Points, csm: Matrices, frequencies: np.ndarray, array: Propagation
    ) -> None:
        self._array, self._frequencies = array, frequencies
        self._basis = np.linalg.qr(fields_of(array, points, frequencies))[0]
        rest = blocked(csm, self._basis)
        values, vectors = strongest(rest, _MOST + 1)
        # A rest that is 20 dB under the sound is the known sources' misfit, and counts for little.
        total = np.einsum("fii->f", rest + 0.01 * csm).real[:, None]
        self._roots = adjoint(vectors * np.sqrt(np.maximum(values, 0) / total)[:, None])

    def _parts(self, points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fields = fields_of(self._array, points, self._frequencies)
        known = power(adjoint(self._basis) @ fields).sum(axis=1)
        return power(self._roots @ fields).sum(axis=1), known, power(fields).sum(axis=1)

    def shares(self, points: Points) -> Float[np.ndarray, " point"]:
        """The share of it that a source at each point would explain."""
        explained, known, whole = self._parts(points)
        return np.mean(explained / (1.001 * whole - known), axis=0)

    def likeness(self, point: np.ndarray) -> float:
        """The share of a point's field that the known fields hold."""
        _, known, whole = self._parts(point[None])
        return float(np.mean(known / whole))
