"""Searches of directions."""

import jax
import numpy as np
import pytest

import acjax
from tests.analysis import scene
from tests.spaces.scenes import (
    LEVEL,
    LINE,
    METHODS,
    RING,
    SPHERE,
    SPIRAL,
    degrees_between,
    measured,
    run,
    tolerances,
    unit,
)


def assert_directions(analysis, directions, degrees, db):
    assert len(analysis.sources) == len(directions)
    for found, direction, level in zip(
        analysis.sources, directions, [LEVEL, LEVEL - 4], strict=False
    ):
        assert degrees_between(analysis.direction_deg(found), direction) < degrees
        assert analysis.level_db(found.power) == pytest.approx(level, abs=db)
        assert found.flags == ()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("directions", [[(179.5, 10), (-40, -90)], [(20, 88.5), (-180, -20)]])
def test_a_sphere_has_no_seam_at_180_degrees_or_at_the_poles(method, directions):
    analysis = run(SPHERE, [500 * unit(*each) for each in directions], 2000, method=method)
    assert_directions(analysis, directions, *tolerances(method, 0.3, 5))


@pytest.mark.parametrize("method", METHODS)
def test_a_flat_array_searches_its_front_and_says_so(method):
    directions = [(0, 90), (130, 35)]
    analysis = run(SPIRAL / 2, [500 * unit(*each) for each in directions], 3150, method=method)
    assert analysis.grid.bounds[:2].tolist() == [[-180, 180], [0, 90]]
    assert "only the side towards +z" in analysis.checks.notes[0]
    assert_directions(analysis, directions, *tolerances(method, 0.3, 4))


@pytest.mark.parametrize("distance", [0.4, 1.0, 5.0])
def test_a_near_source_is_one_direction_since_no_distance_is_assumed(distance):
    analysis = run(SPIRAL, [distance * unit(40, 60)], 4000, method="auto")
    assert_directions(analysis, [(40, 60)], 0.2, 0.1)


def test_a_source_near_a_flat_arrays_horizon_is_not_lost_to_its_other_side():
    places = [500 * unit(-163, 21), 500 * unit(-81, 6.5)]
    for centre in (1000, 1250, 1600, 2000):
        analysis = run(scene.MICS, places, centre, method="auto")
        assert_directions(analysis, [(-163, 21), (-81, 6.5)], 4, 0.2)


def test_a_flat_arrays_horizon_is_no_edge():
    analysis = run(scene.MICS, [500 * unit(70, 0)], 2500, method="clean-sc")
    assert_directions(analysis, [(70, 0)], 10, 0.5)


def test_directions_are_seen_from_the_centroid_of_an_upright_array():
    mics = SPIRAL[:, [0, 2, 1]] / 2 + [3, -2, 1.5]
    analysis = run(mics, [mics.mean(axis=0) + 4 * unit(60, -15)], 3150, method="auto")
    assert analysis.grid.bounds[:2].tolist() == [[0, 180], [-90, 90]]
    assert_directions(analysis, [(60, -15)], 0.2, 0.1)


def test_a_range_may_run_through_180_degrees_and_leaves_out_the_rest():
    places = [9 * unit(-170, 5), 9 * unit(30, 0)]
    for method in ("auto", "clean-sc"):
        analysis = run(SPHERE, places, 2000, method=method, directions=[(120, -120), (-45, 45)])
        assert_directions(analysis, [(-170, 5)], 3, 0.5)


@pytest.mark.parametrize("method", ["auto", "conventional", "damas"])
def test_a_line_gives_the_angle_to_itself_and_no_elevation(method):
    analysis = run(LINE, [30 * unit(50, 25)], 2500, method=method)
    (found,) = analysis.sources
    azimuth, elevation = analysis.direction_deg(found)
    assert azimuth == pytest.approx(np.degrees(np.arccos(unit(50, 25)[0])), abs=1)
    assert np.isnan(elevation) and found.flags == ("mirrored",)
    assert analysis.level_db(found.power) == pytest.approx(LEVEL, abs=0.5)


@pytest.mark.parametrize("method", ["auto", "conventional", "clean-sc"])
def test_both_sides_of_a_ring_give_one_source_that_is_marked(method):
    analysis = run(
        RING / 8, [30 * unit(50, 40)], 2500, method=method, directions=[(0, 360), (-90, 90)]
    )
    (found,) = analysis.sources
    np.testing.assert_allclose(abs(analysis.direction_deg(found)), [50, 40], atol=3)
    assert "mirrored" in found.flags
    assert analysis.level_db(found.power) == pytest.approx(LEVEL, abs=0.5)
    assert method != "auto" or found.direction_std_deg[1] == pytest.approx(40, abs=1)


def test_with_no_region_and_no_bands_the_usable_bands_are_searched():
    samples = scene.pressure(3 * unit(-100, 50)) + scene.noise(50)
    analysis = scene.run(samples, method="auto", distance=None, area=None, bands=None)
    np.testing.assert_allclose(
        analysis.frequencies[[0, -1]], analysis.checks.resolution.usable, 0.02
    )
    assert len(analysis.frequencies) > 3
    assert [found.source for found in analysis.sources] == [1] * len(analysis.frequencies)
    assert (
        max(degrees_between(analysis.direction_deg(s), (-100, 50)) for s in analysis.sources) < 0.3
    )


def test_the_library_gives_directions_with_error_bars_that_hold_and_no_positions():
    errors = []
    for seed in range(12):
        csm, frequencies, _ = measured(SPHERE, [200 * unit(-75, 55)], 2000, seed=seed).spectra
        found = acjax.locate(csm[1], frequencies[1], SPHERE + 7, acjax.Directions())
        assert found.valid.sum() == 1 and np.isnan(found.position[0]).all()
        errors.append((found.direction_deg[0] - (-75, 55)) / found.direction_std_deg[0])
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.5


def test_the_map_from_parameters_to_positions_is_differentiable():
    space, at = acjax.Directions(), np.array([30.0, 50.0, 2.0])
    slopes = np.asarray(jax.jacfwd(space.position)(at)).T
    point = space.position(at[None])
    np.testing.assert_allclose(slopes, space.frames(point)[0] * space.scales(point).T, atol=1e-6)


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ([(0, 400)], "Azimuths"),
        ([(0, 90), (30, 0)], "lower first"),
        ([(5, 5), (0, 0)], "must span"),
    ],
)
def test_impossible_directions_are_refused(directions, message):
    with pytest.raises(acjax.InputError, match=message):
        run(SPHERE, [unit(0, 0)], 2000, directions=directions)
