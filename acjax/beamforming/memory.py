"""How many points the methods that hold large matrices can take on this machine."""

import math
import os

from acjax.errors import InputError


def budget() -> int:
    """Bytes that one call may use: half of the machine's memory, and at most 8 GB."""
    if not hasattr(os, "sysconf"):
        return 2**32
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2, 2**33)


def thread_count(bytes_per_bin: int) -> int:
    """How many bins to work on at once: one for each core, if that many fit."""
    return max(1, min(os.cpu_count() or 1, budget() // bytes_per_bin))


def max_points(method: str, mic_count: int) -> float:
    """The most points that "damas", "clean-sc" or "nnls" can map; other methods have no limit."""
    if method == "damas":
        return min(math.isqrt(budget() // 4), max_points("nnls", mic_count))
    bytes_per_path = {"clean-sc": 32, "nnls": 96}.get(method)
    return budget() // (bytes_per_path * mic_count) if bytes_per_path else math.inf


def check_memory(method: str, point_count: int, mic_count: int) -> None:
    """Refuse a map that `method` has no room for. This needs neither JAX nor the recording."""
    limit = max_points(method, mic_count)
    if point_count > limit:
        side = math.isqrt(int(limit))
        raise InputError(
            f"{method} on {point_count:,} points needs more memory than the "
            f"{budget() / 2**30:.0f} GB allowed here. Use at most {limit:,} points "
            f"({side} × {side}): a wider spacing or a smaller region."
        )
