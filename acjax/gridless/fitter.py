"""The jitted fit as the host uses it: any number of sources in, NumPy arrays out."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import jax
import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.gridless import fit
from acjax.gridless.region import SearchRegion
from acjax.gridless.scan import Scanner
from acjax.gridless.subspace import MAX_SOURCES, Subspace
from acjax.runtime.padding import padded
from acjax.runtime.threads import usable_devices

# No model of a real measurement is better than this (−40 dB).
ERROR_FLOOR = 1e-4
# Slots that the kernels are compiled for; most scenes need only the first.
SLOTS = (12, MAX_SOURCES)
# Bins that they are compiled for: more than a job puts in a third octave of a 2 m array at 20 kHz.
_BINS = 256
# Most bands have no more, and share one array of zeros for the rest instead of copying their own.
_FIRST_BINS = 16
# While sources are counted, each may leave the space's depth by about this share of its distance.
# A distance or a speed of sound that is slightly off then defocuses nothing, and so adds no ghost.
_LOOSE_DEPTH = 0.01


@dataclass(frozen=True)
class Fit:
    """Sources at their best positions, with `fit.Projection`'s fields stacked over the bins.

    Derivatives are along the rows of each source's `frame`.
    """

    position: Float[np.ndarray, "source 3"]
    frame: Float[np.ndarray, "source 3 3"]
    constrained: Bool[np.ndarray, " source"]  # kept within the depth of the space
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


class Candidates:
    """Where a band's sources are sought: points of the space first, then all other directions."""

    def __init__(self, region: SearchRegion, whole: Subspace) -> None:
        self._region, self._mic_weights = region, whole.mic_weights
        self._finest = whole.inverse_wavelength.max()

    @cached_property
    def inside(self) -> Float[np.ndarray, "point 3"]:
        """Those in the space."""
        return self._region.inside_points(self._finest)

    @cached_property
    def scanner(self) -> Scanner:
        """Of all of them."""
        points = np.concatenate([self.inside, self._region.outside_points(self._finest)])
        return Scanner(points, self._region.array, self._mic_weights)

    @cached_property
    def highest_lobe(self) -> float:
        """See `SearchRegion.highest_lobe`."""
        return self._region.highest_lobe(self._finest)


class Fitter:
    """Fits and scans of one choice of a band's eigenvectors. Use it inside `jax.enable_x64`.

    A `Fit` holds only for the fitter that made it.

    Attributes:
        region: The array and the space.
        subspace: The band.
        candidates: Shared by all choices of eigenvectors.
        columns: How many eigenvectors any bin uses.
        most: The largest number of sources that the band can determine.
    """

    def __init__(
        self, region: SearchRegion, subspace: Subspace, candidates: Candidates | None = None
    ) -> None:
        self.region, self.subspace = region, subspace
        self.candidates = candidates or Candidates(region, subspace)
        self.columns = int(np.flatnonzero(subspace.used.any(axis=0))[-1]) + 1
        # A source takes one complex amplitude from each eigenvector, and its position from all.
        self._taken = 1 + (3 if region.space.has_depth else 2) / 2 / int(subspace.used.sum())
        self.most = max(sum(self.freedom(n + 1) >= 2 for n in range(MAX_SOURCES)), 1)
        self._bands: dict[int, fit.FittedBand] = {}

    def on(self, subspace: Subspace) -> "Fitter":
        """The fitter for another choice of bins and eigenvectors from the same band."""
        return Fitter(self.region, subspace, self.candidates)

    def freedom(self, count: int) -> float:
        """Complex degrees of freedom that `count` sources leave in each eigenvector."""
        return max(len(self.region.mics) - count * self._taken, 1)

    def _slots(self, count: int) -> int:
        return next(slots for slots in SLOTS if slots >= max(count, self.columns))

    def band(self, slots: int) -> fit.FittedBand:
        """The band on the device, padded for the kernels with this many slots."""
        if slots not in self._bands:
            data, bins = self.subspace, len(self.subspace.csm)
            room = _BINS * 8 ** int(np.ceil(np.log2(max(bins / _BINS, 1)) / 3))
            shape = (room - _FIRST_BINS, len(self.region.mics), slots)
            vectors = (data.vectors * data.used[:, None])[..., : self.columns]
            later = vectors[_FIRST_BINS:]
            vector_error = np.where(data.used, data.vector_error, 4.0)[:, : self.columns]
            fields = (
                self.region.array,
                data.mic_weights,
                np.int64(bins),
                padded(data.inverse_wavelength, (room,)),
                padded(vectors[:_FIRST_BINS], (_FIRST_BINS, *shape[1:])),
                padded(later, shape) if len(later) else _zeros(shape, usable_devices()[0]),
                padded(vector_error, (room, slots), 4.0),
            )
            self._bands[slots] = fit.FittedBand(*jax.device_put(fields))
        return self._bands[slots]

    def beam_widths(self, position: Float[np.ndarray, "source 3"]) -> Float[np.ndarray, "source 2"]:
        """`SearchRegion.beam_widths` in the middle of the band."""
        return self.region.beam_widths(position, self.subspace.inverse_wavelength.mean())

    def beams_from(self, place: np.ndarray, points: np.ndarray) -> Float[np.ndarray, " point"]:
        """`SearchRegion.beams_from` in the middle of the band."""
        return self.region.beams_from(place, points, self.subspace.inverse_wavelength.mean())

    def fit(
        self,
        position: Float[np.ndarray, "source 3"],
        error_floor: float,
        *,
        constrained: Bool[np.ndarray, " source"] | bool = False,
        free: Bool[np.ndarray, " source"] | bool = False,
        tolerance: float = 0.3,
        iterations: int = 25,
    ) -> Fit:
        """Move the sources to the nearest optimum.

        Args:
            position: Where they start.
            error_floor: The least relative error, in power, that the model is taken to have.
            constrained: Which of them must stay within the depth of the space.
            free: Which of them may take any distance, as those beside the region always may.
            tolerance: The gain in log-likelihood under which a step is the last.
            iterations: The most steps.
        """
        count, slots = len(position), self._slots(len(position))
        band, constrained = self.band(slots), np.broadcast_to(constrained, count)
        # Nothing is known of the distance of a source beside the region.
        near = constrained | self.region.contains(position, self.beam_widths(position) / 2)
        near &= np.logical_not(free)
        space, reach = self.region.space, self.region.reach(position)
        frame = space.frames(position)
        parameters = np.vecdot(frame, position[:, None])
        depth = np.where(near[:, None], space.depth_limits(position), parameters[:, 2:])
        # With nearly as many unknowns as data, loose distances would let any sources fit.
        loose = _LOOSE_DEPTH if self.freedom(count) > count / self.subspace.used.sum() * 3 else 1e-4
        depth_std = reach * np.where(constrained, 1e-9, np.where(near, loose, 0.2))
        parameters[:, 2] = np.where(
            constrained, np.clip(parameters[:, 2], *depth.T), parameters[:, 2]
        )
        # An empty slot needs some place that is clear of the array.
        start = padded(parameters, (slots, 3), np.pi * self.region.array.radius)
        fields = (
            np.arange(slots) < count,
            np.concatenate([frame, np.tile(np.eye(3), (slots - count, 1, 1))]),
            padded(depth, (slots, 2)),
            padded(depth_std, (slots,), 1.0),
            np.float64(error_floor),
        )
        prior = fit.Prior(*jax.device_put(fields))
        moved = fit.optimum(start, band, prior, tolerance, iterations) if count else start
        bins = [fit.at_bin(moved, band, prior, i) for i in range(len(self.subspace.csm))]
        found, parts, hessian = jax.tree.map(lambda *each: np.array(each), *(b[:3] for b in bins))
        points, extra_path = map(np.asarray, bins[0][3])
        k, j, weight = slice(count), slice(self.columns), max(len(self.region.mics) - count, 1)
        fitted_depth = np.asarray(moved)[k, 2]
        beyond = fitted_depth - np.clip(fitted_depth, *depth.T)
        return Fit(
            position=points[k],
            frame=frame,
            constrained=constrained,
            steering=found.steering[..., k],
            slopes=found.slopes[:, :, k],
            pseudoinverse=found.pseudoinverse[:, k],
            amplitude=found.amplitude[:, k, j],
            residual=found.residual[..., j],
            misfit=found.misfit[:, j],
            extra_path=extra_path[k],
            gradient_parts=weight * parts.sum(axis=0)[:, : 3 * count],
            hessian=weight * hessian.sum(axis=0)[: 3 * count, : 3 * count],
            depth_std=depth_std,
            cost=weight * np.log(found.misfit).sum() + np.sum((beyond / depth_std) ** 2) / 2,
        )

    @property
    def points(self) -> Float[np.ndarray, "point 3"]:
        """Of all `candidates`."""
        return self.candidates.scanner.points

    def gains(self, index: int, basis: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """How much of `residual` a source at each candidate, beside `basis`, explains in a bin."""
        shape = (len(basis), self._slots(max(basis.shape[1], residual.shape[1])))
        basis = padded(basis, shape)
        inverse_wavelength = self.subspace.inverse_wavelength[index]
        return self.candidates.scanner.gains(inverse_wavelength, basis, padded(residual, shape))

    def scan(self, found: Fit) -> Float[np.ndarray, " point"]:
        """A score for one more source at each candidate; a tone in one bin stands out in it."""
        bases = np.linalg.qr(found.steering).Q
        scaled = found.residual / np.sqrt(found.misfit)[:, None]
        return np.sum([self.gains(i, bases[i], scaled[i]) ** 2 for i in range(len(scaled))], axis=0)


@lru_cache(2 * len(SLOTS))
def _zeros(shape: tuple[int, ...], device: jax.Device) -> jax.Array:
    """Kept for each `device` that is the default in turn."""
    return jax.device_put(np.zeros(shape, complex))
