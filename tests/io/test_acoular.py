import warnings
from pathlib import Path

import numpy as np
import pytest

import acjax
from acjax import io
from acjax.errors import InputError
from acjax.results import Spectra

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "We detected that Numpy is already loaded")
    import acoular
    from acoular.aiaa import CsmAIAABenchmark, MicAIAABenchmark

FREQUENCIES = np.array([1000.0, 2000.0, 4000.0])


def test_geometry_goes_out_and_comes_in_without_invalid_channels(mics):
    geometry = io.mics_to_acoular(mics)
    np.testing.assert_array_equal(geometry.pos, mics.T)
    geometry.invalid_channels = [1, 7]
    np.testing.assert_array_equal(io.mics_from_acoular(geometry), np.delete(mics, [1, 7], axis=0))


@pytest.mark.parametrize(
    ("y", "z", "shape", "kind"),
    [
        ((-0.3, 0.3), 0.68, (13, 13), "RectGrid"),
        ((0.1, 0.1), 0.68, (7, 1), "RectGrid"),
        ((-0.3, 0.3), -0.5, (13, 4), "RectGrid3D"),
        ((-0.3, 0.3), (0.4, 0.9), (5, 4, 3), "RectGrid3D"),
    ],
)
def test_grids_keep_their_points_and_their_order(y, z, shape, kind):
    grid = acjax.Grid(x=(-0.6, 0.0), y=y, z=z, shape=shape)
    theirs = io.grid_to_acoular(grid)
    assert type(theirs).__name__ == kind
    np.testing.assert_allclose(theirs.pos.T, grid.points, atol=1e-12)
    back = io.grid_from_acoular(theirs)
    assert back.shape == shape
    np.testing.assert_allclose(back.points, grid.points, atol=1e-12)


def test_an_irregular_grid_is_refused():
    grid = acoular.ImportGrid(pos=np.array([[0, 0.1, 0.5], [0, 0, 0], [1, 1, 1]]))
    with pytest.raises(InputError, match=r"grid\.pos\.T"):
        io.grid_from_acoular(grid)


def test_spectra_go_out_and_come_in(csm):
    theirs = io.spectra_to_acoular(Spectra(csm, FREQUENCIES, 20))
    np.testing.assert_array_equal(theirs.csm, csm)
    back = io.spectra_from_acoular(theirs)
    np.testing.assert_array_equal(back.csm, csm)
    np.testing.assert_array_equal(back.frequencies, FREQUENCIES)


def test_acoulars_own_spectra_have_our_sign_and_scale():
    phase = 2 * np.pi * 3000 * np.arange(1280) / 48_000
    samples = np.sqrt(2) * np.cos(phase[:, None] - [0, 0.5])  # 1 Pa, later at the second microphone
    source = acoular.TimeSamples(data=samples, sample_freq=48_000)

    spectra = io.spectra_from_acoular(
        acoular.PowerSpectra(source=source, block_size=128, cached=False)
    )

    assert (spectra.frequencies[8], spectra.snapshots) == (3000, 10)
    pressures = np.exp([0, -0.5j])
    np.testing.assert_allclose(spectra.csm[8], np.outer(pressures, pressures.conj()), atol=1e-6)


def test_acoular_reads_an_exported_csm(tmp_path, csm, mics):
    io.write_array_benchmark(tmp_path / "a.h5", Spectra(csm, FREQUENCIES, 20), mics)

    theirs = CsmAIAABenchmark(file=tmp_path / "a.h5")
    try:
        np.testing.assert_array_equal(theirs.csm, csm)
        np.testing.assert_array_equal(theirs.fftfreq(), FREQUENCIES)
        np.testing.assert_array_equal(io.spectra_from_acoular(theirs).csm, csm)
        assert theirs.num_channels == 16
    finally:
        theirs._h5f.close()
    np.testing.assert_array_equal(MicAIAABenchmark(file=tmp_path / "a.h5").pos, mics.T)


def test_every_xml_file_reads_as_in_acoular(data):
    paths = sorted(data.glob("*/*.xml"))
    assert len(paths) >= 20
    for path in paths:
        if "calib" in path.name:
            np.testing.assert_array_equal(io.read_calibration(path), acoular.Calib(file=path).data)
        else:
            np.testing.assert_array_equal(
                io.read_geometry(path).mics.T, acoular.MicGeom(file=path).pos
            )


def test_the_manuals_script_finds_the_source_in_acoulars_objects(mics):
    manual = (Path(__file__).parents[2] / "docs" / "from-acoular.md").read_text("utf-8")
    source = np.array([0.2, 0.1, 0.5])
    r = np.linalg.norm(source - mics, axis=1)
    p = np.linalg.norm(source) / r * np.exp(-2j * np.pi * 4000 * r / 343)  # 1 Pa at the centre
    names = {
        "power_spectra": acoular.PowerSpectraImport(
            csm=np.outer(p, p.conj())[None], frequencies=4e3
        ),
        "mic_geom": acoular.MicGeom(pos_total=mics.T),
        "rect_grid": acoular.RectGrid(x_min=-0.3, x_max=0.3, y_min=0, y_max=0.3, z=0.5),
    }

    exec(manual.split("```python")[1].split("```")[0], names)

    assert names["levels"][5, 1] == names["levels"].max() == pytest.approx(93.98, abs=0.1)
