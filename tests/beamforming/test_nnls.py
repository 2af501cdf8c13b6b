import numpy as np
import pytest
import scipy.optimize

import acjax
from benchmarks.scenes import measured_csm, monopoles, sunflower

MICS = sunflower(64)
POINTS = acjax.Grid((-7 / 15, 7 / 15), (-7 / 15, 7 / 15), 1.2, (15, 15)).points


@pytest.mark.parametrize(
    ("frequency", "coherent"), [(200.0, True), (8000.0, True), (400.0, False), (8000.0, False)]
)
def test_six_sources_are_exact_even_well_within_a_beam_width(frequency, coherent):
    """At 400 Hz the Rayleigh limit is 1.3 m, and neighbouring points are 7 cm apart."""
    rng, frequencies = np.random.default_rng(0), np.full(4, frequency)
    truth = np.array([rng.permutation(225) < 6 for _ in frequencies]) * rng.uniform(0.5, 1, 225)
    a = monopoles(POINTS, MICS, frequencies)
    p = a @ np.sqrt(truth)[..., None] if coherent else a * np.sqrt(truth)[:, None]

    found = acjax.nnls(p @ p.conj().mT, frequencies, MICS, POINTS, coherent=coherent)

    np.testing.assert_allclose(found, truth, atol=1e-3)


@pytest.mark.parametrize("remove_diagonal", [True, False])
def test_a_noisy_csm_gets_the_optimum_of_the_whole_problem(remove_diagonal):
    frequencies = np.array([2000.0])
    csm, a = measured_csm(MICS, frequencies), monopoles(POINTS, MICS, frequencies)[0]
    used = np.eye(64) * remove_diagonal == 0
    model, target = (a[:, None] * a.conj())[used], csm[0][used]
    real = [np.concatenate([x.real, x.imag]) for x in (model, target)]

    found = acjax.nnls(csm, frequencies, MICS, POINTS, remove_diagonal=remove_diagonal)

    np.testing.assert_allclose(found[0], scipy.optimize.nnls(*real)[0], atol=1e-6)
