import h5py
import numpy as np
import pytest
import scipy.io

from acjax import io
from acjax.errors import InputError
from acjax.results import Spectra
from tests.io.writers import write_matlab73

FREQUENCIES = np.array([1000.0, 1050.0, 1100.0])


@pytest.mark.parametrize(
    ("name", "write"), [("a.npz", io.write_csm), ("a.h5", io.write_array_benchmark)]
)
@pytest.mark.parametrize("snapshots", [None, 93])
def test_a_written_csm_comes_back_unchanged(name, write, snapshots, tmp_path, csm, mics):
    write(tmp_path / name, Spectra(csm, FREQUENCIES, snapshots), 200 * mics, speed_of_sound=340.5)
    file = io.read_input(tmp_path / name)
    np.testing.assert_array_equal(file.spectra.csm, csm)
    np.testing.assert_array_equal(file.spectra.frequencies, FREQUENCIES)
    np.testing.assert_array_equal(file.mics, 200 * mics)
    assert (file.spectra.snapshots, file.speed_of_sound, file.in_pascal) == (snapshots, 340.5, True)


def test_a_newer_format_version_is_refused(tmp_path, csm):
    io.write_csm(tmp_path / "a.npz", Spectra(csm, FREQUENCIES, None))
    with np.load(tmp_path / "a.npz") as file:
        arrays = dict(file)
    arrays["acjax_format_version"] += 1
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match="version 2"):
        io.read_input(tmp_path / "a.npz")


def test_one_matrix_with_a_scalar_frequency(tmp_path, csm, mics):
    np.savez(tmp_path / "a.npz", csm=csm[0], frequencies=1000, mics=mics.T, snapshots=None)
    file = io.read_input(tmp_path / "a.npz")
    np.testing.assert_array_equal(file.spectra.csm, csm[:1])
    np.testing.assert_array_equal(file.mics, mics)
    assert (file.spectra.frequencies.tolist(), file.spectra.snapshots) == ([1000.0], None)


@pytest.mark.parametrize("count", [3, 16])
@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_stacks_with_the_frequency_last(version, count, tmp_path, csm):
    stack = csm[:, :count, :count]  # with three microphones the shape alone does not tell
    variables = {"G": np.moveaxis(stack, 0, -1), "freq": FREQUENCIES[::-1]}
    if version == 5:
        scipy.io.savemat(tmp_path / "a.mat", variables)
    else:
        write_matlab73(tmp_path / "a.mat", **variables)
    file = io.read_input(tmp_path / "a.mat")
    np.testing.assert_array_equal(file.spectra.csm, stack[::-1])
    np.testing.assert_array_equal(file.spectra.frequencies, FREQUENCIES)
    assert not file.in_pascal


def test_a_non_finite_channel_is_left_for_the_checks(tmp_path, csm):
    broken = csm.copy()
    broken[:, 4] = broken[:, :, 4] = np.nan
    np.savez(tmp_path / "a.npz", csm=broken, frequencies=FREQUENCIES)
    np.testing.assert_array_equal(io.read_input(tmp_path / "a.npz").spectra.csm, broken)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("csm", np.triu, "at 1000 Hz is not Hermitian"),
        ("csm", lambda csm: csm[:, :, :15], r"shape \(3, 16, 15\)"),
        ("frequencies", lambda f: f[:2], "2 frequencies"),
        ("frequencies", lambda f: -f, "non-negative"),
        ("frequencies", lambda f: 0 * f, "twice"),
        ("frequencies", lambda f: None, "no frequency"),
        ("snapshots", lambda n: 0, "snapshots must be"),
        ("mics", lambda mics: mics[:15], r"16 channels, but mics \(15, 3\)"),
        ("mics", lambda mics: 1000 * mics, "178 m.*--array-unit"),
    ],
)
def test_a_wrong_array_is_named(key, change, message, tmp_path, csm, mics):
    arrays = {"csm": csm, "frequencies": FREQUENCIES, "mics": mics, "snapshots": 9}
    np.savez(tmp_path / "a.npz", **arrays | {key: change(arrays[key])})
    with pytest.raises(InputError, match=message):
        io.read_input(tmp_path / "a.npz")


def test_positions_in_the_file_can_be_ignored(tmp_path, csm, mics):
    scipy.io.savemat(tmp_path / "a.mat", {"C": csm[0], "F": 1000, "Pmic": 1000 * mics})
    assert io.read_input(tmp_path / "a.mat", with_mics=False).mics is None


def write_benchmark(path, arrays, values, *, rename=str, as_datasets=False, reverse=False):
    layout = np.arange(1, 25).reshape((2, 3, 4), order="F")
    with h5py.File(path, "w") as file:
        for name, array in {**arrays, "MetaData/dataLayout": layout}.items():
            file[rename(name)] = array.T if reverse else array
        for name, value in values.items():
            owner, key = name.rsplit("/", 1)
            if as_datasets:
                file[rename(f"{owner.split('/')[0]}/{key}")] = [value]
            else:
                node = file.get(rename(owner)) or file.create_group(rename(owner))
                node.attrs[rename(key)] = value
    return path


STYLES = {
    "plain": {},
    "capitals": {"rename": lambda name: "/".join(p[0].upper() + p[1:] for p in name.split("/"))},
    "tabs": {"rename": lambda name: name.replace("/", "\t/") + "\t"},
    "datasets": {"as_datasets": True},
    "column-major": {"reverse": True},
}


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize(("sign", "kind", "per_bin"), [(1, "narrowband", 1), (-1, "psd", 50)])
def test_benchmark_csms_of_different_codes(style, sign, kind, per_bin, tmp_path, csm, mics):
    stored = np.moveaxis(csm, 0, -1) / per_bin
    arrays = {
        "CsmData/csmReal": stored.real,
        "CsmData/csmImaginary": sign * stored.imag,
        "CsmData/binCenterFrequenciesHz": FREQUENCIES[None],
        "MetaData/ArrayAttributes/microphonePositionsM": mics,
    }
    values = {
        "CsmData/fftSign": sign,
        "CsmData/spectrumType": kind,
        "MeasurementData/speedOfSoundMPerS": 338.0,
        "MeasurementData/machNumber": [0.15, 0, 0],
    }
    file = io.read_input(write_benchmark(tmp_path / "a.h5", arrays, values, **style))
    np.testing.assert_allclose(file.spectra.csm, csm, rtol=1e-14)
    np.testing.assert_array_equal(file.mics, mics)
    assert (file.speed_of_sound, file.mach, file.in_pascal) == (338, (0.15, 0, 0), True)


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize(("length", "transpose"), [(1000, False), (1000, True), (9, False)])
def test_benchmark_samples_of_different_codes(style, length, transpose, tmp_path, samples, mics):
    arrays = {
        "MicrophoneData/microphoneDataPa": samples[:length].T if transpose else samples[:length],
        "MetaData/ArrayAttributes/microphonePositionsM": mics,
    }
    values = {"MicrophoneData/microphoneDataPa/sampleRateHz": 48_000}
    path = write_benchmark(tmp_path / "a.h5", arrays, values, **style)
    recording = io.read_input(path)
    np.testing.assert_array_equal(recording.read(), samples[:length])
    np.testing.assert_array_equal(recording.mics, mics)
    np.testing.assert_array_equal(io.read_geometry(path).mics, mics)
    assert (recording.sample_rate, recording.in_pascal, recording.mach) == (48_000, True, None)
