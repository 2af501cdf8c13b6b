"""Running a network on any number of CSMs in bounded memory, on all local devices."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Complex

from acjax.runtime.threads import over_devices

LARGEST_BATCH = 128


def in_batches(predict: Callable[[Any], Any], csm: Complex[np.ndarray, "batch mic mic"]) -> Any:
    """`predict(csm)` as NumPy arrays, from batches of one size, which compile once."""
    size = min(1 << (len(csm) - 1).bit_length(), LARGEST_BATCH)
    rows = np.arange(-(-len(csm) // size) * size).reshape(-1, size) % len(csm)
    results = over_devices(lambda each: jax.device_get(predict(csm[each])), list(rows))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(csm)], *results)
