"""Sources of a CSM: the network proposes them, the fit places them, the count rule keeps them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Complex, Float

from acjax.analysis.arguments import Request, check_request
from acjax.analysis.network_map import LIKELY, POSSIBLE, NetworkMap, network_maps, working_grid
from acjax.analysis.network_sources import network_sources
from acjax.errors import InputError
from acjax.gridless import solve
from acjax.gridless.count import open_ended
from acjax.gridless.fitter import TRUST, Fit, Fitter
from acjax.gridless.subspace import MAX_SOURCES, decompose
from acjax.gridless.uncertainty import outliers
from acjax.grids import Grid
from acjax.physics.propagation import Flow
from acjax.results import Sources
from acjax.threads import Result, over_devices, serial_blas

_QUICK_STEPS = 3


class BandResult(NamedTuple):
    """The sources of a band, and the network's map of it in Pa² on the grid's x and y."""

    sources: Sources
    map: Float[np.ndarray, "nx ny"]


class BandAnalysis:
    """The stages for one band, each computed when first needed. Use it inside `enable_x64`."""

    def __init__(
        self,
        request: Request,
        index: tuple,
        weights: np.ndarray,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        """`index` picks the band's bins from the request; `shape` is as in `working_grid`."""
        self.request, self.shape = request, shape
        csm = request.csm[index].astype(complex)
        self.silent = not csm.any()
        self._band = csm, request.inverse_wavelength[index], weights, request.snapshots
        self.fitter = self._fitter(np.zeros(csm.shape[-1], bool))

    def _fitter(self, faulty: np.ndarray) -> Fitter:
        return Fitter(self.request.region, decompose(*self._band, faulty))

    @cached_property
    def _working_grid(self) -> Grid:
        """In the plane where the sound is best focused."""
        fitter, region = self.fitter, self.request.region
        z = region.bounds[2, 0]
        if not region.is_plane:
            scores = fitter.scan(fitter.fit(np.empty((0, 3)), TRUST))[: fitter.inside_count]
            z = fitter.candidates[scores.argmax(), 2]
        finest = fitter.subspace.inverse_wavelength.max()
        # A band averages the maps of its bins; one bin has only a finer grid to sharpen it.
        alone = self.request.method == "network" and len(fitter.subspace.csm) == 1
        return working_grid(region, z, finest, self.shape, fine=alone)

    def _networks(self, *stops: int | None) -> Iterator[NetworkMap]:
        region, snapshots = self.request.region, self.request.snapshots
        return network_maps(region, self._working_grid, self.fitter.subspace, snapshots, stops)

    @cached_property
    def network(self) -> NetworkMap:
        """The network's map."""
        if self.silent:
            return NetworkMap(self._working_grid, *np.zeros((2, *self._working_grid.shape)))
        return next(self._networks(None))

    def _proposals(self) -> np.ndarray:
        """Where the network sees sources; from its first steps alone if the fit agrees."""
        if "network" not in vars(self):
            maps = self._networks(_QUICK_STEPS, None)
            found = self.fitter.fit(next(maps).peaks(POSSIBLE)[0][: self.fitter.most], TRUST)
            if not open_ended(self.fitter, found):
                return found.position
            self.network = next(maps)
        return self.network.peaks(POSSIBLE)[0]

    @cached_property
    def counted(self) -> tuple[Fitter, Fit]:
        """The sources that the count rule keeps, those outside the region too, and their fitter."""
        request, start = self.request, np.empty((0, 3))
        if self.silent:
            return self.fitter, self.fitter.fit(start, TRUST)
        if request.method == "auto":
            start = self._proposals()
        found = solve.find(self.fitter, start, request.width, request.count)
        if 0 < (faulty := outliers(self.fitter, found)).mean() < 0.25:
            self.fitter = self._fitter(faulty)
            found = solve.find(self.fitter, found.position, request.width, request.count)
        return self.fitter, found

    def sources(self) -> Sources:
        """The sources by the request's method, strongest first, in its frame, padded."""
        request = self.request
        if request.method == "network":
            least = 0 if request.count else LIKELY
            found = network_sources(self.fitter, self.network, least, request.width)
        else:
            found = solve.report(*self.counted, request.count)
        found = found._replace(position=found.position + request.centroid)
        slots = request.count or MAX_SOURCES
        return found.select(np.argsort(-found.power)[:slots], slots)

    def map_on(self, grid: Grid) -> Float[np.ndarray, "nx ny"]:
        """The network's map on the x and y of the caller's grid."""
        x, y, _ = (axis - at for axis, at in zip(grid.axes, self.request.centroid, strict=True))
        return self.network.on((x, y))


def each_scene(
    request: Request, read: Callable[[BandAnalysis], Result], shape: tuple[int, ...] | None = None
) -> list[Result]:
    """What `read` takes from the analysis of each CSM of a batch, on all local devices."""

    def one(index: tuple[int, ...]) -> Result:
        with jax.enable_x64(True):
            return read(BandAnalysis(request, (*index, None), np.ones(1), shape))

    with serial_blas():
        return list(over_devices(one, list(np.ndindex(request.inverse_wavelength.shape))))


def locate(
    csm: Complex[ArrayLike, "*batch mic mic"],
    frequency: Float[ArrayLike, "*batch"] | float,
    mics: Float[ArrayLike, "mic 3"],
    grid: Grid,
    *,
    snapshots: float | None = None,
    count: int | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
) -> Sources:
    """Positions and absolute powers of the sources in a region, for each CSM of a batch.

    Args:
        csm: Cross-spectral matrices in Pa², with their diagonals.
        frequency: In Hz, for all CSMs or for each.
        mics: Microphone positions in m.
        grid: The region. Only its bounds matter; with a range of z, distances are fitted too.
        snapshots: Number of averages in each CSM, if known.
        count: Report this many sources, instead of those that the data needs.
        method: "auto" refines the network's proposals by the gridless fit; "network" gives the
            peaks of the network's map alone; "greedy" is the fit alone, from no proposals.
        bin_width: Frequency resolution in Hz of the Hann-windowed spectra, if known; 0 for a CSM
            of one exact frequency.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if any.

    Returns:
        NumPy arrays, strongest source first, padded to `count` or else to 32 sources.
    """
    request = check_request(
        csm,
        frequency,
        mics,
        grid,
        snapshots=snapshots,
        count=count,
        method=method,
        bin_width=bin_width,
        speed_of_sound=speed_of_sound,
        flow=flow,
    )
    batch = request.inverse_wavelength.shape
    found = each_scene(request, BandAnalysis.sources)
    return jax.tree.map(lambda *each: np.reshape(each, batch + each[0].shape), *found)


def locate_band(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    grid: Grid,
    *,
    weights: Float[ArrayLike, " freq"] | None = None,
    snapshots: float | None = None,
    count: int | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
) -> BandResult:
    """The sources of a band: its bins are fitted together, with shared positions.

    A source's power is the sum over the bins, each times its entry of `weights` (1 by default).
    The other arguments are those of `locate`.
    """
    request = check_request(
        csm,
        frequencies,
        mics,
        grid,
        snapshots=snapshots,
        count=count,
        method=method,
        bin_width=bin_width,
        speed_of_sound=speed_of_sound,
        flow=flow,
    )
    batch = request.inverse_wavelength.shape
    shares = np.ones(batch) if weights is None else np.asarray(weights, float)
    if len(batch) != 1 or shares.shape != batch or not (shares >= 0).all() or not shares.any():
        raise InputError(
            "A band needs CSMs with shape (freq, mic, mic), and one weight of zero or more for "
            f"each, not all zero; got {request.csm.shape} and {shares.shape}."
        )
    with serial_blas(), jax.enable_x64(True):
        analysis = BandAnalysis(request, (shares > 0,), shares[shares > 0])
        power_map = analysis.map_on(grid)
        return BandResult(analysis.sources(), power_map)
