"""The pictures of docs/moving-sources.md: python -m experiments.moving_examples."""

import contextlib
import re
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

import acjax
from acjax.cli import main

DOCS = Path(__file__).parents[1] / "docs"
COMMON = acjax.Settings(array="vogel64", calibration=1.0, method="delay-and-sum")
CAR = replace(COMMON, distance=6, area=((-2, 2), (-1, 1)), bands=(3150, 3150), spacing=0.06)
FAN = replace(COMMON, distance=1, area=((-0.45, 0.45),) * 2, bands=(2500, 2500), spacing=0.015)


def write_recordings() -> None:
    """Runs the blocks of the page that make its inputs, in the working folder."""
    page = (DOCS / "moving-sources.md").read_text(encoding="utf-8")
    for language, name, block in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", page, re.DOTALL):
        if name:
            Path(name).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {})
        for command in re.findall(r"^acjax (simulate .*)", block.replace("\\\n", ""), re.MULTILINE):
            with contextlib.suppress(SystemExit):
                main(shlex.split(command))


def draw(
    name: str, recording: str, fixed: acjax.Settings, moving: acjax.Settings, height: float
) -> None:
    """The two maps side by side; the default method marks the sources on the second."""
    figure = Figure((8, height), layout="constrained")
    fitted = acjax.analyse(recording, replace(moving, method="auto")).sources
    for axes, title, settings, sources in zip(
        figure.subplots(1, 2),
        ("Fixed focus", "Moving focus"),
        (fixed, moving),
        ((), fitted),
        strict=True,
    ):
        analysis = replace(
            acjax.analyse(recording, replace(settings, reference_distance=1)), sources=sources
        )
        image = acjax.plot.source_map(axes, analysis, dynamic_range_db=15)
        figure.colorbar(image, ax=axes, label=analysis.level_unit, shrink=0.8)
        axes.set_title(title)
    figure.savefig(DOCS / "images" / name, dpi=90)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_recordings()
        draw(
            "pass-by.png",
            "pass-by/scene1.wav",
            CAR,
            replace(CAR, distance=0, trajectory="car.csv"),
            2.0,
        )
        draw("fan.png", "fan.wav", FAN, replace(FAN, rpm=1500), 3.3)
