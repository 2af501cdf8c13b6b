"""Several processes that run the same program under `jax.distributed`, with one shared folder.

With a single process, each function here does the plain thing.
"""

import zlib
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from acjax.errors import InputError


def is_first() -> bool:
    """Whether this is the process that writes files and shows progress."""
    return jax.process_index() == 0


def agreed(decision: bool) -> bool:
    """The first process's decision. Every process must ask, and none returns before that one."""
    return bool(broadcast_one_to_all(np.int32(decision))) if jax.process_count() > 1 else decision


def require_same(settings: str) -> None:
    """Refuse, in every process, unless all have the same `settings`."""
    digest = np.uint32(zlib.crc32(settings.encode()))
    if jax.process_count() > 1 and np.ptp(process_allgather(digest)):
        raise InputError("The processes have different settings. Give each the same command.")


def for_all(action: Callable[[], object]) -> None:
    """Run `action` in the first process while the others wait; if it fails, all do."""
    done = False
    try:
        if is_first():
            action()
        done = True
    finally:
        done = agreed(done)
    if not done:
        raise InputError("Process 0 has stopped; its message says why.")
