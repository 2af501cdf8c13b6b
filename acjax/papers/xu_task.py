"""Training a DenseNet on the task of Xu et al., by the paper's recipe or by one that learns surely.

Under the paper's loss, the empty map is a strong attractor: a cell is nearly always empty, so zero
is its median. The default, a cross-entropy for each cell, is least at the chance of a source.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from acjax.errors import InputError
from acjax.models.densenet import DENSENET_201, DenseNet201
from acjax.papers import xu_scenes
from acjax.papers.batches import in_batches
from acjax.papers.monopoles import Sound
from acjax.papers.task_config import (
    MAX_CELLS,
    check_choice,
    check_range,
    precision_of,
    setup_of,
    sound_of,
    task_config,
)
from acjax.papers.xu_input import input_side, scaled_input, whitener
from acjax.papers.xu_scenes import Example, Placement, mae
from acjax.spaces.grid import Grid
from acjax.spaces.peaks import merged_peaks
from acjax.training import State, Task, fresh_key
from acjax.training.step import AXIS

# The paper says nothing of its optimiser or of scaling the input.
PAPER_RECIPE = {"loss": "mae", "whitening_db": 0.0, "warmup_epochs": 0, "cosine_decay": False}
STOP_CHANGE, STOP_EPOCHS = 1e-3, 100

_PAPER = {
    **asdict(Placement()),
    "blocks": DENSENET_201,
    "growth": 32,
    "stem": (64, 7, 2),
    "stem_pool": True,
    "global_pool": True,
    "loss": "cross-entropy",
    "whitening_db": 40.0,
    "imaginary_part": False,
    "modes_db": 0.0,
    "mic_order": "given",
    "epochs": 5000,
    "batch_size": 512,
    "batches_per_epoch": 1,
    "updates_per_batch": 10,
    "validation_scenes": 1000,
    "warmup_epochs": 10,
    "cosine_decay": False,
    "early_stop": True,
    "checkpoint_epochs": 20,
}
# A pixel of Re C means something else in each place, which weight sharing and pooling hide. Within
# minutes, only a network whose first kernel spans the whole matrix learns much.
_SHALLOW = {
    "blocks": (6,),
    "growth": 64,
    "stem": (512, 64, 64),
    "stem_pool": False,
    "global_pool": False,
    "precision": "bfloat16",
    "batch_size": 256,
    "updates_per_batch": 1,
    "learning_rate": 3e-3,
    "warmup_epochs": 1,
    "cosine_decay": True,
    "early_stop": False,
    "checkpoint_epochs": 10,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": _SHALLOW
    | {"blocks": (2,), "growth": 8, "stem": (64, 32, 32), "precision": "float32"}
    | {"epochs": 4, "batches_per_epoch": 20, "batch_size": 64, "validation_scenes": 64},
    "cpu": _SHALLOW
    | {"epochs": 70, "batches_per_epoch": 100, "learning_rate": 1e-2, "whitening_db": 60.0},
    "paper": {},
}


def preset(name: str) -> ConfigDict:
    """The paper's task at 2 kHz at one of three sizes; `paper` is DenseNet-201 in its regime."""
    return task_config("densenet", xu_scenes.paper_setup(2000), Sound(), **_PAPER | _PRESETS[name])


def steps_per_epoch(config: ConfigDict) -> int:
    """The number of updates between two validations."""
    check_range(config, ("batches_per_epoch", "updates_per_batch", "validation_scenes"), 1, 1e6)
    return config.batches_per_epoch * config.updates_per_batch


def placement_of(config: ConfigDict) -> Placement:
    """The checked placement that `config` describes."""
    cells = setup_of(config).grid.size
    if cells > MAX_CELLS:
        raise InputError(f"A map of {cells:,} cells is past {MAX_CELLS:,}. Use a wider spacing.")
    check_range(config, ("count",), 1, cells)
    check_range(config, ("range_db",), 0, 100)
    if len(config.count) != 2 or config.count[0] > config.count[1]:
        raise InputError(f"The setting count is (fewest, most), not {config.count}.")
    return Placement(tuple(config.count), config.range_db, config.off_grid)


def _is_paper_loss(config: ConfigDict) -> bool:
    return check_choice(config, "loss", ("cross-entropy", "mae")) == "mae"


def empty_map_error(config: ConfigDict) -> float:
    """The MAE_av of a map of zeros, if all sources have strength 1."""
    return float(np.mean(config.count) / np.prod(config.shape))


def network(config: ConfigDict, axis_name: str | None = None) -> DenseNet201:
    """The DenseNet that `config` describes."""
    check_range(config, ("blocks", "growth", "stem"), 1, 4096)
    if len(config.stem) != 3 or config.stem[0] < config.growth or config.stem[1] < config.stem[2]:
        raise InputError(
            f"The setting stem is (channels, size, stride), not {config.stem}: at least as many "
            "channels as growth, and a size of at least the stride."
        )
    channels, size, stride = config.stem
    if stride > (side := input_side(config)):
        size = stride = side
    return DenseNet201(
        outputs=int(np.prod(config.shape)),
        blocks=tuple(config.blocks),
        growth=config.growth,
        stem=(channels, size, stride),
        stem_pool=config.stem_pool,
        global_pool=config.global_pool,
        output_bias=0.0 if _is_paper_loss(config) else float(np.log(empty_map_error(config))),
        dtype=precision_of(config),
        axis_name=axis_name,
    )


def predictor(config: ConfigDict) -> Callable[[Any], Callable[[np.ndarray], np.ndarray]]:
    """variables -> CSMs -> the expected strength in each cell, re that of the strongest source."""
    module = network(config)

    @jax.jit
    def predict(variables: Any, csm: Array) -> Array:
        images = scaled_input(csm, variables["batch_stats"]["input"], config)
        outputs: Any = module.apply(variables, images)
        return jnp.maximum(outputs, 0) if _is_paper_loss(config) else jax.nn.sigmoid(outputs)

    def bound(variables: Any) -> Callable[[np.ndarray], Float[np.ndarray, "batch point"]]:
        ready = partial(predict, module.fold(variables))
        return lambda csm: in_batches(ready, csm.astype(np.complex64))

    return bound


def decided(expected: Float[np.ndarray, "*shape"], config: ConfigDict) -> np.ndarray:
    """The map that is scored. An absolute error is least at the median, not at the expected value.

    So a cell under half the weakest strength is empty, and equal sources have strength 1. The
    paper's loss learns the median by itself.
    """
    if _is_paper_loss(config):
        return expected
    return (expected > _weakest(config) / 2) * (expected if config.range_db else 1.0)


def _weakest(config: ConfigDict) -> float:
    return 10 ** (-config.range_db / 20)


def sources(strength: Float[np.ndarray, " point"], config: ConfigDict) -> tuple[np.ndarray, ...]:
    """Position and strength of the sources in one map, down to half the weakest one trained on."""
    grid, weakest = Grid(config.x, config.y, config.z, config.shape), _weakest(config)
    if config.off_grid:
        position, strength = merged_peaks(
            (strength * (strength > weakest / 10)).reshape(grid.shape), grid
        )
    else:
        position, strength = grid.points, decided(strength, config)
    return position[strength > weakest / 2], strength[strength > weakest / 2]


def finder(config: ConfigDict, variables: Any) -> Callable[[np.ndarray], list[tuple]]:
    """CSMs -> for each CSM, the positions and relative strengths of its sources."""
    predict = predictor(config)(variables)
    return lambda csm: [sources(each, config) for each in predict(csm)]


def has_converged(errors: list[float], empty: float) -> bool:
    """Eq. 11 on each epoch's MAE_av, once it is under half that of the empty map's plateau."""
    if len(errors) <= STOP_EPOCHS:
        return False
    now, before = errors[-1], errors[-1 - STOP_EPOCHS]
    return abs(before - now) < STOP_CHANGE and max(now, before) < empty / 2


def initialiser(config: ConfigDict) -> Callable[[PRNGKeyArray], tuple[Any, Any]]:
    """The task's `init`; the whitening is kept with BatchNorm's statistics."""
    whitening, module = whitener(config), network(config)
    side = whitening.shape[1]

    def init(key: PRNGKeyArray) -> tuple[Any, Any]:
        variables = module.init(key, jnp.zeros((8, side, side)))
        return variables["params"], {**variables["batch_stats"], "input": jnp.asarray(whitening)}

    return init


def make_task(config: ConfigDict) -> Task:
    """The task that `config` describes."""
    setup, placement, sound = setup_of(config), placement_of(config), sound_of(config)
    module, predict = network(config, AXIS), predictor(config)
    validation_key = jax.random.fold_in(jax.random.key(config.seed), 2)

    @cache
    def validation() -> Example:
        return xu_scenes.examples(validation_key, config.validation_scenes, setup, placement, sound)

    def simulate(key: PRNGKeyArray, step: Array, index: Array) -> Example:
        key = fresh_key(key, step // config.updates_per_batch, index)
        return xu_scenes.example(key, setup, placement, sound)

    def loss(params: Any, statistics: Any, batch: Example) -> tuple[Array, Any]:
        variables = {"params": params, "batch_stats": statistics}
        images = scaled_input(batch.csm, statistics["input"], config)
        outputs, moved = module.apply(variables, images, train=True, mutable="batch_stats")
        error = mae if _is_paper_loss(config) else optax.sigmoid_binary_cross_entropy
        return jnp.mean(error(outputs, batch.strength)), (moved["batch_stats"], {})

    def evaluate(state: State) -> dict[str, float]:
        variables = jax.device_get({"params": state.params, "batch_stats": state.statistics})
        found = decided(predict(variables)(validation().csm), config)
        return {"mae_av": float(mae(found, validation().strength).mean())}

    def converged(history: list[dict[str, float]]) -> bool:
        if not config.early_stop:
            return False
        truth = validation().strength
        return has_converged(
            [row["mae_av"] for row in history], float(mae(0 * truth, truth).mean())
        )

    return Task(initialiser(config), simulate, loss, evaluate, converged, steps_per_call=10)
