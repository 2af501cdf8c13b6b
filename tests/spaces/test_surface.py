"""Meshes: their geometry against closed forms, their files, and every method on a closed body."""

import csv

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import acjax
from acjax import io, plot
from acjax.cli import main
from acjax.errors import InputError
from acjax.spaces import mesh
from acjax.spaces.directions import Directions
from acjax.spaces.surface import Surface
from tests.analysis import scene
from tests.spaces.scenes import METHODS

CENTRE, RADIUS = np.array([0.05, 0.0, 0.6]), 0.25
BALL = trimesh.creation.icosphere(3, RADIUS).apply_translation(CENTRE)
BOX = trimesh.creation.box(bounds=[(-0.2, -0.1, 0.5), (0.2, 0.1, 0.8)])
FREQUENCY = 6000.0
# The middle of the ball's face that is nearest to a place on its front.
SOURCE = BALL.triangles_center[KDTree(BALL.triangles_center).query((0.15, 0.08, 0.38))[1]]


def surface(body, step=None):
    return Surface(body.vertices, body.faces, step)


def joined(*bodies):
    return trimesh.util.concatenate(bodies)


@pytest.fixture(scope="module")
def ball_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("mesh") / "ball.stl"
    BALL.copy().apply_scale(1000).export(path)
    return path


def test_the_nearest_point_is_that_of_a_search_through_all_faces():
    slivers = trimesh.creation.cylinder(0.05, 1.0, sections=90)
    tiny = trimesh.creation.icosphere(2, 0.01).apply_translation((0.1, 0, 0.485))
    body = joined(BOX, slivers, tiny)
    rng = np.random.default_rng(0)
    near = body.triangles_center[::3]
    points = np.vstack([rng.uniform(-1, 1, (100, 3)), near + rng.normal(0, 0.004, near.shape)])
    expected = trimesh.proximity.closest_point_naive(body, points)[1]
    gaps = np.linalg.norm(surface(body).nearest(points) - points, axis=1)
    np.testing.assert_allclose(gaps, expected, atol=1e-5)


@pytest.mark.parametrize("body", [BALL, BOX])
def test_points_are_spread_evenly_whatever_the_size_of_the_faces(body):
    space = surface(body, 0.02)
    assert space.shape == (len(space.points),)
    assert 0.5 < space.size / space.size_with_step(0.02) <= 1
    tree = KDTree(space.points)
    assert tree.query(space.points, [2])[0].min() > 0.008
    assert tree.query(trimesh.sample.sample_surface(body, 2000, seed=0)[0])[0].max() < 0.02
    np.testing.assert_allclose(space.nearest(space.points), space.points, atol=1e-9)


def test_the_back_of_a_body_and_what_lies_in_its_shadow_are_dropped():
    wall = trimesh.Trimesh([(-1, -1, 1), (1, -1, 1), (0, 1.5, 1)], [(0, 1, 2)])
    points = surface(joined(BOX, wall), 0.02).exposed_to(scene.MICS).points
    assert set(points[:, 2].round(6)) == {0.5, 1.0}
    on_wall = points[points[:, 2] > 0.9, :2]
    # The shadow of the box for all microphones reaches to x = 0.337 m and y = 0.137 m.
    assert 0.9 < (abs(on_wall) / (0.337, 0.137)).max(axis=1).min() < 1.15


def test_lines_of_sight_lead_on_to_the_front_and_those_that_miss_stay_outside():
    space = surface(BOX).exposed_to(scene.MICS)
    points = np.array([(0.1, 0.05, 1.0), (0.03, 0.0, 0.1), (0.5, 0.0, 1.0), (0.0, 0.0, -1.0)])
    for moved in (space.draped(points), space.along_sight(points, 0.1)):
        np.testing.assert_allclose(moved[:2], [(0.05, 0.025, 0.5), (0.15, 0, 0.5)], atol=1e-9)
        assert space.contains(moved).tolist() == [True, True, False, False]
    np.testing.assert_allclose(space.overhang(np.array([(0.17, 0, 0.5)])), -0.03, atol=1e-3)
    np.testing.assert_allclose(space.frames(points[:1]), [np.eye(3)], atol=1e-9)
    np.testing.assert_allclose(space.depth_limits(points[:1]), 0.5)


def test_millions_of_faces_would_be_merged_without_leaving_the_surface(monkeypatch):
    monkeypatch.setattr(mesh, "MOST_FACES", 4000)
    fine = trimesh.creation.icosphere(5, RADIUS)
    assert len(mesh.clean_triangles(fine.vertices, fine.faces)) <= 4000
    # A face with edges of 5 cm lies up to 1.7 mm under the sphere.
    np.testing.assert_allclose(np.linalg.norm(surface(fine).points, axis=1), RADIUS, atol=2e-3)


@pytest.mark.parametrize("name", ["a.stl", "a.obj", "a.PLY"])
def test_a_file_gives_all_its_bodies_without_degenerate_faces(name, tmp_path):
    flat = trimesh.Trimesh([(5, 0, 0), (6, 0, 0), (7, 0, 0)], [(0, 1, 2), (0, 0, 1)], process=False)
    bodies = trimesh.Scene([BOX, BOX.copy().apply_translation((1, 0, 0)), flat])
    bodies.export(tmp_path / name, name[2:].lower())
    extremes = io.read_surface(tmp_path / name, unit="cm").extremes
    np.testing.assert_allclose(np.ptp(extremes, axis=0), (0.014, 0.002, 0.003), atol=1e-8)


def test_files_that_hold_no_usable_mesh_are_refused(ball_file, tmp_path):
    with pytest.raises(InputError, match=r"would span 500 m\. Name its unit with --surface-unit"):
        io.read_surface(ball_file)
    trimesh.PointCloud(BALL.vertices).export(tmp_path / "cloud.ply")
    with pytest.raises(InputError, match="point cloud"):
        io.read_surface(tmp_path / "cloud.ply")
    text = BALL.export(file_type="stl_ascii").encode()
    damaged = {
        "cut.stl": ball_file.read_bytes()[:5000],
        "text.stl": text[: len(text) // 2],
        "cut.ply": BALL.export(file_type="ply")[:9000],
        "text.ply": BALL.export(file_type="ply", encoding="ascii")[:-3000],
        "index.obj": b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n",
        "nan.obj": b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n",
        "line.obj": b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n",
        "noise.obj": np.random.default_rng(0).bytes(999),
        "part.step": b"ISO-10303-21;",
    }
    for name, content in damaged.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            io.read_surface(tmp_path / name)


def csm(source=SOURCE, mics=scene.MICS):
    return scene.exact_csm(source, [FREQUENCY], mics) + 1e-6 * np.eye(len(mics))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_puts_a_source_on_the_front_of_a_ball(method, ball_file):
    where = {"area": None, "distance": None, "surface": ball_file, "surface_unit": "mm"}
    stored = scene.stored(csm(), [FREQUENCY], 1000)
    analysis = scene.run(stored, frequency=FREQUENCY, method=method, **where)
    position, level = scene.only_source(analysis)
    # A map's source may lie on a point of the map, a fit's does not.
    assert np.linalg.norm(position - SOURCE) < (1e-3 if method == "auto" else analysis.grid.step)
    assert level == pytest.approx(63.98, abs=0.3)
    axes = Figure().add_subplot()
    levels = plot.source_map(axes, analysis).get_array()
    assert levels.mask[0, 0] and not levels.mask[len(levels) // 2, len(levels) // 2]
    assert "Seen from the array, looking towards +z" in axes.get_title()
    np.testing.assert_allclose(axes.texts[0].xy, position[:2])


def test_locate_finds_two_sources_on_a_ball_from_a_side_array():
    turn, shift = [2, 0, 1], np.array([1.0, 2.0, 3.0])
    sources = np.array([SOURCE, surface(BALL).nearest(np.array([(-0.1, -0.08, 0.4)]))[0]])
    ball = Surface(BALL.vertices[:, turn] + shift, BALL.faces)
    heard = csm(sources[0])[0] + csm(sources[1])[0] / 2
    found = acjax.locate(heard, FREQUENCY, scene.MICS[:, turn] + shift, ball, snapshots=1000)
    np.testing.assert_allclose(found.position[found.valid], sources[:, turn] + shift, atol=1e-3)


def test_locate_finds_a_source_on_the_wall_of_a_cabin_around_the_array():
    mics = np.random.default_rng(1).uniform(-0.08, 0.08, (16, 3))
    cabin, source = surface(trimesh.creation.box((2, 1.5, 1.2))), np.array([-1, 0.02, -0.3])
    assert isinstance(cabin.sheet(), Directions)
    found = acjax.locate(csm(source, mics)[0], FREQUENCY, mics, cabin, snapshots=1000)
    np.testing.assert_allclose(found.position[found.valid], [source], atol=1e-3)


@pytest.mark.parametrize(
    ("body", "source"),
    [
        (BOX.copy().apply_translation((0.5, 0, 0)), (0.305, 0, 0.5)),
        (BOX.copy().apply_translation((0.5, 0, 0)), (0.3, 0.02, 0.7)),
        (trimesh.Trimesh([(-1, -0.4, 0), (1, -0.4, 0), (0, 0.8, 0)], [(0, 1, 2)]), (0.15, 0.2, 0)),
    ],
    ids=["by a crease", "on a flank", "on the plate that holds the array"],
)
def test_locate_finds_a_source_in_an_awkward_place(body, source):
    found = acjax.locate(csm(source)[0], FREQUENCY, scene.MICS, surface(body), snapshots=1000)
    np.testing.assert_allclose(found.position[found.valid], [source], atol=1e-3)


def test_the_command_searches_a_mesh(ball_file, tmp_path):
    np.savez(tmp_path / "take.npz", csm=csm(), frequencies=[FREQUENCY], snapshots=1000)
    options = f"--array square16 --surface-unit mm --frequency {FREQUENCY}".split()
    files = [tmp_path / "take.npz", "--surface", ball_file, "-o", tmp_path / "out"]
    assert CliRunner().invoke(main, ["locate", *options, *map(str, files)]).exit_code == 0
    (row,) = csv.DictReader((tmp_path / "out/sources.csv").read_text().splitlines())
    np.testing.assert_allclose([float(row[f"{axis}_m"]) for axis in "xyz"], SOURCE, atol=1e-3)
    with np.load(tmp_path / "out/maps.npz") as file:
        assert file["kind"] == "surface"
        np.testing.assert_allclose(file["points"][file["maps"][0].argmax()], SOURCE, atol=0.02)
