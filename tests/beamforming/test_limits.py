"""Cores and memory are those that the process may use, not the machine's."""

import os
from types import SimpleNamespace

import psutil
import pytest

from acjax.analysis.methods import method_named
from acjax.errors import InputError
from acjax.runtime import memory
from acjax.runtime.threads import core_count

MB = 2**20


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has this call")
def test_a_process_pinned_to_one_core_takes_one_thread():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    core_count.cache_clear()
    try:
        assert memory.thread_count(1) == 1
    finally:
        os.sched_setaffinity(0, cores)
        core_count.cache_clear()


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": 300 * MB}, 300 * MB),
        ("0::/job/step", {"job/memory.max": 200 * MB, "job/step/memory.max": "max"}, 200 * MB),
        ("2:cpu:/\n1:memory:/docker/id", {"memory/memory.limit_in_bytes": 100 * MB}, 100 * MB),
        ("1:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        ("0::/mine", {"other/memory.max": MB}, None),
    ],
)
def test_a_control_group_limits_the_memory(groups, files, limit, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.host_memory(tmp_path) == (limit or psutil.virtual_memory().total)


def test_without_control_groups_the_memory_is_the_machines(tmp_path):
    assert memory.host_memory(tmp_path) == psutil.virtual_memory().total


def test_the_smallest_gpu_limits_the_map(monkeypatch):
    cards = [SimpleNamespace(memory_stats={"bytes_limit": n * MB}.copy) for n in (4096, 512)]
    monkeypatch.setattr(memory, "usable_devices", lambda: cards)
    assert method_named("damas").most_points(8) == 8192  # whose float32 matrix takes 256 MB
    with pytest.raises(InputError, match=r"0\.25 GB allowed"):
        method_named("damas").check_memory(8193, 8)
