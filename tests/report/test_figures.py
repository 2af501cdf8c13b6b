"""The figures on a caller's axes."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from acjax import plot
from acjax.errors import InputError
from acjax.report import read_photo, views
from acjax.report.labels import label_places
from acjax.report.raster import map_picture
from acjax.spaces.grid import Grid
from tests.analysis import scene

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


@pytest.fixture
def axes():
    return FigureCanvasAgg(Figure()).figure.add_subplot()


def test_the_picture_has_the_source_where_the_table_does(axes, analysis):
    image = plot.source_map(axes, analysis, 1, dynamic_range_db=10)
    axes.figure.canvas.draw()
    pixels = np.asarray(axes.figure.canvas.buffer_rgba())[..., :3].astype(int)
    rows, columns = np.nonzero(abs(pixels - (253, 231, 37)).max(axis=2) < 12)
    middle = axes.transData.transform((0, 0))
    on_screen = np.array([columns.mean(), len(pixels) - rows.mean()])
    assert (on_screen > middle).all()
    np.testing.assert_allclose(
        axes.transData.inverted().transform(on_screen), (0.2, 0.1), atol=0.02
    )
    np.testing.assert_allclose(image.get_clim(), (scene.LEVEL - 10, scene.LEVEL), atol=0.3)
    assert "4000 Hz" in axes.get_title() and "from behind the sources" in axes.get_title()


def test_the_viewpoint_follows_the_side_that_the_region_is_on(axes):
    plot.source_map(axes, scene.run(scene.pressure(), distance=-0.5))
    assert "Seen from the array" in axes.get_title()


def test_a_huge_map_keeps_its_one_bright_cell(axes, analysis):
    maps = np.zeros((3, 1001, 1001), np.float32)
    maps[0, 701, 333] = 4e-4
    huge = replace(analysis, maps=maps, grid=Grid(*scene.AREA, 0.5, (1001, 1001)))
    levels = plot.source_map(axes, huge).get_array()
    assert levels.shape == (500, 500) and levels[166, 350] == pytest.approx(60)


def test_the_array_is_drawn_with_channel_numbers(axes, analysis):
    plot.array(axes, analysis.checks)
    labels = {text.get_text(): text.xy for text in axes.texts}
    assert len(labels) == 16
    np.testing.assert_allclose([labels["2"], labels["7 dead"]], scene.MICS[[1, 6], :2])


def test_source_spectra_rise_a_decibel_a_band_for_white_noise(axes, analysis):
    plot.source_spectra(axes, analysis)
    frequencies, levels = axes.lines[0].get_data()
    assert frequencies.tolist() == [3150, 4000, 5000]
    np.testing.assert_allclose(levels, scene.LEVEL + np.array([-1, 0, 1]), atol=0.4)


def test_region_names_stay_text(axes, analysis, names):
    plot.region_spectra(axes, analysis)
    axes.figure.canvas.draw()
    assert tuple(text.get_text() for text in axes.get_legend().get_texts()) == names


def test_a_photo_is_drawn_at_its_extent(axes, analysis, picture):
    plot.source_map(axes, analysis, photo=read_photo(picture, ((1, -1), (-0.75, 0.75))))
    assert tuple(axes.images[0].get_extent()) == (1, -1, -0.75, 0.75)
    assert axes.images[0].get_array()[10, 10, 1] < 8
    assert axes.xaxis_inverted() and "Seen from the array" in axes.get_title()


def test_a_photo_of_twelve_bits_keeps_its_greys(tmp_path):
    Image.fromarray(np.array([[0, 1365, 4095]], np.uint16)).save(tmp_path / "grey.png")
    assert read_photo(tmp_path / "grey.png", scene.AREA).pixels[0, :, 0].tolist() == [0, 85, 255]


def test_a_file_that_is_no_picture_is_refused(tmp_path, picture):
    (tmp_path / "cut.jpg").write_bytes(picture.read_bytes()[:900])
    with pytest.raises(InputError, match=r"cut\.jpg cannot be read as a picture"):
        read_photo(tmp_path / "cut.jpg", scene.AREA)


def test_map_png_has_the_source_in_its_quadrant_on_the_colours_of_the_figures(analysis):
    pixels = np.asarray(map_picture(analysis, None), int)
    ground = np.argwhere(abs(pixels[:, :-125] - views.COLOURS[0]).max(axis=2) == 0)
    first, size = ground.min(axis=0), np.ptp(ground, axis=0)
    peak = np.argwhere(abs(pixels[:, :-125] - views.COLOURS[-1]).max(axis=2) < 12).mean(axis=0)
    down, across = 1.025 * ((peak - first) / size - 0.5)
    np.testing.assert_allclose((across, -down), (0.2, 0.1), atol=0.02)
    theirs = colormaps[views.COLOUR_MAP](np.linspace(0, 1, len(views.COLOURS)))[:, :3]
    np.testing.assert_allclose(views.COLOURS, 255 * theirs, atol=1)


def test_labels_of_a_crowd_cover_neither_each_other_nor_a_marker():
    anchors = np.random.default_rng(0).normal(100, 15, (12, 2))
    centres = np.array(
        [c for c in label_places(anchors, [(20, 14)] * 12, (200, 200), 8) if c is not None]
    )
    apart = (abs(centres - centres[:, None]) >= (20, 14)).any(axis=2)
    assert len(centres) >= 9 and (apart | np.eye(len(centres), dtype=bool)).all()
    assert (abs(centres - anchors[:, None]) > (10, 7)).any(axis=2).all()
