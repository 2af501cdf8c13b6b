"""Welch's method with the same weight for every sample, so that a click counts wherever it lies."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int

from acjax.results import Spectra
from acjax.spectra.ends import CONTEXT_BLOCKS, first_blocks, last_blocks, products
from acjax.spectra.welch import block_hop, welch_stream

EVEN_OVERLAP = 0.64
"""Squared Hann windows then add up to a constant within 0.1 dB; at one half they ripple by 3 dB."""

_BINS_AT_ONCE = 32


def even_welch(
    chunks: Iterable[Float[np.ndarray, "_ mic"]],
    sample_rate: float,
    *,
    block_size: int,
    bins: Int[np.ndarray, " freq"],
) -> Spectra:
    """The energy in each bin over the signal's duration; `snapshots` counts the whole blocks."""
    hop, context = block_hop(block_size, EVEN_OVERLAP), CONTEXT_BLOCKS * block_size
    head: list[np.ndarray] = []
    tail: list[np.ndarray] = []
    length = 0

    def remembered() -> Iterator[np.ndarray]:
        nonlocal length
        for chunk in chunks:
            if length < context:
                head.append(chunk[: context - length].copy())
            tail.append(chunk[-context:].copy())
            while sum(map(len, tail[1:])) >= context:
                del tail[0]
            length += len(chunk)
            yield chunk

    inner, frequencies, blocks = welch_stream(
        remembered(), sample_rate, block_size=block_size, overlap=EVEN_OVERLAP, bins=bins
    )
    assert blocks
    before, after = np.arange(block_size - hop, 0, -hop), np.arange(length - blocks * hop, 0, -hop)
    outer = np.hstack(
        [
            first_blocks(np.concatenate(head), block_size, before, bins),
            last_blocks(np.concatenate(tail), block_size, after, bins),
        ]
    )
    outer *= np.float32(np.sqrt(hop / length))
    csm = np.require(inner, requirements="W")
    for first in range(0, len(bins), _BINS_AT_ONCE):
        part = slice(first, first + _BINS_AT_ONCE)
        csm[part] *= np.float32(blocks * hop / length)
        csm[part] += products(outer[part])
    return Spectra(csm, frequencies, blocks)
