"""Pairing found sources with true ones."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int


class Match(NamedTuple):
    """Indices of the true and the found source of each pair, and their distance in m."""

    true: Int[np.ndarray, " pair"]
    found: Int[np.ndarray, " pair"]
    distance: Float[np.ndarray, " pair"]


def best_pairs(
    cost: Float[np.ndarray, "row column"], allowed: Bool[np.ndarray, "row column"]
) -> tuple[Int[np.ndarray, " pair"], Int[np.ndarray, " pair"]]:
    """Rows and columns of as many `allowed` one-to-one pairs as there can be, at the least cost."""
    from scipy.optimize import linear_sum_assignment  # slow to load, and not every job needs it

    rows, columns = linear_sum_assignment(np.where(allowed, cost, 1 + cost[allowed].sum()))
    return rows[allowed[rows, columns]], columns[allowed[rows, columns]]


def match(
    true: Float[np.ndarray, "true 3"], found: Float[np.ndarray, "found 3"], radius: float = np.inf
) -> Match:
    """As many one-to-one pairs within `radius` as there can be, with the least total distance."""
    distance = np.linalg.norm(np.asarray(true)[:, None] - np.asarray(found), axis=-1)
    rows, columns = best_pairs(distance, distance <= radius)
    return Match(rows, columns, distance[rows, columns])
