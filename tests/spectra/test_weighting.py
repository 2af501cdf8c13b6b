"""The weightings, against the tables of IEC 61672-1."""

import numpy as np
import pytest

from acjax.spectra.weighting import time_weighted, weighted, weighting_db

RATE = 48_000


@pytest.mark.parametrize(
    ("frequency", "a", "c"),
    [(10**1.5, -39.4, -3.0), (100, -19.1, -0.3), (1000, 0, 0), (10_000, -2.5, -4.4)],
)
def test_frequency_weightings_of_a_spectrum_and_of_a_tone(frequency, a, c):
    tone = np.sqrt(2) * np.sin(2 * np.pi * frequency * np.arange(2 * RATE) / RATE)
    for weighting, level in (("A", a), ("C", c), ("Z", 0)):
        assert weighting_db(frequency, weighting) == pytest.approx(level, abs=0.05)
        heard = weighted(tone, RATE, weighting)[RATE // 2 :]
        assert 20 * np.log10(heard.std()) == pytest.approx(level, abs=0.1)


@pytest.mark.parametrize(
    ("weighting", "seconds", "level"),
    [("fast", 0.2, -1.0), ("fast", 0.002, -18.0), ("slow", 0.2, -7.4), ("slow", 0.002, -27.0)],
)
def test_the_highest_level_of_a_burst_of_4_khz(weighting, seconds, level):
    burst = np.sqrt(2) * np.sin(2 * np.pi * 4000 * np.arange(round(seconds * RATE)) / RATE)
    highest = time_weighted(burst, RATE, weighting).max()
    assert 10 * np.log10(highest) == pytest.approx(level, abs=0.05)
