"""The jitted fit as the host uses it: any number of sources in, NumPy arrays out."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import jax
import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.gridless import fit
from acjax.gridless.region import BEAM, Region
from acjax.gridless.scan import Scanner
from acjax.gridless.subspace import MAX_SOURCES, Subspace
from acjax.threads import usable_devices

# No model of a real measurement is better than this (−40 dB).
TRUST = 1e-4
# Slots that the kernels are compiled for; most scenes need only the first.
SLOTS = (12, MAX_SOURCES)
# Bins that they are compiled for: more than a job puts in a third octave of a 2 m array at 20 kHz.
_BINS = 256
# Most bands have no more, and share one array of zeros for the rest instead of copying their own.
_FIRST_BINS = 16
# While sources are counted, each may leave the region's z by about this share of its distance.
# A distance or a speed of sound that is slightly off then defocuses nothing, and so adds no ghost.
_LOOSE_DEPTH = 0.01


@dataclass(frozen=True)
class Fit:
    """Sources at their best positions, with `fit.Projection`'s fields stacked over the bins."""

    position: Float[np.ndarray, "source 3"]
    held: Bool[np.ndarray, " source"]  # kept within the region's range of z
    steering: Complex[np.ndarray, "bin mic source"]
    slopes: Complex[np.ndarray, "bin mic source 3"]
    pseudoinverse: Complex[np.ndarray, "bin source mic"]
    amplitude: Complex[np.ndarray, "bin source column"]
    residual: Complex[np.ndarray, "bin mic column"]
    misfit: Float[np.ndarray, "bin column"]
    extra_path: Float[np.ndarray, "source mic"]
    gradient_parts: Float[np.ndarray, "mic coordinate"]
    hessian: Float[np.ndarray, "coordinate coordinate"]
    depth_std: Float[np.ndarray, " source"]
    cost: float  # the negative log-likelihood, comparable between fits with equally many sources

    @property
    def count(self) -> int:
        return len(self.position)


class Fitter:
    """Fits and scans of one band in one region. Use it inside `jax.enable_x64`.

    Attributes:
        region: The array and the region.
        subspace: The band.
        columns: How many eigenvectors any bin uses.
        most: The largest number of sources that the band can determine.
    """

    def __init__(self, region: Region, subspace: Subspace) -> None:
        self.region = region
        self._bands: dict[int, fit.Band] = {}
        self.use(subspace)

    def use(self, subspace: Subspace) -> None:
        """Go on with another choice of eigenvectors from the same band."""
        self.subspace = subspace
        self.columns = int(np.flatnonzero(subspace.used.any(axis=0))[-1]) + 1
        self.most = max(sum(self.freedom(n + 1) >= 2 for n in range(MAX_SOURCES)), 1)
        self._bands.clear()

    def freedom(self, count: int) -> float:
        """Complex degrees of freedom that `count` sources leave in each eigenvector."""
        coordinates = 2 if self.region.is_plane else 3
        # A source takes one complex amplitude from each eigenvector, and its position from all.
        return max(
            len(self.region.mics) - count * (1 + coordinates / 2 / self.subspace.used.sum()), 1
        )

    def _slots(self, count: int) -> int:
        return next(slots for slots in SLOTS if slots >= max(count, self.columns))

    def band(self, slots: int) -> fit.Band:
        """The band on the device, padded for the kernels with this many slots."""
        if slots not in self._bands:
            data, bins = self.subspace, len(self.subspace.csm)
            room = _BINS * 8 ** int(np.ceil(np.log2(max(bins / _BINS, 1)) / 3))
            shape = (room - _FIRST_BINS, len(self.region.mics), slots)
            vectors = (data.vectors * data.used[:, None])[..., : self.columns]
            later = vectors[_FIRST_BINS:]
            scatter = np.where(data.used, data.scatter, 4.0)[:, : self.columns]
            fields = (
                self.region.mics,
                data.mic_weights,
                self.region.flow,
                np.int64(bins),
                padded(data.inverse_wavelength, (room,)),
                padded(vectors[:_FIRST_BINS], (_FIRST_BINS, *shape[1:])),
                padded(later, shape) if len(later) else _zeros(shape, usable_devices()[0]),
                padded(scatter, (room, slots), 4.0),
            )
            self._bands[slots] = fit.Band(*jax.device_put(fields))
        return self._bands[slots]

    def beam_widths(self, position: Float[np.ndarray, "source 3"]) -> Float[np.ndarray, "source 2"]:
        """Width in m along x and y of the main lobe at each position, at most its distance."""
        slopes = self.region.phase_slopes(position, self.subspace.inverse_wavelength.mean())
        return BEAM / np.maximum(slopes[:, :2], BEAM / self._reach(position)[:, None])

    def beams_from(self, place: np.ndarray, points: np.ndarray) -> Float[np.ndarray, " point"]:
        """How many beam widths lie between the directions of `place` and of each point."""
        reach = self._reach(place[None])
        offset = points * (reach / self._reach(points))[:, None] - place
        slopes = self.region.phase_slopes(place[None], self.subspace.inverse_wavelength.mean())
        return np.linalg.norm(offset * slopes, axis=-1) / BEAM

    def _reach(self, position: np.ndarray) -> np.ndarray:
        return np.maximum(np.linalg.norm(position, axis=-1), self.region.array_radius)

    def fit(
        self,
        position: Float[np.ndarray, "source 3"],
        trust: float,
        *,
        held: Bool[np.ndarray, " source"] | bool = False,
        free: Bool[np.ndarray, " source"] | bool = False,
        tolerance: float = 0.3,
        iterations: int = 25,
    ) -> Fit:
        """Move the sources to the nearest optimum.

        Args:
            position: Where they start.
            trust: The least relative error, in power, that the model is taken to have.
            held: Which of them must stay within the region's range of z.
            free: Which of them may take any distance, as those beside the region always may.
            tolerance: The gain in log-likelihood under which a step is the last.
            iterations: The most steps.
        """
        count, slots = len(position), self._slots(len(position))
        band, held = self.band(slots), np.broadcast_to(held, count)
        # Nothing is known of the distance of a source beside the region.
        near = held | self.region.contains(position, self.beam_widths(position) / 2)
        near &= np.logical_not(free)
        depth = np.where(near[:, None], self.region.bounds[2], position[:, 2:])
        # With nearly as many unknowns as data, loose distances would let any sources fit.
        loose = _LOOSE_DEPTH if self.freedom(count) > count / self.subspace.used.sum() * 3 else 1e-4
        depth_std = self._reach(position) * np.where(held, 1e-9, np.where(near, loose, 0.2))
        start = np.tile(self.region.bounds[:, 1] + self.region.array_radius * np.pi, (slots, 1))
        start[:count] = position
        start[:count, 2] = np.where(held, np.clip(position[:, 2], *depth.T), position[:, 2])
        fields = (
            np.arange(slots) < count,
            padded(depth, (slots, 2)),
            padded(depth_std, (slots,), 1.0),
            np.float64(trust),
        )
        prior = fit.Prior(*jax.device_put(fields))
        moved = fit.refine(start, band, prior, tolerance, iterations) if count else start
        bins = [fit.inspect(moved, band, prior, i) for i in range(len(self.subspace.csm))]
        found, route, parts, hessian = jax.tree.map(lambda *each: np.array(each), *bins)
        k, j, weight = slice(count), slice(self.columns), max(len(self.region.mics) - count, 1)
        position = np.asarray(moved)[k]
        beyond = position[:, 2] - np.clip(position[:, 2], *depth.T)
        return Fit(
            position=position,
            held=held,
            steering=found.steering[..., k],
            slopes=found.slopes[:, :, k],
            pseudoinverse=found.pseudoinverse[:, k],
            amplitude=found.amplitude[:, k, j],
            residual=found.residual[..., j],
            misfit=found.misfit[:, j],
            extra_path=route.extra_path[0, k],
            gradient_parts=weight * parts.sum(axis=0)[:, : 3 * count],
            hessian=weight * hessian.sum(axis=0)[: 3 * count, : 3 * count],
            depth_std=depth_std,
            cost=weight * np.log(found.misfit).sum() + np.sum((beyond / depth_std) ** 2) / 2,
        )

    @cached_property
    def highest_lobe(self) -> float:
        """See `Region.highest_lobe`."""
        return self.region.highest_lobe(self.subspace.inverse_wavelength.max())

    @cached_property
    def _scanner(self) -> tuple[Scanner, int]:
        region, finest = self.region, self.subspace.inverse_wavelength.max()
        inside = region.inside_points(finest)
        points = np.concatenate([inside, region.outside_points(finest)])
        return Scanner(points, region.mics, self.subspace.mic_weights, region.flow), len(inside)

    @property
    def candidates(self) -> Float[np.ndarray, "point 3"]:
        """Where sources are looked for: the region's points, then the other directions."""
        return self._scanner[0].points

    @property
    def inside_count(self) -> int:
        """How many of the candidates lie in the region."""
        return self._scanner[1]

    def gains(self, index: int, basis: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """How much of `residual` a source at each candidate, beside `basis`, explains in a bin."""
        shape = (len(basis), self._slots(max(basis.shape[1], residual.shape[1])))
        basis = padded(basis, shape)
        inverse_wavelength = self.subspace.inverse_wavelength[index]
        return self._scanner[0].gains(inverse_wavelength, basis, padded(residual, shape))

    def scan(self, found: Fit) -> Float[np.ndarray, " point"]:
        """A score for one more source at each candidate; a tone in one bin stands out in it."""
        bases = np.linalg.qr(found.steering).Q
        scaled = found.residual / np.sqrt(found.misfit)[:, None]
        return np.sum([self.gains(i, bases[i], scaled[i]) ** 2 for i in range(len(scaled))], axis=0)


@lru_cache(2 * len(SLOTS))
def _zeros(shape: tuple[int, ...], device: jax.Device) -> jax.Array:
    """Kept for each `device` that is the default in turn."""
    return jax.device_put(np.zeros(shape, complex))


def padded(values: np.ndarray, shape: tuple[int, ...], fill: float = 0.0) -> np.ndarray:
    padded = np.full(shape, fill, values.dtype)
    padded[tuple(slice(size) for size in values.shape)] = values
    return padded
