"""The points to model: those given, set right, and other sources that nobody named.

Each is the point whose field best explains the CSM once the fields of the others are projected out
(orthogonal least squares).
"""

import numpy as np
from jaxtyping import Float

from acjax.listening.blocks import fields_of
from acjax.listening.climb import Points, climb
from acjax.listening.matrices import Matrices, adjoint, blocked, power, strongest
from acjax.physics.propagation import Propagation

_STRANGERS, _BINS, _DIRECTIONS = 3, 16, 2048
# Apertures in wavelengths. Below the first the array tells little. Up to the second, its beam is
# wider than the gaps between the directions, and up to the third than the errors of a position.
_LOWEST, _SCANNED, _HIGHEST = 1.5, 9.0, 25.0
# Of what is left, a source explains more than this share, and reverberation or noise less.
_LEAST_SHARE = 0.35
# A move that leaves more than this of the misfit only fits the errors of the array, or echoes.
_WORTH_A_MOVE = 0.8
# Two fields that are more alike than this lie within one main lobe.
_ALIKE = 0.4
# In radii of the array: where a source may be that was given as a direction. With the point itself
# they are as many as a step of `climb`, and so share its compiled code.
_RANGES = np.geomspace(1.5, 300, 26)


def modelled_points(
    points: Points, csm: Matrices, frequencies: Float[np.ndarray, " freq"], array: Propagation
) -> Points:
    """The points, each moved onto a clear source in its main lobe; then other sources or echoes."""
    sizes = frequencies * array.crossing_time
    heard = (sizes > _LOWEST) & (strongest(csm, 1)[0][:, 0] > 0.2 * csm.shape[1])
    scanned, fitted = (np.flatnonzero(heard & (sizes < top)) for top in (_SCANNED, _HIGHEST))
    if len(scanned) < _BINS // 2 or len(points) > csm.shape[1] // 2:
        return points
    scanned, fitted = (
        bins[np.linspace(0, len(bins) - 1, _BINS).astype(int)] for bins in (scanned, fitted)
    )
    given, distance = len(points), float(np.linalg.norm(points[0] - array.centroid))
    candidates = array.centroid + distance * _spread_directions()
    while len(points) < min(given + _STRANGERS, csm.shape[1] // 2):
        rough = _Rest(points, csm[scanned], frequencies[scanned], array)
        start = candidates[(rough.shares(candidates) * array.holds(candidates)).argmax()]
        start = climb(rough.shares, start, 0.04 * distance, array.centroid)[0]
        fine = _Rest(points, csm[fitted], frequencies[fitted], array)
        place, share = fine.summit(start)
        if share < _LEAST_SHARE or fine.likeness(place, points) > _ALIKE:
            break
        points = np.r_[points, [place]]
    points = points.copy()
    for index, point in enumerate(points[:given].copy()):
        others = np.delete(points, index, axis=0)
        rest = _Rest(others, csm[fitted], frequencies[fitted], array)
        place, share = rest.summit(point)
        least = max(_LEAST_SHARE, 1 - _WORTH_A_MOVE * (1 - rest.shares(point[None])[0]))
        if share > least and rest.likeness(place, point[None]) > _ALIKE:
            points[index] = place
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
        self._basis = self._span(points)
        rest = blocked(csm, self._basis)
        values, vectors = strongest(rest, _STRANGERS + 1)
        # A rest that is 20 dB under the sound is the known sources' misfit, and counts for little.
        total = np.einsum("fii->f", rest + 0.01 * csm).real[:, None]
        self._roots = adjoint(vectors * np.sqrt(np.maximum(values, 0) / total)[:, None])

    def _span(self, points: Points) -> np.ndarray:
        fields = [fields_of(self._array, point[None], self._frequencies) for point in points]
        none = np.empty((len(self._frequencies), len(self._array.mics), 0), np.complex64)
        return np.linalg.qr(np.dstack([none, *fields]))[0]

    def shares(self, points: Points) -> Float[np.ndarray, " point"]:
        """The share of it that a source at each point would explain."""
        fields = fields_of(self._array, points, self._frequencies)
        new = 1.001 * power(fields).sum(axis=1) - power(adjoint(self._basis) @ fields).sum(axis=1)
        return np.mean(power(self._roots @ fields).sum(axis=1) / new, axis=0)

    def summit(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        """The best place near `start`, or along the ray to a far one; and its share."""
        centroid, ranges = self._array.centroid, self._array.radius * _RANGES[:, None]
        if (distance := np.linalg.norm(start - centroid)) > ranges[-1]:
            along = np.r_[[start], centroid + (start - centroid) * ranges / distance]
            start = along[self.shares(along).argmax()]
        return climb(self.shares, start, 0.01 * float(np.linalg.norm(start - centroid)), centroid)

    def likeness(self, point: np.ndarray, others: Points) -> float:
        """The share of a point's field that the fields of some others hold."""
        return float(power(adjoint(self._span(others)) @ self._span(point[None])).sum() / _BINS)
