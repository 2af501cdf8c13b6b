"""The files of a run, and the folder that holds them."""

import csv
import errno
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from acjax.errors import InputError
from acjax.report import save
from acjax.report.folder import publishing, write_manifest
from acjax.report.payload import payload
from tests.analysis import scene


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in folder.rglob("*")
    }


def publish(folder, **files):
    with publishing(folder, "run.json") as staging:
        for name, text in files.items():
            (staging / name).write_text(text)
        write_manifest(staging, "run.json", {})


@pytest.fixture(scope="module")
def saved(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save(analysis, folder)
    return folder


def test_the_tables_and_maps_hold_the_result(saved, analysis, names):
    header, *rows = csv.reader((saved / "sources.csv").read_text(encoding="utf-8").splitlines())
    assert ", ".join(header) == (
        "source, frequency_hz, x_m, y_m, z_m, level_db, level_unit, x_std_m, y_std_m, z_std_m, "
        "level_std_db, flags, azimuth_deg, elevation_deg, azimuth_std_deg, elevation_std_deg, "
        "kind, size_m, axis_x, axis_y, axis_z, x0_m, y0_m, z0_m, x1_m, y1_m, z1_m"
    )
    assert [row[:2] for row in rows[:3]] == [["1", "3150.0"], ["2", "3150.0"], ["1", "4000.0"]]
    np.testing.assert_allclose(np.array(rows[1][2:5], float), (-0.25, -0.2, 0.5), atol=0.03)
    assert rows[0][6:12] == ["dB SPL", "0.02", "0.01", "0.0", "0.3", ""]
    with np.load(saved / "maps.npz") as file:
        ix, iy = np.unravel_index(file["maps"][1].argmax(), (41, 41))
        np.testing.assert_allclose((file["x"][ix], file["y"][iy]), (0.2, 0.1))
        assert file["format_version"] == 1 and file["unit"] == "Pa^2"
    record = json.loads((saved / "run.json").read_text(), parse_constant=pytest.fail)
    assert record["sources"][0]["level_db"] == float(rows[0][5])
    assert record["regions"][0]["region"] == names[0]
    assert record["grid"]["spacing"] == [0.025, 0.025]


def test_levels_per_hertz_over_time_are_those_of_the_whole():
    changes = {"bands": (4000, 5000), "per_hertz": True, "every": 0.25, "stop": 0.5}
    timeline = payload(scene.run(scene.pressure(), method="conventional", **changes))["timeline"]
    (track,), density = timeline["tracks"], 80 - 10 * np.log10(scene.RATE / 2)
    tops = [frame["top"] for frame in timeline["frames"]]
    np.testing.assert_allclose([track["values"][-1], tops], density, atol=0.7)


def test_a_name_is_no_formula_in_a_spreadsheet(saved, names):
    rows = list(csv.DictReader((saved / "regions.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["region"] for row in rows[::3]] == ["'" + names[0], *names[1:]]


def test_a_rerun_equals_a_run_in_an_empty_folder(analysis, tmp_path):
    plain = replace(analysis, regions=(), sources=analysis.sources[:1])
    save(analysis, tmp_path / "used")
    save(plain, tmp_path / "used")
    save(plain, tmp_path / "fresh")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")
    assert "regions.csv" not in contents(tmp_path / "used")


def test_other_peoples_files_are_never_removed(tmp_path):
    (tmp_path / "notes").write_text("mine")
    publish(tmp_path, a="1", b="1", c="1")
    (tmp_path / "b").write_text("edited")
    publish(tmp_path, a="2")
    found = contents(tmp_path)
    assert (found["notes"], found["a"], found["b"], "c" in found) == (
        b"mine",
        b"2",
        b"edited",
        False,
    )
    for name in ("notes", "b"):
        with pytest.raises(InputError, match=f"{name} was not written by acjax"):
            publish(tmp_path, a="3", **{name: "3"})
    assert contents(tmp_path) == found


@pytest.mark.parametrize("text", ["{}", "[1]", "not json", '{"format": "other", "files": {}}'])
def test_another_programs_run_json_is_not_replaced(text, tmp_path):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=r"run\.json was not written by acjax"):
        publish(tmp_path, a="1")


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    publish(tmp_path, a="1")
    record = json.loads((tmp_path / "run.json").read_text())
    record |= {"files": {"../a": record["files"]["a"]}, "folders": [".."]}
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/run.json").write_text(json.dumps(record))
    publish(tmp_path / "inner", b="2")
    assert (tmp_path / "a").read_text() == "1"


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_at_any_step_leaves_things_as_they_were(failure, earlier, tmp_path, monkeypatch):
    folder = tmp_path / "deep/results"
    if earlier:
        publish(folder, a="1", b="1")
    before = contents(tmp_path)
    steps = {"write_text": 4, "replace": 6} if earlier else {"write_text": 3, "replace": 1}
    for name, fatal in [(name, n) for name, count in steps.items() for n in range(count)]:
        calls, real = iter(range(99)), getattr(Path, name)

        def fail(*args, real=real, calls=calls, fatal=fatal, **kwargs):
            result = real(*args, **kwargs)
            if next(calls) == fatal:
                raise failure
            return result

        with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, InputError)) as info:
            patch.setattr(Path, name, fail)
            publish(folder, a="2", c="2")
        assert info.value is failure or "cannot be written: No space left" in str(info.value)
        assert contents(tmp_path) == before
