"""The general network's map of a band, on a grid as fine as the wavelength asks for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float

from acjax.beamforming.memory import thread_count
from acjax.errors import InputError
from acjax.gridless.peaks import merged_peaks
from acjax.gridless.region import BEAM, Region
from acjax.gridless.subspace import Subspace
from acjax.grids import Grid
from acjax.models.general import PHASE_STEPS
from acjax.models.problem import prepare, view
from acjax.models.shipped import predict
from acjax.models.tiles import Tiling
from acjax.threads import in_threads, usable_devices

# A side is rounded up to one of these. Cells finer than the widest step separate more sources.
_SIZES = np.array([24, 40, 64, 96, 144, 216, 324, 486, 730])
_WIDEST_STEP = 0.7
_TILE = 832  # cells; whole tiles nearly fit the usual sizes
# Of the expected number of sources under a peak.
LIKELY, POSSIBLE = 0.45, 0.25


@dataclass(frozen=True)
class NetworkMap:
    """Power in Pa², summed over the band, and the expected number of sources, in each cell."""

    grid: Grid
    power: Float[np.ndarray, "nx ny"]
    count: Float[np.ndarray, "nx ny"]

    def peaks(self, least: float) -> tuple[np.ndarray, ...]:
        """Position, power and count of the peaks that count `least` or more, strongest first."""
        position, power, count = merged_peaks(self.power, self.grid, self.count)
        order = [peak for peak in np.argsort(-power) if count[peak] >= least]
        return position[order], power[order], count[order]

    def on(self, axes: tuple[np.ndarray, np.ndarray]) -> Float[np.ndarray, "mx my"]:
        """The power on another grid of the same region, interpolated or shared out by overlap."""
        x, y = (_overlap(*pair) for pair in zip(self.grid.axes, axes, strict=False))
        return x.T @ self.power @ y


def _overlap(old: np.ndarray, new: np.ndarray) -> Float[np.ndarray, "old new"]:
    if len(new) > 2 * len(old):
        hat = np.maximum(1 - np.abs(new - old[:, None]) / (old[1] - old[0]), 0)
        return hat / hat.sum(axis=1, keepdims=True)
    edges = np.concatenate([[-np.inf], (new[1:] + new[:-1]) / 2, [np.inf]])
    return np.diff(np.clip((edges - old[:, None]) / (old[1] - old[0]) + 0.5, 0, 1))


def working_grid(
    region: Region,
    z: float,
    inverse_wavelength: float,
    shape: tuple[int, ...] | None,
    *,
    fine: bool,
) -> Grid:
    """A grid over the region in the plane `z`, with cells of a size that the network knows.

    Args:
        region: The array and the region.
        z: The plane.
        inverse_wavelength: f / c of the highest bin.
        shape: The shape of a grid whose points should be among this one's, if they can be.
        fine: Whether to halve the step where that is cheap, for a map that no fit will refine.
    """
    span = region.phase_span(z, inverse_wavelength)
    needed = span / _WIDEST_STEP + 1
    if needed.max() > _SIZES[-1]:
        raise InputError(
            f"The region is {span.max() / BEAM:.0f} beam widths across at this frequency; the "
            f"limit is {_SIZES[-1] * _WIDEST_STEP / BEAM:.0f}. Search a smaller area."
        )
    if fine:
        needed = np.maximum(needed, np.minimum(2 * needed - 1, _SIZES[3]))
    counts = _SIZES[np.searchsorted(_SIZES, needed)]
    if shape is not None:
        steps = np.maximum(np.array(shape[:2]) - 1, 1)
        refined = steps * np.ceil(np.maximum(needed - 1, 8) / steps).astype(int) + 1
        if (refined <= np.maximum(2 * counts, 64)).all() and (
            span / refined > PHASE_STEPS[0] / 2
        ).all():
            counts = refined
    # A region that is only a line or a point gets the width of a few beams.
    bounds = region.bounds[:2].copy()
    beam = BEAM / np.maximum(
        region.phase_slopes(np.array([[*bounds.mean(1), z]]), inverse_wavelength)[0, :2], 1
    )
    bounds += np.where(bounds[:, :1] == bounds[:, 1:], beam[:, None] * [-1, 1], 0)
    return Grid(bounds[0], bounds[1], z, tuple(counts.tolist()))


def network_maps(
    region: Region, grid: Grid, data: Subspace, snapshots: float | None, stops: Sequence[int | None]
) -> Iterator[NetworkMap]:
    """The sum of the bins' maps after each of `stops` steps of the network; None stands for all."""
    device, told = usable_devices()[0], np.float32(snapshots or 0)
    tiling = Tiling(grid.shape, _TILE if device.platform == "cpu" else 16 * _TILE)
    with jax.enable_x64(False):
        array = jax.tree.map(np.float32, (region.mics, data.mic_weights, region.flow))
        seen = view(tiling, np.float32(grid.points), *jax.device_put(array))
    workers = min(thread_count(16 * grid.size * (len(region.mics) + 64)), len(data.csm))

    def run(csm: np.ndarray, inverse_wavelength: float) -> Iterator[tuple]:
        problem = prepare(np.complex64(csm), seen, np.float32(inverse_wavelength), told)
        yield from predict(problem, stops)

    def advance(steps: Iterator[tuple]) -> tuple:
        with jax.enable_x64(False), jax.default_device(device):
            return next(steps)

    runs: Iterable[Iterator[tuple]] = map(run, data.csm, data.inverse_wavelength)
    if stops[1:]:  # Otherwise each bin's memory is freed when it is done.
        runs = list(runs)
    for _ in stops:
        power, count = np.zeros((2, *grid.shape))
        maps = in_threads(advance, runs, workers) if workers > 1 else map(advance, runs)
        for weight, (bin_power, bin_count) in zip(data.scale, maps, strict=True):
            power += weight * bin_power
            count += weight * bin_power * bin_count
        # Weighted by power, a tone counts in full and the bins without it not at all.
        yield NetworkMap(grid, power, count / np.maximum(power, 1e-300))
