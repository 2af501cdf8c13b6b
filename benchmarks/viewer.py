"""The viewer in Chromium: how fast its live map is, and how soon a choice on a recording shows."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

from benchmarks.timing import PAGE, machine, show, write_option

_FLAGS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
_SCENE = "--scenes 1 --sources 3 --duration 10"
# Keeps, for each update, when it reached the screen, and how long after its last sample that was.
_WATCH = """() => {
  window.updates = [];
  addEventListener("acjax-frame", ({ detail: { arrival } }) =>
    requestAnimationFrame(() => updates.push([performance.now(), performance.now() - arrival])));
}"""
# Gives the milliseconds from a choice to the first map of it, and to the method's own.
_CHOOSE = """async ([start, stop, low, high]) => {
  const began = performance.now(), choice = { start, stop, low, high };
  for (const name in choice) form.fields[name].value = choice[name];
  const done = refresh();
  while (main.matches(".stale[aria-busy=true]")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  const first = performance.now() - began;
  await done;
  return [first, performance.now() - began];
}"""


@contextlib.contextmanager
def viewer(*arguments: object, width: int = 1280) -> Iterator[tuple[Any, psutil.Process]]:
    """The page of `acjax view` in a browser with a fake camera, and the command's process."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise click.ClickException("This needs chromium on the path.")
    command = [sys.executable, "-m", "acjax", "view", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[-1]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
                page = browser.new_page(viewport={"width": width, "height": 950})
                page.set_default_timeout(300_000)
                page.goto(address)
                page.wait_for_selector("#map .xtick text")
                yield page, psutil.Process(server.pid)
        finally:
            server.terminate()


def live(seconds: float) -> Iterator[dict[str, object]]:
    """The simulated scene under the camera's picture."""
    for array, channels in (("uma16", 16), ("vogel64", 64)):
        with viewer("--array", array) as (page, server):
            page.click("text=Camera")
            # By then the seconds that are kept for saving have filled up.
            time.sleep(11)
            before, busy = server.memory_info().rss, sum(server.cpu_times()[:2])
            page.evaluate(_WATCH)
            time.sleep(seconds)
            drawn, delay = np.transpose(page.evaluate("updates"))
            # A sound that just misses one update shows with the next.
            longest = np.diff(drawn) + delay[:-1]
            yield {
                "Channels": channels,
                "Updates a second": f"{1000 / np.diff(drawn).mean():.1f}",
                "Sound to screen, median (ms)": f"{np.median(longest):.0f}",
                "95th percentile (ms)": f"{np.quantile(longest, 0.95):.0f}",
                "Cores used by acjax": f"{(sum(server.cpu_times()[:2]) - busy) / seconds:.2f}",
                "Memory (MB)": f"{before / 1e6:.0f} to {server.memory_info().rss / 1e6:.0f}",
            }


def choosing() -> Iterator[dict[str, object]]:
    """Choices that are each new to the viewer, on 10 s of three sources with 64 channels."""
    with tempfile.TemporaryDirectory() as folder:
        search = "--array vogel64 --distance 1 --area -0.5:0.5,-0.5:0.5"
        simulate = [sys.executable, "-m", "acjax", "simulate", *search.split(), *_SCENE.split()]
        subprocess.run([*simulate, "-o", folder], check=True, stdout=subprocess.DEVNULL)
        (recording,) = Path(folder).glob("*.wav")
        with viewer(recording, *search.split(), "--bands", "4000:4000") as (page, _):
            page.wait_for_selector("main[aria-busy=false]")
            for choice in (
                (1, 3, 4000, 4000),
                (4, 5, 6300, 6300),
                (2, 7, 2000, 4000),
                (0, 10, 1000, 8000),
            ):
                first, last = page.evaluate(_CHOOSE, choice)
                yield {
                    "Time chosen (s)": choice[1] - choice[0],
                    "Bands (Hz)": "{2} to {3}".format(*choice),
                    "Quick map and sources (s)": f"{first / 1000:.2f}",
                    "With the default method (s)": f"{last / 1000:.2f}",
                }


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["live", "choosing"]), help="One of the two tables.")
@click.option("--seconds", default=15.0, help="For how long each live map is watched.")
@write_option
def main(only: str | None, seconds: float, write: bool) -> None:
    page = PAGE.with_name("viewer.md")
    for name, rows in (("live", live(seconds)), ("choosing", choosing())):
        if only in (None, name):
            show(name, rows, machine("jax"), write, page)


if __name__ == "__main__":
    main()
