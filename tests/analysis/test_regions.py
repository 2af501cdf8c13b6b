"""Regions files, and the spectra of regions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acjax.errors import InputError
from acjax.io.regions import read_regions
from tests.analysis.scene import LEVEL, METHODS, noise, pressure, run

CLEAN = """name,shape
box,rectangle,0.05,-0.05,0.35,0.25
disc,circle,-0.25,-0.2,0.15
wedge,polygon,-0.5,0.2,-0.2,0.5,-0.5,0.5
"""


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "parts.csv").write_text(text, encoding="utf-8")
        return tmp_path / "parts.csv"

    return write


@pytest.mark.parametrize("method", METHODS)
def test_the_level_of_a_region_is_true_for_every_method(method, write):
    samples = pressure() + pressure((-0.26, -0.19, 0.5), 76, seed=1) + noise(60)
    box, disc, wedge = (analysis := run(samples, method=method, regions=write(CLEAN))).regions
    assert analysis.level_db(box.power[0]) == pytest.approx(LEVEL, abs=1)
    assert analysis.level_db(disc.power[0]) == pytest.approx(LEVEL - 4, abs=1)
    assert analysis.level_db(wedge.power[0]) < LEVEL - 12
    assert box.flags == ((),)


def test_regions_that_tile_the_area_share_out_the_whole_map(write):
    halves = write("left,rectangle,-0.5,-0.5,0.2,0.5\nright,rectangle,0.2,-0.5,0.5,0.5")
    analysis = run(pressure() + pressure((0.5, 0.5, 0.5), seed=1), regions=halves)
    total = sum(spectrum.power[0] for spectrum in analysis.regions)
    assert total == pytest.approx(analysis.maps.sum(), rel=1e-5)


def test_bands_that_the_array_cannot_resolve_are_marked(write):
    analysis = run(pressure(), regions=write(CLEAN), bands=(1000, 10_000))
    flags = dict(zip(analysis.frequencies, analysis.regions[0].flags, strict=True))
    # The next region is 0.54 m away, which the beam is wider than up to 1.6 kHz.
    assert flags[1000] == flags[1600] == ("unresolved",)
    assert flags[2500] == flags[5000] == ()
    assert flags[10_000] == ("aliased",)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("far,circle,2,2,0.1", "'far' .* off the grid"),
        ("half,rectangle,0.4,0,0.6,0.1", "'half' .* off the grid"),
        ("dot,circle,0.012,0.012,0.002", "'dot' holds no grid point.*--spacing"),
        ("a,square,0,0,0.1,0.1", "row 1, column 2: 'square' is not a shape"),
        ("a,circle,0,O.1,0.1", "row 1, column 4: 'O.1' is not a number"),
        ("a,circle,0,0,-1", "radius above zero"),
        ("a,polygon,0,0,0.1,0.1,0.2", "three or more corners"),
        ("a,circle,0,0,0.1\na,circle,0,0,0.2", "row 2, column 1: each region needs a name"),
        ("name,shape,x,y,width,height\na,rectangle,0,0,0.1,0.1", "row 2, column 5: .* a size"),
        ("a,polygon,0,0,0.2,0,0,0.2,0.2,0.2", "crosses itself"),
        ("nothing here", "write a region as in"),
    ],
)
def test_bad_regions_are_refused(row, message, write):
    with pytest.raises(InputError, match=message):
        run(pressure(), regions=write(row))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffParts\r\n\r\nName;Shape\r\nbox;Rectangle;0,05;-0,05;0,35;0,25;;\r\n",
        "name\tshape\tx0 [mm]\ty0 [mm]\tx1 [mm]\ty1 [mm]\nbox\trect\t50\t-50\t350\t250\n",
        "name,type,xmin,xmax,ymin,ymax\nbox,rectangle,0.05,0.35,-0.05,0.25\n",
        "name,shape,x,y,r,x0,y0,x1,y1\nbox,rectangle,,,,0.05,-0.05,0.35,0.25\n",
        "Name;Form;left;right;bottom;top\nbox;rectangle;0,05;0,35;-0,05;0,25\n",
        "name,shape,min y,max y,min x,max x\nbox,rectangle,-0.05,0.25,0.05,0.35\n",
        "name,shape,x0,y0,x1,y1\n,,cm,cm,cm,cm\nbox,rectangle,5,-5,35,25\n",
        "name,shape,x0 in mm,y0 in mm,x1 in mm,y1 in mm\nbox,rectangle,50,-50,350,250\n",
        "Parts, in mm\nbox,rectangle,50,-50,350,250\n",
        "name,shape,x0,y0,x1,y1,note\nbox,rectangle,0.05,-0.05,0.35,0.25,fan 2\n",
        "# the fan\nbox rectangle 0.05 -0.05 0.35 0.25\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, write):
    (region,) = read_regions(write(text))
    assert region.name == "box"
    np.testing.assert_allclose(region.outline, read_regions(write(CLEAN))[0].outline)


@pytest.mark.parametrize(
    ("header", "numbers"),
    [
        ("x,y,diameter", "-0.25,-0.2,0.3"),
        ("radius,x,y", "0.15,-0.25,-0.2"),
        ("x [m],y [m],r [mm]", "-0.25,-0.2,150"),
    ],
)
def test_a_circle_follows_its_header(header, numbers, write):
    (region,) = read_regions(write(f"name,shape,{header}\ndisc,circle,{numbers}"))
    np.testing.assert_allclose(region.outline, read_regions(write(CLEAN))[1].outline, atol=1e-12)


def test_a_band_that_is_not_explained_is_marked(write):
    shuffled = pressure()[:, np.random.default_rng(0).permutation(16)]
    assert run(shuffled, regions=write(CLEAN)).regions[0].flags[0][0] == "unexplained"


def test_shapes_hold_their_area(write):
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (200_000, 2))
    areas = [region.contains(points).mean() for region in read_regions(write(CLEAN))]
    np.testing.assert_allclose(areas, [0.09, np.pi * 0.15**2, 0.045], rtol=0.03)


CELLS = st.sampled_from(
    ["a", "circle", "rect", "polygon", "shape", "0", "-1", "1e308", "#", '"', ""]
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.lists(CELLS | st.text(max_size=3), max_size=9), max_size=4))
def test_any_table_loads_or_is_refused(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    try:
        regions = read_regions(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert regions and all(np.isfinite(region.outline).all() for region in regions)
