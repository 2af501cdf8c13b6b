"""report.html in a real browser, with the network off."""

import base64
import io
import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from acjax.outcome import Event
from acjax.report import read_photo
from acjax.report.page import render
from tests.analysis import scene
from tests.report import screen
from tests.report.screen import colour_at, column

WIDE = {"width": 1280, "height": 900}


@pytest.fixture(scope="module")
def show(browser, tmp_path_factory):
    """Opens a report, unless it is open already: loading Plotly takes most of a test's time."""
    context = browser.new_context(offline=True, viewport=WIDE)
    page, folder, trouble, shown = context.new_page(), tmp_path_factory.mktemp("pages"), [], []
    screen.watch(page, trouble)

    def show(analysis, photo=None, html=None):
        page.set_viewport_size(WIDE)
        if shown and shown[-1] is analysis and not photo:
            page.select_option("#band", index=0)
            page.get_by_label("Show all of the map").first.click()
            page.fill("#map-section [name=range]", "20")
            return page
        shown.append(None if photo else analysis)
        file = folder / f"{len(shown)}.html"
        file.write_text(html or render(analysis, photo), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    context.close()
    assert not trouble


def test_it_opens_with_the_loudest_source_over_all_bands_and_the_doubts(show, analysis):
    page = show(analysis)
    sentence = page.inner_text("#sentence")
    assert sentence.startswith("2 sources were found from 3150 to 5000 Hz")
    total = 10 * np.log10(sum(10 ** ((scene.LEVEL + step) / 10) for step in (-1, 0, 1)))
    x, y, z, level, lead = map(float, re.findall(r"-?\d+\.\d+", sentence))
    np.testing.assert_allclose((x, y, z), scene.SOURCE, atol=0.015)
    assert level == pytest.approx(total, abs=0.3)
    assert level - lead == pytest.approx(analysis.level_db(analysis.overall[1].power), abs=0.11)
    assert column(page, "#ranking", "Source") == ["1", "2"]
    assert "Channel 7 is dead" in page.inner_text("#warnings")
    assert "-0.5:0.5,-0.5:0.5" in page.inner_text("#settings")
    page.locator("#array").get_by_text("7 dead").wait_for()


def test_the_map_shows_the_source_in_its_quadrant_with_a_true_ellipse(show, analysis):
    page = show(analysis)
    assert abs(colour_at(page, 0.2, 0.1) - (253, 231, 37)).max() < 12
    assert colour_at(page, -0.2, 0.1)[0] < 100 and colour_at(page, 0.2, -0.2)[0] < 100
    (per_metre, _), _ = screen.scales(page)
    widths = page.locator("#map .shapelayer path").evaluate_all(
        "e => e.map(p => p.getBBox().width)"
    )
    assert widths[-1] / per_metre == pytest.approx(2 * 2.448 * 0.02, rel=0.02)
    text = page.inner_text("#map-section")
    assert "Seen from behind the sources" in text and "x [m]" in text
    assert "A diamond" in text and "A cross" not in text


def test_map_table_and_spectra_follow_one_band_also_after_back(show, analysis):
    page = show(analysis)
    options = page.locator("#band option").all_inner_texts()
    assert options == ["3150 to 5000 Hz", "3150 Hz", "4000 Hz", "5000 Hz"]
    page.select_option("#band", "3150 Hz")
    wide = colour_at(page, 0.2, 0.33)
    page.locator("#source-spectra").scroll_into_view_if_needed()
    point = page.locator("#source-spectra .trace").nth(1).locator(".point").nth(2).bounding_box()
    page.mouse.move(point["x"] + 3, point["y"] + 3)
    page.locator("#source-spectra .hovertext").wait_for()
    page.mouse.down()
    page.mouse.up()
    expected = [f"{analysis.level_db(s.power):.1f} ±0.3" for s in analysis.sources if s.band == 2]
    for leave in (True, False):
        assert page.input_value("#band") == "5000 Hz"
        assert page.text_content("#map .gtitle") == "5000 Hz, conventional"
        assert column(page, "#sources", "dB SPL") == expected
        assert page.inner_text("#sources tr[aria-current=true] td") == "2"
        assert set(column(page, "#regions", "Hz")) == {"5000"}
        if leave:
            page.goto("about:blank")
            page.go_back()
    assert colour_at(page, 0.2, 0.33)[1] < wide[1] - 30
    page.fill("#map-section [name=range]", "3")
    assert colour_at(page, -0.25, -0.25).tolist() == [68, 1, 84]


def test_the_pointer_and_the_keyboard_read_the_level_of_the_table(show, analysis):
    page = show(analysis)
    page.select_option("#band", "4000 Hz")
    page.mouse.move(*screen.pixel(page, 0.2, 0.1))
    x, y, level = screen.reading(page)
    np.testing.assert_allclose((x, y), (0.2, 0.1), atol=0.005)
    assert level == pytest.approx(float(column(page, "#sources", "dB SPL")[0].split()[0]), abs=0.15)
    before = screen.scales(page)[:, 0]
    page.locator("#sources td button").nth(1).press("Enter")
    page.locator("#map-section .figure").press("+")
    np.testing.assert_allclose(screen.reading(page)[:2], (-0.25, -0.2), atol=0.03)
    np.testing.assert_allclose(screen.scales(page)[:, 0], 2 * before, rtol=0.01)
    page.keyboard.press("ArrowRight")
    assert 0 < screen.reading(page)[0] + 0.25 < 0.06


def test_a_dragged_box_zooms_at_equal_scales(show, analysis):
    page = show(analysis)
    before = screen.scales(page)[0, 0]
    page.mouse.move(*screen.pixel(page, 0.0, 0.0))
    page.mouse.down()
    page.mouse.move(*screen.pixel(page, 0.4, 0.2), steps=2)
    page.mouse.up()
    page.wait_for_timeout(100)
    across, up = screen.scales(page)[:, 0]
    assert across == pytest.approx(before * 1.025 / 0.4, rel=0.05) == -up
    page.mouse.move(*screen.pixel(page, 0.2, 0.1))
    np.testing.assert_allclose(screen.reading(page)[:2], (0.2, 0.1), atol=0.003)


def test_tables_sort_by_value_and_save_as_numbers(show, analysis, names):
    page = show(analysis)
    for reverse in (False, True):
        page.click("#regions th:nth-child(3) button")
        values = [float(text.split()[0]) for text in column(page, "#regions", "dB SPL")]
        assert len(values) == 9 and values == sorted(values, reverse=reverse)
    rows = screen.rows(screen.saved(page, "Save CSV of all bands")[1])
    levels = [analysis.level_db(found.power) for found in analysis.sources]
    np.testing.assert_allclose([float(row["dB SPL"]) for row in rows], levels, atol=0.05)
    assert (rows[0]["Hz"], rows[0]["x [m] std"]) == ("3150", "0.020")
    regions = screen.rows(screen.saved(page, "Save CSV: regions")[1])
    assert {row["Region"] for row in regions} == {f"'{names[0]}", *names[1:]}


def test_a_saved_picture_has_its_axes_and_band(show, analysis):
    page = show(analysis)
    page.select_option("#band", "4000 Hz")
    name, content = screen.saved(page, "Save picture: Source map")
    pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)
    assert name == "4000-Hz-conventional.png"
    # Ink above the map and to its left, and the brightest colour in the source's quadrant.
    assert pixels[:55].min() < 60 and pixels[:, :120].min() < 60
    row, across = np.argwhere(abs(pixels[:-200] - (253, 231, 37)).max(axis=2) < 12).mean(axis=0)
    assert row < len(pixels) / 2 and across > pixels.shape[1] / 2


def test_names_stay_text_and_folders_stay_private(show, analysis, names):
    page = show(analysis)
    assert page.inner_text("h1") == 'Sound sources in <b>"take".wav'
    assert set(column(page, "#regions", "Region")) == set(names)
    assert all(name[:23] in page.text_content("#map") for name in names)
    assert page.locator("#region-spectra .legendtext").all_text_contents() == list(names)
    assert page.locator("img, b").count() == 0
    assert "private" not in page.text_content("#data")


def test_it_fits_a_phone_and_paper(show, analysis):
    page = show(analysis)
    page.emulate_media(media="print")
    for width in (700, 1040):  # A4 both ways
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        figure, bar = (page.locator(each).bounding_box() for each in ("#map", "#map .cbfill"))
        assert bar["x"] + bar["width"] < figure["x"] + figure["width"]
        assert not page.is_visible("#band")
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.querySelector('#map svg').width.baseVal.value < 390")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#map .xtitle").bounding_box()["height"] >= 12


def test_a_photo_lies_upright_under_the_map_without_its_metadata(show, analysis, picture):
    page = show(analysis, read_photo(picture, field_of_view=90))
    page.fill("#map-section [name=range]", "6")
    # From the array, +x is on the left. At 0.5 m, the picture spans ±0.5 m by ±0.375 m.
    assert "Seen from the array" in page.inner_text("body") and screen.scales(page)[0, 0] < 0
    assert abs(colour_at(page, 0.47, 0.35) - (255, 0, 0)).max() < 8
    assert abs(colour_at(page, -0.47, 0.35) - 200).max() < 8
    assert colour_at(page, 0.2, 0.1)[1] > 150 and colour_at(page, 0.47, 0.4)[1] > 220
    page.fill("#map-section [name=fov]", "110")
    assert abs(colour_at(page, 0.47, 0.4) - (255, 0, 0)).max() < 8
    page.fill("#map-section [name=photo-opacity]", "0")
    assert colour_at(page, 0.47, 0.35)[1] > 220
    url = page.get_attribute("#map .imagelayer image", "href")
    assert b"Secret" not in base64.b64decode(url.split(",")[1])


def test_a_long_thin_area_keeps_its_scale_and_labels_stay_apart(show):
    found = scene.run(scene.pressure(), area=((-1, 1), (0.05, 0.15)))
    crowd = tuple(
        found.sources[0]._replace(source=n, position=np.array([0.2 + n / 500, 0.1, 0.5]))
        for n in range(1, 9)
    )
    page = show(replace(found, sources=(*crowd[:-1], crowd[-1]._replace(flags=("weak",)))))
    across, up = screen.scales(page)[:, 0]
    assert across == pytest.approx(-up, rel=0.01)
    boxes = [each.bounding_box() for each in page.locator("#map .annotation rect").all()]
    assert len(boxes) >= 6
    for a, b in itertools.permutations(boxes, 2):
        assert not (a["x"] <= b["x"] < a["x"] + a["width"] - 1 and abs(a["y"] - b["y"]) < 14)
    assert "A cross" in page.inner_text("#map-section")


def test_tracks_lead_to_the_map_of_their_moment(show):
    samples = scene.moving(lambda t: [-0.3, 0.1, 0.5] + t * [0.6, 0, 0], 1.0)
    page = show(scene.run(samples, every=0.1))
    for index, x in ((1, -0.21), (8, 0.21)):
        page.fill("[name=time]", str(index))
        page.mouse.move(*screen.pixel(page, x, 0.1, "#moment"))
        assert "(source 1)" in page.inner_text("#time-map .readout")
    rows = screen.rows(screen.saved(page, "Save CSV: tracks")[1])
    times, xs = ([float(row[title]) for row in rows] for title in ("Time [s]", "x [m]"))
    np.testing.assert_allclose(np.polyfit(times, xs, 1), (0.6, -0.3), atol=0.04)


def test_events_are_marked_listed_and_linked(show, analysis):
    clicks = [(0.25, scene.SOURCE, 90.0), (0.75, (-0.3, 0.3, 0.5), 96.0)]
    events = tuple(Event(t, 0.01, 1, np.array(at), *[peak] * 6, ()) for t, at, peak in clicks)
    checks = replace(analysis.checks, settings=replace(analysis.checks.settings, events=True))
    page = show(replace(analysis, checks=checks, events=events))
    assert "loudest of 2 events peaks at 96.0 dB SPL, at 0.750 s" in page.inner_text("#sentence")
    page.mouse.click(*screen.pixel(page, -0.3, 0.3, "#event-map"))
    assert "(event 2)" in page.inner_text("#event-map-section .readout")
    assert page.locator("#events tr[aria-current=true] td").all_inner_texts()[:2] == ["2", "0.7500"]
    assert page.locator("#peaks .point").count() == 2


def test_a_silent_recording_gives_a_page_that_says_so(show):
    page = show(scene.run(0 * scene.pressure(), frequency=4000))
    assert page.inner_text("#sentence").startswith("No source was found")
    assert column(page, "#bands", "Explained") == ["only noise"]
