import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of measurements by other people, which the project does not ship."""
    if "ACJAX_TEST_DATA" not in os.environ:
        pytest.skip("ACJAX_TEST_DATA does not name the folder of measured data")
    return Path(os.environ["ACJAX_TEST_DATA"])
