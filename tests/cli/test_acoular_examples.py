"""The commands of docs/from-acoular.md that redo Acoular's examples, beside Acoular itself."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from acjax.report.comparison import folder_name
from acjax.spectra.bands import band_weights, fractional_octave_bands

PAGE = (Path(__file__).parents[2] / "docs/from-acoular.md").read_text("utf-8").replace("\\\n", "")
TRAILING_EDGE = np.s_[6:9, 3:10]  # x from −0.3 to −0.2 m, y from −0.15 to 0.15 m
# What blocks of 128 samples lose there to the delays across the array. Only acjax makes it up.
BLOCK_LOSS_DB = 0.8


@pytest.fixture
def redo(acjax, data):
    """Runs the page's command for a folder, and gives each method's map."""

    def run(folder):
        for file in (data / "acoular-airfoil").iterdir():
            Path(file.name).symlink_to(file)
        airfoil = re.search(r'AIRFOIL="(.*)"', PAGE)[1]
        acjax(
            re.search(rf"acjax (locate \$AIRFOIL -o {folder} .*)", PAGE)[1].replace(
                "$AIRFOIL", airfoil
            )
        )
        assert Path(folder, "comparison.png").exists()
        labels = json.loads(Path(folder, "run.json").read_text())["methods"]
        return {
            each: np.load(Path(folder, folder_name(each), "maps.npz"))["maps"][0] for each in labels
        }

    return run


@pytest.fixture(scope="module")
def theirs(acoular_airfoil):
    """Gives Acoular's map of the 4 kHz band, from its own spectra of the recording."""
    peer, csm, frequencies, mics = acoular_airfoil
    ac = peer.acoular
    points = ac.RectGrid(x_min=-0.6, x_max=0, y_min=-0.3, y_max=0.3, z=-0.68, increment=0.05).pos.T
    air = ac.Environment(c=346.04)

    def band_map(kernel, per_octave=3, **options):
        (weights,) = band_weights(frequencies, fractional_octave_bands(4000, 4000, per_octave), 400)
        inputs = csm[weights > 0], frequencies[weights > 0], mics, points
        return (
            weights[weights > 0] @ peer.beamform(kernel, *inputs, environment=air, **options)
        ).reshape(13, 13)

    return band_map


def assert_alike(found, expected, name, db=0.4, correlation=0.99):
    """The command overlaps its blocks further, so its spectra scatter a little from Acoular's."""
    excess = 10 * np.log10(found[TRAILING_EDGE].sum() / expected[TRAILING_EDGE].sum())
    assert excess == pytest.approx(BLOCK_LOSS_DB, abs=db), name
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > correlation, name


def test_frequency_domain_methods(redo, theirs):
    maps, kept = redo("methods"), {"remove_diagonal": False}
    assert len(maps) == 12
    for name, found in maps.items():
        assert np.unravel_index(found.argmax(), found.shape)[0] == 7, name  # on the trailing edge
    for name, expected in {
        "conventional": theirs("conventional"),
        "eigenvalue": theirs("eigenvalue"),
        "clean-sc": theirs("clean_sc"),
        "functional:order=4": theirs("functional", gamma=4, **kept),
    }.items():
        assert_alike(maps[name], expected, name)
    # The rest differ on purpose, as docs/beamforming.md lists.
    assert_alike(maps["capon:loading=0"], theirs("capon", **kept), "capon", 2.5)
    assert_alike(maps["orthogonal:count=16"], theirs("orthogonal", n=16), "orthogonal", 1, 0.6)
    assert_alike(maps["clean-psf"], theirs("clean_psf"), "clean-psf", 1.5, 0.95)
    assert_alike(maps["damas:iterations=100"], theirs("damas"), "damas", 1, 0.95)


def test_covariance_matrix_fitting(redo, theirs):
    maps, least_squares = redo("cmf"), theirs("nnls", 1)
    assert len(maps) == 4
    for name, found in maps.items():
        assert_alike(found, least_squares, name)
    assert np.count_nonzero(maps["cmf:sparsity=0.01"]) < np.count_nonzero(maps["cmf:solver=nnls"])


def test_steering_vectors(redo, theirs):
    maps = redo("steering")
    assert len(maps) == 16
    for name, found in maps.items():
        method, steering, diagonal = re.split(r":\w+=", name)
        # Acoular's CLEAN-SC treats a diagonal that is kept as if it were removed, and reads high.
        differs = (method, diagonal) == ("clean-sc", "keep")
        options = {
            "steering": steering.replace("-", " "),
            "remove_diagonal": diagonal == "remove" or differs,
        }
        expected = theirs(method.replace("-", "_"), **options)
        assert_alike(found, expected, name, *((1, 0.95) if differs else ()))
