"""Run a kernel that maps one bin over any number of bins, on all cores and local devices."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Complex, Float

from acjax.runtime.folding import fold
from acjax.runtime.memory import thread_count
from acjax.runtime.threads import chosen_device, in_threads, serial_jit, usable_devices
from acjax.runtime.tracing import is_traced

_GROUP_BYTES = 2**26
_SMALL_GROUP = 2**17  # values of input and result, which cost less to pad than a call takes


def map_bins(
    kernel: Callable[..., Float[Array, " point"]],
    csm: Complex[Any, "freq mic mic"],
    inverse_wavelength: Float[Any, " freq"],
    *shared: Any,
    point_count: int,
    bytes_per_bin: int,
) -> Float[Any, "freq point"]:
    """Stack `kernel(fold(csm[i]), inverse_wavelength[i], *shared)` over the bins i, in float32.

    The result is on the host unless it is traced. `bytes_per_bin` is the kernel's working memory.
    """
    if is_traced(csm, inverse_wavelength, shared):
        bins = fold(csm).astype(np.float32), inverse_wavelength.astype(np.float32)
        return jax.lax.map(lambda one: kernel(*one, *shared), bins)
    group = partial(_map_group, kernel, point_count)
    return map_groups(group, csm, inverse_wavelength, shared, point_count, bytes_per_bin, 32)


def map_groups(
    kernel: Callable[..., Float[Array, "group point"]],
    csm: Complex[np.ndarray, "freq mic mic"],
    inverse_wavelength: Float[np.ndarray, " freq"],
    shared: Any,
    point_count: int,
    bytes_per_bin: int,
    usual: int,
) -> Float[np.ndarray, "freq point"]:
    """Join `kernel(count, folded, inverse_wavelength, shared)` over groups of about `usual` bins.

    One bin is too little work to share between cores, so threads take whole groups. These are
    padded from `count` bins to one size, which makes one compilation serve any number of bins.
    """
    devices, chosen = usable_devices(), chosen_device()
    copies = [jax.device_put(shared, d) for d in devices] if chosen or devices[1:] else [shared]
    workers = thread_count(bytes_per_bin)
    if devices[0].platform != "cpu":
        workers = max(workers, len(devices))
    wanted = np.clip(_SMALL_GROUP // (csm[0].size + point_count), usual, 256)
    size = int(np.clip(_GROUP_BYTES // (bytes_per_bin + 64 * csm[0].size), 1, wanted))
    step = math.ceil(
        len(inverse_wavelength) / (workers * math.ceil(len(inverse_wavelength) / (workers * size)))
    )
    maps = np.empty((len(inverse_wavelength), point_count), np.float32)

    def run(start: int) -> None:
        part, count = slice(start, start + step), min(step, len(inverse_wavelength) - start)
        group = [np.zeros((size, *x.shape[1:]), np.float32) for x in (csm, inverse_wavelength)]
        group[0][:count], group[1][:count] = fold(csm[part]), inverse_wavelength[part]
        maps[part] = np.asarray(kernel(count, *group, copies[start // step % len(copies)]))[:count]

    starts = range(0, len(inverse_wavelength), step)
    list(in_threads(run, starts, min(workers, len(starts))))
    return maps


@partial(serial_jit, static_argnums=(0, 1))
def _map_group(
    kernel: Callable[..., Array],
    point_count: int,
    count: int,
    folded: Array,
    inverse_wavelength: Array,
    shared: tuple[Any, ...],
) -> Array:
    def add(i: int, maps: Array) -> Array:
        return maps.at[i].set(kernel(folded[i], inverse_wavelength[i], *shared))

    return jax.lax.fori_loop(
        0, count, add, jnp.zeros((len(inverse_wavelength), point_count), jnp.float32)
    )


def as_one_kernel(loop: Callable[..., Array], *arrays: Any) -> Array:
    """`loop(*arrays)`, with a hint that XLA compile it whole for the CPU.

    XLA otherwise dispatches each operation of each turn of a loop, which takes far longer than a
    small operation itself. The hint changes no result.
    """

    # Batching would bring in scatters, which such a kernel cannot hold.
    @jax.custom_batching.sequential_vmap
    def hinted(*arrays: Any) -> Array:
        result = jax.jit(loop)(*arrays)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return hinted(*arrays)
