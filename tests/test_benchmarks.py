"""The benchmarks' rivals do the same work as acjax. Nothing here is timed."""

import jax
import numpy as np
import pytest
from click.testing import CliRunner

import acjax
from benchmarks import __main__ as runner
from benchmarks import batches
from benchmarks.scenes import sunflower


@pytest.mark.parametrize("lowest", [1000, 4000])
def test_numpy_gives_the_same_maps(lowest):
    setup = sunflower(7), acjax.Grid((-1, 1), (-1, 1), 1.0, (5, 4)), np.linspace(4000, lowest, 10)
    found, *scenes = batches.with_acjax(*setup)(2)
    for at_once in (8, 100):
        expected = batches.with_numpy(*setup, *scenes, at_once=at_once)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_each_part_leaves_its_output_and_a_failure_stops_no_other(tmp_path, monkeypatch):
    monkeypatch.setitem(runner.TABLES, "kernels", "no_such_module")
    monkeypatch.setitem(runner.TABLES, "memory", "acjax --version")
    result = CliRunner().invoke(runner.main, ["kernels", "memory", "-o", str(tmp_path)])
    assert result.exit_code == 1 and "failed: kernels." in result.stderr
    assert acjax.__version__ in (tmp_path / "memory.md").read_text()


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="This machine has a GPU")
def test_no_cpu_figure_passes_for_a_gpu_one(tmp_path):
    result = CliRunner().invoke(runner.main, ["--gpu", "-o", str(tmp_path / "out")])
    assert "finds no GPU" in result.stderr and not (tmp_path / "out").exists()
