import json

import jax
import numpy as np
import pytest

import acjax
from acjax.metrics import score
from acjax.models import features
from acjax.models.problem import prepare, view
from acjax.models.shipped import WEIGHTS, predict
from acjax.models.tiles import Tiling
from acjax.models.weights import load_weights, save_weights
from acjax.physics.propagation import propagation, transfer
from acjax.spaces.peaks import sources_from_map
from acjax.training import train
from acjax.training.checkpoint import with_later_settings
from acjax.training.loop import read_metrics
from benchmarks import unknown_scenes as scenes
from experiments.general_network.__main__ import get_config, make_task


def test_statistics_are_those_of_sparse_bayesian_learning():
    rng = np.random.default_rng(0)
    mics, points = rng.normal(size=(6, 3)) / 5, acjax.Grid((-1, 1), (-1, 1), 2, (4, 3)).points
    snapshots = rng.normal(size=(6, 9)) + 1j * rng.normal(size=(6, 9))
    csm, gamma = snapshots @ snapshots.conj().T, rng.random((4, 3)) / 10

    @jax.jit
    def statistics(points):
        tiling = Tiling((4, 3), 7)
        problem = prepare(csm, view(tiling, points - mics.mean(axis=0), propagation(mics)), 3.0, 0)
        _, found, _ = features.statistics(problem, tiling.split(np.log(gamma).ravel()), 0.02)
        _, log_s, log_ratio = map(tiling.join, zip(*found, strict=True))
        return log_s, log_s + log_ratio

    a = np.asarray(transfer(points, mics, 3 * 343.0)).T
    a = a / np.linalg.norm(a, axis=0)
    filtered = np.linalg.solve((a * gamma.ravel()) @ a.conj().T + 0.02 * np.eye(6), a)
    s, q = np.exp(statistics(points))
    np.testing.assert_allclose(s.ravel(), np.sum(a.conj() * filtered, 0).real, rtol=1e-4)
    np.testing.assert_allclose(
        q.ravel(),
        np.sum(filtered.conj() * (csm @ filtered), 0).real / np.trace(csm).real,
        rtol=1e-3,
    )


def _neighbours(carry, _, tile):
    return carry, (*tile.neighbours(), *tile.neighbours(clamp=True))


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (4, 4), (7, 3), (3, 19), (6, 8)])
@pytest.mark.parametrize("reach", [1, 2])
def test_neighbours_are_found_across_tiles_of_any_grid(shape, reach):
    tiling = Tiling(shape, 8)
    values = np.arange(1, np.prod(shape) + 1, dtype=np.float32)
    _, found = tiling.scan(_neighbours, None, None, halo=tiling.split(values), reach=reach)
    own = np.indices(shape)
    for n, shift in enumerate(np.ndindex(3, 3)):
        other = own + reach * (np.array(shift)[:, None, None] - 1)
        exists = (other >= 0) & (other < np.array(shape)[:, None, None])
        clamped = values.reshape(shape)[*np.where(exists, other, own)]
        np.testing.assert_array_equal(tiling.join(found[n]), clamped * exists.all(axis=0))
        np.testing.assert_array_equal(tiling.join(found[9 + n]), clamped)


def test_the_map_in_tiles_and_in_stages_is_that_of_the_trained_module():
    mics, grid = scenes.array("vogel16"), acjax.Grid((-0.5, 0.5), (-0.4, 0.4), 0.5, (47, 43))
    csm = scenes.simulate(3, 1, mics, 8, scenes.Conditions()).csm[0]

    def problem(points, size):
        array = propagation(mics)
        seen = view(
            Tiling(grid.shape, size), points - array.centroid, array, np.ones(16, np.float32)
        )
        return prepare(csm, seen, np.float32(8), np.float32(0))

    @jax.jit
    def whole(points):
        one_tile = problem(points, grid.size)
        belief = acjax.models.GeneralNetwork().apply(load_weights(WEIGHTS)[0], one_tile)
        return belief, one_tile.unit[0].reshape(grid.shape)

    belief, unit = whole(grid.points)
    stages = predict(problem(np.float32(grid.points), 832), (3, None))
    for (power, count), last in zip(stages, (2, 9), strict=True):
        for found, expected in zip((power / unit, count), np.exp(belief)[:, last], strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("helmholtz", [2, 4, 8])
def test_the_shipped_network_finds_more_true_and_fewer_false_sources(helmholtz):
    mics, grid = scenes.array("vogel64"), acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 0.5, (41, 41))
    given = scenes.simulate(7, 30, mics, helmholtz, scenes.Conditions())
    frequencies = np.full(30, 343.0 * helmholtz)
    found = [acjax.locate(csm, frequencies[0], mics, grid, method="network") for csm in given.csm]
    ours = score(given.truths, found, 0.05)
    for method in (acjax.clean_sc, acjax.damas):
        maps = np.asarray(method(given.csm, frequencies, mics, grid.points, iterations=100))
        peaks = [sources_from_map(each, grid, merge=True) for each in maps]
        scores = [
            score(
                given.truths, [p._replace(valid=p.power > p.power[0] * share) for p in peaks], 0.05
            )
            for share in np.logspace(-3, -0.5, 11)
        ]
        theirs = max(scores, key=lambda each: each.f1)  # with the best threshold in hindsight
        assert ours.found > theirs.found
        assert ours.false <= theirs.false


def test_the_shipped_weights_come_from_the_committed_settings():
    today = json.loads(get_config().to_json())
    assert with_later_settings(load_weights(WEIGHTS)[1]["config"], today) == today


def test_the_general_network_learns(tmp_path):
    config = get_config()
    config.update(
        steps=120,
        log_every=40,
        checkpoint_every=120,
        warmup_steps=5,
        batch_size=4,
        mic_counts=(14,),
    )
    config.network.steps = 3
    train(make_task(config), config, tmp_path, devices=jax.devices()[:1])
    first, _, last = read_metrics(tmp_path)
    assert last["loss"] < first["loss"] - 0.1


def test_weights_round_trip_and_bad_files_are_refused(tmp_path):
    file = tmp_path / "weights.npz"
    save_weights(file, {"params": {"layer": {"bias": np.arange(3.0)}}}, {"note": "ü"})
    variables, metadata = load_weights(file)
    assert variables["params"]["layer"]["bias"].tolist() == [0, 1, 2]
    assert metadata == {"format_version": 1, "note": "ü"}

    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(acjax.InputError, match="damaged"):
        load_weights(file)
    np.savez(file, metadata=np.array([{}], object))
    with pytest.raises(acjax.InputError, match="damaged"):
        load_weights(file)
    np.savez(file, metadata='{"format_version": 2}')
    with pytest.raises(acjax.InputError, match="newer acjax"):
        load_weights(file)
