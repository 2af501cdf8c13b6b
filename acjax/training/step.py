"""What a network must provide to be trained, and one data-parallel update."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PRNGKeyArray

AXIS = "batch"  # the name of the device axis, which BatchNorm needs

Metrics = dict[str, Array]


class State(NamedTuple):
    """All that a run needs to continue.

    Attributes:
        step: Number of updates made.
        params: The trained variables.
        statistics: The other variables, such as BatchNorm's running averages.
        optimizer: The optimiser's state.
    """

    step: Array
    params: Any
    statistics: Any
    optimizer: optax.OptState


class Task(NamedTuple):
    """A network with its data and its loss.

    Attributes:
        init: key -> (params, statistics).
        simulate: (key, step, index) -> the example at that index of that step's batch. The key is
            the same throughout a run, so a batch does not depend on the number of devices.
        loss: (params, statistics, batch) -> (mean loss, (new statistics, metrics)).
        evaluate: state -> validation metrics, called whenever a row of metrics is written.
        converged: The rows of metrics so far -> whether to stop before the last step.
        steps_per_call: Most updates to make in one call of compiled code. It changes no result.
            On a CPU each call pays to map its working memory anew, which large networks feel.
        store: () -> arrays that are made once, of which every device holds a copy: a fixed set of
            examples, say. As constants of `simulate` they would be compiled into the code.
        fetch: (those arrays, what `simulate` gave for a batch) -> the batch that `loss` takes.
        finish: The last params -> those of the trained network. Checkpoints hold the former.
    """

    init: Callable[[PRNGKeyArray], tuple[Any, Any]]
    simulate: Callable[[PRNGKeyArray, Array, Array], Any]
    loss: Callable[[Any, Any, Any], tuple[Array, tuple[Any, Metrics]]]
    evaluate: Callable[[State], dict[str, float]] = lambda state: {}
    converged: Callable[[list[dict[str, float]]], bool] = lambda history: False
    steps_per_call: int = 1
    store: Callable[[], Any] = lambda: None
    fetch: Callable[[Any, Any], Any] = lambda stored, batch: batch
    finish: Callable[[Any], Any] = lambda params: params


def fresh_key(key: PRNGKeyArray, step: Array, index: Array) -> PRNGKeyArray:
    """A key that no other example of the run has."""
    return jax.random.fold_in(jax.random.fold_in(key, step), index)


def replicate(state: Any, devices: Sequence[jax.Device]) -> Any:
    """Place arrays as the update returns its state, so that the update compiles once."""
    mesh = jax.sharding.Mesh(devices, (AXIS,))
    return jax.device_put(state, jax.NamedSharding(mesh, jax.sharding.PartitionSpec()))


def make_update(
    task: Task,
    optimizer: optax.GradientTransformation,
    key: PRNGKeyArray,
    devices: Sequence[jax.Device],
) -> Callable[[State, ArrayLike, Any], tuple[State, Metrics]]:
    """(state, indices, stored) -> (state, metrics), after `task.steps_per_call` updates.

    Each device simulates its row of the batch's indices. The state passed in is used up.
    """

    def update(state: State, indices: Array, stored: Any) -> tuple[State, Metrics]:
        batch = jax.vmap(task.simulate, (None, None, 0))(key, state.step, indices)
        (loss, (statistics, metrics)), gradient = jax.value_and_grad(task.loss, has_aux=True)(
            state.params, state.statistics, task.fetch(stored, batch)
        )
        gradient, metrics = jax.lax.pmean((gradient, {"loss": loss, **metrics}), AXIS)
        change, optimizer_state = optimizer.update(gradient, state.optimizer, state.params)
        params = optax.apply_updates(state.params, change)
        return State(state.step + jnp.int32(1), params, statistics, optimizer_state), metrics

    def updates(state: State, indices: Array, stored: Any) -> tuple[State, Metrics]:
        if task.steps_per_call == 1:
            return update(state, indices, stored)
        state, each = jax.lax.scan(
            lambda s, _: update(s, indices, stored), state, length=task.steps_per_call
        )
        return state, jax.tree.map(jnp.mean, each)

    parallel: Any = jax.pmap(
        updates, AXIS, in_axes=(None, 0, None), out_axes=None, devices=devices, donate_argnums=0
    )
    return parallel
