"""DenseNet-BC (Huang et al. 2017) with one input channel, as Xu et al. use it on Re C."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from acjax.models import densenet_block
from acjax.models import densenet_norm as norm
from acjax.models.densenet_block import Block, Statistics, Weights
from acjax.models.densenet_norm import Channels, Moments
from acjax.models.products import product

DENSENET_201 = (6, 12, 48, 32)
# Table 1 of Xu et al. lists these blocks under the name DenseNet-201; they are DenseNet-264's.
TABLE_1 = (6, 12, 64, 48)
# Of the stem's output, in inference on a CPU: the maps of so many stay in its cache.
_PIXELS_AT_ONCE = 2**15


def _patches(images: Float[Array, "batch side side"], size: int, stride: int) -> tuple[Array, int]:
    """The window of every output pixel as a column, and the side of the output."""
    side = images.shape[1]
    count, margin = -(-side // stride), (size - stride + 1) // 2
    along = np.arange(size)[:, None] + stride * np.arange(count) - margin
    inside = (along >= 0) & (along < side)
    row, column = np.s_[:, None, :, None], np.s_[None, :, None, :]
    pixel = np.where(inside[row] & inside[column], side * along[row] + along[column], side**2)
    rows = jnp.pad(images.reshape(len(images), -1).T, ((0, 1), (0, 0)))
    return rows.at[pixel.ravel()].get(mode="promise_in_bounds").reshape(size**2, -1), count


def _max_pool(maps: Float[Array, "channel side side batch"]) -> Array:
    """3 × 3 with stride 2, of values that are not negative."""
    side, count = maps.shape[1], (maps.shape[1] + 1) // 2
    for axis in (1, 2):
        edges = [(1, side % 2) if each == axis else (0, 0) for each in range(4)]
        padded = jnp.pad(maps, edges)
        taps = [jax.lax.slice_in_dim(padded, i, i + 2 * count - 1, 2, axis) for i in range(3)]
        maps = reduce(lambda a, b: jnp.where(a >= b, a, b), taps)
    return maps


def _mean_pool(x: Channels, side: int, size: int) -> tuple[Channels, int]:
    """`size` × `size` with the same stride."""
    count = side // size
    maps = x.reshape(len(x), side, side, -1)[:, : count * size, : count * size]
    # The barriers keep the neighbouring steps out of the library that XLA sums with.
    windows = jax.lax.optimization_barrier(maps.reshape(len(x), count, size, count, size, -1))
    total = jax.lax.optimization_barrier(windows.sum(axis=(2, 4)))
    return total.reshape(len(x), -1) / size**2, count


def _in_parts(run: Callable[[Array], Any], images: Array, most: int) -> Array:
    """`run` on equal parts of at most `most` images, in turn."""
    count = -(-len(images) // most)
    rows = np.arange(count * -(-len(images) // count)).reshape(count, -1) % len(images)
    return jax.lax.map(run, jnp.asarray(images)[rows]).reshape(rows.size, -1)[: len(images)]


class DenseNet201(nn.Module):
    """By default DenseNet-201; with 225 outputs it has 18,518,881 parameters.

    BatchNorm's running averages are the collection "batch_stats".

    Attributes:
        outputs: Number of outputs, one for each cell of the map.
        blocks: Number of layers in each dense block.
        growth: Channels that each layer adds; its bottleneck has four times as many.
        stem: Channels, kernel size and stride of the first convolution.
        stem_pool: Whether 3 × 3 max pooling follows it.
        global_pool: Whether the last maps are averaged. If not, the output layer sees each pixel.
        output_bias: Value that the output layer's biases start from.
        momentum: Of the running averages.
        dtype: Precision of the factors in matrix products; all else is float32.
        axis_name: The device axis, as of `pmap`, over which BatchNorm averages in training.
    """

    outputs: int = 225
    blocks: tuple[int, ...] = DENSENET_201
    growth: int = 32
    stem: tuple[int, int, int] = (64, 7, 2)
    stem_pool: bool = True
    global_pool: bool = True
    output_bias: float = 0.0
    momentum: float = 0.9
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    def _kernel(self, name: str, shape: tuple[int, ...], fan_in: Any) -> Array:
        return self.param(name, lambda key: jax.random.normal(key, shape) * np.sqrt(2 / fan_in))

    def _scale_and_bias(self, name: str, *shape: int) -> tuple[Array, Array]:
        return (
            self.param(f"{name}_scale", nn.initializers.ones, (*shape, 1)),
            self.param(f"{name}_bias", nn.initializers.zeros, (*shape, 1)),
        )

    def _running(self, name: str, shape: tuple[int, ...], batch: Moments | None) -> Moments:
        """The running averages, which `batch` moves if it is given."""
        stored = self.variable(
            "batch_stats", name, lambda: jnp.stack([jnp.zeros((*shape, 1)), jnp.ones((*shape, 1))])
        )
        if batch is not None:
            stored.value = self.momentum * stored.value + (1 - self.momentum) * jnp.stack(batch)
        return Moments(*stored.value)

    def _standardise(self, name: str, x: Channels, train: bool) -> Channels:
        if not train:
            return self._running(name, (len(x),), None).standardise(x)
        x, batch = norm.standardise(x, self.axis_name)
        self._running(name, (len(x),), batch)
        return x

    def _activate(self, name: str, x: Float[Array, "channel *rest"]) -> Array:
        shape = (-1,) + (1,) * (x.ndim - 1)
        return norm.activate(x, *(v.reshape(shape) for v in self._scale_and_bias(name, len(x))))

    def _block(self, name: str, x: Channels, layers: int, side: int, train: bool) -> Channels:
        block = Block(len(x), layers, self.growth, side, self.dtype, self.axis_name)
        inner, fan_in = 4 * self.growth, np.repeat(block.widths, block.widths)
        weights = Weights(
            *self._scale_and_bias(name, len(fan_in)),
            self._kernel(f"{name}_squeeze", (len(fan_in), inner), fan_in[:, None]),
            *self._scale_and_bias(f"{name}_inner", layers, inner),
            self._kernel(f"{name}_spatial", (layers, 9 * self.growth, inner), 9 * inner),
        )
        x = self._standardise(f"{name}_input", x, train)
        batch: Any = (None, None)
        if train:
            used = weights._replace(spatial=weights.spatial[:, block.tap_rows])
            x, batch = densenet_block.train(block, used, x)
        running = Statistics(
            self._running(f"{name}_inner", (layers, inner), batch[0]),
            self._running(f"{name}_new", (layers, self.growth), batch[1]),
        )
        if train:
            return x
        ready: Any = self.get_variable("folded", name) or densenet_block.folded(weights, running)
        return densenet_block.infer(block, ready, x)

    @nn.nowrap
    def fold(self, variables: Any) -> Any:
        """`variables` with the blocks' weights laid out for inference, which a call then skips."""
        params, statistics = jax.device_get((variables["params"], variables["batch_stats"]))

        def block(name: str) -> Any:
            weights = Weights(*(params[f"{name}_{part}"] for part in Weights._fields))
            running = (Moments(*statistics[f"{name}_{part}"]) for part in Statistics._fields)
            return densenet_block.folded(weights, Statistics(*running))

        names = (f"block{number + 1}" for number in range(len(self.blocks)))
        return jax.device_put({**variables, "folded": {name: block(name) for name in names}})

    @nn.compact
    def __call__(
        self, images: Float[Array, "batch side side *channel"], train: bool = False
    ) -> Float[Array, "batch outputs"]:
        """The outputs for square images, with or without a last axis of length one."""
        train = train and not self.is_initializing()
        channels, size, stride = self.stem
        at_once = max(_PIXELS_AT_ONCE // (-(-images.shape[1] // stride)) ** 2, 1)
        inferring = not (train or self.is_initializing())
        if inferring and len(images) > at_once and jax.default_backend() == "cpu":
            return _in_parts(
                partial(self.clone(parent=None).apply, self.variables), images, at_once
            )
        x, side = _patches(jnp.reshape(images, images.shape[:3]), size, stride)
        x = product(self._kernel("stem", (channels, size**2), size**2), x, self.dtype)
        maps = self._standardise("stem_output", x, train).reshape(channels, side, side, -1)
        maps = self._activate("stem", maps)
        maps = _max_pool(maps) if self.stem_pool else maps
        x, side = maps.reshape(channels, -1), maps.shape[1]
        for number, layers in enumerate(self.blocks, 1):
            x = self._block(f"block{number}", x, layers, side, train)
            x = self._activate(f"after{number}", x)
            if number < len(self.blocks):
                # Pooling before the 1 × 1 convolution gives the same for a quarter of the work.
                x, side = _mean_pool(x, side, min(side, 2))
                kernel = self._kernel(f"transition{number}", (len(x) // 2, len(x)), len(x))
                x = product(kernel, x, self.dtype)
        x = (_mean_pool(x, side, side)[0] if self.global_pool else x).reshape(-1, len(images))
        kernel = self._kernel("output", (self.outputs, len(x)), 20 * len(x))
        bias = self.param("output_bias", nn.initializers.constant(self.output_bias), self.outputs)
        return product(kernel, x, jnp.float32).T + bias
