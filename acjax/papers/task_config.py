"""The settings that both papers' tasks have, and the setup and sound that they describe."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from ml_collections import ConfigDict, FieldReference

from acjax.errors import InputError
from acjax.papers.monopoles import Setup, Sound
from acjax.spaces.grid import Grid
from acjax.training import default_config
from acjax.validation import check_mics

MAX_MICS = 256
MAX_CELLS = 10_000

_EPOCH_COUNTS = {
    "steps": "epochs",
    "warmup_steps": "warmup_epochs",
    "checkpoint_every": "checkpoint_epochs",
    "log_every": None,
}


def task_config(model: str, setup: Setup, sound: Sound, **settings: Any) -> ConfigDict:
    """The loop's settings, the fields of `setup` and `sound`, and a task's own `settings`.

    Both papers count in epochs, so `in_steps` derives the loop's counts of steps.
    """
    config = default_config()
    for derived in _EPOCH_COUNTS:
        del config[derived]
    config.update(warmup_epochs=0, checkpoint_epochs=1, start_from="")
    config.snr_db = FieldReference(None, float)
    config.update(model=model, precision="float32", **setup_settings(setup), **sound._asdict())
    config.update(settings)
    return config.lock()


def in_steps(config: ConfigDict, steps_per_epoch: int) -> ConfigDict:
    """`config` as the loop takes it, with a row of metrics after every epoch."""
    check_range(config, ("epochs", "checkpoint_epochs"), 1, (2**31 - 1) // steps_per_epoch)
    check_range(config, ("warmup_epochs", "seed", "weight_decay", "clip_norm"), 0, 2**31 - 1)
    epochs = {key: config[count] if count else 1 for key, count in _EPOCH_COUNTS.items()}
    steps = {key: count * steps_per_epoch for key, count in epochs.items()}
    return ConfigDict(config.to_dict() | steps).lock()


def setup_settings(setup: Setup) -> dict[str, Any]:
    """`setup` as settings that JSON can hold."""
    grid = setup.grid
    if len(grid.shape) > 2 or isinstance(grid.z, tuple):
        raise InputError("The papers' networks cover one plane. Give one distance.")
    return {
        # Rounded to 1 µm, so that a run resumes on a machine whose cosines differ in the last bit.
        "mics": tuple(map(tuple, np.round(setup.mics, 6).tolist())),
        "frequency": float(setup.frequency),
        "speed_of_sound": float(setup.speed_of_sound),
        **{"x": grid.x, "y": grid.y, "z": grid.z, "shape": grid.shape},
    }


def setup_of(config: ConfigDict) -> Setup:
    """The checked setup that `config` describes."""
    mics, grid = check_mics(config.mics), Grid(config.x, config.y, config.z, config.shape)
    check_range(config, ("frequency", "speed_of_sound"), 1, 1e7)
    if len(mics) > MAX_MICS:
        raise InputError(f"The papers' networks take {MAX_MICS} microphones, not {len(mics)}.")
    if mics[:, 2].min() - 1e-3 < config.z < mics[:, 2].max() + 1e-3:
        raise InputError(f"The plane z = {config.z:g} m cuts the array. Give another distance.")
    return Setup(mics, grid, config.frequency, config.speed_of_sound)


def sound_of(config: ConfigDict) -> Sound:
    """The checked sound that `config` describes."""
    check_range(config, ("multiplicative_share",), 0, 1)
    check_range(config, ("snapshots",), 1, 1e9)
    check_range(config, ("snr_spread_db", "gain_error_db", "phase_error"), 0, 100)
    if config.snr_db is not None:
        check_range(config, ("snr_db",), -60, 200)
    return Sound(*(config[field] for field in Sound._fields))


def check_range(
    config: ConfigDict | dict[str, Any], keys: Collection[str], low: float, high: float = math.inf
) -> None:
    """Refuse a setting, or an entry of one, that lies outside `low` to `high`."""
    for key in keys:
        # The entries of a tuple are sizes and counts.
        kind = int if isinstance(config[key], tuple | list) else int | float
        values = config[key] if kind is int else [config[key]]
        if not values or not all(isinstance(x, kind) and low <= x <= high for x in values):
            limits = f"from {low:g} " + (f"to {high:g}" if high < math.inf else "up")
            what = "whole numbers" if kind is int else "a number"
            raise InputError(f"The setting {key} takes {what} {limits}, not {config[key]!r}.")


def check_choice(config: ConfigDict, key: str, choices: Collection[str]) -> str:
    """The setting `key`, which must be one of `choices`."""
    if config[key] not in choices:
        raise InputError(f"The setting {key} is one of {', '.join(choices)}, not {config[key]!r}.")
    return config[key]


def precision_of(config: ConfigDict) -> str:
    """The type of the factors in the network's matrix products."""
    return check_choice(config, "precision", ("float32", "bfloat16"))
