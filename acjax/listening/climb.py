"""The summit of a score near a point."""

import itertools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

Points = Float[np.ndarray, "point 3"]

# The point itself comes first, so that it wins a tie.
_MOVES = np.array(list(itertools.product((0, -1, 1), repeat=3)))
_HALVINGS, _MOST_STEPS = 6, 40
# Range changes a field far less than direction does, so steps along the ray are longer.
_ALONG_THE_RAY = 3


def climb(
    score: Callable[[Points], np.ndarray],
    start: Float[np.ndarray, "3"],
    step: float,
    centroid: Float[np.ndarray, "3"],
    allowed: Callable[[Points], Points] = lambda points: points,
) -> tuple[Float[np.ndarray, "3"], float]:
    """A pattern search from `start` in first steps of `step` m; returns the point and its score.

    `allowed` moves points to the nearest at which a source may be.
    """
    point, least = start, step / 2**_HALVINGS
    for _ in range(_MOST_STEPS):
        frame = np.linalg.svd((point - centroid)[None])[2] * [[_ALONG_THE_RAY], [1], [1]]
        points = allowed(point + step * _MOVES @ frame)
        scores = score(points)
        point, best = points[scores.argmax()], float(scores.max())
        # A gain this small is rounding, or a ridge that leads nowhere.
        if best <= scores[0] * (1 + 1e-5) and (step := step / 2) < least:
            break
    return point, best
