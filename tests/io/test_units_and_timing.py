"""What a file states for each channel: its unit, its rate and its start."""

import struct

import h5py
import numpy as np
import pytest

from acjax import Settings, io
from acjax.errors import InputError
from acjax.measuring.measurement import open_measurement
from tests.io.writers import RATE, WRITERS, write_tdms, write_uff


@pytest.fixture(params=["tdms", "uff"])
def write(request, tmp_path):
    writer = {"tdms": write_tdms, "uff": write_uff}[request.param]
    return lambda channels: writer(tmp_path / f"a.{request.param}", channels)


def pressures(source, mics, **settings):
    measurement = open_measurement(source, Settings(array=mics, **settings))
    return measurement.data.read()[:, measurement.columns] * measurement.pascals


@pytest.mark.parametrize(
    ("per_pascal", "calibration"),
    [
        ({"mV": 50}, "50 mV/Pa"),
        ({"Volts": 0.05, "mV": 50, "uV": 5e4, "MV": 50}, "-26.0206 dB re 1 V/Pa"),
        ({"Pa": 1, "mPa": 1e3, "kPa": 1e-3, "N/m^2": 1, "ubar": 10}, None),
        ({"Pa": 1}, 1),
    ],
)
def test_each_channel_has_its_own_unit(per_pascal, calibration, write, samples, mics):
    units = list(per_pascal) * 16
    path = write(
        [(x * per_pascal[u], u, RATE, 0.0) for x, u in zip(samples.T, units, strict=False)]
    )
    np.testing.assert_allclose(pressures(path, mics, calibration=calibration), samples, rtol=1e-6)


@pytest.mark.parametrize(
    ("units", "settings", "message"),
    [
        (["Pa"] * 4, {"calibration": "50 mV/Pa"}, "in Pa already"),
        (["kPa"] * 4, {"calibration": 20}, "in Pa already"),
        (["mV"] * 4, {"calibration": 20}, "with a unit"),
        (["g"] * 4, {"calibration": "50 mV/Pa"}, "is for volts"),
        (["V"] * 4, {"calibration": "50 mV/Pa", "full_scale": 5}, "Leave out --full-scale"),
        (["Pa", "Pa", "V", "Pa"], {}, "Channel 3 .* in V.*--exclude 3"),
        (["V", "rpm", "V", "V"], {"calibration": 1}, "Channel 2 .* in rpm"),
    ],
)
def test_a_calibration_must_suit_the_unit(units, settings, message, write, samples, mics):
    path = write([(samples[:, 0], unit, RATE, 0.0) for unit in units])
    with pytest.raises(InputError, match=message):
        pressures(path, mics[:4], **settings)


def test_a_sensitivity_and_the_converters_full_scale(tmp_path, samples, mics):
    path = WRITERS["wav16"](tmp_path, samples)
    found = pressures(path, mics, calibration="50 mV/Pa", full_scale=5)
    np.testing.assert_allclose(found, 100 * samples)


def test_an_hdf5_dataset_states_its_unit(tmp_path, samples):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("p", data=1000 * samples).attrs.update(units="mPa", fs=RATE)
    recording = io.read_input(tmp_path / "a.h5")
    assert recording.in_pascal
    np.testing.assert_allclose(recording.read(), samples, rtol=1e-6)


@pytest.mark.parametrize(
    ("length", "rate", "start"), [(1000, RATE, 0.0), (20, 1000, 0.0), (900, RATE, 0.3)]
)
def test_a_tacho_that_is_left_out_is_not_judged(length, rate, start, write, samples, mics):
    channels = [(x, "Pa", RATE, 0.0) for x in samples.T[:4]]
    path = write([(np.ones(length), "V", rate, start), *channels])
    everywhere = np.r_[[[1, 1, 0]], mics[:4]]
    for found in (
        pressures(path, mics[:4], channel_map="2-5"),
        pressures(path, everywhere, exclude=[1]),
        pressures(io.read_input(path, exclude=[1]), everywhere, exclude=[1]),
    ):
        np.testing.assert_array_equal(found, samples[:, :4])
    with pytest.raises(InputError, match="--exclude"):
        pressures(path, everywhere)


def test_a_slower_mono_file_can_be_left_out(tmp_path, samples, mics):
    paths = WRITERS["mono-wav"](tmp_path, samples[:, :4])
    io.write_wav(tmp_path / "ch5.wav", np.ones((20, 1)), 1000)
    found = pressures([*paths, tmp_path / "ch5.wav"], mics[:4], exclude=[5], calibration=1)
    np.testing.assert_array_equal(found, samples[:, :4])


@pytest.mark.parametrize("unit", ["", "V"])
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "u2"])
def test_integers_in_tdms_read_as_in_npy(dtype, unit, tmp_path, samples):
    counts = abs(samples * 127).astype(dtype)
    np.save(tmp_path / "a.npy", counts)
    path = write_tdms(tmp_path / "a.tdms", [(x, unit, RATE, 0.0) for x in counts.T])
    expected = io.read_input(tmp_path / "a.npy", sample_rate=RATE).read()
    np.testing.assert_array_equal(io.read_input(path).read(), expected)


@pytest.mark.parametrize("same_end", [False, True])
def test_channels_that_start_apart_are_aligned(same_end, write, samples, small_chunks):
    channels = [
        (x[late : 990 + late * (not same_end)], "V", RATE, late / RATE)
        for x, late in zip(samples.T, [0, 2, 7, 0], strict=False)
    ]
    recording = io.read_input(write(channels))
    np.testing.assert_array_equal(recording.read(), samples[7:990, :4])
    np.testing.assert_array_equal(recording.read(500), samples[507:990, :4])


def test_tdms_start_times_are_aligned(tmp_path, samples):
    noon = np.datetime64("2024-05-06T11:59:59.999990")
    later = noon + np.timedelta64(125, "us")  # six samples
    channels = [(samples[:-6, 0], "V", RATE, noon), (samples[6:, 1], "V", RATE, later)]
    recording = io.read_input(write_tdms(tmp_path / "a.tdms", channels))
    np.testing.assert_array_equal(recording.read(), samples[6:-6, :2])


def test_broadcast_wav_time_references_are_aligned(tmp_path, samples):
    for channel, late in enumerate([0, 2]):
        path = tmp_path / f"ch{channel}.wav"
        io.write_wav(path, samples[late : 990 + late, [channel]], RATE)
        content = path.read_bytes()[12:]
        content = struct.pack("<4s4sI338xQ256x", b"WAVE", b"bext", 602, 10**9 + late) + content
        path.write_bytes(struct.pack("<4sI", b"RIFF", len(content)) + content)
    np.testing.assert_array_equal(io.read_input(tmp_path).read(), samples[2:990, :2])


@pytest.mark.parametrize("late", [0.4, 5000])
def test_channels_that_share_no_instant_are_refused(late, write, samples):
    path = write([(samples[:, 0], "V", RATE, 0.0), (samples[:, 1], "V", RATE, late / RATE)])
    with pytest.raises(InputError, match="no sampling instant in common"):
        io.read_input(path)
