"""Cross-spectra that follow a signal, as an exponential average of its blocks."""

import math

import numpy as np
from jaxtyping import Complex, Float, Int

from acjax.spectra.ends import first_blocks, last_blocks, products
from acjax.spectra.even import EVEN_OVERLAP
from acjax.spectra.periodograms import Periodograms, hann
from acjax.spectra.welch import block_hop, independent_snapshots

_BLOCKS_AT_ONCE = 16


class RunningSpectra:
    """Welch's method with overlapping blocks, whose weights fall as exp(−age / `memory`).

    Lengths are in samples. The result does not depend on how the signal is cut into chunks.
    """

    def __init__(
        self, block_size: int, bins: Int[np.ndarray, " freq"], mics: int, memory: float
    ) -> None:
        self._size, self._hop = block_size, block_hop(block_size, EVEN_OVERLAP)
        self._grams = Periodograms(block_size, self._hop, bins.astype(np.int32), mics)
        self._fade = math.exp(-self._hop / memory)
        self._batch = np.zeros(((_BLOCKS_AT_ONCE - 1) * self._hop + block_size, mics), np.float32)
        self._filled = self._start = 0
        self._sums: list[np.ndarray] = []
        # For each end of the signal: spectra of the blocks over it, their starts, their energies.
        self._ends: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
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

    def begin(self, first: Float[np.ndarray, "sample mic"]) -> None:
        """Give full weight to the start of a signal, whose `first` few blocks are known already."""
        inside = np.arange(self._size - self._hop, 0, -self._hop)
        spectra = first_blocks(first, self._size, inside, self._grams.bins)
        self._ends.append((spectra, inside - self._size, self._energy(inside)))

    def end(self, last: Float[np.ndarray, "sample mic"]) -> None:
        """Give full weight to the end of the signal, whose `last` few blocks have been added."""
        self._average()
        inside = np.arange(self._filled, 0, -self._hop)
        spectra = last_blocks(last, self._size, inside, self._grams.bins)
        self._ends.append((spectra, self._start + self._filled - inside, self._energy(inside)))

    def _energy(self, inside: np.ndarray) -> np.ndarray:
        return self._size * np.cumsum(hann(self._size).astype(float) ** 2)[inside - 1]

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
        if not self._sums:
            return None
        weight, outer = self._weight, []
        for spectra, starts, energies in self._ends:
            gains = self._fade ** ((self._start - starts) / self._hop - 1)
            if gains.max() > 1e-30:  # Anything fainter is past float32.
                weight += gains @ energies
                outer.append(spectra * np.sqrt(gains[:, None]).astype(np.float32))
        csm = self._grams.csm(self._sums, weight)
        return csm + products(np.hstack(outer)) / np.float32(weight) if outer else csm

    @property
    def blocks(self) -> float:
        """The number of equally weighted blocks that would scatter as much as the last `csm`."""
        return self._weight**2 / self._square

    @property
    def snapshots(self) -> float:
        """The same for independent blocks."""
        return independent_snapshots(self.blocks, EVEN_OVERLAP)

    @property
    def centre(self) -> float:
        """The mean position in the signal of the samples in the last `csm`."""
        return self._moment / self._weight
