"""The fit's hand-written gradient and Fisher information, against automatic differentiation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import acjax
from acjax.gridless.region import search_region
from acjax.inference.bins import band_bins
from acjax.inference.fit import Fit
from acjax.inference.information import information
from acjax.inference.source import Source
from acjax.physics.propagation import propagation
from benchmarks.unknown_scenes import array

MICS = array("vogel16")
INVERSE_WAVELENGTH = 6.0
PATTERN = np.array([0.2, 1.0, -0.4, 0.1, 0.3])
POINT, LINE = np.array([[0.1, -0.2, 0.9]]), np.array([[-0.3, 0.1, 1.0], [0.2, 0.3, 1.1]])
SOURCES = {
    "point": Source(POINT),
    "dipole": Source(POINT, PATTERN),
    "patch": Source(POINT, blur=1e-3),
    "line": Source(LINE),
    "line of dipoles": Source(LINE, PATTERN),
}


def plain_csm(field, step):
    """A source's CSM after a step of its parameters, written out as docs/model.md has it."""
    source, count = field.source, field.source.ends.size
    ends = source.ends + jnp.einsum("ea,eax->ex", step[:count].reshape(-1, 3), field.axes.steps)
    offset = MICS - (field.shares @ ends)[:, None]
    distance = jnp.linalg.norm(offset, axis=-1)
    wave = jnp.linalg.norm(ends.mean(axis=0)) / distance
    wave = wave * jnp.exp(-2j * np.pi * INVERSE_WAVELENGTH * distance)
    if source.pattern is not None:
        beyond = (distance - distance.mean(axis=1, keepdims=True)) / field.region.array.radius
        terms = jnp.dstack([distance**0, offset / distance[..., None], beyond])
        size = jax.lax.stop_gradient(field.weights @ jnp.mean((terms @ source.pattern) ** 2, 1))
        wave *= terms @ (source.pattern / size**0.5 + step[count:] @ field.pattern_steps)
    csm = (wave.T * field.weights) @ wave.conj()
    if source.blur:
        across = jax.lax.stop_gradient(offset[0] / distance[0, :, None] * jnp.linalg.norm(ends))
        gaps = jnp.sum((across[:, None] - across) ** 2, axis=-1)
        blur = source.blur * (1 + step[-1])
        csm *= jnp.exp(-blur * (2 * np.pi * INVERSE_WAVELENGTH) ** 2 * gaps / 2)
    return csm


@pytest.mark.parametrize("kind", SOURCES)
def test_gradient_and_information_agree_with_autodiff(kind):
    heard = np.random.default_rng(0).normal(size=(16, 40, 2)) @ [1, 1j]
    bins = band_bins((heard @ heard.conj().T)[None], np.array([INVERSE_WAVELENGTH]), np.ones(1))
    space = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, (5, 5))
    region = search_region(propagation(MICS), space, INVERSE_WAVELENGTH)
    fit = Fit.of_noise(bins, region).added([SOURCES[kind]], np.array([[0.7]]))
    (field,), ours = fit.fields, information(fit, geometry=True)

    def model(x):
        return x[0] * np.eye(16) + x[1] * fit.diffuse[0] + x[2] * plain_csm(field, x[3:])

    at = np.concatenate([fit.power[0], np.zeros(field.parameter_count)])
    csm, slopes = map(np.asarray, jax.jit(lambda x: (model(x), jax.jacfwd(model)(x)))(at))
    whitened = np.linalg.solve(csm, np.moveaxis(slopes, -1, 0))
    gradient = np.einsum("ij,pji->p", np.eye(16) - np.linalg.solve(csm, bins.csm[0]), whitened).real
    fisher = np.einsum("pij,qji->pq", whitened, whitened).real
    # In units of each parameter's own deviation, float32 leaves errors of about 1e-4.
    scale = np.sqrt(np.diag(fisher))
    np.testing.assert_allclose(ours.gradient[0] / scale, gradient / scale, atol=2e-3)
    np.testing.assert_allclose(
        *(x / np.outer(scale, scale) for x in (ours.fisher[0], fisher)), atol=2e-3
    )
