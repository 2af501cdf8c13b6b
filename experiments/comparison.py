"""Xu et al., Fig. 9, and the same comparison with noise, off-grid sources and unequal strengths."""

from pathlib import Path

import click

from acjax.cli import study_options
from acjax.papers.fixed_model import FixedModel
from acjax.papers.task_config import sound_of
from acjax.papers.xu_scenes import RANDOM_COUNT, mae
from acjax.sweep import comparison, figures
from acjax.sweep.frequencies import model_name, trained, xu_study
from acjax.training import override

CONDITIONS = {
    "ideal": [],
    "40dB-snr": ["snr_db=40"],
    "20dB-snr": ["snr_db=20"],
    "off-grid": ["off_grid=True"],
    "unequal": ["range_db=10"],
    "all-three": ["snr_db=20", "off_grid=True", "range_db=10"],
}
# The paper's network never meets these conditions, so a second one is trained on them.
HARDENED = {
    "snr_db": 20.0,
    "snr_spread_db": 40.0,
    "off_grid": True,
    "range_db": 10.0,
    "whitening_db": 30.0,  # weaker directions hold only noise
}


def panels(model: FixedModel, settings: list[str]) -> list[tuple]:
    """One row of Fig. 9. As in the paper, the classical maps are relative to their peak."""
    scene = comparison.fresh_scenes(override(model.config, settings), 1)
    rivals, maps = comparison.rivals(model.setup, sound_of(model.config)), {}
    for name in ("conventional", "clean-sc", "damas"):
        tries = (method(scene.csm)[0] for method in rivals[name])
        found = min(tries, key=lambda each: float(mae(each, scene.strength[0])))
        maps[f"{name} re its peak"] = found / found.max()
    maps["densenet"] = comparison.densenet(model)(scene.csm)[0]
    hertz = f"{model.setup.frequency:g} Hz"
    return [(f"{name}, {hertz}", found, scene.strength[0]) for name, found in maps.items()]


@click.command(help=__doc__, cls=study_options.Experiment)
@study_options.study(default_preset="cpu")
@study_options.scenes
def main(preset: str, settings: tuple[str, ...], output: Path, scenes: int | None) -> None:
    study_options.start_jax()
    study, size = xu_study(output, preset, settings), scenes or comparison.TEST_SCENES[preset]
    rows, maps, count = [], [], [f"count={study.config.count}"]
    for frequency in (800.0, 2000.0):
        name, model = model_name(frequency, RANDOM_COUNT), trained(study, frequency, RANDOM_COUNT)
        hardened = study.model(
            f"{name}-hardened", frequency=frequency, count=RANDOM_COUNT, **HARDENED
        )
        models = {"densenet": model, "densenet, hardened": hardened}
        for condition, changes in CONDITIONS.items():
            config = override(model.config, count + changes)
            scores = comparison.compare(study, f"{name}-{condition}", config, size, models)
            rows += [{"frequency_hz": frequency, "condition": condition} | row for row in scores]
        maps += panels(model, count)
    study.save_figure("fig9_comparison", figures.maps(maps, model.setup.grid))
    study.save_table("comparison", rows)


if __name__ == "__main__":
    main()
