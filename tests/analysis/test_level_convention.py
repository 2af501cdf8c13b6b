"""Levels of sources that are no monopoles in focus, and the bound that the measured sound sets."""

import numpy as np
import pytest

import acjax
from tests.analysis import scene
from tests.analysis.scene import transfer
from tests.spaces.scenes import METHODS

SPIRAL = np.asarray(acjax.geometry.vogel_spiral(), float)
ARRAYS = {"spiral": SPIRAL, "small": SPIRAL / 3, "lattice": scene.MICS * 3}
PLACE = np.array([0.05, 0.1, 1.0])
POWER = 4e-4  # 60 dB


def pole(place, frequency, mics, *axes):
    """A monopole, dipole or quadrupole with the mean square of a unit monopole over the array."""
    monopole = transfer(place, frequency, mics)
    cosines = (mics - place) / np.linalg.norm(mics - place, axis=1, keepdims=True)
    field = monopole * np.prod([cosines @ axis for axis in axes], axis=0)
    return field * np.linalg.norm(monopole) / np.linalg.norm(field)


def measured(fields, centre, seed=0):
    """Two lines of a band; `fields(frequency)` gives a row for each independent signal."""
    rng, frequencies, csm = np.random.default_rng(seed), centre * np.array([0.95, 1.05]), []
    for frequency in frequencies:
        heard = np.array(fields(frequency)).T
        p = heard @ np.exp(2j * np.pi * rng.random((heard.shape[1], 500)))
        p += 0.02 * rng.normal(size=(*p.shape, 2)) @ [1, 1j]
        csm.append(POWER / 2 * p @ p.conj().T / 500)
    return scene.stored(csm, frequencies, 500)


@pytest.fixture
def run(tmp_path):
    table = tmp_path / "parts.csv"
    table.write_text("all,rectangle,-0.5,-0.5,0.5,0.5\nright,rectangle,0.05,-0.5,0.5,0.5\n")

    def run(file, centre, mics=SPIRAL, **more):
        usual = {"method": "auto", "distance": 1.0, "regions": table, "spacing": 0.025}
        return scene.run(file, array=mics, bands=(centre, centre), **usual | more)

    return run


def random_source(kind, rng, mics):
    place = np.append(rng.uniform(-0.3, 0.3, 2), 1)
    along, across = np.linalg.qr(rng.normal(size=(2, 2)))[0] @ np.eye(3)[:2]
    scale = {"nearer": rng.uniform(0.35, 0.8), "farther": rng.uniform(1.5, 6)}.get(kind, 1)
    axes = {"dipole": [along], "quadrupole": [along, across]}.get(kind, [])
    if kind == "antiphase":
        other = place + along * rng.uniform(0.01, 0.1)
        return place, lambda f: pole(place, f, mics) - 0.9 * pole(other, f, mics)
    return place * scale, lambda f: pole(place * scale, f, mics, *axes)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["nearer", "farther", "dipole", "quadrupole", "antiphase"])
def test_nothing_listed_is_louder_than_the_measured_sound_allows(kind, method, run):
    for seed, mics in enumerate(ARRAYS.values()):
        rng = np.random.default_rng([seed, len(kind), len(method)])
        place, field = random_source(kind, rng, mics)
        centre = rng.choice([1000, 1600, 2500])
        file = measured(lambda f, field=field: [field(f)], centre, seed)
        analysis = run(file, centre, mics, method=method)
        heard = np.einsum("fii->", file.spectra.csm).real
        # A monopole that made all of it is loudest where the array hears least of one.
        places = [place, *analysis.grid.points[::20]]
        most = heard / min(np.sum(abs(transfer(each, 0.0, mics)) ** 2) for each in places)
        listed = [found.power for found in analysis.sources]
        assert max(*listed, *(region.power[0] for region in analysis.regions)) < 1.02 * most
        assert analysis.regions[0].power[0] > 0 or not listed


@pytest.mark.parametrize("centre", [1000, 4000])
def test_a_dipole_beside_a_monopole_is_one_source_at_its_mean_level(centre, run):
    other = np.array([-0.3, -0.3, 1.0])
    file = measured(
        lambda f: [pole(PLACE, f, SPIRAL, [1, 0, 0]), pole(other, f, SPIRAL) / 2], centre
    )
    analysis = run(file, centre)
    beam = analysis.checks.resolution.beam_width[0]
    places = [found.position for found in analysis.sources]
    np.testing.assert_allclose(places, [PLACE, other], atol=beam / 10)
    levels = [analysis.level_db(found.power) for found in analysis.sources]
    np.testing.assert_allclose(levels, [60, 54], atol=0.2)
    assert analysis.level_db(analysis.regions[0].power[0]) == pytest.approx(60.97, abs=0.2)


def test_a_known_count_shares_out_what_cancelling_monopoles_leave():
    file = measured(lambda f: [pole(PLACE, f, SPIRAL, [1, 0, 0])], 2500)
    grid = acjax.Grid(*scene.AREA, 1.0, (21, 21))
    for count in (None, 1, 2):
        found, _ = acjax.locate_band(*file.spectra[:2], SPIRAL, grid, count=count)
        assert found.valid.sum() == (count or 1)
        assert found.power.sum() == pytest.approx(POWER, rel=0.03)


def test_a_source_at_half_the_distance_is_one_at_its_true_level(run):
    frequencies = np.linspace(1450, 1750, 8)
    csm = scene.exact_csm(PLACE / 2, frequencies, SPIRAL, POWER / 8) + 1e-6 * POWER * np.eye(64)
    file = scene.stored(csm, np.append(frequencies[:-1], 1751), 100)
    analysis = run(file, 1600)
    (found,) = analysis.sources
    np.testing.assert_allclose(found.position, PLACE, atol=0.01)
    assert found.position_std[2] == pytest.approx(0.5, abs=0.02)
    assert found.power == pytest.approx(analysis.regions[0].power[0])
    assert analysis.level_db(found.power) == pytest.approx(60, abs=0.3)


def test_a_region_holds_the_cross_terms_of_coherent_sources(run):
    places = np.array([[-0.1, 0.0, 1.0], [0.1, 0.0, 1.0]])
    file = measured(lambda f: [sum(pole(place, f, SPIRAL) for place in places)], 1000)
    analysis = run(file, 1000)
    assert [s.power for s in analysis.sources] == pytest.approx([POWER, POWER], rel=0.03)
    unit = np.sum(abs(transfer(places[0], 0.0, SPIRAL)) ** 2)
    together = np.einsum("fii->", file.spectra.csm).real / unit
    assert together > 2.8 * POWER
    powers = [region.power[0] for region in analysis.regions]
    assert powers == pytest.approx([together, POWER], rel=0.03)


@pytest.mark.parametrize("method", ["clean-sc", "damas"])
def test_a_cell_on_a_border_counts_by_its_share_inside(method, run):
    file = measured(lambda f: [pole(PLACE, f, SPIRAL)], 4000)
    whole, half = (region.power[0] for region in run(file, 4000, method=method).regions)
    assert half == pytest.approx(whole / 2, rel=0.1)


@pytest.mark.parametrize("method", ["conventional", "clean-sc"])
def test_sensor_noise_in_many_bins_is_no_source_inside_or_outside(method):
    samples = np.random.default_rng(0).standard_normal((24_000, 64), np.float32)
    more = {"array": SPIRAL, "distance": 1.0, "bands": (4000, 8000), "spacing": 0.025}
    analysis = scene.run(samples, method=method, **more)
    assert not analysis.sources and not analysis.checks.notes
