"""report.html in a real browser, with the network off."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from acjax.report import read_photo
from acjax.report.page import render
from tests.analysis import scene

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    page, trouble = context.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))

    def show(*arguments):
        (tmp_path / "report.html").write_text(render(*arguments), encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    context.close()
    assert not trouble


def colour_at(page, x, y):
    """The colour on screen at a place on the map, which spans ±0.5125 m."""
    pixels = Image.open(io.BytesIO(page.locator("#map .cells").screenshot())).convert("RGB")
    return np.array(pixels.getpixel(tuple(pixels.size * (0.5 + np.array([x, -y]) / 1.025))), int)


def column(page, number):
    return page.locator(f"#sources td:nth-child({number})").all_inner_texts()


def test_the_map_shows_the_source_in_its_quadrant_and_names_the_viewpoint(show, analysis):
    page = show(analysis)
    assert abs(colour_at(page, 0.2, 0.1) - (253, 231, 37)).max() < 12
    assert colour_at(page, -0.2, 0.1)[0] < 100 and colour_at(page, 0.2, -0.2)[0] < 100
    cells = page.locator("#map .cells").bounding_box()
    ellipse = page.locator('[data-source="1"] ellipse').evaluate(
        "e => { const m = e.getScreenCTM(); return [m.a, m.e, m.f, e.rx.baseVal.value]; }"
    )
    scale, left, top, radius = ellipse
    per_metre = cells["width"] / 1.025
    assert (left - cells["x"]) / per_metre - 0.5125 == pytest.approx(0.2, abs=0.015)
    assert 0.5125 - (top - cells["y"]) / per_metre == pytest.approx(0.1, abs=0.015)
    assert scale * radius / per_metre == pytest.approx(2.448 * 0.02, rel=0.02)
    text = page.inner_text("body")
    assert "Seen from behind the sources" in text and "x [m]" in text
    assert "Channel 7 is dead" in page.inner_text("#warnings")
    assert "-0.5:0.5,-0.5:0.5" in page.inner_text("#settings")
    assert "7 dead" in page.text_content("#array")


def test_band_and_range_controls_redraw_the_map(show, analysis):
    page = show(analysis)
    options = page.locator("#band option").all_inner_texts()
    assert options == ["Sum, 3150 to 5000 Hz", "3150 Hz", "4000 Hz", "5000 Hz"]
    page.select_option("#band", "3150 Hz")
    wide = colour_at(page, 0.2, 0.33)
    page.select_option("#band", "5000 Hz")
    assert colour_at(page, 0.2, 0.33)[1] < wide[1] - 30
    assert colour_at(page, -0.25, -0.2)[1] > 150
    page.fill("#range", "3")
    assert colour_at(page, -0.25, -0.2).tolist() == [68, 1, 84]


def test_the_table_sorts_by_value(show, analysis):
    page = show(analysis)
    for reverse in (False, True):
        page.click("#sources th:nth-child(3) button")
        values = [float(text.split()[0]) for text in column(page, 3)]
        assert len(values) == 6 and values == sorted(values, reverse=reverse)


def test_spectra_have_a_point_for_each_source_and_band(show, analysis):
    page = show(analysis)
    labels = page.locator("#source-spectra circle title").all_text_contents()
    expected = [
        f"Source {s.source}: {analysis.level_db(s.power):.1f} dB SPL" for s in analysis.sources
    ]
    assert sorted(labels) == sorted(expected)
    assert page.locator("#region-spectra circle").count() >= 6


def test_names_stay_text_and_folders_stay_private(show, analysis, names):
    page = show(analysis)
    assert page.inner_text("h1") == 'Sound sources in <b>"take".wav'
    assert set(page.locator("#regions td:first-child").all_inner_texts()) == set(names)
    assert all(name in page.text_content("#map") for name in names)
    assert page.locator("img, b").count() == 0
    assert "private" not in page.content()


def test_a_photo_lies_upright_under_the_map_without_its_metadata(show, analysis, picture):
    for across, side in [(1, "from behind the sources"), (-1, "from the array")]:
        page = show(analysis, read_photo(picture, ((-0.5, 0.5)[::across], (-0.5, 0.5))))
        page.fill("#range", "6")
        assert abs(colour_at(page, -0.42, 0.42) - (255, 0, 0)).max() < 8
        assert abs(colour_at(page, 0.42, 0.42) - 200).max() < 8
        assert colour_at(page, 0.2 * across, 0.1)[2] < 100
        assert f"Seen {side}" in page.inner_text("body")
    assert b"Secret" not in base64.b64decode(page.get_attribute("#photo", "href").split(",")[1])


def test_a_silent_recording_gives_a_page_that_says_so(show):
    silent = scene.run(0 * scene.pressure(), frequency=4000)
    assert "No source was found." in show(silent).inner_text("body")
