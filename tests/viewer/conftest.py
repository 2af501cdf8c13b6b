import contextlib
import signal
import subprocess
import sys

import pytest

from tests.report import screen


@pytest.fixture(scope="module")
def view(browser):
    """Starts `acjax view` on a port of its own choice, and gives its page and its address."""
    trouble, running = [], contextlib.ExitStack()

    def end(process):
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=60)
        assert process.returncode == 0 and "Traceback" not in errors, errors

    def view(*arguments, **more):
        command = [sys.executable, "-m", "acjax", "view", "--no-browser", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, **pipes, **more)
        running.callback(end, process)
        address = process.stdout.readline().removeprefix("The viewer is at ").strip()
        context = running.enter_context(
            browser.new_context(viewport={"width": 1280, "height": 1000})
        )
        screen.watch(page := context.new_page(), trouble)
        page.set_default_timeout(120_000)  # for the first compilation
        page.goto(address)
        return page, address

    with running:
        yield view
    # A refusal is also logged by the browser.
    assert not [each for each in trouble if "400 (Bad Request)" not in each]
