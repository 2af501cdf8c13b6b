"""The frequency sweep of Xu et al.: a DenseNet for each frequency, and Figs. 4, 5 and 6."""

from collections.abc import Iterable
from pathlib import Path

from ml_collections import ConfigDict

from acjax.papers import xu_scenes, xu_task
from acjax.papers.fixed_model import MODEL_FILE, FixedModel
from acjax.papers.noise_recipe import configured
from acjax.report.records import Record
from acjax.sweep import comparison, figures
from acjax.sweep.study import Study
from acjax.training.loop import read_metrics

SMOKE_FREQUENCIES = (800, 2000)


def xu_study(folder: Path, preset: str, settings: Iterable[str]) -> Study:
    """A study of Xu's task, with `KEY=VALUE` settings applied to a preset."""
    return Study(folder, configured(xu_task.preset(preset), preset, settings))


def model_name(frequency: float, count: Iterable[int]) -> str:
    """The subfolder of a model, as in 800Hz-6 or 2000Hz-1-25."""
    return f"{frequency:.10g}Hz-" + "-".join(map(str, dict.fromkeys(count)))


def trained(study: Study, frequency: float, count: Iterable[int]) -> FixedModel:
    """The study's model for this frequency and this range of the number of sources."""
    return study.model(model_name(frequency, count), frequency=float(frequency), count=tuple(count))


def first_map(model: FixedModel, config: ConfigDict, title: str) -> tuple:
    """A panel for `figures.maps`: the first fresh scene that `config` describes."""
    scene = comparison.fresh_scenes(config, 1)
    return title, comparison.densenet(model)(scene.csm)[0], scene.strength[0]


def sweep(study: Study, frequencies: Iterable[float], scenes: int) -> list[Record]:
    """Train and score what is not yet done, and write results.csv and the figures.

    Frequencies that an earlier call finished in this folder stay in the results.
    """
    count, rows, histories, panels = study.config.count, [], {}, []
    names = (file.parent.name for file in study.folder.glob(f"*Hz-*/{MODEL_FILE}"))
    done = {name: float(name.partition("Hz-")[0]) for name in names if name[0].isdigit()}
    earlier = [each for name, each in done.items() if name == model_name(each, count)]
    for frequency in sorted({*map(float, frequencies), *earlier}):
        name, model = model_name(frequency, count), trained(study, frequency, count)
        place = {
            "frequency_hz": frequency,
            "rrr": round(xu_scenes.resolution_ratio(model.setup), 4),
        }
        scores = comparison.compare(study, name, model.config, scenes, {"densenet": model})
        rows += [place | score for score in scores]
        histories[f"{frequency:g} Hz"] = read_metrics(study.folder / name)
        panels.append(first_map(model, model.config, f"{frequency:g} Hz"))
    empty = xu_task.empty_map_error(study.config)
    study.save_figure("fig4_learning", figures.learning_curves(histories, empty))
    study.save_figure("fig5_maps", figures.maps(panels, model.setup.grid))
    study.save_figure(
        "fig6_resolution", figures.error_curves(rows, "rrr", "Rayleigh resolution ratio")
    )
    study.save_table("results", rows)
    return rows
