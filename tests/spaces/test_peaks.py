import numpy as np

from acjax import Grid
from acjax.spaces.peaks import sources_from_map

GRID = Grid((0, 1), (0, 2), 3, (11, 21))


def test_neighbouring_cells_merge_at_their_centroid():
    power = np.zeros(GRID.shape)
    power[2, 3], power[3, 3], power[8, 10:12] = 3, 1, 1
    found = sources_from_map(power, GRID, merge=True)
    np.testing.assert_allclose(found.position, [[0.225, 0.3, 3], [0.8, 1.05, 3]])
    np.testing.assert_allclose(found.power, [4, 2])


def test_a_gaussian_lobe_is_read_exactly_between_grid_points():
    power = 5 * np.exp(-np.sum((GRID.points - [0.43, 1.27, 3]) ** 2, axis=1) / 0.05)
    found = sources_from_map(power, GRID, merge=False)
    np.testing.assert_allclose(found.position, [[0.43, 1.27, 3]])
    np.testing.assert_allclose(found.power, [5])


def test_an_empty_map_has_no_sources():
    for merge in (True, False):
        assert sources_from_map(np.zeros(GRID.size), GRID, merge=merge).position.shape == (0, 3)
