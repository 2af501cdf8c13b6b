"""Cross-spectra that follow a signal, as an exponential average of its blocks."""

import math

import numpy as np
from jaxtyping import Complex, Float, Int

from acjax.spectra.periodograms import Periodograms
from acjax.spectra.welch import independent_snapshots

_BLOCKS_AT_ONCE = 16


class RunningSpectra:
    """Welch's method with half-overlapping blocks, whose weights fall as exp(−age / `memory`).

    Lengths are in samples. The result does not depend on how the signal is cut into chunks.
    """

    def __init__(
        self, block_size: int, bins: Int[np.ndarray, " freq"], mics: int, memory: float
    ) -> None:
        self._size, self._hop = block_size, block_size - block_size // 2
        self._grams = Periodograms(block_size, self._hop, bins.astype(np.int32), mics)
        self._fade = math.exp(-self._hop / memory)
        self._batch = np.zeros(((_BLOCKS_AT_ONCE - 1) * self._hop + block_size, mics), np.float32)
        self._filled = self._start = 0
        self._sums: list[np.ndarray] = []
        # Sums over the blocks of their weight, its square, and its product with their centre.
        self._weight = self._square = self._moment = 0.0

    def add(self, chunk: Float[np.ndarray, "sample mic"]) -> None:
        """Take in the next samples."""
        while len(chunk):
            part, chunk = np.split(chunk, [len(self._batch) - self._filled])
            self._batch[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            if self._filled == len(self._batch):
                self._average()

    def _average(self) -> None:
        if (count := (self._filled - self._size) // self._hop + 1) < 1:
            return
        if not self._sums:
            self._offset = self._batch[: self._size].mean(axis=0)
        new = self._grams.sums(self._batch, self._offset, count, self._fade)
        weights, kept = self._fade ** np.arange(count)[::-1], self._fade**count
        old = self._sums or [np.zeros(())] * len(new)
        self._sums = [np.float32(kept * a) + np.asarray(b) for a, b in zip(old, new, strict=True)]
        centres = self._start + self._hop * np.arange(count) + self._size / 2
        self._weight = kept * self._weight + weights.sum()
        self._square = kept**2 * self._square + float(weights @ weights)
        self._moment = kept * self._moment + float(weights @ centres)
        used = count * self._hop
        self._batch[: self._filled - used] = self._batch[used : self._filled]
        self._filled, self._start = self._filled - used, self._start + used

    def csm(self) -> Complex[np.ndarray, "freq mic mic"] | None:
        """The average, per bin, of all whole blocks so far; None before the first."""
        self._average()
        return self._grams.csm(self._sums, self._weight) if self._sums else None

    @property
    def blocks(self) -> float:
        """The number of equally weighted blocks that would scatter as much as the last `csm`."""
        return self._weight**2 / self._square

    @property
    def snapshots(self) -> float:
        """The same for independent blocks."""
        return independent_snapshots(self.blocks, 0.5)

    @property
    def centre(self) -> float:
        """The mean position in the signal of the samples in the last `csm`."""
        return self._moment / self._weight
