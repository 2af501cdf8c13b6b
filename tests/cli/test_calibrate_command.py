"""`acjax calibrate`, and what its files do for `acjax locate`."""

import json
from pathlib import Path

import numpy as np
import pytest

from experiments.worked_examples import run_page
from tests.cli.test_docs import shows


def test_the_worked_example_prints_what_it_shows_and_mends_the_level(table):
    ((shown, printed),) = run_page("calibration", {})
    assert [line for line in shown.splitlines() if not shows(printed, line)] == []
    record = json.loads(Path("calibrated/calibration.json").read_text("utf-8"))
    (found,) = table("results/sources.csv")
    place = [float(found[f"{axis}_m"]) for axis in "xyz"]
    np.testing.assert_allclose(place, record["places"][0]["position_m"], atol=0.025)
    # The band's share of white noise, times the gain that all channels have in common.
    common = 2 * np.random.default_rng(0).normal(size=(5, 24))[3].mean()
    level = 10 * np.log10(0.01 * (4467 - 3548) / 12_000) + common
    assert float(found["level_db"]) == pytest.approx(level, abs=0.12)


def test_one_place_is_refused_and_nothing_is_written(acjax, wav):
    wav("place.wav", np.random.default_rng(0).normal(size=(4000, 16)))
    refusal = acjax("calibrate place.wav --array uma16 -o out", 2).stderr
    assert "at least 5 places" in refusal and not Path("out").exists()
