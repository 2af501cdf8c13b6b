"""The training loop."""

import json
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from acjax.errors import InputError
from acjax.io.files import writing
from acjax.runtime.threads import serial_blas
from acjax.training import checkpoint
from acjax.training.config import OPTIMIZERS, make_optimizer
from acjax.training.processes import agreed, for_all, is_first
from acjax.training.step import State, Task, make_update, replicate

METRICS_FILE = "metrics.jsonl"
_CLOCKS = {"seconds": time.monotonic, "cpu_seconds": time.process_time}


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The rows of a run's metrics: `step`, `seconds` and `cpu_seconds` so far, `loss` and more."""
    file = folder / METRICS_FILE
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def _write_metrics(folder: Path, history: list[dict[str, float]]) -> None:
    with writing(folder / METRICS_FILE) as draft:
        draft.write_text("".join(json.dumps(row) + "\n" for row in history))


def check_config(config: ConfigDict, device_count: int | None = None) -> None:
    """Refuse settings that the loop cannot run on so many devices, by default all there are."""
    device_count = device_count or jax.device_count()
    for key in ("steps", "batch_size", "log_every", "checkpoint_every", "learning_rate"):
        if not config[key] > 0:
            raise InputError(f"The setting {key} must be above zero, not {config[key]}.")
    if config.optimizer not in OPTIMIZERS:
        choices = ", ".join(OPTIMIZERS)
        raise InputError(f"The setting optimizer is one of {choices}, not {config.optimizer!r}.")
    if config.batch_size % device_count:
        raise InputError(f"{device_count} devices cannot share a batch of {config.batch_size}.")
    if config.checkpoint_every % config.log_every:
        raise InputError("The setting checkpoint_every must be a multiple of log_every.")


def train(
    task: Task,
    config: ConfigDict,
    folder: str | Path,
    *,
    devices: Sequence[jax.Device] | None = None,
    start: Any = None,
) -> State:
    """Train in `folder`, continuing from its last checkpoint if it has one.

    Args:
        task: The network, its data and its loss.
        config: `default_config()` with the task's settings added.
        folder: Receives `config.json`, `metrics.jsonl` and `checkpoints/`.
        devices: The devices that share each batch; by default all, those of the other processes
            of `jax.distributed` included. Every process then makes this same call.
        start: Params that a new run begins with, in place of those from `task.init`.

    Returns:
        The last state, as host arrays.

    Raises:
        InputError: The folder holds another run, or the run diverged; its last good checkpoint
            is kept.
    """
    folder, devices = Path(folder), devices or jax.devices()
    check_config(config, len(devices))
    checkpoint.claim_folder(folder, config)
    init_key, data_key = jax.random.split(jax.random.key(config.seed))
    optimizer = make_optimizer(config)
    stride = math.gcd(task.steps_per_call, config.log_every, config.steps)
    update = make_update(task._replace(steps_per_call=stride), optimizer, data_key, devices)
    own = [i for i, device in enumerate(devices) if device.process_index == jax.process_index()]
    indices = np.arange(config.batch_size).reshape(len(devices), -1)[own]

    def initial_state() -> State:
        params, statistics = task.init(init_key)
        return State(jnp.int32(0), params, statistics, optimizer.init(params))

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        serial_blas(),
        checkpoint.open_checkpoints(folder) as checkpoints,
        Progress(*columns, console=Console(stderr=True), disable=not is_first()) as progress,
    ):
        if checkpoints.latest_step() is None:
            state = jax.jit(initial_state)()
            state = state if start is None else state._replace(params=start)
        else:
            state = checkpoint.restore(checkpoints, jax.eval_shape(initial_state))
        local = [devices[i] for i in own]
        state = replicate(state, local)
        step = int(state.step)
        history = [row for row in read_metrics(folder) if row["step"] <= step]
        before = history[-1] if history else {}
        started = {name: clock() - before.get(name, 0) for name, clock in _CLOCKS.items()}
        bar = progress.add_task("Training", total=config.steps, completed=step)
        finished = agreed(step >= config.steps or task.converged(history))
        stored = None if finished else replicate(task.store(), local)
        while not finished:
            recent = []
            for _ in range(min(config.log_every, config.steps - step) // stride):
                state, metrics = update(state, indices, stored)
                recent.append(jax.device_get(metrics))
                progress.advance(bar, stride)
            step += stride * len(recent)
            row = {name: float(np.mean([m[name] for m in recent])) for name in recent[0]}
            if not all(np.isfinite(x).all() for x in jax.tree.leaves((row, state))):
                raise InputError(
                    f"Training diverged by step {step}; the last good checkpoint is "
                    f"{checkpoints.latest_step()}. Lower learning_rate in a new run."
                )
            row |= task.evaluate(state)
            times = {name: round(clock() - started[name], 1) for name, clock in _CLOCKS.items()}
            history.append({"step": step, **times, **row})
            for_all(lambda: _write_metrics(folder, history))
            progress.update(bar, description=f"Loss {row['loss']:.4g}")
            finished = agreed(step >= config.steps or task.converged(history))
            if finished or step % config.checkpoint_every == 0:
                checkpoint.save(checkpoints, state)
    state = jax.device_get(state)
    return state._replace(params=task.finish(state.params))
