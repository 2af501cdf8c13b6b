"""What release 0.2.1 stored still opens, whole. write.py says how the files of v1 were made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

import acjax
from acjax import io, report
from acjax.models.weights import load_weights
from acjax.papers.fixed_model import TASKS, load_model, train_model
from acjax.training import checkpoint
from acjax.training.loop import read_metrics
from tests.stored.write import FREQUENCY, POSITION, POWER

V1 = Path(__file__).with_name("v1")
SIDE = (-0.4, 0.4)
SETTINGS = acjax.Settings(
    distance=1.0, area=(SIDE, SIDE), frequency=FREQUENCY, method="clean-sc", spacing=0.1
)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def assert_holds(new, old):
    """Every field of `old` is in `new`, with a value of the same kind."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        assert isinstance(new, list)
        for pair in zip(new, old, strict=False):
            assert_holds(*pair)
    elif old is not None:
        assert isinstance(new, type(old))


def test_weights():
    variables, metadata = load_weights(V1 / "weights.npz")
    assert metadata == {"format_version": 1, "width": 3}
    ((name, kernel),) = flatten_dict(variables).items()
    assert name == ("params", "dense", "kernel") and kernel.dtype == np.float32
    assert kernel.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_csm():
    stored, mics = io.read_input(V1 / "csm.npz"), io.read_geometry(V1 / "array.csv").mics
    assert (stored.spectra.snapshots, stored.speed_of_sound, stored.in_pascal) == (200, 340, True)
    assert stored.spectra.frequencies.tolist() == [FREQUENCY]
    np.testing.assert_allclose(stored.mics, mics, atol=1e-7)
    r = np.linalg.norm(POSITION - mics, axis=1)
    paths = np.linalg.norm(POSITION - mics.mean(0)) / r * np.exp(-2j * np.pi * FREQUENCY * r / 340)
    expected = POWER * (np.outer(paths, paths.conj()) + 0.01 * np.eye(8))
    np.testing.assert_allclose(stored.spectra.csm, [expected], rtol=1e-5)


@pytest.mark.parametrize("name", ["single", "batch/csm", "batch/twin"])
def test_maps_and_their_record(name):
    with np.load(V1 / name / "maps.npz") as file:
        assert (file["format_version"], file["unit"], file["frequencies"]) == (1, "Pa^2", FREQUENCY)
        _, ix, iy = np.unravel_index(file["maps"].argmax(), (1, 9, 9))
        np.testing.assert_allclose((file["x"][ix], file["y"][iy], *file["z"]), POSITION)
        np.testing.assert_allclose(file["maps"].sum(), POWER, rtol=0.01)
    (source,) = read(V1 / name / "run.json")["sources"]
    assert (source["x_m"], source["y_m"], source["z_m"]) == POSITION
    assert source["level_db"] == pytest.approx(80, abs=0.01)


@pytest.mark.parametrize("kind", ["single", "batch", "check"])
def test_a_rerun_replaces_a_stored_folder_and_writes_all_that_it_held(kind, tmp_path):
    folder = Path(shutil.copytree(V1 / kind, tmp_path / "results"))
    files = [Path(shutil.copy(V1 / "csm.npz", tmp_path / name)) for name in ("csm.npz", "twin.npz")]
    if kind == "single":
        report.save(acjax.analyse(files[0], SETTINGS), folder)
    elif kind == "batch":
        report.save_batch([[file] for file in files], SETTINGS, folder)
    else:
        report.save_checks(acjax.check(files[0], SETTINGS), folder)
    for old in (V1 / kind).rglob("*.*"):
        new = folder / old.relative_to(V1 / kind)
        if old.suffix == ".json":
            assert tmp_path.name in new.read_text(encoding="utf-8")
            assert_holds(read(new), read(old))
        elif old.suffix == ".csv":
            assert new.read_text().startswith(old.read_text().splitlines()[0])
        else:
            with np.load(old) as then, np.load(new) as now:
                assert all(now[key].shape == then[key].shape for key in then)
                np.testing.assert_allclose(now["maps"], then["maps"], atol=1e-3 * POWER)


@pytest.mark.parametrize("kind", ["densenet", "mlp"])
def test_a_saved_model_predicts_what_it_did(kind):
    stored, expected = io.read_input(V1 / "csm.npz"), read(V1 / "predictions.json")[kind]
    model = load_model(V1 / kind)
    found = model.locate(stored.spectra.csm[0], FREQUENCY, stored.mics, speed_of_sound=340.0)
    assert len(expected["power"]) >= 1
    # Processors differ in how they round float32 sums.
    np.testing.assert_allclose(found.position, expected["position"], atol=1e-4)
    np.testing.assert_allclose(found.power, expected["power"], rtol=1e-3)


def todays_config(kind):
    """The stored run's command today: its settings, and the default of each one added since."""
    config = TASKS[kind].preset("smoke")
    then = load_weights(V1 / kind / "model.npz")[1]["fixed_model"]
    config.update({key: tuple(x) if isinstance(x, list) else x for key, x in then.items()})
    return config


@pytest.mark.parametrize("kind", ["densenet", "mlp"])
def test_a_finished_run_is_loaded_and_left_as_it_is(kind, tmp_path):
    folder = Path(shutil.copytree(V1 / kind, tmp_path / "run"))
    train_model(todays_config(kind), folder)
    assert {p.name: p.read_bytes() for p in folder.iterdir()} == {
        p.name: p.read_bytes() for p in (V1 / kind).iterdir()
    }


@pytest.mark.parametrize("kind", ["densenet", "mlp"])
def test_an_unfinished_run_goes_on_to_the_model_that_it_would_have_given(kind, tmp_path):
    folder = Path(shutil.copytree(V1 / f"{kind}-run", tmp_path / "run"))
    begun = read_metrics(folder)
    train_model(todays_config(kind), folder)
    *earlier, last = read_metrics(folder)
    assert earlier == begun and len(begun) == 2  # with their clocks, so nothing was trained again
    # The MLPs train in bfloat16, whose rounding differs between processors.
    assert last["loss"] == pytest.approx(read_metrics(V1 / kind)[-1]["loss"], rel=0.02)
    now, then = (flatten_dict(load_weights(f / "model.npz")[0]) for f in (folder, V1 / kind))
    assert now.keys() == then.keys()
    errors = np.concatenate([np.ravel(now[key] - then[key]) for key in then])
    assert np.median(abs(errors)) < 1e-4  # one step of Adam moves a weight by 1e-3


def test_a_setting_that_a_run_lacks_has_the_value_of_its_time(tmp_path, monkeypatch):
    monkeypatch.setitem(checkpoint.LATER_SETTINGS, "dropout", 0.0)
    shutil.copy(V1 / "mlp/config.json", tmp_path)
    then = read(tmp_path / "config.json")["config"]
    checkpoint.claim_folder(tmp_path, ConfigDict(then | {"dropout": 0.0}))
    with pytest.raises(acjax.InputError, match=r"dropout = 0\.0, not 0\.5"):
        checkpoint.claim_folder(tmp_path, ConfigDict(then | {"dropout": 0.5}))
