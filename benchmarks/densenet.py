"""A training step of DenseNet-201 beside PyTorch's: `python -m benchmarks.densenet`.

Each case runs in a process of its own, for its peak memory. acjax's step is that of `acjax train`,
so it also simulates its scenes; PyTorch is given its batch. The speed-up is over the faster of
eager PyTorch and `torch.compile`.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import click

from benchmarks.timing import machine, once, other_cpu_seconds, own_peak, show, write_option


class Result(NamedTuple):
    scenes_per_second: float
    compile_seconds: float
    peak_gb: float


def _measure(call: Callable[[], Any], scenes: int, calls: int, compile_seconds: float) -> Result:
    before = other_cpu_seconds()
    times = [once(call)[0] for _ in range(calls)]
    seconds, load = min(times), (other_cpu_seconds() - before) / sum(times)
    if load > 0.1:
        click.echo(f"Other processes took {load:.1f} cores; repeat the next row.", err=True)
    return Result(scenes / seconds, compile_seconds, own_peak() / 1e3)


def time_acjax(batch: int, precision: str, steps: int, devices: int) -> Result:
    """`steps` updates in each call, as in training; the first call is not timed."""
    import jax
    import numpy as np

    from acjax.papers import xu_task
    from acjax.papers.task_config import in_steps
    from acjax.training import State, override
    from acjax.training.config import make_optimizer
    from acjax.training.step import make_update, replicate

    jax.config.update("jax_num_cpu_devices", devices)
    config = override(xu_task.preset("paper"), [f"batch_size={batch}", f"precision={precision}"])
    task, key = xu_task.make_task(config)._replace(steps_per_call=steps), jax.random.key(0)
    optimizer, random = make_optimizer(in_steps(config, 10)), np.random.default_rng(0)
    params, statistics = jax.tree.map(
        lambda x: 0.1 * random.standard_normal(x.shape, np.float32), jax.eval_shape(task.init, key)
    )
    statistics["input"] = xu_task.whitener(config)
    moments = jax.tree.map(
        lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(optimizer.init, params)
    )
    state = replicate(State(jax.numpy.int32(0), params, statistics, moments), jax.local_devices())
    indices = np.arange(batch).reshape(jax.local_device_count(), -1)
    update: Any = make_update(task, optimizer, key, jax.local_devices())
    compile_seconds, update = once(lambda: update.lower(state, indices, None).compile())

    def call() -> None:
        nonlocal state
        state, metrics = update(state, indices, None)
        assert np.isfinite(metrics["loss"])

    call()
    return _measure(call, batch * steps, 1, compile_seconds)


def time_torch(batch: int, precision: str, steps: int, compiled: bool) -> Result:
    """The fastest of `steps` updates, after a first that is not timed."""
    from benchmarks.torch_peer import densenet, make_step

    model = densenet()
    assert sum(weights.numel() for weights in model.parameters()) == 18_518_881
    step = make_step(model, batch, precision, compiled)
    return _measure(step, batch, steps, once(step)[0])


def _apart(case: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(case).result()


def row(batch: int, precision: str, devices: int, peer: bool, compiled: bool) -> dict[str, object]:
    case = batch, precision, min(max(1024 // batch, 2), 10)
    ours = _apart(partial(time_acjax, *case, devices))
    cells: dict[str, object] = {
        "Products": precision,
        "Batch": batch,
        "acjax (scenes/s)": f"{ours.scenes_per_second:.0f}",
        "Compiling (s)": f"{ours.compile_seconds:.0f}",
        "Peak (GB)": f"{ours.peak_gb:.1f}",
    }
    if not peer:
        return cells
    rivals = [_apart(partial(time_torch, *case, False))]
    cells["PyTorch (scenes/s)"] = f"{rivals[0].scenes_per_second:.0f}"
    cells["Its peak (GB)"] = f"{rivals[0].peak_gb:.1f}"
    if compiled:
        rivals.append(_apart(partial(time_torch, *case, True)))
        cells["`torch.compile` (scenes/s)"] = f"{rivals[1].scenes_per_second:.0f}"
        cells["Its first step (s)"] = f"{rivals[1].compile_seconds:.0f}"
    best = max(rival.scenes_per_second for rival in rivals)
    return cells | {"Speed-up": f"**{ours.scenes_per_second / best:.2f}×**"}


@click.command(help=__doc__)
@click.option("--batch", "batches", type=int, multiple=True, default=(64, 512))
@click.option("--precision", "precisions", multiple=True, default=("float32", "bfloat16"))
@click.option("--devices", type=int, default=1, help="CPU devices that share each batch.")
@click.option("--peer/--no-peer", default=True, help="Whether to run PyTorch too.")
@click.option(
    "--torch-compile/--no-torch-compile",
    "compiled",
    default=True,
    help="Whether PyTorch also runs compiled, which takes g++ and many minutes a row.",
)
@write_option
def main(batches: tuple[int, ...], precisions: tuple[str, ...], write: bool, **how: Any) -> None:
    rows = (row(batch, precision, **how) for batch in batches for precision in precisions)
    show("training", rows, machine("jax", *["torch"] * how["peer"]), write)


if __name__ == "__main__":
    main()
