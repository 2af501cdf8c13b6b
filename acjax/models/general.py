"""The general network: unrolled sparse Bayesian learning with a learned update.

Its weights act on per-cell statistics and on neighbouring cells, so one set serves any number of
microphones, any frequency and any size of grid. Channels come first and cells last.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, ScalarLike

from acjax.models.features import FEATURES, Statistics, features, statistics
from acjax.models.problem import Problem
from acjax.models.tiles import Tile

# RMS phase change over the array from one cell to the next, in radians, that the shipped weights
# were trained for. 1.6 is about one beam width.
PHASE_STEPS = (0.04, 0.9)

Layer = dict[str, Array]  # the parameters of an `nn.Dense`


class Layers(NamedTuple):
    """The dense layers of a step, which all steps share."""

    embed: Layer
    summary: Layer
    show_near: Layer
    read_near: Layer
    show_far: Layer
    read_far: Layer
    hidden: Layer
    memory: Layer
    out: Layer


class State(NamedTuple):
    """The belief between two steps.

    Attributes:
        log_gamma: Log of the power, in units of `Problem.unit`.
        log_around: Log of the number of sources in a cell and its neighbours.
        memory: Channels that a cell keeps for the next step.
        noise: The noise variance.
    """

    log_gamma: list[Array]
    log_around: list[Array]
    memory: list[Array]
    noise: Array


class Belief(NamedTuple):
    """What the network expects in each cell, after each step.

    Attributes:
        log_gamma: Log of the power, in units of `Problem.unit`.
        log_count: Log of the number of sources.
    """

    log_gamma: Float[Array, "step nx ny"]
    log_count: Float[Array, "step nx ny"]


def _dense(layer: Layer, x: Array) -> Array:
    return layer["kernel"].T @ x + layer["bias"][:, None]


def _embed(
    summary: Array, shared: tuple, tile: Tile, fixed: Array, found: Statistics, memory: Array
) -> tuple[Array, tuple]:
    embed, show_near, totals, progress = shared
    x = jnp.concatenate([fixed, features(tile, found, totals, progress), memory])
    x = nn.relu(_dense(embed, x))
    share = jnp.exp(found.log_gamma) * tile.inside / totals.power
    return summary + x @ share, (x, _dense(show_near, x))


def _mix(_: None, shared: tuple[Layers, Array], tile: Tile, x: Array) -> tuple[None, tuple]:
    layers, summary = shared
    common = _dense(layers.summary, summary[:, None])
    # The neighbours were shown before the summary was known, but through a linear layer.
    near = tile.neighbours(lambda halo: halo + layers.show_near["kernel"].T @ common)
    x = x + common + nn.relu(_dense(layers.read_near, jnp.concatenate(near)))
    return None, (x, _dense(layers.show_far, x))


def _update(_: None, layers: Layers, tile: Tile, x: Array, found: Statistics) -> tuple[None, tuple]:
    x = x + nn.relu(_dense(layers.read_far, jnp.concatenate(tile.neighbours())))
    x = nn.relu(_dense(layers.hidden, x))
    out = _dense(layers.out, x)
    # Between the multiplicative update γ q / s and a fresh estimate q / s² of the cell's power.
    keep = nn.sigmoid(out[0] + 3)
    base = keep * found.log_gamma - (1 - keep) * found.log_s
    log_gamma = jnp.clip(base + (1 + out[1]) * found.log_ratio + out[2], -22, 3)
    return None, (log_gamma, out[3], jnp.tanh(_dense(layers.memory, x)))


def start(layers: Layers, problem: Problem) -> State:
    """The first belief, with a generous noise variance. No step reads its `log_around`."""
    first, dtype = problem.first, problem.first[0].dtype
    empty = np.zeros((len(layers.memory["bias"]), problem.tiling.size), dtype)
    empty, noise = jax.device_put((empty, np.array(0.1 / len(problem.csm), dtype)))
    return State(first, first, [empty] * len(first), noise)


def step(layers: Layers, problem: Problem, state: State, progress: ScalarLike) -> State:
    """The next belief; `progress` runs from 0 at the first step to 1 at the last."""
    scan = problem.tiling.scan
    totals, found, halo = statistics(problem, state.log_gamma, state.noise)
    summary, (x, near) = scan(
        _embed,
        np.zeros(len(layers.summary["bias"]), np.float32),
        (layers.embed, layers.show_near, totals, progress),
        problem.fixed,
        found,
        state.memory,
        halo=halo,
    )
    _, (x, far) = scan(_mix, None, (layers, summary), x, halo=near)
    _, (log_gamma, log_around, memory) = scan(_update, None, layers, x, found, halo=far, reach=2)
    return State(log_gamma, log_around, memory, totals.next_noise)


def _share(_: None, __: None, tile: Tile, log_gamma: Array, log_around: Array) -> tuple:
    return None, (log_around + log_gamma - jnp.log(sum(tile.neighbours(jnp.exp)) + 1e-4),)


def log_count(problem: Problem, state: State) -> list[Array]:
    """Log of the number of sources in each cell: its share, by power, of those around it."""
    cells = state.log_gamma, state.log_around
    return problem.tiling.scan(_share, None, None, *cells, halo=state.log_gamma)[1][0]


def layers_of(variables: Any) -> Layers:
    """The layers among a `GeneralNetwork`'s variables."""
    stored = variables["params"]["step"]
    return Layers(*(stored[f"Dense_{i}"] for i in range(len(stored))))


class _Parameters(nn.Module):
    """Declares dense layers of these sizes; the last starts at zero."""

    sizes: tuple[tuple[int, int], ...]

    @nn.compact
    def __call__(self) -> None:
        for inputs, outputs in self.sizes[:-1]:
            nn.Dense(outputs)(jnp.zeros(inputs))
        inputs, outputs = self.sizes[-1]
        nn.Dense(outputs, kernel_init=nn.initializers.zeros)(jnp.zeros(inputs))


class GeneralNetwork(nn.Module):
    """Maps one `Problem` to a `Belief`, in a form that can be differentiated.

    Attributes:
        steps: Number of unrolled steps, which share their weights.
        width: Channels per cell.
        mixed: Channels that neighbouring cells exchange.
        memory: Channels that a cell keeps from one step to the next.
    """

    steps: int = 10
    width: int = 32
    mixed: int = 8
    memory: int = 8

    @property
    def progress(self) -> Float[np.ndarray, " step"]:
        """The `progress` of each `step`."""
        return np.linspace(0, 1, self.steps, dtype=np.float32)

    @nn.compact
    def __call__(self, problem: Problem) -> Belief:
        """Run all steps."""
        width, mixing = self.width, [(self.width, self.mixed), (9 * self.mixed, self.width)]
        sizes = [(FEATURES + self.memory, width), (width, width), *mixing, *mixing]
        _Parameters((*sizes, (width, width), (width, self.memory), (width, 4)), name="step")()
        layers, join = layers_of(self.variables), problem.tiling.join

        def one(state: State, progress: Any) -> tuple[State, Belief]:
            # Each step is trained to predict the true map, so only the memory needs a gradient.
            state = state._replace(log_gamma=jax.lax.stop_gradient(state.log_gamma))
            state = step(layers, problem, state, progress)
            return state, Belief(join(state.log_gamma), join(log_count(problem, state)))

        return jax.lax.scan(one, start(layers, problem), self.progress)[1]
