"""Planes of any tilt, volumes, and sources among the microphones."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import acjax
from tests.spaces.scenes import (
    LEVEL,
    LINE,
    METHODS,
    RING,
    SPHERE,
    SPIRAL,
    measured,
    run,
    tolerances,
)

PLACES = np.array([[0.113, 0.071, 0.6], [-0.182, -0.119, 0.6]])
SQUARE = np.array([[-0.4, -0.4, 0.6], [0.4, -0.4, 0.6], [-0.4, 0.4, 0.6]])
AREA = {"distance": 0.6, "area": ((-0.4, 0.4), (-0.4, 0.4))}


def assert_places(analysis, places, metres, db):
    np.testing.assert_allclose([found.position for found in analysis.sources], places, atol=metres)
    levels = analysis.level_db([found.power for found in analysis.sources])
    np.testing.assert_allclose(levels, [LEVEL, LEVEL - 4][: len(places)], atol=db)


@pytest.mark.parametrize("method", METHODS)
def test_a_tilted_plane_seen_by_a_side_array_gives_what_a_frontal_one_does(method):
    turn = Rotation.from_euler("xyz", [100, 25, -40], degrees=True)

    def moved(points):
        return turn.apply(points) + np.array([2, -1, 0.5])

    frontal = run(SPIRAL, PLACES, 3150, method=method, **AREA)
    tilted = run(moved(SPIRAL), moved(PLACES), 3150, method=method, plane=moved(SQUARE))
    assert_places(frontal, PLACES, 0.02, 1)
    for ours, theirs in zip(tilted.sources, frontal.sources, strict=True):
        np.testing.assert_allclose(ours.position, moved(theirs.position), atol=1e-4)
        assert ours.power == pytest.approx(theirs.power, rel=0.01) and ours.flags == theirs.flags
        if method == "auto":
            assert np.linalg.norm(ours.position_std) == pytest.approx(
                np.linalg.norm(theirs.position_std), rel=0.1
            )
    np.testing.assert_allclose(tilted.maps, frontal.maps, atol=0.02 * frontal.maps.max())


@pytest.mark.parametrize("method", METHODS)
def test_a_plane_that_slants_away_from_the_array(method):
    def slanted(points):
        return points + np.outer(points[:, 0], [0, 0, 0.8])

    analysis = run(SPIRAL, slanted(PLACES), 3150, method=method, plane=slanted(SQUARE))
    assert_places(analysis, slanted(PLACES), *((0.001, 0.1) if method == "auto" else (0.025, 1)))


@pytest.mark.parametrize("method", METHODS)
def test_microphones_spread_around_the_sources_of_a_volume(method):
    places, side = np.array([[0.13, 0.07, -0.11], [-0.12, -0.1, 0.15]]), (-0.25, 0.25)
    analysis = run(
        SPHERE * 7, places, 630, method=method, distance=side, area=(side, side), spacing=0.04
    )
    assert analysis.maps.ndim == (3 if method == "auto" else 4)
    assert_places(analysis, places, *tolerances(method, 0.001, 0.04))


@pytest.mark.parametrize("method", ["conventional", "clean-sc", "nnls"])
def test_a_flat_array_finds_the_distance_in_a_volume(method):
    place = np.array([[0.05, -0.03, 0.42]])
    analysis = run(
        SPIRAL, place, 4000, method=method, distance=(0.25, 0.8), area=((-0.2, 0.2),) * 2
    )
    assert_places(analysis, place, 0.04, 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_a_source_inside_a_ring_and_near_one_microphone(method):
    place = np.array([[0.62, 0.09, 0.0]])
    analysis = run(RING, place, 400, method=method, distance=0, area=((-0.8, 0.8),) * 2)
    assert_places(analysis, place, *((0.001, 0.1) if method == "auto" else (0.03, 0.7)))
    assert "runs through the array" in analysis.checks.notes[0]


def test_a_source_on_the_centroid_has_its_level_at_the_nearest_reference_distance():
    csm = np.ones((16, 16)) + 1e-4 * np.eye(16)
    found = acjax.locate(csm, 400, RING, acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 0, (9, 9)))
    assert found.valid.sum() == 1 and abs(found.position[0]).max() < 1e-3
    assert found.power[0] == pytest.approx(1 / 0.02**2, rel=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_line_cannot_tell_the_sign_of_y_and_the_row_says_so(method):
    place = np.array([[0.1, 0.3, 0.6]])
    analysis = run(LINE, place, 4000, method=method, **AREA)
    assert analysis.sources and all("mirrored" in found.flags for found in analysis.sources)
    if method == "auto":
        (found,) = analysis.sources
        np.testing.assert_allclose(abs(found.position), place[0], atol=0.005)
        assert found.position_std[1] == pytest.approx(0.3, abs=0.01)
        one_side = run(
            LINE, place, 4000, method=method, distance=0.6, area=((-0.4, 0.4), (0.1, 0.5))
        )
        assert "mirrored" not in one_side.sources[0].flags


def test_a_plane_that_crosses_a_flat_array_has_two_sides_that_sound_alike():
    mics, place = SPIRAL[:, [0, 2, 1]], np.array([[0.1, 0.3, 0.6]])
    (found,) = run(mics, place, 3150, method="auto", **AREA).sources
    assert "mirrored" in found.flags and found.position_std[1] == pytest.approx(0.3, abs=0.01)
    csm, frequencies, _ = measured(mics, place, 3150).spectra
    alone = acjax.locate(csm[1], frequencies[1], mics, acjax.Plane(*SQUARE))
    assert alone.position_std[0, 1] == pytest.approx(0.3, abs=0.01)


def test_regions_are_drawn_in_a_planes_own_coordinates(tmp_path):
    (tmp_path / "parts.csv").write_text("first,rectangle,0.4,0.3,0.8,0.8\n")
    for method in ("auto", "conventional", "clean-sc"):
        analysis = run(
            SPIRAL, PLACES, 3150, method=method, plane=SQUARE, regions=tmp_path / "parts.csv"
        )
        assert analysis.level_db(analysis.regions[0].power[0]) == pytest.approx(LEVEL, abs=0.7)


def test_three_points_on_a_line_are_no_plane():
    with pytest.raises(acjax.InputError, match="one line"):
        acjax.Plane((0, 0, 1), (1, 0, 1), (2, 0.01, 1))
