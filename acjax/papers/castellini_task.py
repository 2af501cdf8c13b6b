"""Training the five MLPs of Castellini et al. on a fixed set of scenes, each rebuilt from its key.

Scenes are numbered: the first eight tenths of `config.scenes` train, the next tenth validates, the
last tests, and those past it are the paper's further, independent test.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from acjax.errors import InputError
from acjax.models.mlp_ensemble import NETWORKS, MLPEnsemble, pack_csm, pack_pressure
from acjax.papers.batches import in_batches
from acjax.papers.castellini_scenes import RANGE_DB, SOUND, Ranked, draw, paper_setup
from acjax.papers.monopoles import measure, snapshot
from acjax.papers.task_config import check_range, precision_of, setup_of, sound_of, task_config
from acjax.training import State, Task, fresh_key

Outputs = dict[str, Array]

_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {"scenes": 10_000, "batch_size": 250, "epochs": 3, "first_widths": (16,) * 5},
    "cpu": {"scenes": 250_000, "batch_size": 1000, "epochs": 20},
    "paper": {"scenes": 1_000_000, "batch_size": 5000, "epochs": 50},
}


def preset(name: str) -> ConfigDict:
    """The paper's task at one of three sizes; `paper` is its whole protocol."""
    widths = {"first_widths": MLPEnsemble.first_widths, "widths": MLPEnsemble.widths}
    settings = {"range_db": RANGE_DB, "precision": "bfloat16", **widths, **_PRESETS[name]}
    return task_config("mlp", paper_setup(), SOUND, **settings)


def steps_per_epoch(config: ConfigDict) -> int:
    """The number of batches in the training scenes."""
    check_range(config, ("batch_size", "scenes"), 1, 1e9)
    if config.scenes % (10 * config.batch_size):
        raise InputError("The setting scenes must be a multiple of ten times batch_size.")
    return config.scenes * 8 // 10 // config.batch_size


def network(config: ConfigDict) -> MLPEnsemble:
    """The ensemble that `config` describes."""
    check_range(config, ("first_widths", "widths"), 1, 8192)
    if len(config.first_widths) != len(NETWORKS):
        raise InputError(
            f"The setting first_widths takes one width each for {', '.join(NETWORKS)}."
        )
    return MLPEnsemble(tuple(config.first_widths), tuple(config.widths), precision_of(config))


def _frame(config: ConfigDict) -> tuple[np.ndarray, np.ndarray]:
    """Centre and size of the region; the paper's are 0 and 1 m, so its outputs are in m."""
    bounds = np.array([config.x, config.y])
    return bounds.mean(axis=1), np.ptp(bounds, axis=1).max()


def encode(sources: Ranked, config: ConfigDict) -> Outputs:
    """What the networks should give; positions and levels both span −0.5 to 0.5."""
    centre, size = _frame(config)
    position = (jnp.asarray(sources.position)[..., :2] - centre) / size
    level = jnp.asarray(sources.level_db)[..., None] / config.range_db + 0.5
    values = {"position": position, "level": level}
    return {name: values[name[:-1]][..., int(name[-1]) - 1, :] for name in NETWORKS}


def decode(outputs: Outputs, config: ConfigDict) -> Ranked:
    """The inverse of `encode`, for a batch."""
    centre, size = _frame(config)
    plane = np.stack([outputs[f"position{rank}"] for rank in (1, 2, 3)], axis=1) * size + centre
    level = (np.hstack([outputs["level2"], outputs["level3"]]) - 0.5) * config.range_db
    position = np.pad(plane, ((0, 0), (0, 0), (0, 1)), constant_values=config.z)
    return Ranked(position, np.pad(level, ((0, 0), (1, 0))))


def finder(config: ConfigDict, variables: Any) -> Callable[[np.ndarray], list[tuple]]:
    """CSMs -> for each CSM, the positions and relative strengths of three sources."""
    predict = jax.jit(network(config).clone(dtype=jnp.float32).predict)

    def find(csm: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        found: Any = decode(in_batches(partial(predict, variables), csm), config)
        inside = found.position.clip(*setup_of(config).grid.bounds.T)
        return list(zip(inside, found.strength, strict=True))

    return find


def scene_number(key: PRNGKeyArray, step: Array, index: Array, steps_per_epoch: int) -> Array:
    """A shuffle that needs no table: each place in the batch cycles through scenes of its own.

    Every epoch starts each cycle anew at random, so it visits each scene once, in new company.
    """
    start = jax.random.bits(fresh_key(key, step // steps_per_epoch, index)) % steps_per_epoch
    return index * steps_per_epoch + (step + start.astype(int)) % steps_per_epoch


def numbered_scenes(config: ConfigDict) -> Callable[[Array], tuple[Array, Outputs]]:
    """number -> that scene's pressures, or its CSM if incoherent, and the networks' targets."""
    setup, sound = setup_of(config), sound_of(config)
    check_range(config, ("range_db",), 0.1, 100)
    # The loop's own keys are children 0 and 1 of the seed.
    root = jax.random.fold_in(jax.random.key(config.seed), 2)

    def scene(number: Array) -> tuple[Array, Outputs]:
        source_key, noise_key = jax.random.split(jax.random.fold_in(root, number))
        truth: Any = draw(source_key, setup, config.range_db)
        heard = noise_key, truth.position, truth.strength, setup, sound
        return (snapshot if sound.coherent else measure)(*heard), encode(truth, config)

    return scene


def _outputs(ensemble: MLPEnsemble, params: Any, heard: Array) -> Any:
    return ensemble.apply(
        {"params": params}, (pack_csm if heard.ndim > 2 else pack_pressure)(heard)
    )


def examiner(config: ConfigDict) -> Callable[[Any, int], tuple[Outputs, Outputs]]:
    """(params, n) -> the outputs and the targets on the nth tenth of the scenes, counted from 0."""
    scene, ensemble, tenth = numbered_scenes(config), network(config), config.scenes // 10

    def run(params: Any, numbers: Array) -> Any:
        heard, targets = jax.vmap(scene)(numbers)
        return _outputs(ensemble, params, heard), targets

    @jax.jit
    def examine(params: Any, part: int) -> tuple[Outputs, Outputs]:
        batches = (part * tenth + jnp.arange(tenth)).reshape(-1, config.batch_size)
        results = jax.lax.map(partial(run, params), batches)
        return jax.tree.map(lambda x: x.reshape(tenth, -1), results)

    return lambda params, part: jax.device_get(examine(jax.device_get(params), part))


def squared_errors(outputs: Outputs, targets: Outputs) -> Outputs:
    """Each network's mean squared error."""
    return {name: ((outputs[name] - targets[name]) ** 2).mean() for name in NETWORKS}


def initialiser(config: ConfigDict) -> Callable[[PRNGKeyArray], tuple[Any, Any]]:
    """The task's `init`."""
    blank = np.zeros((len(config.mics) ** 2, 8), np.float32)
    return lambda key: (network(config).init(key, blank)["params"], {})


def make_task(config: ConfigDict) -> Task:
    """The task that `config` describes.

    Adam treats each weight apart, so one run on the sum of the losses equals five separate runs.
    """
    scene, ensemble, examine = numbered_scenes(config), network(config), examiner(config)

    def simulate(key: PRNGKeyArray, step: Array, index: Array) -> tuple[Array, Outputs]:
        return scene(scene_number(key, step, index, steps_per_epoch(config)))

    def loss(params: Any, statistics: Any, batch: tuple[Array, Outputs]) -> tuple[Array, Any]:
        each = squared_errors(_outputs(ensemble, params, batch[0]), batch[1])
        return sum(each.values(), jnp.zeros(())), (statistics, each)

    def evaluate(state: State) -> dict[str, float]:
        each = squared_errors(*examine(state.params, 8))
        return {f"validation_{name}": float(error) for name, error in each.items()}

    return Task(initialiser(config), simulate, loss, evaluate, steps_per_call=40)
