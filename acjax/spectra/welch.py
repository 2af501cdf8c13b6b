"""Cross-spectral matrices by Welch's method, from recordings of any length in fixed memory."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, Int

from acjax.errors import InputError
from acjax.results import Spectra
from acjax.runtime.threads import chosen_device, core_count, in_threads
from acjax.runtime.tracing import is_traced
from acjax.spectra.batches import batches, check_length, check_samples
from acjax.spectra.periodograms import Periodograms
from acjax.validation import check_positive

_MAX_THREADS = 4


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
    hop, kept = block_hop(block_size, overlap), _check_bins(bins, block_size)
    whole = jnp.float32(check_samples(samples))
    check_length(len(whole), block_size)
    blocks = (len(whole) - block_size) // hop + 1
    grams = Periodograms(block_size, hop, kept, whole.shape[1])
    csm = grams.csm(grams.sums(whole, whole.mean(axis=0), blocks), blocks)
    return Spectra(csm, kept * (check_positive("sample_rate", sample_rate) / block_size), blocks)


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
    hop = block_hop(block_size, overlap)
    kept = _check_bins(bins, block_size)
    rest, device = batches(chunks, block_size, hop), chosen_device()
    first, count = next(rest)
    offset = first[: (count - 1) * hop + block_size].mean(axis=0)
    grams = Periodograms(block_size, hop, kept, first.shape[1])

    def work(item: tuple[np.ndarray, int]) -> tuple[list[np.ndarray], int]:
        batch, count = item
        with jax.default_device(device):
            return [np.asarray(part) for part in grams.sums(batch, offset, count)], count

    done = in_threads(work, chain([(first, count)], rest), min(core_count(), _MAX_THREADS))
    parts, blocks = next(done)
    total = [part.copy() for part in parts]
    for parts, count in done:
        blocks += count
        for whole, part in zip(total, parts, strict=True):
            whole += part
    return Spectra(grams.csm(total, blocks), kept * (sample_rate / block_size), blocks)


def hann_autocorrelation(lag: np.ndarray) -> np.ndarray:
    """Of a Hann window, at lags in block lengths."""
    x = np.minimum(np.abs(lag), 1)
    return (1 - x) * (2 + np.cos(2 * np.pi * x)) / 3 + np.sin(2 * np.pi * x) / (2 * np.pi)


def independent_snapshots(blocks: float, overlap: float) -> float:
    """How many independent averages give the variance that `blocks` overlapping Hann blocks do.

    This is Welch's (1967) K / (1 + 2 Σⱼ (1 − j / K) ρⱼ²), with ρⱼ the overlap of windows j apart.
    """
    lag = np.arange(1, min(blocks, np.ceil(1 / (1 - _check_overlap(overlap)))))
    rho = hann_autocorrelation(lag * (1 - overlap))
    return float(blocks / (1 + 2 * np.sum((1 - lag / blocks) * rho**2)))


def _check_overlap(overlap: float) -> float:
    if not 0 <= overlap < 1:
        raise InputError(f"overlap is a share of a block, from 0 to below 1, not {overlap:g}.")
    return overlap


def block_hop(block_size: int, overlap: float) -> int:
    """Samples from the start of one block to that of the next."""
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
