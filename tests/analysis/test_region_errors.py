"""Error bars and floors of regions, lines, and joined regions."""

import numpy as np
import pytest

from acjax.analysis.regions import RegionLevel
from acjax.errors import InputError
from acjax.io.regions import read_regions
from acjax.report.records import region_rows
from experiments.region_levels import (
    KINDS,
    b1_errors,
    box_errors,
    green,
    measured,
    spiral,
)
from tests.analysis import scene

MICS = spiral(64, 1.0)
EDGE = np.c_[np.zeros(200), np.linspace(-0.398, 0.398, 200), np.ones(200)]


@pytest.fixture
def run(tmp_path):
    def run(true_csm, regions, centre=3150, averages=1000, **changes):
        (tmp_path / "parts.csv").write_text(regions)
        file = measured(true_csm, [centre], averages, np.random.default_rng(0))
        usual = {"array": MICS, "distance": 1.0, "bands": (centre, centre)}
        return scene.run(file, regions=tmp_path / "parts.csv", **usual | changes)

    return run


def field(points, power, noise):
    """Monopoles, each with `power` at 1 m, and each microphone's own noise."""

    def true_csm(frequency):
        heard = green(MICS, np.asarray(points), frequency)
        return (heard * power) @ heard.conj().T + noise * np.eye(len(MICS))

    return true_csm


@pytest.mark.parametrize("method", scene.METHODS)
def test_noise_alone_is_at_the_floor_by_every_method(method, run):
    analysis = run(lambda f: np.eye(64), "all,rectangle,-0.4,-0.4,0.4,0.4", method=method)
    (row,) = region_rows(analysis)
    assert row["flags"] == "floor" and row["level_db"] == row["floor_db"]
    # A beam's noise is 1 / M of a microphone's, and scatters by 1 / √N of that; the floor is 4.75
    # such deviations. The microphones hear 0.89 of what the centroid does from straight ahead.
    assert analysis.regions[0].floor[0] == pytest.approx(4.75 / 64 / 4000**0.5 / 0.89, rel=0.05)


def test_a_diffuse_field_is_no_level(run):
    gaps = np.linalg.norm(MICS[:, None] - MICS, axis=-1)
    room = lambda f: np.sinc(2 * f * gaps / 343) + 1e-3 * np.eye(64)  # noqa: E731
    analysis = run(room, "all,rectangle,-0.4,-0.4,0.4,0.4", centre=1000)
    assert "floor" in analysis.regions[0].flags[0]


def test_a_source_at_twice_the_floor_is_found(run):
    regions = "here,circle,0.1,0,0.15\nthere,circle,-0.3,0.2,0.15"
    here, there = run(field([[0.1, 0, 1]], 2.4e-3, 1.0), regions).regions
    assert here.flags == ((),) or here.flags == (("filled",),)
    assert abs(10 * np.log10(here.power[0] / 2.4e-3)) < 1.96 * here.level_std_db[0]
    assert there.flags == (("floor",),)


def test_error_bars_hold_and_are_not_idly_wide(tmp_path):
    """`python -m experiments.region_levels` measures the share on many more scenes."""
    rows = [box_errors(kind, "conventional", range(3), tmp_path) for kind in KINDS]
    error, std = np.vstack(rows).T
    assert (abs(error) < 1.96 * std).sum() >= 15  # of 18; fewer has a chance of 1% at a true 95%
    assert np.median(abs(error) / std) > 0.4  # 0.67 for a normal distribution


def test_a_method_s_level_keeps_the_fit_s_interval_within_its_own():
    fitted = RegionLevel(power=1.0, std_db=0.1, floor=0.01)
    assert fitted.with_method(1.0, tested=False).std_db == pytest.approx(0.1, rel=1e-3)
    # 3 dB off, the interval must reach 1.645 deviations past the fit.
    biased = fitted.with_method(10**-0.3, tested=False)
    assert 1.96 * biased.std_db == pytest.approx(3 + 0.1645, rel=1e-3)
    assert fitted.with_method(0.0, tested=False) == fitted._replace(flags=("filled",))


def test_a_line_like_that_of_benchmark_b1_is_within_half_a_decibel(tmp_path):
    error, std = b1_errors([1000, 8000], 0, tmp_path).T
    assert abs(error).max() < 0.5 and std.max() < 0.25


@pytest.mark.parametrize("centre", [1600, 5000])
def test_any_span_of_an_edge_has_its_level_per_metre_beside_a_louder_source(centre, run):
    regions = """all,line,0,-0.4,0,0.4
        middle,line,0,-0.15,0,0.15
        beside,line,-0.4,-0.4,-0.4,0.4"""
    sound = field(np.vstack([EDGE, [0.35, 0.1, 1]]), np.append(np.full(200, 0.004), 4), 1.0)
    analysis = run(sound, regions, centre, reference_distance=1)
    whole, middle, beside = analysis.regions
    assert 10 * np.log10([*whole.power, *middle.power]) == pytest.approx([0, 0], abs=0.3)
    assert "floor" in beside.flags[0]
    assert region_rows(analysis)[0]["level_unit"] == "dB SPL at 1 m per m"


def test_a_line_that_is_drawn_a_little_off_its_edge_keeps_its_level(run):
    analysis = run(field(EDGE, 0.004, 1.0), "te,line,0.025,-0.4,0.025,0.4", reference_distance=1)
    assert 10 * np.log10(analysis.regions[0].power[0]) == pytest.approx(0, abs=0.4)


def test_joined_regions_count_what_they_share_once(run):
    regions = """a,circle,-0.2,0,0.15
        b,circle,0.25,0.1,0.15
        wide,rectangle,0,-0.2,0.45,0.3
        both,join,a,b
        more,join,both,wide"""
    sound = field([[-0.2, 0, 1], [0.25, 0.1, 1]], np.array([1, 2]), 0.1)
    a, b, _, both, more = (each.power[0] for each in run(sound, regions).regions)
    assert both == pytest.approx(a + b, rel=1e-3) and more == pytest.approx(both, rel=0.01)
    assert both == pytest.approx(1 / 1.04 + 2 / 1.0725, rel=0.1)


def test_joined_lines_have_one_level_per_metre(run):
    regions = "low,line,0,-0.4,0,0\nhigh,line,0,0,0,0.4\nedge,join,low,high"
    sound = field(EDGE, np.repeat([0.002, 0.006], 100), 1.0)
    levels = [each.power[0] for each in run(sound, regions, reference_distance=1).regions]
    assert levels == pytest.approx([0.5, 1.5, 1.0], rel=0.07)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,line,0,0,0,0", "two ends that differ"),
        ("a,circle,0,0,0.1\nb,join,a,c", "row 2, column 4: no region above is named 'c'"),
        ("a,circle,0,0,0.1\nb,join,a", "two or more regions"),
        ("a,line,0,0,0,0.3\nb,line,0,0.2,0,0.4\nc,join,a,b", "its lines overlap"),
    ],
)
def test_bad_lines_and_joins_are_refused(text, message, tmp_path):
    (tmp_path / "parts.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_regions(tmp_path / "parts.csv")


def test_a_line_needs_a_flat_search_region(run):
    with pytest.raises(InputError, match="needs a flat search region"):
        run(lambda f: np.eye(64), "a,line,0,0,0,0.3", distance=(0.8, 1.2))


@pytest.mark.parametrize("frequency", [500, 1000])
def test_a_measured_trailing_edge_has_one_level_per_metre_over_three_spans(
    frequency, data, tmp_path
):
    """The NACA 63018 airfoil of tests/beamforming/test_dtu_airfoil.py."""

    def read(name):
        return np.loadtxt(data / "dtu-naca63018" / f"{name}.csv", delimiter=";")

    real, imag = (read(f"task1_TUB_Acoular_CSM_{part}_f_{frequency}") for part in ("real", "imag"))
    spans = "\n".join(f"{2 * half} m,line,0,-{half},0,{half}" for half in (0.4, 0.6, 0.8))
    (tmp_path / "spans.csv").write_text(spans)
    tunnel = {"mach": (0.150235, 0, 0), "shear_layer": 0.8, "speed_of_sound": 338.2}
    search = {"distance": 2.3, "area": ((-2, 2), (-1, 1)), "frequency": frequency}
    analysis = scene.run(
        scene.stored([real + 1j * imag], [frequency]),
        array=read("mic_positions_recovered"),
        regions=tmp_path / "spans.csv",
        reference_distance=1,
        method="conventional",
        **tunnel | search,
    )
    assert not any(each.flags[0] for each in analysis.regions)
    assert np.ptp([analysis.level_db(each.power[0]) for each in analysis.regions]) < 1
