"""`acjax locate --runs`, and figures by band."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from acjax import io
from acjax.campaign.differences import difference_maps
from acjax.campaign.run import Result
from acjax.campaign.table import read_runs
from acjax.errors import InputError
from acjax.report import batch
from acjax.results import Spectra
from experiments.campaign import run_example
from tests.analysis import scene

VENT = (-0.25, -0.2, 0.5)
SEARCH = "--distance 0.5 --area -0.5:0.5,-0.5:0.5 --frequency 4000 --method clean-sc"
LOCATE = f"locate {SEARCH} --regions parts.csv -o out"


def store(name, model, vent=1e-3, speed=343.0):
    """The CSM of two sources with these powers."""
    csm = scene.exact_csm(frequencies=[4000 * 343 / speed], power=model) + 1e-5 * np.eye(16)
    csm += scene.exact_csm(VENT, [4000 * 343 / speed], power=vent)
    Path(name).parent.mkdir(exist_ok=True)
    io.write_csm(name, Spectra(csm, np.array([4000.0]), 10_000), scene.MICS)


@pytest.fixture(autouse=True)
def files(workplace):
    Path("parts.csv").write_text("model,circle,0.2,0.1,0.2\nvent,circle,-0.25,-0.2,0.2")
    store("a.npz", 1e-3)
    store("b.npz", 4e-3)


def result(name):
    return Result(
        name, {}, Path("out", name), json.loads(Path("out", name, "run.json").read_text())
    )


def test_the_worked_example_recovers_its_fifth_power_law(table):
    run_example()
    (law,) = table("sweep/power-law.csv")
    assert float(law["exponent"]) == pytest.approx(5, abs=0.15) and law["runs"] == "4"
    at_30 = float(law["level_at_1_db"]) + 10 * float(law["exponent"]) * np.log10(30)
    assert at_30 == pytest.approx(60 - 10 * np.log10(0.6), abs=0.3)
    assert len(table("sweep/regions.csv")) == 4 * 9
    for name in "power-law", "spectra-trailing edge", "difference-u60":
        assert Path(f"sweep/{name}.png").exists()


def test_each_run_has_its_own_settings_and_is_set_against_its_reference(acjax, table):
    """The table lies in another folder, as a German spreadsheet saves it."""
    store("day/warm.npz", 2e-3, speed=360)
    store("day/empty.npz", 0)
    Path("day/runs.csv").write_text(
        "\ufeffTests of Monday\r\n\r\n"
        "File;Run;Speed of sound [m/s];Background;Angle;Notes;reference\r\n"
        "..\\a.npz;base;;;-4;=1+1;\r\n"
        "warm.npz;../warm;360,0;;2,5;;\r\n"
        "b.npz;;;empty.npz;0;;../warm\r\n",
        encoding="utf-8",
    )
    printed = acjax(f"{LOCATE} --runs day/runs.csv").stdout
    assert "sets --speed-of-sound, --background" in printed and "are Angle, Notes" in printed
    rows = {(row["run"], row["region"]): row for row in table("out/regions.csv")}
    assert [rows[run, "model"]["Angle"] for run in ("base", "../warm", "b")] == ["-4", "2.5", "0"]
    assert rows["base", "model"]["Notes"] == "'=1+1"
    assert float(rows["../warm", "model"]["difference_db"]) == pytest.approx(3, abs=0.2)
    assert float(rows["b", "model"]["difference_db"]) == pytest.approx(3, abs=0.2)
    assert (rows["b", "vent"]["flags"], rows["b", "vent"]["difference_db"]) == ("floor", "")
    assert {path.name for path in Path("out").iterdir() if path.is_dir()} == {
        "base",
        "_._warm",
        "b",
    }
    assert {row["run"] for row in table("out/sources.csv")} == {"base", "../warm", "b"}


@pytest.mark.parametrize("method", ["conventional", "clean-sc"])
def test_a_map_of_differences_shows_what_changed(method, acjax):
    Path("runs.csv").write_text("file,spacing\na.npz,0.025\nb.npz,0.02")
    acjax(f"{LOCATE} --runs runs.csv --method {method}")
    maps = difference_maps(result("b"), result("a"))
    x, y = maps.axes.values()
    model, vent = (
        maps.level_db[0, abs(x - at[0]).argmin(), abs(y - at[1]).argmin()]
        for at in (scene.SOURCE, VENT)
    )
    # In a conventional map, the model's side lobe changes the vent too.
    assert model == pytest.approx(6, abs=0.5)
    assert vent == pytest.approx(0, abs=1.2 if method == "conventional" else 0.3)
    assert np.isnan(maps.level_db[0, 0, -1])


def test_each_angle_gets_its_own_exponent(acjax, table):
    rows = ["file,U,angle,remark"]
    for angle, exponent in (0, 5), (8, 6):
        for speed in 20, 25:
            store(f"{angle}-{speed}.npz", 1e-3 * (speed / 20) ** exponent, vent=0)
            rows.append(f"{angle}-{speed}.npz,{speed},{angle},take {len(rows)}")
    Path("runs.csv").write_text("\n".join(rows))
    printed = acjax(f"{LOCATE} --runs runs.csv --power-law u").stdout
    laws = {row["condition"]: float(row["exponent"]) for row in table("out/power-law.csv")}
    assert laws == pytest.approx({"angle 0": 5, "angle 8": 6}, abs=0.05)
    assert "vent is too near its floor" in printed


def test_a_rerun_does_only_what_changed_and_a_refused_run_stops_no_other(acjax, table, monkeypatch):
    Path("junk.npz").write_text("no data")
    Path("runs.csv").write_text("file,angle\na.npz,0\nb.npz,2\njunk.npz,4")
    assert "junk: " in acjax(f"{LOCATE} --runs runs.csv", status=1).stderr
    assert [bool(row["error"]) for row in table("out/summary.csv")] == [False, False, True]
    saved, save = [], batch._save_one
    monkeypatch.setattr(batch, "_save_one", lambda *given: saved.append(given[2]) or save(*given))
    Path("runs.csv").write_text("file,angle,per-hertz,a-weighting\na,1,no,\nb,2,,yes\njunk,4,,")
    printed = acjax(f"{LOCATE} a.npz b.npz --runs runs.csv").stdout
    assert saved == [Path("out/b")] and table("out/summary.csv")[0]["angle"] == "1"
    assert "different units" in printed and not Path("out/difference-b.png").exists()


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("speed,angle\n30,0", "", "no column is headed file"),
        ("file,speed\n", "", "lists 0 runs"),
        ("file,speed\nc.npz,30", "", "row 2, column 1: 'c.npz' is not found"),
        ("file,speed\n,30", "", "row 2, column 1: the cell is empty"),
        ("file,backgrund\na.npz,b.npz", "", "close to --background"),
        ("file,background\na.npz,c.npz", "", "row 2, column 2: 'c.npz', for --background"),
        ("file,temperature [K]\na.npz,150", "", "sets --temperature, which is in °C, not in K"),
        ("file,distance\n,mm\na.npz,500", "", "sets --distance, which is in m, not in mm"),
        ("file,distance_mm\na.npz,500", "", "sets --distance, which is in m, not in mm"),
        ("file,temp_K\na.npz,150", "", "sets --temperature, which is in °C"),
        ("file,mach\na.npz,fast", "", "row 2, column 2: --mach: 'fast' is not"),
        ("file,mach\na.npz,0.1\nb.npz,34", "", "row 3: --mach must be under 1"),
        ("file,mach,Mach number\na.npz,0.1,0.1", "", "an earlier column is also for mach"),
        ("file,exclude\na.npz,2,8", "", "this cell has no header"),
        ("file,run\na.npz,1\nb.npz,1", "", "Two runs are named '1'"),
        ("file,reference\na.npz,c", "", "'c', is no run"),
        ("file,speed\na.npz,30", "b.npz", "has no row for b.npz"),
        ("file,speed\na.npz,30\nb.npz,40", "--power-law mach", "labels, which are: speed"),
        ("file,speed\na.npz,30\nb.npz,30", "--power-law speed", "with different speed"),
        ("file,speed\na.npz,30", "--method damas,nnls", "A run takes one method"),
        ("file,speed\na.npz,30", "--colour-range 60:40", "the lower first"),
    ],
)
def test_a_bad_table_is_refused_before_any_work(text, more, message, acjax):
    Path("runs.csv").write_text(text)
    assert message in " ".join(acjax(f"{LOCATE} --runs runs.csv {more}", status=2).stderr.split())
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "text",
    [
        "file,Speed of sound m/s\na.npz,330",
        "file,sound_speed_m_s\na.npz,330",
        "Speed of sound / m/s,file\n330,a.npz",
        "speed of sound,file\n[m/sec],-\n330,a.npz",
    ],
)
def test_a_settings_unit_may_be_written_in_any_usual_way(text):
    Path("runs.csv").write_text(text)
    (run,) = read_runs("runs.csv", {}, {"speed_of_sound": float}).runs
    assert run.settings.speed_of_sound == 330


def test_a_first_run_with_an_empty_first_cell_is_no_row_of_units():
    store("idle/take.npz", 1e-3)
    Path("runs.csv").write_text("angle,file\n,idle\n2,a.npz")
    assert [run.input for run in read_runs("runs.csv", {}, {}).runs] == [
        [Path("idle")],
        [Path("a.npz")],
    ]


def test_a_file_name_in_a_windows_code_page_is_refused_by_its_cause():
    Path("runs.csv").write_text("file\nlüfter.npz", "cp1252")
    with pytest.raises(InputError, match="save the table as CSV UTF-8"):
        read_runs("runs.csv", {}, {})


def test_figures_come_by_band_with_the_colours_asked_for(acjax):
    acjax(f"{LOCATE} a.npz --figures svg --colour-range 110:118")
    names = {"map-all.svg", "map-4000Hz.svg", "source-spectra.svg", "region-spectra.svg"}
    assert {path.name for path in Path("out").glob("*.svg")} == names
    texts = re.findall(r">([^<>]+)</text>", Path("out/map-4000Hz.svg").read_text("utf-8"))
    assert {"110", "118", "model"} <= set(texts)
    acjax(f"{LOCATE} a.npz --figures pdf")
    assert Path("out/map-4000Hz.pdf").read_bytes().startswith(b"%PDF")
    assert not list(Path("out").glob("*.svg"))
