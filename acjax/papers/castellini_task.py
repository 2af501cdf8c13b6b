"""Training the five MLPs of Castellini et al. on a fixed set of scenes, each rebuilt from its key.

Scenes are numbered: the first eight tenths of `config.scenes` train, the next tenth validates, the
last tests, and those past it are the paper's further, independent test.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from acjax.errors import InputError
from acjax.models.mlp_ensemble import (
    INITIAL_WEIGHTS,
    NETWORKS,
    MLPEnsemble,
    pack_csm,
    pack_pressure,
)
from acjax.models.products import turned
from acjax.papers import components
from acjax.papers.batches import in_batches
from acjax.papers.castellini_scenes import RANGE_DB, SOUND, STRENGTHS, Ranked, draw, paper_setup
from acjax.papers.monopoles import measure, separate_snapshots, snapshot
from acjax.papers.task_config import (
    check_choice,
    check_range,
    precision_of,
    setup_of,
    sound_of,
    task_config,
)
from acjax.training import State, Task, fresh_key

Outputs = dict[str, Array]
# Inputs, targets, and the basis if the inputs are coefficients on one.
Batch = tuple[Array, Outputs, Array | None]

_PROTOCOL = {"scenes": 1_000_000, "batch_size": 5000, "epochs": 50}
_COHERENT = {
    "range_db": RANGE_DB,
    "strengths": "two-levels",
    "known_strength": False,
    "modulus": False,
    "target_scale": 1.0,
    "components": 0,
    "precision": "bfloat16",
    "initial_weights": "glorot",
    "first_widths": MLPEnsemble.first_widths,
    "widths": MLPEnsemble.widths,
}
_NARROW, _WIDE = (48, 32, 32, 32, 32), (96, 64, 32, 32, 32)
# The reading of what the paper leaves open that comes nearest to its Table 1.
_READING = {
    "coherent": False,
    "orthogonal": True,
    "strengths": "three-levels",
    "z": 1.5,
    "target_scale": 10.0,
    "components": 160,
    "precision": "float32",
    "initial_weights": "mirrored",
    "first_widths": (40, 208, 128, 64, 144),
    "widths": ((32,) * 5, _WIDE, _NARROW, _NARROW, _WIDE),
}
PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {"scenes": 10_000, "batch_size": 250, "epochs": 3, "first_widths": (16,) * 5},
    "cpu": {"scenes": 250_000, "batch_size": 1000, "epochs": 20},
    "paper": _PROTOCOL | _READING,
    "coherent": _PROTOCOL,
}


def preset(name: str) -> ConfigDict:
    """The paper's task as one of `PRESETS`.

    `paper` is its whole protocol on incoherent sources. `coherent` is the same on the harder task
    of sources in phase, and `cpu` and `smoke` are that task reduced.
    """
    return task_config("mlp", paper_setup(), SOUND, **_COHERENT | PRESETS[name])


def steps_per_epoch(config: ConfigDict) -> int:
    """The number of batches in the training scenes."""
    check_range(config, ("batch_size", "scenes"), 1, 1e9)
    if config.scenes % (10 * config.batch_size):
        raise InputError("The setting scenes must be a multiple of ten times batch_size.")
    return config.scenes * 8 // 10 // config.batch_size


def network(config: ConfigDict) -> MLPEnsemble:
    """The ensemble that `config` describes."""
    check_range(config, ("first_widths",), 1, 8192)
    names = ", ".join(NETWORKS)
    if len(config.first_widths) != len(NETWORKS):
        raise InputError(f"The setting first_widths takes one width each for {names}.")
    nested = config.widths and all(isinstance(each, tuple | list) for each in config.widths)
    further = config.widths if nested else [config.widths] * len(NETWORKS)
    if len(further) != len(NETWORKS):
        raise InputError(f"The setting widths takes one tuple for all, or one each for {names}.")
    for each in further:
        check_range({"widths": each}, ("widths",), 1, 8192)
    widths = tuple(config.first_widths), tuple(map(tuple, further))
    start = check_choice(config, "initial_weights", INITIAL_WEIGHTS)
    return MLPEnsemble(*widths, precision_of(config), start)


def _frame(config: ConfigDict) -> tuple[np.ndarray, np.ndarray]:
    """Centre and size of the region; the paper's are 0 and 1 m, so its outputs are in m."""
    bounds = np.array([config.x, config.y])
    return bounds.mean(axis=1), np.ptp(bounds, axis=1).max()


def encode(sources: Ranked, config: ConfigDict) -> Outputs:
    """What the networks should give.

    In units of `target_scale`, positions and levels span −0.5 to 0.5, and a modulus 0 to 1.
    """
    centre, size = _frame(config)
    position = (jnp.asarray(sources.position)[..., :2] - centre) / size
    level = jnp.asarray(sources.level_db)[..., None] / config.range_db + 0.5
    modulus = jnp.asarray(sources.strength)[..., None]
    values = {"position": position, "level": modulus if config.modulus else level}
    return {
        name: config.target_scale * values[name[:-1]][..., int(name[-1]) - 1, :]
        for name in NETWORKS
    }


def decode(outputs: Outputs, config: ConfigDict) -> Ranked:
    """The inverse of `encode`, for a batch."""
    outputs = {name: each / config.target_scale for name, each in outputs.items()}
    centre, size = _frame(config)
    plane = np.stack([outputs[f"position{rank}"] for rank in (1, 2, 3)], axis=1) * size + centre
    level = np.hstack([outputs["level2"], outputs["level3"]])
    if config.modulus:
        # An output can come out negative, so it is held to the weakest that a source can be.
        level = 20 * np.log10(np.maximum(level, 10 ** (-config.range_db / 20)))
    else:
        level = (level - 0.5) * config.range_db
    position = np.pad(plane, ((0, 0), (0, 0), (0, 1)), constant_values=config.z)
    return Ranked(position, np.pad(level, ((0, 0), (1, 0))))


def finder(config: ConfigDict, variables: Any) -> Callable[[np.ndarray], list[tuple]]:
    """CSMs -> for each CSM, the positions and relative strengths of three sources."""
    predict = jax.jit(network(config).clone(dtype=jnp.float32).predict)

    def find(csm: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        if config.known_strength:
            raise InputError(
                "The model was trained with known_strength, so it cannot read a measurement, whose "
                "strongest source may have any strength. Train another without that setting."
            )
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


def numbered_inputs(config: ConfigDict) -> components.Inputs:
    """numbers -> the networks' inputs, a column for each of those scenes, and their targets."""
    setup, sound = setup_of(config), sound_of(config)
    check_range(config, ("range_db",), 0.1, 100)
    check_range(config, ("target_scale",), 1e-3, 1e3)
    strengths = check_choice(config, "strengths", STRENGTHS)
    # The loop's own keys are children 0 and 1 of the seed.
    root = jax.random.fold_in(jax.random.key(config.seed), 2)
    hear = snapshot if sound.coherent else separate_snapshots if sound.orthogonal else measure
    pack = pack_csm if hear is measure else pack_pressure
    unit = float(setup.power(setup.grid.bounds.mean(axis=1), 1)) if config.known_strength else None

    def scene(number: Array) -> tuple[Array, Outputs]:
        source_key, noise_key = jax.random.split(jax.random.fold_in(root, number))
        truth: Any = draw(source_key, setup, config.range_db, strengths)
        return hear(noise_key, truth.position, truth.strength, setup, sound), encode(truth, config)

    @jax.jit
    def inputs(numbers: Array) -> tuple[Array, Outputs]:
        heard, targets = jax.vmap(scene)(numbers)
        return pack(heard, unit), targets

    return inputs


def basis_of(config: ConfigDict) -> np.ndarray:
    """The leading `config.components` principal components of the training inputs."""
    return components.leading(numbered_inputs(config), config.components, config.scenes * 8 // 10)


def examiner(config: ConfigDict) -> Callable[[Any, int], tuple[Outputs, Outputs]]:
    """(params, n) -> the outputs and the targets on the nth tenth of the scenes, counted from 0."""
    inputs, tenth = numbered_inputs(config), config.scenes // 10
    apply = jax.jit(network(config).apply)

    def run(params: Any, numbers: Array) -> Any:
        features, targets = inputs(numbers)
        return apply({"params": params}, features), targets

    def examine(params: Any, part: int) -> tuple[Outputs, Outputs]:
        own = jax.device_put(jax.device_get(params))
        return in_batches(partial(run, own), part * tenth + np.arange(tenth))

    return examine


def scorer(config: ConfigDict, params: Any) -> Callable[[int], tuple[Ranked, Ranked]]:
    """n -> what the networks find in the nth tenth of the scenes, and the truth."""
    examine = examiner(config)

    def score(tenth: int) -> tuple[Ranked, Ranked]:
        outputs, targets = examine(params, tenth)
        return decode(outputs, config), decode(targets, config)

    return score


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
    ensemble, steps = network(config), steps_per_epoch(config)
    check_range(config, ("components",), 0, min(len(config.mics) ** 2, steps * config.batch_size))
    inputs, examine = numbered_inputs(config), examiner(config)
    basis = cache(partial(basis_of, config))

    @cache
    def store() -> components.Projected | None:
        if not config.components:
            return None
        return components.project(inputs, basis(), config.scenes * 9 // 10)

    def fetch(stored: components.Projected | None, numbers: Array) -> Batch:
        if stored is None:
            return *inputs(numbers), None
        coefficients, targets = jax.tree.map(lambda x: x[numbers], stored[1:])
        return turned(coefficients), targets, stored.basis

    def loss(params: Any, statistics: Any, batch: Batch) -> tuple[Array, Any]:
        features, targets, basis = batch
        outputs: Any = ensemble.apply({"params": params}, features, basis)
        each = squared_errors(outputs, targets)
        return sum(each.values(), jnp.zeros(())), (statistics, each)

    @jax.jit
    def stored_errors(params: Any, stored: components.Projected) -> Outputs:
        batches = np.arange(config.scenes * 8 // 10, config.scenes * 9 // 10)
        each = jax.lax.map(
            lambda numbers: loss(params, {}, fetch(stored, numbers))[1][1],
            batches.reshape(-1, config.batch_size),
        )
        return jax.tree.map(jnp.mean, each)

    def evaluate(state: State) -> dict[str, float]:
        if config.components:
            each = stored_errors(jax.device_get(state.params), store())
        else:
            each = squared_errors(*examine(state.params, 8))
        return {f"validation_{name}": float(each[name]) for name in NETWORKS}

    def finish(params: Any) -> Any:
        """Outside the basis the first weights have learnt nothing, and would only add noise."""
        if not config.components:
            return params
        return params | {"first_kernel": params["first_kernel"] @ basis() @ basis().T}

    simulate = partial(scene_number, steps_per_epoch=steps)
    hooks: Any = {"store": store, "fetch": fetch, "finish": finish}
    return Task(initialiser(config), simulate, loss, evaluate, steps_per_call=40, **hooks)
