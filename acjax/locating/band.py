"""Sources of one band: the network proposes them, the fit places them, the count rule keeps them.

Positions have the centroid of the array as origin. Call these functions inside `jax.enable_x64`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from acjax.gridless import solve
from acjax.gridless.count import lacks_coherent_sources
from acjax.gridless.fitter import ERROR_FLOOR, Fit, Fitter
from acjax.gridless.region import search_region
from acjax.gridless.sources import reported
from acjax.gridless.subspace import MAX_SOURCES, decompose
from acjax.gridless.uncertainty import outliers
from acjax.inference.bins import band_bins
from acjax.locating.arguments import Search
from acjax.locating.network_map import LIKELY, POSSIBLE, NetworkMap, network_maps, working_lattice
from acjax.locating.network_sources import network_sources
from acjax.locating.other_kinds import Modelled, is_doubtful, modelled
from acjax.locating.sheets import sheet_in_focus
from acjax.results import Sources
from acjax.spaces.lattice import Lattice

_QUICK_STEPS = 3


class Bins(NamedTuple):
    """The CSMs of a band, their frequencies in Hz, and the weight of each in the band's power."""

    csm: Complex[np.ndarray, "bin mic mic"]
    frequencies: Float[np.ndarray, " bin"]
    weights: Float[np.ndarray, " bin"]


def band_fitter(search: Search, bins: Bins, faulty: np.ndarray | bool = False) -> Fitter:
    """The fitter of all the band's signal, without the `faulty` microphones."""
    inverse_wavelength = bins.frequencies / search.array.speed_of_sound
    data = decompose(
        bins.csm.astype(complex), inverse_wavelength, bins.weights, search.snapshots, faulty
    )
    return Fitter(search_region(search.array, search.space, inverse_wavelength.max()), data)


def networks(
    search: Search, fitter: Fitter, stops: tuple[int | None, ...], shape: tuple | None = None
) -> Iterator[NetworkMap]:
    """The network's map after each of `stops` steps. `shape` is as in `working_lattice`."""
    region, data = fitter.region, fitter.subspace
    finest, alone = data.inverse_wavelength.max(), search.method == "network"
    if alone and isinstance(region.space, Lattice) and len(search.space.shape) == 3:
        sheet = region.space
    else:
        sheet = sheet_in_focus(fitter)
    # A band averages the maps of its bins; one bin has only a finer grid to sharpen it.
    lattice = working_lattice(region, sheet, finest, shape, fine=alone and len(data.csm) == 1)
    return network_maps(region, lattice, data, search.snapshots, stops)


def _proposals(search: Search, fitter: Fitter, shape: tuple | None) -> np.ndarray:
    """Where the network sees sources; from its first steps alone if the fit agrees."""
    maps = networks(search, fitter, (_QUICK_STEPS, None), shape)
    found = fitter.fit(next(maps).peaks(POSSIBLE)[0][: fitter.most], ERROR_FLOOR)
    return (
        next(maps).peaks(POSSIBLE)[0] if lacks_coherent_sources(fitter, found) else found.position
    )


def counted(
    search: Search, bins: Bins, fitter: Fitter, network: NetworkMap | None, shape: tuple | None
) -> tuple[Fitter, Fit]:
    """The monopoles that the count rule keeps, those outside the space too, and their fitter.

    They start from the finished `network` map, if there is one.
    """
    start = np.empty((0, 3))
    if not bins.csm.any():
        return fitter, fitter.fit(start, ERROR_FLOOR)
    if search.method == "auto":
        start = network.peaks(POSSIBLE)[0] if network else _proposals(search, fitter, shape)
    fitter, found = solve.find(fitter, start, search.smear_width, search.count)
    if 0 < (faulty := outliers(fitter, found)).mean() < 0.25:
        sound = band_fitter(search, bins, faulty)
        return solve.find(sound, found.position, search.smear_width, search.count)
    return fitter, found


def fitted(search: Search, bins: Bins, fitter: Fitter, fit: Fit) -> Modelled:
    """The monopoles of a `counted` fit, or the sources of other kinds that they imitate."""
    space, speed = search.space, search.array.speed_of_sound
    monopoles = reported(fitter, fit, space, search.count)
    is_open = search.method == "auto" and not search.count and bins.csm.any()
    if is_open and is_doubtful(fitter, fit, monopoles):
        width, lines = search.smear_width or 0.0, bins.frequencies / speed
        unit = band_bins(bins.csm, lines, bins.weights, width=width, snapshots=search.snapshots)
        if better := modelled(unit, fitter, space, monopoles):
            return better
    return Modelled(monopoles, None)


def band_sources(search: Search, bins: Bins, *, mapped: bool) -> tuple[Sources, NetworkMap | None]:
    """The sources by the search's method, strongest first, and the network's map if `mapped`."""
    fitter, network = band_fitter(search, bins), None
    if mapped or search.method == "network":
        network = next(networks(search, fitter, (None,)))
    if network and search.method == "network":
        least = 0 if search.count else LIKELY
        found = network_sources(fitter, network, least, search.smear_width)
        placed = search.space.along_sight(found.position, search.array.radius)
        found = found._replace(position=search.space.nearest(placed))
    else:
        found = fitted(search, bins, *counted(search, bins, fitter, network, None)).sources
    return found.select(np.argsort(-found.power)[: search.count or MAX_SOURCES]), network
