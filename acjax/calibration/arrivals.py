"""How much further the sound went to one microphone than to another.

A path here is a time of arrival times the nominal speed of sound. Each place's paths are known only
up to a constant, since the loudspeaker's signal is not recorded.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from scipy.spatial.distance import pdist


class Arrivals(NamedTuple):
    """The paths in m, and how well each explains the phases: 1 if wholly, near 0 if not at all."""

    paths: Float[np.ndarray, "place mic"]
    agreement: Float[np.ndarray, "place mic"]


def unit(values: np.ndarray) -> np.ndarray:
    """Complex numbers with the same phases and a magnitude of one."""
    return np.exp(1j * np.angle(values))


def arrivals(
    fields: Complex[np.ndarray, "place freq mic"],
    weights: Float[np.ndarray, " freq"],
    wavenumbers: Float[np.ndarray, " freq"],
    mics: Float[np.ndarray, "mic 3"],
) -> Arrivals:
    """Fits each phase as θ − k · path, where a microphone's θ is the same for every place.

    The weights, which add up to one, are the same for every place too. So whatever else a
    microphone's phase does with frequency adds one length to all its paths, as a delay would.
    """
    phasors, level = unit(fields), np.log(abs(fields) + 1e-30).mean(axis=(0, 1))
    hearing = level > np.median(level) - 0.3
    central = np.argmin(np.where(hearing, np.linalg.norm(mics, axis=1), np.inf))
    reach = 1.2 * pdist(mics).max() + 0.05

    def steered(paths: np.ndarray, offsets: np.ndarray | float = 1.0) -> np.ndarray:
        """What is left of the phases, against the sum of all microphones."""
        left = phasors * np.exp(1j * wavenumbers[:, None] * paths[:, None]) * np.conj(offsets)
        return left * unit(left.sum(axis=2, keepdims=True)).conj()

    paths = _peak(phasors * phasors[..., [central]].conj(), weights, wavenumbers, reach)
    # The sum is a far cleaner reference than one microphone, whose echoes it averages out.
    paths = paths + _peak(steered(paths), weights, wavenumbers, reach)
    offsets, centred = np.ones(len(mics), complex), wavenumbers - weights @ wavenumbers
    for _ in range(5):
        offsets = offsets * unit(weights @ steered(paths, offsets).sum(axis=0))
        left = np.angle(steered(paths, offsets))
        shared = left.mean(axis=0)
        slope = (weights * centred) @ shared / (weights @ centred**2)
        own = (weights * wavenumbers) @ (left - shared) / (weights @ wavenumbers**2)
        paths = paths - slope - own
        offsets = offsets * np.exp(1j * (weights @ shared - slope * (weights @ wavenumbers)))
    return Arrivals(paths, (weights @ steered(paths, offsets)).real)


def _peak(
    phasors: Complex[np.ndarray, "place freq mic"],
    weights: np.ndarray,
    wavenumbers: np.ndarray,
    reach: float,
) -> Float[np.ndarray, "place mic"]:
    """Where the envelope of the cross-correlation peaks, which no constant phase moves."""
    lags = np.arange(-reach, reach, 0.3 / wavenumbers[weights > 0].max())
    turns = (weights * np.exp(1j * np.outer(lags, wavenumbers))).astype(np.complex64)
    return np.array([lags[abs(turns @ np.complex64(each)).argmax(axis=0)] for each in phasors])
