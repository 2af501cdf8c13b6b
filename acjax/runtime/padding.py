"""Arrays of a few fixed shapes, so that inputs of any size share their compiled code."""

import math
from typing import Any

import numpy as np


def padded(values: np.ndarray, shape: tuple[int, ...], fill: float = 0.0) -> np.ndarray:
    """`values` in the leading corner of an array of this `shape`."""
    result = np.full(shape, fill, values.dtype)
    result[tuple(slice(size) for size in values.shape)] = values
    return result


def in_chunks(rows: Any, size: int) -> Any:
    """`rows` with shape (chunk, size, ...); the first rows come again to fill the last chunk."""
    count = math.ceil(len(rows) / size)
    return rows[np.arange(count * size).reshape(count, size) % max(len(rows), 1)]
