"""The papers' tasks moved to another array, frequency and region."""

from collections.abc import Iterable

from ml_collections import ConfigDict

from acjax.papers.fixed_model import TASKS
from acjax.papers.monopoles import Setup, Sound
from acjax.papers.noise_recipe import configured
from acjax.papers.task_config import setup_settings

MEASURED_SOUND = Sound(
    coherent=False,
    snr_db=5.0,
    snr_spread_db=30.0,
    snapshots=100,
    gain_error_db=0.5,
    phase_error=0.05,
)
# A model that reads still weaker directions of the CSM fails at the least noise.
_IDEAL_MAPS = {"whitening_db": 40.0}
_MEASURED_MAPS = {"off_grid": True, "range_db": 10.0, "whitening_db": 20.0}


def own_config(
    model: str,
    setup: Setup,
    *,
    preset: str = "cpu",
    coherent: bool = False,
    settings: Iterable[str] = (),
) -> ConfigDict:
    """Settings for `train_model`.

    Args:
        model: "densenet" or "mlp".
        setup: What the model is for.
        preset: "smoke", "cpu" or "paper".
        coherent: Whether to keep the paper's scenes. By default they are as in most measurements:
            independent sources off the grid, noise, and errors of the microphones.
        settings: Changes, as `KEY=VALUE`.
    """
    # The number of components in the MLPs' `paper` preset suits only the paper's array and region.
    config = TASKS[model].preset("coherent" if (model, preset) == ("mlp", "paper") else preset)
    config.update(setup_settings(setup))
    if model == "densenet":
        config.update(count=(1, min(6, setup.grid.size)), imaginary_part=True)
        config.update(_IDEAL_MAPS if coherent else _MEASURED_MAPS)
    if not coherent:
        config.update(MEASURED_SOUND._asdict())
    return configured(config, preset, settings)
