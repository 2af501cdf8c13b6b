"""Pairing found sources with true ones."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment


class Match(NamedTuple):
    """Indices of the true and the found source of each pair, and their distance in m."""

    true: Int[np.ndarray, " pair"]
    found: Int[np.ndarray, " pair"]
    distance: Float[np.ndarray, " pair"]


def match(
    true: Float[np.ndarray, "true 3"], found: Float[np.ndarray, "found 3"], radius: float = np.inf
) -> Match:
    """As many one-to-one pairs within `radius` as there can be, with the least total distance."""
    distance = np.linalg.norm(np.asarray(true)[:, None] - np.asarray(found), axis=-1)
    near = distance <= radius
    rows, columns = linear_sum_assignment(np.where(near, distance, 1 + distance[near].sum()))
    rows, columns = rows[near[rows, columns]], columns[near[rows, columns]]
    return Match(rows, columns, distance[rows, columns])
