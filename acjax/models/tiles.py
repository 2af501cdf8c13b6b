"""Work on a grid of any shape with kernels of one shape, so that each compiles once.

A tile is a fixed number of cells in row-major order, along the last axis of an array. Values on a
grid are lists with an entry for each tile, and the host loops over them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from acjax.runtime.threads import serial_jit
from acjax.runtime.tracing import is_traced


class Tile(NamedTuple):
    """Where the cells of one tile lie, and what their neighbours show them.

    Attributes:
        margins: How many cells come before and after each along x, then along y. Past the grid's
            last cell, the second is negative.
        row: The number of cells along y.
        halo: What the cells' neighbours hold. There is one list for each of three rows: the one
            before, the cells' own, and the one after. A row may spread over three tiles.
        reach: How many cells away the neighbours are.
    """

    margins: Int[Array, "4 cell"]
    row: Int[Array, ""]
    halo: list[list[Array]]
    reach: int

    @property
    def inside(self) -> Bool[Array, " cell"]:
        """Which of the cells are part of the grid."""
        return self.margins[1] >= 0

    def neighbours(self, read: Callable = lambda halo: halo, clamp: bool = False) -> list[Array]:
        """What `read` makes of the values of the nine cells 0 and ± `reach` away along x and y.

        Beyond the grid it is zero, or with `clamp` that of the cell at 0 along that axis.
        """

        def bounded(line: Sequence[Array], margins: Array) -> list[Array]:
            before, after = (
                jnp.where(margin >= self.reach, side, line[1] if clamp else 0)
                for margin, side in zip(margins, line[::2], strict=True)
            )
            return [before, line[1], after]

        def along_y(tiles: list[Array], offset: Array) -> list[Array]:
            run, size = jnp.concatenate(tiles, axis=-1), self.margins.shape[1]
            starts = (offset % size + n * self.reach for n in range(3))
            line = (jax.lax.dynamic_slice_in_dim(run, start, size, -1) for start in starts)
            return bounded([read(each) for each in line], self.margins[2:])

        rows = map(along_y, self.halo, _offsets(self.row, self.reach))
        columns = [bounded(column, self.margins[:2]) for column in zip(*rows, strict=True)]
        return [column[i] for i in range(3) for column in columns]


def _offsets(row: Any, reach: int) -> list:
    """From a cell to its first neighbour in the row before, in its own and in the row after."""
    return [-reach * row - reach, -reach, reach * row - reach]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Tiling:
    """A grid of this `shape` in tiles of `size` cells."""

    shape: tuple[int, ...]
    size: int

    @cached_property
    def _cells(self) -> Int[np.ndarray, "tile cell"]:
        count = math.ceil(self.shape[0] * self.shape[1] / self.size)
        return np.arange(count * self.size, dtype=np.int32).reshape(count, self.size)

    @cached_property
    def _places(self) -> tuple[list[Array], Array]:
        (nx, ny), (i, j) = self.shape, np.divmod(self._cells, self.shape[1])
        margins = np.stack([i, nx - 1 - i, j, ny - 1 - j], axis=1)
        with jax.ensure_compile_time_eval():
            return jax.device_put((list(margins), np.int32(ny)))

    def split(self, values: Any) -> list:
        """The tiles of values with shape (point, ...); copies of the last fill the last tile."""
        return [values[cells] for cells in np.minimum(self._cells, len(values) - 1)]

    def join(self, values: list[Array]) -> Any:
        """One value for each cell in the grid's shape, on the host unless they are traced."""
        xp = jnp if is_traced(values[0]) else np
        return xp.concatenate(values)[: self.shape[0] * self.shape[1]].reshape(self.shape)

    def scan(
        self,
        body: Callable[..., tuple[Any, tuple]],
        carry: Any,
        shared: Any,
        *values: list,
        halo: Sequence[Array] = (),
        reach: int = 1,
    ) -> tuple[Any, list[list]]:
        """Call `body(carry, shared, tile, *values)` for each `Tile`, with its part of the values.

        As in `lax.scan`, `body` returns the next carry and its results, and these are collected.
        `halo` is what the tile's `neighbours`, `reach` cells away, show. Under a trace, at least
        one of the arguments must be traced.
        """
        (margins, row), results = self._places, []
        firsts = [offset // self.size for offset in _offsets(self.shape[1], reach)] * bool(halo)
        traced = is_traced(carry, shared, [each[:1] for each in (halo, *values)])
        run = _on_tile if traced else _compiled
        for own, cells in enumerate(zip(margins, *values, strict=True)):
            # Any tile can stand in for one beyond the grid.
            near = [[halo[(own + first + n) % len(halo)] for n in range(3)] for first in firsts]
            carry, result = run(body, reach, carry, shared, row, near, *cells)
            results.append(result)
        return carry, [list(each) for each in zip(*results, strict=True)]


def _on_tile(
    body: Callable, reach: int, carry: Any, shared: Any, row: Array, near: list, *cells: Any
) -> tuple[Any, tuple]:
    return body(carry, shared, Tile(cells[0], row, near, reach), *cells[1:])


_compiled = serial_jit(_on_tile, static_argnums=(0, 1))
