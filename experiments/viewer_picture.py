"""Take docs/images/viewer.png: python -m experiments.viewer_picture FOLDER.

FOLDER holds Acoular's example of an airfoil in an open jet: example_data.h5, example_calib.xml and
array_56.xml.
"""

import io
import tempfile
from pathlib import Path

import click
from PIL import Image

from benchmarks.viewer import viewer

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "viewer.png"
CREDIT = "An airfoil in an open jet. Data: Acoular Development Team, BSD-3-Clause."
_REGIONS = "trailing edge,rectangle,-0.3,-0.2,-0.2,0.2"  # that of Acoular's example
_OPTIONS = "--exclude 2,8 --speed-of-sound 346.04 --distance 0.68 --area -0.65:0.05,-0.22:0.22"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (regions := Path(scratch, "regions.csv")).write_text(_REGIONS)
        files = {
            "--array": folder / "array_56.xml",
            "--calibration": folder / "example_calib.xml",
            "--regions": regions,
        }
        arguments = [*_OPTIONS.split(), *(word for option in files.items() for word in option)]
        arguments += ["--bands", "3150:8000", "--start", "0.05", "--stop", "0.45"]
        with viewer(folder / "example_data.h5", *arguments, width=1320) as (page, _):
            page.wait_for_selector("main[aria-busy=false]:not(.stale)")
            page.locator("h1").evaluate(
                "(h1, text) => h1.append(el('span', { class: 'caption' }, ` ${text}`))", CREDIT
            )
            page.wait_for_timeout(1000)
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    shot.quantize(160, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
    click.echo(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
