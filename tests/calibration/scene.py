"""A faulty array that hears a loudspeaker, written from the wave equation's solution in NumPy."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from acjax import geometry, io

RATE, LENGTH, SPEED = 24_000, 24_000, 347.0
NOMINAL = np.array(geometry.vogel_spiral(24, 0.3), float)
PLACES = np.array(
    [
        [0.05, 0.0, 0.6],
        [0.7, 0.1, 0.5],
        [-0.6, 0.2, 0.6],
        [0.1, 0.7, 0.5],
        [-0.1, -0.7, 0.6],
        [0.5, -0.6, 0.9],
        [-0.6, -0.4, 0.35],
        [0.4, 0.5, 1.0],
    ]
)


class Faulty(NamedTuple):
    mics: np.ndarray
    gain_db: np.ndarray
    phase_deg: np.ndarray
    delay: np.ndarray | float = 0.0
    corner: np.ndarray | float = 0.0

    def response(self, frequencies):
        """A gain and a phase, a delay in s, and a first-order high-pass with its corner in Hz."""
        f = np.maximum(frequencies, 1e-3)[:, None]
        phase = np.radians(self.phase_deg) - 2 * np.pi * f * self.delay
        return 10 ** (self.gain_db / 20) * np.exp(1j * phase) / (1 - 1j * self.corner / f)


def faulty(nominal=NOMINAL, seed=0):
    """Errors of 5 mm, 2 dB and 20°."""
    errors = np.random.default_rng(seed).normal(size=(5, len(nominal)))
    return Faulty(nominal + 5e-3 * errors[:3].T, 2 * errors[3], 20 * errors[4])


def samples(array, place, seed=0, *, noise=0.1, echoes=0.0):
    """White noise from `place`, with the images in the six walls of a room if it has `echoes`."""
    rng, f = np.random.default_rng(seed), np.fft.rfftfreq(LENGTH, 1 / RATE)
    images = [(np.array(place, float), 1.0)]
    for axis, wall in ((0, 2.1), (0, -1.8), (1, 1.6), (1, -1.3), (2, 3.0), (2, -1.0)) * bool(
        echoes
    ):
        images.append((place + np.eye(3)[axis] * 2 * (wall - place[axis]), echoes))
    field = 0
    for image, share in images:
        r = cdist([image], array.mics)
        field = field + share * np.exp(-2j * np.pi * f[:, None] * r / SPEED) / r
    spectrum = np.fft.rfft(rng.normal(size=LENGTH))[:, None] * field * array.response(f)
    return 0.05 * (np.fft.irfft(spectrum, axis=0) + noise * rng.normal(size=(LENGTH, len(r[0]))))


def recordings(array, places=PLACES, **room):
    return [io.from_samples(samples(array, p, i, **room), RATE) for i, p in enumerate(places)]


def errors(found, array):
    """Each error in mm, dB and degrees, less what no measurement can tell."""
    ours, true = (each - each.mean(axis=0) for each in (found.mics, array.mics))
    u, s, vt = np.linalg.svd(ours.T @ true)
    scale = s.sum() / np.sum(ours**2)
    ratio = found.response.at(found.response.frequencies) / array.response(
        found.response.frequencies
    )
    ratio = np.log(ratio / ratio.mean(axis=1, keepdims=True))
    ratio -= ratio.mean(axis=1, keepdims=True)
    return 1e3 * (scale * ours @ u @ vt - true), 8.686 * ratio.real, np.degrees(ratio.imag), scale
