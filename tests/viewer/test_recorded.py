"""The viewer of a recording: the real command, in a real browser."""

import http.client
import io
import json
import shlex
import socket
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import soundfile
from click.testing import CliRunner

from acjax.cli import main
from acjax.io import write_geometry, write_wav
from tests.analysis import scene
from tests.report import screen

SECOND = (-0.25, -0.2, 0.5)
NAME = "<img src=x> take.wav"
SEARCH = "--array mics.csv --calibration 1 --distance 0.5 --area -0.5:0.5,-0.5:0.5"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One source sounds throughout, and a second joins it after one second."""
    folder = tmp_path_factory.mktemp("view")
    late = scene.pressure(SECOND, 83, seed=1) * (np.arange(scene.LENGTH) > scene.RATE)[:, None]
    write_wav(folder / NAME, scene.pressure() + late + scene.noise(50), scene.RATE)
    write_geometry(folder / "mics.csv", scene.MICS)
    return folder


@pytest.fixture(scope="module")
def served(view, folder):
    return view(NAME, *SEARCH.split(), "--bands", "3150:5000", "--method", "clean-sc", cwd=folder)


def settled(page):
    page.wait_for_timeout(50)
    page.wait_for_selector("main[aria-busy=false]")
    return page


@pytest.fixture
def page(served):
    return settled(served[0])


def choose(page, **options):
    for name, text in options.items():
        field = page.locator(f"form [name={name}]")
        if name in ("method", "search"):
            field.select_option(text)
        else:
            field.fill(text)
            field.blur()
    settled(page)


def drag(page, first, last):
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=3)
    page.mouse.up()
    settled(page)


def places(page):
    return np.array([screen.column(page, "#sources", f"{x} [m]") for x in "xy"], float).T


def test_a_box_in_the_spectrogram_chooses_the_time_and_the_band(page):
    assert page.inner_text("h1") == f"Sound sources in {NAME}" and not page.locator("img").count()
    (slope, offset), _ = screen.scales(page, "#spectrogram")
    label = page.locator("#spectrogram .ytick text", has_text="4000")
    y = label.evaluate("text => text.getScreenCTM().f")
    for times, sources in (((0.1, 0.9), [scene.SOURCE]), ((1.1, 1.9), [SECOND, scene.SOURCE])):
        drag(page, (slope * times[0] + offset, y - 4), (slope * times[1] + offset, y + 5))
        chosen = [float(page.input_value(f"[name={x}]")) for x in ("start", "stop", "low", "high")]
        np.testing.assert_allclose(chosen, (*times, 4000, 4000), atol=0.01)
        np.testing.assert_allclose(places(page), np.array(sources)[:, :2], atol=0.03)
    assert float(screen.column(page, "#sources", "dB SPL")[1]) == pytest.approx(scene.LEVEL, abs=1)


def test_a_drawn_region_and_the_saved_command_give_the_same_levels(page, folder, monkeypatch):
    choose(page, start="0", stop="0.9", low="4000", high="4000", method="conventional")
    page.fill("[name=region-name]", "=<b>pump")
    page.click("text=Draw a rectangle")
    page.wait_for_timeout(200)
    drag(page, screen.pixel(page, 0.05, -0.05), screen.pixel(page, 0.35, 0.25))
    (level,) = (float(cell.split()[0]) for cell in screen.column(page, "#regions", "dB SPL"))
    assert level == pytest.approx(scene.LEVEL, abs=0.5) and not page.locator("b").count()
    files = []
    page.on("download", lambda download: files.append(download))
    page.click("text=Save command")
    while len(files) < 2:
        page.wait_for_timeout(50)
    for file in files:
        file.save_as(folder / file.suggested_filename)
    monkeypatch.chdir(folder)
    _, *words = shlex.split((folder / "command.txt").read_text())
    assert CliRunner().invoke(main, words).exit_code == 0
    (row,) = screen.rows((folder / "results" / "regions.csv").read_bytes())
    assert float(row["level_db"]) == pytest.approx(level, abs=0.051)
    assert row["region"] == "'=<b>pump"
    name, report = screen.saved(page, "Save report")
    assert name == "report.html" and page.inner_text("#sentence").encode() in report
    page.get_by_label("Remove =<b>pump").click()
    assert not settled(page).is_visible("#regions")


def test_a_click_plays_the_source_without_the_other(page):
    choose(page, start="1.1", stop="1.9", method="conventional")
    page.mouse.click(*screen.pixel(page, *scene.SOURCE[:2]))
    page.wait_for_function("() => document.querySelector('audio')?.duration > 0")
    assert page.inner_text("#audio").strip() == "The sound of source 2"
    request = page.evaluate("state.request") | {"source": 2}
    heard, rate = soundfile.read(
        io.BytesIO(page.request.post(page.url + "listen", data=request).body())
    )
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(0.8)
    band = (abs(np.fft.rfftfreq(len(heard), 1 / rate) - 4000) < 1500) * np.fft.rfft(heard)
    # The middle four microphones surround the centroid.
    truth = np.fft.rfft(scene.pressure()[52_800:91_200, [5, 6, 9, 10]].mean(axis=1)) * (band != 0)
    assert abs(np.vdot(truth, band)) / np.linalg.norm(truth) / np.linalg.norm(band) > 0.97


def test_a_wrong_choice_is_named_and_the_page_goes_on(page):
    choose(page, start="0", stop="0.9", method="conventional", area="0.5")
    assert "X0:X1,Y0:Y1" in page.inner_text("#status") and page.locator("main.stale").count()
    choose(page, area="0:0.5,0:0.5", distance="1")
    np.testing.assert_allclose(places(page)[0], (0.4, 0.2), atol=0.03)
    assert "--distance 1 --area 0:0.5,0:0.5" in page.inner_text("#command")


def status(address, path="/", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    headers = {"Content-Type": "application/json"} | headers
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        code = response.status
    connection.close()
    return code


def test_it_answers_only_its_own_page_on_loopback(served):
    _, address = served
    port = urlsplit(address).port
    listening = {
        each.laddr.ip
        for child in psutil.Process().children()
        for each in child.net_connections()
        if each.status == "LISTEN" and each.laddr.port == port
    }
    assert listening == {"127.0.0.1"}
    assert status(address) == status(address, Host=f"localhost:{port}") == 200
    assert status(address, "/spectrogram", "{}", Origin=address.rstrip("/")) == 200
    for foreign in (
        {"Host": f"example.invalid:{port}"},
        {"Origin": "http://example.invalid"},
        {"Origin": "null"},
    ):
        assert status(address, **foreign) == status(address, "/spectrogram", "{}", **foreign) == 403
    for path in ("/mics.csv", "/../mics.csv", "/templates/form.js"):
        assert status(address, path) == 404
    for body in ("[", "[]", json.dumps({"options": {"array": "mics.csv"}}), '{"regions": 1}'):
        assert status(address, "/analyse", body) == 400
    assert status(address, "/spectrogram", '{"start": "soon"}') == 400


def test_what_cannot_be_shown_is_refused_in_the_terminal(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, message in (
            (["--port", str(taken.getsockname()[1])], "cannot be used"),
            ([NAME, "--device", "0"], "not both"),
            (["absent.wav", *SEARCH.split()], "absent.wav"),
            ([NAME, "--array", "respeaker4"], "16 channels"),
            (["--every", "1"], "is for recordings"),
        ):
            result = CliRunner().invoke(main, ["view", "--no-browser", *words])
            assert result.exit_code == 2 and message in result.stderr
