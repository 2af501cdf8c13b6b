"""What a Hann window lets into a band from louder frequencies, analysed or not."""

import math

import numpy as np
import scipy.fft
from jaxtyping import Float

from acjax.spectra.periodograms import hann

_WATCHED_CHANNELS = 5


class SpectrumWatch:
    """The power in every bin of a few channels, as their samples stream past.

    A block's weight falls by 1/e in `memory` samples.
    """

    def __init__(self, channels: int, block_size: int, memory: float = math.inf) -> None:
        self._watched = np.unique(np.linspace(0, channels - 1, _WATCHED_CHANNELS).astype(int))
        self._window = hann(block_size) * np.float32(np.sqrt(2))
        self._total, self._blocks = np.zeros((len(self._watched), block_size // 2 + 1)), 0.0
        self._rest = np.empty((len(self._watched), 0), np.float32)
        self._fade = math.exp(-block_size / memory)

    def add(self, chunk: Float[np.ndarray, "sample channel"]) -> np.ndarray:
        """Take in the next samples, and return them."""
        size, self._rest = len(self._window), np.hstack([self._rest, chunk.T[self._watched]])
        if count := self._rest.shape[1] // size:
            whole, self._rest = np.split(self._rest, [count * size], axis=1)
            blocks = (whole - whole.mean(axis=1, keepdims=True)).reshape(-1, count, size)
            spectra = np.square(abs(scipy.fft.rfft(blocks * self._window)), dtype=float)
            weights, kept = self._fade ** np.arange(count)[::-1], self._fade**count
            self._total = kept * self._total + weights @ spectra
            self._blocks = kept * self._blocks + weights.sum()
        return chunk

    def power(self, pascals: Float[np.ndarray, " mic"] | None) -> Float[np.ndarray, " bin"]:
        """The median over the channels, which a faulty one does not sway."""
        gain = 1.0 if pascals is None else pascals[self._watched, None] ** 2
        return np.median(gain * self._total, axis=0) / self._blocks


def _side_lobes(bins_away: np.ndarray) -> np.ndarray:
    """Their envelope in power, so many bins from a tone."""
    return (np.pi * bins_away * (bins_away**2 - 1.0)) ** -2


def leakage_by_bin(power: Float[np.ndarray, " bin"]) -> Float[np.ndarray, " bin"]:
    """The most that side lobes add to each bin, from those three or more bins away."""
    side = _side_lobes(np.arange(3, 256))
    return np.convolve(power, np.concatenate([side[::-1], np.zeros(5), side]))[255:-255]


def leakage(power: Float[np.ndarray, " bin"], shares: Float[np.ndarray, " bin"]) -> float:
    """The most that side lobes add to a band, which holds these shares of the bins."""
    inside, bins = np.flatnonzero(shares), np.arange(len(power))
    gap = np.maximum(inside[0] - bins, bins - inside[-1]) - 0.5
    far = gap > 2
    # A flat spectrum leaks as much out of a band as into it.
    excess = np.maximum(power[far] - 2 * power[inside].mean(), 0)
    return float(excess @ (_side_lobes(gap[far]) * (1 + gap[far] / 5)))


def is_tone_flank(power: Float[np.ndarray, " bin"], shares: Float[np.ndarray, " bin"]) -> bool:
    """Whether most of a band is the main lobe, two bins to either side, of a tone outside it."""
    bins = np.arange(len(power))
    peak = (power * (np.convolve(shares, np.ones(5))[2:-2] > 0)).argmax()
    lobe, around = abs(bins - peak) <= 2, abs(bins - peak) <= 16
    if shares.sum() < 2 or power[lobe].sum() <= 50 * np.median(power[around]):
        return False
    outside = np.interp(np.average(bins[lobe], weights=power[lobe]), bins, shares) < 0.5
    return bool(outside and 2 * (shares * power)[lobe].sum() > shares @ power)
