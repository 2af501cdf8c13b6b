"""A batch that is stopped keeps what it finished, and a rerun skips just what is still right."""

import json
import os
import signal
import subprocess
import sys
from collections import UserList
from pathlib import Path

import pytest
from PIL import Image

from acjax import io
from acjax.report.folder import is_whole
from acjax.results import Spectra
from acjax.runs import analyse as whole
from tests.analysis.scene import MICS, exact_csm
from tests.cli.test_locate_command import REGION, names

OPTIONS = f"{REGION} --array mics.csv --frequency 4000 --method clean-sc --spacing 0.1 -o out"
BOTH = f"locate a.npz b.npz {OPTIONS}"


def write(name, x):
    io.write_csm(name, Spectra(exact_csm((x, 0.1, 0.5)), [4000.0], 100), MICS)


@pytest.fixture
def analysed(monkeypatch):
    """Inputs a to c, and a list of those analysed. `analysed.then[name]` runs after that one."""

    log, real = UserList(), whole.analyse
    log.then = {}

    def analyse(files, *arguments, **options):
        result = real(files, *arguments, **options)
        log.append(files[0].stem)
        log.then.pop(files[0].stem, lambda: None)()
        return result

    for name, x in zip("abc", (0.1, 0.2, 0.3), strict=True):
        write(f"{name}.npz", x)
    io.write_geometry("mics.csv", MICS)
    monkeypatch.setattr(whole, "analyse", analyse)
    # Drawing takes most of the time, and is tested elsewhere.
    monkeypatch.setattr("acjax.report.page.render", lambda *_, **__: "page")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, dpi: path.touch())
    return log


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_batch_keeps_what_it_finished(number, acjax, analysed, table):
    analysed.then["b"] = lambda: signal.raise_signal(number)
    line = f"locate a.npz b.npz c.npz {OPTIONS}"
    # A shell starts a job in the background with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    acjax(line, status=128 + number)
    signal.signal(signal.SIGINT, before)
    assert names("out") == ["a", "run.json"] and is_whole(Path("out/a"), "run.json")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    acjax(line)
    assert analysed == ["a", "b", "b", "c"] and not list(Path().rglob(".*"))
    assert [row["x_m"] for row in table("out/summary.csv")] == ["0.1", "0.2", "0.3"]
    resumed = Path("out/run.json").read_text()
    acjax(f"{line} -o fresh")
    assert resumed == Path("fresh/run.json").read_text()


def test_a_stopped_batch_leaves_no_summary_of_an_earlier_one(acjax, analysed):
    acjax(BOTH)
    analysed.then["b"] = lambda: signal.raise_signal(signal.SIGTERM)
    acjax(f"locate c.npz b.npz {OPTIONS} --a-weighting", status=143)
    assert names("out") == ["a", "b", "c", "run.json"]
    assert json.loads(Path("out/run.json").read_text())["unfinished"]
    acjax(BOTH)
    assert names("out") == ["a", "b", "run.json", "summary.csv"]
    assert analysed == ["a", "b", "c", "b"]


def test_a_rerun_skips_only_what_is_unchanged(acjax, analysed, table, monkeypatch):
    def redone(more=""):
        analysed.clear()
        acjax(f"{BOTH} --regions parts.csv --photo photo.png --photo-extent 0:1,0:1 {more}")
        return "".join(analysed)

    Path("parts.csv").write_text("all,circle,0,0,0.5")
    Image.new("RGB", (4, 4), "red").save("photo.png")
    assert redone() == "ab"
    os.utime("a.npz", (0, 0))
    assert redone() == ""
    write("a.npz", -0.3)
    os.utime("a.npz", (0, 0))
    assert redone() == "a" and table("out/summary.csv")[0]["x_m"] == "-0.3"
    Path("out/b/maps.npz").unlink()
    assert redone() == "b"
    for change in (
        lambda: io.write_geometry("mics.csv", MICS * 1.001),
        lambda: Path("parts.csv").write_text("all,circle,0,0,0.4"),
        lambda: Image.new("RGB", (4, 4), "blue").save("photo.png"),
        lambda: monkeypatch.setattr("acjax.__version__", "99"),
    ):
        change()
        assert redone() == "ab"
    assert redone("--photo-extent 0:2,0:1") == "ab"
    assert redone("--photo-extent 0:2,0:1 --temperature 21") == "ab"


def test_a_file_that_changed_while_it_was_analysed_is_analysed_again(acjax, analysed, table):
    analysed.then["a"] = lambda: write("a.npz", -0.3)
    acjax(BOTH)
    acjax(BOTH)
    assert analysed == ["a", "b", "a"] and table("out/summary.csv")[0]["x_m"] == "-0.3"


COMPILE = """
import sys, jax, numpy
from pathlib import Path
from acjax.cli.runtime import keep_compiled_code

keep_compiled_code()
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))

def hits():
    jax.clear_caches()
    events.clear()
    assert jax.jit(lambda x: x + 1)(numpy.ones(1)).item() == 2
    return events.count("/jax/compilation_cache/cache_hits")

def full_disk(path, data):
    with open(path, "wb") as file:
        file.write(data[:100])
    raise OSError(28, "No space left on device")

assert (hits(), hits()) == (0, 1)
(entry,) = Path(sys.argv[1]).iterdir()
for length in (0, 100, -1):
    entry.write_bytes(entry.read_bytes()[:length])
    assert (hits(), hits()) == (0, 1)
entry.unlink()
type(jax._src.path.Path(entry)).write_bytes = full_disk
assert hits() == 0 and not entry.exists()
"""


def test_compiled_code_that_was_cut_short_is_replaced_without_a_warning(tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "-c", COMPILE, tmp_path / "acjax"]
    subprocess.run(command, check=True, env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)})
