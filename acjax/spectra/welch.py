"""Cross-spectral matrices by Welch's method, from recordings of any length in fixed memory."""

import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from acjax.errors import InputError
from acjax.results import Spectra
from acjax.spectra.folding import unfold
from acjax.validation import MAX_MICS, check_positive

MAX_CSM_BYTES = 2**32
_BATCH_VALUES = 2**22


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
    return welch_stream([samples], sample_rate, block_size=block_size, overlap=overlap, bins=bins)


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
    total, blocks = None, 0
    for batch, count in _batches(chunks, block_size, hop):
        if total is None:
            total = _empty_sum(len(kept), batch.shape[1])
        # Waiting for the batch before keeps a fast reader from queueing the whole recording.
        total = _add_blocks(jax.block_until_ready(total), batch, count, kept, block_size, hop)
        blocks += count
    sides = np.where((kept == 0) | (2 * kept == block_size), 1, 2)
    csm = _average(total, (sides / blocks).astype(np.float32))
    return Spectra(np.asarray(csm), kept * (sample_rate / block_size), blocks)


def independent_snapshots(blocks: int, overlap: float) -> float:
    """How many independent averages give the variance that `blocks` overlapping Hann blocks do.

    This is Welch's (1967) K / (1 + 2 Σⱼ (1 − j / K) ρⱼ²), with ρⱼ the overlap of windows j apart.
    """
    lag = np.arange(1, min(blocks, np.ceil(1 / (1 - _check_overlap(overlap)))))
    angle = 2 * np.pi * lag * (1 - overlap)
    rho = ((2 * np.pi - angle) * (2 + np.cos(angle)) + 3 * np.sin(angle)) / (6 * np.pi)
    return float(blocks / (1 + 2 * np.sum((1 - lag / blocks) * rho**2)))


@partial(jax.jit, static_argnames=("block_size", "hop"), donate_argnames="total")
def _add_blocks(
    total: Float[Array, "freq mic mic"],
    batch: Float[Array, "sample mic"],
    count: int,
    bins: Int[Array, " freq"],
    block_size: int,
    hop: int,
) -> Float[Array, "freq mic mic"]:
    """Add the folded p pᴴ of the first `count` blocks in `batch`."""
    window = np.hanning(block_size)
    window = (window / np.sqrt(block_size * window @ window)).astype(np.float32)
    starts = jnp.arange(0, len(batch) - block_size + 1, hop)
    blocks = jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(batch.T, at, block_size, 1))(starts)
    used = (starts < count * hop)[:, None, None]
    p = jnp.fft.rfft(blocks * window * used).transpose(2, 0, 1)[bins]
    left = jnp.concatenate([p.real + p.imag, p.imag - p.real], axis=1)
    right = jnp.concatenate([p.real, p.imag], axis=1)
    return total + jnp.einsum("fbm,fbn->fmn", left, right, precision="highest")


@jax.jit
def _average(total: Array, weight: Array) -> Array:
    return unfold(total * weight[:, None, None])


def _empty_sum(bins: int, mics: int) -> Array:
    if 8 * bins * mics**2 > MAX_CSM_BYTES:
        raise InputError(
            f"{bins:,} bins of {mics} channels are past the limit of {MAX_CSM_BYTES // 2**30} GB "
            f"of spectra. Keep at most {MAX_CSM_BYTES // (8 * mics**2):,} bins, or shorten the block."
        )
    return jax.device_put(np.zeros((bins, mics, mics), np.float32))


def _batches(chunks: Iterable[Any], block_size: int, hop: int) -> Iterator[tuple[np.ndarray, int]]:
    """Float32 stretches of one length, free of offsets, and the number of blocks in each."""
    raw, offset, filled, start = None, None, 0, 0

    def finish(raw: np.ndarray) -> tuple[np.ndarray, int]:
        nonlocal offset
        if not np.isfinite(raw[:filled]).all():
            sample, channel = np.argwhere(~np.isfinite(raw[:filled]))[0]
            raise InputError(
                f"Channel {channel + 1} (counted from 1) holds a non-finite value at sample "
                f"{start + sample:,}. Leave that channel or that stretch out."
            )
        if offset is None:
            offset = raw[:filled].mean(axis=0, dtype=float).astype(raw.dtype)
        batch = np.zeros(raw.shape, np.float32)
        np.subtract(raw[:filled], offset, out=batch[:filled], casting="same_kind")
        return batch, (filled - block_size) // hop + 1

    for chunk in chunks:
        chunk = _check_chunk(chunk, None if raw is None else raw.shape[1])
        if raw is None:
            blocks = int(np.clip(_BATCH_VALUES // (block_size * chunk.shape[1]), 4, 64))
            shape = ((blocks - 1) * hop + block_size, chunk.shape[1])
            raw = np.empty(shape, np.result_type(chunk, np.float32))
        while len(chunk):
            taken = min(len(chunk), len(raw) - filled)
            raw[filled : filled + taken], chunk = chunk[:taken], chunk[taken:]
            filled += taken
            if filled == len(raw):
                yield finish(raw)
                filled, start = block_size - hop, start + blocks * hop
                raw[:filled] = raw[len(raw) - filled :]
    if start + filled < block_size:
        raise InputError(
            f"The recording has {filled:,} samples, fewer than one block of {block_size:,}. "
            "Use a shorter block or a longer recording."
        )
    if raw is not None and filled >= block_size:
        yield finish(raw)


def _check_chunk(chunk: Any, channels: int | None) -> np.ndarray:
    chunk = np.asarray(chunk)
    if chunk.ndim != 2 or chunk.dtype.kind not in "iuf" or not 0 < chunk.shape[1] <= MAX_MICS:
        raise InputError(
            f"Samples must be real numbers with shape (sample, mic) and at most {MAX_MICS} "
            f"microphones, not {chunk.dtype} with shape {chunk.shape}."
        )
    if channels not in (None, chunk.shape[1]):
        raise InputError(f"A chunk has {chunk.shape[1]} channels, but the first had {channels}.")
    return chunk


def _check_overlap(overlap: float) -> float:
    if not 0 <= overlap < 1:
        raise InputError(f"overlap is a share of a block, from 0 to below 1, not {overlap:g}.")
    return overlap


def _hop(block_size: int, overlap: float) -> int:
    if not isinstance(block_size, int | np.integer) or block_size < 4:
        raise InputError(f"block_size must be a whole number from 4 up, not {block_size}.")
    return max(operator.index(block_size) - round(block_size * _check_overlap(overlap)), 1)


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
