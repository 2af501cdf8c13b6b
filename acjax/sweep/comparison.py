"""Every method on the same scenes of Xu et al., scored by MAE_av and timed."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Complex, Float
from ml_collections import ConfigDict

from acjax.beamforming.clean_sc import clean_sc
from acjax.beamforming.conventional import conventional
from acjax.beamforming.damas import damas
from acjax.beamforming.nnls import nnls
from acjax.io.files import writing
from acjax.locating.source_map import source_map
from acjax.papers import xu_scenes, xu_task
from acjax.papers.fixed_model import FixedModel
from acjax.papers.monopoles import Setup, Sound
from acjax.papers.task_config import setup_of, sound_of
from acjax.papers.xu_scenes import Example, mae, strength_map
from acjax.report.records import Record
from acjax.sweep.study import Study
from acjax.training.processes import is_first

FORMAT_VERSION = 1
TEST_SCENES = {"smoke": 4, "cpu": 200, "paper": 1000}

Method = Callable[[Complex[np.ndarray, "batch mic mic"]], Float[np.ndarray, "batch point"]]


def fresh_scenes(config: ConfigDict, size: int) -> Example:
    """Scenes that no run trains or validates on, in float64, which least squares gains from."""
    key = jax.random.fold_in(jax.random.key(config.seed), 3)
    with jax.enable_x64(True):
        task = setup_of(config), xu_task.placement_of(config), sound_of(config)
        return xu_scenes.examples(key, size, *task)


def densenet(model: FixedModel) -> Method:
    """The strengths that a DenseNet gives, with no fit to the CSM."""
    predict = xu_task.predictor(model.config)(model.variables)
    return lambda csm: xu_task.decided(predict(csm), model.config)


def rivals(setup: Setup, sound: Sound) -> dict[str, list[Method]]:
    """The methods that need no training, each in the settings of which it may have the best."""

    def classical(method: Callable, csm: np.ndarray, **options: Any) -> np.ndarray:
        bins = csm, np.full(len(csm), setup.frequency), setup.mics, setup.grid.points
        return strength_map(method(*bins, speed_of_sound=setup.speed_of_sound, **options), setup)

    def general(method: str, csm: np.ndarray) -> np.ndarray:
        snapshots = 1 if sound.coherent else sound.snapshots
        options: Any = {"snapshots": snapshots, "speed_of_sound": setup.speed_of_sound}
        power = source_map(csm, setup.frequency, setup.mics, setup.grid, method=method, **options)
        return strength_map(power, setup)

    def either_diagonal(method: Callable, **options: Any) -> list[Method]:
        return [partial(classical, method, remove_diagonal=x, **options) for x in (True, False)]

    return {
        "conventional": either_diagonal(conventional),
        "damas": either_diagonal(damas, iterations=1000),
        "clean-sc": either_diagonal(clean_sc),
        "nnls": [partial(classical, nnls, coherent=sound.coherent)],
        "network": [partial(general, "network")],
        "auto": [partial(general, "auto")],
        "empty": [lambda csm: np.zeros((len(csm), setup.grid.size))],
    }


def mean_error(found: np.ndarray, scenes: Example) -> Record:
    """The MAE_av of the maps `found` for `scenes`, and its standard error."""
    errors = mae(found, scenes.strength)
    spread = errors.std(ddof=len(errors) > 1) / np.sqrt(len(errors))
    return {"mae_av": float(errors.mean()), "standard_error": float(spread)}


def _score(method: Method, scenes: Example, one_by_one: bool) -> Record:
    # A first call compiles; a method that takes the scenes one by one needs few for that.
    method(scenes.csm[:4] if one_by_one else scenes.csm)
    start = time.perf_counter()
    found = method(scenes.csm)
    each_ms = round(1000 * (time.perf_counter() - start) / len(found), 3)
    return mean_error(found, scenes) | {"ms_per_scene": each_ms, "scenes": len(found)}


def compare(
    study: Study, name: str, config: ConfigDict, size: int, models: dict[str, FixedModel]
) -> list[Record]:
    """A row for each of `models` and `rivals`, on the scenes that `config` describes.

    The rows are kept in the study's folder under `name`, and reused.
    """
    file = study.folder / "scores" / f"{name}-{size}.json"
    if file.exists() and (kept := json.loads(file.read_text()))["format_version"] == FORMAT_VERSION:
        return kept["rows"]
    scenes, rows = fresh_scenes(config, size), []
    methods = {label: [densenet(model)] for label, model in models.items()}
    for label, settings in (methods | rivals(setup_of(config), sound_of(config))).items():
        scores = (_score(each, scenes, label in ("nnls", "network", "auto")) for each in settings)
        rows.append({"method": label, **min(scores, key=lambda score: score["mae_av"])})
    if is_first():
        file.parent.mkdir(exist_ok=True)
        with writing(file) as scratch:
            scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "rows": rows}))
    return rows
