"""Sharing the cores between BLAS and XLA, and the work between the local devices."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import jax
import joblib
import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls on CPU, so that it is found)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)
_ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,  # bits, where the processor has them
}


def serial_blas() -> AbstractContextManager:
    """Run BLAS on one thread inside this context.

    After each factorisation of a small matrix, OpenBLAS's other threads spin on the cores that
    XLA needs next, which halves the speed of the general network.
    """
    return _controller().limit(limits=1, user_api="blas")


@cache
def core_count() -> int:
    """The cores that this process may use, under its CPU affinity and a container's quota."""
    return joblib.cpu_count()


def chosen_device() -> jax.Device | None:
    """The device that `jax.default_device` names in this thread, if any."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen


def usable_devices() -> list[jax.Device]:
    """All local devices, unless the caller has chosen one."""
    return [chosen] if (chosen := chosen_device()) else jax.local_devices()


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 1
) -> Generator[Result, None, None]:
    """`map(work, items)` on so many threads, with at most `ahead` more items waiting for one."""
    if threads < 2:
        yield from map(work, items)
        return
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= threads + ahead:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def over_devices(
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """`map(work, items)`, with each call on the next of the `usable_devices` to be free."""
    devices, free = usable_devices(), SimpleQueue[jax.Device]()
    if min(len(devices), len(items)) < 2:
        yield from map(work, items)
        return
    for device in devices:
        free.put(device)

    def placed(item: Item) -> Result:
        device = free.get()
        try:
            with jax.default_device(device):
                return work(item)
        finally:
            free.put(device)

    with serial_blas():
        yield from in_threads(placed, items, len(devices))


def serial_jit(function: Callable[..., Result], **options: Any) -> Callable[..., Result]:
    """`jax.jit` for a kernel that threads call side by side; it cannot be called under a trace.

    XLA otherwise splits each loop over the cores, which costs more than a small loop takes.
    """
    return jax.jit(function, compiler_options=_ONE_CORE, **options)
