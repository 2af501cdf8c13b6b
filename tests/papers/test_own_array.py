"""`acjax simulate`, `acjax train` and `acjax locate --model`, for a small array."""

import csv
import json
import shutil

import numpy as np
import pytest

import acjax
from acjax import io
from acjax.cli import main
from acjax.models.weights import load_weights, save_weights
from acjax.papers.fixed_model import load_model

AREA = "--distance 0.5 --area -0.1:0.3,-0.2:0.1"
PLACE = f"--array square16 {AREA}"
TRAIN = (
    f"train densenet {PLACE} --frequency 4000 --spacing 0.05 --preset smoke "
    "--set count=1,1 --set epochs=10 --set learning_rate=0.01"
)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def numbers(rows, *columns):
    return np.array([[float(row[column]) for column in columns] for row in rows])


@pytest.fixture(scope="module")
def trained(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("train") / "model"
    run(main, TRAIN, "-o", folder)
    return folder


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained)


@pytest.fixture(scope="module")
def scenes(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    run(main, f"simulate {PLACE} --frequency 4000 --scenes 8 --sources 1 --level 70 -o", folder)
    return folder


@pytest.fixture(scope="module")
def csm(scenes):
    return np.array([io.read_input(file).spectra.csm[0] for file in sorted(scenes.glob("*.npz"))])


@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
def test_a_trained_model_finds_simulated_sources_at_their_level(model, scenes, csm, scale):
    truth = numbers(table(scenes / "truth.csv"), "x_m", "y_m", "z_m", "level_db")
    found = model.locate(scale * csm, 4000, model.setup.mics)
    np.testing.assert_allclose(found.position[:, 0], truth[:, :3], atol=0.03)  # cells of 5 cm
    # 200 averages scatter a level by 0.3 dB.
    np.testing.assert_allclose(found.level_db[:, 0] - 10 * np.log10(scale), 70, atol=1)
    assert found.valid.sum() == 8
    assert found.explained.min() > 0.9
    maps = model.source_map(scale * csm, 4000, model.setup.mics)
    cells = model.setup.grid.points[maps.reshape(8, -1).argmax(axis=1)]
    np.testing.assert_allclose(cells, truth[:, :3], atol=0.05)
    np.testing.assert_allclose(maps.sum(axis=(1, 2)), found.power[:, 0])


def test_silence_and_uncorrelated_noise_hold_no_source(model):
    found = model.locate([np.zeros((16, 16)), np.eye(16)], 4000, model.setup.mics)
    assert found.valid.shape == (2, 0)


def test_other_measurements_are_refused_by_their_difference(model, csm):
    mics, grid = model.setup.mics, model.setup.grid
    moved = mics + np.outer(np.arange(16) == 4, [0.005, 0, 0])
    for message, (matrix, frequency, array, region, speed) in {
        "16 microphones, not 15": (csm[:, 1:, 1:], 4000, mics[1:], None, 343),
        "microphone 5 .* 5 mm": (csm, 4000, moved, None, 343),
        "4000 Hz .* not 4100 Hz": (csm, 4100, mics, None, 343),
        "343 m/s, not 4000 Hz at 330 m/s": (csm, 4000, mics, None, 330),
        "z = 0.5 m, not 0.6 m": (csm, 4000, mics, acjax.Grid(grid.x, grid.y, 0.6, (2, 2)), 343),
        "y = -0.2 to 0.1 m, not 0 to 1": (
            csm,
            4000,
            mics,
            acjax.Grid(grid.x, (0, 1), 0.5, (2, 2)),
            343,
        ),
    }.items():
        with pytest.raises(acjax.InputError, match=message):
            model.locate(matrix, frequency, array, region, speed_of_sound=speed)


def test_locate_takes_a_recording_and_all_else_from_the_model(run, trained, tmp_path):
    run(main, f"simulate {PLACE} --sources 1 --sample-rate 44100 --seed 3 -o", tmp_path)
    given = tmp_path / "scene1.wav", "--model", trained, "-o", tmp_path / "out"
    run(main, "locate --calibration 1", *given)
    found, truth = table(tmp_path / "out" / "sources.csv"), table(tmp_path / "truth.csv")
    np.testing.assert_allclose(
        numbers(found, "x_m", "y_m"), numbers(truth, "x_m", "y_m"), atol=0.03
    )
    block = json.loads((tmp_path / "out" / "run.json").read_text())["checks"]["block_size"]
    # A bin holds 2 / block of white noise's power.
    assert float(found[0]["level_db"]) == pytest.approx(80 + 10 * np.log10(2 / block), abs=1)
    for options, message in {
        "--frequency 5000": "4000 Hz",
        "--distance 1 --area -0.1:0.3,-0.2:0.1": "z = 0.5 m, not 1 m",
        "--array ring32": "16 channels",
        "--exclude 3": "every channel",
        "--bands 4000:4000": "--model or --bands",
        "--method damas": "--model or --method",
        "--mach 0.1": "still air",
    }.items():
        assert message in run(main, f"locate {options}", *given, status=2).stderr


def test_no_run_overwrites_another(run, trained, scenes):
    before = (trained / "model.npz").stat().st_mtime_ns
    run(main, TRAIN, "-o", trained)
    refusal = run(main, TRAIN.replace("4000", "5000"), "-o", trained, status=2)
    assert "frequency = 4000.0, not 5000.0" in refusal.stderr
    assert (trained / "model.npz").stat().st_mtime_ns == before
    assert "holds other files" in run(main, TRAIN, "-o", scenes, status=2).stderr


@pytest.mark.parametrize("damage", ["cut", "layer", "nan", "settings", "version", "missing"])
def test_a_damaged_model_is_refused(trained, tmp_path, damage):
    file = shutil.copy(trained / "model.npz", tmp_path / "model.npz")
    variables, metadata = load_weights(file)
    if damage == "layer":
        del variables["params"]["stem"]
    if damage == "nan":
        variables["params"]["stem"][0, 0] = np.nan
    if damage == "settings":
        del metadata["fixed_model"]["growth"]
    save_weights(file, variables, metadata | {"format_version": 1 + (damage == "version")})
    if damage == "cut":
        file.write_bytes(file.read_bytes()[:-500])
    if damage == "missing":
        file.unlink()
    message = {"version": "format version 2", "missing": "holds no model.npz"}
    with pytest.raises(acjax.InputError, match=message.get(damage, "is damaged")):
        load_model(tmp_path)


def test_the_ensemble_trains_on_incoherent_sources_and_places_the_strongest(
    run, tmp_path, scenes, csm
):
    settings = "--set precision=bfloat16 --set widths=32, --set learning_rate=0.003"
    run(main, f"train mlp {PLACE} --frequency 4000 --preset smoke {settings} -o", tmp_path)
    ensemble = load_model(tmp_path)
    found = ensemble.locate(csm, 4000, ensemble.setup.mics)
    truth = numbers(table(scenes / "truth.csv"), "x_m", "y_m", "z_m")
    assert found.valid.shape == (8, 3)
    # A guess would be 13 cm off.
    assert np.linalg.norm(found.position[:, 0] - truth, axis=1).mean() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sources 4:2", "not of the form"),
        ("--snapshots 5", "--snapshots is for CSMs"),
        ("--frequency 500 --duration 2", "are for recordings"),
        ("--duration 1e5", "the limit is"),
        ("--snr nan", "--snr"),
        ("--distance 0", "runs through the array"),
    ],
)
def test_simulate_refuses_without_output(run, tmp_path, options, message):
    assert message in run(main, f"simulate {PLACE} {options} -o", tmp_path / "new", status=2).stderr
    assert not any(tmp_path.iterdir())
