"""One CSM and one grid as the general network takes them: normalised, and in tiles."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, ScalarLike

from acjax.models.tiles import Tile, Tiling
from acjax.physics.propagation import Propagation
from acjax.physics.rays import Paths
from acjax.runtime.folding import fold, response
from acjax.runtime.precision import matmul

# Of the trace. Below it, rounding in float32 would make the predicted CSM indefinite.
NOISE_FLOOR = 2e-6


class View(NamedTuple):
    """How the array sees a grid at any frequency.

    Attributes:
        tiling: The grid.
        array: The array, with the centroid as origin.
        mic_weights: A factor on each microphone.
        turned_paths: To the cells of each tile.
        path_steps: Along x and y, the RMS change of path over the array from a cell to the next.
    """

    tiling: Tiling
    array: Propagation
    mic_weights: Any
    turned_paths: list[Paths]
    path_steps: list[Array]


class Problem(NamedTuple):
    """One CSM on a grid.

    Attributes:
        tiling: The grid.
        csm: The CSM over its trace.
        steering: Real parts, then imaginary parts, of each cell's unit steering vector.
        unit: The power in Pa² that γ = 1 stands for in each cell.
        fixed: The features that do not change from step to step.
        first: log γ of the first belief, from the squared conventional map.
    """

    tiling: Tiling
    csm: Complex[Array, "mic mic"]
    steering: list[Array]
    unit: list[Array]
    fixed: list[Array]
    first: list[Array]


def _paths(_: None, array: Propagation, tile: Tile, points: Array) -> tuple[None, tuple[Paths]]:
    return None, (array.paths(points).turned(),)


def _path_steps(_: None, sharpness: Array, tile: Tile) -> tuple[None, tuple]:
    """Central differences, which become one-sided at the border."""
    near = tile.neighbours(clamp=True)
    steps = sharpness * jnp.stack([jnp.std(near[4 + n] - near[4 - n], axis=0) for n in (3, 1)])
    return None, (steps / jnp.where((tile.margins > 0).reshape(2, 2, -1).all(axis=1), 2, 1),)


def view(
    tiling: Tiling,
    points: Float[ArrayLike, "point 3"],
    array: Propagation,
    mic_weights: ArrayLike = 1.0,
    sharpness: ScalarLike = 1.0,
) -> View:
    """The paths to a grid that has the centroid as origin; see `physics.response.sharpness`."""
    _, (paths,) = tiling.scan(_paths, None, array, tiling.split(points))
    _, (steps,) = tiling.scan(_path_steps, None, sharpness, halo=[p.extra_path for p in paths])
    return View(tiling, array, mic_weights, paths, steps)


class _Bin(NamedTuple):
    csm: Complex[Array, "mic mic"]
    trace: Float[Array, ""]
    inverse_wavelength: Float[Array, ""]
    features: Float[Array, " feature"]


@jax.jit
def _normalise(csm: Array, inverse_wavelength: Array, snapshots: Array) -> _Bin:
    count = len(csm)
    trace = jnp.maximum(jnp.trace(csm).real, 1e-30)
    csm = csm / trace + NOISE_FLOOR / 2 * jnp.eye(count)
    eigenvalues = jnp.maximum(jnp.linalg.eigvalsh(csm), NOISE_FLOOR / 2)
    low, median = jnp.log(eigenvalues[count // 8]), jnp.log(eigenvalues[count // 2])
    features = [
        jnp.log(jnp.clip(count, 12, 96) / 36),
        (median + jnp.log(count)) / 4 + 1,
        jnp.minimum(median - low, 3),
        jnp.log(eigenvalues[-2] / eigenvalues[-1]) / 4 + 1,
        jnp.where(snapshots > 0, jnp.log(jnp.clip(snapshots, 1, 5000)) / 4 - 1, 0),
        jnp.where(snapshots > 0, 1.0, 0.0),
    ]
    return _Bin(csm, trace, inverse_wavelength, jnp.stack(features))


def _steer(totals: Array, shared: tuple, tile: Tile, paths: Paths) -> tuple[Array, tuple]:
    """`totals` are the peak of the conventional map and the sum of its squares."""
    data, array, mic_weights = shared
    heard = array.columns(paths, data.inverse_wavelength)
    real, imag = (part * jnp.reshape(mic_weights, (-1, 1)) for part in (heard.real, heard.imag))
    energy = matmul(jnp.ones(len(real)), real**2 + imag**2)
    parts = real * jax.lax.rsqrt(energy), imag * jax.lax.rsqrt(energy)
    beam = jnp.maximum(response(fold(data.csm), *parts), 1e-9)
    peak, squares = jnp.maximum(totals[0], beam.max()), jnp.sum(beam**2, where=tile.inside)
    return jnp.stack([peak, totals[1] + squares]), (jnp.concatenate(parts), energy, beam)


def _describe(
    _: None, shared: tuple[_Bin, Array], tile: Tile, energy: Array, path_steps: Array, beam: Array
) -> tuple[None, tuple]:
    data, (peak, squares) = shared
    fixed = [
        jnp.log(beam / peak) / 2,
        jnp.log(peak) / 2,
        *jnp.log(jnp.clip(2 * jnp.pi * data.inverse_wavelength * path_steps, 0.02, 1.2) / 0.25),
        *data.features,
        (tile.margins == 0).any(axis=0),
    ]
    maps = jnp.stack([jnp.broadcast_to(feature, beam.shape) for feature in fixed])
    return None, (data.trace / energy, maps, jnp.log(beam**2 / squares))


def prepare(
    csm: Complex[ArrayLike, "mic mic"],
    grid_view: View,
    inverse_wavelength: ScalarLike,
    snapshots: ScalarLike,
) -> Problem:
    """The problem of one bin; `snapshots` is 0 if unknown."""
    data, scan = _normalise(csm, inverse_wavelength, snapshots), grid_view.tiling.scan
    shared = data, grid_view.array, grid_view.mic_weights
    totals, (steering, energy, beam) = scan(
        _steer, np.zeros(2, "f"), shared, grid_view.turned_paths
    )
    _, described = scan(_describe, None, (data, totals), energy, grid_view.path_steps, beam)
    return Problem(grid_view.tiling, data.csm, steering, *described)
