import os
import socket
from pathlib import Path

import jax
import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of measurements by other people, which the project does not ship."""
    if "ACJAX_TEST_DATA" not in os.environ:
        pytest.skip("ACJAX_TEST_DATA does not name the folder of measured data")
    return Path(os.environ["ACJAX_TEST_DATA"])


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
