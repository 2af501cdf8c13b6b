"""The files and figures of each kind of search space put a source where it is."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

from acjax import plot
from acjax.errors import InputError
from acjax.report import read_photo, save, save_batch, words
from acjax.report.photo import from_camera
from acjax.report.projection import Projection, array_view
from tests.analysis import scene

SOURCE = np.array(scene.SOURCE)
ANGLES = np.degrees([np.arctan2(0.1, 0.2), np.arctan2(0.5, np.hypot(0.2, 0.1))])
U, V = np.array([[0.8, 0, 0.6], [0.48, 0.8, 0.36]])
CORNER = SOURCE - 0.4 * U - 0.2 * V
NO_GRID = {"area": None, "distance": None}
# The settings, and the place of the source on the map.
CASES = {
    "plane": (NO_GRID | {"plane": (CORNER, CORNER + 0.6 * U, CORNER + 0.5 * V)}, (0.4, 0.2)),
    "directions": (NO_GRID | {"directions": ((-180, 180), (0, 90))}, ANGLES),
    "volume": ({"distance": (0.3, 0.7), "spacing": 0.05}, SOURCE[:2]),
}


@cache
def analysed(kind):
    stored = scene.stored(scene.exact_csm(), [4000.0])
    return scene.run(stored, frequency=4000, **CASES[kind][0])


def position_of_the_peak(file):
    _, *index = np.unravel_index(file["maps"].argmax(), file["maps"].shape)
    if file["kind"] == "plane":
        return file["corner"] + [file["u"][index[0]], file["v"][index[1]]] @ file["edges"]
    if file["kind"] == "directions":
        return file["azimuth_deg"][index[0]], file["elevation_deg"][index[1]]
    return [file[name][i] for name, i in zip("xyz", index, strict=True)]


@pytest.mark.parametrize("kind", CASES)
def test_the_files_place_the_source(kind, tmp_path):
    record = save(analysed(kind), tmp_path)
    row = next(csv.DictReader((tmp_path / "sources.csv").read_text().splitlines()))
    np.testing.assert_allclose(
        [float(row["azimuth_deg"]), float(row["elevation_deg"])], ANGLES, atol=3
    )
    assert (row["x_m"] == "") == (kind == "directions") and record["grid"]["kind"] == kind
    with np.load(tmp_path / "maps.npz") as file:
        truth, step = (ANGLES, 3) if kind == "directions" else (SOURCE, 0.02)
        np.testing.assert_allclose(position_of_the_peak(file), truth, atol=step)


@pytest.mark.parametrize("kind", CASES)
def test_the_brightest_pixel_and_the_marker_lie_on_the_source(kind):
    axes = Figure().add_subplot()
    image = plot.source_map(axes, analysed(kind))
    levels, (x0, x1, y0, y1) = image.get_array(), image.get_extent()
    cell = np.array([x1 - x0, y1 - y0]) / levels.shape[::-1]
    pixel = (x0, y0) + cell * np.add(np.unravel_index(levels.argmax(), levels.shape)[::-1], 0.5)
    assert (abs(pixel - CASES[kind][1]) < 0.7 * cell).all()
    assert (abs(np.subtract(axes.texts[0].xy, CASES[kind][1])) < cell).all()
    titles = {"plane": "u [m]", "directions": "azimuth [deg]", "volume": "x [m]"}
    assert axes.get_xlabel() == titles[kind]


def test_a_tilted_skew_plane_has_a_true_ellipse_and_says_that_it_is_skew():
    projection = Projection(analysed("plane"))
    std = np.hypot(0.02 * U, 0.01 * V)
    found = analysed("plane").sources[0]._replace(position_std=std)
    np.testing.assert_allclose(projection.radii(found), 2.448 * np.array([0.02, 0.01]))
    assert "53°" in projection.subject
    assert projection.viewpoint.endswith("looking at the array (towards (0.60, 0.00, -0.80))")


def test_an_angle_that_is_not_measured_is_left_empty(tmp_path):
    whole = analysed("directions")
    found = whole.sources[0]._replace(direction_std_deg=np.array([0.5, 90]))
    checks = replace(whole.checks, measured_angles=(True, False))
    line = replace(whole, checks=checks, sources=(found,))
    (row,) = save(line, tmp_path)["sources"]
    assert (row["azimuth_std_deg"], row["elevation_deg"], row["elevation_std_deg"]) == (
        0.5,
        None,
        None,
    )
    titles, (cells,) = words.source_listing(line)
    assert titles[2] == "Azimuth [deg]" and cells[2].endswith("±0.5") and cells[3] == "–"
    assert words.band_listing(checks).titles[1] == "Beam width [deg]"


def test_the_summary_of_a_batch_gives_directions(tmp_path):
    np.savez(tmp_path / "take.npz", csm=scene.exact_csm(), frequencies=[4000.0])
    settings = scene.settings(frequency=4000, calibration=None, **CASES["directions"][0])
    (row,) = save_batch([[tmp_path / "take.npz"]], settings, tmp_path / "out")["summary"]
    assert row["x_m"] is None
    np.testing.assert_allclose([row["azimuth_deg"], row["elevation_deg"]], ANGLES, atol=3)


def test_a_photo_under_directions_is_refused(picture):
    with pytest.raises(InputError, match="cannot lie under a map of directions"):
        Projection(analysed("directions"), read_photo(picture, scene.AREA))


def test_a_side_array_is_drawn_from_the_side_and_a_sphere_unrolled():
    places, titles, viewpoint = array_view(scene.MICS[:, [0, 2, 1]])
    np.testing.assert_array_equal(places, scene.MICS[:, :2])
    assert titles == ["x [m]", "z [m]"] and viewpoint == "Seen from −y, looking towards +y"
    places, titles, _ = array_view(0.1 * np.vstack([np.eye(3), -np.eye(3)]))
    np.testing.assert_allclose(places[:3], [(0, 0), (90, 0), (0, 90)], atol=1e-9)
    assert titles == ["azimuth [deg]", "elevation [deg]"]


@pytest.mark.parametrize("method", ["clean-sc", "damas", "auto"])
def test_a_source_between_grid_points_reads_its_level_on_the_map(method):
    csm = scene.exact_csm((0.212, 0.112, 0.5)) + scene.exact_csm((-0.26, -0.19, 0.5), power=2e-4)
    found = scene.run(scene.stored(csm, [4000.0]), frequency=4000, method=method)
    image = plot.source_map(Figure().add_subplot(), found, 0)
    levels, (x0, x1, y0, y1) = image.get_array(), image.get_extent()
    assert len(found.sources) == 2
    for source in found.sources:
        x, y, _ = source.position
        row, column = (
            np.array([(y - y0) / (y1 - y0), (x - x0) / (x1 - x0)]) * levels.shape
        ).astype(int)
        assert levels[row, column] == pytest.approx(found.level_db(source.power), abs=0.3)


def test_a_line_reads_its_level_along_it_and_a_patch_at_its_middle():
    whole = analysed("volume")
    line = whole.sources[0]._replace(
        kind="line", power=4e-4, ends=np.array([[0.2, -0.2, 0.5], [0.2, 0.4, 0.5]])
    )
    patch = line._replace(kind="patch", ends=None, size_m=0.15, position=np.array([-0.3, 0, 0.5]))
    levels = plot.source_map(
        Figure().add_subplot(), replace(whole, sources=(line, patch)), 0
    ).get_array()
    # The pixels are 5 cm apart, and the first is at −0.5 m.
    np.testing.assert_allclose([*levels[6:19, 14], levels[10, 4]], 60, atol=0.1)
    assert levels[2, 14] < 45 < levels[12, 4] < 55


def test_a_camera_sees_a_direction_where_a_pinhole_puts_it():
    photo = from_camera(np.zeros((3, 4, 3), np.uint8), 90)
    image = plot.source_map(Figure().add_subplot(), analysed("directions"), photo=photo)
    levels, (x0, x1, y0, y1) = image.get_array(), image.get_extent()
    row, column = np.add(np.unravel_index(levels.argmax(), levels.shape), 0.5) / levels.shape
    # Looking along +z with +y upwards, +x is on the left.
    seen = x0 + column * (x1 - x0), y0 + row * (y1 - y0)
    np.testing.assert_allclose(seen, (-0.2 / 0.5, 0.1 / 0.5), atol=0.05)
    at = Projection(analysed("directions"), photo).position(np.array([-0.4, 0.2]))
    np.testing.assert_allclose(at / at[2], SOURCE / 0.5, atol=1e-6)
