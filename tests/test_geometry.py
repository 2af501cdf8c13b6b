from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
import pytest

from acjax import Grid, InputError, Settings, check, geometry, io


def test_vogel_spiral_follows_its_equation():
    m = np.arange(1, 65)
    expected = 0.5 * np.sqrt(m / 64) * np.exp(1j * np.pi * m * (1 + np.sqrt(5)))
    x, y, z = np.asarray(geometry.vogel_spiral()).T
    np.testing.assert_allclose(x + 1j * y, expected, atol=3e-5)  # float32 angles of up to 100 turns
    assert not z.any()


def test_logarithmic_spiral_has_the_aperture_asked_for_and_grows_by_a_fixed_ratio():
    mics = np.asarray(jax.jit(lambda d: geometry.log_spiral(40, d))(2.0))
    radius = np.linalg.norm(mics, axis=1)
    assert np.linalg.norm(mics[:, None] - mics, axis=-1).max() == pytest.approx(2.0, rel=1e-5)
    np.testing.assert_allclose(radius[1:] / radius[:-1], 0.06 ** (-1 / 39), rtol=1e-5)


def test_ring_and_rectangle():
    np.testing.assert_allclose(
        geometry.ring(4, 2.0)[:, :2], [[2, 0], [0, 2], [-2, 0], [0, -2]], atol=1e-6
    )
    np.testing.assert_allclose(
        geometry.rectangle(2, 2, 1.0)[:, :2], [[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]]
    )


def test_random_arrays_fill_their_cylinder_evenly():
    keys = jax.random.split(jax.random.key(0), 50)
    mics = np.asarray(jax.vmap(lambda key: geometry.random_disc(key, 100, 2.0, depth=0.4))(keys))
    assert np.mean(np.hypot(mics[..., 0], mics[..., 1]) < 1) == pytest.approx(0.25, abs=0.02)
    assert 0.19 < abs(mics[..., 2]).max() <= 0.2


@pytest.mark.skipif(not find_spec("acoular"), reason="Acoular is not installed")
def test_the_uma16_is_acoulars_as_seen_from_its_front():
    file = Path(find_spec("acoular").origin).with_name("xml") / "minidsp_uma-16_mirrored.xml"
    np.testing.assert_allclose(geometry.preset("uma16"), io.read_geometry(file).mics, atol=1e-7)


def test_the_respeakers_have_their_makers_figures():
    x, y, _ = np.asarray(geometry.preset("respeaker4")).T
    turned = (x + 1j * y) * np.exp(0.75j * np.pi)
    np.testing.assert_allclose(turned, [-0.032, -0.032j, 0.032, 0.032j], atol=1e-7)
    corners = 0.033 * np.array([(1, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0)])
    np.testing.assert_allclose(geometry.preset("respeaker-xvf3800"), corners, atol=1e-7)
    half = np.array([(-0.0232, 0.0401, 0), (-0.0463, 0, 0), (-0.0232, -0.0401, 0)])
    # The figures are rounded to 0.1 mm.
    np.testing.assert_allclose(geometry.preset("respeaker6"), np.r_[half, -half], atol=6e-5)


def test_a_respeakers_six_channels_lead_to_its_raw_microphones():
    take = io.from_samples(np.random.default_rng(0).normal(size=(8000, 6)), 16_000)
    with pytest.raises(InputError, match="--channel-map 2-5"):
        check(take, Settings(array="respeaker4"))


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(InputError, match="vogel64"):
        geometry.preset("vogel")


def test_grid_includes_both_ends_and_x_varies_slowest():
    grid = Grid(x=(0, 1), y=(2, 4), z=5, shape=(2, 3))
    assert grid.points.tolist() == [[x, y, 5] for x in (0, 1) for y in (2, 3, 4)]
    assert grid.spacing == (1, 1)


def test_a_range_of_z_gives_the_middle_plane_or_a_volume():
    assert set(Grid((0, 1), (0, 1), (1, 3), (2, 2)).points[:, 2]) == {2}
    assert set(Grid((0, 1), (0, 1), (1, 3), (2, 2, 3)).points[:, 2]) == {1, 2, 3}


@pytest.mark.parametrize(("spacing", "shape"), [(0.1, (7, 11)), (0.25, (4, 5)), (5, (2, 2))])
def test_a_spacing_is_never_exceeded(spacing, shape):
    assert Grid.from_spacing((-0.3, 0.3), (0, 1), 1, spacing).shape == shape


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": (1, 0)}, "lower first"),
        ({"z": np.nan}, "finite"),
        ({"shape": (1, 5)}, "at least two"),
        ({"shape": (2.5, 5)}, "integers"),
        ({"shape": (10**5, 10**5)}, "limit"),
    ],
)
def test_bad_grids_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Grid(**{"x": (0, 1), "y": (0, 1), "z": 1, "shape": (5, 5), **change})
