"""Every sample has the same weight, and the ends let nothing splatter."""

import numpy as np
import pytest

from acjax.spectra.bands import band_weights, fractional_octave_bands
from acjax.spectra.even import EVEN_OVERLAP, even_welch
from acjax.spectra.welch import welch

RATE, SIZE, LENGTH = 48_000, 1024, 9001
TIME = np.arange(LENGTH)[:, None] / RATE
BANDS = fractional_octave_bands(2000, 8000)
NOISE = np.random.default_rng(0).normal(size=(LENGTH, 2))
SHORT = np.arange(1500)
CLICKS = {
    "impulse": np.ones(1),
    "burst": np.cos(np.pi * SHORT[:96] / 6) * np.hanning(96),
    "ringing": np.sin(np.pi * SHORT / 6) * np.exp(-SHORT / 200) / 4,
}
STEADY = {
    "nothing": 0 * NOISE,
    "noise": 1e-5 * NOISE,
    "hum": 5 + 3 * np.sin(2 * np.pi * 50 * TIME + [1, 2]) + 1e-5 * NOISE,
    "tone": np.sin(2 * np.pi * 1010 * TIME + [1, 2]) + 1e-5 * NOISE,
    "rumble": 1e-4 * NOISE.cumsum(axis=0).cumsum(axis=0),
    "harmonics": sum(np.sin(2 * np.pi * 147.3 * n * TIME + n * n) / n for n in range(1, 9))
    + 1e-5 * NOISE,
}


def in_bands(csm, size):
    weights = band_weights(np.fft.rfftfreq(size, 1 / RATE), BANDS, RATE / size)
    return weights @ np.asarray(csm)[:, 0, 0].real


def even(samples, cuts=()):
    chunks = np.split(samples.astype(np.float32), list(cuts))
    return even_welch(chunks, RATE, block_size=SIZE, bins=np.arange(SIZE // 2 + 1)).csm


@pytest.mark.parametrize(
    ("click", "steady", "nearest"),
    [(click, steady, 0) for click in CLICKS for steady in ("nothing", "noise")]
    + [("burst", steady, 0) for steady in ("hum", "tone", "harmonics")]
    # In its outermost samples, a click cannot be told from a turn of the louder sound.
    + [(click, "hum", 24) for click in ("impulse", "ringing")]
    + [(click, "rumble", 24) for click in ("impulse", "ringing")],
)
def test_a_click_has_its_energy_wherever_it_lies(click, steady, nearest):
    shape, errors = CLICKS[click], []
    last = LENGTH - len(shape)
    for start in (nearest, nearest + 3, 200, 512, 4000, 4100, 4200, last - 300, last - nearest):
        alone = np.zeros((LENGTH, 2))
        alone[start : start + len(shape)] = shape[:, None]
        exact = 2 * abs(np.fft.rfft(alone, axis=0)[:, :, None] / LENGTH) ** 2
        errors.append(in_bands(even(alone + STEADY[steady]), SIZE)[3] / in_bands(exact, LENGTH)[3])
    np.testing.assert_allclose(10 * np.log10(errors), 0, atol=0.5)


@pytest.mark.parametrize("steady", list(STEADY)[1:])
def test_a_steady_sound_that_is_cut_off_leaks_no_more_than_in_whole_blocks(steady):
    plain = welch(STEADY[steady], RATE, block_size=SIZE, overlap=EVEN_OVERLAP).csm
    rise = 10 * np.log10(in_bands(even(STEADY[steady]), SIZE) / in_bands(plain, SIZE))
    np.testing.assert_allclose(rise, 0, atol=1)


@pytest.mark.parametrize(("length", "tolerance_db"), [(SIZE, 0.4), (2500, 0.2), (LENGTH, 0.1)])
def test_a_tone_keeps_its_level_and_phase_in_a_short_signal(length, tolerance_db):
    tone = 2**0.5 * np.sin(2 * np.pi * 4010 * TIME[:length] + [0, 1])
    total = even(tone + 1e-4 * NOISE[:length]).sum(axis=0)
    assert 10 * np.log10(abs(total[1, 0])) == pytest.approx(0, abs=tolerance_db)
    assert np.angle(total[1, 0]) == pytest.approx(1, abs=0.02)


def test_chunks_of_any_lengths_give_the_same_result():
    np.testing.assert_array_equal(even(NOISE, [1, 700, 2100, 8000, 8990]), even(NOISE))
