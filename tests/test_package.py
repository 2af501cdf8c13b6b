import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import acjax

ROOT = Path(__file__).parents[1]


def test_importing_acjax_loads_no_large_library():
    code = "import sys, acjax; print({'jax', 'flax', 'matplotlib', 'h5py'} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout == "set()\n"


def test_every_public_name_loads_and_is_in_the_reference():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for name in acjax.__all__:
        assert getattr(acjax, name) is not None
        assert re.search(rf"\b{name}\b", page), name


def test_links_between_the_pages_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8").partition("## Documentation")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"/{page.name})" not in readme] == []


def test_the_map_of_the_code_has_the_layers_that_are_enforced():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    rows = page.partition("| In `acjax/`")[2].partition("\n\n")[0].splitlines()[2:]
    shown = [re.findall(r"`(\w+)", row.split("|")[1]) for row in rows]
    assert shown == [re.findall(r"\w+", layer) for layer in layers if layer != "__main__"]


@pytest.mark.parametrize(
    ("page", "printed"),
    [("api.md", "x = +0.200 m, y = +0.100 m"), ("real-time.md", "source 1 at +0.20 m, +0.10 m")],
)
def test_the_examples_run(page, printed, capsys):
    namespace = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    ):
        exec(code, namespace)
    assert printed in capsys.readouterr().out
