"""Levels at a distance, as sound power, per hertz and in still air; and over all bands."""

from dataclasses import replace

import numpy as np
import pytest

from acjax.errors import InputError
from acjax.report import records
from experiments.region_levels import green
from tests.analysis import scene
from tests.analysis.scene import LEVEL, SOURCE, pressure, run

RANGE = np.linalg.norm(SOURCE)


@pytest.mark.parametrize(
    ("given", "level", "unit"),
    [
        ({"reference_distance": 2}, LEVEL + 20 * np.log10(RANGE / 2), "dB SPL at 2 m"),
        # L_W = L_p + 20 lg r + 11.0 dB − 10 lg (ρc / 400), with ρc = 413.6 Pa s/m.
        ({"sound_power": True}, LEVEL + 20 * np.log10(RANGE) + 10.85, "dB re 1 pW"),
        ({"per_hertz": True}, 80 - 10 * np.log10(24_000), "dB SPL per Hz"),
    ],
)
def test_sources_regions_and_maps_share_one_scale(given, level, unit, tmp_path):
    (tmp_path / "parts.csv").write_text("a,circle,0.2,0.1,0.2\nb,circle,-0.3,-0.3,0.1")
    analysis = run(pressure(), regions=tmp_path / "parts.csv", **given)
    powers = analysis.sources[0].power, analysis.regions[0].power[0], analysis.maps.sum()
    np.testing.assert_allclose(analysis.level_db(np.array(powers)), level, atol=0.1)
    assert analysis.level_unit == unit
    assert analysis.regions[1].power == analysis.regions[1].floor
    assert bool(analysis.checks.notes) == ("per_hertz" not in given)


def test_levels_per_hertz_are_averaged_over_the_bands():
    analysis = run(pressure(), bands=(3150, 5000), per_hertz=True)
    levels = [analysis.level_db(each.power) for each in (*analysis.sources, *analysis.overall)]
    np.testing.assert_allclose(levels, [80 - 10 * np.log10(24_000)] * 4, atol=0.1)


def test_the_number_one_goes_to_the_source_that_is_strongest_on_the_scale():
    near, far = (0.0, 0.0, 0.5), (-0.4, 0.4, 0.5)
    samples = pressure(near) + pressure(far, 78.5, seed=1)
    for given, place in ({}, near), ({"sound_power": True}, far):
        first = run(samples, **given).overall[0]
        assert first.source == 1
        np.testing.assert_allclose(first.position, place, atol=0.03)


def test_still_air_gives_the_level_without_the_flow():
    heard = green(scene.MICS, np.array([SOURCE]), 4000, mach=0.6)
    file = scene.stored([heard @ heard.conj().T], [4000])
    given = {"frequency": 4000, "mach": (0.6, 0, 0)}
    # Across a flow, the convected wave spreads as if from β times as far.
    assert run(file, **given).sources[0].power == pytest.approx(1 / (0.04 + 0.64 * 0.26), rel=0.01)
    still = run(file, still_air=True, **given)
    assert still.sources[0].power == pytest.approx(1 / RANGE**2, rel=0.01)
    assert still.level_unit == "dB SPL in still air"
    assert run(file, reference_distance=1, **given).sources[0].power == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sound_power": True, "calibration": None}, "needs levels in Pa"),
        ({"still_air": True}, "--mach"),
        ({"reference_distance": 1, "area": None, "distance": None}, "needs the distance"),
    ],
)
def test_a_scale_that_cannot_be_known_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        run(pressure(), **given)


def test_separate_lines_have_no_level_per_hertz():
    with pytest.raises(InputError, match="separate lines"):
        run(scene.stored(scene.exact_csm(), [4000]), frequency=4000, per_hertz=True)


def test_a_bound_is_in_the_spectra_and_in_no_sum():
    analysis = run(pressure(), bands=(3150, 5000))
    first, second, _ = analysis.sources
    ends = np.array([[0.2, 0.0, 0.5], [0.2, 0.2, 0.5]])
    line = first._replace(kind="line", size_m=0.2, axis=np.array([0.0, 1, 0]), ends=ends)
    analysis = replace(analysis, sources=(line,), bounds=(second._replace(upper_bound=True),))
    (row,) = records.overall_rows(analysis)
    assert row["level_db"] == pytest.approx(analysis.level_db(first.power), abs=1e-3)
    assert (row["kind"], row["size_m"], row["axis_y"], row["y1_m"]) == ("line", 0.2, 1, 0.2)
    spectrum = list(records.spectrum_rows(analysis))
    assert [row["upper_bound"] for row in spectrum] == [0, 1, None]
    assert [row["level_db"] is None for row in spectrum] == [False, False, True]
