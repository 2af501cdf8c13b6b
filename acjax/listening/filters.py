"""From weights in each bin to one signal for each source, by filtering and summing the channels."""

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from acjax.listening.blocks import Samples
from acjax.listening.matrices import Columns
from acjax.runtime.threads import core_count

_MOST_THREADS = 4


def responses(weights: Columns, length: int) -> Complex[np.ndarray, "freq source mic"]:
    """Spectra, over `length` samples, of filters with these weights and half a block's delay."""
    size = 2 * (len(weights) - 1)
    taps = np.roll(fft.irfft(weights.conj(), axis=0), size // 2, axis=0)
    # All but the middle sixth fades, so that the response is smooth between the bins.
    edge = np.minimum(np.arange(size), size - np.arange(size)) / (size * 5 / 12)
    taper = np.sin(np.pi / 2 * np.minimum(edge, 1), dtype="f") ** 2
    return fft.rfft(taps.swapaxes(1, 2) * taper[:, None, None], length, axis=0)


class FilterAndSum:
    """Convolves samples that arrive in chunks, by overlap-save. The output is aligned in time.

    It lags the input by half a block, and up to a hop more. The result does not depend on how the
    input is cut into chunks.
    """

    def __init__(self, weights: Columns, blocks: int) -> None:
        self._size = 2 * (len(weights) - 1)
        self._buffer = np.zeros((blocks * self._size, weights.shape[1]), np.float32)
        self._filled, self._owed = self._size // 2, 0
        self._responses = self._fading = responses(weights, len(self._buffer))

    def change(self, weights: Columns) -> None:
        """Fades to these weights in the next hop."""
        self._responses = responses(weights, len(self._buffer))

    def push(self, samples: Samples) -> Float[np.ndarray, "sample source"]:
        """As much of the output as these samples complete."""
        done = [np.empty((0, self._responses.shape[1]), np.float32)]
        self._owed += len(samples)
        while len(samples):
            room = len(self._buffer) - self._filled
            part, samples = samples[:room], samples[room:]
            self._buffer[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            if self._filled == len(self._buffer):
                done.append(self._hop())
        self._owed -= sum(map(len, done))
        return np.concatenate(done)

    def finish(self) -> Float[np.ndarray, "sample source"]:
        """The rest of the output, with silence for what would have followed."""
        owed = self._owed
        rest = self.push(np.zeros((2 * len(self._buffer), self._buffer.shape[1]), np.float32))
        self._buffer[:], self._filled, self._owed = 0, self._size // 2, 0
        return rest[:owed]

    def _hop(self) -> np.ndarray:
        spectra = fft.rfft(self._buffer, axis=0, workers=min(core_count(), _MOST_THREADS))[
            ..., None
        ]

        def through(filters: np.ndarray) -> np.ndarray:
            return fft.irfft((filters @ spectra)[..., 0], axis=0)[self._size :]

        output = through(self._responses)
        if self._fading is not self._responses:
            fade = np.linspace(1, 0, len(output), dtype=np.float32)[:, None]
            output += fade * (through(self._fading) - output)
            self._fading = self._responses
        self._buffer[: self._size], self._filled = self._buffer[-self._size :], self._size
        return output
