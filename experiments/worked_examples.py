"""Runs a page's worked example, and keeps its picture: python -m experiments.worked_examples."""

import contextlib
import re
import shlex
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner
from PIL import Image

from acjax.cli import main as acjax

DOCS = Path(__file__).parents[1] / "docs"
# The picture that each page's example leaves in the working folder.
PICTURES = {
    "calibration": "calibrated/calibration.png",
    "listening": "voices.png",
    "events": "events.png",
}


def run_page(name: str, namespace: dict[str, object]) -> list[tuple[str, str]]:
    """Runs the page's code here. Returns each output that it shows, beside what was printed."""
    page, printed, shown = (DOCS / f"{name}.md").read_text("utf-8"), "", []
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, namespace)
        elif language == "sh":
            words = shlex.split(block.replace("\\\n", ""))[1:]
            globbed = [sorted(map(str, Path().glob(w))) if "*" in w else [w] for w in words]
            result = CliRunner().invoke(acjax, [word for each in globbed for word in each])
            if result.exit_code:
                raise RuntimeError(result.output) from result.exception
            printed = result.stdout
        elif language == "text":
            shown.append((block, printed))
    return shown


@click.command(help=__doc__)
@click.argument("pages", nargs=-1, type=click.Choice(list(PICTURES)))
def main(pages: tuple[str, ...]) -> None:
    for name in pages or PICTURES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for _, printed in run_page(name, {}):
                click.echo(printed)
            with Image.open(PICTURES[name]) as picture:
                picture.convert("RGB").quantize(128).save(DOCS / "images" / f"{name}.png")


if __name__ == "__main__":
    main()
