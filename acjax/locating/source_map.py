"""A map of absolute source powers, for any array, frequency and grid."""

from functools import cache, partial

import numpy as np
from jaxtyping import ArrayLike, Complex, Float

from acjax.gridless.fitter import Fit, Fitter
from acjax.gridless.solve import settle
from acjax.locating.arguments import Search, check_search
from acjax.locating.band import Bins, band_fitter, counted, fitted, networks
from acjax.locating.locate import each_scene
from acjax.locating.network_map import NetworkMap
from acjax.locating.on_grid import on_grid_power
from acjax.physics.propagation import Flow, Models
from acjax.spaces.peaks import cell_powers
from acjax.spaces.space import Space


def _map(search: Search, bins: Bins) -> np.ndarray:
    fitter, space = band_fitter(search, bins), search.space

    @cache
    def network() -> NetworkMap:
        return next(networks(search, fitter, (None,), space.shape))

    @cache
    def gridless() -> tuple[Fitter, Fit]:
        # A CSM of rank one needs the finished map for the search on the grid, too.
        exact = fitter.subspace.used.sum() == 1 and not fitter.subspace.vector_error[0, 0]
        finished = network() if exact and search.method == "auto" else None
        return counted(search, bins, fitter, finished, space.shape)

    def proposed_cells() -> np.ndarray:
        """The network's strongest cells, half as many again as it expects sources."""
        if search.method != "auto" or len(space.shape) == 3:
            return np.empty(0, int)
        count = min(round(1.5 * network().count.sum()) + 2, len(search.array.mics) // 2)
        return np.argsort(-network().on(space), axis=None)[:count]

    if search.method == "network":
        return network().on(space)
    if bins.csm.any():
        exact = on_grid_power(fitter, space, proposed_cells, cache(lambda: settle(*gridless())))
        if exact is not None:
            return exact.reshape(space.shape)
    sources, spread = fitted(search, bins, *gridless())
    return cell_powers(sources, space) if spread is None else spread


def source_map(
    csm: Complex[ArrayLike, "*batch mic mic"],
    frequency: Float[ArrayLike, "*batch"] | float,
    mics: Float[ArrayLike, "mic 3"],
    grid: Space,
    *,
    snapshots: float | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Float[np.ndarray, "*batch nx ny"]:
    """The power in Pa² of the sources in each cell of `grid`; cells sum to a region's power.

    With `method="network"` the map is the shipped network's own: the power that it expects in each
    cell, spread out where it is unsure. By default its peaks are refined and tested as in `locate`,
    and each source is put in its nearest cell. The other arguments are those of `locate`.
    """
    air, options = (speed_of_sound, flow, model), (method, snapshots, None, bin_width)
    csm, frequency, search = check_search(csm, frequency, mics, grid, air, *options)
    maps = each_scene(csm, frequency, partial(_map, search))
    return np.reshape(maps, frequency.shape + grid.shape)
