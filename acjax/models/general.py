"""The general network: unrolled sparse Bayesian learning with a learned update.

Its weights act on per-cell statistics and on neighbouring cells, so one set serves any number of
microphones, any frequency and any size of grid.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from acjax.models.features import Problem, features, first_belief, neighbours, statistics

# RMS phase change over the array from one cell to the next, in radians, that the shipped weights
# were trained for. 1.6 is about one beam width.
PHASE_STEPS = (0.04, 0.9)


class Belief(NamedTuple):
    """What the network expects in each cell, after each step.

    Attributes:
        log_gamma: Log of the power, in units of `Problem.unit`.
        log_count: Log of the number of sources.
    """

    log_gamma: Float[Array, "step nx ny"]
    log_count: Float[Array, "step nx ny"]


class _Step(nn.Module):
    width: int
    mixed: int

    @nn.compact
    def __call__(
        self, carry: tuple[Array, Array, Array], problem: Problem, progress: Array
    ) -> tuple[tuple[Array, Array, Array], Belief]:
        log_gamma, noise, memory = carry
        # Each step is trained to predict the true map, so only the memory needs a gradient.
        log_gamma = jax.lax.stop_gradient(log_gamma)
        found = statistics(problem, jnp.exp(log_gamma), noise)
        seen = features(problem, log_gamma, noise, found, progress)

        x = nn.relu(nn.Dense(self.width)(jnp.concatenate([seen, memory], axis=-1)))
        summary = jnp.tensordot(jax.nn.softmax(log_gamma, axis=None), x, 2)
        x = x + nn.Dense(self.width)(summary)
        for reach in (1, 2):
            # Shifted slices and one product train three times faster than a convolution on CPU.
            around = jnp.concatenate(neighbours(nn.Dense(self.mixed)(x), reach), axis=-1)
            x = x + nn.relu(nn.Dense(self.width)(around))
        x = nn.relu(nn.Dense(self.width)(x))
        memory = jnp.tanh(nn.Dense(memory.shape[-1])(x))
        out = nn.Dense(4, kernel_init=nn.initializers.zeros)(x)

        # Between the multiplicative update γ q / s and a fresh estimate q / s² of the cell's power.
        log_ratio = jnp.log(found.q / found.s)
        keep = nn.sigmoid(out[..., 0] + 3)
        base = keep * log_gamma - (1 - keep) * jnp.log(found.s)
        log_gamma = jnp.clip(base + (1 + out[..., 1]) * log_ratio + out[..., 2], -22, 3)
        log_count = out[..., 3] + log_gamma - jnp.log(sum(neighbours(jnp.exp(log_gamma))) + 1e-4)
        return (log_gamma, found.noise, memory), Belief(log_gamma, log_count)


class GeneralNetwork(nn.Module):
    """Maps one `Problem` to a `Belief`.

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

    @nn.compact
    def __call__(self, problem: Problem, stop: int | None = None) -> Belief:
        """Run all steps, or the first `stop`, which give a rougher map sooner."""
        unrolled = nn.scan(
            _Step,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=(nn.broadcast, 0),
        )
        start = (*first_belief(problem), jnp.zeros((*problem.unit.shape, self.memory)))
        progress = jnp.linspace(0, 1, self.steps)[:stop]
        return unrolled(self.width, self.mixed, name="step")(start, problem, progress)[1]
