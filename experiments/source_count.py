"""Xu et al., Figs. 7 and 8: models for a fixed number of sources, and one for any number."""

from pathlib import Path

import click

from acjax.cli import study_options
from acjax.papers.xu_scenes import RANDOM_COUNT
from acjax.sweep import comparison, figures
from acjax.sweep.frequencies import first_map, trained, xu_study
from acjax.training import override

MAP_COUNTS = (1, 6, 15, 25)
COUNTS = {"smoke": (6,), "cpu": MAP_COUNTS, "paper": tuple(range(1, 26))}


@click.command(help=__doc__, cls=study_options.Experiment)
@study_options.study(default_preset="cpu")
@study_options.scenes
def main(preset: str, settings: tuple[str, ...], output: Path, scenes: int | None) -> None:
    study_options.start_jax()
    study, size = xu_study(output, preset, settings), scenes or comparison.TEST_SCENES[preset]
    any_count, rows = trained(study, 800, RANDOM_COUNT), []
    for count in COUNTS[preset]:
        fixed = trained(study, 800, (count, count))
        models = {"densenet, fixed count": fixed, "densenet, random count": any_count}
        scores = comparison.compare(study, f"count-{count}", fixed.config, size, models)
        rows += [{"frequency_hz": 800.0, "sources": count} | score for score in scores]
    study.save_figure("fig7_count", figures.error_curves(rows, "sources", "Number of sources"))
    study.save_table("source_count", rows)

    model = trained(study, 2000, RANDOM_COUNT)
    panels = [
        first_map(model, override(model.config, [f"count={count, count}"]), f"{count} at 2 kHz")
        for count in MAP_COUNTS
    ]
    study.save_figure("fig8_maps", figures.maps(panels, model.setup.grid))


if __name__ == "__main__":
    main()
