import tracemalloc

import numpy as np
import pytest
import soundfile

from acjax import io
from acjax.errors import InputError
from tests.io.writers import RATE, WRITERS

VALUES = np.random.default_rng(0).normal(size=(600, 3)).round(4)


def rows(form, comma=False, rate=RATE):
    lines = (form.format(*x, n=n, t=n / rate, ms=1e3 * n / rate) for n, x in enumerate(VALUES))
    return "\n".join(lines).replace(".", "," if comma else ".") + "\n"


WITHOUT_RATE = {
    "bare": rows("{},{},{}"),
    "spaces": "# p1 p2 p3\n" + rows("  {:.6e}  {:.6e} {:.6e}"),
    "pandas": ",0,1,2\n" + rows("{n},{},{},{}"),
    "numbered columns": "1,2,3\n" + rows("{},{},{}"),
    "spreadsheet": "\ufeffRun 2;;;\r\n\r\nA;B;C;\r\n" + rows("{};{};{};\r", True) + ";;;\r\n",
    "quoted commas": rows('"{}","{}","{}"', True),
    "dates": "when,a,b,c\n" + rows("2024-05-06 12:00:00,{},{},{}"),
    "rounded times": "t,a,b,c\n" + rows("{t:.4f},{},{},{}"),
}
WITH_RATE = {
    "seconds": "Time [s]\ta\tb\tc\n" + rows("{t:.8f}\t{}\t{}\t{}", True),
    "milliseconds": "Zeit;a;b;c\nms;V;V;V\n" + rows("{ms:.4f};{};{};{}"),
    "spelt out": "Time in milliseconds,a,b,c\n" + rows("{ms:.4f},{},{},{}"),
    "no header": rows("{t:.7g} {} {} {}"),
    "index and time": ",t,a,b,c\n" + rows("{n},{t},{},{},{}"),
    "time last": "a,b,c,time,remark\n" + rows("{},{},{},{t:.8f},fine"),
    "title": "Sample rate: 48 kHz\na,b,c\n" + rows("{},{},{}"),
}


@pytest.mark.parametrize("text", WITHOUT_RATE.values(), ids=WITHOUT_RATE)
def test_text_that_states_no_rate_takes_the_option(text, text_file):
    with pytest.raises(InputError, match="--sample-rate"):
        io.read_input(text_file(text))
    recording = io.read_input(text_file(text), sample_rate=RATE)
    np.testing.assert_allclose(recording.read(), VALUES, rtol=1e-6)


@pytest.mark.parametrize("text", WITH_RATE.values(), ids=WITH_RATE)
def test_text_that_states_its_rate(text, text_file):
    recording = io.read_input(text_file(text))
    assert recording.sample_rate == RATE
    np.testing.assert_allclose(recording.read(), VALUES, rtol=1e-6)
    with pytest.raises(InputError, match="--sample-rate is 44100"):
        io.read_input(text_file(text), sample_rate=44_100)


@pytest.mark.parametrize("header", ["a [mPa],b (Pa),c_kPa", "a,b,c\nmPa,Pa,kPa"])
def test_units_in_the_header(header, text_file):
    recording = io.read_input(text_file(f"{header}\n" + rows("{},{},{}")), sample_rate=RATE)
    assert recording.in_pascal
    np.testing.assert_allclose(recording.read(), VALUES * [1e-3, 1, 1e3], rtol=1e-6)


@pytest.mark.parametrize(
    ("index", "line", "message"),
    [
        (300, "", "row 302: the time does not follow evenly"),
        (300, "0.00625,1,#N/A,1", "row 301, column 3: '#N/A'"),
        (300, "0.00625,1,1,1,1", "row 301: 5 cells"),
        (0, "0,1,,1", "row 1, column 3: the cell is empty"),
        (1, "0.0000208,1,1", "row 2, column 4: the cell is empty"),
        (599, "0.0124792,1", "row 600, column 3: the cell is empty"),
    ],
)
def test_a_bad_row_is_named(index, line, message, text_file):
    lines = rows("{t:.7f},{},{},{}").splitlines()
    lines[index] = line
    with pytest.raises(InputError, match=message):
        io.read_input(text_file("\n".join(lines))).read()


@pytest.mark.parametrize("title", ["# Unit: mV\n", "Voltages in mV\na,b,c\n"])
def test_a_unit_in_the_title(title, text_file):
    recording = io.read_input(text_file(title + rows("{},{},{}")), sample_rate=RATE)
    np.testing.assert_allclose(recording.read(), VALUES / 1000, rtol=1e-6)


def test_the_memory_for_text_does_not_grow_with_its_length(tmp_path, samples, small_chunks):
    peaks = []
    for copies in (1, 5):
        path = WRITERS["csv"](tmp_path, np.tile(samples, (copies, 1)))
        tracemalloc.start()
        assert sum(map(len, io.read_input(path).chunks())) == 1000 * copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("name", "sample_format", "subtype", "endian"),
    [
        ("a.raw", "int16", "PCM_16", "LITTLE"),
        ("a.pcm", "int24be", "PCM_24", "BIG"),
        ("a.dat", "int32", "PCM_32", "LITTLE"),
        ("a.f64", "float64be", "DOUBLE", "BIG"),
    ],
)
def test_raw_pcm(name, sample_format, subtype, endian, tmp_path, samples):
    data = samples if subtype == "DOUBLE" else (samples * 2**31).astype("i4")
    soundfile.write(tmp_path / name, data, RATE, subtype, endian, "RAW")
    layout = {"sample_rate": RATE, "sample_format": sample_format}
    recording = io.read_input(tmp_path / name, channels=16, **layout)
    np.testing.assert_array_equal(recording.read(7), samples[7:])
    with pytest.raises(InputError, match="needs --sample-rate, --channels and --sample-format"):
        io.read_input(tmp_path / name, **layout)
    with pytest.raises(InputError, match="left over as 15 channels"):
        io.read_input(tmp_path / name, channels=15, **layout)


@pytest.mark.parametrize(("unit", "named"), [("cm", True), ("cm", False), ("mm", True)])
def test_commas_are_decimal_where_thousands_would_be_no_array(unit, named, mics, text_file):
    lines = [f"{x:.3f}\t{y:.3f}" for x, y, _ in mics / io.LENGTH_UNITS[unit]]
    header = f"X [{unit}]\tY [{unit}]\n" if named else ""
    path = text_file(header + "\n".join(lines).replace(".", ","))
    np.testing.assert_allclose(io.read_geometry(path, unit=None if named else unit).mics, mics)


def test_commas_are_thousands_where_decimals_would_be_no_array(text_file):
    path = text_file("x [mm]\ty [mm]\n1,000\t1,000\n1,250\t1,000\n1,000\t1,500")
    expected = [[1, 1, 0], [1.25, 1, 0], [1, 1.5, 0]]
    np.testing.assert_allclose(io.read_geometry(path).mics, expected)
    with pytest.raises(InputError, match="could mean"):  # 9 mm or 9 m
        io.read_geometry(text_file("x [mm]\ty [mm]\n-4,500\t1,000\n4,500\t1,000"))
