"""What may change between calls without anything being traced and compiled again."""

import jax
import numpy as np
import pytest

import acjax
from tests.analysis import scene

GRID = acjax.Grid(*scene.AREA, 0.5, (21, 21))


def csm(frequency, mics):
    return scene.exact_csm(frequencies=[frequency], mics=mics)[0] + 1e-5 * np.eye(len(mics))


@pytest.mark.parametrize("function", [acjax.locate, acjax.source_map])
def test_another_frequency_geometry_and_batch(function, compiled):
    function(csm(4000, scene.MICS), 4000, scene.MICS, GRID)
    ring = np.asarray(acjax.geometry.ring(16), float) / 7
    compiled.clear()
    for frequency, mics in [(2500, scene.MICS), (6000, scene.MICS), (4000, ring)]:
        function(np.stack(3 * [csm(frequency, mics)]), frequency, mics, GRID, speed_of_sound=343.2)
    assert not compiled
    jax.jit(lambda x: x)(0)
    assert compiled


@pytest.mark.parametrize("method", ["auto", "network"])
@pytest.mark.parametrize("function", [acjax.locate, acjax.source_map])
def test_every_size_of_working_grid(function, method, compiled):
    function(csm(4000, scene.MICS), 4000, scene.MICS, GRID, method=method)
    compiled.clear()
    for frequency in np.geomspace(1000, 80_000, 8):
        function(csm(frequency, scene.MICS), frequency, scene.MICS, GRID, method=method)
    assert not compiled


def test_a_band_of_any_number_of_bins(compiled):
    def locate(frequencies):
        csms = np.stack([csm(each, scene.MICS) for each in frequencies])
        found = acjax.locate_band(csms, frequencies, scene.MICS, GRID).sources
        np.testing.assert_allclose(found.position[found.valid], [scene.SOURCE], atol=1e-4)
        assert found.power[0] == pytest.approx(1e-3 * len(frequencies), rel=0.01)

    locate([3000, 3100])
    compiled.clear()
    locate(np.linspace(3500, 4500, 40))
    assert not compiled


@pytest.mark.parametrize("method", ["auto", "clean-sc"])
def test_a_job_with_other_bands_another_geometry_and_another_length(method, compiled):
    same = {"method": method, "block_size": 512, "spacing": 0.025}
    samples = scene.pressure() + scene.noise(50)
    scene.run(samples, **same)
    compiled.clear()
    for length, bands, scale in [
        (50_000, (2500, 5000), 1),
        (7000, (3150, 3150), 1.001),
        (20_000, (16_000, 20_000), 1),
    ]:
        assert scene.run(samples[:length], bands=bands, array=scale * scene.MICS, **same).sources
    assert not compiled
