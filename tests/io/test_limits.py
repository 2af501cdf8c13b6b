"""Any input loads or gets an InputError of one line, and headers cannot ask for unbounded work."""

import io as streams
import os
import zipfile

import h5py
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acjax import io
from acjax.errors import InputError
from acjax.limits import MAX_MICS
from acjax.results import Spectra
from tests.io.writers import WRITERS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def attempt(read, source):
    """What `read` returns, or None if it refuses in the proper way."""
    try:
        return read(source)
    except InputError as error:
        assert str(error).count("\n") <= str(source).count("\n")
        return None


def read_as_each_kind(source):
    if (geometry := attempt(io.read_geometry, source)) is not None:
        assert geometry.mics.shape[1] == 3 and np.isfinite(geometry.mics).all()
    if (factors := attempt(io.read_calibration, source)) is not None:
        assert factors.ndim == 1 and np.isfinite(factors).all() and factors.all()
    if (channels := attempt(io.read_channel_map, source)) is not None:
        assert channels.min() >= 0 and len(set(channels)) == len(channels)


WORDS = 'x,y,z,X [mm],y in cm,channel,mic,M1,#2,unit,mm,mV/Pa,factor,Total,nan,1e999,#,%,",sep=;,-,'
CELLS = st.sampled_from([*WORDS.split(","), "0", "1", "2", "3", "0.1", "-0,25", "1,234", "1.234,5"])
TABLES = st.builds(
    lambda rows, delimiter: "\n".join(delimiter.join(row) for row in rows),
    st.lists(st.lists(CELLS | st.text(max_size=3), max_size=6), max_size=6),
    st.sampled_from(",;\t "),
)


@seeded
@given(TABLES)
def test_any_table(folder, text):
    (folder / "a.csv").write_text(text, "utf-8", "replace")
    read_as_each_kind(folder / "a.csv")


@seeded
@given(st.text("0123456789,.-:;e mV/Pa\0\n²", max_size=12))
def test_any_option_text(text):
    read_as_each_kind(text)


@seeded
@given(
    st.lists(st.tuples(*[st.integers(-2000, 2000)] * 3), min_size=4, max_size=8, unique=True),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.permutations(range(3)),
    st.sampled_from(["", "Array 7\n", "\ufeff# positions\n\n"]),
)
def test_any_positions_in_any_dialect_read_back(folder, centimetres, marks, order, title):
    delimiter, decimal = marks
    mics = np.array(centimetres) / 100
    rows = [["name", *(f"{'xyz'[i]} [m]" for i in order)]]
    rows += [[f"M{n}", *(f"{v:.2f}" for v in mic[order])] for n, mic in enumerate(mics, 1)]
    text = "\n".join(delimiter.join(row).replace(".", decimal) for row in rows)
    (folder / "a.txt").write_text(title + text, "utf-8")
    np.testing.assert_array_equal(io.read_geometry(folder / "a.txt").mics, mics)


def read_all(path):
    data = io.read_input(path)
    return sum(map(len, data.chunks())) if isinstance(data, io.Recording) else data


ARRAYS = st.builds(
    lambda shape, dtype, value: np.full(shape, value).astype(dtype),
    st.sampled_from([(), (0,), (1,), (2,), (2, 2), (2, 3), (20,), (20, 2), (1, 2, 2), (0, 2, 2)]),
    st.sampled_from(["f4", "f8", "c8", "i2", "u1", "?", "U2"]),
    st.sampled_from([0, 1, -1, 343]),
) | st.sampled_from([np.nan, np.inf, 1e300, np.array([[0, 0, 0], [0.1, 0, 0]])])
NAMES = "csm frequencies mics snapshots fs k c x acjax_format_version csmReal csmImaginary fftSign"
NAMES += " binCenterFrequenciesHz microphoneDataPa microphonePositionsM machNumber time_data"


@seeded
@given(st.dictionaries(st.sampled_from(NAMES.split()), ARRAYS, max_size=6))
def test_any_set_of_arrays(folder, arrays):
    np.savez(folder / "a.npz", **{"csm": np.eye(2), "frequencies": 1, **arrays})
    with h5py.File(folder / "a.h5", "w") as file:
        file.update({name: a for name, a in arrays.items() if np.asarray(a).dtype.kind != "U"})
    for name in ("a.npz", "a.h5"):
        attempt(read_all, folder / name)
        attempt(io.read_geometry, folder / name)


def damaged(content, count):
    """Copies of `content`, cut off or with a byte changed, mostly in the header."""
    rng = np.random.default_rng(0)
    for index in range(count):
        place = int(len(content) * rng.random() ** 4)
        rest = rng.bytes(1) + content[place + 1 :] if index % 3 else b""
        yield content[:place] + rest


@pytest.mark.parametrize(
    "kind", ["wav24", "rf64", "mono-flac", "acoular", "npz", "matlab5", "matlab73", "tdms", "uff"]
)
def test_damaged_recordings(kind, tmp_path, samples):
    path = WRITERS[kind](tmp_path, samples[:200, :6])
    path = path[0] if isinstance(path, list) else path
    results = []
    for content in damaged(path.read_bytes(), 45):
        path.write_bytes(content)
        results.append(attempt(read_all, path))
    assert None in results


@pytest.mark.parametrize("name", ["a.xml", "a.xlsx"])
def test_damaged_geometries(name, tmp_path):
    path, book = tmp_path / name, openpyxl.Workbook()
    book.active.append([0.1, 0.2])
    book.active.append([0.3, 0.4])
    if name == "a.xlsx":
        book.save(path)
    else:
        path.write_text('<a><pos x="0" y="0" z="0"/><pos x="0.1" y="0" z="0"/></a>')
    results = []
    for content in damaged(path.read_bytes(), 30):
        path.write_bytes(content)
        results.append(attempt(io.read_geometry, path))
    assert any(result is None for result in results)


def test_headers_that_promise_more_than_the_file_holds(tmp_path):
    header = streams.BytesIO()
    description = {"descr": "<c16", "fortran_order": False, "shape": (10**6, 512, 512)}
    np.lib.format.write_array_header_1_0(header, description)
    np.savez(tmp_path / "a.npz", frequencies=1.0)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("csm.npy", header.getvalue())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("time_data", (10**12, 64), "f4", chunks=True).attrs["sample_freq"] = 1

    for name in ("a.npz", "a.h5"):
        with pytest.raises(InputError, match="far more than it holds"):
            io.read_input(tmp_path / name)


def test_text_and_channel_limits(tmp_path, text_file):
    rows = [f"{i % 64}.5,{i // 64}.5" for i in range(MAX_MICS + 1)]
    assert len(io.read_geometry(text_file("\n".join(rows[:-1])), unit="cm").mics) == MAX_MICS
    for text in ("\n".join(rows), "1,2\n" * 30_000, "1," * 5000, "1" * 3_000_000):
        with pytest.raises(InputError, match="limit"):
            io.read_geometry(text_file(text))
    np.save(tmp_path / "a.npy", np.zeros((2049, 2049), "i1"))
    with pytest.raises(InputError, match="limit is 2,048 channels"):
        io.read_input(tmp_path / "a.npy", sample_rate=1)


def test_a_workbook_or_xml_that_unpacks_without_end(tmp_path, text_file):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**26 + 1))
    with pytest.raises(InputError, match="unpacks to more than"):
        io.read_geometry(tmp_path / "a.xlsx")
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    with pytest.raises(InputError, match="cannot be read as XML"):
        io.read_geometry(
            text_file(f'<!DOCTYPE a [<!ENTITY e0 "a">{entities}]><a>&e9;</a>', "a.xml")
        )


def test_pickles_are_never_loaded(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    np.save(tmp_path / "a.npy", np.array([Marker()]))
    np.savez(tmp_path / "a.npz", csm=np.array([Marker()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="pickled"):
            io.read_input(tmp_path / name)
    assert not (tmp_path / "unpickled").exists()


def test_what_is_no_readable_file_is_named(tmp_path):
    (tmp_path / "empty.npz").touch()
    (tmp_path / "notes.docx").write_text("a")
    (tmp_path / "text.h5").write_text("a")
    os.mkfifo(tmp_path / "pipe.npy")
    causes = {"missing.wav": "No such file", "empty.npz": "is empty", "notes.docx": "of no type"}
    causes |= {"text.h5": "cannot be read as HDF5", "pipe.npy": "not a regular file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            io.read_input(tmp_path / name)


def test_an_interrupted_write_leaves_the_old_file(tmp_path, csm, monkeypatch):
    def interrupt(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "a.npz").write_bytes(b"old")
    monkeypatch.setattr(np, "savez", interrupt)
    with pytest.raises(KeyboardInterrupt):
        io.write_csm(tmp_path / "a.npz", Spectra(csm, np.arange(3.0), None))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
