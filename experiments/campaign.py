"""Run the example of docs/campaigns.md, and copy its pictures to docs/images.

python -m experiments.campaign
"""

import contextlib
import re
import shlex
import tempfile
from pathlib import Path

from PIL import Image

from acjax.cli import main as acjax

DOCS = Path(__file__).resolve().parents[1] / "docs"


def run_example() -> None:
    """Follow the page in the working folder."""
    page = (DOCS / "campaigns.md").read_text(encoding="utf-8")
    tables = iter(("runs.csv", "edge.csv"))
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "csv":
            Path(next(tables)).write_text(block)
        else:
            with contextlib.suppress(SystemExit):
                acjax(shlex.split(block.replace("\\\n", ""))[1:])


def main() -> None:
    """Write both pictures, with a palette to keep them small."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_example()
        for made, name in ("spectra-trailing edge", "spectra"), ("power-law", "power-law"):
            with Image.open(f"sweep/{made}.png") as image:
                small = image.convert("RGB").resize((800, 420), Image.Resampling.LANCZOS)
            small.quantize(64).save(DOCS / f"images/campaign-{name}.png", optimize=True)


if __name__ == "__main__":
    main()
