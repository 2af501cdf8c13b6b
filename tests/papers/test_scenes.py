import jax
import numpy as np
import pytest

from acjax.papers import castellini_scenes as castellini
from acjax.papers import xu_scenes as xu
from acjax.papers.monopoles import Sound
from acjax.results import Sources

KEY = jax.random.key(0)


def equation_2(position, strength, setup):
    r = np.linalg.norm(position[..., None, :] - setup.mics, axis=-1)
    each = np.exp(-2j * np.pi * setup.frequency * r / 343) / (4 * np.pi * r)
    return np.sum(strength[..., None] * each, axis=-2)


def test_xu_scenes_follow_equations_2_to_4():
    setup = xu.paper_setup(20_000)
    batch = xu.examples(KEY, 300, setup, xu.Placement(count=(1, 25)))
    p = equation_2(setup.grid.points, batch.strength[:8], setup)
    expected = p[:, :, None] * p[:, None].conj()
    # Float32 leaves some 1e-4 rad of a phase of 500 rad.
    np.testing.assert_allclose(batch.csm[:8], expected, atol=3e-4 * abs(expected).max())
    assert set(batch.strength.ravel()) == {0, 1}
    assert set(batch.strength.sum(axis=1)) == set(range(1, 26))


def test_xu_geometry_and_scores():
    setup = xu.paper_setup(800)
    assert setup.grid.spacing == pytest.approx((1 / 15, 1 / 15))
    assert xu.resolution_ratio(setup) == pytest.approx(800 * 1.03 / (15 * 1.22 * 1.2 * 343))
    truth = np.zeros((1, 225))
    truth[0, 10:70:10] = 1
    assert xu.mae(0 * truth, truth) == pytest.approx(6 / 225)
    assert xu.mae(np.roll(truth, 1), truth) == pytest.approx(12 / 225)
    r = np.linalg.norm(setup.grid.points - setup.mics.mean(axis=0), axis=1)
    power = (truth / (4 * np.pi * r)) ** 2
    np.testing.assert_allclose(xu.strength_map(power.reshape(15, 15), setup), truth, atol=1e-6)


@pytest.mark.parametrize("coherent", [True, False])
def test_castellini_scenes_have_their_levels_and_noise(coherent):
    setup = castellini.paper_setup()
    sound = Sound(coherent, snr_db=10.0, multiplicative_share=0.5)
    csm, truth = castellini.examples(KEY, 400, setup, sound)
    # The smaller and the larger of two uniform numbers average a third and two thirds.
    np.testing.assert_allclose(truth.level_db.mean(axis=0), [0, -20 / 3, -40 / 3], atol=0.7)
    assert abs(truth.position[..., :2]).max() == pytest.approx(0.5, abs=0.005)
    if coherent:
        clean = abs(equation_2(truth.position, truth.strength, setup)) ** 2
    else:
        each = equation_2(truth.position[:, :, None], truth.strength[:, :, None], setup)
        clean = np.sum(abs(each) ** 2, axis=1)
    heard = np.trace(csm, axis1=1, axis2=2).real / clean.sum(axis=1)
    assert heard.mean() == pytest.approx(1.1, abs=0.01)


def test_swapped_ranks_spoil_the_papers_statistic_but_not_the_matched_one():
    position = np.tile([[0.0, 0, 1], [0.4, 0, 1], [0, 0.3, 1]], (4, 1, 1))
    truth = castellini.Ranked(position, np.tile([0.0, -1, -9], (4, 1)))
    swapped = position.copy()
    swapped[0] = position[0, [1, 0, 2]]
    table = castellini.statistics(truth._replace(position=swapped), truth)
    np.testing.assert_allclose(table.mean, [0.1, 0, -0.1, 0, 0, 0, 0, 0], atol=1e-12)
    assert table.std[0] == pytest.approx(0.4 * np.sqrt(3) / 4)
    assert not table.matched_median[[0, 1, 2, 3, 5, 6]].any()


def test_results_are_ranked_by_strength_not_by_power_at_the_array():
    setup = castellini.paper_setup()
    position = np.array([[[0.0, 0, 1], [0.5, 0.5, 1], [0, 0.1, 1]]])
    found = castellini.ranked(Sources(position, np.array([[1, 0.9, 0.1]]), np.ones((1, 3))), setup)
    np.testing.assert_array_equal(found.position[0, 0], [0.5, 0.5, 1])
    assert found.level_db[0, 1] == pytest.approx(-10 * np.log10(0.9 * 1.5), abs=0.05)
