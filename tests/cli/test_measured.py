"""The command on other people's measurements."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io

SPEAKERS = [(-1.54, -0.43), (-0.80, -0.45), (0.15, -0.48), (-0.66, -0.68)]
TRAILING_EDGE = [(-0.25, -0.09), (-0.25, 0.06)]


def misses(rows, truth):
    """For each true position, the distance to the nearest of as many strongest rows."""
    found = np.array([(float(row["x_m"]), float(row["y_m"])) for row in rows[: len(truth)]])
    return np.linalg.norm(found - np.array(truth)[:, None], axis=2).min(axis=1)


@pytest.mark.parametrize("method", ["network", "clean-sc"])
def test_four_loudspeakers(method, acjax, table, data):
    file = scipy.io.loadmat(data / "four-speakers/damasdemo.mat")
    np.savez(
        "speakers.npz", csm=file["Data"][None], frequencies=file["F"].ravel(), mics=file["Pmic"]
    )
    acjax(
        "locate speakers.npz --distance 4.41 --area -2:0.6,-1.2:0.1 --frequency 4858 "
        f"--speed-of-sound 344 --method {method} -o out"
    )
    rows = table("out/sources.csv")
    assert misses(rows, SPEAKERS).max() < 0.05
    assert not any(row["flags"] for row in rows[:4])


@pytest.mark.parametrize("method", ["network", "clean-sc"])
def test_both_trailing_edge_sources_of_the_airfoil(method, acjax, table, data):
    folder = data / "acoular-airfoil"
    acjax(
        f"locate {folder}/example_data.h5 --array {folder}/array_56.xml --exclude 2,8 "
        f"--calibration {folder}/example_calib.xml --distance 0.68 --area -0.6:0,-0.3:0.3 "
        f"--bands 4000:4000 --speed-of-sound 346.04 --method {method} -o out"
    )
    assert misses(table("out/sources.csv"), TRAILING_EDGE).max() < 0.05
    assert not json.loads(Path("out/run.json").read_text())["checks"]["faults"]


def test_the_example_for_users_of_acoular_runs(acjax, table, data):
    page = (Path(__file__).parents[2] / "docs/from-acoular.md").read_text(encoding="utf-8")
    for file in (data / "acoular-airfoil").iterdir():
        Path(file.name).symlink_to(file)
    acjax(re.search(r"```sh\nacjax (.*?)```", page, re.DOTALL)[1].replace("\\\n", ""))
    rows = [row for row in table("airfoil/sources.csv") if float(row["frequency_hz"]) == 4000]
    assert misses(rows, TRAILING_EDGE).max() < 0.05


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("four-speakers/data_rfx.mat", 128),
        ("format-aiaa-b11a/b11aCsmEss.h5", 8),
        ("format-aiaa-b11a/b11aTimeSeries.h5", 8),
    ],
)
def test_files_that_carry_their_geometry_open_as_they_are(name, count, acjax, data):
    assert f"{count} microphones" in acjax(f"check {data / name}").stdout
