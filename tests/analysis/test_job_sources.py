"""Which sources are listed, with which flags and numbers."""

import re

import numpy as np
import pytest

from acjax.analysis.numbering import number_sources
from acjax.measuring.inspection import check
from acjax.outcome import Detection
from acjax.spectra.welch import welch
from tests.analysis import scene
from tests.analysis.scene import METHODS, SOURCE, noise, pressure, run

SECOND = (-0.25, -0.15, 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_noise_and_silence_give_no_source(method):
    for samples, notes in [(noise(80), ()), (0 * noise(80) + 0.1, ("The input is silent.",))]:
        analysis = run(samples, method=method, bands=(3150, 5000))
        assert not analysis.sources and not analysis.checks.faults
        assert analysis.checks.notes == notes


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("blocks", [1, 30, 370])
def test_noise_in_a_stored_csm_gives_no_confident_source(blocks, known):
    csm, frequencies, _ = welch(noise(80)[: 256 * (blocks + 1)], scene.RATE, block_size=512)
    file = scene.stored(csm, frequencies, blocks if known else None)
    sources = run(file, bands=(3000, 5000), band_type="narrow").sources
    # One snapshot of noise, not known to be one, is a coherent field that nothing explains.
    assert not any(found.confident for found in sources)
    assert not sources or (blocks == 1 and not known)


@pytest.mark.parametrize("method", ["clean-sc", "auto"])
def test_a_source_well_under_the_noise_is_found(method):
    position, level = scene.only_source(run(pressure() + noise(92), method=method))
    assert np.linalg.norm(position - SOURCE) < 0.04
    assert level == pytest.approx(scene.LEVEL, abs=1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("choice", [{"bands": (10_000, 10_000)}, {"frequency": 10_000}])
def test_the_grating_lobe_of_a_source_outside_is_no_confident_source(method, choice):
    # At 10 kHz the lattice repeats every 0.82 in direction cosine: from 0.81 to the centre.
    analysis = run(pressure((0.7, 0.1, 0.5)) + noise(50), method=method, **choice)
    assert not any(found.confident for found in analysis.sources)


def test_sound_from_outside_is_pointed_out_and_hides_no_source_inside():
    analysis = run(pressure((0.9, 0.0, 0.5)) + pressure(SECOND, 77, seed=1))
    (found,) = [found for found in analysis.sources if found.confident]
    assert np.linalg.norm(found.position - SECOND) < 0.03
    x, y = re.search(
        r"outside the region.* x = (.+) m, y = (.+) m", analysis.checks.notes[-1]
    ).groups()
    assert np.degrees(np.arctan2([float(x), float(y)], 0.5)) == pytest.approx([61, 0], abs=6)


def test_a_source_just_outside_is_flagged_at_the_edge():
    (found,) = run(pressure((0.55, 0.1, 0.5))).sources
    assert found.flags == ("edge",)


def test_a_band_that_the_array_cannot_resolve_is_flagged():
    assert {found.flags for found in run(pressure(), bands=(630, 630)).sources} == {("unresolved",)}


@pytest.mark.parametrize("method", METHODS)
def test_sources_keep_their_numbers_across_bands(method):
    # The second source is the stronger one above 4.5 kHz, and the weaker one in all.
    spectrum = np.fft.rfft(pressure(SECOND, 74, seed=1), axis=0)
    spectrum[np.fft.rfftfreq(scene.LENGTH, 1 / scene.RATE) > 4467] *= 2.2
    samples = pressure() + np.fft.irfft(spectrum, axis=0) + noise(50)
    sources = run(samples, method=method, bands=(3150, 5000)).sources
    assert [(found.band, found.source) for found in sources] == [
        (0, 1), (0, 2), (1, 1), (1, 2), (2, 2), (2, 1),
    ]  # fmt: skip
    for found in sources:
        assert np.linalg.norm(found.position - (SOURCE, SECOND)[found.source - 1]) < 0.05


def test_a_number_is_not_shared_beyond_the_beam_nor_within_a_band():
    def at(band, x, power):
        return Detection(0, band, np.array([x, 0.0, 1.0]), power, None, None, ())

    found = [at(1, 0.0, 5), at(1, 0.05, 3), at(0, 0.04, 1), at(0, 0.4, 0.5)]
    numbered = number_sources(found, np.array([0.3, 0.15]), np.zeros(3), 0.01)
    assert [(f.position[0], f.source) for f in numbered] == [(0.04, 2), (0.4, 3), (0, 1), (0.05, 2)]


@pytest.mark.parametrize(
    ("method", "places"),
    [
        ("conventional", [SOURCE, SECOND]),
        ("auto", [SOURCE, SECOND, (-0.2, 0.3, 0.5), (0.25, -0.3, 0.5)]),
    ],
)
def test_coherent_sources_are_all_confident(method, places):
    sources = run(sum(map(pressure, places)) + noise(50), method=method).sources
    assert [found.flags for found in sources] == [()] * len(places)
    positions = sorted(found.position.tolist() for found in sources)
    np.testing.assert_allclose(positions, sorted(places), atol=0.05)


def test_count_keeps_the_strongest():
    (found,) = run(pressure() + pressure(SECOND, 76, seed=1), count=1).sources
    assert np.linalg.norm(found.position - SOURCE) < 0.02


def test_a_far_source_has_its_direction_and_an_unknown_range():
    far = 10 * np.array([0.2, 0.1, 1.0])
    samples = pressure(far) + noise(60)
    area = ((-5, 5), (-5, 5))
    (found,) = run(samples, method="auto", distance=(2, 20), area=area).sources
    np.testing.assert_allclose(found.position / found.position[2], far / 10, atol=0.005)
    assert found.position_std[2] > 1
    assert abs(found.position[2] - 10) < 3 * found.position_std[2]


def test_resolution_of_a_lattice_is_that_of_the_dirichlet_kernel():
    settings = scene.settings(distance=50, area=((-40, 40), (-40, 40)), bands=(1000, 10_000))
    checks = check(None, settings)
    figures, band = checks.resolution, checks.frequencies.tolist().index(4000)
    # For four elements, sin 4u / (4 sin u) has half power at u = 0.3577 and a −11.3 dB side lobe.
    sine = 0.3577 * 343 / 4000 / (np.pi * 0.042)
    assert figures.beam_width[band] == pytest.approx(100 * np.tan(np.arcsin(sine)), rel=0.02)
    assert figures.side_lobe_db[band] == pytest.approx(-11.3, abs=0.2)
    # Corners are 1.06 apart in direction cosine, which a grating lobe reaches at 7.7 kHz.
    np.testing.assert_allclose(figures.usable, (1585, 6310), rtol=1e-3)
    assert checks.frequencies[figures.unresolved].tolist() == [1000, 1250]
    assert checks.frequencies[figures.aliased].tolist() == [8000, 10_000]
