import numpy as np
import pytest
import scipy.optimize

import acjax
from acjax.beamforming.pivoting import pivoted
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
@pytest.mark.parametrize("most_pivoted", [0, 10**6])
def test_a_noisy_csm_gets_the_optimum_of_the_whole_problem(
    remove_diagonal, most_pivoted, monkeypatch
):
    monkeypatch.setattr("acjax.beamforming.nnls._MOST_PIVOTED", most_pivoted)
    frequencies = np.array([2000.0])
    csm, a = measured_csm(MICS, frequencies), monopoles(POINTS, MICS, frequencies)[0]
    used = np.eye(64) * remove_diagonal == 0
    model, target = (a[:, None] * a.conj())[used], csm[0][used]
    real = [np.concatenate([x.real, x.imag]) for x in (model, target)]

    found = acjax.nnls(csm, frequencies, MICS, POINTS, remove_diagonal=remove_diagonal)

    np.testing.assert_allclose(found[0], scipy.optimize.nnls(*real)[0], atol=1e-6)


@pytest.mark.parametrize(("mic_count", "point_count"), [(2, 1), (3, 40), (7, 500), (16, 225)])
@pytest.mark.parametrize("remove_diagonal", [True, False])
def test_the_compiled_start_is_already_the_optimum(mic_count, point_count, remove_diagonal):
    """Also with more points than equations, with a point twice, and in silence."""
    mics, frequencies = sunflower(mic_count), np.array([50.0, 1600.0, 4000.0, 1000.0])
    points = np.random.default_rng(0).uniform([-0.5, -0.5, 1], [0.5, 0.5, 1], (point_count, 3))
    points[-1] = points[0]
    csms, used = measured_csm(mics, frequencies), np.eye(mic_count) * remove_diagonal == 0
    csms[-1] = 0
    for csm, a in zip(csms, monopoles(points, mics, frequencies), strict=True):
        a = a / np.linalg.norm(a, axis=0)
        model, target = (np.r_[x.real, x.imag] for x in ((a[:, None] * a.conj())[used], csm[used]))
        slots = min(int(used.sum()), point_count)

        chosen, power = pivoted(a.T, target @ model, slots, remove_diagonal)

        least = scipy.optimize.nnls(model, target, maxiter=10**5)[1]
        assert (power > 0).all()
        assert np.linalg.norm(model[:, chosen] @ power - target) == pytest.approx(least, abs=1e-4)
