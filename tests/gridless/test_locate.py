"""`locate`, `locate_band` and `source_map` on scenes built here from the monopole's formula."""

import jax
import numpy as np
import pytest

import acjax
from acjax import Grid, InputError, geometry, simulate
from acjax.metrics import cramer_rao, match, score
from acjax.physics.propagation import transfer
from benchmarks import unknown_scenes as scenes
from experiments.accuracy import real_scenes

MICS = scenes.array("vogel64")
SMALL = np.asarray(geometry.rectangle(), float)
GRID = Grid((-0.5, 0.5), (-0.5, 0.5), 0.5, (21, 21))
THREE = np.array([[0.213, 0.107, 0.5], [-0.151, 0.032, 0.5], [0.018, -0.274, 0.5]])
POWERS = np.array([1, 0.4, 0.1])


def steering(position, frequency, mics=MICS):
    r = np.linalg.norm(np.asarray(position)[:, None] - mics, axis=-1)
    r0 = np.linalg.norm(position - mics.mean(0), axis=-1, keepdims=True)
    return (r0 / r * np.exp(-2j * np.pi * frequency * (r - r0) / 343)).T


def measure(
    position, power, frequency, *, mics=MICS, snapshots=500, noise=0.01, signals=None, seed=0
):
    """Source i emits signal `signals[i]`, at exactly its power."""
    rng = np.random.default_rng(seed)
    count = len(position)
    emitted = np.exp(2j * np.pi * rng.random((count, snapshots)))[signals or list(range(count))]
    emitted *= (np.sqrt(power) * np.exp(2j * np.pi * rng.random(count)))[:, None]
    p = steering(position, frequency, mics) @ emitted
    p += np.sqrt(noise / 2) * (rng.normal(size=p.shape) + 1j * rng.normal(size=p.shape))
    return p @ p.conj().T / snapshots


def assert_found(found, position, power, mm, db):
    assert found.valid.sum() == len(position)
    true, fitted, distance = match(position, found.position[found.valid])
    assert 1e3 * distance.max() < mm
    ratio = found.power[fitted] / np.broadcast_to(power, len(position))[true]
    assert abs(10 * np.log10(ratio)).max() < db


def scattered(count):
    """Sources near the points of a coarse lattice, so that no two coincide."""
    lattice = Grid((-0.4, 0.4), (-0.4, 0.4), 0.5, (5, 5)).points
    rng = np.random.default_rng(count)
    return rng.permutation(lattice)[:count] + rng.uniform(-0.05, 0.05, (count, 3)) * [1, 1, 0]


@pytest.mark.parametrize("method", ["auto", "greedy"])
@pytest.mark.parametrize(
    ("signals", "snapshots"),
    [([0, 1, 2], 500), ([0, 0, 0], 500), ([0, 0, 1], 500), ([0, 1, 2], 1)],
    ids=["incoherent", "coherent", "mixed", "one snapshot"],
)
def test_positions_and_levels_whatever_the_coherence(signals, snapshots, method):
    csm = measure(THREE, POWERS, 2000, snapshots=snapshots, noise=1e-4, signals=signals)
    found = acjax.locate(csm, 2000, MICS, GRID, method=method)
    assert_found(found, THREE, POWERS, mm=1, db=0.1)
    assert (np.diff(found.power) <= 0).all()
    assert found.explained > 0.99
    assert not found.extended.any()


def test_a_batch_equals_its_scenes_one_by_one_with_a_frequency_for_each():
    frequency = np.array([[1500.0], [2000.0]])
    csm = np.array([[measure(THREE, POWERS, f)] for f in frequency[:, 0]])
    found = acjax.locate(csm, frequency, MICS, GRID, count=2)
    assert found.position.shape == (2, 1, 2, 3)
    alone = acjax.locate(csm[1, 0], 2000.0, MICS, GRID, count=2)
    jax.tree.map(lambda many, one: np.testing.assert_array_equal(many[1, 0], one), found, alone)
    np.testing.assert_allclose(alone.position, THREE[:2], atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "network"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_scale_shift_and_order_of_the_microphones_change_nothing(scale, method):
    csm, shift = measure(THREE, POWERS, 2000), np.array([2000, 1.5, 1])
    order = np.random.default_rng(0).permutation(64)
    moved = Grid(*(GRID.bounds + shift[:, None]), GRID.shape)
    before = acjax.locate(csm, 2000, MICS, GRID, method=method)
    after = acjax.locate(
        scale * csm[order][:, order], 2000, MICS[order] + shift, moved, method=method
    )
    np.testing.assert_array_equal(after.valid, before.valid)
    np.testing.assert_allclose(after.position[:3] - shift, before.position[:3], atol=1e-4)
    np.testing.assert_allclose(after.power / scale, before.power, rtol=2e-3)  # 0.01 dB


@pytest.mark.parametrize(("count", "coherent"), [(25, False), (14, True)])
def test_many_sources(count, coherent):
    position = scattered(count)
    csm = measure(position, 1.0, 5000, signals=[0] * count if coherent else None)
    assert_found(acjax.locate(csm, 5000, MICS, GRID), position, 1.0, mm=1, db=0.2)


def test_a_source_25_db_under_another():
    csm = measure(THREE[:2], [1, 10**-2.5], 1500, noise=1e-4)
    assert_found(acjax.locate(csm, 1500, MICS, GRID), THREE[:2], [1, 10**-2.5], mm=1, db=0.2)


def test_sources_15_db_under_the_noise():
    csm = measure(THREE[:2], 1.0, 1500, noise=63, snapshots=2000)
    assert_found(acjax.locate(csm, 1500, MICS, GRID), THREE[:2], 1.0, mm=20, db=1)


def test_a_range_of_distances_gives_positions_in_3d():
    position = THREE * [1, 1, 0] + np.outer([0.7, 1.4, 1.0], [0, 0, 1])
    box = Grid(GRID.x, GRID.y, (0.5, 1.5), (11, 11, 11))
    csm = measure(position, POWERS, 2000)
    assert_found(acjax.locate(csm, 2000, MICS, box), position, POWERS, mm=3, db=0.1)
    assert np.unravel_index(acjax.source_map(csm, 2000, MICS, box).argmax(), box.shape) == (7, 6, 2)


def test_a_distant_source_has_the_right_direction_and_an_open_range():
    csm = measure([[2, 1, 10]], 1.0, 4000, mics=SMALL)
    found = acjax.locate(csm, 4000, SMALL, Grid((-4, 4), (-4, 4), (1, 20), (9, 9)))
    assert found.valid.sum() == 1
    np.testing.assert_allclose(found.position[0, :2] / found.position[0, 2], [0.2, 0.1], atol=1e-3)
    assert found.position_std[0, 2] > max(1, abs(found.position[0, 2] - 10) / 2)


def test_a_wrong_distance_gives_one_source_at_its_true_level_and_says_how_far_off_it_is():
    found = acjax.locate(measure([[0.2, 0.1, 0.56]], 1.0, 2000), 2000, MICS, GRID)
    assert_found(found, np.array([[0.2, 0.1, 0.56]]) * 0.5 / 0.56, 1.0, mm=2, db=0.1)
    assert found.position_std[0, 2] == pytest.approx(0.06, abs=0.005)


@pytest.mark.parametrize("snapshots", [1, 20, 1000])
@pytest.mark.parametrize("mics", [MICS, SMALL], ids=["64", "16"])
def test_noise_gives_no_source_even_if_the_microphones_differ(mics, snapshots):
    rng = np.random.default_rng(snapshots)
    p = (
        rng.normal(size=(5, len(mics), snapshots, 2))
        @ [1, 1j]
        * rng.lognormal(0, 0.3, (len(mics), 1))
    )
    assert not acjax.locate(p @ p.conj().swapaxes(1, 2), 2000, mics, GRID).valid.any()


def test_noise_gives_no_source_on_four_microphones():
    noise = np.random.default_rng(0).normal(size=(12, 4, 500, 2)) @ [1, 1j]
    found = acjax.locate(noise @ noise.conj().mT, 3000, SMALL[[0, 1, 4, 5]], GRID)
    assert not found.valid.any()


@pytest.mark.parametrize("method", ["auto", "network"])
def test_silence_gives_no_source_and_an_empty_map(method):
    found = acjax.locate(np.zeros((64, 64)), 2000, MICS, GRID, method=method)
    assert not found.valid.any()
    assert all(np.isfinite(field).all() for field in jax.tree.leaves(found))
    assert not acjax.source_map(np.zeros((64, 64)), 2000, MICS, GRID, method=method).any()


def test_a_louder_source_outside_the_region_is_left_out_and_disturbs_nothing():
    csm = measure([THREE[0], [0.7, 0.1, 0.5]], [1, 10], 2000)
    found = acjax.locate(csm, 2000, MICS, GRID)
    assert_found(found, THREE[:1], 1.0, mm=1, db=0.1)
    energy = np.sum(abs(steering([THREE[0], [0.7, 0.1, 0.5]], 2000)) ** 2, axis=0) * [1, 10]
    assert found.explained == pytest.approx(energy[0] / energy.sum(), rel=0.05)


@pytest.mark.parametrize(
    ("x", "y", "count"), [(0.6, 0, 0), (0.4, 0.4, 0), (-0.1, -0.7, 0), (0.2, 0.1, 1)]
)
def test_a_grating_lobe_is_not_a_source(x, y, count):
    csm = measure([[x, y, 0.5]], 1.0, 10_000, mics=SMALL)
    region = Grid((-0.25, 0.25), (-0.25, 0.25), 0.5, (11, 11))
    assert acjax.locate(csm, 10_000, SMALL, region).valid.sum() == count


def test_a_line_is_one_extended_source_with_its_level_and_its_map():
    line = np.linspace([0.1, -0.3, 0.5], [0.1, 0.3, 0.5], 60)
    csm, middle = measure(line, 1 / 60, 2000, snapshots=2000), line.mean(axis=0, keepdims=True)
    found = acjax.locate(csm, 2000, MICS, GRID)
    heard, monopole = (np.mean(abs(steering(each, 2000)) ** 2) for each in (line, middle))
    assert_found(found, middle, heard / monopole, mm=15, db=0.2)
    assert found.extended[0]
    power = acjax.source_map(csm, 2000, MICS, GRID)
    assert power[12, 4:17].min() > 0 and power.sum() == pytest.approx(found.power[0])


@pytest.mark.parametrize("kind", ["Dipole", "Other distance", "Turbulence"])
def test_a_source_of_another_kind_is_one_source_at_its_level(kind):
    given = real_scenes.scene(kind, MICS, 1)
    (truth,), (csm, frequencies, _) = given.truths, given.data.spectra
    grid = Grid(GRID.x, GRID.y, given.settings["distance"], (21, 21))
    found = acjax.locate(csm[1], frequencies[1], MICS, grid)
    assert_found(found, truth.position[None], truth.power / len(csm), mm=5, db=0.6)


@pytest.mark.parametrize(
    ("mics", "position", "grid"),
    [
        (SMALL, [0.2, 0.1, -0.5], Grid(GRID.x, GRID.y, -0.5, (9, 9))),
        (SMALL, [0.5, 0.5, 0.5], GRID),
        (SMALL, [0.2, 0.1, 0.5], Grid((0.2, 0.2), (0.1, 0.1), 0.5, (1, 1))),
        (
            np.outer(np.linspace(-0.3, 0.3, 16), [1, 0, 0]),
            [0.2, 0, 0.5],
            Grid(GRID.x, (0, 0), 0.5, (9, 1)),
        ),
        (np.asarray(geometry.ring(16, 1.0), float), [0.2, 0.1, 0], Grid(GRID.x, GRID.y, 0, (9, 9))),
        (np.random.default_rng(0).normal(size=(16, 3)) / 10, [0.2, 0.1, 0.5], GRID),
    ],
    ids=["behind", "in a corner", "a point", "a line array", "inside a ring", "not planar"],
)
def test_unusual_arrays_and_regions(mics, position, grid):
    csm = measure([position], 1.0, 2000, mics=mics, noise=1e-3)
    assert_found(acjax.locate(csm, 2000, mics, grid), np.array([position]), 1.0, mm=1, db=0.05)


@pytest.mark.parametrize("response", [0, -1, 1j, 4], ids=["dead", "inverted", "late", "loud"])
def test_a_faulty_microphone_is_left_out(response):
    gain = np.ones(16, complex)
    gain[5] = response
    csm = measure(THREE[:1], 1.0, 4000, mics=SMALL) * np.outer(gain, gain.conj())
    assert_found(acjax.locate(csm, 4000, SMALL, GRID), THREE[:1], 1.0, mm=1, db=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_too_high_a_count_takes_nothing_from_the_real_source(seed):
    found = acjax.locate(
        measure(THREE[:1], 1.0, 4000, mics=SMALL, seed=seed), 4000, SMALL, GRID, count=3
    )
    assert found.power[0] == pytest.approx(1, rel=0.05)
    assert found.power[1:].sum() < 0.01


def test_two_clean_sources_in_a_recording_are_two_in_a_band_of_many_bins():
    samples = simulate.record(
        jax.random.key(0),
        MICS,
        THREE[:2],
        POWERS[:2],
        sample_rate=48_000,
        duration=2.0,
        noise_power=1e-3,
    )
    csm, frequencies, snapshots = acjax.welch(samples, 48_000, bins=np.arange(95, 120))
    found, _ = acjax.locate_band(
        csm, frequencies, MICS, GRID, snapshots=snapshots, bin_width=48_000 / 1024
    )
    assert_found(found, THREE[:2], POWERS[:2] * 25 / 512, mm=1, db=0.3)


def test_a_csm_without_its_diagonal_works():
    csm = measure(THREE, POWERS, 2000) * (1 - np.eye(64))
    assert_found(acjax.locate(csm, 2000, MICS, GRID), THREE, POWERS, mm=3, db=0.3)


@pytest.mark.parametrize("flow", [acjax.Flow((0.2, 0, 0)), acjax.Flow((0.2, 0, 0), 0.2)])
def test_flow_is_corrected(flow):
    heard = np.asarray(transfer(THREE, MICS, 2000.0, flow=flow))
    csm = (heard.T * POWERS) @ heard.conj() + 0.01 * np.eye(64)
    assert_found(acjax.locate(csm, 2000, MICS, GRID, flow=flow), THREE, POWERS, mm=0.1, db=0.02)


@pytest.mark.parametrize("mics", [MICS, SMALL], ids=["64", "16"])
def test_one_clean_source_in_a_recording_is_one_source_at_any_block_size(mics):
    white = simulate.record(
        jax.random.key(0), mics, THREE[:1], np.ones(1), sample_rate=48_000, duration=1.0
    )
    r = np.linalg.norm(mics - THREE[0], axis=1)
    tone = np.sin(2 * np.pi * 2090 * (np.arange(48_000)[:, None] / 48_000 - r / 343)) / r
    for block_size in (128, 256, 1024, 8192):
        for samples in (white, tone):
            spectra = acjax.welch(
                samples, 48_000, block_size=block_size, bins=[round(2090 * block_size / 48_000)]
            )
            found = acjax.locate(spectra.csm[0], spectra.frequencies[0], mics, GRID)
            assert found.valid.sum() == 1, block_size
            if block_size >= 1024:
                alone = acjax.locate(
                    spectra.csm[0], spectra.frequencies[0], mics, GRID, method="network"
                )
                assert alone.valid.sum() == 1, block_size


@pytest.mark.parametrize("block_size", [128, 512])
def test_a_tone_between_bins_is_one_source_in_its_band(block_size):
    r = np.linalg.norm(MICS - THREE[0], axis=1)
    tone = np.sqrt(2) * np.sin(2 * np.pi * 2090 * (np.arange(48_000)[:, None] / 48_000 - r / 343))
    bins = round(2090 * block_size / 48_000) + np.arange(-2, 3)
    csm, frequencies, _ = acjax.welch(tone / r, 48_000, block_size=block_size, bins=bins)
    found, _ = acjax.locate_band(csm, frequencies, MICS, GRID, bin_width=48_000 / block_size)
    assert_found(found, THREE[:1], 1 / np.sum(THREE[0] ** 2), mm=1, db=0.05)


def test_a_loud_tone_and_a_broadband_source_share_a_band():
    r = np.linalg.norm(MICS - THREE[0], axis=1)
    tone = np.sqrt(2) * np.sin(2 * np.pi * 2420 * (np.arange(96_000)[:, None] / 48_000 - r / 343))
    white = simulate.record(
        jax.random.key(0),
        MICS,
        THREE[1:2],
        np.ones(1),
        sample_rate=48_000,
        duration=2.0,
        noise_power=1e-3,
    )
    csm, frequencies, _ = acjax.welch(tone / r + np.asarray(white), 48_000, bins=np.arange(48, 60))
    found, _ = acjax.locate_band(csm, frequencies, MICS, GRID, bin_width=48_000 / 1024)
    assert_found(found, THREE[:2], [1 / np.sum(THREE[0] ** 2), 12 / 512], mm=1, db=0.5)


def test_a_speed_of_sound_that_is_three_percent_off_adds_no_source():
    csm = measure(THREE, POWERS, 2000, noise=1e-3)
    assert_found(
        acjax.locate(csm, 2000, MICS, GRID, speed_of_sound=353), THREE, POWERS, mm=20, db=0.3
    )


def test_a_band_shares_positions_sums_powers_and_keeps_a_tone():
    frequencies, weights = np.linspace(1800, 2200, 9), np.array([0.5, *[1] * 7, 0.25])
    csm = [measure(THREE, POWERS * [1, 1, i == 2], f, seed=i) for i, f in enumerate(frequencies)]
    found, power_map = acjax.locate_band(np.array(csm), frequencies, MICS, GRID, weights=weights)
    power = POWERS * [7.75, 7.75, 1]
    assert_found(found, THREE, power, mm=0.5, db=0.1)
    assert power_map.sum() == pytest.approx(power.sum(), rel=0.15)


@pytest.mark.parametrize("helmholtz", [2, 8])
def test_unknown_count_accuracy_and_coverage(helmholtz):
    given = scenes.simulate(
        11, 300 if helmholtz == 2 else 100, MICS, helmholtz, scenes.Conditions()
    )
    found = [acjax.locate(csm, 343.0 * helmholtz, MICS, scenes.GRID) for csm in given.csm]
    result = score(given.truths, found, scenes.RADIUS)
    assert result.f1 >= 0.97
    assert result.position_error < (2e-3 if helmholtz == 2 else 6e-4)
    assert result.level_error_db < 0.2
    assert all(0.9 <= share <= 0.98 for share in scenes.coverage(given.truths, found))


def test_errors_reach_the_cramer_rao_bound():
    csm = np.array(
        [measure(THREE, POWERS, 2000, snapshots=100, noise=0.1, seed=i) for i in range(50)]
    )
    error = acjax.locate(csm, 2000, MICS, GRID).position[:, :3] - THREE
    bound, _ = cramer_rao(THREE, POWERS, 2000, MICS, noise_power=0.1, snapshots=100)
    assert 0.85 < np.sqrt(np.mean((error[..., :2] / bound[:, :2]) ** 2)) < 1.2


@pytest.mark.parametrize("shape", [(21, 21), (6, 9), (201, 151), (21, 1)])
@pytest.mark.parametrize(("method", "tolerance_db"), [("auto", 0.1), ("network", 1.0)])
def test_maps_hold_the_true_power_on_any_grid(shape, method, tolerance_db):
    grid = Grid(GRID.x, GRID.y if shape[1] > 1 else (0.107, 0.107), 0.5, shape)
    power = acjax.source_map(measure(THREE[:1], 2.0, 2000), 2000, MICS, grid, method=method)
    assert power.shape == shape
    assert power.min() >= 0
    assert abs(10 * np.log10(power.sum() / 2)) < tolerance_db
    assert np.linalg.norm(grid.points[power.argmax()] - THREE[0]) < max(0.03, *grid.spacing)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"csm": np.eye(5)}, "64 microphones"),
        ({"csm": np.full((64, 64), np.nan)}, "non-finite"),
        ({"csm": np.zeros((0, 64, 64))}, "no matrix"),
        ({"frequency": 0}, "0 Hz"),
        ({"frequency": 2e6}, "beam widths"),
        ({"count": 40}, "at most 32"),
        ({"method": "music"}, "auto, network, greedy"),
        ({"snapshots": -1}, "above zero"),
        ({"grid": GRID.points}, "acjax.Grid"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        acjax.locate(**{"csm": np.eye(64), "frequency": 2000, "mics": MICS, "grid": GRID, **change})
