"""From files to a level: a white source at (0.2, 0.1, 0.5) m gives 80 dB at the array's centre."""

import numpy as np
import pytest

import acjax
from acjax import io
from acjax.spectra.bands import band_weights, fractional_octave_bands

RATE, BLOCK = 48_000, 1024
SOURCE = np.array([0.2, 0.1, 0.5])
BAND_DB = 65.9  # the 4 kHz third octave holds 919 Hz of the 24 kHz
SENSITIVITIES = np.linspace(30, 70, 16)  # mV/Pa


@pytest.fixture(scope="module")
def pressures(mics):
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(0, 0.2, 2 * RATE))
    frequencies, r = np.fft.rfftfreq(2 * RATE, 1 / RATE), np.linalg.norm(SOURCE - mics, axis=1)
    transfer = np.linalg.norm(SOURCE) / r * np.exp(-2j * np.pi * frequencies[:, None] * r / 343)
    return np.fft.irfft(spectrum[:, None] * transfer, axis=0)


def band_power(wav, geometry, factors, point):
    recording = io.read_input(wav)
    spectra = acjax.welch(recording.read() * factors, recording.sample_rate, block_size=BLOCK)
    weights = band_weights(spectra.frequencies, fractional_octave_bands(4000, 4000), RATE / BLOCK)[
        0
    ]
    bins, mics = weights > 0, io.read_geometry(geometry).mics
    powers = acjax.conventional(spectra.csm[bins], spectra.frequencies[bins], mics, point[None])
    return weights[bins] @ np.asarray(powers)[:, 0]


@pytest.mark.parametrize(
    ("subtype", "per_pascal", "calibration"),
    [
        ("PCM_16", 1 / 20, "20"),
        ("PCM_24", 0.05, "50 mV/Pa"),
        ("FLOAT", SENSITIVITIES / 1000, "\n".join(["mV/Pa", *map(str, SENSITIVITIES)])),
    ],
    ids=["Pa per full scale", "mV per Pa", "per channel"],
)
def test_a_calibration_gives_the_true_level(
    subtype, per_pascal, calibration, tmp_path, text_file, pressures, mics
):
    io.write_wav(tmp_path / "a.wav", pressures * per_pascal, RATE, subtype=subtype)
    io.write_geometry(tmp_path / "a.csv", mics)
    factors = io.read_calibration(text_file(calibration) if "\n" in calibration else calibration)
    power = band_power(tmp_path / "a.wav", tmp_path / "a.csv", factors, SOURCE)
    # 919 Hz for 2 s scatters by 0.1 dB.
    assert acjax.level_db(power) == pytest.approx(BAND_DB, abs=0.3)


def test_shifting_array_and_source_together_changes_no_level(tmp_path, pressures, mics):
    io.write_wav(tmp_path / "a.wav", pressures, RATE)
    levels = []
    for shift in ([0, 0, 0], [2, 1.5, 1]):
        io.write_geometry(tmp_path / "a.csv", mics + shift)
        power = band_power(tmp_path / "a.wav", tmp_path / "a.csv", 1, SOURCE + shift)
        levels.append(acjax.level_db(power))
    assert levels[1] == pytest.approx(levels[0], abs=0.01)
