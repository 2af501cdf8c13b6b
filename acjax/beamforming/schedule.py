"""Run a kernel that maps one bin over any number of bins, on all cores and local devices.

A kernel gets its CSM folded into one real matrix, as `acjax.runtime.folding` describes.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float

from acjax.beamforming.problem import Problem
from acjax.physics.steering import Steering, Vectors, steering_to
from acjax.runtime.folding import fold
from acjax.runtime.memory import thread_count
from acjax.runtime.threads import chosen_device, in_threads, serial_blas, serial_jit, usable_devices
from acjax.runtime.tracing import is_traced

_GROUP_BYTES = 2**26
_SMALL_GROUP = 2**17  # values of input and result, which cost less to pad than a call takes
# Pairs of a point and a microphone whose vectors and products fit into a core's own cache.
_CACHED_PATHS = 2**15
ALIGNED = 64  # points; a product is fastest on a multiple of them


class Beams(NamedTuple):
    """The steering of one bin."""

    steer: Steering
    inverse_wavelength: Float[Array, ""]
    shading: Float[Array, " mic"] | None

    @property
    def remove_diagonal(self) -> bool:
        """Whether the vectors are scaled for a CSM without its diagonal."""
        return self.steer.remove_diagonal

    def vectors(self) -> Vectors:
        """Those of all points."""
        return self.steer.at(self.inverse_wavelength, self.shading)

    def each(self, read: Callable[[Vectors], Float[Array, " point"]]) -> Float[Array, " point"]:
        """`read(self.vectors())` for points that do not depend on each other, a few at a time."""
        mic_count, size = self.steer.turned_paths.gain.shape
        parts = math.ceil(size * mic_count / _CACHED_PATHS)
        if (width := ALIGNED * math.ceil(size / parts / ALIGNED)) >= size:
            return read(self.vectors())

        def add(index: Array, values: Array) -> Array:
            start = jnp.minimum(index * width, size - width)
            part = self._replace(steer=self.steer.part(start, width)).vectors()
            return jax.lax.dynamic_update_slice_in_dim(values, read(part), start, 0)

        return jax.lax.fori_loop(0, math.ceil(size / width), add, jnp.zeros(size, jnp.float32))


def map_bins(
    kernel: Callable[..., Float[Array, " point"]],
    problem: Problem,
    steering: str,
    remove_diagonal: bool,
    *options: Any,
    bytes_per_point: int = 0,
) -> Float[Any, "freq point"]:
    """Stack `kernel(fold(csm), beams, *options)` over the bins, in float32.

    The kernel gets a CSM with a largest entry of one, and its map is scaled back. The result is on
    the host unless it is traced. `bytes_per_point` is the kernel's memory beyond a few vectors.
    """
    csm, inverse_wavelength, array, points, shading = problem
    shared = steering_to(array, points, steering, remove_diagonal), *options
    bins = problem.shaded_csm, inverse_wavelength, shading
    if is_traced(bins, shared):
        folded = jax.tree.map(lambda x: x.astype(np.float32), (fold(bins[0]), *bins[1:]))
        return jax.lax.map(lambda one: _map_bin(kernel, *one, *shared), folded)
    bytes_per_bin = len(points) * (24 * csm.shape[-1] + bytes_per_point)
    return map_groups(partial(_map_group, kernel), bins, shared, len(points), bytes_per_bin, 32)


def _map_bin(
    kernel: Callable[..., Array],
    folded: Array,
    inverse_wavelength: Array,
    shading: Array | None,
    steer: Steering,
    *options: Any,
) -> Array:
    scale = jnp.max(abs(folded))
    beams = Beams(steer, inverse_wavelength, shading)
    return scale * kernel(folded / jnp.where(scale > 0, scale, 1), beams, *options)


def map_groups(
    kernel: Callable[..., Float[Array, "group point"]],
    bins: tuple[Any, ...],
    shared: Any,
    point_count: int,
    bytes_per_bin: int,
    usual: int,
) -> Float[np.ndarray, "freq point"]:
    """Join `kernel(count, group, shared)` over groups of about `usual` bins.

    `bins` holds the CSMs, which the kernel gets folded, and whatever else each bin has.
    One bin is too little work to share between cores, so threads take whole groups. These are
    padded from `count` bins to one size, which makes one compilation serve any number of bins.
    """
    csm, devices, chosen = bins[0], usable_devices(), chosen_device()
    copies = [jax.device_put(shared, d) for d in devices] if chosen or devices[1:] else [shared]
    workers = thread_count(bytes_per_bin)
    if devices[0].platform != "cpu":
        workers = max(workers, len(devices))
    wanted = np.clip(_SMALL_GROUP // (csm[0].size + point_count), usual, 256)
    size = int(np.clip(_GROUP_BYTES // (bytes_per_bin + 64 * csm[0].size), 1, wanted))
    step = math.ceil(len(csm) / (workers * math.ceil(len(csm) / (workers * size))))
    maps = np.empty((len(csm), point_count), np.float32)

    def run(start: int) -> None:
        part, count = slice(start, start + step), min(step, len(csm) - start)

        def filled(values: np.ndarray) -> np.ndarray:
            group = np.zeros((size, *values.shape[1:]), np.float32)
            group[:count] = fold(values[part]) if values is csm else values[part]
            return group

        copy = copies[start // step % len(copies)]
        maps[part] = np.asarray(kernel(count, jax.tree.map(filled, bins), copy))[:count]

    starts = range(0, len(csm), step)
    with serial_blas():  # for the kernels that factorise a CSM
        list(in_threads(run, starts, min(workers, len(starts))))
    return maps


@partial(serial_jit, static_argnums=0)
def _map_group(kernel: Callable[..., Array], count: int, bins: tuple, shared: tuple) -> Array:
    def add(i: int, maps: Array) -> Array:
        return maps.at[i].set(_map_bin(kernel, *jax.tree.map(lambda x: x[i], bins), *shared))

    return jax.lax.fori_loop(0, count, add, jnp.zeros((len(bins[0]), shared[0].size), jnp.float32))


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
