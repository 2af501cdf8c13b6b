"""A dense block of BN-ReLU-1×1-BN-ReLU-3×3 layers, with its gradient written out.

- A channel has the same statistics in every later layer, so it is standardised once, when made.
- Only the block's output and each bottleneck are kept for the gradient. Activations are redone.
- Arrays are (channel, height · width · batch), so every convolution is one matrix product.
- Neighbouring layers run in one `lax.scan`, padded to the widest of them, to compile quickly.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from acjax.models import densenet_norm as norm
from acjax.models import products
from acjax.models.densenet_norm import Channels, Moments


class Block(NamedTuple):
    """The fixed facts of a block; `side` is the height and width of its maps."""

    inputs: int
    layers: int
    growth: int
    side: int
    dtype: DTypeLike
    axis_name: str | None

    @property
    def widths(self) -> np.ndarray:
        """The number of channels that each layer reads."""
        return self.inputs + self.growth * np.arange(self.layers)

    @property
    def taps(self) -> list[tuple[int, int]]:
        """The offsets of the 3 × 3 kernel that meet a pixel; on maps of one, only its centre."""
        reach = (-1, 0, 1) if self.side > 1 else (0,)
        return [(row, column) for row in reach for column in reach]

    @property
    def tap_rows(self) -> slice:
        """The rows of a layer's `spatial` weights that belong to `taps`."""
        return slice(None) if self.side > 1 else slice(4 * self.growth, 5 * self.growth)

    @property
    def groups(self) -> list[tuple[int, Any]]:
        """For each scan, its widest layer's width, and each layer's number, width and offset."""
        # Padding wastes work in proportion to the pixels, so small maps take longer scans.
        length, widths = max(32 // self.side, 2), self.widths
        table = np.stack([np.arange(self.layers), widths, np.cumsum(widths) - widths])
        parts = np.array_split(table, -(-self.layers // length), axis=1)
        return [(int(part[1, -1]), tuple(part)) for part in parts]


class Weights(NamedTuple):
    """All layers' weights. The first three join the layers along their first axis.

    A row of `spatial` belongs to one of the nine taps and, varying fastest, one new channel.
    """

    scale: Float[Array, "read 1"]
    bias: Float[Array, "read 1"]
    squeeze: Float[Array, "read bottleneck"]
    inner_scale: Float[Array, "layer bottleneck 1"]
    inner_bias: Float[Array, "layer bottleneck 1"]
    spatial: Float[Array, "layer tap_and_growth bottleneck"]


class Statistics(NamedTuple):
    """The moments of each layer's bottleneck and of its new channels, stacked by layer."""

    inner: Moments
    new: Moments


def _layer_weights(weights: Weights, place: Any, padded: int) -> Weights:
    """One layer's weights, `padded` wide; channels that it must not read get no scale or bias."""
    layer, width, offset = place
    scale, bias, squeeze = (jax.lax.dynamic_slice_in_dim(x, offset, padded) for x in weights[:3])
    exists = jnp.arange(padded)[:, None] < width
    return Weights(scale * exists, bias * exists, squeeze, *(each[layer] for each in weights[3:]))


def _gather_taps(taps: Channels, block: Block) -> Channels:
    """The 3 × 3 convolution, from what each tap gives at each pixel."""
    maps = taps.reshape(len(block.taps), block.growth, block.side, block.side, -1)
    zero = taps.dtype.type(0)
    parts = (
        jax.lax.pad(maps[i], zero, ((0, 0, 0), (-row, row, 0), (-column, column, 0), (0, 0, 0)))
        for i, (row, column) in enumerate(block.taps)
    )
    return reduce(jnp.add, parts).reshape(block.growth, -1)


def _spread_taps(slope: Channels, block: Block) -> Channels:
    """The transpose of `_gather_taps`."""
    side, length = block.side, slope.shape[1]
    batch = length // side**2
    margin, pixel_column = (side + 1) * batch, np.arange(length) // batch % side
    # On the flat array: XLA would fuse a reshape into nine loops that it does not vectorise.
    padded, parts = jnp.pad(slope, ((0, 0), (margin, margin))), []
    for row, column in block.taps:
        start = margin - (row * side + column) * batch
        inside = (pixel_column >= column) & (pixel_column < side + column)
        parts.append(padded[:, start : start + length] * inside.astype(np.float32))
    return jnp.concatenate(parts)


def _run(block: Block, weights: Weights, x: Channels) -> tuple[Channels, Statistics, list[Array]]:
    def layer(padded: int, features: Channels, place: Any) -> Any:
        own = _layer_weights(weights, place, padded)
        read = norm.activate(features[:padded], own.scale, own.bias)
        inner = products.forward(products.turned(own.squeeze), read, block.dtype)
        first = norm.moments(inner, block.axis_name)
        active = norm.activate(first.standardise(inner), own.inner_scale, own.inner_bias)
        new = _gather_taps(products.forward(own.spatial, active, block.dtype), block)
        second = norm.moments(new, block.axis_name)
        new = second.standardise(new)
        features = jax.lax.dynamic_update_slice_in_dim(features, new, place[1], 0)
        return features, (Statistics(first, second), inner)

    features, found, bottlenecks = jnp.pad(x, ((0, block.layers * block.growth), (0, 0))), [], []
    weights = jax.tree.map(jnp.asarray, weights)
    for padded, places in block.groups:
        features, (statistics, inner) = jax.lax.scan(partial(layer, padded), features, places)
        found.append(statistics)
        bottlenecks.append(inner)
    return features, jax.tree.map(lambda *parts: jnp.concatenate(parts), *found), bottlenecks


def folded(weights: Weights, running: Statistics) -> list[tuple[Array, ...]]:
    """Each layer's weights as `infer` takes them, with the running averages multiplied in."""
    count, growth = running.new.mean.shape[:2]
    inner, new = ((each.variance + norm.EPSILON) ** -0.5 for each in running)
    gain = weights.inner_scale * inner
    shift, centre = weights.inner_bias - gain * running.inner.mean, new * running.new.mean
    spatial = weights.spatial * new[:, np.arange(9 * growth) % growth]
    first = (len(weights.scale) - growth * count * (count - 1) // 2) // count
    widths = first + growth * np.arange(count)
    layers: list[tuple[Array, ...]] = []
    for i, end in enumerate(np.cumsum(widths)):
        scale, bias, squeeze = (each[end - widths[i] : end] for each in weights[:3])
        layers.append((scale, bias, squeeze.T * gain[i], shift[i], spatial[i], centre[i]))
    return layers


def infer(block: Block, layers: list[tuple[Array, ...]], x: Channels) -> Channels:
    """The standardised input `x`, and below it the new channels, standardised too."""
    features = jnp.pad(x, ((0, block.layers * block.growth), (0, 0)))
    for scale, bias, squeeze, shift, spatial, centre in layers:
        read = norm.activate(features[: len(scale)], scale, bias)
        active = jax.nn.relu(products.forward(squeeze, read, block.dtype) + shift)
        taps = products.forward(spatial[block.tap_rows], active, block.dtype)
        new = _gather_taps(taps, block) - centre
        features = jax.lax.dynamic_update_slice_in_dim(features, new, len(scale), 0)
    return features


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def train(block: Block, weights: Weights, x: Channels) -> tuple[Channels, Statistics]:
    """As `infer`, with the batch's own statistics, and those, which carry no gradient.

    `weights.spatial` holds only `block.tap_rows`.
    """
    return _run(block, weights, x)[:2]


def _forward(block: Block, weights: Weights, x: Channels) -> Any:
    features, statistics, bottlenecks = _run(block, weights, x)
    return (features, statistics), (weights, features, statistics, bottlenecks)


def _layer_gradient(
    block: Block, own: Weights, found: Statistics, saved: tuple[Channels, ...], slope: Channels
) -> tuple[Weights, Channels]:
    """The gradients in a layer's weights and in what it read, given that in its new channels."""
    read, inner, new = saved
    slope = norm.through_moments(slope, new, norm.sums(slope, new), block.axis_name)
    taps = _spread_taps(found.new.gain * slope, block)
    inner_half = (found.inner.standardise(inner), own.inner_scale, own.inner_bias)
    spatial, slope = products.backward(own.spatial, norm.activate(*inner_half), taps, block.dtype)
    slope = norm.through_relu(slope, *inner_half)
    inner_bias, inner_scale = totals = norm.sums(slope, inner_half[0])
    slope = norm.through_moments(slope, inner_half[0], totals, block.axis_name)
    slope *= found.inner.gain * own.inner_scale
    half = (read, own.scale, own.bias)
    squeeze = products.outer(norm.activate(*half), slope, block.dtype)
    slope = norm.through_relu(products.forward(own.squeeze, slope, block.dtype), *half)
    bias, scale = norm.sums(slope, read)
    return Weights(scale, bias, squeeze, inner_scale, inner_bias, spatial), slope * own.scale


def _record(gradient: Weights, own: Weights, place: Any) -> Weights:
    """Add one layer's gradient; its padding is zero, and lies over the next layer's."""
    layer, _, offset = place
    joined = []
    for whole, part in zip(gradient[:3], own[:3], strict=True):
        part += jax.lax.dynamic_slice_in_dim(whole, offset, len(part))
        joined.append(jax.lax.dynamic_update_slice_in_dim(whole, part, offset, 0))
    stacked = map(
        partial(jax.lax.dynamic_update_index_in_dim, index=layer, axis=0), gradient[3:], own[3:]
    )
    return Weights(*joined, *stacked)


def _backward(block: Block, saved: Any, slopes: Any) -> tuple[Weights, Channels]:
    weights, features, statistics, bottlenecks = jax.tree.map(jnp.asarray, saved)

    def layer(read: Channels, carry: Any, each: Any) -> Any:
        (gradient, slope, new_slope), (place, inner) = carry, each
        own = _layer_weights(weights, place, len(read))
        found = jax.tree.map(lambda each: each[place[0]], statistics)
        new = jax.lax.dynamic_slice_in_dim(features, place[1], block.growth)
        own, more = _layer_gradient(block, own, found, (read, inner, new), new_slope)
        slope += more
        new_slope = jax.lax.dynamic_slice_in_dim(slope, place[1] - block.growth, block.growth)
        return (_record(gradient, own, place), slope, new_slope), None

    gradient, slope = jax.tree.map(jnp.zeros_like, weights), slopes[0]
    for (padded, places), inner in reversed(list(zip(block.groups, bottlenecks, strict=True))):
        carry = gradient, slope[:padded], slope[padded : padded + block.growth]
        step = partial(layer, features[:padded])
        (gradient, slope, _), _ = jax.lax.scan(step, carry, (places, inner), reverse=True)
    return gradient, slope[: block.inputs]


train.defvjp(_forward, _backward)
