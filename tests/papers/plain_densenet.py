"""DenseNet-BC as the textbook has it in Flax: the reference that the tuned model must equal."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from acjax.models import DenseNet201


class PlainDenseNet(nn.Module):
    """Takes (batch, side, side) images; the attributes are those of `DenseNet201`."""

    outputs: int
    blocks: tuple[int, ...]
    growth: int

    @nn.compact
    def __call__(self, images: Array, train: bool) -> Array:
        conv = partial(nn.Conv, use_bias=False)

        def activate(name: str, x: Array) -> Array:
            return nn.relu(nn.BatchNorm(not train, momentum=0.9, name=f"{name}_norm")(x))

        x = conv(2 * self.growth, (7, 7), 2, 3, name="stem")(images[..., None])
        x = nn.max_pool(activate("stem", x), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for number, layers in enumerate(self.blocks, 1):
            for name in (f"block{number}_{layer}" for layer in range(layers)):
                inner = conv(4 * self.growth, (1, 1), name=f"{name}_squeeze")(activate(name, x))
                inner = activate(f"{name}_inner", inner)
                x = jnp.concatenate(
                    [x, conv(self.growth, (3, 3), name=f"{name}_spatial")(inner)], -1
                )
            x = activate(f"after{number}", x)
            if number < len(self.blocks):
                x = conv(x.shape[-1] // 2, (1, 1), name=f"transition{number}")(x)
                x = nn.avg_pool(x, (2, 2), (2, 2))
        return nn.Dense(self.outputs, name="output")(x.mean(axis=(1, 2)))


def plain_params(model: DenseNet201, params: Any) -> dict[str, Any]:
    """The parameters of `model`, or their gradients, laid out for `PlainDenseNet`."""

    def norm(name: str, part: Any = ...) -> dict[str, Array]:
        return {kind: params[f"{name}_{kind}"][part].ravel() for kind in ("scale", "bias")}

    plain = {
        "stem": {"kernel": params["stem"].T.reshape(7, 7, 1, -1)},
        "stem_norm": norm("stem"),
        "output": {"kernel": params["output"].T, "bias": params["output_bias"]},
    }
    for number, layers in enumerate(model.blocks, 1):
        block = f"block{number}"
        widths = len(params[f"after{number}_scale"]) - model.growth * np.arange(layers, 0, -1)
        for layer, end in enumerate(np.cumsum(widths)):
            name, read = f"{block}_{layer}", slice(end - widths[layer], end)
            spatial = params[f"{block}_spatial"][layer].reshape(3, 3, model.growth, -1)
            plain[f"{name}_norm"] = norm(block, read)
            plain[f"{name}_squeeze"] = {"kernel": params[f"{block}_squeeze"][None, None, read]}
            plain[f"{name}_inner_norm"] = norm(f"{block}_inner", layer)
            plain[f"{name}_spatial"] = {"kernel": spatial.swapaxes(2, 3)}
        plain[f"after{number}_norm"] = norm(f"after{number}")
        if number < len(model.blocks):
            plain[f"transition{number}"] = {"kernel": params[f"transition{number}"].T[None, None]}
    return plain
