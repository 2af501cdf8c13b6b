from dataclasses import replace

import numpy as np
import pytest

from tests.analysis import scene

NAMES = ('=HYPERLINK("x")', "</script><img src=x onerror=alert(1)>", "_$\\frac{$ 風")


@pytest.fixture(scope="session")
def names():
    """Region names that a spreadsheet, a browser or matplotlib would take for code."""
    return NAMES


@pytest.fixture(scope="session")
def analysis(tmp_path_factory):
    """Two sources in three bands, with a dead channel, regions and standard deviations."""
    regions = tmp_path_factory.mktemp("private") / "parts.tsv"
    shapes = [
        "circle\t0.2\t0.1\t0.15",
        "rectangle\t-0.4\t-0.35\t-0.1\t-0.05",
        "circle\t-.3\t.3\t.1",
    ]
    regions.write_text("\n".join(map("\t".join, zip(NAMES, shapes, strict=True))), encoding="utf-8")
    samples = scene.pressure() + scene.pressure((-0.25, -0.2, 0.5), 74, seed=1) + scene.noise(50)
    samples[:, 6] = 0
    found = scene.run(samples, method="conventional", bands=(3150, 5000), regions=regions)
    spread = {"position_std": np.array([0.02, 0.01, 0.0]), "level_std_db": 0.3}
    return replace(
        found,
        sources=tuple(source._replace(**spread) for source in found.sources),
        checks=replace(found.checks, inputs=(str(regions.with_name('<b>"take".wav')),)),
    )


@pytest.fixture(scope="session")
def picture(tmp_path_factory):
    """A JPEG, stored on its side, whose upper left quarter is red when it is shown upright."""
    from PIL import Image

    pixels = np.full((300, 400, 3), 200, np.uint8)
    pixels[:150, :200] = 255, 0, 0
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret Camera"
    path = tmp_path_factory.mktemp("photo") / "photo.jpg"
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif)
    return path
