"""How much memory a call may use on this machine."""

import contextlib
from functools import cache
from pathlib import Path

import psutil

from acjax.runtime.threads import core_count, usable_devices


def budget() -> int:
    """Bytes that one call may use: half of the host's or a GPU's memory, and at most 8 GB."""
    # A CPU device has no statistics; a GPU's limit is the share that JAX may take of it.
    stats = [device.memory_stats() or {} for device in usable_devices()]
    limits = [each["bytes_limit"] for each in stats if each.get("bytes_limit")]
    return min(min([host_memory(), *limits]) // 2, 2**33)


@cache
def host_memory(root: Path = Path("/")) -> int:
    """Bytes of the machine's memory, or what a container or a scheduler's job allows of it.

    Linux limits a process by its control group and by each group above that. psutil reads neither.
    """
    limits, membership = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        # Version 2 of the interface names no controller.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for each in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            with contextlib.suppress(OSError, ValueError):  # no such file, or the word "max"
                limits.append(int((root / "sys/fs/cgroup" / controllers / each / name).read_text()))
    return min(limits)


def thread_count(bytes_per_bin: int) -> int:
    """How many bins to work on at once: one for each core, if that many fit."""
    return max(1, min(core_count(), budget() // bytes_per_bin))
