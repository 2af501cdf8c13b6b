import re
import subprocess
import sys
from pathlib import Path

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
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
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


def test_the_examples_of_the_reference_run(capsys):
    namespace = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL
    ):
        exec(code, namespace)
    assert "x = +0.200 m, y = +0.100 m" in capsys.readouterr().out
