"""The papers' networks in use, beside PyTorch: python -m benchmarks.inference."""

from collections.abc import Callable, Generator, Iterator
from typing import Any

import click
import jax
import numpy as np

from acjax.models import DenseNet201, MLPEnsemble
from acjax.models.mlp_ensemble import NETWORKS
from benchmarks.timing import fastest, machine, matmul_rate, once, ratio, show, write_option

CASES = [("DenseNet-201", 1), ("DenseNet-201", 64), ("MLP ensemble", 1), ("MLP ensemble", 1000)]


# How many pixels each part of DenseNet-201 is applied to; the other weights are used once a scene.
PIXELS = {"stem": 1024, "block1": 256, "block2": 64, "block3": 16, "block4": 4}
PIXELS |= {"transition1": 64, "transition2": 16, "transition3": 4}


def with_acjax(name: str, inputs: np.ndarray) -> tuple[Callable[[], Any], int]:
    """A call that runs the network, and the operations in its matrix products."""
    model: Any = DenseNet201() if name == "DenseNet-201" else MLPEnsemble()
    example = inputs if name == "DenseNet-201" else np.zeros((64**2, 1), np.float32)
    random = np.random.default_rng(0)
    variables = jax.tree.map(
        lambda x: jax.device_put(0.01 * abs(random.standard_normal(x.shape, np.float32))),
        jax.eval_shape(model.init, jax.random.key(0), example),
    )
    matrices = {key: x for key, x in variables["params"].items() if x.ndim > 1 and x.shape[-1] > 1}
    products = sum(x.size * PIXELS.get(key.split("_")[0], 1) for key, x in matrices.items())
    variables = model.fold(variables) if name == "DenseNet-201" else variables
    predict = jax.jit(model.apply if name == "DenseNet-201" else model.predict)
    return lambda: jax.device_get(predict(variables, inputs)), 2 * products * len(inputs)


def with_torch(name: str, inputs: np.ndarray) -> Generator[Callable[[], object], None, None]:
    """PyTorch's calls, each to be used before the next is drawn, while gradients are off."""
    from benchmarks.torch_peer import predictors

    widths = MLPEnsemble.first_widths, MLPEnsemble.widths, list(NETWORKS.values())
    yield from predictors(inputs, *(() if name == "DenseNet-201" else widths))


def random_inputs(name: str, batch: int) -> np.ndarray:
    inputs = np.random.default_rng(0).standard_normal((batch, 64, 128), np.float32)
    return inputs[..., :64].copy() if name == "DenseNet-201" else inputs.view(np.complex64)


def rows(peer: bool) -> Iterator[dict[str, object]]:
    rate = matmul_rate()
    for name, batch in CASES:
        inputs = random_inputs(name, batch)
        ours, flops = with_acjax(name, inputs)
        cold, _ = once(ours)
        warm, _ = fastest(ours, 1.0)
        row: dict[str, object] = {
            "Network": name,
            "Scenes": batch,
            "acjax (ms)": f"{1e3 * warm:.2f}",
            "First call (s)": f"{cold:.1f}",
            "Matmul rate": f"{flops / warm / rate:.0%}",
        }
        if peer:
            theirs = min(fastest(call, 0.6)[0] for call in with_torch(name, inputs))
            row |= {"PyTorch (ms)": f"{1e3 * theirs:.2f}", "Speed-up": ratio(theirs, warm)}
        yield row


@click.command(help=__doc__)
@click.option("--peer/--no-peer", default=True, help="Whether to run PyTorch too.")
@write_option
def main(peer: bool, write: bool) -> None:
    show("inference", rows(peer), machine("jax", *["torch"] * peer), write)


if __name__ == "__main__":
    main()
