"""BatchNorm in two halves: standardising a channel, and each layer's own scale, bias and ReLU.

Arrays are (channel, n), where n runs over pixels and the batch. Statistics span all devices along
`axis_name`, if it is given.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

EPSILON = 1e-5

Channels = Float[Array, "channel n"]
Column = Float[Array, "channel 1"]


class Moments(NamedTuple):
    """Mean and variance of each channel."""

    mean: Column
    variance: Column

    @property
    def gain(self) -> Column:
        """One over the standard deviation."""
        return jax.lax.rsqrt(self.variance + EPSILON)

    def standardise(self, x: Channels) -> Channels:
        """`x` less its mean, over its standard deviation."""
        return (x - self.mean) * self.gain


def sums(x: Channels, weight: Channels) -> tuple[Column, Column]:
    """The sums of x and of x · weight for each channel."""
    # Without the barrier, XLA hands all that follows a sum to a library that runs it slowly.
    both = (jnp.sum(term, axis=1, keepdims=True) for term in (x, x * weight))
    return jax.lax.optimization_barrier(tuple(both))


def means(totals: tuple[Column, Column], count: int, axis_name: str | None) -> Array:
    """Two `sums` of `count` terms on each device, as means over all devices."""
    local = jnp.stack(totals) / count
    return local if axis_name is None else jax.lax.pmean(local, axis_name)


def moments(x: Channels, axis_name: str | None) -> Moments:
    """The statistics of a batch."""
    mean, square = means(sums(x, x), x.shape[1], axis_name)
    return Moments(mean, jnp.maximum(square - mean**2, 0))


def activate(standard: Channels, scale: Column, bias: Column) -> Channels:
    """The second half of BatchNorm, and ReLU."""
    return jax.nn.relu(standard * scale + bias)


def through_relu(slope: Channels, standard: Channels, scale: Column, bias: Column) -> Channels:
    """The gradient before the ReLU of `activate`; its `sums` are those in bias and scale."""
    return jnp.where(standard * scale + bias > 0, slope, 0)


def through_moments(
    slope: Channels, standard: Channels, totals: tuple[Column, Column], axis_name: str | None
) -> Channels:
    """The gradient before standardising, over the gain; `totals` are `sums(slope, standard)`."""
    shift, stretch = means(totals, slope.shape[1], axis_name)
    return slope - shift - standard * stretch


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def standardise(x: Channels, axis_name: str | None) -> tuple[Channels, Moments]:
    """A batch standardised by its own statistics, and those, which carry no gradient."""
    found = moments(x, axis_name)
    return found.standardise(x), found


def _forward(x: Channels, axis_name: str | None) -> Any:
    found = moments(x, axis_name)
    return (found.standardise(x), found), (x, found)


def _backward(axis_name: str | None, saved: Any, slopes: Any) -> tuple[Channels]:
    (x, found), slope = saved, slopes[0]
    standard = found.standardise(x)
    return (found.gain * through_moments(slope, standard, sums(slope, standard), axis_name),)


standardise.defvjp(_forward, _backward)
