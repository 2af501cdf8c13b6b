"""The default method on other people's measurements."""

import numpy as np
import pytest

import acjax
from acjax import io
from acjax.metrics import match

SPEAKERS = np.array(
    [[-1.54, -0.43, 4.4], [-0.8, -0.45, 4.4], [0.15, -0.48, 4.4], [-0.66, -0.68, 4.4]]
)


@pytest.mark.parametrize(("name", "z"), [("damasdemo", 4.4), ("damasdata2D", 4.55)])
def test_four_loudspeakers_and_nothing_else_within_20_db(name, z, data):
    file = io.read_input([data / f"four-speakers/{name}.mat"])
    (csm,), (frequency,), _ = file.spectra
    grid = acjax.Grid((-2, 1), (-1, 0.5), z, (61, 31))
    found = acjax.locate(csm, frequency, file.mics, grid, speed_of_sound=344)
    loud = found.position[found.power > found.power[0] / 100]
    assert len(loud) == 4
    # The stated positions are on z = 4.4 m; another plane cuts the same lines of sight.
    assert len(match(SPEAKERS * z / 4.4, loud, 0.05).true) == 4


@pytest.mark.parametrize(
    "area", [((-2, 1), (-1, 0.5)), ((-2, 0.6), (-1.2, 0.1)), ((-2, 2), (-1.5, 1.5))]
)
def test_the_network_alone_gives_each_loudspeaker_once(area, data):
    file = io.read_input([data / "four-speakers/damasdemo.mat"])
    (csm,), (frequency,), _ = file.spectra
    grid = acjax.Grid(*area, 4.4, (61, 31))
    found = acjax.locate(csm, frequency, file.mics, grid, speed_of_sound=344, method="network")
    assert len(match(SPEAKERS, found.position[:4], 0.05).true) == 4
    assert len(match(SPEAKERS, found.position[4:][found.valid[4:]], 0.1).true) == 0
