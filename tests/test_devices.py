"""Batches spread over two devices give what one gives. As a program, this file is that check."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np

import acjax
from acjax.papers.batches import in_batches
from acjax.runtime.threads import over_devices
from tests.analysis import scene


def test_two_devices_give_the_results_of_one(tmp_path):
    two = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, "-m", "tests.test_devices", tmp_path]
    subprocess.run(command, check=True, env=os.environ | two, cwd=Path(__file__).parents[1])


def results(folder):
    places = [(0.2, 0.1, 0.5), (-0.3, 0.2, 0.5), (0.0, -0.25, 0.5), (0.1, 0.3, 0.5)]
    csm = np.concatenate([scene.exact_csm(place) for place in places])
    grid = acjax.Grid(*scene.AREA, 0.5, (11, 11))
    found = acjax.locate(csm, 4000, scene.MICS, grid)
    np.testing.assert_allclose(found.position[:, 0], places, atol=1e-3)
    jobs = [[folder.with_name(f"{number}.wav")] for number in range(3)]
    for (file,), place in zip(jobs, places, strict=False):
        acjax.io.write_wav(file, scene.pressure(place)[:30_000], scene.RATE)
    summary = acjax.report.save_batch(jobs, scene.settings(), folder)["summary"]
    return (
        found.position,
        found.power,
        acjax.clean_sc(csm, np.full(4, 4000), scene.MICS, grid.points),
        in_batches(jax.jit(lambda x: 2 * x[:, 0, 0].real), np.tile(csm, (100, 1, 1))),
        [[row[key] for key in ("x_m", "y_m", "level_db")] for row in summary],
    )


if __name__ == "__main__":
    both = threading.Barrier(2, timeout=60)

    def device(_):
        both.wait()
        return jax.jit(lambda x: x + 1)(np.ones(1)).device

    assert set(over_devices(device, range(2))) == set(jax.devices())
    spread = results(Path(sys.argv[1], "spread"))
    with jax.default_device(jax.devices()[1]):
        assert {*over_devices(lambda _: jax.numpy.ones(1).device, range(4))} == {jax.devices()[1]}
        jax.tree.map(np.testing.assert_array_equal, spread, results(Path(sys.argv[1], "one")))
