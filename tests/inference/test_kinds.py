"""The default method on real sources, on noise alone, and over several bands."""

from dataclasses import replace

import numpy as np
import pytest

import acjax
from acjax.gridless.region import search_region
from acjax.inference.bins import band_bins
from acjax.inference.candidates import Candidates
from acjax.inference.fit import Fit
from acjax.inference.search import search
from acjax.physics.propagation import propagation
from acjax.runtime.threads import serial_blas
from benchmarks.unknown_scenes import GRID, Conditions, array, simulate
from experiments.accuracy import rooms
from experiments.accuracy.real_scenes import KINDS, scene
from experiments.accuracy.real_sources import score
from tests.analysis.scene import stored

MICS = array("vogel64")
PLACE = np.array([0.05, 0.1, 1.0])
EDGE = np.c_[np.zeros(201), np.linspace(-0.5, 0.5, 201), np.ones(201)]
POWER = 4e-4  # 60 dB
REGION = {"array": MICS, "distance": 1.0, "area": ((-0.5, 0.5), (-0.7, 0.7))}


def analysed(given, **more):
    return acjax.analyse(given.data, acjax.Settings(**given.settings, **more))


def field(points, frequency, gains=1.0):
    """Of incoherent monopoles, with the mean square of one at their middle that has `POWER`."""
    distance = np.linalg.norm(MICS[:, None] - np.atleast_2d(points), axis=-1)
    waves = gains * np.exp(-2j * np.pi * frequency / 343 * distance) / distance
    middle = np.atleast_2d(points).mean(axis=0)
    monopole = np.sum(middle @ middle / np.sum((MICS - middle) ** 2, axis=1))
    return waves @ waves.conj().T * POWER * monopole / np.sum(abs(waves) ** 2)


def in_bands(csm, centres, **more):
    """Two lines in each third octave, from 1,000 averages with noise 20 dB under `POWER`."""
    rng, frequencies, measured = np.random.default_rng(0), np.outer(centres, [0.95, 1.05]), []
    for frequency in frequencies.ravel():
        values, vectors = np.linalg.eigh(csm(frequency) + POWER / 100 * np.eye(64))
        heard = (vectors * values.clip(0) ** 0.5) @ (rng.normal(size=(64, 1000, 2)) @ [1, 1j])
        measured.append(heard @ heard.conj().T / 4000)
    settings = acjax.Settings(**REGION, bands=(centres[0], centres[-1]), **more)
    return acjax.analyse(stored(measured, frequencies.ravel(), 1000), settings)


@pytest.mark.parametrize("centre", [1600, 5000])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_its_count_and_its_levels_within_a_decibel(kind, centre):
    given = scene(kind, MICS, 20_001, centre)
    analysis = analysed(given)
    # Between walls that were not stated, an echo may be listed too, if it is flagged as one.
    direct = [x for x in analysis.sources if "Closed" not in kind or "reflection" not in x.flags]
    assert score(given, replace(analysis, sources=tuple(direct))).right


def test_a_dipole_is_one_source_with_its_axis():
    axis = np.array([0.8, 0.6, 0])
    cosine = (MICS - PLACE) @ axis / np.linalg.norm(MICS - PLACE, axis=1)
    analysis = in_bands(lambda f: field(PLACE, f, cosine[:, None]), [4000])
    (found,) = analysis.sources
    assert found.kind == "dipole" and found.axis @ axis > np.cos(np.radians(3))
    np.testing.assert_allclose(found.position, PLACE, atol=2e-3)
    assert analysis.level_db(found.power) == pytest.approx(60, abs=0.3)


def test_a_trailing_edge_is_one_row_with_its_ends_and_its_map_and_regions_agree(tmp_path):
    (table := tmp_path / "span.csv").write_text("middle,rectangle,-0.4,-0.2,0.4,0.2\n")
    analysis = in_bands(lambda f: field(EDGE, f), [2000, 2500, 3150], regions=table)
    (line,) = analysis.overall
    assert line.kind == "line" and line.size_m == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(line.ends, EDGE[[0, -1]], atol=0.01)
    powers = [found.power for found in analysis.sources]
    np.testing.assert_allclose(analysis.level_db(np.array(powers)), 60, atol=0.2)
    np.testing.assert_allclose(analysis.maps.sum(axis=(1, 2)), powers, rtol=1e-3)
    # Four tenths of the span, which is a little nearer than the rest.
    np.testing.assert_allclose(analysis.level_db(analysis.regions[0].power), 56.2, atol=0.3)


def test_a_source_keeps_its_number_and_has_a_bound_where_it_is_silent():
    other = np.array([-0.3, -0.3, 1.0])
    analysis = in_bands(
        lambda f: field(PLACE, f) + (f > 2800) * field(other, f) / 4, [2000, 2500, 3150]
    )
    assert [(found.band, found.source) for found in analysis.sources] == [
        (0, 1),
        (1, 1),
        (2, 1),
        (2, 2),
    ]
    assert [(found.band, found.source) for found in analysis.bounds] == [(0, 2), (1, 2)]
    assert all(0 < found.power < POWER / 1000 for found in analysis.bounds)


def test_a_source_at_another_distance_has_that_distance_said():
    analysis = in_bands(lambda f: field(PLACE * 3, f), [5000])
    (found,) = analysis.sources
    np.testing.assert_allclose(found.position, PLACE, atol=0.005)
    assert "Source 1 is 3 m from the array, not 1 m" in " ".join(analysis.checks.notes)


def test_errors_of_the_channels_do_not_pass_for_another_speed_of_sound():
    given = scene("Measured background", MICS, 1)
    found = max(analysed(given).sources, key=lambda each: each.power)
    np.testing.assert_allclose(found.position, given.truths[0].position, atol=2.5e-3)


def test_an_array_with_depth_corrects_the_speed_of_sound():
    mics = MICS + np.outer(np.random.default_rng(0).uniform(-0.2, 0.2, 64), [0, 0, 1])
    distance = np.linalg.norm(mics - PLACE, axis=1)
    waves = np.exp(-2j * np.pi * np.outer([3800, 4200], distance) / 337) / distance
    csm = waves[:, :, None] * waves[:, None].conj() + np.eye(64) / 100
    settings = acjax.Settings(**REGION | {"array": mics}, bands=(4000, 4000))
    (found,) = acjax.analyse(stored(csm, [3800, 4200], 1000), settings).sources
    np.testing.assert_allclose(found.position, PLACE, atol=5e-4)


def test_the_image_in_a_wall_behind_a_source_is_no_part_of_its_level():
    given = scene("Closed test section", array("spiral38"), 60)
    (found,) = analysed(given).sources
    assert 10 * np.log10(found.power / given.truths[0].power) == pytest.approx(0, abs=0.6)


def test_a_line_beside_a_far_louder_point_is_one_row():
    point = np.array([0.35, -0.3, 1.0])
    analysis = in_bands(lambda f: field(EDGE, f) + 8 * field(point, f), [5000])
    assert [found.kind for found in analysis.sources] == ["point", "line"]
    assert analysis.level_db(analysis.sources[1].power) == pytest.approx(60, abs=0.3)


def test_four_microphones_part_two_noises_40_degrees_apart_in_a_room():
    mics = rooms.ARRAYS["Ring of 4, 6.5 cm"]
    samples, azimuths = rooms.room(mics, 1)
    assert rooms.error_deg(azimuths, rooms.ours(samples, mics)[0]) < 6


def test_three_microphones_find_a_clear_source_in_one_bin():
    mics = np.array([[0.0, 0.0, 0], [0.04, 0.0, 0], [0.0, 0.04, 0]])
    wave = np.exp(2j * np.pi * 3000 / 343 * mics @ [0.48, 0.64, 0.6])
    csm = stored([np.outer(wave, wave.conj()) + np.eye(3) / 1000], [3000], 500)
    analysis = acjax.analyse(csm, acjax.Settings(array=mics, frequency=3000))
    (found,) = analysis.sources
    np.testing.assert_allclose(analysis.direction_deg(found), [53.1, 36.9], atol=1)


def test_the_network_starts_the_search_for_many_coherent_sources():
    scenes = simulate(1, 1, MICS, 16, Conditions(coherence=1.0, sources=12))
    settings = acjax.Settings(array=MICS, distance=0.5, area=((-0.5, 0.5),) * 2, frequency=16 * 343)
    found = acjax.analyse(stored(scenes.csm, [16 * 343], 1000), settings).sources
    # Two of the twelve lie within a beam width of another. A greedy start finds nine.
    true = scenes.truths[0].position[:12]
    assert len(acjax.metrics.match(true, np.array([x.position for x in found]), 0.02)[0]) >= 10


@pytest.mark.parametrize("diffuse", [0, 30])
def test_noise_alone_gives_a_source_in_under_one_of_a_hundred_bands(diffuse):
    mics, rng, count = array("vogel16"), np.random.default_rng(diffuse), 0
    region = search_region(propagation(mics), GRID, 6.0)
    candidates, gaps = Candidates(region, 6.0), np.linalg.norm(mics[:, None] - mics, axis=-1)
    with serial_blas():
        for inverse_wavelength in rng.uniform(2, 6, 150):
            csm = diffuse * np.sinc(2 * inverse_wavelength * gaps) + np.diag(rng.uniform(1, 2, 16))
            heard = np.linalg.cholesky(csm) @ (rng.normal(size=(16, 200, 2)) @ [1, 1j])
            bins = band_bins(
                (heard @ heard.conj().T)[None],
                np.array([inverse_wavelength]),
                np.ones(1),
                snapshots=200,
            )
            count += bool(search(Fit.of_noise(bins, region), candidates).fields)
    assert count <= 1


def test_in_a_room_the_sources_have_their_directions_and_the_echoes_are_flagged():
    mics = rooms.ARRAYS["Spiral of 16, 60 cm"]
    samples, azimuths = rooms.room(mics, 1)
    found, confident = rooms.ours(samples, mics)
    assert rooms.error_deg(azimuths, found) < 0.5
    assert confident == len(azimuths) < len(found)
