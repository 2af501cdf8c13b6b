"""Reading sampled signals between their samples. These run under `jit`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Shaped

from acjax.runtime.sine import cos_sin

# With this many steps to a sample, straight lines between them err by under 1% in a band that
# fills two thirds of the rate, and the nearest step alone by 7%.
FINE = 4


def finer(signals: Complex[Array, "*row sample"]) -> Complex[Array, "*row fine"]:
    """At `FINE` times the rate, with the treble raised by what `between` will take from it."""
    count = signals.shape[-1]
    droop = jnp.sinc(jnp.fft.fftfreq(count) / FINE) ** 2
    low, high = jnp.split(jnp.fft.fft(signals) * (FINE / droop), 2, axis=-1)
    gap = jnp.zeros((*signals.shape[:-1], (FINE - 1) * count), low.dtype)
    return jnp.fft.ifft(jnp.concatenate([low, gap, high], axis=-1))


def at(row: Shaped[Array, " sample"], index: Float[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """The sample at or before each index; the first or last one for an index outside."""
    whole = jnp.clip(index, 0, len(row) - 1).astype(jnp.int32)
    return row.at[whole].get(mode="promise_in_bounds", wrap_negative_indices=False)


def between(
    row: Shaped[Array, " sample"], index: Float[Array, "*shape"]
) -> Shaped[Array, "*shape"]:
    """The straight line between the samples around each index."""
    before = at(row, index)
    return before + (index - jnp.floor(index)) * (at(row, jnp.floor(index) + 1) - before)


def turned(turns: Float[Array, "*shape"], gain: Array | float = 1.0) -> Complex[Array, "*shape"]:
    """gain · exp(j2π turns)."""
    cos, sin = cos_sin(turns)
    return jax.lax.complex(gain * cos, gain * sin)
