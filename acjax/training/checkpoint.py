"""A run's folder: its settings in `config.json`, and orbax checkpoints of its state."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from ml_collections import ConfigDict

from acjax.errors import InputError
from acjax.io.files import writing
from acjax.training.processes import for_all, require_same
from acjax.training.step import State

FORMAT_VERSION = 1
# Settings that are younger than the format, each with the value that does what runs did before it.
LATER_SETTINGS = {
    "optimizer": "adam",
    "start_from": "",
    "orthogonal": False,
    "modes_db": 0.0,
    "mic_order": "given",
    "strengths": "two-levels",
    "modulus": False,
    "components": 0,
    "initial_weights": "glorot",
    "target_scale": 1.0,
    "known_strength": False,
}


def with_later_settings(stored: dict[str, Any], today: Container[str]) -> dict[str, Any]:
    """`stored` settings, with the value of their time for each of `today`'s that they lack."""
    return {key: value for key, value in LATER_SETTINGS.items() if key in today} | stored


def claim_folder(folder: Path, config: ConfigDict) -> None:
    """Start a run in `folder`, or confirm that the run already there has these settings."""
    require_same(config.to_json(sort_keys=True))
    for_all(lambda: _claim(folder, config))


def stored_settings(folder: Path) -> dict[str, Any] | None:
    """The settings on record in `folder`, if a run has begun there."""
    record = folder / "config.json"
    if not record.exists():
        return None
    try:
        stored = json.loads(record.read_text())
        version, settings = stored["format_version"], dict(stored["config"])
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{record} is not the record of an acjax training run.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{record} has format version {version}; it needs a newer acjax.")
    return settings


def _claim(folder: Path, config: ConfigDict) -> None:
    earlier, settings = stored_settings(folder), json.loads(config.to_json())
    if earlier is None:
        stored = {"format_version": FORMAT_VERSION, "config": settings}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
            with writing(folder / "config.json") as draft:
                draft.write_text(json.dumps(stored, indent=2) + "\n")
        except OSError as error:
            raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
        return
    earlier = with_later_settings(earlier, settings)
    for key in sorted(earlier.keys() | settings.keys()):
        if earlier.get(key) != settings.get(key):
            raise InputError(
                f"{folder} holds a run with {key} = {earlier.get(key)!r:.40}, not "
                f"{settings.get(key)!r:.40}. Choose another folder, or repeat its settings."
            )


def open_checkpoints(folder: Path) -> ocp.CheckpointManager:
    """The run's last two checkpoints; each appears whole or not at all."""
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    return ocp.CheckpointManager(folder.resolve() / "checkpoints", options=options)


def save(checkpoints: ocp.CheckpointManager, state: State) -> None:
    """Store `state` as host arrays, which any number of devices can restore."""
    checkpoints.save(int(state.step), args=ocp.args.StandardSave(jax.tree.map(np.asarray, state)))


def restore(checkpoints: ocp.CheckpointManager, like: State) -> State:
    """The latest checkpoint, with the structure of `like`."""
    step = checkpoints.latest_step()
    target = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), like)
    try:
        return checkpoints.restore(step, args=ocp.args.StandardRestore(target))
    except Exception as error:  # orbax and tensorstore raise many types, bare Exception among them
        raise InputError(
            f"The checkpoint {checkpoints.directory / str(step)} is damaged. "
            "Move it away to continue from the one before."
        ) from error
