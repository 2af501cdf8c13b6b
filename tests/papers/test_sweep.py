import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from acjax.papers import xu_task
from acjax.sweep import figures
from acjax.training.loop import read_metrics
from experiments.freq_sweep import command as sweep

METHODS = ["densenet", "conventional", "damas", "clean-sc", "nnls", "network", "auto", "empty"]


def results(folder):
    with (folder / "results.csv").open(newline="") as file:
        return {
            (float(r["frequency_hz"]), r["method"]): float(r["mae_av"])
            for r in csv.DictReader(file)
        }


def contents(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def smoke(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    run(sweep, "--preset smoke --output", folder)
    return folder


def test_two_processes_make_the_sweep_of_one(smoke, tmp_path, free_address):
    def statuses(line, *second_only):
        address, cache = free_address(), {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        command = [sys.executable, "-m", "acjax", *line.split(), "-o", tmp_path / "out"]
        programs = [
            subprocess.Popen(
                [*command, f"--cluster={rank}/2@{address}", *second_only * rank],
                env=os.environ | cache,
            )
            for rank in (0, 1)
        ]
        try:
            return [program.wait(400) for program in programs]
        finally:
            for program in programs:
                program.kill()

    assert statuses("sweep --preset smoke --frequency 2000") == [0, 0]
    one, two = (read_metrics(folder / "2000Hz-6") for folder in (smoke, tmp_path / "out"))
    np.testing.assert_allclose([r["loss"] for r in two], [r["loss"] for r in one], rtol=1e-3)
    expected = {key: error for key, error in results(smoke).items() if key[0] == 2000}
    assert results(tmp_path / "out") == pytest.approx(expected, abs=2e-3)
    assert statuses("sweep --preset smoke --set seed=1") == [2, 2]
    assert statuses("sweep --preset smoke", "--set=seed=1") == [2, 2]


@pytest.mark.parametrize("value", ["2/2@localhost:7000", "0/2@localhost", "two", "slurm"])
def test_a_bad_cluster_is_refused(value, tmp_path, monkeypatch):
    monkeypatch.delenv("SLURM_STEP_NODELIST", raising=False)
    result = CliRunner().invoke(sweep, ["--cluster", value, "-o", str(tmp_path / "new")])
    assert result.exit_code == 2 and "--cluster" in result.stderr


def test_the_smoke_sweep_scores_every_method_and_does_nothing_twice(run, smoke):
    errors = results(smoke)
    assert list(errors) == [(hertz, method) for hertz in (800, 2000) for method in METHODS]
    for hertz in (800, 2000):
        assert errors[hertz, "empty"] == pytest.approx(6 / 225)
        assert errors[hertz, "nnls"] < 1e-4
        assert errors[hertz, "conventional"] > 0.1
    assert len(list(smoke.glob("fig[456]_*.png"))) == 3

    models = contents(smoke / "800Hz-6")
    table = (smoke / "results.csv").read_bytes()
    run(sweep, "--preset smoke --output", smoke, "--frequency", 800)
    assert contents(smoke / "800Hz-6") == models
    assert (smoke / "results.csv").read_bytes() == table  # with its timings, and with 2 kHz

    refusal = run(sweep, "--preset smoke --output", smoke, "--set", "seed=1", status=2)
    assert "holds a run with seed = 0, not 1" in refusal.stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=3", "no setting 'epoch'"),
        ("epochs=0", "epochs takes a number from 1"),
        ("loss=mse", "loss is one of cross-entropy, mae"),
        ("count=(7, 3)", "count is (fewest, most)"),
        ("count=(1, 300)", "count takes whole numbers from 1 to 225"),
        ("blocks=(2.5,)", "blocks takes whole numbers"),
        ("blocks=4", "blocks needs a value like (2,)"),
        ("precision=half", "precision is one of"),
        ("z=0", "cuts the array"),
    ],
)
def test_a_bad_setting_is_refused_and_leaves_nothing(run, tmp_path, setting, message):
    refusal = run(sweep, "--preset smoke --set", setting, "-o", tmp_path / "new", status=2)
    assert message in refusal.stderr
    assert not (tmp_path / "new").exists()


def test_equation_11_waits_for_the_plateau_of_the_empty_map_to_end():
    empty = 6 / 225
    curve = [empty] * 300 + list(np.linspace(empty, 0.004, 400)) + [0.004] * 200
    stops = [n for n in range(len(curve)) if xu_task.has_converged(curve[:n], empty)]
    # The ramp falls by 0.001 in 18 epochs, so 82 flat ones must follow it.
    assert stops[0] == pytest.approx(700 + 82, abs=2)


def test_the_paper_preset_is_the_papers_regime():
    config = xu_task.preset("paper")
    assert (config.batch_size, config.batches_per_epoch, config.updates_per_batch) == (512, 1, 10)
    assert (config.validation_scenes, config.early_stop) == (1000, True)
    assert xu_task.network(config).blocks == (6, 12, 48, 32)


def test_the_inverse_fit_uses_the_papers_range():
    ratio = np.array([0.02, 0.05, 0.2, 3.0])
    assert figures.inverse_fit(ratio, np.r_[6e-4 / ratio[:3], 9]) == pytest.approx(6e-4)
    assert figures.inverse_fit(ratio[3:], np.ones(1)) is None
