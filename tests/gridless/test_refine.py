"""`acjax.refine`, and the fit's hand-written derivatives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import acjax
from acjax.gridless import fit
from acjax.locating.arguments import Search
from acjax.locating.band import Bins, band_fitter
from acjax.physics.propagation import propagation
from tests.gridless.test_locate import GRID, POWERS, THREE, measure
from tests.spaces.scenes import SPIRAL

MICS, FREQUENCY = SPIRAL * 2, 2000.0
START = THREE + np.array([0.02, -0.015, 0])


def csm(**options):
    return measure(THREE, POWERS, FREQUENCY, mics=MICS, noise=1e-4, **options)


def test_a_batch_under_jit_and_vmap_at_any_coherence():
    batch = np.array([csm(), csm(signals=[0, 0, 0]), csm(snapshots=1), 0 * csm()])
    refine = partial(acjax.refine, frequency=FREQUENCY, mics=MICS, positions=1.05 * START)
    found = jax.jit(jax.vmap(refine))(batch)
    np.testing.assert_allclose(found.position[:3], [THREE] * 3, atol=3e-3)
    np.testing.assert_allclose(found.power[:3], [POWERS] * 3, rtol=0.05)
    assert (found.explained[:3] > 0.99).all()
    assert not found.valid[3].any() and np.isfinite(found.position).all()


def test_derivatives_of_the_optimum_agree_with_finite_differences():
    def summary(mics, matrix):
        found = acjax.refine(matrix, FREQUENCY, mics, START, normal=(0, 0, 1))
        return jnp.sum(found.position * THREE) + jnp.log(found.power).sum() / 100, found.position

    direction, other = np.random.default_rng(0).normal(size=MICS.shape), csm(signals=[0, 0, 0])
    with jax.enable_x64(True):
        along = jax.jit(
            jax.value_and_grad(
                lambda t: summary(MICS + 1e-2 * t * direction, csm() + t * other), has_aux=True
            )
        )
        ((_, position), slope), ((ahead, _), _), ((behind, _), _) = map(along, (0.0, 1e-3, -1e-3))
        assert float(slope) == pytest.approx(float(ahead - behind) / 2e-3, rel=1e-3)
        np.testing.assert_array_equal(position[:, 2], 0.5)


def test_the_fits_gradient_is_that_of_its_cost():
    with jax.enable_x64(True):
        bins = Bins(csm()[None], np.array([FREQUENCY]), np.ones(1))
        band = band_fitter(Search(propagation(MICS), GRID), bins).band(12)
        frame = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3, 3))).Q
        prior = fit.Prior(np.ones(3, bool), frame, np.zeros((3, 2)), np.ones(3), 1e-4)
        parameters = np.vecdot(frame, START[:, None])
        evaluate = partial(fit.evaluate, band=band, prior=prior)
        slope, found = jax.jit(jax.jacfwd(lambda p: ((e := evaluate(p)).cost, e), has_aux=True))(
            parameters
        )
        # The ridge's own slope, which the fit leaves out, is a ten-thousandth of the rest.
        np.testing.assert_allclose(found.gradient, slope.ravel(), atol=1e-3 * abs(slope).max())


def test_too_many_sources_or_matrices_are_refused():
    with pytest.raises(acjax.InputError, match="limit is 15"):
        acjax.refine(csm(), FREQUENCY, MICS, np.ones((16, 3)))
    with pytest.raises(acjax.InputError, match="one CSM"):
        acjax.refine(csm()[None], FREQUENCY, MICS, START)
