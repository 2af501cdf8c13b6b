import numpy as np
import pytest

import acjax
from benchmarks.scenes import measured_csm, sunflower

MICS, FREQUENCIES = sunflower(24), np.array([1500.0, 3000.0, 6000.0])
POINTS = acjax.Grid((-0.5, 0.5), (-0.4, 0.4), 1.0, (15, 11)).points
INPUTS = measured_csm(MICS, FREQUENCIES), FREQUENCIES, MICS, POINTS


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("benchmarks.acoular_peer")


def assert_same_maps(found, expected, tolerance=1e-3):
    peak = expected.max(axis=1, keepdims=True)
    np.testing.assert_allclose(found / peak, expected / peak, atol=tolerance, rtol=0)


@pytest.mark.parametrize("remove_diagonal", [True, False])
@pytest.mark.parametrize("steering", ["classic", "inverse", "true level", "true location"])
def test_conventional(peer, steering, remove_diagonal):
    options = {"steering": steering, "remove_diagonal": remove_diagonal}
    expected = peer.beamform("conventional", *INPUTS, **options)
    assert_same_maps(acjax.conventional(*INPUTS, **options), expected, 2e-5)


@pytest.mark.parametrize("iterations", [1, 7, 100])
def test_damas(peer, iterations):
    options = {"iterations": iterations, "remove_diagonal": False}
    assert_same_maps(acjax.damas(*INPUTS, **options), peer.beamform("damas", *INPUTS, **options))


@pytest.mark.parametrize(
    "options", [{"iterations": 3}, {"iterations": 50, "steering": "classic"}, {"iterations": 500}]
)
def test_clean_sc(peer, options):
    expected = peer.beamform("clean_sc", *INPUTS, **options)
    assert_same_maps(acjax.clean_sc(*INPUTS, **options), expected)


def test_conventional_in_uniform_flow(peer):
    """Classic steering uses delays alone. Acoular's amplitudes are not the convected monopole's."""
    air = peer.acoular.UniformFlowEnvironment(c=343.0, ma=0.2)
    expected = peer.beamform("conventional", *INPUTS, steering="classic", environment=air)
    found = acjax.conventional(*INPUTS, steering="classic", flow=acjax.Flow((0.2, 0, 0)))
    assert_same_maps(found, expected, 2e-5)
