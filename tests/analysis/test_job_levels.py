"""Levels, bands and grids of the whole job."""

import numpy as np
import pytest

from acjax.errors import InputError
from tests.analysis import scene
from tests.analysis.scene import LEVEL, METHODS, MICS, SOURCE, only_source, pressure, run

# Half a diagonal of the default 25 mm grid.
CELL = 0.018


def test_the_scene_has_the_stated_band_level():
    assert pytest.approx(65.9, abs=0.1) == LEVEL


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_one_source_at_its_level(method):
    analysis = run(pressure((0.21, 0.09, 0.5)) + scene.noise(60), method=method)
    position, level = only_source(analysis)
    assert np.linalg.norm(position - (0.21, 0.09, 0.5)) < CELL
    assert level == pytest.approx(LEVEL, abs=0.5)
    assert analysis.level_unit == "dB SPL"
    assert analysis.explained[0] > 0.9
    assert not analysis.checks.faults and not analysis.checks.notes


def test_levels_are_in_dbfs_without_a_calibration():
    analysis = run(pressure() / 20, calibration=None)
    assert analysis.level_unit == "dBFS"
    assert only_source(analysis)[1] == pytest.approx(LEVEL + 20 * np.log10(20e-6 / 20), abs=0.2)


def test_calibrations_in_every_form_give_the_level(tmp_path):
    sensitivity = np.linspace(20, 80, 16)
    table = tmp_path / "calibration.csv"
    table.write_text("mV/Pa\n" + "\n".join(map(str, sensitivity)))
    for samples, calibration in [
        (pressure() / 20, {"calibration": 20.0}),
        (pressure() * 0.05, {"calibration": 50.0, "calibration_unit": "mV/Pa"}),
        (pressure() * sensitivity / 1000, {"calibration": table}),
    ]:
        analysis = run(samples, **calibration)
        assert only_source(analysis)[1] == pytest.approx(LEVEL, abs=0.2)
        assert not analysis.checks.faults


@pytest.mark.parametrize("method", ["conventional", "clean-sc", "auto"])
def test_moving_array_and_region_together_changes_nothing(method):
    shift = np.array([2, 1.5, 1])
    here = only_source(run(pressure(), method=method))
    area = ((1.5, 2.5), (1, 2))
    there = only_source(run(pressure(), method=method, array=MICS + shift, area=area, distance=1.5))
    np.testing.assert_allclose(there[0] - shift, here[0], atol=1e-4)
    assert there[1] == pytest.approx(here[1], abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_scaling_the_pressure_shifts_levels_exactly(method):
    position, level = only_source(run(pressure(), method=method))
    for scale in (1e-6, 1e6):
        scaled = only_source(run(pressure() * np.float32(scale), method=method))
        np.testing.assert_allclose(scaled[0], position, atol=1e-4)
        assert scaled[1] - level == pytest.approx(20 * np.log10(scale), abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_rank_one_and_zero_matrices_give_finite_maps(method):
    lone = run(scene.stored(scene.exact_csm(), [4000]), frequency=4000, method=method)
    assert np.isfinite(lone.maps).all() and (lone.maps >= 0).all()
    assert only_source(lone)[1] == pytest.approx(10 * np.log10(1e-3 / 4e-10), abs=0.5)
    empty = run(scene.stored(0 * scene.exact_csm(), [4000]), frequency=4000, method=method)
    assert not empty.maps.any() and not empty.sources


@pytest.mark.parametrize("method", ["conventional", "clean-sc", "auto"])
def test_band_levels_do_not_depend_on_the_block_size(method):
    levels = [only_source(run(pressure(), method=method, block_size=n))[1] for n in (64, 512, 8192)]
    assert np.ptp(levels) < 0.3
    assert levels[0] == pytest.approx(LEVEL, abs=0.3)


@pytest.mark.parametrize(("band_type", "octaves"), [("octave", 1), ("twelfth", 1 / 12)])
def test_other_band_widths(band_type, octaves):
    analysis = run(pressure(), band_type=band_type, bands=(3950, 4150))
    centre = 1000 * 10 ** (0.6 if octaves == 1 else 0.6125)
    assert only_source(analysis)[1] == pytest.approx(scene.band_level(centre, 80, octaves), abs=0.4)


def test_narrow_bands_are_the_bins_and_a_frequency_is_the_nearest():
    narrow = run(pressure(), band_type="narrow", bands=(3900, 4400), block_size=512)
    np.testing.assert_allclose(narrow.frequencies, 93.75 * np.arange(42, 47))
    levels = [narrow.level_db(found.power) for found in narrow.sources]
    np.testing.assert_allclose(levels, 80 + 10 * np.log10(93.75 / 24_000), atol=0.7)
    single = run(pressure(), frequency=4000, block_size=512)
    assert single.frequencies.tolist() == [4031.25]
    assert only_source(single)[1] == pytest.approx(levels[1], abs=0.01)


def test_a_weighting():
    plain, weighted = (run(pressure(), a_weighting=on) for on in (False, True))
    assert weighted.level_unit == "dB SPL (A)"
    # IEC 61672-1 tabulates +1.0 dB at 4 kHz.
    assert only_source(weighted)[1] - only_source(plain)[1] == pytest.approx(1.0, abs=0.1)


def test_a_tone_is_found_in_its_band_alone():
    time = np.arange(scene.LENGTH)[:, None] / scene.RATE
    tone = (0.2 * 2**0.5 * scene.transfer(SOURCE, 4100.0) * np.exp(2j * np.pi * 4100 * time)).real
    analysis = run(tone + scene.noise(30), bands=(2500, 6300))
    position, level = only_source(analysis)
    assert analysis.frequencies[analysis.sources[0].band] == 4000
    assert np.linalg.norm(position - SOURCE) < CELL
    assert level == pytest.approx(80, abs=0.2)
    assert not analysis.checks.faults and not analysis.checks.notes


def tone(frequency, level_db, position=scene.SOURCE):
    wave = np.exp(2j * np.pi * frequency * np.arange(scene.LENGTH)[:, None] / scene.RATE)
    return (scene.transfer(position, frequency) * wave).real * 2**0.5 * 2e-5 * 10 ** (level_db / 20)


def test_a_tone_near_the_edge_stays_in_its_band():
    analysis = run(tone(4600.0, 80) + scene.noise(30), method="auto", bands=(4000, 5000))
    (found,) = (found for found in analysis.sources if found.confident)
    assert found.band == 1 and analysis.level_db(found.power) == pytest.approx(80, abs=0.1)


@pytest.mark.parametrize("frequency", [2900.0, 3450.0])
def test_a_loud_tone_outside_the_bands_asked_for_is_no_source_in_them(frequency):
    samples = tone(frequency, 110, (-0.2, 0, 0.5)) + scene.pressure(level_db=50) + scene.noise(20)
    blurred = run(samples, method="auto", block_size=256)
    assert not any(found.confident for found in blurred.sources)
    assert "larger --block-size" in blurred.checks.notes[0]
    position, level = scene.only_source(run(samples, method="auto", block_size=16384))
    np.testing.assert_allclose(position, scene.SOURCE, atol=0.005)
    assert level == pytest.approx(scene.LEVEL - 30, abs=0.5)


def test_a_time_window_takes_that_part_alone():
    samples = np.concatenate([pressure()[:48_000], pressure((-0.3, -0.2, 0.5), 70)[:48_000]])
    assert np.linalg.norm(only_source(run(samples, stop=1))[0] - SOURCE) < CELL
    later = run(samples, start=1)
    assert np.linalg.norm(only_source(later)[0] - (-0.3, -0.2, 0.5)) < CELL
    assert only_source(later)[1] == pytest.approx(LEVEL - 10, abs=0.3)
    assert later.checks.duration == 1


def test_temperature_sets_the_speed_of_sound():
    hot = pressure(speed=387.2)
    assert np.linalg.norm(only_source(run(hot, temperature=100))[0] - SOURCE) < CELL
    assert np.linalg.norm(run(hot).sources[0].position - SOURCE) > CELL


def test_uniform_flow_moves_the_source_back_upstream():
    mach = np.array([0.2, 0, 0])
    offset = MICS - SOURCE
    path = (np.sqrt((offset @ mach) ** 2 + 0.96 * (offset**2).sum(axis=1)) - offset @ mach) / 0.96
    p = np.exp(-2j * np.pi * 4000 / 343 * path) / np.linalg.norm(offset, axis=1)
    file = scene.stored(np.outer(p, p.conj())[None], [4000], mach=(0.2, 0, 0))
    position, _ = only_source(run(file, frequency=4000, mach=(0.2, 0, 0)))
    assert np.linalg.norm(position - SOURCE) < CELL
    assert run(file, frequency=4000, mach=(0, 0, 0)).sources[0].position[0] > 0.28
    with pytest.raises(InputError, match=r"states a flow.*--mach 0.2,0,0"):
        run(file, frequency=4000)


def test_a_stored_spectrum_gives_the_level_of_its_recording():
    from acjax.spectra.welch import welch

    file = scene.stored(*welch(pressure(), scene.RATE, block_size=512))
    assert only_source(run(file))[1] == pytest.approx(only_source(run(pressure()))[1], abs=0.1)
    with pytest.raises(InputError, match=r"25000 Hz band is not covered.*0 to 24000 Hz"):
        run(file, bands=(20_000, 25_000))


def test_a_span_that_the_spacing_does_not_divide_keeps_both_ends():
    grid = run(pressure(), spacing=0.0255).grid
    assert (grid.axes[0][0], grid.axes[0][-1]) == (-0.5, 0.5)
    assert grid.spacing == (0.025, 0.025)
    assert "grid is coarse" in run(pressure(), spacing=0.3).checks.notes[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bands": (8000, 25_000)}, r"25000 Hz band reaches past Nyquist.*below 21"),
        ({"frequency": 30_000}, "past Nyquist"),
        ({"bands": (200, 4000), "block_size": 128}, r"200 Hz band holds no.*--block-size.*2048"),
        ({"stop": 0.002}, r"96 samples, fewer than one block.*--block-size"),
        ({"stop": 3}, "lasts 2 s"),
        ({"array": MICS * 8, "block_size": 64}, r"too short.*--block-size of at least"),
        ({"area": ((-500, 500), (-500, 500))}, r"grid points.*in metres"),
        ({"method": "damas", "spacing": 0.001}, r"damas has memory for.*--spacing 0\.0"),
        ({"band_type": "narrow", "bands": (100, 20_000), "block_size": 8192}, "2,048 bands"),
        ({"bands": (100, 16_000), "spacing": 3e-4, "method": "conventional"}, r"23 band\(s\)"),
        ({"mach": (0.1, 0, 0), "shear_layer": 0.7}, "must lie between"),
        ({"conjugate": True}, "for stored CSMs"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_sample_is_read(changes, message, monkeypatch):
    monkeypatch.delattr("acjax.io.Recording.chunks")
    with pytest.raises(InputError, match=message):
        run(pressure(), **changes)


def test_512_microphones_and_a_million_points():
    mics = np.random.default_rng(0).uniform(-0.5, 0.5, (512, 3)) * (1, 1, 0)
    file = scene.stored(scene.exact_csm(mics=mics), [4000])
    analysis = run(file, frequency=4000, method="conventional", array=mics, spacing=0.001)
    assert analysis.maps.shape == (1, 1001, 1001)
    position, level = only_source(analysis)
    np.testing.assert_allclose(position, SOURCE, atol=1e-3)
    assert level == pytest.approx(10 * np.log10(1e-3 / 4e-10), abs=0.01)


def test_a_frequency_that_a_file_lacks_is_refused():
    with pytest.raises(InputError, match=r"no frequency bin near 2000 Hz.*4000 Hz only"):
        run(scene.stored(scene.exact_csm(), [4000]), frequency=2000)
