"""Reading a page as a user does: from what is on the screen."""

import csv
import io
import re
from pathlib import Path

import numpy as np
from PIL import Image


def watch(page, trouble):
    """Adds to `trouble` each script error, dialog, warning, and request that leaves the page."""
    own = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("dialog", trouble.append)
    page.on("console", lambda m: re.search("GL|Canvas2D", m.text) or trouble.append(m.text))
    page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))


_TICKS = """(plot, axis) => [...plot.querySelectorAll(`.${axis}tick text`)].map((text) => {
  const at = text.getScreenCTM();
  return [+text.textContent.replace("−", "-"), axis === "x" ? at.e : at.f];
})"""


def scales(page, plot="#map"):
    """For each axis, the slope and offset that give a value's pixel, from the tick labels."""
    page.locator(plot).scroll_into_view_if_needed()
    page.locator(f"{plot} .xtick text").first.wait_for()
    ticks = (np.transpose(page.locator(plot).evaluate(_TICKS, axis)) for axis in "xy")
    return np.array([np.polyfit(*each, 1) for each in ticks])


def pixel(page, x, y, plot="#map"):
    """Where on the screen a place of a figure is."""
    slopes, offsets = scales(page, plot).T
    return (slopes * (x, y) + offsets).tolist()


def colour_at(page, x, y):
    """The colour on the screen at a place of the map."""
    return colour_of(page, *pixel(page, x, y))


def colour_of(page, left, top):
    """The colour of a pixel of the screen."""
    shot = page.screenshot(clip={"x": left, "y": top, "width": 1, "height": 1})
    return np.array(Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0)), int)


def reading(page):
    """The numbers in the line under the map."""
    text = page.inner_text("#map-section .readout")
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


def column(page, table, title):
    """The cells of a table under this heading."""
    number = page.locator(f"{table} th").all_inner_texts().index(title) + 1
    return page.locator(f"{table} td:nth-child({number})").all_inner_texts()


def saved(page, button):
    """The name and the content of the file that a button saves."""
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).first.click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def rows(content):
    """Of a CSV file."""
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
