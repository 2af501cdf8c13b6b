import jax
import jax.numpy as jnp
import numpy as np
import pytest

import acjax
from acjax import simulate
from acjax.physics.propagation import transfer

MICS = np.array([[0.3, 0, 0], [0, 0.2, 0.1], [-0.2, 0, 0], [0, -0.4, -0.05]])  # not planar
POSITIONS, POWERS, FREQUENCY = np.array([[0.2, 0.1, 1], [-0.3, 0, 0.8]]), np.array([2, 0.5]), 1500.0
KEY = jax.random.key(0)


def monopoles(frequency=FREQUENCY):
    r = np.linalg.norm(POSITIONS[:, None] - MICS, axis=-1)
    r0 = np.linalg.norm(POSITIONS - MICS.mean(0), axis=-1, keepdims=True)
    return np.sqrt(POWERS)[:, None] * r0 / r * np.exp(-2j * np.pi * frequency * (r - r0) / 343)


def many(draw, count=4000):
    return jax.device_get(jax.jit(jax.vmap(draw))(jax.random.split(KEY, count)))


@pytest.mark.parametrize("coherence", [0.0, 0.6, 1.0])
def test_exact_csm_mixes_the_incoherent_and_the_coherent_sum(coherence):
    scene = simulate.make_scene(POSITIONS, POWERS, coherence=coherence, phase=[0, 1])
    each = monopoles()
    total = np.exp([0, 1j]) @ each
    signal = (1 - coherence) * each.T @ each.conj() + coherence * np.outer(total, total.conj())
    csm = jax.jit(simulate.exact_csm)(
        scene, transfer(POSITIONS, MICS, FREQUENCY), noise_power=0.1, multiplicative=0.02
    )
    np.testing.assert_allclose(csm, signal + np.diag(0.1 + 0.02 * np.diag(signal)), atol=1e-4)


@jax.jit
def averages(snapshots):
    scene, heard = simulate.make_scene(POSITIONS, POWERS), transfer(POSITIONS, MICS, FREQUENCY)
    draw = jax.vmap(lambda key: simulate.sampled_csm(key, scene, heard, snapshots, noise_power=0.3))
    return draw(jax.random.split(KEY, 4000))


@pytest.mark.parametrize("snapshots", [1.0, 3.0, 50.0, 1e6])
def test_finite_averages_have_the_moments_and_the_rank_of_a_wishart_matrix(snapshots):
    csm, power = jax.device_get(averages(snapshots))
    exact = monopoles().T @ monopoles().conj() + 0.3 * np.eye(4)
    std = np.sqrt(np.outer(np.diag(exact), np.diag(exact)).real / snapshots)
    assert (abs(csm.mean(0, dtype=complex) - exact) < 4 * std / np.sqrt(len(csm)) + 1e-4).all()
    np.testing.assert_allclose(csm.astype(complex).std(0), std, rtol=0.08)
    np.testing.assert_allclose(power.std(0), POWERS / np.sqrt(snapshots), rtol=0.08)
    assert np.linalg.matrix_rank(csm[0], 1e-5) == min(snapshots, 4)


def test_noise_of_one_snapshot_has_an_additive_and_a_multiplicative_part():
    clean = simulate.pressure(
        simulate.make_scene(POSITIONS, POWERS), transfer(POSITIONS, MICS, FREQUENCY)
    )
    np.testing.assert_allclose(clean, monopoles().sum(0), atol=1e-4)
    noisy = many(
        lambda key: simulate.noisy_pressure(key, clean, noise_power=0.1, multiplicative=0.05)
    )
    np.testing.assert_allclose(noisy.var(0), 0.1 + 0.05 * abs(clean) ** 2, rtol=0.06)


def test_each_mismatch_has_the_size_asked_for():
    far = jnp.array([[0, 0, 1e3], [1e3, 0, 0]])

    @jax.jit
    def errors(mismatch):
        draw = jax.vmap(lambda key: simulate.mismatched_transfer(key, far, MICS, 343.0, mismatch))
        return jnp.log(draw(jax.random.split(KEY, 4000)) / transfer(far, MICS, 343.0))

    def std(**size):
        error = np.asarray(errors(simulate.Mismatch(**size)))
        return error.real.std(0), error.imag.std(0)

    np.testing.assert_allclose(std(gain_db=1.0)[0], np.log(10) / 20, rtol=0.05)
    np.testing.assert_allclose(std(phase=0.1)[1], 0.1, rtol=0.05)
    # The centroid, which is the reference, moves with the four microphones.
    np.testing.assert_allclose(std(position=0.01)[1], 2 * np.pi * 0.01 * np.sqrt(3 / 4), rtol=0.05)
    along_x = abs(MICS[:, 0] - MICS[:, 0].mean())
    np.testing.assert_allclose(
        std(speed_of_sound=3.43)[1][1], 0.01 * 2 * np.pi * along_x, rtol=0.05
    )


def test_random_scenes_have_their_count_levels_and_places():
    grid = acjax.Grid((-1, 1), (0, 1), 2, (3, 3))

    def draw(key):
        count = simulate.random_count(key, 1, 5)
        free = simulate.uniform_scene(key, grid.bounds, 5, count=count, range_db=20)
        return count, free, *simulate.grid_scene(key, grid.points, 5)

    count, free, on_grid, cells = many(draw, 500)
    assert set(count) == {1, 2, 3, 4, 5}
    np.testing.assert_array_equal((free.power > 0).sum(1), count)
    assert 0.01 <= free.power[free.power > 0].min() < 0.011
    np.testing.assert_allclose(
        [free.position.min((0, 1)), free.position.max((0, 1))], grid.bounds.T, atol=0.01
    )
    np.testing.assert_allclose(on_grid.position, grid.points[cells])
    assert all(len(set(each)) == 5 for each in cells)


@pytest.mark.parametrize("coherence", [0.0, 1.0])
def test_time_signals_have_the_cross_spectra_of_their_scene(coherence):
    samples = simulate.record(
        KEY,
        MICS,
        POSITIONS,
        POWERS,
        sample_rate=8000,
        duration=200.0,
        noise_power=0.2,
        coherence=coherence,
    )
    spectra = acjax.welch(samples, 8000, block_size=512)
    each = monopoles(spectra.frequencies[96])
    each = each.sum(0, keepdims=True) if coherence else each
    exact = (each.T @ each.conj() + 0.2 * np.eye(4)) / 256
    # 6,000 blocks leave 1.5% of scatter.
    np.testing.assert_allclose(spectra.csm[96], exact, atol=0.05 * abs(exact).max())
