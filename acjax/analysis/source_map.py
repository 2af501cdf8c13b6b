"""A map of absolute source powers, for any array, frequency and grid."""

from functools import cache

import numpy as np
from jaxtyping import ArrayLike, Complex, Float

from acjax.analysis.arguments import check_request
from acjax.analysis.locate import BandAnalysis, each_scene
from acjax.errors import InputError
from acjax.gridless.cells import on_grid_power
from acjax.gridless.peaks import cell_powers
from acjax.gridless.solve import settle
from acjax.grids import Grid
from acjax.physics.propagation import Flow


def _proposed_cells(analysis: BandAnalysis, grid: Grid) -> np.ndarray:
    """The network's strongest cells, half as many again as it expects sources."""
    if analysis.request.method != "auto" or len(grid.shape) == 3:
        return np.empty(0, int)
    count = min(
        round(1.5 * analysis.network.count.sum()) + 2, len(analysis.request.region.mics) // 2
    )
    return np.argsort(-analysis.map_on(grid), axis=None)[:count]


def _refined_map(analysis: BandAnalysis, grid: Grid) -> np.ndarray:
    if not analysis.silent:
        exact = on_grid_power(
            analysis.fitter,
            grid.points - analysis.request.centroid,
            lambda: _proposed_cells(analysis, grid),
            cache(lambda: settle(*analysis.counted)),
        )
        if exact is not None:
            return exact.reshape(grid.shape)
    return cell_powers(analysis.sources(), grid)


def source_map(
    csm: Complex[ArrayLike, "*batch mic mic"],
    frequency: Float[ArrayLike, "*batch"] | float,
    mics: Float[ArrayLike, "mic 3"],
    grid: Grid,
    *,
    snapshots: float | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
) -> Float[np.ndarray, "*batch nx ny"]:
    """The power in Pa² of the sources in each cell of `grid`; cells sum to a region's power.

    With `method="network"` the map is the shipped network's own: the power that it expects in each
    cell, spread out where it is unsure. By default its peaks are refined and tested as in `locate`,
    and each source is put in its nearest cell. The other arguments are those of `locate`.
    """
    request = check_request(
        csm,
        frequency,
        mics,
        grid,
        snapshots=snapshots,
        method=method,
        bin_width=bin_width,
        speed_of_sound=speed_of_sound,
        flow=flow,
    )
    if method == "network" and len(grid.shape) == 3:
        raise InputError('The network alone maps one plane. Use method="auto" for a volume.')
    read = BandAnalysis.map_on if method == "network" else _refined_map
    maps = each_scene(request, lambda analysis: read(analysis, grid), grid.shape)
    return np.reshape(maps, request.inverse_wavelength.shape + grid.shape)
