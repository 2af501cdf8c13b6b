"""The pages on the command say what it does."""

import re
from pathlib import Path

import pytest

from acjax.cli import check, locate
from acjax.outcome import FLAGS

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
            assert [line for line in block.splitlines() if not shows(printed, line)] == []
        elif language == "csv":
            Path("parts.csv").write_text(block)
        else:
            exec(block, {})
    assert table("from-python/sources.csv") == table("results/sources.csv") != []
    assert Path("spectra.png").exists() and Path("checked/array.png").exists()


def test_the_reference_has_every_option_and_flag():
    page = (DOCS / "command.md").read_text(encoding="utf-8")
    options = {name for module in (check, locate) for p in module.command.params for name in p.opts}
    assert set(re.findall(r"`(--?[a-z-]+)", page)) == options - {"inputs"}
    assert all(f"| `{flag}` |" in page for flag in FLAGS)
