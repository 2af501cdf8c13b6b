import json

import jax
import numpy as np
import pytest

import acjax
from acjax.gridless.peaks import sources_from_map
from acjax.metrics import score
from acjax.models import features
from acjax.models.shipped import WEIGHTS
from acjax.models.weights import load_weights, save_weights
from acjax.physics.propagation import paths, transfer
from acjax.training import train
from acjax.training.loop import read_metrics
from benchmarks import unknown_scenes as scenes
from experiments.general_network.__main__ import get_config, make_task


def test_statistics_are_those_of_sparse_bayesian_learning():
    rng = np.random.default_rng(0)
    mics, points = rng.normal(size=(6, 3)) / 5, acjax.Grid((-1, 1), (-1, 1), 2, (4, 3)).points
    snapshots = rng.normal(size=(6, 9)) + 1j * rng.normal(size=(6, 9))
    csm, gamma = snapshots @ snapshots.conj().T, rng.random((4, 3)) / 10

    @jax.jit
    def statistics():
        return features.statistics(
            features.prepare(csm, paths(points, mics), (4, 3), 3.0, 0), gamma, 0.02
        )

    a = np.asarray(transfer(points, mics, 3 * 343.0)).T
    a = a / np.linalg.norm(a, axis=0)
    filtered = np.linalg.solve((a * gamma.ravel()) @ a.conj().T + 0.02 * np.eye(6), a)
    s, q, _ = statistics()
    np.testing.assert_allclose(s.ravel(), np.sum(a.conj() * filtered, 0).real, rtol=1e-4)
    np.testing.assert_allclose(
        q.ravel(),
        np.sum(filtered.conj() * (csm @ filtered), 0).real / np.trace(csm).real,
        rtol=1e-3,
    )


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
    assert load_weights(WEIGHTS)[1]["config"] == json.loads(get_config().to_json())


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
