"""A click has its energy wherever it lies."""

import numpy as np
import pytest

from acjax.spectra.bands import band_weights, fractional_octave_bands
from tests.analysis import scene
from tests.analysis.scene import METHODS, RATE, SOURCE, run

LENGTH = 12_000
FREQUENCIES = np.fft.rfftfreq(LENGTH, 1 / RATE)
BURST = np.fft.rfft(np.cos(np.pi * np.arange(96) / 6) * np.hanning(96), LENGTH)
SHARES = band_weights(FREQUENCIES, fractional_octave_bands(4000, 4000), RATE / LENGTH)[0]
POWER = 2 * SHARES @ abs(BURST / LENGTH) ** 2


def click(start):
    heard = np.fft.irfft(BURST[:, None] * scene.transfer(SOURCE, FREQUENCIES), axis=0)
    return np.roll(heard, start, axis=0) + scene.noise(-20)[:LENGTH]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("start", [12, 6100, LENGTH - 108])
def test_every_method_gives_a_click_its_energy(method, start):
    analysis = run(click(start), method=method)
    assert not analysis.checks.faults
    # The network's map adds an error of its own, 0.4 dB here, wherever the click lies.
    tolerance = 0.75 if method == "network" else 0.5
    level = scene.only_source(analysis)[1]
    assert level == pytest.approx(analysis.level_db(POWER), abs=tolerance)


def test_a_click_at_the_start_of_a_time_window():
    analysis = run(click(6012), start=0.125)
    assert scene.only_source(analysis)[1] == pytest.approx(analysis.level_db(2 * POWER), abs=0.5)


@pytest.mark.parametrize("start", [12, 6100, LENGTH - 108])
def test_over_time_a_click_is_weighted_by_its_age_alone(start):
    analysis = run(click(start), every=0.125, time_constant=0.25)
    (found,) = analysis.timeline.moments[-1].sources
    weights = np.exp(np.arange(LENGTH) / (0.25 * RATE))
    expected = POWER * weights[start + 48] / weights.mean()
    assert 10 * np.log10(found.power / expected) == pytest.approx(0, abs=0.5)
