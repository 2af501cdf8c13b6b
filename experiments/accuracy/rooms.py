"""Directions in simulated rooms, beside the methods of pyroomacoustics."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyroomacoustics as pra
from scipy import signal
from scipy.optimize import linear_sum_assignment

import acjax
from acjax.io import from_samples
from experiments.accuracy.real_sources import TEST_SEEDS

RATE, SECONDS, BANDS = 16_000, 2, (500, 3150)
RIVALS = ("SRP", "NormMUSIC", "MUSIC")
MISSED_DEG = 90.0  # the mean error of a guess
_FFT = 512


def _ring(count: int, radius: float) -> np.ndarray:
    around = radius * np.exp(2j * np.pi * np.arange(count) / count)
    return np.column_stack([around.real, around.imag, np.zeros(count)])


def _spiral(count: int, radius: float) -> np.ndarray:
    """Around its centroid, from which every method sees its directions."""
    mics = np.asarray(acjax.geometry.vogel_spiral(count, radius), float)
    return mics - mics.mean(axis=0)


ARRAYS = {
    "Ring of 4, 6.5 cm": _ring(4, 0.032),
    "Ring of 8, 20 cm": _ring(8, 0.1),
    "Spiral of 16, 60 cm": _spiral(16, 0.3),
    "Spiral of 64, 1 m": _spiral(64, 0.5),
}


def room(mics: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Samples and azimuths of one to three noises, 1 to 2 m away and at least 40° apart."""
    rng = np.random.default_rng([seed, len(mics)])
    size, rt60 = rng.uniform([5.5, 5.5, 2.6], [8, 8, 3.5]), rng.uniform(0.2, 0.8)
    absorption, order = pra.inverse_sabine(rt60, size)
    # Sound that has met more walls than this is late and faint, and would take most of the time.
    box = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=min(order, 14))
    centre = np.append(size[:2] / 2 + rng.uniform(-0.5, 0.5, 2), 1.2)
    count = 1 + seed % 3
    azimuths = rng.uniform(0, 360) + np.cumsum(rng.uniform(40, 320 / count, count))
    for azimuth in np.radians(azimuths):
        box.add_source(centre + rng.uniform(1, 2) * np.array([np.cos(azimuth), np.sin(azimuth), 0]))
    box.add_microphone_array((mics + centre).T)
    box.compute_rir()
    noises = rng.normal(size=(count, SECONDS * RATE))
    heard = [
        sum(signal.fftconvolve(x, rir)[: len(x)] for x, rir in zip(noises, rirs, strict=True))
        for rirs in box.rir
    ]
    samples = np.transpose(heard) / np.std(heard)
    return 0.1 * (samples + 0.03 * rng.normal(size=samples.shape)), azimuths


def error_deg(true: np.ndarray, found: np.ndarray) -> float:
    """The mean over the sources, paired at best with as many of those found, the first ones."""
    gaps = abs((true[:, None] - found[: len(true)] + 180) % 360 - 180)
    paired = gaps[linear_sum_assignment(gaps)]
    return float((paired.sum() + MISSED_DEG * (len(true) - len(paired))) / len(true))


def ours(samples: np.ndarray, mics: np.ndarray) -> tuple[np.ndarray, int]:
    """The azimuths of the default method, loudest first, and how many of them have no flag."""
    found = acjax.analyse(from_samples(samples, RATE), acjax.Settings(array=mics, bands=BANDS))
    azimuths = np.array([found.direction_deg(each)[0] for each in found.overall])
    return azimuths, sum(each.confident for each in found.overall)


def theirs(name: str, samples: np.ndarray, mics: np.ndarray, count: int) -> np.ndarray:
    """A rival is told the count, and that the sources are level with the array."""
    spectra = signal.stft(samples.T, nperseg=_FFT)[2]
    method = pra.doa.algorithms[name](mics.T[:2], RATE, _FFT, num_src=count, n_grid=720)
    method.locate_sources(spectra, freq_range=[BANDS[0] / 2 ** (1 / 6), BANDS[1] * 2 ** (1 / 6)])
    return np.degrees(method.azimuth_recon)


def rooms(scenes: int) -> Iterator[Sequence[object]]:
    """One room for each 10 of `scenes`, for each array."""
    yield ["Array", "acjax", "SRP-PHAT", *RIVALS[1:], "Ours over the best", "Right count"]
    for name, mics in ARRAYS.items():
        errors, counted = [], []
        for seed in range(TEST_SEEDS, TEST_SEEDS + max(scenes // 10, 1)):
            samples, true = room(mics, seed)
            found, confident = ours(samples, mics)
            rivals = (theirs(rival, samples, mics, len(true)) for rival in RIVALS)
            errors.append([error_deg(true, each) for each in (found, *rivals)])
            counted.append(confident == len(true))
        mean = np.mean(errors, axis=0)
        ratio = mean[0] / mean[1:].min()
        yield [name, *(f"{x:.2f}°" for x in mean), f"{ratio:.2f}", f"{np.mean(counted):.0%}"]
