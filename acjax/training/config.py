"""The settings that every training run has, and the optimiser they describe."""

import ast
from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
import optax
from ml_collections import ConfigDict

from acjax.errors import InputError


def default_config() -> ConfigDict:
    """Settings of the loop. A task adds its own to them, then locks the result."""
    return ConfigDict(
        {
            "seed": 0,
            "steps": 1000,
            "batch_size": 64,  # over all devices
            "optimizer": "adam",
            "learning_rate": 1e-3,
            "warmup_steps": 0,
            "cosine_decay": False,  # down to a hundredth of the rate at the last step
            "weight_decay": 0.0,
            "clip_norm": 0.0,  # 0 turns clipping off
            "log_every": 100,
            "checkpoint_every": 500,
        }
    )


def override(config: ConfigDict, settings: Iterable[str]) -> ConfigDict:
    """A locked copy of `config` with `KEY=VALUE` settings applied; an unknown key is an error."""
    config = config.copy_and_resolve_references().lock()
    for setting in settings:
        key, _, text = setting.partition("=")
        try:
            config[key] = text if isinstance(config[key], str) else ast.literal_eval(text)
        except KeyError:
            raise InputError(
                f"There is no setting {key!r}; choose from {', '.join(config.keys())}."
            ) from None
        except (SyntaxError, TypeError, ValueError):
            raise InputError(
                f"The setting {key} needs a value like {config[key]!r}, not {text!r}."
            ) from None
    return config


def _matrices(params: Any) -> Any:
    """Which weights Muon updates: the matrices, but not the vectors that are stored as a column."""
    axes = optax.contrib.MuonDimensionNumbers()
    return jax.tree.map(lambda x: axes if x.ndim == 2 and min(x.shape) > 1 else None, params)


# At this size of step, Muon's is as large as Adam's typically is, so one learning rate suits both.
_muon = partial(optax.contrib.muon, muon_weight_dimension_numbers=_matrices, consistent_rms=0.2)
OPTIMIZERS: dict[str, Any] = {"adam": optax.adamw, "muon": _muon}


def make_optimizer(config: ConfigDict) -> optax.GradientTransformation:
    """AdamW, which with the default settings is plain Adam, or Muon."""
    rate = optax.warmup_cosine_decay_schedule(
        0.0,
        config.learning_rate,
        min(config.warmup_steps, config.steps - 1),
        config.steps,
        config.learning_rate * (0.01 if config.cosine_decay else 1.0),
    )
    clip = optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity()
    return optax.chain(clip, OPTIMIZERS[config.optimizer](rate, weight_decay=config.weight_decay))
