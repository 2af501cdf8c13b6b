"""The general network's map of a band, on a grid as fine as the wavelength asks for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.gridless.region import SearchRegion
from acjax.gridless.subspace import Subspace
from acjax.models.general import PHASE_STEPS
from acjax.models.problem import prepare, view
from acjax.models.shipped import predict
from acjax.models.tiles import Tiling
from acjax.physics.response import MAIN_LOBE
from acjax.runtime.memory import thread_count
from acjax.runtime.threads import in_threads, usable_devices
from acjax.runtime.tracing import single_precision
from acjax.spaces.directions import Directions
from acjax.spaces.lattice import Lattice
from acjax.spaces.peaks import merged_peaks
from acjax.spaces.space import Space

# A side is rounded up to one of these. Cells finer than the widest step separate more sources.
_SIZES = np.array([24, 40, 64, 96, 144, 216, 324, 486, 730])
_WIDEST_STEP = 0.7
_TILE = 832  # cells; whole tiles nearly fit the usual sizes
# Of the expected number of sources under a peak.
LIKELY, POSSIBLE = 0.45, 0.25


@dataclass(frozen=True)
class NetworkMap:
    """Power in Pa², summed over the band, and the expected number of sources, in each cell.

    The cells are those of `lattice`, draped on the `space` that was searched.
    """

    space: Space
    lattice: Lattice
    power: Float[np.ndarray, "*shape"]
    count: Float[np.ndarray, "*shape"]

    def peaks(self, least: float) -> tuple[np.ndarray, ...]:
        """Position, power and count of the peaks that count `least` or more, strongest first."""
        position, power, count = merged_peaks(self.power, self.lattice, self.count)
        position = self.space.draped(position)
        # Along an axis on which the space has no extent, all of the lattice stands for it.
        margin = np.where(self.space.spans > 0, self.lattice.step, np.inf)
        kept = (count >= least) & self.space.contains(position, margin)
        order = [peak for peak in np.argsort(-power) if kept[peak]]
        return position[order], power[order], count[order]

    def on(self, space: Space) -> Float[np.ndarray, "*shape"]:
        """The power on other points of the same space, interpolated or shared out by overlap."""
        lattice = self.lattice
        turned = isinstance(lattice, Directions) and (lattice.frame != np.eye(3)).any()
        if isinstance(space, Lattice) and not turned:
            return self._along_axes_of(space)
        # Each cell is cut into nine, and each part goes to the nearest point.
        fine = lattice.within(lattice.bounds, tuple(3 * count for count in lattice.shape))
        power = self._along_axes_of(fine).ravel()
        heard = power > 1e-6 * power.max()  # The rest shows in no picture and no level.
        points = space.draped(fine.position(fine.parameters[heard]))
        parts = power[heard] * self.space.contains(points, fine.step)
        return np.bincount(space.nearest_cell(points), parts, space.size).reshape(space.shape)

    def _along_axes_of(self, other: Lattice) -> Float[np.ndarray, "*shape"]:
        power = self.power
        for old, new in zip(self.lattice.axes[: power.ndim], other.axes, strict=False):
            power = np.tensordot(power, _overlap(old, new), (0, 0))
        return power


def _overlap(old: np.ndarray, new: np.ndarray) -> Float[np.ndarray, "old new"]:
    if len(new) > 2 * len(old):
        hat = np.maximum(1 - np.abs(new - old[:, None]) / (old[1] - old[0]), 0)
        return hat / hat.sum(axis=1, keepdims=True)
    edges = np.concatenate([[-np.inf], (new[1:] + new[:-1]) / 2, [np.inf]])
    return np.diff(np.clip((edges - old[:, None]) / (old[1] - old[0]) + 0.5, 0, 1))


def working_lattice(
    region: SearchRegion,
    sheet: Lattice,
    inverse_wavelength: float,
    shape: tuple[int, ...] | None,
    *,
    fine: bool,
) -> Lattice:
    """`sheet` with cells of a size that the network knows.

    Args:
        region: The array and the space.
        sheet: A sheet of the space, or all of a volume.
        inverse_wavelength: f / c of the highest bin.
        shape: The shape of a grid whose points should be among this one's, if they can be.
        fine: Whether to halve the step where that is cheap, for a map that no fit will refine.
    """
    span = region.phase_span(sheet, inverse_wavelength)
    needed = span / _WIDEST_STEP + 1
    if needed.max() > _SIZES[-1]:
        raise InputError(
            f"The region is {span.max() / MAIN_LOBE:.0f} beam widths across at this frequency; the "
            f"limit is {_SIZES[-1] * _WIDEST_STEP / MAIN_LOBE:.0f}. Search a smaller area."
        )
    if fine:
        needed = np.maximum(needed, np.minimum(2 * needed - 1, _SIZES[3]))
    counts = _SIZES[np.searchsorted(_SIZES, needed)]
    if shape is not None and len(shape) > 1:
        steps = np.maximum(np.array(shape[:2]) - 1, 1)
        refined = steps * np.ceil(np.maximum(needed - 1, 8) / steps).astype(int) + 1
        if (refined <= np.maximum(2 * counts, 64)).all() and (
            span / refined > PHASE_STEPS[0] / 2
        ).all():
            counts = refined
    # A region that is only a line or a point gets the width of a few beams.
    bounds, centre = sheet.bounds, sheet.probes[:1]
    beam = (region.beam_widths(centre, inverse_wavelength) / sheet.scales(centre)[:, :2]).T
    bounds[:2] += np.where(bounds[:2, :1] == bounds[:2, 1:], beam * [-1, 1], 0)
    if sheet.has_depth:
        phase = region.phase_slopes(centre, inverse_wavelength)[0, 2] * np.ptp(bounds[2])
        counts = np.append(counts, np.ceil(phase / _WIDEST_STEP + 1e-9).astype(int) + 1)
    return sheet.within(bounds, tuple(counts.tolist()))


def network_maps(
    region: SearchRegion,
    lattice: Lattice,
    data: Subspace,
    snapshots: float | None,
    stops: Sequence[int | None],
) -> Iterator[NetworkMap]:
    """The sum of the bins' maps after each of `stops` steps of the network; None stands for all.

    The sheets of a volume lie side by side in one picture, so that they compete for the sound.
    """
    device, averages = usable_devices()[0], np.float32(snapshots or 0)
    nx, ny = lattice.shape[:2]
    points = np.moveaxis(region.space.draped(lattice.points).reshape(nx, ny, -1, 3), 2, 0)
    tiling = Tiling((len(points) * nx, ny), _TILE if device.platform == "cpu" else 16 * _TILE)
    with jax.enable_x64(False):
        array = single_precision((region.array, data.mic_weights, region.sharpness))
        grid_view = view(tiling, np.float32(points).reshape(-1, 3), *jax.device_put(array))
    workers = min(thread_count(16 * lattice.size * (len(region.mics) + 64)), len(data.csm))

    def run(csm: np.ndarray, inverse_wavelength: float) -> Iterator[tuple]:
        problem = prepare(np.complex64(csm), grid_view, np.float32(inverse_wavelength), averages)
        yield from predict(problem, stops)

    def advance(steps: Iterator[tuple]) -> tuple:
        with jax.enable_x64(False), jax.default_device(device):
            return next(steps)

    runs: Iterable[Iterator[tuple]] = map(run, data.csm, data.inverse_wavelength)
    if stops[1:]:  # Otherwise each bin's memory is freed when it is done.
        runs = list(runs)
    for _ in stops:
        power, count = np.zeros((2, *tiling.shape))
        maps = in_threads(advance, runs, workers)
        for weight, (bin_power, bin_count) in zip(
            data.scale * data.csm.any(axis=(1, 2)), maps, strict=True
        ):
            power += weight * bin_power
            count += weight * bin_power * bin_count
        # Weighted by power, a tone counts in full and the bins without it not at all.
        stacked = np.stack([power, count / np.maximum(power, 1e-300)]).reshape(2, -1, nx, ny)
        yield NetworkMap(
            region.space, lattice, *np.moveaxis(stacked, 1, 3).reshape(2, *lattice.shape)
        )
