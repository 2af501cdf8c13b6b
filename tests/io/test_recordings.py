import os
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile

from acjax import io
from acjax.errors import InputError
from tests.io.writers import RATE, WRITERS, audio, tdms, uff


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_gives_the_same_samples(write, tmp_path, samples, small_chunks):
    recording = io.read_input(write(tmp_path, samples))

    assert (recording.sample_rate, recording.length, recording.channels) == (RATE, 1000, 16)
    assert not recording.in_pascal
    np.testing.assert_array_equal(recording.read(), samples)
    chunks = list(recording.chunks(135, 901))
    assert {(chunk.dtype.name, chunk.flags.c_contiguous) for chunk in chunks} == {("float32", True)}
    assert max(map(len, chunks)) == 96
    np.testing.assert_array_equal(np.concatenate(chunks), samples[135:901])


def test_multichannel_flac(tmp_path, samples):
    recording = io.read_input(audio("a.flac", "PCM_24")(tmp_path, samples[:, :8]))
    np.testing.assert_array_equal(recording.read(10), samples[10:, :8])


def test_all_24_bits_are_kept(tmp_path):
    counts = np.random.default_rng(2).integers(-(2**23), 2**23, (30_000, 3))
    counts[0] = -(2**23), 2**23 - 1, -1
    soundfile.write(tmp_path / "a.wav", (counts * 256).astype("i4"), RATE, "PCM_24")
    recording = io.read_input(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.read(), counts / 2**23)


def test_floats_keep_non_finite_samples(tmp_path):
    values = np.array([[np.nan, 25.0], [np.inf, -3.0]], "f4")
    io.write_wav(tmp_path / "a.wav", values, RATE)
    recording = io.read_input(tmp_path / "a.wav")
    np.testing.assert_array_equal(recording.read(), values)


def test_doubles_that_matlab_packed_as_integers_are_not_scaled(tmp_path):
    counts = np.arange(-64, 64, dtype="i2").reshape(64, 2)
    scipy.io.savemat(tmp_path / "a.mat", {"x": counts})
    np.testing.assert_array_equal(
        io.read_input(tmp_path / "a.mat", sample_rate=RATE).read(), counts / 2**15
    )
    content = bytearray((tmp_path / "a.mat").read_bytes())
    content[144] = 6  # the class of the first variable becomes double; its storage stays int16
    (tmp_path / "a.mat").write_bytes(content)
    np.testing.assert_array_equal(
        io.read_input(tmp_path / "a.mat", sample_rate=RATE).read(), counts
    )


@pytest.mark.parametrize("write", [tdms, uff(0)])
def test_a_unit_of_pascal_is_passed_on(write, tmp_path, samples):
    assert io.read_input(write(tmp_path, samples, unit="Pa")).in_pascal


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.h5"])
@pytest.mark.parametrize("transpose", [False, True])
def test_samples_without_a_rate_need_the_option(name, transpose, tmp_path, samples):
    path, stored = tmp_path / name, samples.T if transpose else samples
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["x"] = stored
    elif name == "a.mat":
        scipy.io.savemat(path, {"x": stored})
    else:
        (np.save if name == "a.npy" else np.savez)(path, stored)

    with pytest.raises(InputError, match="--sample-rate"):
        io.read_input(path)
    np.testing.assert_array_equal(io.read_input(path, sample_rate=RATE).read(), samples)


def test_a_rate_that_contradicts_the_file_is_refused(tmp_path, samples):
    with pytest.raises(InputError, match=r"48000 Hz.*--sample-rate is 44100"):
        io.read_input(WRITERS["wav16"](tmp_path, samples), sample_rate=44_100)


def test_several_candidates_are_listed_and_one_can_be_picked(tmp_path, samples, mics):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"on": samples, "off": -samples, "fs": RATE, "micPos": mics.T, "c": 340})
    with pytest.raises(InputError, match=r"on \(1000, 16\), off \(1000, 16\).*--variable"):
        io.read_input(path)
    with pytest.raises(InputError, match="no array 'of'; it holds on"):
        io.read_input(path, variable="of")

    recording = io.read_input(path, variable="off")
    np.testing.assert_array_equal(recording.read(), -samples)
    np.testing.assert_array_equal(recording.mics, mics)
    assert recording.speed_of_sound == 340


def test_a_wildcard_joins_one_vector_per_channel(tmp_path, samples):
    vectors = {f"ch{i + 1}": x for i, x in reversed(list(enumerate(samples.T)))}
    scipy.io.savemat(tmp_path / "a.mat", {"fs": RATE, **vectors})
    with pytest.raises(InputError, match=r"--variable 'ch\*'"):
        io.read_input(tmp_path / "a.mat")
    np.testing.assert_array_equal(io.read_input(tmp_path / "a.mat", variable="ch*").read(), samples)


def test_tdms_groups_are_picked_by_name(tmp_path, samples):
    path = tdms(tmp_path, samples, groups=("idle", "load"))
    with pytest.raises(InputError, match=r"idle, load.*--variable"):
        io.read_input(path)
    np.testing.assert_array_equal(io.read_input(path, variable="load").read(), samples)


@pytest.mark.parametrize("odd", ["ch1.wav", "ch7.wav"])
@pytest.mark.parametrize(
    ("shape", "rate", "found"),
    [(999, RATE, "999 samples"), (1000, 44_100, "44,100 samples per"), ((1000, 2), RATE, "2 chan")],
)
def test_the_odd_one_among_mono_files_is_named(odd, shape, rate, found, tmp_path, samples):
    paths = WRITERS["mono-wav"](tmp_path, samples)
    soundfile.write(tmp_path / odd, np.zeros(shape), rate)
    with pytest.raises(InputError, match=f"{odd} has {found}"):
        io.read_input(paths)


def test_mono_order_ignores_case_padding_and_how_the_path_is_spelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = ["ch_1.wav", tmp_path / "CH 2.wav", "ch03.wav", "./ch10.wav"]
    for index, path in enumerate(paths):
        io.write_wav(path, np.full((4, 1), index), RATE)
    for given in (paths[::-1], tmp_path):
        np.testing.assert_array_equal(io.read_input(given).read()[0], range(4))
    with pytest.raises(InputError, match="given twice"):
        io.read_input([*paths, tmp_path / "ch10.wav"])


def test_inputs_are_grouped_into_jobs(tmp_path, samples):
    runs = []
    for name in ("run1", "run2"):
        (tmp_path / name).mkdir()
        runs.append(WRITERS["mono-wav"](tmp_path / name, samples[:, :3]))
    runs[1][1].write_bytes(b"damaged")
    whole, missing = WRITERS["wav16"](tmp_path, samples), tmp_path / "missing.wav"

    jobs = io.group_inputs([whole, *runs[0][::-1], missing, tmp_path / "run2", tmp_path / "a.npz"])

    assert jobs == [[whole], runs[0], [missing], runs[1], [tmp_path / "a.npz"]]


@pytest.mark.parametrize("kind", ["wav16", "wav24", "rf64", "mono-wav"])
def test_a_cut_off_file_is_named_and_its_start_stays_usable(kind, tmp_path, samples):
    paths = WRITERS[kind](tmp_path, samples)
    cut = paths[5] if isinstance(paths, list) else paths
    os.truncate(cut, cut.stat().st_size * 3 // 4)
    recording = io.read_input(paths)
    with pytest.raises(InputError, match=f"{cut.name} is cut short.*--stop"):
        recording.read()
    np.testing.assert_array_equal(recording.read(0, 700), samples[:700])


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_written_to_a_pipe_is_read_to_its_end(size, tmp_path, samples):
    path = WRITERS["wav16"](tmp_path, samples)
    content = path.read_bytes()
    path.write_bytes(content[:40] + size.to_bytes(4, "little") + content[44:])
    np.testing.assert_array_equal(io.read_input(path).read(), samples)


def test_lossy_audio_is_refused(tmp_path, samples):
    with pytest.raises(InputError, match="phase between channels"):
        io.read_input(audio("a.wav", "IMA_ADPCM")(tmp_path, samples[:, :2]))


def test_a_time_window_becomes_sample_numbers(tmp_path, samples):
    recording = io.read_input(WRITERS["wav16"](tmp_path, samples))
    assert recording.window() == (0, 1000)
    assert recording.window(0.005, 0.01) == (240, 480)
    for window in [(0.03, None), (None, 0.03), (0.01, 0.005), (-1, 0.01), (np.nan, None)]:
        with pytest.raises(InputError, match=r"lasts 0\.0208.*--start and --stop"):
            recording.window(*window)


@pytest.mark.parametrize("kind", ["wav16", "wav24", "mono-wav", "acoular", "matlab73"])
def test_streaming_holds_a_small_part_of_the_file(kind, tmp_path, samples, monkeypatch):
    monkeypatch.setattr("acjax.io.recording.CHUNK_VALUES", 2**14)
    long = np.tile(samples, (60, 1))
    paths = WRITERS[kind](tmp_path, long)
    tracemalloc.start()
    length = sum(map(len, io.read_input(paths).chunks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == len(long)
    assert peak < long.nbytes / 4


def test_a_refused_wav_leaves_the_old_file(tmp_path, samples):
    io.write_wav(tmp_path / "a.wav", samples, RATE, subtype="PCM_24")
    with pytest.raises(InputError, match="would clip"):
        io.write_wav(tmp_path / "a.wav", 3 * samples, RATE, subtype="PCM_24")
    with pytest.raises(InputError, match="cannot be written"):
        io.write_wav(tmp_path / "missing" / "a.wav", samples, RATE)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]
    np.testing.assert_allclose(io.read_input(tmp_path / "a.wav").read(), samples, atol=2**-23)


def test_a_missing_extra_is_named(tmp_path, samples, monkeypatch):
    path = tdms(tmp_path, samples)
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(InputError, match=r"pip install 'acjax\[tdms\]'"):
        io.read_input(path)


def test_reading_a_wav_loads_no_other_library(tmp_path, samples):
    code = "import sys, acjax.io; acjax.io.read_input(sys.argv[1]).read(); print(*sys.modules)"
    command = [sys.executable, "-c", code, WRITERS["wav16"](tmp_path, samples)]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert loaded & {"soundfile", "jax", "scipy", "h5py", "openpyxl", "acoular"} == {"soundfile"}
