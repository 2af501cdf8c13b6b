"""A file that was cut short or damaged is refused, and a whole one is read whole."""

import os
import struct

import numpy as np
import pytest
import scipy.io
import soundfile

from acjax import io
from acjax.errors import InputError
from acjax.io.matlab import matlab_variables
from tests.io.writers import RATE, WRITERS

SUFFIXES = {"WAV": "wav", "WAVEX": "wav", "RF64": "rf64", "W64": "w64", "AIFF": "aiff"}
SUFFIXES |= {"CAF": "caf", "FLAC": "flac"}
CODINGS = [
    (container, subtype, endian)
    for container in SUFFIXES
    for subtype in ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    for endian in ("FILE", "LITTLE", "BIG")
    if soundfile.check_format(container, subtype, endian)
]


@pytest.mark.parametrize(("container", "subtype", "endian"), CODINGS)
def test_audio_reads_as_in_libsndfile_until_it_is_cut(container, subtype, endian, tmp_path):
    path = tmp_path / f"a.{SUFFIXES[container]}"
    # With 64 channels the peaks of a float file fill libsndfile's log.
    noise = np.random.default_rng(0).uniform(-1, 1, (101, 8 if container == "FLAC" else 64))
    soundfile.write(path, noise, RATE, subtype, endian, container)
    expected, _ = soundfile.read(path, dtype="float32")
    np.testing.assert_array_equal(io.read_input(path).read(3), expected[3:])
    for size in (path.stat().st_size - 5, path.stat().st_size // 2):
        os.truncate(path, size)
        with pytest.raises(InputError, match=r"cut short|is complete"):
            io.read_input(path).read()


def sparse_wav(path, size, stated, samples):
    """Sixteen 16-bit channels that are silent but for `samples` at the very end."""
    layout = struct.pack("<HHIIHH", 1, 16, RATE, 32 * RATE, 32, 16)
    with path.open("wb") as file:
        file.write(b"RIFF" + struct.pack("<I", (36 + size) % 2**32) + b"WAVEfmt \x10\0\0\0")
        file.write(layout + b"data" + struct.pack("<I", stated))
        file.seek(44 + size - 2 * samples.size)
        file.write((samples * 2**15).astype("<i2").tobytes())
    return path


@pytest.mark.parametrize(
    ("size", "stated", "after"),
    [
        (2**32 + 64_000, 64_000, b""),
        (2**33 + 64_000, 64_000, b"LIST" + struct.pack("<I", 6000) + bytes(6000)),
        (2**32 + 64_000, 2**32 - 1, b""),
        (64_000, 0, b""),
    ],
    ids=["wrapped", "wrapped twice, with a tag", "saturated", "never closed"],
)
def test_a_wav_whose_size_field_is_too_small_is_read_whole(size, stated, after, tmp_path, samples):
    path = sparse_wav(tmp_path / "a.wav", size, stated, samples)
    with path.open("ab") as file:
        file.write(after)
    recording = io.read_input(path)
    assert recording.length == size // 32
    np.testing.assert_array_equal(recording.read(-1000), samples)


@pytest.mark.parametrize("size", [2**32 - 10**6, 2**32 + 32_000])
def test_a_wrapped_wav_that_is_also_cut_is_refused(size, tmp_path, samples):
    with pytest.raises(InputError, match="cut short"):
        io.read_input(sparse_wav(tmp_path / "a.wav", size, 64_000, samples))


@pytest.mark.parametrize("kind", ["tdms", "uff", "uff-binary", "matlab5", "npz", "acoular"])
def test_other_formats_are_refused_wherever_they_are_cut(kind, tmp_path, samples):
    path = WRITERS[kind](tmp_path, samples[:, :6])
    for share in (0.999, 0.83, 0.51, 0.14):
        os.truncate(path, int(path.stat().st_size * share))
        with pytest.raises(InputError, match=r"cut short|is complete"):
            io.read_input(path).read()


def test_the_start_of_a_cut_tdms_file_stays_usable(tmp_path, samples):
    path = WRITERS["tdms"](tmp_path, samples)
    os.truncate(path, path.stat().st_size - 100)
    np.testing.assert_array_equal(io.read_input(path).read(0, 700), samples[:700])


def test_no_byte_of_a_matlab_5_file_can_crash_the_reader(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"run": {"x": np.ones((16, 2), "i2"), "z": 1j, "n": "a"}, "fs": 8.0})
    content, refused = path.read_bytes(), 0
    for place in range(124, len(content)):
        for value in (b"\0", b"\x0e", b"\xf7"):
            path.write_bytes(content[:place] + value + content[place + 1 :])
            try:
                io.read_input(path).read()
            except InputError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}])
def test_matlab_arrays_come_back_as_scipy_saved_them(options, tmp_path):
    values = np.arange(6).reshape(2, 3)
    arrays = {kind: values.astype(kind) for kind in ("f4", "f8", "i2", "i4", "u1")}
    arrays["z"] = values * (1 + 2j)
    others = {"text": "abc", "empty": np.zeros((0, 3))}
    expected = dict(arrays)
    if "format" not in options:
        others["cell"] = np.array([values, "a"], object)
        others["runs"] = np.array([(values, "a"), (-values, "b")], [("p", "O"), ("name", "O")])
        expected |= {"runs(1).p": values, "runs(2).p": -values}
    scipy.io.savemat(tmp_path / "a.mat", others | arrays, **options)
    variables = matlab_variables(tmp_path / "a.mat")
    assert variables.arrays.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(variables.load(name), array)
