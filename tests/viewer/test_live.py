"""The live viewer: sound through PortAudio, and the browser's fake camera."""

import contextlib
import io
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
import soundfile

from acjax.io import write_geometry
from acjax.viewer.feed import Feed
from tests.analysis import scene
from tests.report import screen
from tests.viewer import virtual_card

SECOND = (-0.15, -0.1, 0.5)


def play(card, position):
    """Plays a source over and over, until the card is unplugged."""

    def loop(pipe, samples):
        with pipe, contextlib.suppress(BrokenPipeError):
            while True:
                pipe.write(samples)

    samples = (scene.pressure(position) + scene.noise(50)) / np.float32(2)
    threading.Thread(target=loop, args=(card.play(), samples.tobytes()), daemon=True).start()


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    if lacking := virtual_card.missing():
        pytest.skip(f"A virtual sound card needs {', '.join(lacking)}")
    card = virtual_card.VirtualCard(tmp_path_factory.mktemp("card"), 16, scene.RATE)
    try:
        card.plug_in()
        yield card
    finally:
        card.unplug()


def wait_for_source(page, place, tolerance):
    """Until the first row of the table is there."""
    page.wait_for_function(
        """([place, tolerance]) => {
          const cells = document.querySelector("main:not(.stale) #sources tbody tr")?.cells;
          const near = (x, i) => Math.abs(parseFloat(cells[i + 1].textContent) - x) < tolerance;
          return cells && place.every(near);
        }""",
        arg=[list(place), tolerance],
    )


def angles(position):
    x, y, z = position
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).tolist()


def test_a_device_is_mapped_over_the_camera_saved_and_found_again(view, card, tmp_path):
    write_geometry(tmp_path / "mics.csv", scene.MICS)
    play(card, scene.SOURCE)
    options = f"--device {virtual_card.NAME} --sample-rate 48000 --calibration 2 --photo-fov 90"
    page, _ = view(*options.split(), "--array", tmp_path / "mics.csv", env=card.environment)
    wait_for_source(page, angles(scene.SOURCE), 2)
    assert float(screen.column(page, "#sources", "dB SPL")[0]) == pytest.approx(
        scene.LEVEL, abs=1.5
    )

    page.locator("#map .xtitle", has_text="to the right").wait_for()
    page.fill("[name=range]", "6")
    page.click("text=Pause")
    video = page.locator("video").bounding_box()
    # Over 90°, the source is 0.4 of half the width to the left, since the camera looks along +z.
    half = video["width"] / 2
    x, y = video["x"] + half * (1 - 0.4), video["y"] + video["height"] / 2 - 0.2 * half
    page.mouse.move(x, y)
    assert "(source" in page.inner_text(".readout")
    np.testing.assert_allclose(screen.reading(page)[:2], angles(scene.SOURCE), atol=1)
    red, green, blue = screen.colour_of(page, x + 12, y + 18)
    assert red > 120 and green > 150  # the map's yellow
    red, green, blue = screen.colour_of(page, video["x"] + 1.8 * half, y)
    assert red < 80 and green > 100 and blue < 40  # the fake camera's green
    page.click("text=Pause")

    name, content = screen.saved(page, "Save the last 10 s")
    samples, rate = soundfile.read(io.BytesIO(content), dtype="float32")
    assert name.endswith(".wav") and rate == scene.RATE and samples.shape[1] == 16
    played = (scene.pressure() + scene.noise(50)) / np.float32(2)
    gaps = [abs(played - row).max(axis=1).min() for row in samples[:: len(samples) // 10]]
    assert np.median(gaps) < 1e-6

    card.unplug()
    page.locator("#notices", has_text="Plug it in again").wait_for()
    card.plug_in()
    play(card, SECOND)
    wait_for_source(page, angles(SECOND), 2)
    assert "Plug it in" not in page.text_content("#notices")
    page.close()


def test_an_unknown_device_is_refused_with_those_that_there_are(card):
    command = [sys.executable, "-m", "acjax", "view", "--device", "nonesuch", "--array", "uma16"]
    done = subprocess.run(command, env=card.environment, capture_output=True, text=True)
    assert done.returncode == 2 and f": {virtual_card.NAME}, 32 channels" in done.stderr


def test_without_an_input_a_scene_plays_and_follows_the_form(view):
    page, _ = view()
    wait_for_source(page, (0.25, 0.12), 0.02)
    assert "64 channels" in page.inner_text("main") and not page.is_visible("video")
    page.fill("[name=area]", "-0.6:-0.15,-0.45:0")
    page.press("[name=area]", "Tab")
    page.wait_for_function("() => map.picture.limits[1] < 0")
    wait_for_source(page, (-0.3, -0.15), 0.02)
    page.fill("[name=distance]", "far")
    page.press("[name=distance]", "Tab")
    page.locator("#status", has_text="--distance").wait_for()
    page.close()


def test_the_feed_holds_no_more_after_ten_minutes_and_says_what_it_lost(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    feed, held = Feed(1000, 16), []
    tracemalloc.start()
    for count in range(1, 6001):
        # Blocks come late by up to 0.3 s, in bursts, and the device's clock is 0.1% slow.
        clock[0] = 0.1001 * (count + -count % 4)
        feed.put(np.full((100, 16), count, np.float32))
        held += [tracemalloc.get_traced_memory()[0]] if count in (200, 6000) else []
    tracemalloc.stop()
    assert held[1] < 1.05 * held[0] and len(feed.kept()) == 100 and feed.losses[0] == 0
    blocks, skipped = feed.take()
    assert [block[0, 0] for block in blocks] == [5996, 5997, 5998, 5999, 6000] and skipped == 599.5
    clock[0] += 0.3
    for _ in range(30):
        clock[0] += 0.1
        feed.put(blocks[0])
    assert feed.losses[0] == 1
    feed.put(blocks[0], overflow=True)
    assert feed.losses[0] == 2
