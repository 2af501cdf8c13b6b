"""The models of propagation through the commands and `Settings`."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import fftconvolve

from acjax import InputError, Settings, Spectra, analyse, check, io, level_db
from acjax.measuring.measurement import open_measurement
from tests.spaces.scenes import METHODS

SOURCE = np.array([0.05, 0.1, 1.0])
AREA = "--distance 1 --area -0.5:0.5,-0.7:0.7"
FREQUENCIES = 3981 * 2 ** (np.linspace(-3, 3, 4) / 24)


def spiral(count, radius=0.5):
    n = np.arange(1, count + 1)
    turn = np.pi * (1 + 5**0.5) * n
    return radius * np.sqrt(n / count)[:, None] * np.c_[np.cos(turn), np.sin(turn), 0 * n]


def green(points, mics, frequency):
    r = np.linalg.norm(mics[:, None] - np.atleast_2d(points), axis=-1)
    return np.exp(-2j * np.pi * frequency * r / 343) / r


def spectra(mics, heard, frequencies=FREQUENCIES, averages=1000):
    """A source whose direct sound has 60 dB at the centroid, in 50 dB of noise."""
    rng, csm = np.random.default_rng(0), []
    for frequency in frequencies:
        signal, *noise = rng.normal(size=(len(mics) + 1, averages, 2)) @ [1, 1j]
        signal *= np.linalg.norm(SOURCE - mics.mean(axis=0)) / np.sqrt(np.mean(abs(signal) ** 2))
        p = np.outer(heard(frequency), signal) + np.sqrt(0.05) * np.array(noise)
        csm.append(p @ p.conj().T / averages * 4e-4 / len(frequencies))
    return Spectra(np.array(csm), np.asarray(frequencies), averages)


def numbers(rows, *names):
    return np.array([[float(row[name]) for name in names] for row in rows])


def test_a_closed_test_section_gives_one_source_once_its_walls_are_stated(acjax, table):
    mics = spiral(64)
    side, back = np.transpose(list(itertools.product(range(-2, 3), (0, 1))))
    images = np.c_[np.full(10, SOURCE[0]), 1.2 * side + (-1.0) ** side * SOURCE[1], 1 + 2 * back]
    factors = 0.9 ** (abs(side) + back)
    io.write_csm("tunnel.npz", spectra(mics, lambda f: green(images, mics, f) @ factors), mics)
    walls = "--wall y=0.6:0.9 --wall y=-0.6:0.9 --wall 0,0,2:0,0,1:0.9"
    acjax(f"locate tunnel.npz {AREA} --bands 4000:4000 {walls} -o out")
    (found,) = numbers(table("out/sources.csv"), "x_m", "y_m", "z_m", "level_db")
    assert np.linalg.norm(found[:3] - SOURCE) < 0.002
    assert found[3] == pytest.approx(60, abs=0.3)
    assert len(json.loads(Path("out/run.json").read_text("utf-8"))["settings"]["wall"]) == 3


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_model(method):
    mics, images = spiral(16, 0.3), SOURCE * [[1, 1, 1], [1, -1, 1]] - [[0, 0, 0], [0, 0.8, 0]]
    heard = spectra(mics, lambda f: green(images, mics, f) @ [1, 0.8], [2000.0])
    settings = Settings(
        array=mics,
        distance=1,
        area=((-0.25, 0.25), (-0.2, 0.3)),
        spacing=0.05,
        frequency=2000,
        method=method,
        wall=[((0, -0.4, 0), (0, 1, 0), 0.8)],
    )
    position, level = strongest(analyse(io.from_spectra(heard), settings))
    np.testing.assert_allclose(position, SOURCE, atol=0.01)
    assert level == pytest.approx(60, abs=0.5)


def strongest(analysis):
    source = max(analysis.sources, key=lambda each: each.power)
    return source.position, level_db(source.power)


def loudspeakers(data, name):
    """One second of noise through measured impulse responses, and their microphones."""
    with np.load(data / "anechoic-spheres" / name) as file:
        responses, mics, rate = (file[key] for key in ("impulse_responses", "mics", "sample_rate"))
    noise = np.random.default_rng(0).normal(size=(int(rate), 1))
    samples = fftconvolve(noise, responses, axes=0)[len(responses) : len(noise)]
    io.write_wav("take.wav", samples / abs(samples).max() / 2, int(rate))
    io.write_geometry("array.csv", mics)


def test_clean_sc_finds_four_loudspeakers_around_a_rigid_sphere(acjax, table, data):
    loudspeakers(data, "rigid_four_speakers.npz")
    options = "--temperature 25.5 --bands 5000:5000 --method clean-sc --rigid-sphere"
    result = acjax(f"locate take.wav --array array.csv {options} -o out")
    found = numbers(table("out/sources.csv"), "azimuth_deg", "elevation_deg")[:4]
    errors = found[found[:, 0].argsort()] - [[-45, 0], [-15, 0], [15, 0], [45, 0]]
    assert np.linalg.norm(errors, axis=1).max() < 5
    assert "110 microphones, aperture" in result.stdout  # No shaded channel is left out.


def test_outward_cardioids_give_one_loudspeaker(acjax, table, data):
    loudspeakers(data, "open_one_speaker.npz")
    options = "--temperature 22.6 --bands 2000:2000 --method clean-sc --mic-pattern cardioid"
    result = acjax(f"locate take.wav --array array.csv {options} -o out")
    found = numbers(table("out/sources.csv"), "azimuth_deg", "elevation_deg", "level_db")
    assert np.hypot(found[0, 0] % 360 - 180, found[0, 1]) < 5
    assert (found[1:, 2] < found[0, 2] - 10).all()
    assert "86 microphones, aperture" in result.stdout


def test_transfer_functions_follow_the_channel_map_and_the_channels_that_are_left_out():
    mics, rng = spiral(16, 0.3), np.random.default_rng(1)
    response = np.exp(1j * rng.uniform(-1.5, 1.5, 16))
    positions = [[x, y, 1] for x in (-0.3, 0, 0.3) for y in (-0.3, 0, 0.3)]
    transfer = np.stack([green(positions, mics, f).T * response for f in (1000, 3000)], axis=1)
    io.write_transfer("speaker.npz", positions, [1000, 3000], transfer)
    heard = spectra(mics, lambda f: green(SOURCE, mics, f)[:, 0] * response, [2000.0])
    csm = heard.csm[:, ::-1, ::-1].copy()
    csm[:, 4] = csm[:, :, 4] = 0
    settings = Settings(
        array=mics,
        distance=1,
        area=((-0.25, 0.25), (-0.2, 0.3)),
        spacing=0.05,
        frequency=2000,
        method="clean-sc",
        transfer="speaker.npz",
        channel_map=",".join(map(str, range(16, 0, -1))),
        exclude=[2],
    )
    analysis = analyse(io.from_spectra(heard._replace(csm=csm)), settings)
    assert [fault.channel for fault in analysis.checks.faults] == [5]
    position, level = strongest(analysis)
    np.testing.assert_allclose(position, SOURCE, atol=0.01)
    assert level == pytest.approx(60, abs=0.3)


def test_axes_from_a_file_follow_the_microphones_that_are_excluded():
    axes = np.eye(3)[[0, 1, 2, 2, 1, 0]]
    np.savetxt("axes.csv", axes, delimiter=",", header="x,y,z", comments="")
    settings = Settings(array=spiral(6), mic_pattern="cardioid", mic_axes="axes.csv", exclude=[2])
    (model,) = open_measurement(None, settings).array.effects
    np.testing.assert_array_equal(model.axes, np.delete(axes, 1, axis=0))


@pytest.mark.parametrize("layer", [0.5, "z=0.5", "1,2,0.5:0,0,-3", ((0, 0, 0.5), (0, 0, 1))])
def test_each_way_to_state_a_shear_layer(layer):
    settings = Settings(array=spiral(6), mach=(0.2, 0, 0), shear_layer=layer)
    medium = open_measurement(None, settings).array.medium
    assert (medium.point[2], abs(medium.normal[2])) == (0.5, 1)


@pytest.mark.parametrize(
    ("scene", "names", "tolerance"),
    [
        (
            "--plane -0.2,-0.2,0.9:0.2,-0.2,1.1:-0.2,0.2,0.9 --mach 0.2 --jet 0,0,1:0.5 "
            "--humidity 40 --pressure 90000",
            ("x_m", "y_m", "z_m"),
            0.02,
        ),
        (
            "--directions -180:180,30:70 --wall y=-0.4 --mic-pattern cardioid --mic-axes 0,0,1",
            ("azimuth_deg", "elevation_deg"),
            3,
        ),
    ],
)
def test_locate_finds_what_simulate_made(acjax, table, scene, names, tolerance):
    io.write_geometry("array.csv", spiral(16, 0.3))
    common = f"--array array.csv {scene} --frequency 2000"
    acjax(f"simulate {common} --sources 1 --snapshots 5000 -o made")
    acjax(f"locate made/scene1.npz {common} --method clean-sc -o out")
    truth, found = table("made/truth.csv"), table("out/sources.csv")[:1]
    np.testing.assert_allclose(numbers(found, *names), numbers(truth, *names), atol=tolerance)
    np.testing.assert_allclose(numbers(found, "level_db"), 80, atol=0.5)


def test_simulate_with_no_region_puts_far_sources_above_the_floor(acjax, table):
    io.write_geometry("array.csv", np.random.default_rng(0).uniform(-0.1, 0.1, (6, 3)))
    acjax("simulate --array array.csv --wall z=-1 --sources 20 --duration 0.02 -o made")
    truth = table("made/truth.csv")
    assert {row["x_m"] for row in truth} == {""}
    assert numbers(truth, "elevation_deg").min() > 0
    assert np.ptp(numbers(truth, "azimuth_deg")) > 180


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"wall": ["w=1"]}, "--wall is"),
        ({"wall": ["y=nan"]}, "--wall is"),
        ({"wall": ["0,1,0"]}, "--wall is"),
        ({"wall": ["y=1:90"]}, "reflection factor"),
        ({"reflections": 2}, "needs --wall"),
        ({"jet": "0,0,1:0.5"}, "needs --mach"),
        ({"jet": "0,0,1", "mach": (0.1, 0, 0)}, "--jet is"),
        ({"jet": "0,0,1:0.5", "shear_layer": 0.5, "mach": (0.1, 0, 0)}, "not both"),
        ({"rigid_sphere": True}, "do not lie on a sphere"),
        ({"rigid_sphere": True, "model": "trained"}, "--model or --rigid-sphere"),
        ({"mic_pattern": "cardioid"}, "where the microphones point"),
        ({"humidity": 50, "pressure": 1013}, "--pressure must"),
        ({"humidity": 50, "medium": "water"}, "modelled for air"),
        ({"transfer": "missing.npz"}, "cannot be opened"),
    ],
)
def test_wrong_options_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        check(None, Settings(array=spiral(6), **given))
