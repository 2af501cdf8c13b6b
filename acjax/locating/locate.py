"""`locate` and `locate_band`."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Complex, Float

from acjax.errors import InputError
from acjax.gridless.subspace import MAX_SOURCES
from acjax.locating.arguments import Search, check_search
from acjax.locating.band import Bins, band_sources
from acjax.physics.propagation import Flow, Models
from acjax.results import Sources
from acjax.runtime.threads import Result, over_devices, serial_blas
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.space import Space


class BandResult(NamedTuple):
    """The sources of a band, and the network's map of it in Pa²; of a volume, summed over depth."""

    sources: Sources
    map: Float[np.ndarray, "nx ny"]


def each_scene(
    csm: np.ndarray, frequency: np.ndarray, work: Callable[[Bins], Result]
) -> list[Result]:
    """`work` on each CSM of a batch, as a band of one bin, on all local devices."""

    def one(index: tuple[int, ...]) -> Result:
        with jax.enable_x64(True):
            return work(Bins(csm[index][None], frequency[index][None], np.ones(1)))

    with serial_blas():
        return list(over_devices(one, list(np.ndindex(frequency.shape))))


def _for_user(found: Sources, search: Search) -> Sources:
    """In the user's frame, padded."""
    position = found.position + search.array.centroid
    found = found._replace(position=position, direction_deg=angles_deg(found.position))
    if isinstance(search.space, Directions):
        unknown = np.full_like(position, np.nan)
        std = None if found.position_std is None else unknown
        found = found._replace(position=unknown, position_std=std)
    return found.select(np.arange(len(position)), search.count or MAX_SOURCES)


def locate(
    csm: Complex[ArrayLike, "*batch mic mic"],
    frequency: Float[ArrayLike, "*batch"] | float,
    mics: Float[ArrayLike, "mic 3"],
    grid: Space,
    *,
    snapshots: float | None = None,
    count: int | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Sources:
    """Positions and absolute powers of the sources in a region, for each CSM of a batch.

    Args:
        csm: Cross-spectral matrices in Pa², with their diagonals.
        frequency: In Hz, for all CSMs or for each.
        mics: Microphone positions in m.
        grid: A `Grid`, a `Plane`, `Directions` or a `Surface`. Only its extent matters, not its
            points. With a range of z, distances are fitted too.
        snapshots: Number of averages in each CSM, if known.
        count: Report this many sources, instead of those that the data needs.
        method: "auto" refines the network's proposals by the gridless fit; "network" gives the
            peaks of the network's map alone; "greedy" is the fit alone, from no proposals.
        bin_width: Frequency resolution in Hz of the Hann-windowed spectra, if known; 0 for a CSM
            of one exact frequency.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if any.
        model: Walls, a rigid sphere or another model of propagation, or a list of them.

    Returns:
        NumPy arrays, strongest source first, padded to `count` or else to 32 sources.
    """
    air, options = (speed_of_sound, flow, model), (method, snapshots, count, bin_width)
    csm, frequency, search = check_search(csm, frequency, mics, grid, air, *options)

    def one(bins: Bins) -> Sources:
        return _for_user(band_sources(search, bins, mapped=False)[0], search)

    found = each_scene(csm, frequency, one)
    return jax.tree.map(lambda *each: np.reshape(each, frequency.shape + each[0].shape), *found)


def locate_band(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    grid: Space,
    *,
    weights: Float[ArrayLike, " freq"] | None = None,
    snapshots: float | None = None,
    count: int | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> BandResult:
    """The sources of a band: its bins are fitted together, with shared positions.

    A source's power is the sum over the bins, each times its entry of `weights` (1 by default).
    The other arguments are those of `locate`.
    """
    air, options = (speed_of_sound, flow, model), (method, snapshots, count, bin_width)
    csm, frequencies, search = check_search(csm, frequencies, mics, grid, air, *options)
    batch = frequencies.shape
    shares = np.ones(batch) if weights is None else np.asarray(weights, float)
    if len(batch) != 1 or shares.shape != batch or not (shares >= 0).all() or not shares.any():
        raise InputError(
            "A band needs CSMs with shape (freq, mic, mic), and one weight of zero or more for "
            f"each, not all zero; got {csm.shape} and {shares.shape}."
        )
    bins = Bins(*(each[shares > 0] for each in (csm, frequencies, shares)))
    with serial_blas(), jax.enable_x64(True):
        found, network = band_sources(search, bins, mapped=True)
    assert network is not None
    power = network.on(search.space)
    return BandResult(_for_user(found, search), power.sum(axis=2) if power.ndim == 3 else power)
