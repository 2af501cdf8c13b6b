import re

import numpy as np
import openpyxl
import pytest
import scipy.io

from acjax import io
from acjax.errors import InputError
from acjax.geometry import preset


def table(mics, row, head="", foot="", scale=1, comma=False):
    def number(value):
        return f"{value * scale:.6g}".replace(".", "," if comma else ".")

    rows = [
        row.format(n=n, x=number(x), y=number(y), z=number(z))
        for n, (x, y, z) in enumerate(mics, 1)
    ]
    return head + "\n".join(rows) + "\n" + foot


MM = {"scale": 1000}
TABLES = {
    "bare": ("m", "{x},{y},{z}", {}),
    "no-z": ("m", "{x},{y}", {}),
    "numbered": ("m", "{n},{x},{y},{z}", {}),
    "numbered-no-z": ("m", "{n},{x},{y}", {}),
    "labelled": ("m", "Mic {n}, {x}, {y}, {z}", {"head": "Array 3, 2024-05-06\n\n"}),
    "hash-labels": ("m", "#{n},{x},{y}", {"head": "#,x,y\n"}),
    "tabs": ("m", "Mic {n}\t{x}\t{y}\t{z}\r", {"comma": True}),
    "spaces": ("m", "  {x}   {y} {z}", {"head": "# x y z\n# 0.5 0.5 0\n"}),
    "sentence": ("m", "{x} {y} {z}", {"head": "# positions x y\n"}),
    "spaces-commas": ("m", "{x} {y} {z}", {"comma": True}),
    "spaces-header": ("mm", "Mic {n}  {x}  {y}", {"head": "name  X [mm]  Y [mm]\n", **MM}),
    "quoted-commas": ("m", '"{x}","{y}","{z}"', {"comma": True}),
    "reordered": ("m", "{z},{y},47{n},{x},", {"head": "Z,Y,serial,X,\n"}),
    "spreadsheet": (
        "cm",
        "M{n};{x};{y};\r\n;;;\r",
        {
            "head": "\ufeffsep=;\nPrüfstand 2;;;\n\nMic;X [cm];Y [cm];\n",
            "scale": 100,
            "comma": True,
        },
    ),
    "snake-case": ("mm", "{n},{x},{y},{z}", {"head": "channel,pos_x_mm,pos_y_mm,pos_z_mm\n", **MM}),
    "words": ("mm", "{x};{y}", {"head": "x in mm;y in mm\n", "foot": "measured 2024\n", **MM}),
    "inches": ("in", "{x},{y}", {"head": "x (in),y (in)\n", "scale": 1 / 0.0254}),
    "inches-and-more": ("in", "{x},{y}", {"head": "x [in] right,y [in] up\n", "scale": 1 / 0.0254}),
    "in-a-frame": ("m", "{x},{y}", {"head": "x in tunnel frame,y in tunnel frame\n"}),
    "unit-row": ("mm", "{n},{x},{y}", {"head": "No,X,Y\n-,mm,mm\n", "foot": "Mean,0,0\n", **MM}),
    "unit-column": ("mm", "{x},{y},mm", {"head": "x,y,unit\n", **MM}),
    "unit-in-title": ("mm", "{x},{y}", {"head": "Positions in mm\nx,y\n", **MM}),
    "pitch-in-title": ("m", "{x},{y}", {"head": "Array of 42 mm pitch in hall 2\nx,y\n"}),
    "numbers-in-title": ("m", "{x},{y}", {"head": "Size,4,4\nx,y\n"}),
    "unit-in-comment": ("mm", "{x},{y},{z}", {"head": '% 4" x, y and z in mm\n', **MM}),
}


@pytest.mark.parametrize(("unit", "row", "options"), TABLES.values(), ids=TABLES)
def test_tables_as_people_save_them(unit, row, options, mics, text_file):
    geometry = io.read_geometry(text_file(table(mics, row, **options)))
    np.testing.assert_allclose(geometry.mics, mics, atol=1e-6)  # six digits were written
    assert geometry.unit == unit
    assert geometry.aperture == pytest.approx(0.178, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x [mm];y [mm]\n1.250,5;−3\n1.040;0", [[1.2505, -0.003, 0], [1.04, 0, 0]]),
        ("x;y\n1,250;0,5\n1,040;0", [[1.25, 0.5, 0], [1.04, 0, 0]]),
        ("x [mm],y [cm],z [m]\n1,2,3\n40,5,3", [[0.001, 0.02, 3], [0.04, 0.05, 3]]),
        ("mic,ch,x,y\n1,2,.2,0\n2,3,.3,0\n3,1,.1,0", [[0.1, 0, 0], [0.2, 0, 0], [0.3, 0, 0]]),
        (
            "0 .1 .2 .3 .4\n0 0 0 0 .5",
            [[0, 0, 0], [0.1, 0, 0], [0.2, 0, 0], [0.3, 0, 0], [0.4, 0.5, 0]],
        ),
    ],
)
def test_separators_mixed_units_channel_columns_and_rows_of_axes(text, expected, text_file):
    np.testing.assert_allclose(io.read_geometry(text_file(text)).mics, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx;y\n0,1;0,2\n0,3;O,4\n0;0", "row 5, column 2: 'O,4' is not a number"),
        ("x,y,z\n0.1,0.2,0\n0.3,,0\n0,0,0", "row 3, column 2: the cell is empty"),
        ("x,y\n?,0.2\n0.3,0\n0,0", "row 2, column 1"),
        ("#REF!,0.2,0\n0.3,0,0\n0,0,0", "row 1, column 1: '#REF!'"),
        ("0.1x,0.2\n0.3,0\n0,0", "row 1, column 1"),
        ("x,y\n0.1,0.2\n0.3,0\n0.5,nan", "row 4, column 2"),
        ("name,x,y\nA,0.1,0.2\nB,,\nC,0,0", "row 3, column 2"),
        ("0,0\n0.1,0,0.2\n0.2,0\n0.3,0", "row 2, column 3"),
        ("x,y,z\n0,1,0,2,0\n0,3,0,4,0", "row 2: 5 cells stand under a header of 3"),
        ("0,063,0,021\n0,021,0,063\n0,063,0,063", "4 column(s) of numbers"),
        ('x [mm],y [mm]\n"1,250",0.5\n0,0', "'1,250' could mean 1.25 or 1250"),
        ("x [mm];y [mm]\n1.250;500\n0;0", "'1.250' could mean 1.25 or 1250"),
        ("x [mm]\ty [mm]\n1.250\t500\n0\t0", "'1.250' could mean 1.25 or 1250"),
        ("r,phi\n0.5,0\n0.5,1.57", "names no x and y"),
        ("x,z\n0.5,0\n0.4,1", "no column is headed y"),
        ("x,y,height\n0,0,0.1\n0.5,0,0.2", "column 3: this column may hold z"),
        ("x nominal,x measured,y\n0,0,0\n0.1,0.1,0", "x also heads column 1"),
        ("x [ft],y [ft]\n0,0\n1,0", "in ft"),
        ("Positions in feet\nx,y\n0,0\n1,0", "in ft"),
        ("x,y,unit\n0,0,mm\n1,0,cm", "the units cm and mm"),
        ("mic,x,y\nM2,0,0\nM1,0.1,0\nM3,0.2,0", "column 1 are out of order"),
        ("channel,x,y\n1,0,0\n2,0.1,0\n2,0.2,0", "row 4, column 1: 2 is also in row 3"),
        ("x,y\n0,0", "1 microphone position"),
        ("x,y\n", "no row of 2 or more numbers"),
    ],
)
def test_doubtful_tables_are_refused_by_place_and_cause(text, message, text_file):
    with pytest.raises(InputError, match=re.escape(message)):
        io.read_geometry(text_file(text))


@pytest.mark.parametrize(("unit", "span"), [("mm", "178 m"), ("cm", "17.8 m"), ("in", "7.02 m")])
def test_other_units_than_metres_must_be_named(unit, span, mics, text_file):
    path = text_file(table(mics, "{x},{y},{z}", scale=1 / io.LENGTH_UNITS[unit]))
    with pytest.raises(InputError, match=f"{span}.*--array-unit"):
        io.read_geometry(path)
    np.testing.assert_allclose(io.read_geometry(path, unit=unit).mics, mics, atol=1e-6)


@pytest.mark.parametrize("head", ["x,y\n", "x [m],y [m]\n"])
def test_a_unit_option_that_cannot_be_right_is_refused(head, mics, text_file):
    with pytest.raises(InputError, match="--array-unit"):
        io.read_geometry(text_file(table(mics, "{x},{y}", head)), unit="mm")


def test_encodings(mics, text_file):
    text = table(mics, "Mikro Ø{n};{x};{y}", "Größe;x;y\n")
    np.testing.assert_allclose(io.read_geometry(text_file(text, encoding="cp1252")).mics, mics)
    with pytest.raises(InputError, match=r"UTF-16.*CSV UTF-8"):
        io.read_geometry(text_file(text, encoding="utf-16"))


def test_a_workbook_gives_its_geometry_sheet_and_its_calibration_sheet(tmp_path, mics):
    book, path = openpyxl.Workbook(), tmp_path / "array.xlsx"
    book.active.append(["Sensitivity [mV/Pa]"])
    book.active.append([1.234])
    sheet = book.create_sheet("Positions")
    for row in (["Array"], [], [None, "Mic", "X [mm]", "Y [mm]"]):
        sheet.append(row)
    for n, (x, y, _) in enumerate(1000 * mics, 1):
        sheet.append([None, f"M{n}", x, f"{y:.1f}".replace(".", ",")])
    book.save(path)
    np.testing.assert_allclose(io.read_geometry(path).mics, mics)
    np.testing.assert_allclose(io.read_calibration(path), [1000 / 1.234])

    sheet["D9"] = "tbd"
    book.save(path)
    with pytest.raises(InputError, match="row 9, column 4: 'tbd'"):
        io.read_geometry(path)

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="sheets Positions, Positions Copy"):
        io.read_geometry(path)


def test_xml(mics, text_file):
    text = table(mics, '<pos x="\t{x} " y="{y}" z="{z}"/>', "\ufeff<MicArray>", "</MicArray>")
    np.testing.assert_allclose(io.read_geometry(text_file(text, "a.xml")).mics, mics)
    with pytest.raises(InputError, match="<pos> number 2: y is missing"):
        io.read_geometry(text_file(text.replace('y="-0.021"', ""), "a.xml"))
    with pytest.raises(InputError, match="not an Acoular calibration file"):
        io.read_calibration(text_file(text, "a.xml"))


def test_positions_from_numpy_and_matlab(tmp_path, mics):
    np.save(tmp_path / "a.npy", mics.T)
    scipy.io.savemat(tmp_path / "a.mat", {"Pmic": 1000 * mics, "sources": np.ones((4, 3))})
    np.testing.assert_array_equal(io.read_geometry(tmp_path / "a.npy").mics, mics)
    np.testing.assert_allclose(io.read_geometry(tmp_path / "a.mat", unit="mm").mics, mics)


def test_presets_and_missing_files():
    np.testing.assert_array_equal(io.read_geometry("square16").mics, preset("square16"))
    with pytest.raises(InputError, match="choose from spiral64"):
        io.read_geometry("square15")
    with pytest.raises(InputError, match=r"square16\.csv cannot be opened: No such file"):
        io.read_geometry("square16.csv")


def test_a_written_geometry_comes_back_exactly(tmp_path):
    mics = np.r_[[[1.234, 25.0, 1e-9]], np.random.default_rng(0).normal(size=(7, 3))]
    io.write_geometry(tmp_path / "a.csv", mics)
    np.testing.assert_array_equal(io.read_geometry(tmp_path / "a.csv").mics, mics)
