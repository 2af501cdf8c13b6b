"""`acjax locate`, from files to files."""

import contextlib
import hashlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from acjax import io
from tests.analysis import scene
from tests.analysis.scene import LEVEL, MICS, SOURCE, noise, pressure

REGION = "--distance 0.5 --area -0.5:0.5,-0.5:0.5"
SEARCH = f"--array square16 {REGION} --bands 4000:4000 --method clean-sc"
RESULTS = [
    "map.png", "maps.npz", "overall.csv", "report.html", "run.json", "sources.csv", "spectra.csv",
]  # fmt: skip


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def place(row):
    return np.array([float(row[f"{axis}_m"]) for axis in "xyz"])


def test_the_default_method_from_a_wav_file(acjax, wav, table):
    wav()
    line = f"locate take.wav --array square16 {REGION} --bands 4000:4000 --calibration 20 -o out"
    result = acjax(line)
    assert names("out") == RESULTS and not result.stderr
    (row,) = table("out/sources.csv")
    np.testing.assert_allclose(place(row), SOURCE, atol=0.003)
    assert float(row["level_db"]) == pytest.approx(LEVEL, abs=0.5)
    assert (row["source"], row["level_unit"], row["flags"]) == ("1", "dB SPL", "")
    assert 0 < float(row["x_std_m"]) < 0.02 and 0 < float(row["level_std_db"]) < 1


def test_what_was_read_is_echoed_and_recorded(acjax, wav):
    wav()
    rows = "\n".join(f"{1000 * x:g};{1000 * y:g}" for x, y, _ in MICS)
    Path("mics.csv").write_text(f"X [mm];Y [mm]\n{rows}")
    text = acjax(f"locate take.wav {SEARCH} --array mics.csv --spacing 0.0255 -o out").stdout
    for echo in ("16 microphones, aperture 0.178 m", "read in mm", "spacing 0.025 × 0.025 m"):
        assert echo in text
    assert "SPL" not in text
    assert "1 4000 0.200 0.100 0.500 -54." in " ".join(text.split())
    record = json.loads(Path("out/run.json").read_text())
    assert record["inputs"] == [
        {"path": name, "sha256": hashlib.sha256(Path(name).read_bytes()).hexdigest()}
        for name in ("take.wav", "mics.csv")
    ]
    assert record["settings"]["spacing"] == 0.0255
    assert record["versions"]["jax"] == jax.__version__


def test_json_is_all_that_is_printed(acjax, wav):
    wav()
    printed = json.loads(acjax(f"locate take.wav {SEARCH} --json -o out").stdout)
    assert printed == json.loads(Path("out/run.json").read_text())
    assert printed["sources"][0]["level_unit"] == "dBFS"


def test_mono_files_give_what_one_file_does(acjax, wav, table):
    wav()
    for channel, samples in enumerate((pressure() + noise(50)).T, 1):
        wav(f"set/ch{channel}.wav", samples[:, None])
    acjax(f"locate take.wav {SEARCH} -o one")
    acjax(f"locate {' '.join(sorted(map(str, Path('set').iterdir())))} {SEARCH} -o many")
    assert table("many/sources.csv") == table("one/sources.csv") != []


def test_faulty_channels_are_named_and_left_out(acjax, table):
    samples = pressure() + noise(50)
    samples[500, 2], samples[:, 9] = np.nan, 0
    io.write_wav("take.wav", samples, scene.RATE)
    line = f"locate take.wav {SEARCH} --calibration 1 --exclude 1 --exclude 5-6 -o out"
    text = acjax(line).stdout
    assert "13 microphones, 11 used" in text
    assert "Channel 3 is non-finite (1 of its samples) and was left out." in text
    assert "Channel 10 is dead" in text
    assert float(table("out/sources.csv")[0]["level_db"]) == pytest.approx(LEVEL, abs=0.5)


def test_noise_gives_a_table_without_rows(acjax, wav):
    wav(samples=noise(80))
    assert "No source was found." in acjax(f"locate take.wav {SEARCH} -o out").stdout
    assert names("out") == RESULTS and Path("out/sources.csv").read_text().count("\n") == 1


def test_no_run_sees_an_earlier_one(acjax, wav):
    other = pressure((-0.3, 0.2, 0.5))
    other[0] = pressure()[0]
    wav(samples=pressure())
    Path("parts.csv").write_text("all,circle,0,0,0.5")
    acjax(f"locate take.wav {SEARCH} --regions parts.csv --spacing 0.05 -o used")
    wav(samples=other)
    for folder in ("used", "fresh"):
        acjax(f"locate take.wav {SEARCH} -o {folder}")
    assert names("used") == RESULTS
    for name in RESULTS:
        assert Path("used", name).read_bytes() == Path("fresh", name).read_bytes()
    assert "-0.3,0.2,0.5" in Path("used/sources.csv").read_text()


def test_many_recordings_compile_once_and_survive_a_bad_one(acjax, wav, table, compiled):
    wav("a/=take.wav")
    wav("b/=take.wav", pressure((-0.3, 0.2, 0.5), 70)[:70_000])
    Path("broken.wav").write_text("not sound")
    acjax(f"locate a/=take.wav {SEARCH} -o out")
    compiled.clear()
    line = f"locate a/=take.wav broken.wav b/=take.wav {SEARCH} --calibration 20 -o out"
    result = acjax(line, status=1)
    assert not compiled
    jax.jit(lambda x: x + 1)(1.0)
    assert compiled

    assert result.stderr.startswith("acjax: broken.wav cannot be read")
    assert names("out") == ["=take", "=take-2", "run.json", "summary.csv"]
    assert names("out/=take-2") == RESULTS
    first, broken, second = table("out/summary.csv")
    assert (first["folder"], broken["folder"], second["folder"]) == ("'=take", "", "'=take-2")
    assert "cannot be read" in broken["error"]
    np.testing.assert_allclose([place(first), place(second)], [SOURCE, (-0.3, 0.2, 0.5)])
    assert float(second["level_db"]) == pytest.approx(LEVEL - 10, abs=0.3)

    Path("out/=take/notes.txt").write_text("mine")
    acjax(f"locate a/=take.wav {SEARCH} -o out")
    assert names("out") == ["=take", *RESULTS] and names("out/=take") == ["notes.txt"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"missing.wav {SEARCH}", "missing.wav cannot be opened"),
        (f"junk.wav {SEARCH}", "junk.wav cannot be read"),
        (f"junk.wav missing.h5 {SEARCH}", "All 2 inputs were refused"),
        (f"take.wav {SEARCH} --array ring32", "16 channels, but the geometry has 32"),
        (f"take.wav {SEARCH} --bands 1000:30000", "past Nyquist"),
        (f"take.wav {SEARCH} --bands 4100:4200", "nearest are at 4000 and 5000"),
        (f"take.wav {SEARCH} --exclude 17", "channel 17"),
        (f"take.wav {SEARCH} --exclude two", "as in 2,8"),
        (f"take.wav {SEARCH} --frequency 4000", "not both"),
        (f"take.wav {SEARCH} --area 0:1", "X0:X1,Y0:Y1"),
        (f"take.wav {SEARCH} --area 1:0,0:1", "the lower first"),
        (f"take.wav {SEARCH} --area 0:nan,0:1", "--area must lie"),
        (f"take.wav {SEARCH} --distance nan", "--distance must lie"),
        (f"take.wav {SEARCH} --spacing 0", "--spacing must lie"),
        (f"take.wav {SEARCH} --method mussic", "clean-psf, clean-sc"),
        (f"take.wav {SEARCH} --method damas --spacing 0.001", "or --spacing 0.0"),
        (f"take.wav {SEARCH} --mach 50", "--mach must be under 1"),
        (f"take.wav {SEARCH} --photo junk.wav", "--photo-extent"),
        (f"take.wav {SEARCH} --photo junk.wav --photo-extent 0:1,0:1", "as a picture"),
        (f"take.wav {SEARCH} --regions missing.csv", "missing.csv"),
        (f"take.wav {SEARCH} -o junk.wav/out", "not a folder"),
        (f"take.wav {SEARCH} -o .", "sources.csv was not written by acjax"),
        (f"take.wav {REGION} --frequency 4000", "--array"),
    ],
)
def test_a_refusal_is_a_line_or_two_and_leaves_nothing(line, message, acjax, wav):
    wav(samples=pressure()[:5000])
    Path("junk.wav").write_text("not sound")
    Path("sources.csv").write_text("mine")
    result = acjax(f"locate -o out {line}", status=2)
    assert message in result.stderr and len(result.stderr.splitlines()) <= 2
    assert not result.stdout and names(".") == ["junk.wav", "sources.csv", "take.wav"]


def test_ctrl_c_leaves_nothing(acjax, wav, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    wav()
    monkeypatch.setattr("acjax.report.page.render", interrupt)
    assert "Interrupted" in acjax(f"locate take.wav {SEARCH} -o out", status=130).stderr
    assert names(".") == ["take.wav"]


@pytest.mark.parametrize(
    ("line", "status"),
    [("--help", 0), ("locate --help", 0), (f"locate take.wav {SEARCH} --frequency 1 -o out", 2)],
)
def test_help_and_bad_options_do_not_import_jax(line, status):
    command = [sys.executable, "-X", "importtime", "-m", "acjax", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert done.returncode == status
    assert "click" in imported and not imported & {"jax", "matplotlib", "scipy"}


def test_a_real_process_shows_progress_and_keeps_its_compiled_code(wav, cache_home):
    wav()
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "acjax", *f"locate take.wav {SEARCH} -o out".split()]
    environment = os.environ | {"TERM": "xterm", "XDG_CACHE_HOME": str(cache_home / "process")}
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.PIPE, env=environment) as run:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
            while piece := file.read(4096):
                shown += piece
        assert b"0.200" in run.stdout.read()
    assert run.returncode == 0 and b"Writing" in shown
    assert len(names(cache_home / "process/acjax")) > 3
