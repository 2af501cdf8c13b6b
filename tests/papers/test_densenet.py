import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from acjax.models import DenseNet201
from acjax.models.densenet import TABLE_1
from tests.papers.plain_densenet import PlainDenseNet, plain_params

# An odd side, and blocks that need one scan and two.
SMALL = DenseNet201(outputs=9, blocks=(4, 2), growth=4, stem=(8, 7, 2))
PLAIN = PlainDenseNet(9, SMALL.blocks, SMALL.growth)
RANDOM = np.random.default_rng(0)
IMAGES, TARGET = RANDOM.normal(size=(8, 41, 41)).astype("f"), RANDOM.normal(size=(8, 9)).astype("f")


def shapes(model, images=IMAGES):
    return jax.eval_shape(partial(model.init, train=False), jax.random.key(0), images)


def random_like(tree):
    return jax.tree.map(lambda x: RANDOM.normal(0.1, 0.5, x.shape).astype("f"), tree)


def step(model, variables, images=IMAGES, target=TARGET):
    """The outputs in training, their gradient, and the outputs with the moved running averages."""

    def loss(params):
        given = variables | {"params": params}
        outputs, moved = model.apply(given, images, train=True, mutable="batch_stats")
        return jnp.mean((outputs - target) ** 2), (outputs, given | moved)

    gradient, (outputs, moved) = jax.grad(loss, has_aux=True)(variables["params"])
    return outputs, gradient, model.apply(moved, images, train=False)


def assert_close(found, expected, tolerance):
    def check(a, b):
        np.testing.assert_allclose(a, b, atol=tolerance * (abs(b).max() + 1e-2))

    jax.tree.map(check, *jax.device_get((found, expected)))


@pytest.fixture(scope="module")
def variables():
    blank = shapes(SMALL)
    fresh = jax.tree.map(
        lambda x: np.stack([np.zeros(x.shape[1:], "f"), np.ones(x.shape[1:], "f")]),
        blank["batch_stats"],
    )
    return {"params": random_like(blank["params"]), "batch_stats": fresh}


@pytest.fixture(scope="module")
def tuned(variables):
    return jax.device_get(jax.jit(partial(step, SMALL))(variables))


@pytest.mark.parametrize(
    ("model", "count"),
    # DenseNet-264 has 33,337,704 parameters with three input channels and 1,000 outputs.
    [(DenseNet201(), 18_518_881), (DenseNet201(blocks=TABLE_1), 33_337_704 - 6272 - 2689 * 775)],
)
def test_parameter_count(model, count):
    params = shapes(model, np.zeros((1, 64, 64, 1), "f"))["params"]
    assert sum(math.prod(x.shape) for x in jax.tree.leaves(params)) == count


@pytest.mark.parametrize("side", [41, 7])  # The second block then has maps of 5 × 5, or one pixel.
def test_tuned_model_equals_the_plain_one(variables, tuned, side):
    images = IMAGES[:, :side, :side]
    if images.shape != IMAGES.shape:
        tuned = jax.jit(partial(step, SMALL))(variables, images)
    fresh = {
        name: {"mean": np.zeros(norm["mean"].shape, "f"), "var": np.ones(norm["var"].shape, "f")}
        for name, norm in shapes(PLAIN)["batch_stats"].items()
    }
    same = {"params": plain_params(SMALL, variables["params"]), "batch_stats": fresh}
    outputs, gradient, inferred = tuned
    expected = jax.jit(partial(step, PLAIN))(same, images)
    # Both sum in float32, in different orders.
    assert_close((outputs, plain_params(SMALL, gradient), inferred), expected, 1e-3)


def test_folded_weights_and_a_batch_in_parts_give_the_same_outputs(variables, monkeypatch):
    statistics = jax.tree.map(lambda x: abs(x) + 0.5, random_like(variables["batch_stats"]))
    variables = variables | {"batch_stats": statistics}
    expected = jax.jit(SMALL.apply)(variables, IMAGES)
    monkeypatch.setattr("acjax.models.densenet._PIXELS_AT_ONCE", 3 * 21**2)
    assert_close(jax.jit(SMALL.apply)(SMALL.fold(variables), IMAGES), expected, 1e-5)


def test_batch_norm_spans_devices(variables, tuned):
    half = partial(step, SMALL.clone(axis_name="device"), variables)
    halves = IMAGES.reshape(2, 4, 41, 41), TARGET.reshape(2, 4, 9)
    outputs, gradient, inferred = jax.device_get(
        jax.jit(jax.vmap(half, axis_name="device"))(*halves)
    )
    mean = jax.tree.map(lambda x: x.mean(axis=0), gradient)
    assert_close((outputs.reshape(8, 9), mean, inferred.reshape(8, 9)), tuned, 1e-3)


def test_bfloat16_products_stay_near_float32(variables, tuned):
    outputs, gradient, _ = jax.jit(partial(step, SMALL.clone(dtype=jnp.bfloat16)))(variables)
    assert_close(outputs, tuned[0], 0.02)  # bfloat16 keeps 8 bits
    found, exact = (np.concatenate([np.ravel(x) for x in g.values()]) for g in (gradient, tuned[1]))
    assert np.corrcoef(found, exact)[0, 1] > 0.99
