import os
import shutil
import socket
from pathlib import Path

import jax
import pytest

CHROMIUM = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


@pytest.fixture(scope="session")
def data():
    """The folder of measurements by other people, which the project does not ship."""
    if "ACJAX_TEST_DATA" not in os.environ:
        pytest.skip("ACJAX_TEST_DATA does not name the folder of measured data")
    return Path(os.environ["ACJAX_TEST_DATA"])


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all tests, with a fake camera."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM)


@pytest.fixture
def compiled():
    """A list that gets the name of each function that JAX traces and lowers."""
    names = []

    def listen(event, duration, fun_name="", **_):
        names.extend([fun_name] * event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def free_address():
    """Gives a loopback address on which nothing listens."""

    def address():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return f"127.0.0.1:{server.getsockname()[1]}"

    return address
