"""Pictures of the frame, the demo and the gallery: python -m experiments.manual_pictures."""

import contextlib
import re
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.testing import CliRunner
from matplotlib.figure import Figure
from PIL import Image

from acjax import geometry
from acjax.cli import main as acjax

DOCS = Path(__file__).parents[1] / "docs"
# The gallery's examples that no other page has, and the folder of each one's results.
EXAMPLES = {"machine": "machine", "usb-array": "directions"}
ARROW = {"arrowstyle": "<-"}


def _seen(points: Any) -> np.ndarray:
    """An oblique view of a right-handed frame: y up, z to the right, and x away from the viewer."""
    return (np.asarray(points, float) @ [[0.42, 0.3], [0, 1], [1.25, 0]]).T


def _arc(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    between = np.linspace(start / np.linalg.norm(start), end / np.linalg.norm(end), 30)
    return radius * between / np.linalg.norm(between, axis=1, keepdims=True)


def frame() -> Figure:
    """A region before an array, and the angles of a source."""
    figure = Figure((9, 3.6), layout="constrained")
    region, angles = figure.subplots(1, 2)
    origin = np.zeros(3)
    for axes, title in ((region, "A region"), (angles, "A direction")):
        axes.set(aspect=1, title=title, xlim=(-0.4, 1.85), ylim=(-0.72, 0.85))
        axes.axis("off")
        axes.plot(*_seen(geometry.vogel_spiral(40, 0.35)), ".", color="0.6")
        axes.text(*_seen([0, -0.5, 0]), "array", ha="center", color="0.4")
        for name, tip in zip("xyz", np.diag([1.0, 0.7, 1.35]), strict=True):
            axes.annotate(name, (0, 0), _seen(tip), arrowprops=ARROW, ha="center", va="center")
    corners = [(x, y, 1) for x, y in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))]
    region.fill(*_seen(corners), alpha=0.2)
    region.plot(*_seen([origin, (0, 0, 1)]), "o-", color="C0", lw=2, ms=4)
    region.plot(*_seen((0.35, 0.3, 1)), "*", color="C3", ms=12)
    region.text(0.62, -0.12, "--distance Z", ha="center", color="C0")
    region.text(*_seen(corners[0]), "X0, Y0 ", ha="right", color="C0")
    region.text(*_seen(corners[2]), " X1, Y1", color="C0")
    region.text(1.3, -0.62, "--area", color="C0")

    source, foot = np.array([0.5, 0.55, 0.95]), np.array([0.5, 0.55, 0])
    angles.plot(*_seen([origin, foot, source]), ":", color="0.4")
    angles.plot(*_seen([origin, source]), color="C3")
    angles.plot(*_seen(source), "*", color="C3", ms=12)
    angles.plot(*_seen(_arc(np.eye(3)[0], foot, 0.62)), color="C0", lw=2)
    angles.plot(*_seen(_arc(foot, source, 0.72)), color="C2", lw=2)
    angles.annotate(
        "azimuth", (0.24, 0.4), (-0.4, 0.52), color="C0", arrowprops={"arrowstyle": "-"}
    )
    angles.text(0.7, 0.57, "elevation", color="C2")
    return figure


def _keep(picture: Path, name: str) -> None:
    with Image.open(picture) as image:
        small = image.convert("RGB")
        small.thumbnail((900, 500))
        small.quantize(128).save(DOCS / "images" / f"{name}.png", optimize=True)


def examples() -> list[tuple[list[str], str]]:
    """The commands of each of `EXAMPLES`, and the output that the gallery shows for it."""
    page = (DOCS / "gallery.md").read_text("utf-8").replace("\\\n", "")
    found = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", page)
    return [([line.removeprefix("acjax ") for line in sh.splitlines()], out) for sh, out in found]


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        frame().savefig("frame.png", dpi=100)
        _keep(Path("frame.png"), "frame")
        jobs = {"demo": (["demo -o demo"], "demo")}
        for (name, results), (commands, _) in zip(EXAMPLES.items(), examples(), strict=True):
            jobs[name] = commands, results
        for name, (commands, results) in jobs.items():
            for command in commands:
                click.echo(CliRunner().invoke(acjax, command, catch_exceptions=False).output)
            _keep(Path(results, "map.png"), name)


if __name__ == "__main__":
    main()
