import contextlib
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from acjax import InputError
from acjax.training import override, train
from acjax.training.loop import read_metrics
from tests.training import toy


def in_process(folder, task=toy.TASK, **changes):
    return train(task, toy.config(**changes), folder, devices=jax.devices()[:1])


def as_program(folder, devices, killed_at=-1):
    command = [sys.executable, toy.__file__, folder, str(devices), str(killed_at)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@contextlib.contextmanager
def two_programs(folder, address, second_killed_at=-1):
    lines = [
        [sys.executable, toy.__file__, folder, "1", str(killed_at), address, str(rank)]
        for rank, killed_at in enumerate([-1, second_killed_at])
    ]
    programs = [subprocess.Popen(line) for line in lines]
    try:
        yield programs
    finally:
        for program in programs:
            program.kill()
            program.wait()


def assert_same_run(folder, reference):
    expected_folder, expected = reference
    # Sums taken in another order differ by rounding.
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), in_process(folder), expected
    )
    rows = [
        [(row["step"], row["loss"]) for row in read_metrics(each)]
        for each in (folder, expected_folder)
    ]
    np.testing.assert_allclose(*rows, rtol=1e-3)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return folder, in_process(folder)


def test_training_learns_and_logs(reference):
    rows = read_metrics(reference[0])
    assert [row["step"] for row in rows] == [10, 20, 30, 40, 50, 60]
    assert rows[-1]["loss"] < rows[0]["loss"] / 2


def test_two_devices_make_the_same_updates_as_one(reference, tmp_path):
    assert as_program(tmp_path, 2).returncode == 0
    assert {row["devices"] for row in read_metrics(tmp_path)} == {2}
    assert_same_run(tmp_path, reference)


def test_a_killed_run_continues_on_another_number_of_devices(reference, tmp_path):
    assert as_program(tmp_path, 2, killed_at=40).returncode == -signal.SIGKILL
    assert read_metrics(tmp_path)[-1]["step"] == 30  # past the checkpoint at 20
    assert_same_run(tmp_path, reference)
    assert ["devices" in row for row in read_metrics(tmp_path)] == [True] * 2 + [False] * 4


def test_two_processes_match_one_and_resume_after_one_is_killed(reference, tmp_path, free_address):
    with two_programs(tmp_path, free_address(), second_killed_at=40) as (_, second):
        assert second.wait() == -signal.SIGKILL
    before = read_metrics(tmp_path)
    assert before[-1]["step"] in (30, 40)  # past the checkpoint at 20, and without one at 40
    with two_programs(tmp_path, free_address()) as programs:
        assert [program.wait() for program in programs] == [0, 0]
    after = read_metrics(tmp_path)
    assert after[:2] == before[:2] and [row["devices"] for row in after] == [2] * 6
    assert_same_run(tmp_path, reference)


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    def simulate(key, step, index):
        x, y = toy.simulate(key, step, index)
        return x, jnp.where(step < 35, y, jnp.nan)

    with pytest.raises(InputError, match=r"diverged by step 40.*is 20"):
        in_process(tmp_path, toy.TASK._replace(simulate=simulate))
    assert [each.name for each in (tmp_path / "checkpoints").iterdir()] == ["20"]


def test_a_damaged_checkpoint_is_named(tmp_path):
    in_process(tmp_path)
    for file in (tmp_path / "checkpoints/60").rglob("d/*"):
        file.write_bytes(b"")
    assert "60 is damaged" in as_program(tmp_path, 1).stderr


def test_no_run_overwrites_another_or_other_files(reference, tmp_path):
    with pytest.raises(InputError, match="seed = 0, not 1"):
        in_process(reference[0], seed=1)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        in_process(tmp_path)


def test_settings_are_typed_and_known():
    assert override(toy.config(), ["learning_rate=1e-4"]).learning_rate == 1e-4
    with pytest.raises(InputError, match="no setting 'step'"):
        override(toy.config(), ["step=5"])
    with pytest.raises(InputError, match="needs a value like 60"):
        override(toy.config(), ["steps=many"])
