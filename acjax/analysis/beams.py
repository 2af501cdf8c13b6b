"""Steering vectors on the host, for the checks, which ask about ever-changing sets of points.

Points pass through the propagation model in chunks of one size, so it compiles once per array size.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy.spatial.distance import pdist

from acjax.physics.propagation import Flow, Paths, paths, transfer_parts

_CHUNK = 256


class Site(NamedTuple):
    """The microphones in use and the air between them and the sources."""

    mics: Float[np.ndarray, "mic 3"]
    speed_of_sound: float
    flow: Flow | None

    @property
    def centroid(self) -> Float[np.ndarray, "3"]:
        """The point at which levels are given."""
        return self.mics.mean(axis=0)

    @property
    def aperture(self) -> float:
        """Largest distance between two microphones."""
        return float(pdist(self.mics).max())

    @property
    def crossing_time(self) -> float:
        """Time in s that sound takes to cross the array."""
        return self.aperture / self.speed_of_sound


_paths = jax.jit(paths)


@jax.jit
def _unit_vectors(route: Paths, inverse_wavelength: float) -> Complex[Array, "point mic"]:
    unit = route._replace(gain=route.gain / jnp.linalg.norm(route.gain, axis=-1, keepdims=True))
    return jax.lax.complex(*transfer_parts(unit, inverse_wavelength))


class Beams:
    """How the array hears each of some points.

    Attributes:
        points: In m.
        delay: Travel time to each microphone in s, less its mean over the microphones.
        gain: Squared pressure summed over the microphones, for 1 Pa at their centroid.
        overlap: Squared norm of the off-diagonal part of v vᴴ, for the unit vector v.
    """

    def __init__(self, site: Site, points: Float[np.ndarray, "point 3"]) -> None:
        self.points, self._speed = points, site.speed_of_sound
        chunks = np.resize(points, (-(-len(points) // _CHUNK), _CHUNK, 3)).astype(np.float32)
        mics = site.mics.astype(np.float32)
        self._routes = [_paths(chunk, mics, site.flow) for chunk in chunks]
        extra_path = self._join([route.extra_path for route in self._routes])
        self.delay = (extra_path - extra_path.mean(axis=1, keepdims=True)) / self._speed
        squares = self._join([route.gain for route in self._routes]) ** 2
        self.gain = squares.sum(axis=1)
        self.overlap = 1 - (squares**2).sum(axis=1) / self.gain**2

    def _join(self, chunks: list[Array]) -> np.ndarray:
        return np.concatenate(chunks)[: len(self.points)]

    def vectors(self, frequency: float) -> Complex[np.ndarray, "point mic"]:
        """Steering vectors of unit norm."""
        inverse_wavelength = float(frequency) / self._speed
        return self._join([_unit_vectors(route, inverse_wavelength) for route in self._routes])

    def likeness(self, other: "Beams", frequency: float) -> Float[np.ndarray, "point other"]:
        """The beam pattern |vᴴ u|², from 0 to 1, between these points and the others."""
        return abs(self.vectors(frequency) @ other.vectors(frequency).conj().T) ** 2

    def apart(self, other: "Beams", frequency: float) -> np.ndarray:
        """Which pairs lie beyond each other's main lobe: phases differ by over 1.5 rad RMS."""
        ours, theirs = self.delay, other.delay
        squares = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
        return squares / ours.shape[1] > (1.5 / (2 * np.pi * frequency)) ** 2

    def match(
        self, patterns: Complex[np.ndarray, "freq mic mic"], frequencies: np.ndarray
    ) -> Float[np.ndarray, " point"]:
        """Mean correlation, up to 1, of a monopole's cross-spectra with `cross_patterns`."""
        total = sum(
            output(pattern, self.vectors(frequency))
            for pattern, frequency in zip(patterns, frequencies, strict=True)
        )
        return total / len(frequencies) / np.sqrt(self.overlap)


def output(csm: Complex[np.ndarray, "mic mic"], vectors: np.ndarray) -> Float[np.ndarray, " point"]:
    """vᴴ C v for each row v."""
    return np.vecdot(vectors, vectors @ csm.T).real


def cross_spectra(csm: Complex[np.ndarray, "*batch mic mic"]) -> np.ndarray:
    """The matrices without their diagonals."""
    return csm * (1 - np.eye(csm.shape[-1], dtype=np.float32))


def cross_patterns(csm: Complex[np.ndarray, "freq mic mic"]) -> np.ndarray:
    """The matrices without their diagonals, each scaled to unit norm."""
    cross = cross_spectra(csm.astype(complex))
    norm = np.linalg.norm(cross, axis=(1, 2), keepdims=True)
    return (cross / np.where(norm > 0, norm, 1)).astype(np.complex64)
