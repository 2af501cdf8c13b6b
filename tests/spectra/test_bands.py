import subprocess
import sys

import numpy as np
import pytest

from acjax import InputError
from acjax.spectra.bands import a_weighting_db, band_weights, fractional_octave_bands


@pytest.mark.parametrize(
    ("low", "high", "fraction", "centres"),
    [
        (1250, 3150, 3, [1250, 1600, 2000, 2500, 3150]),
        (8000, 8000, 3, [8000]),
        (7900, 7950, 3, [8000]),
        (20, 70, 3, [20, 25, 31.5, 40, 50, 63]),
        (31.5, 16000, 1, [31.5, 63, 125, 250, 500, 1000, 2000, 4000, 8000, 16000]),
        (900, 1200, 12, [920, 970, 1030, 1090, 1150]),
    ],
)
def test_nominal_centres(low, high, fraction, centres):
    assert [band.centre for band in fractional_octave_bands(low, high, fraction)] == centres


def test_edges_meet_and_are_those_of_the_standard():
    bands = np.array(fractional_octave_bands(1000, 8000))
    np.testing.assert_allclose(bands[1:, 1], bands[:-1, 2])
    np.testing.assert_allclose([bands[0, 1], bands[-1, 2]], [891.251, 8912.51], 1e-6)


@pytest.mark.parametrize("block_size", [128, 1000, 8192])
def test_a_flat_spectrum_gives_each_bands_width_at_any_block_size(block_size):
    bands, width = fractional_octave_bands(500, 8000), 48000 / block_size
    weights = band_weights(np.fft.rfftfreq(block_size, 1 / 48000), bands, width)
    np.testing.assert_allclose(weights.sum(axis=1) * width, [b.high - b.low for b in bands])
    assert weights.min() == 0 and weights.sum(axis=0).max() < 1 + 1e-9


def test_a_weighting_matches_the_table_of_iec_61672():
    exact = 10 ** np.array([1, 1.5, 2, 2.7, 3, 3.4, 4, 4.3])
    table = [-70.4, -39.4, -19.1, -3.2, 0, 1.3, -2.5, -9.3]
    np.testing.assert_allclose(a_weighting_db(exact), table, atol=0.05)
    assert a_weighting_db(0) == -np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1050, 1200), "nearest are at 1000 and 1250 Hz"),
        ((8000, 1000), "lower first"),
        ((0, 1000), "above 0 Hz"),
        ((1000, 2000, 5), "not 1/5"),
    ],
)
def test_bad_ranges_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fractional_octave_bands(*arguments)


def test_options_can_be_checked_without_importing_jax():
    modules = "acjax.spectra.bands, acjax.settings, acjax.cli.locate"
    code = f"import sys, {modules}; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
