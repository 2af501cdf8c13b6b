"""The scene that the tests share, simulated in NumPy and so independently of acjax.

A 4 × 4 array of 42 mm pitch records 2 s at 48 kHz of one white monopole at (0.2, 0.1, 0.5) m, which
gives 80 dB at the centre of the array.
"""

from functools import cache
from pathlib import Path

import numpy as np

from acjax import io
from acjax.io.recording import array_decoder
from acjax.results import Spectra
from acjax.runs.analyse import analyse
from acjax.settings import Settings

RATE, LENGTH = 48_000, 96_000
MICS = 0.042 * np.array([(x - 1.5, y - 1.5, 0.0) for x in range(4) for y in range(4)])
SOURCE = (0.2, 0.1, 0.5)
AREA = ((-0.5, 0.5), (-0.5, 0.5))
MAP_METHODS = ("conventional", "damas", "clean-sc", "network")
METHODS = (*MAP_METHODS, "auto")


def band_level(centre, total_db=80.0, octaves=1 / 3):
    """The level of the white source in a band with this exact centre."""
    half = 10 ** (0.15 * octaves)
    return total_db + 10 * np.log10(centre * (half - 1 / half) / (RATE / 2))


LEVEL = band_level(1000 * 10**0.6)


def transfer(position, frequencies, mics=MICS, speed=343.0):
    """Pressure at the microphones for 1 Pa at their centroid, with shape (freq, mic)."""
    r = np.linalg.norm(mics - position, axis=1)
    r0 = np.linalg.norm(mics.mean(axis=0) - position)
    return r0 / r * np.exp(-2j * np.pi * np.multiply.outer(frequencies, r - r0) / speed)


def pressure(position=SOURCE, level_db=80.0, seed=0, speed=343.0):
    """Samples in Pa of one white source; sources with the same seed are coherent."""
    return _pressure(tuple(position), seed, speed) * np.float32(20e-6 * 10 ** (level_db / 20))


@cache
def _pressure(position, seed, speed):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=LENGTH))
    spectrum *= LENGTH**0.5 / abs(spectrum)  # so that each band has its stated level
    heard = spectrum[:, None] * transfer(position, np.fft.rfftfreq(LENGTH, 1 / RATE), speed=speed)
    return np.fft.irfft(heard, LENGTH, axis=0).astype(np.float32)


def noise(level_db, seed=100):
    """Independent white noise in Pa on every channel."""
    white = np.random.default_rng(seed).standard_normal((LENGTH, len(MICS)), np.float32)
    return white * np.float32(20e-6 * 10 ** (level_db / 20))


def recording(samples):
    """Samples as an open recording."""
    return io.Recording((Path("take.wav"),), RATE, *samples.shape, array_decoder(samples))


def stored(csm, frequencies, snapshots=None, **more):
    """Matrices in Pa² as an open CSM file."""
    spectra = Spectra(np.asarray(csm), np.asarray(frequencies, float), snapshots)
    return io.CsmFile((Path("take.npz"),), spectra, in_pascal=True, **more)


def exact_csm(position=SOURCE, frequencies=(4000.0,), mics=MICS, power=1e-3):
    """The rank-one matrices of a source."""
    p = transfer(position, np.asarray(frequencies), mics)
    return power * p[:, :, None] * p[:, None].conj()


def settings(**changes):
    """The 4 kHz third octave by CLEAN-SC, with samples in Pa."""
    usual = {"array": MICS, "distance": 0.5, "area": AREA, "method": "clean-sc"}
    usual |= {} if "frequency" in changes else {"bands": (4000, 4000)}
    return Settings(**usual | {"calibration": 1.0} | changes)


def run(data, **changes):
    """The analysis of samples, or of a stored CSM."""
    if isinstance(data, io.CsmFile):
        return analyse(data, settings(**{"calibration": None} | changes))
    return analyse(recording(data), settings(**changes))


def only_source(analysis):
    """Position and level of the one source, which must be confident."""
    (found,) = analysis.sources
    assert found.flags == ()
    return found.position, float(analysis.level_db(found.power))


def moving(path, seconds, mics=MICS, level_db=80.0, seed=0):
    """Samples in Pa of a source of noise up to Nyquist that is at `path(t)` when it emits."""
    length, fine = round(seconds * RATE), 8
    white = np.random.default_rng(seed).normal(size=length + RATE // 10)
    emitted = fine * np.fft.irfft(np.fft.rfft(white), fine * len(white))
    t = np.arange(-RATE // 20, length + RATE // 20) / RATE
    position = path(t[:, None])
    r0, ticks = np.linalg.norm(position - mics.mean(axis=0), axis=1), np.arange(len(emitted))
    samples = np.empty((length, len(mics)), np.float32)
    for i, mic in enumerate(mics):
        r = np.linalg.norm(position - mic, axis=1)
        left = np.interp(np.arange(length) / RATE, t + r / 343, t)
        samples[:, i] = np.interp(left, t, r0 / r) * np.interp(
            (left - t[0]) * RATE * fine, ticks, emitted
        )
    return samples * np.float32(20e-6 * 10 ** (level_db / 20))
