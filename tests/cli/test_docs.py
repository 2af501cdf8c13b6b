"""The pages on the command say what it does."""

import re
from pathlib import Path

import numpy as np
import pytest

from acjax.cli import check, locate
from acjax.outcome import FLAGS
from experiments import manual_pictures

DOCS = Path(__file__).parents[2] / "docs"
NUMBER = re.compile(r"-?\d+\.\d+")


def shows(printed, line):
    """Whether `line` was printed, to within two units of each figure's last digit."""
    figures = NUMBER.findall(line)
    expected = [pytest.approx(float(n), abs=2.1 * 10 ** -len(n.split(".")[1])) for n in figures]
    return any(
        NUMBER.sub("#", other).split() == NUMBER.sub("#", line).split()
        and list(map(float, NUMBER.findall(other))) == expected
        for other in printed.splitlines()
    )


def test_the_tutorial_runs_and_prints_what_it_shows(acjax, table):
    page = (DOCS / "tutorial.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            printed = acjax(block.replace("\\\n", "").removeprefix("acjax ")).stdout
        elif language == "text":
            assert [line for line in block.splitlines() if not shows(printed, line)] == [], printed
        elif language == "csv":
            Path("parts.csv").write_text(block)
        else:
            exec(block, {})
    assert table("from-python/sources.csv") == table("results/sources.csv") != []
    assert Path("spectra.png").exists() and Path("checked/array.png").exists()


@pytest.mark.parametrize("index", [0, 1], ids=list(manual_pictures.EXAMPLES))
def test_the_gallery_finds_the_simulated_sources_and_prints_what_it_shows(index, acjax, table):
    (simulate, search), shown = manual_pictures.examples()[index]
    acjax(simulate)
    printed = acjax(search).stdout
    assert [line for line in shown.splitlines() if not shows(printed, line)] == [], printed
    truth = table(f"{simulate.split()[-1]}/truth.csv")
    for true, found in zip(truth, table(f"{search.split()[-1]}/overall.csv"), strict=True):
        x, y, z = (float(true[name]) for name in ("x_m", "y_m", "z_m"))
        angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        listed = [float(found["azimuth_deg"]), float(found["elevation_deg"])]
        assert listed == pytest.approx(angles, abs=1)


@pytest.mark.parametrize(
    ("page", "count"),
    [("campaigns", 1), ("moving-sources", 2), ("listening", 1), ("calibration", 1)],
)
def test_the_gallery_quotes_the_commands_that_other_pages_run(page, count):
    sections = (DOCS / "gallery.md").read_text("utf-8").split("\n## ")
    quoting = [text for text in sections if f"]({page}.md" in text]
    assert len(quoting) == count
    for text in quoting:
        (command,) = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        assert command in (DOCS / f"{page}.md").read_text("utf-8")


def test_the_reference_has_every_option_and_flag():
    page = (DOCS / "command.md").read_text(encoding="utf-8")
    options = {name for module in (check, locate) for p in module.command.params for name in p.opts}
    assert set(re.findall(r"`(--?[a-z-]+)", page)) == options - {"inputs"}
    assert all(f"| `{flag}` |" in page for flag in FLAGS)
