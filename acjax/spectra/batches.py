"""Cut a recording that arrives in chunks of any lengths into overlapping batches of one shape."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acjax.errors import InputError
from acjax.limits import MAX_MICS

# Samples of all channels in a batch's blocks: few enough that its spectra stay in the cache.
_BATCH_VALUES = 2**22


def batches(chunks: Iterable[Any], block_size: int, hop: int) -> Iterator[tuple[np.ndarray, int]]:
    """Finite float32 arrays (sample, mic) of one shape, and the number of whole blocks in each.

    Each channel's first sample is subtracted in the input's precision, so that a large offset takes
    none of float32's digits.
    """
    batch, filled, start = None, 0, 0
    for chunk in chunks:
        chunk = check_samples(np.asarray(chunk))
        if not len(chunk):
            continue
        if batch is None:
            # Each batch costs a pass over the sums, so closer blocks are not given more batches.
            span = int(np.clip(2 * hop, block_size // 2, block_size))
            blocks = int(np.clip(_BATCH_VALUES // (span * chunk.shape[1]), 8, 64))
            first = chunk[0].astype(np.result_type(chunk, np.float32))
            batch = np.empty(((blocks - 1) * hop + block_size, len(first)), np.float32)
        if chunk.shape[1] != len(first):
            raise InputError(f"A chunk has {chunk.shape[1]} channels; the first had {len(first)}.")
        while len(chunk):
            part, chunk = chunk[: len(batch) - filled], chunk[len(batch) - filled :]
            written = batch[filled : filled + len(part)]
            with np.errstate(invalid="ignore", over="ignore"):
                np.subtract(part, first, out=written)
            _check_finite(written, start + filled)
            filled += len(part)
            if filled == len(batch):
                yield batch, blocks
                full, batch = batch, np.empty_like(batch)
                filled, start = block_size - hop, start + blocks * hop
                batch[:filled] = full[blocks * hop :]
    check_length(start + filled, block_size)
    if batch is not None and filled >= block_size:
        batch[filled:] = 0
        yield batch, (filled - block_size) // hop + 1


def check_samples(samples: Any) -> Any:
    """Real numbers with shape (sample, mic)."""
    if samples.ndim != 2 or samples.dtype.kind not in "iuf" or not 0 < samples.shape[1] <= MAX_MICS:
        raise InputError(
            f"Samples must be real numbers with shape (sample, mic) and at most {MAX_MICS} "
            f"microphones, not {samples.dtype} with shape {samples.shape}."
        )
    return samples


def check_length(length: int, block_size: int) -> None:
    """At least one block."""
    if length < block_size:
        raise InputError(
            f"The recording has {length:,} samples, fewer than one block of {block_size:,}. "
            "Use a shorter block or a longer recording."
        )


def _check_finite(samples: np.ndarray, start: int) -> None:
    if not np.isfinite(samples).all():
        sample, channel = np.argwhere(~np.isfinite(samples))[0]
        raise InputError(
            f"Channel {channel + 1} (counted from 1) holds a non-finite value at sample "
            f"{start + sample:,}. Leave that channel or that stretch out."
        )
