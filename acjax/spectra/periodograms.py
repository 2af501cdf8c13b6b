"""Sums of p pᴴ over Hann-windowed blocks.

Bins pass through the kernels in groups of one size, so that any choice of them compiles once.
"""

import contextlib
import threading
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from acjax.errors import InputError
from acjax.runtime.folding import folded_outer, unfold
from acjax.runtime.padding import in_chunks
from acjax.runtime.tracing import is_traced

MAX_CSM_BYTES = 2**32
_GROUP_VALUES = 2**18
# From jax 0.11 an FFT waits for XLA's own threads, so concurrent calls can block them all for good.
_ONE_FFT_AT_A_TIME = jax.__version_info__ >= (0, 11)
_fft_turn = threading.Lock() if _ONE_FFT_AT_A_TIME else contextlib.nullcontext()


def hann(block_size: int) -> Float[np.ndarray, " sample"]:
    """The window, scaled so that a block's two-sided power adds up to its mean square."""
    window = np.hanning(block_size)
    return (window / np.sqrt(block_size * window @ window)).astype(np.float32)


def sides(bins: Int[np.ndarray, " freq"], block_size: int) -> Int[np.ndarray, " freq"]:
    """How many bins of the two-sided spectrum each bin of the one-sided one stands for."""
    return np.where((bins == 0) | (2 * bins == block_size), 1, 2)


class Periodograms:
    """The chosen `bins` of blocks that start `hop` samples apart, for `mics` channels."""

    def __init__(
        self, block_size: int, hop: int, bins: Int[np.ndarray, " freq"], mics: int
    ) -> None:
        if 8 * len(bins) * mics**2 > MAX_CSM_BYTES:
            raise InputError(
                f"{len(bins):,} bins of {mics} channels are past the limit of "
                f"{MAX_CSM_BYTES // 2**30} GB of spectra. Keep at most "
                f"{MAX_CSM_BYTES // (8 * mics**2):,} bins, or shorten the block."
            )
        self.block_size, self.hop, self.bins = block_size, hop, bins
        size = int(np.clip(_GROUP_VALUES // mics**2, 1, block_size // 2 + 1))
        # A whole spectrum is a quarter faster as one group, and its size follows from the block's.
        self._whole = np.array_equal(bins, np.arange(block_size // 2 + 1))
        size = len(bins) if self._whole else size
        self._groups = in_chunks(bins, size)
        self._counts = np.minimum(len(bins) - size * np.arange(len(self._groups)), size).tolist()

    def sums(
        self,
        batch: Float[Any, "sample mic"],
        offset: Float[Any, " mic"],
        count: int,
        fade: float = 1.0,
    ) -> list[Array]:
        """For each group of bins, the folded sum over the first `count` blocks of `batch`.

        The last block has weight one, and each other one `fade` times the weight of the next.
        """
        blocks = batch, offset, count, fade, self.block_size, self.hop
        if self._whole and not _ONE_FFT_AT_A_TIME:
            return [_fused(*blocks)]
        with _fft_turn:
            spectra = jax.block_until_ready(_transform(*blocks))
        if self._whole:
            return [_all_products(spectra)]
        if is_traced(spectra):
            return [_products(spectra, self.bins, len(self.bins))]
        return [_products(spectra, *each) for each in zip(self._groups, self._counts, strict=True)]

    def csm(self, sums: list[Any], weight: float) -> Complex[Any, "freq mic mic"]:
        """One-sided spectra per bin, from `sums` whose blocks have this `weight` in all."""

        def scaled(total: Any, bins: np.ndarray) -> Array:
            return _scale(total, (sides(bins, self.block_size) / weight).astype(np.float32))

        if is_traced(sums):
            return scaled(sums[0], self.bins)
        parts = zip(map(scaled, sums, self._groups), self._counts, strict=True)
        kept = [np.asarray(part)[:count] for part, count in parts]
        return kept[0] if len(kept) == 1 else np.concatenate(kept)


@partial(jax.jit, static_argnames=("block_size", "hop"))
def _transform(
    batch: Float[Array, "sample mic"],
    offset: Float[Array, " mic"],
    count: int,
    fade: float,
    block_size: int,
    hop: int,
) -> Complex[Array, "bin block mic"]:
    window = hann(block_size)

    def add(i: int, spectra: Array) -> Array:
        block = jax.lax.dynamic_slice_in_dim(batch, i * hop, block_size) - offset
        return spectra.at[:, i].set(jnp.fft.rfft(block.T * (window * gains[i])).T)

    shape = block_size // 2 + 1, (len(batch) - block_size) // hop + 1, batch.shape[1]
    gains = jnp.float32(fade) ** (jnp.maximum(count - 1 - jnp.arange(shape[1]), 0) / 2)
    gains = gains.astype(jnp.float32)
    return jax.lax.fori_loop(0, count, add, jnp.zeros(shape, jnp.complex64))


@jax.jit
def _products(
    spectra: Complex[Array, "bin block mic"], bins: Int[Array, " freq"], count: int
) -> Float[Array, "freq mic mic"]:
    def add(i: int, sums: Array) -> Array:
        p = spectra[bins[i]]
        return sums.at[i].set(folded_outer(p.real, p.imag))

    mics = spectra.shape[-1]
    return jax.lax.fori_loop(0, count, add, jnp.zeros((len(bins), mics, mics), jnp.float32))


@jax.jit
def _all_products(spectra: Complex[Array, "bin block mic"]) -> Float[Array, "bin mic mic"]:
    return jax.lax.map(lambda p: folded_outer(p.real, p.imag), spectra)


@partial(jax.jit, static_argnums=(4, 5))
def _fused(*blocks: Any) -> Float[Array, "bin mic mic"]:
    return _all_products(_transform(*blocks))


@jax.jit
def _scale(total: Array, weight: Array) -> Array:
    return unfold(total) * weight[:, None, None]
