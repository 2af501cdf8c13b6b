"""How an array responds to sources: steering vectors on the host, and the width of its beam.

Points have the centroid of the array as origin. They pass through the propagation model in chunks
of one size, so it compiles once for each number of microphones.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Complex, Float
from numpy.typing import ArrayLike

from acjax.physics.propagation import Propagation
from acjax.physics.rays import Paths
from acjax.physics.steering import cross_share
from acjax.runtime.folding import fold, response
from acjax.runtime.padding import in_chunks
from acjax.runtime.tracing import single_precision

# Across the half-power width of the main lobe, the phases over an array change by this much, in
# radians RMS: by 1.59 to 1.62 for a far source and a line, a ring, a lattice or a disc.
MAIN_LOBE = 1.6
_CHUNK = 256

_paths = jax.jit(Propagation.paths)


@jax.jit
def _unit_vectors(
    array: Propagation, paths: Paths, inverse_wavelength: Array
) -> tuple[Array, Array]:
    heard = array.transfer(paths, inverse_wavelength)
    energy = (heard.real**2 + heard.imag**2).sum(axis=-1, keepdims=True)
    return heard * jax.lax.rsqrt(energy), energy[:, 0]


@jax.jit
def _outputs(array: Propagation, paths: Paths, inverse_wavelength: Array, folded: Array) -> Array:
    unit = _unit_vectors(array, paths, inverse_wavelength)[0].T
    return response(folded, unit.real, unit.imag)


class SteeringVectors:
    """How the array hears each of some points.

    Attributes:
        points: In m.
        delay: Direct travel time to each microphone in s, less its mean over the microphones.
    """

    def __init__(self, array: Propagation, points: Float[np.ndarray, "point 3"]) -> None:
        self.points, self._speed = points, array.speed_of_sound
        array = single_precision(array)
        chunks = in_chunks(points if len(points) else np.ones((1, 3)), _CHUNK).astype(np.float32)
        self._paths = [_paths(array, chunk) for chunk in chunks]
        # In a free field the paths hold all that matters, and each further argument costs time.
        self._array = (
            jax.device_put(array) if array.effects else Propagation(None, None, None, None)
        )
        extra_path = self._join([paths.extra_path for paths in self._paths])
        self.delay = (extra_path - extra_path.mean(axis=1, keepdims=True)) / self._speed

    def _join(self, chunks: list[Any]) -> np.ndarray:
        return np.concatenate(chunks)[: len(self.points)]

    def _heard(self, frequency: float) -> list[tuple[Array, Array]]:
        inverse_wavelength = np.float32(frequency / self._speed)
        return [_unit_vectors(self._array, paths, inverse_wavelength) for paths in self._paths]

    def vectors(self, frequency: float) -> Complex[np.ndarray, "point mic"]:
        """Steering vectors of unit norm."""
        return self._join([unit for unit, _ in self._heard(frequency)])

    def outputs(self, csm: np.ndarray, frequency: float) -> Float[np.ndarray, " point"]:
        """vᴴ C v for each unit vector v."""
        given = np.float32(frequency / self._speed), np.float32(fold(csm))
        return self._join([_outputs(self._array, paths, *given) for paths in self._paths])

    @cached_property
    def _in_free_field(self) -> tuple[np.ndarray, np.ndarray]:
        return self._of_squares(self._join([paths.gain for paths in self._paths]) ** 2)

    @staticmethod
    def _of_squares(squares: Float[np.ndarray, "point mic"]) -> tuple[np.ndarray, np.ndarray]:
        return squares.sum(axis=1), np.maximum(cross_share(squares.T), 1e-6)

    def _energy_and_share(self, frequencies: ArrayLike) -> Any:
        if not self._array.effects:
            return self._in_free_field
        bins = [self._heard(frequency) for frequency in np.ravel(frequencies)]
        squares = ([abs(np.asarray(v)) ** 2 * np.asarray(e)[:, None] for v, e in b] for b in bins)
        return np.mean([self._of_squares(self._join(each)) for each in squares], axis=0)

    def energy(self, frequencies: ArrayLike) -> Float[np.ndarray, " point"]:
        """Mean square summed over the microphones, for 1 Pa² at the centroid."""
        return self._energy_and_share(frequencies)[0]

    def cross_share(self, frequencies: ArrayLike) -> Float[np.ndarray, " point"]:
        """Squared norm of the off-diagonal part of v vᴴ, for the unit vector v."""
        return self._energy_and_share(frequencies)[1]

    def likeness(self, other: "SteeringVectors", frequency: float) -> Float[np.ndarray, "point n"]:
        """The beam pattern |vᴴ u|², from 0 to 1, between these points and the others."""
        ours = self.vectors(frequency)
        return abs(ours @ (ours if other is self else other.vectors(frequency)).conj().T) ** 2

    def apart(self, other: "SteeringVectors", frequency: float) -> Bool[np.ndarray, "point n"]:
        """Which pairs lie more than a beam width from each other."""
        ours, theirs = self.delay, other.delay
        squares = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
        return squares / ours.shape[1] > (MAIN_LOBE / (2 * np.pi * frequency)) ** 2

    def match(
        self, patterns: Complex[np.ndarray, "freq mic mic"], frequencies: np.ndarray
    ) -> Float[np.ndarray, " point"]:
        """Mean correlation, up to 1, of a monopole's cross-spectra with `cross_patterns`."""
        outputs = map(self.outputs, patterns, frequencies)
        return np.mean(list(outputs), axis=0) / np.sqrt(self.cross_share(frequencies))


def in_parts(
    read: Callable[[SteeringVectors], np.ndarray], array: Propagation, points: np.ndarray
) -> Float[np.ndarray, " point"]:
    """What `read` gives for each of any number of points, in bounded memory."""
    parts = np.split(points, range(16 * _CHUNK, len(points), 16 * _CHUNK))
    return np.concatenate([read(SteeringVectors(array, part)) for part in parts])


def phase_slopes(
    mics: Float[np.ndarray, "mic 3"],
    points: Float[np.ndarray, "point 3"],
    frames: Float[np.ndarray, "point axis 3"],
    inverse_wavelength: float,
) -> Float[np.ndarray, "point axis"]:
    """RMS phase change over the array, in radians per m that a point moves along each axis.

    This is for straight rays. `MAIN_LOBE` over it estimates a beam width at no cost.
    """
    offset = points[:, None] - mics
    direction = offset / np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1e-9)
    return 2 * np.pi * inverse_wavelength * (direction @ frames.mT).std(axis=1)


def sharpness(
    array: Propagation, points: np.ndarray, frames: np.ndarray, inverse_wavelength: float
) -> float:
    """How much faster than `phase_slopes` say the steering vectors change around these points.

    It is 1 in a free field, about 1.5 around a rigid sphere, and more between walls.
    """
    if not array.effects:
        return 1.0
    slopes = phase_slopes(array.mics, points, frames, inverse_wavelength)
    small, best = 0.05, slopes.argmax(axis=1)
    steps = frames[np.arange(len(points)), best] * small / slopes.max(axis=1, keepdims=True)
    here, beside = SteeringVectors(array, points), SteeringVectors(array, points + steps)
    alike = np.diag(here.likeness(beside, inverse_wavelength * array.speed_of_sound))
    return max(float(np.median(np.sqrt(np.maximum(1 - alike, 0)))) / small, 1.0)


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
