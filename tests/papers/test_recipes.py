"""The settings of a DenseNet's recipe."""

import csv
import json

import numpy as np
import pytest

from acjax import InputError
from acjax.papers import xu_task
from acjax.papers.fixed_model import load_model
from acjax.papers.noise_recipe import as_begun, configured
from acjax.papers.own_array import own_config
from acjax.papers.xu_input import input_side, whitener
from acjax.papers.xu_scenes import paper_setup
from acjax.training import override
from acjax.training.checkpoint import LATER_SETTINGS, claim_folder
from experiments import densenet_runs

SMOKE = xu_task.preset("smoke")


@pytest.mark.parametrize("order", ["angle", "neighbours"])
def test_an_order_of_the_microphones_gives_neighbours_neighbouring_rows(order):
    config, turns = override(SMOKE, ["whitening_db=0", f"mic_order={order}"]), [3, 0, 5, 1, 4, 2]
    config.mics = tuple((np.cos(turn / 2 - 1), np.sin(turn / 2 - 1), 0.0) for turn in turns)
    matrix = whitener(config)
    np.testing.assert_allclose(np.sort(matrix, axis=0)[-2:], [[0] * 6, [1] * 6], atol=1e-5)
    along = np.array(turns)[matrix.argmax(axis=0)]
    assert (abs(np.diff(along)) == 1).sum() >= 4


def test_the_modes_that_are_kept_lie_above_the_noise_and_are_white():
    config, setup = override(SMOKE, ["modes_db=20", "whitening_db=60"]), paper_setup(2000)
    paths, matrix = np.asarray(setup.transfer(setup.grid.points)), whitener(config)
    mean = (paths.T @ paths.conj()).real
    assert matrix.shape == (64, input_side(config)) == (64, 32)
    image = matrix.T @ mean @ matrix
    np.testing.assert_allclose(image / image[-1, -1], np.eye(32), atol=1e-2)
    noise = np.diag(mean).mean() / 100 * np.sum(matrix**2, axis=0)
    assert (np.diag(image) > noise).all()


def test_the_cpu_preset_follows_the_noise_and_a_setting_has_the_last_word():
    cpu = xu_task.preset("cpu")
    assert configured(cpu, "cpu", []) == cpu
    noisy = configured(cpu, "cpu", ["snr_db=30", "growth=16"])
    assert (noisy.modes_db, noisy.whitening_db, noisy.growth) == (30, 30, 16)
    assert configured(xu_task.preset("paper"), "paper", ["snr_db=30"]).modes_db == 0
    assert own_config("densenet", paper_setup(2000)).modes_db == 20


def test_a_run_that_is_older_than_the_recipe_goes_on_as_it_began(tmp_path):
    then = json.loads(override(xu_task.preset("cpu"), ["snr_db=20"]).to_json())
    then = {key: value for key, value in then.items() if key not in LATER_SETTINGS}
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1, "config": then}))

    def resume(*settings):
        config = as_begun(configured(xu_task.preset("cpu"), "cpu", settings), tmp_path)
        claim_folder(tmp_path, config)
        return config

    assert resume("snr_db=20").growth == 64
    with pytest.raises(InputError, match="growth = 64, not 16"):
        resume("snr_db=20", "growth=16")


def test_runs_are_listed_and_one_starts_from_the_weights_of_another(run, tmp_path):
    small = (
        "--preset smoke --scenes 20 --set epochs=1 --set batches_per_epoch=2 --set modes_db=10 "
        f"--set warmup_epochs=0 --set stem=8,64,64 --set blocks=1, -o {tmp_path}"
    )
    run(densenet_runs.main, f"first {small}")
    start = f"--set start_from={tmp_path / 'first'} --set seed=1"
    run(densenet_runs.main, f"second {small} {start} --set optimizer=muon")
    first, second = (load_model(tmp_path / x).variables["params"] for x in ("first", "second"))
    # Two steps move a weight far less than another seed would.
    assert 0 < abs(first["stem"] - second["stem"]).max() < 0.2 * first["stem"].std()
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [(row["run"], row["frequency_hz"], row["scenes"]) for row in rows] == [
        (name, "2000.0", "128") for name in ("first", "second")
    ]
    assert float(rows[0]["mae_av"]) == pytest.approx(6 / 225, rel=0.1)  # hardly trained, so empty
    assert "optimizer=muon" in rows[1]["settings"] and "optimizer" not in rows[0]["settings"]
    refusal = run(densenet_runs.main, f"third {small} {start} --set growth=4", status=2)
    assert "has other layers" in refusal.stderr and not (tmp_path / "third").exists()
