"""`acjax check` and `acjax demo`."""

import json
from pathlib import Path

import numpy as np
import pytest

from acjax.cli.demo import SOURCES
from tests.analysis.scene import band_level, noise, pressure

REGION = "--distance 0.5 --area -0.5:0.5,-0.5:0.5"


def test_check_reports_faults_averages_and_resolution(acjax, wav):
    samples = pressure() + noise(50)
    samples[:, 3] *= -1
    samples[:, 11] = 0
    wav(samples=samples)
    text = acjax(f"check take.wav --array square16 {REGION}").stdout
    for expected in ("Channel 4 is inverted", "Channel 12 is dead", "128 blocks", "Usable band"):
        assert expected in text
    record = json.loads(Path("acjax-check/check.json").read_text())["checks"]
    assert [fault["channel"] for fault in record["faults"]] == [4, 12]
    assert Path("acjax-check/array.png").read_bytes().startswith(b"\x89PNG")


def test_check_needs_no_region_and_no_recording(acjax, wav):
    wav()
    assert "no fault found" in acjax("check take.wav --array square16").stdout
    record = json.loads(acjax(f"check --array square16 {REGION} --json").stdout)["checks"]
    # The far-field width, 2 z tan(asin(0.1139 λ / pitch)), is 0.239 m at 4 kHz.
    band = record["frequencies_hz"].index(4000)
    assert record["resolution"]["beam_width"][band] == pytest.approx(0.239, rel=0.04)
    assert "--array" in acjax("check", status=2).stderr


def test_check_and_locate_share_a_folder(acjax, wav):
    wav()
    acjax(f"locate take.wav --array square16 {REGION} --bands 4000:4000 --method clean-sc -o out")
    acjax("check --array square16 -o out")
    assert Path("out/sources.csv").exists() and Path("out/array.png").exists()


def test_the_demo_finds_what_it_simulated_and_prints_a_command_that_repeats_it(acjax, table):
    text = acjax("demo").stdout
    rows = table("acjax-demo/sources.csv")
    assert len(rows) == 5 * len(SOURCES)
    for row in rows:
        *position, level = SOURCES[int(row["source"]) - 1]
        np.testing.assert_allclose([float(row[f"{a}_m"]) for a in "xyz"], position, atol=0.005)
        expected = band_level(float(row["frequency_hz"]), level)
        assert float(row["level_db"]) == pytest.approx(expected, abs=0.7)
        assert not row["flags"]
    acjax(next(line for line in text.splitlines() if line.startswith("$ acjax "))[8:])
    assert table("acjax-demo/sources.csv") == rows
    assert Path("acjax-demo/recording.wav").exists()
