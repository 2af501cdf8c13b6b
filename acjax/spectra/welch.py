"""Cross-spectral matrices by Welch's method, from recordings of any length in fixed memory."""

import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from acjax.errors import InputError
from acjax.results import Spectra
from acjax.spectra.batches import batches, check_length, check_samples
from acjax.spectra.folding import folded_outer, unfold
from acjax.validation import check_positive, is_traced

MAX_CSM_BYTES = 2**32
# From jax 0.11 an FFT waits for XLA's own threads, so concurrent calls can block them all for good.
_MAX_THREADS = 4 if jax.__version_info__ < (0, 11) else 1


def welch(
    samples: Float[ArrayLike, "sample mic"],
    sample_rate: float,
    *,
    block_size: int = 1024,
    overlap: float = 0.5,
    bins: Int[ArrayLike, " freq"] | None = None,
) -> Spectra:
    """Average p pᴴ over Hann-windowed blocks of a recording.

    The spectra are one-sided and in Pa² per bin: the diagonal, summed over all bins, is each
    channel's variance. Each channel's constant offset is removed first. Samples after the last
    whole block are not used.

    Args:
        samples: Sound pressure in Pa, one column per microphone.
        sample_rate: In Hz.
        block_size: Samples per block; bins are `sample_rate / block_size` apart.
        overlap: Share of a block that the next one repeats, from 0 to below 1.
        bins: Indices of the bins to keep, as in `numpy.fft.rfftfreq`; all by default.
    """
    if not is_traced(samples):
        return welch_stream(
            [samples], sample_rate, block_size=block_size, overlap=overlap, bins=bins
        )
    hop, kept = _hop(block_size, overlap), _check_bins(bins, block_size)
    whole = jnp.float32(check_samples(samples))
    check_length(len(whole), block_size)
    blocks = (len(whole) - block_size) // hop + 1
    total = _sum_blocks(whole, whole.mean(axis=0), blocks, kept, block_size, hop)
    return _average(total, blocks, kept, block_size, check_positive("sample_rate", sample_rate))


def welch_stream(
    chunks: Iterable[Float[ArrayLike, "_ mic"]],
    sample_rate: float,
    *,
    block_size: int,
    overlap: float = 0.5,
    bins: Int[ArrayLike, " freq"] | None = None,
) -> Spectra:
    """`welch` of a recording that arrives as consecutive chunks of any lengths."""
    sample_rate = check_positive("sample_rate", sample_rate)
    hop = _hop(block_size, overlap)
    kept = _check_bins(bins, block_size)

    def work(batch: np.ndarray, count: int) -> np.ndarray:
        return np.asarray(_sum_blocks(batch, offset, count, kept, block_size, hop))

    threads, blocks = min(os.cpu_count() or 1, _MAX_THREADS), 0
    pending: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch, count in batches(chunks, block_size, hop):
            if not blocks:
                offset = batch[: (count - 1) * hop + block_size].mean(axis=0)
                total = _empty_sum(len(kept), batch.shape[1])
            pending.append(pool.submit(work, batch, count))
            blocks += count
            # Waiting here keeps a fast reader from queueing the whole recording.
            if len(pending) > threads:
                total += pending.popleft().result()
        while pending:
            total += pending.popleft().result()
    spectra = _average(total, blocks, kept, block_size, sample_rate)
    return spectra._replace(csm=np.asarray(spectra.csm))


def independent_snapshots(blocks: int, overlap: float) -> float:
    """How many independent averages give the variance that `blocks` overlapping Hann blocks do.

    This is Welch's (1967) K / (1 + 2 Σⱼ (1 − j / K) ρⱼ²), with ρⱼ the overlap of windows j apart.
    """
    lag = np.arange(1, min(blocks, np.ceil(1 / (1 - _check_overlap(overlap)))))
    angle = 2 * np.pi * lag * (1 - overlap)
    rho = ((2 * np.pi - angle) * (2 + np.cos(angle)) + 3 * np.sin(angle)) / (6 * np.pi)
    return float(blocks / (1 + 2 * np.sum((1 - lag / blocks) * rho**2)))


@partial(jax.jit, static_argnames=("block_size", "hop"))
def _sum_blocks(
    batch: Float[Array, "sample mic"],
    offset: Float[Array, " mic"],
    count: int,
    bins: Int[Array, " freq"],
    block_size: int,
    hop: int,
) -> Float[Array, "freq mic mic"]:
    """The folded Σ p pᴴ of the first `count` blocks in `batch`."""
    window = np.hanning(block_size)
    window = (window / np.sqrt(block_size * window @ window)).astype(np.float32)

    def add(i: int, spectra: Array) -> Array:
        block = jax.lax.dynamic_slice_in_dim(batch, i * hop, block_size) - offset
        return spectra.at[:, i].set(jnp.fft.rfft(block.T * window).T[bins])

    shape = len(bins), (len(batch) - block_size) // hop + 1, batch.shape[1]
    spectra = jax.lax.fori_loop(0, count, add, jnp.zeros(shape, jnp.complex64))
    return jax.lax.map(lambda p: folded_outer(p.real, p.imag), spectra)


@jax.jit
def _scale(total: Array, weight: Array) -> Array:
    return unfold(total) * weight[:, None, None]


def _average(
    total: Array | np.ndarray, blocks: int, bins: np.ndarray, block_size: int, sample_rate: float
) -> Spectra:
    sides = np.where((bins == 0) | (2 * bins == block_size), 1, 2)
    csm = _scale(total, (sides / blocks).astype(np.float32))
    return Spectra(csm, bins * (sample_rate / block_size), blocks)


def _empty_sum(bins: int, mics: int) -> np.ndarray:
    if 8 * bins * mics**2 > MAX_CSM_BYTES:
        raise InputError(
            f"{bins:,} bins of {mics} channels are past the limit of {MAX_CSM_BYTES // 2**30} GB "
            f"of spectra. Keep at most {MAX_CSM_BYTES // (8 * mics**2):,} bins, "
            "or shorten the block."
        )
    return np.zeros((bins, mics, mics), np.float32)


def _check_overlap(overlap: float) -> float:
    if not 0 <= overlap < 1:
        raise InputError(f"overlap is a share of a block, from 0 to below 1, not {overlap:g}.")
    return overlap


def _hop(block_size: int, overlap: float) -> int:
    if not isinstance(block_size, int | np.integer) or block_size < 4:
        raise InputError(f"block_size must be a whole number from 4 up, not {block_size}.")
    return max(int(block_size) - round(block_size * _check_overlap(overlap)), 1)


def _check_bins(bins: Any, block_size: int) -> np.ndarray:
    last = block_size // 2
    bins = np.arange(last + 1) if bins is None else np.asarray(bins)
    if bins.ndim != 1 or bins.dtype.kind not in "iu" or not len(bins):
        raise InputError("bins must list at least one whole number.")
    if bins.min() < 0 or bins.max() > last:
        raise InputError(
            f"bins runs from {bins.min()} to {bins.max()}, but a block of {block_size} samples has "
            f"bins 0 to {last}."
        )
    return bins.astype(np.int32)
