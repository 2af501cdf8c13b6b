"""Scenes with a known truth for the tests of moving sources."""

import numpy as np

from acjax import geometry, io, simulate
from acjax.spectra.bands import fractional_octave_bands

RATE = 12_800
MICS = np.asarray(geometry.preset("vogel64"), float)


def noise(seed, rms=1.0, samples=2**15):
    return rms * np.random.default_rng(seed).standard_normal(samples)


def band_level(signal, centre, rate=RATE):
    """Of a signal in Pa, in a third octave, from its spectrum."""
    ((_, low, high),) = fractional_octave_bands(centre, centre)
    frequencies = np.fft.rfftfreq(len(signal), 1 / rate)
    inside = np.fft.rfft(signal)[(frequencies >= low) & (frequencies < high)]
    return 10 * np.log10(2 * (abs(inside) ** 2).sum() / len(signal) ** 2 / 4e-10)


def record(sources, duration, mics=MICS, noise_rms=0.0):
    samples = simulate.radiate(sources, mics, sample_rate=RATE, duration=duration)
    return samples + noise_rms * np.random.default_rng(99).standard_normal(samples.shape, "f")


def recording(*arguments, **options):
    return io.from_samples(record(*arguments, **options), RATE)


def assert_found(found, truth, metres, decibels):
    """Rows of x, y, z and level are the true ones, and no more."""
    found, truth = np.reshape(found, (-1, 4)), np.array(truth)
    assert len(found) == len(truth), found
    gaps = np.linalg.norm(found[:, None, :3] - truth[:, :3], axis=2)
    assert gaps.min(axis=0).max() < metres, found
    np.testing.assert_allclose(found[gaps.argmin(axis=0), 3], truth[:, 3], atol=decibels)
