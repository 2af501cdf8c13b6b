"""The reports of a campaign, of compared methods and of audio, in a real browser."""

import time
from dataclasses import replace

import numpy as np
import pytest

from acjax.campaign.results import save_campaign
from acjax.campaign.run import Run
from acjax.report.audio_files import save_listening
from acjax.report.comparison import save_comparison
from acjax.runs.listen import listen
from tests.analysis import scene
from tests.report import screen


@pytest.fixture
def show(browser, tmp_path):
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 900}) as context:
        screen.watch(page := context.new_page(), trouble := [])

        def show():
            page.goto((tmp_path / "out" / "report.html").as_uri())
            return page

        yield show
    assert not trouble


def levels(page, plot):
    """Of the first point of each curve."""
    return page.locator(plot).evaluate("plot => plot.data.filter(t => t.name).map(t => t.y[0])")


def test_a_campaign_shows_its_spectra_their_differences_and_the_power_law(show, tmp_path):
    (tmp_path / "parts.csv").write_text("pump,circle,0.2,0.1,0.15")
    settings = scene.settings(
        calibration=None,
        regions=tmp_path / "parts.csv",
        bands=(4000, 4100),
        band_type="narrow",
        per_hertz=True,
    )
    frequencies, runs = 3800 + 100.0 * np.arange(8), []
    for speed in (10, 20, 40):
        file = tmp_path / f"{speed}.npz"
        csm = scene.exact_csm(frequencies=frequencies, power=1e-9 * speed**5)
        np.savez(file, csm=csm, frequencies=frequencies)
        labels = {"speed": speed, "=rig": "A"}
        runs.append(Run(input=file, settings=settings, name=f"<b>{speed}", labels=labels))
    (broken := tmp_path / "broken.npz").write_text("no CSM")
    runs.append(replace(runs[0], input=broken, name="broken"))
    save_campaign(runs, tmp_path / "out", power_law="speed")
    assert (tmp_path / "out/summary.csv").read_text("utf-8").startswith("run,speed,'=rig,")
    page = show()
    assert "goes with speed to the power of 5.0" in page.inner_text("#sentence")
    assert "broken was refused" in page.inner_text("#warnings")
    assert tmp_path.name not in page.text_content("#data")
    assert screen.column(page, "#runs", "Run") == ["<b>10", "<b>20", "<b>40"]
    page.select_option("#reference", "<b>10")
    np.testing.assert_allclose(levels(page, "#spectra"), 50 * np.log10([2, 4]), atol=0.1)
    fit, *points = levels(page, "#trend")
    assert fit == pytest.approx(points[0], abs=0.1) and not page.locator("b").count()
    page.select_option("#run", "<b>40")
    page.wait_for_function("() => [...document.images].filter(i => i.naturalWidth).length == 2")
    page.click("#runs a >> nth=1")
    assert page.inner_text("h1") == "Sound sources in 20.npz"


def test_compared_methods_share_a_band_and_read_the_same_level(show, tmp_path):
    methods = {
        m: scene.run(scene.pressure(), method=m, bands=(4000, 5000))
        for m in ("conventional", "clean-sc")
    }
    save_comparison(methods, tmp_path / "out")
    page = show()
    page.select_option("#band", "4000 Hz")
    listed = np.array(screen.column(page, "#loudest", "dB SPL"), float)
    np.testing.assert_allclose(listed, scene.LEVEL, atol=0.3)
    for number, (name, level) in enumerate(zip(methods, listed, strict=True)):
        assert page.text_content(f"#map-{number + 1} .gtitle") == f"4000 Hz, {name}"
        page.mouse.move(*screen.pixel(page, 0.2, 0.1, f"#map-{number + 1}"))
        assert f"{level:.1f} dB SPL" in page.locator(".readout").nth(number).inner_text()


def test_the_report_of_listen_plays_each_source(show, tmp_path):
    samples = scene.pressure() + scene.pressure((-0.25, -0.2, 0.5), 77, seed=1) + scene.noise(50)
    heard = listen(scene.recording(samples), scene.settings())

    def slowly():
        first, rest = np.split(heard.read(), [1000])
        yield first
        time.sleep(0.5)  # A long recording takes longer to filter than the report does to draw.
        yield rest

    save_listening(replace(heard, chunks=slowly), tmp_path / "out")
    page = show()
    assert page.locator("#audio label").all_inner_texts() == ["Source 1", "Source 2"]
    page.click("h1")
    player = page.get_by_label("Source 2", exact=True).last
    player.evaluate("audio => audio.play()")
    page.wait_for_function("() => document.querySelectorAll('audio')[1].currentTime > 0")
    assert player.evaluate("audio => audio.duration") == pytest.approx(2)
