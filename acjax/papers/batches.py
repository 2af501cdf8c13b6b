"""Running a network on any number of CSMs in bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Complex

LARGEST_BATCH = 128


def in_batches(predict: Callable[[Any], Any], csm: Complex[np.ndarray, "batch mic mic"]) -> Any:
    """`predict(csm)` as NumPy arrays, from batches of one size, which compile once."""
    size = min(1 << (len(csm) - 1).bit_length(), LARGEST_BATCH)
    rows = np.arange(-(-len(csm) // size) * size).reshape(-1, size) % len(csm)
    results = [jax.device_get(predict(csm[each])) for each in rows]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(csm)], *results)
