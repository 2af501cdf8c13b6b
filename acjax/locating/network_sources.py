"""The network's map as a list of sources, with no fit.

A peak is one source, with two exceptions. Where monopoles explain the sound only roughly, a bent
wavefront can split a source into peaks that carry the same signal. Where they explain it well, a
peak that the network counts as more than one source is two, if the CSM has a signal for each.
"""

import jax
import numpy as np

from acjax.gridless import levels
from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter
from acjax.gridless.smear import unsmeared
from acjax.gridless.subspace import Subspace
from acjax.gridless.uncertainty import estimate
from acjax.locating.network_map import NetworkMap
from acjax.physics.response import SteeringVectors
from acjax.results import Sources
from acjax.spaces.peaks import basins, joined

_REACH = 1.2  # beam widths
_COHERENT = 0.4
_BENT = 0.05  # misfit of the leading eigenvector, beyond its scatter
_DOUBLE = 1.03  # expected sources


def _same_signal(fitter: Fitter, found: Fit) -> np.ndarray:
    covariance = estimate(fitter, found).covariance
    own = np.abs(np.einsum("bkk->bk", covariance))
    return np.sum(np.abs(covariance) ** 2, axis=0) > _COHERENT * own.T @ own


def _signals(data: Subspace) -> int:
    return int(data.used.sum(axis=1).min())


def _halves(network: NetworkMap, place: np.ndarray) -> np.ndarray:
    """Two points with the centroid and the longest spread of the peak around `place`."""
    points = network.space.draped(network.lattice.points)
    peak = basins(network.power, network.lattice)
    cells = peak == peak[np.linalg.norm(points - place, axis=1).argmin()]
    spread = np.cov(points[cells].T, aweights=network.power.ravel()[cells], ddof=0)
    values, axes = np.linalg.eigh(spread)
    return place + np.outer([-1, 1], axes[:, -1]) * np.sqrt(values[-1] - values[-2])


def network_sources(
    fitter: Fitter, network: NetworkMap, least: float, width: float | None
) -> Sources:
    """The sources of the peaks that are expected to hold at least `least`, in no order.

    `width` is that of a bin, as in `unsmeared`. None is louder than the sound in the band allows.
    """
    found = _peaks(fitter, network, least, width)
    frequencies = fitter.subspace.inverse_wavelength * fitter.region.array.speed_of_sound
    with jax.enable_x64(False):
        heard = SteeringVectors(fitter.region.array, found.position)
        weighted = abs(heard.vectors(frequencies.mean()) * fitter.subspace.mic_weights) ** 2
        ceiling = levels.loudest_possible(fitter, heard.energy(frequencies) * weighted.sum(axis=1))
    return found._replace(power=np.minimum(found.power, ceiling))


def _peaks(fitter: Fitter, network: NetworkMap, least: float, width: float | None) -> Sources:
    position, power, count = network.peaks(least)
    peaks, data = Sources(position, power, np.ones(len(power), bool)), fitter.subspace
    strong = position[: fitter.most]
    near = np.array([fitter.beams_from(place, strong) < _REACH for place in strong])
    if not len(power) or (near.sum() <= len(strong) and _signals(data) <= len(power)):
        return peaks
    found = fitter.fit(strong, ERROR_FLOOR, iterations=0)
    if np.median(found.misfit[:, 0] - 2 * data.vector_error[:, 0]) > _BENT:
        return joined(peaks, near & _same_signal(fitter, found))
    spare = max(_signals(unsmeared(found, data, width)) - len(power), 0)
    double = [peak for peak in np.argsort(-count)[:spare] if count[peak] > _DOUBLE]
    halves = [_halves(network, position[peak]) for peak in double]
    position = np.vstack([np.delete(position, double, axis=0), *halves])
    power = np.append(np.delete(power, double), np.repeat(power[double] / 2, 2))
    return Sources(position, power, np.ones(len(power), bool))
