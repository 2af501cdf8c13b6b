"""Running the general network with the weights that ship with acjax, with x64 off."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float

from acjax.models.general import GeneralNetwork, Layers, layers_of, log_count, start, step
from acjax.models.problem import Problem
from acjax.models.weights import load_weights

WEIGHTS = Path(__file__).with_name("general.npz")


@cache
def _shipped(device: jax.Device) -> tuple[Layers, list[jax.Array]]:
    """The layers and each step's progress, kept for each `device` that is the default in turn."""
    variables, metadata = load_weights(WEIGHTS)
    progress = GeneralNetwork(**metadata["config"]["network"]).progress
    return jax.device_put((layers_of(variables), list(progress)))


def predict(
    problem: Problem, stops: Sequence[int | None]
) -> Iterator[tuple[Float[np.ndarray, "nx ny"], Float[np.ndarray, "nx ny"]]]:
    """The expected power, in the CSM's unit, and the expected number of sources in each cell.

    They are given after each of `stops` steps; None stands for all. Few give a rough map sooner.
    """
    layers, progress = _shipped(problem.csm.device)
    state = start(layers, problem)
    for done, stop in zip([0, *stops], stops, strict=False):
        for each in progress[done:stop]:
            state = step(layers, problem, state, each)
        maps = state.log_gamma, log_count(problem, state), problem.unit
        log_gamma, log_sources, unit = (problem.tiling.join(each).astype(float) for each in maps)
        yield np.exp(log_gamma) * unit, np.exp(log_sources)
