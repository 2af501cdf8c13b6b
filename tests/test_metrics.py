import numpy as np
import pytest

from acjax import Sources, geometry
from acjax.metrics import cramer_rao, match, score


def on_x(*x):
    return np.pad(np.array(x, float)[:, None], ((0, 0), (0, 2)))


def test_matching_makes_the_most_pairs_and_not_the_nearest_one():
    pairs = match(on_x(0, 1), on_x(0.9, 1.8), radius=0.95)
    assert (pairs.true.tolist(), pairs.found.tolist()) == ([0, 1], [0, 1])


def test_score_counts_misses_and_false_sources():
    truth = Sources(on_x(0, 1, 2), np.ones(3), np.array([True, True, False]))
    found = Sources(
        on_x(0.01, 5, 6, 1), np.array([2.0, 1, 1, 1]), np.array([True, True, True, False])
    )
    result = score([truth], [found], 0.05)
    assert result[:3] == (1, 1, 2)
    assert (result.f1, *result[3:]) == pytest.approx((0.4, 0.01, 10 * np.log10(2)))


def test_bound_for_a_distant_source_is_the_textbook_bound_on_its_direction():
    mics, distance, snr, snapshots = np.asarray(geometry.rectangle(), float), 200.0, 0.5, 100
    std, level_std = cramer_rao(
        [[0, 0, distance]], [1.0], 4000.0, mics, noise_power=1 / snr, snapshots=snapshots
    )
    slopes = np.sum((2 * np.pi * 4000 / 343 * mics[:, 0]) ** 2)
    angle = np.sqrt((1 + 1 / (16 * snr)) / (2 * snapshots * snr * slopes))
    np.testing.assert_allclose(std, [[distance * angle, distance * angle, 0]], rtol=1e-3)
    # The unknown noise power adds 1 / (M − 1) of its own variance.
    relative = np.sqrt(((1 + 1 / (16 * snr)) ** 2 + 1 / (15 * (16 * snr) ** 2)) / snapshots)
    assert level_std[0] == pytest.approx(10 / np.log(10) * relative, rel=1e-3)
