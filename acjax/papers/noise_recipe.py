"""The DenseNet of the `cpu` preset for scenes with noise.

Noise fills the weak directions of the CSM. Leaving them out makes the input smaller, and with
narrower layers the network sees several times as many scenes in the same time.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from acjax.training import override
from acjax.training.checkpoint import stored_settings, with_later_settings

# Under 10 dB too few directions would remain; 60 dB is the whitening for scenes without noise.
_DEPTH_DB = (10.0, 60.0)
# Coherent scenes cost little to simulate, so more of them fit in the time of the noise-free run.
_COHERENT_EPOCHS = 130


def recipe(config: ConfigDict) -> dict[str, Any]:
    """The settings that suit the middle SNR of `config`; none if it has no noise."""
    if config.model != "densenet" or config.snr_db is None:
        return {}
    depth = float(np.clip(config.snr_db + config.snr_spread_db / 2, *_DEPTH_DB))
    return {
        "whitening_db": depth,
        "modes_db": depth,
        "imaginary_part": True,
        "blocks": (8,),
        "growth": 32,
        "learning_rate": 0.02,
        "precision": "float32",
        "epochs": _COHERENT_EPOCHS if config.coherent else config.epochs,
    }


def configured(config: ConfigDict, preset: str, settings: Iterable[str]) -> ConfigDict:
    """`override`, where the `cpu` preset takes the `recipe` for the noise that results."""
    settings = list(settings)
    config = override(config, settings)
    if preset == "cpu":
        config.update(recipe(config))
    return override(config, settings)


def as_begun(config: ConfigDict, folder: Path) -> ConfigDict:
    """`config`, without the `recipe` if the run in `folder` is older than it."""
    stored = stored_settings(folder)
    if not stored or "modes_db" in stored or not config.get("modes_db"):
        return config
    stored, config = with_later_settings(stored, config), config.copy_and_resolve_references()
    for key, value in recipe(config).items():
        if config[key] == value and key in stored:
            config[key] = tuple(stored[key]) if isinstance(value, tuple) else stored[key]
    return config
