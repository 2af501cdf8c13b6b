"""Seeded inputs for the benchmarks, from NumPy alone."""

from collections.abc import Iterator

import numpy as np

RATE = 48_000


def sunflower(count: int) -> np.ndarray:
    """Microphones on a sunflower spiral of 1 m diameter."""
    n = np.arange(count) + 0.5
    place = 0.5 * np.sqrt(n / count) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * n)
    return np.stack([place.real, place.imag, np.zeros(count)], axis=1)


def monopoles(sources: np.ndarray, mics: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Pressures with shape (freq, mic, source) of monopoles that give 1 Pa at the centroid."""
    r = np.linalg.norm(mics[:, None] - sources, axis=-1)
    r0 = np.linalg.norm(mics.mean(axis=0) - sources, axis=-1)
    return r0 / r * np.exp(-2j * np.pi * frequencies[:, None, None] * r / 343.0)


def measured_csm(mics: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """200 averages of five incoherent sources at z = 1 m, 0 to −12 dB, and noise at −20 dB."""
    rng = np.random.default_rng(0)

    def gaussian(rows: int) -> np.ndarray:
        return rng.normal(size=(len(frequencies), rows, 400)).view(complex) / np.sqrt(2)

    sources = np.column_stack([rng.uniform(-0.4, 0.4, (5, 2)), np.ones(5)])
    amplitudes = 10 ** (-3 * np.arange(5) / 20)
    p = monopoles(sources, mics, frequencies) * amplitudes @ gaussian(5) + 0.1 * gaussian(len(mics))
    return p @ p.conj().mT / 200


def recording(mics: np.ndarray, seconds: int) -> Iterator[np.ndarray]:
    """Three white sources at z = 1 m, 0 to −8 dB, and noise at −20 dB, a second at a time."""
    rng, sources = np.random.default_rng(0), np.array([[-3, 1, 10], [2, 2, 10], [1, -3, 10]]) / 10
    paths = monopoles(sources, mics, np.fft.rfftfreq(RATE, 1 / RATE)) * [1, 0.63, 0.4]
    paths = paths.transpose(2, 1, 0).astype(np.complex64, order="C")
    for _ in range(seconds):
        emitted = np.fft.rfft(rng.standard_normal((3, 1, RATE), np.float32))
        heard = np.fft.irfft((paths * emitted).sum(axis=0)).T
        yield 0.05 * (heard + 0.1 * rng.standard_normal(heard.shape, np.float32))
