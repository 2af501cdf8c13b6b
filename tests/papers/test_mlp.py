import jax
import jax.numpy as jnp
import numpy as np

from acjax.models.mlp_ensemble import NETWORKS, MLPEnsemble, pack_csm, pack_pressure
from acjax.papers import castellini_task
from acjax.papers.castellini_scenes import Ranked
from acjax.training import override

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
    truth = Ranked(np.array([[[1, -1, 2], [3, 0, 2], [2.5, -0.2, 2]]]), np.array([[0.0, -3, -20]]))
    targets = castellini_task.encode(truth, config)
    assert max(abs(each).max() for each in targets.values()) == 0.5
    for found, expected in zip(castellini_task.decode(targets, config), truth, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
