"""Sources with known signals, heard by an array with errors; plain NumPy, apart from acjax."""

import numpy as np
from scipy import fft
from scipy.spatial.distance import cdist

from acjax import geometry

RATE = 16_000
MICS = np.array(geometry.vogel_spiral(38, 0.5), float)
PAIR = np.array([[-0.1, 0.05, 1.0], [0.2, 0.05, 1.0]])


def noises(count, seconds, band=(500, 6000), rate=RATE, seed=0):
    """Independent noises with shape (sample, source), and a mean square of one."""
    length = round(seconds * rate)
    spectra = fft.rfft(np.random.default_rng(seed).normal(size=(length, count)), axis=0)
    f = fft.rfftfreq(length, 1 / rate)
    signals = fft.irfft(spectra * ((band[0] <= f) & (f <= band[1]))[:, None], length, axis=0)
    return signals / signals.std(axis=0)


def heard(signals, points, mics=MICS, *, rate=RATE, error=1e-3, noise=0.01, gain_db=0.0):
    """The channels, where `signals` are what each source alone gives at the centroid."""
    rng = np.random.default_rng(1)
    r = cdist(points, mics + error * rng.normal(size=mics.shape)).astype("f")
    r0 = np.linalg.norm(points - mics.mean(axis=0), axis=1).astype("f")
    k = np.float32(2 * np.pi * fft.rfftfreq(len(signals), 1 / rate)[:, None] / 343)
    spectra = fft.rfft(np.float32(signals), axis=0)
    total = 0
    for s in range(len(points)):
        phase = k * (r0[s] - r[s])
        total = total + spectra[:, [s]] * (r0[s] / r[s]) * (np.cos(phase) + 1j * np.sin(phase))
    gains = np.float32(10 ** (gain_db * rng.normal(size=len(mics)) / 20))
    samples = fft.irfft(total, len(signals), axis=0) * gains
    return samples + np.float32(noise) * rng.standard_normal(samples.shape, np.float32)


def sdr_db(audio, signals):
    """Signal-to-distortion ratio, with no allowance for any gain, delay or filter."""
    return 10 * np.log10(np.sum(signals**2, axis=0) / np.sum((audio - signals) ** 2, axis=0))
