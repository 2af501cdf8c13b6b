from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from acjax import InputError
from acjax.models.mlp_ensemble import (
    INITIAL_WEIGHTS,
    NETWORKS,
    MLPEnsemble,
    pack_csm,
    pack_pressure,
)
from acjax.papers import castellini_task, components
from acjax.papers.castellini_scenes import Ranked, draw, paper_setup
from acjax.papers.fixed_model import train_model
from acjax.papers.monopoles import Sound, measure
from acjax.training import override
from acjax.training.loop import read_metrics

RANDOM = np.random.default_rng(0)
PRESSURE = (RANDOM.normal(size=(8, 6, 2)) @ [1, 1j]).astype(np.complex64)
CSM = PRESSURE[:, :, None] * PRESSURE[:, None].conj()


def test_the_input_is_the_papers_packed_and_standardised_matrix():
    expected = np.zeros((8, 6, 6))
    for i, j in zip(*np.triu_indices(6, 1), strict=True):
        expected[:, i, j], expected[:, j, i] = CSM[:, i, j].real, CSM[:, i, j].imag
    expected = expected.reshape(8, -1).T
    expected = (expected - expected.mean(axis=0)) / expected.std(axis=0)
    np.testing.assert_allclose(jax.jit(pack_csm)(CSM), expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(pack_pressure)(1e-2 * PRESSURE), expected, atol=1e-5)


def test_the_ensemble_is_five_separate_networks_of_six_hidden_layers():
    ensemble = MLPEnsemble(first_widths=(3, 4, 5, 6, 7), widths=(8,) * 5)
    features = jax.jit(pack_csm)(CSM)
    blank = jax.eval_shape(ensemble.init, jax.random.key(0), features)["params"]
    params = jax.tree.map(lambda x: RANDOM.normal(0.1, 0.4, x.shape).astype("f"), blank)

    def tuned(params):
        return ensemble.predict({"params": params}, CSM)

    def separate(params):
        ends, outputs = np.cumsum(ensemble.first_widths), {}
        for name, own in zip(NETWORKS, map(slice, [0, *ends], ends), strict=False):
            x = params["first_kernel"][own] @ features + params["first_bias"][own]
            for layer in (2, 3, 4, 5, 6, "output"):
                x = params[f"{name}_{layer}_kernel"] @ jnp.maximum(x, 0)
                x += params[f"{name}_{layer}_bias"]
            outputs[name] = x.T
        return outputs

    def with_gradient(network):
        outputs, back = jax.vjp(network, params)
        return outputs, back(outputs)

    found, expected = jax.device_get(
        jax.jit(lambda: (with_gradient(tuned), with_gradient(separate)))()
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4 * abs(b).max()), found, expected
    )


def test_each_epoch_visits_every_training_scene_once_in_new_batches():
    def batch(step):
        number = jax.vmap(castellini_task.scene_number, (None, None, 0, None))
        return number(jax.random.key(0), step, jnp.arange(20), 8)

    first, second = np.asarray(jax.jit(jax.vmap(batch))(np.arange(16))).reshape(2, 8, 20)
    assert sorted(first.ravel()) == sorted(second.ravel()) == list(range(160))
    assert not set(map(frozenset, first)) & set(map(frozenset, second))


def test_the_paper_preset_is_the_papers_protocol():
    config = castellini_task.preset("paper")
    assert (config.scenes, config.batch_size, config.epochs) == (1_000_000, 5000, 50)
    assert castellini_task.steps_per_epoch(config) == 160
    assert (config.learning_rate, config.weight_decay, config.cosine_decay) == (1e-3, 0, False)


def test_targets_decode_to_the_sources_in_any_region():
    config = override(castellini_task.preset("smoke"), ["x=(1, 3)", "y=(-1, 0)", "z=2"])
    config.target_scale = 4.0
    truth = Ranked(np.array([[[1, -1, 2], [3, 0, 2], [2.5, -0.2, 2]]]), np.array([[0.0, -3, -20]]))
    targets = castellini_task.encode(truth, config)
    assert max(abs(each).max() for each in targets.values()) == 4 * 0.5
    for found, expected in zip(castellini_task.decode(targets, config), truth, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_input_of_several_snapshots_is_that_of_their_summed_csms():
    several = PRESSURE.reshape(2, 4, 6)
    expected = pack_csm(CSM.reshape(2, 4, 6, 6).sum(axis=1))
    np.testing.assert_allclose(jax.jit(pack_pressure)(several), expected, atol=1e-5)


def test_a_unit_keeps_the_scale_that_standardising_takes_away():
    for pack, heard, louder in ((pack_csm, CSM, 9), (pack_pressure, PRESSURE, 3)):
        packed = np.asarray(jax.jit(partial(pack, unit=2.0))(louder * heard))
        size = np.stack([np.triu(each.real, 1) + np.triu(each.imag, 1).T for each in CSM])
        np.testing.assert_allclose(packed.std(axis=0), 9 / 2 * size.std(axis=(1, 2)), rtol=1e-4)


def test_mirrored_layers_start_as_one_linear_map_that_keeps_lengths():
    _, second, later, _ = INITIAL_WEIGHTS["mirrored"]
    key, x = jax.random.key(0), RANDOM.normal(size=(4, 9))
    one, two = jax.device_get(jax.jit(lambda: (second(key, (8, 4)), later(key, (8, 8))))())
    up, down = np.split(np.maximum(two @ np.maximum(one @ x, 0), 0), 2)
    np.testing.assert_allclose((up - down).T @ (up - down), x.T @ x, atol=1e-4)


def small_config(*settings):
    config = castellini_task.preset("paper")
    config.update(mics=config.mics[:4], scenes=160, batch_size=16, epochs=2, components=0)
    config.update(first_widths=(3, 4, 5, 6, 7), widths=((4,), (5, 3), (6,), (4,), (4,)))
    return override(config, settings)


def test_training_on_components_that_hold_the_whole_input_is_training_on_the_input(tmp_path):
    # Four microphones give twelve entries, and the zero diagonal moves with their mean.
    whole, projected = (
        train_model(small_config(f"components={count}"), tmp_path / str(count)).variables["params"]
        for count in (0, 13)
    )
    # The finished network keeps only the part of its first weights that lies in the basis.
    basis = castellini_task.basis_of(small_config("components=13"))
    whole["first_kernel"] = np.asarray(whole["first_kernel"]) @ basis @ basis.T
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), whole, projected)
    assert whole["position2_3_kernel"].shape == (3, 5)
    for one, other in zip(read_metrics(tmp_path / "0"), read_metrics(tmp_path / "13"), strict=True):
        assert one["validation_level2"] == pytest.approx(other["validation_level2"], rel=1e-3)


def test_the_leading_components_drop_the_least_energy():
    rows = (RANDOM.normal(size=(2000, 4)) * [1, 3, 0.5, 2]).astype(np.float32)

    def inputs(numbers):
        return rows[numbers].T, {}

    basis = components.leading(inputs, 2, len(rows))
    dropped = (rows - rows @ basis @ basis.T).var(axis=0).sum()
    # The best two drop 1.25 of 14.25; from sixteen scenes they are found nearly, and no other pair
    # of axes drops under 4.25.
    assert 1.1 < dropped < 2.5


# A gap of three uniform levels has a quarter of their range. The second of three uniform numbers is
# on average 2/3 of the largest, and a little more if they start above zero.
@pytest.mark.parametrize(
    ("strengths", "quantity", "mean"),
    [
        ("two-levels", lambda level: level, -20 / 3),
        ("three-levels", lambda level: level, -5),
        ("amplitudes", lambda level: 10 ** (level / 20), 0.712),
        ("powers", lambda level: 10 ** (level / 10), 0.671),
    ],
)
def test_each_way_to_draw_strengths_has_its_distribution(strengths, quantity, mean):
    one = partial(draw, setup=paper_setup(), strengths=strengths)
    level = np.asarray(jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(0), 20_000)).level_db)
    assert (level[:, 0] == 0).all() and (np.diff(level) <= 0).all() and level.min() >= -20
    assert quantity(level[:, 1]).mean() == pytest.approx(mean, rel=0.015)


def test_a_modulus_decodes_to_its_level_and_a_negative_one_to_the_weakest():
    config = small_config("modulus=True", "target_scale=1")
    targets = castellini_task.encode(Ranked(np.zeros((1, 3, 3)), np.array([[0, -6.0, -9]])), config)
    assert targets["level2"].item() == pytest.approx(0.5012, abs=1e-4)
    found = castellini_task.decode(targets | {"level3": np.array([[-0.2]])}, config)
    np.testing.assert_allclose(found.level_db, [[0, -6, -20]], atol=1e-4)


def test_a_model_that_was_told_the_strongest_strength_refuses_a_measurement():
    find = castellini_task.finder(small_config("known_strength=True"), {})
    with pytest.raises(InputError, match="trained with known_strength"):
        find(CSM[:, :4, :4])


def test_orthogonal_sources_add_their_csms_and_have_their_snr():
    setup, keys = paper_setup(), jax.random.split(jax.random.key(0), 200)
    setup = setup._replace(mics=setup.mics[:8])
    position, strength = jnp.array([[0.1, 0, 1], [-0.3, 0.2, 1]]), jnp.array([1, 0.5])

    def mean_csm(snr_db):
        sound = Sound(False, snr_db, multiplicative_share=0.5, orthogonal=True)
        one = partial(measure, position=position, strength=strength, setup=setup, sound=sound)
        return np.asarray(jax.jit(jax.vmap(one))(keys)).mean(axis=0)

    r = np.linalg.norm(np.asarray(position)[:, None] - setup.mics, axis=-1)
    heard = np.asarray(strength)[:, None] * np.exp(-2j * np.pi * 4000 / 343 * r) / (4 * np.pi * r)
    expected = heard.T @ heard.conj()
    np.testing.assert_allclose(mean_csm(None), expected, atol=1e-3 * abs(expected).max())
    assert np.trace(mean_csm(0.0)).real == pytest.approx(2 * np.trace(expected).real, rel=0.06)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("components=17", "components takes a number from 0 to 16"),
        ("strengths=equal", "strengths is one of two-levels"),
        ("initial_weights=he", "initial_weights is one of glorot, mirrored"),
        ("target_scale=0", "target_scale takes a number from 0.001"),
        ("widths=((4,), (4,))", "one each for position1"),
        ("widths=((4,), 4, 4, 4, 4)", "widths takes whole numbers"),
        ("optimizer=sgd", "optimizer is one of adam, muon"),
        ("start_from=nowhere", "nowhere holds no model.npz"),
    ],
)
def test_a_bad_setting_is_refused_and_leaves_nothing(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        train_model(small_config(setting), tmp_path / "new")
    assert not (tmp_path / "new").exists()
