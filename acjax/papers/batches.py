"""Running a network on any number of scenes in bounded memory, on all local devices."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Shaped

from acjax.runtime.padding import in_chunks
from acjax.runtime.threads import over_devices

LARGEST_BATCH = 128


def in_batches(predict: Callable[[Any], Any], scenes: Shaped[np.ndarray, "batch *rest"]) -> Any:
    """`predict(scenes)` as NumPy arrays, from batches of one size, which compile once."""
    size = min(1 << (len(scenes) - 1).bit_length(), LARGEST_BATCH)
    rows = in_chunks(np.arange(len(scenes)), size)
    results = over_devices(lambda each: jax.device_get(predict(scenes[each])), list(rows))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(scenes)], *results)
