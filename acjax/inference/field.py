"""The CSM that a source of unit power gives in each bin, and how it changes with the source."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy.spatial.distance import cdist

from acjax.gridless.region import SearchRegion
from acjax.inference.bins import Bins, scaled_bin_count
from acjax.inference.source import Axes, Source, axes_at, level_ends, moved
from acjax.physics.propagation import Propagation
from acjax.runtime.padding import in_chunks
from acjax.runtime.tracing import single_precision

_POINTS, _BINS = 8, 8  # in one call of the kernel, for 64 microphones
_MOST_ELEMENTS = 160

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


@jax.jit
def _waves(array: Propagation, points: Array, inverse_wavelength: Array) -> Array:
    def heard(offset: Array) -> Array:
        paths = array.paths(points + offset[:3])
        return jax.vmap(lambda each: array.transfer(paths, each + offset[3]))(inverse_wavelength)

    along = jax.vmap(
        lambda axis: jax.jvp(heard, (jnp.zeros(4, axis.dtype),), (axis,)), out_axes=(None, 0)
    )
    transfer, slopes = along(jnp.eye(4, dtype=points.dtype))
    return jnp.concatenate([transfer[None], slopes])


def waves(
    array: Propagation, points: np.ndarray, inverse_wavelength: np.ndarray
) -> Complex[np.ndarray, "5 bin point mic"]:
    """The transfer from each point, and its derivatives with x, y, z and f / c."""
    given, mics = single_precision(array), len(array.mics)
    groups = in_chunks(single_precision(inverse_wavelength), scaled_bin_count(_BINS, mics))
    chunks = in_chunks(single_precision(points), _POINTS)
    result = np.empty((5, *groups.shape, *chunks.shape[:2], mics), np.complex64)
    for group, chunk in np.ndindex(len(groups), len(chunks)):
        result[:, group, :, chunk] = _waves(given, chunks[chunk], groups[group])
    return result.reshape(5, groups.size, -1, mics)[:, : len(inverse_wavelength), : len(points)]


def towards(mics: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit vector and the distance from each point to each microphone."""
    offset = mics - points[:, None]
    distance = np.maximum(np.linalg.norm(offset, axis=-1, keepdims=True), 1e-9)
    return offset / distance, distance


def pattern_terms(region: SearchRegion, points: np.ndarray) -> Float[np.ndarray, "point mic 5"]:
    """What a `Source.pattern` weights: one, the direction, and the path beyond the mean."""
    unit, distance = towards(region.mics, points)
    beyond = (distance - distance.mean(axis=1, keepdims=True)) / region.array.radius
    return np.concatenate([np.ones_like(distance), unit, beyond], axis=-1)


def pattern_metric(terms: Float[np.ndarray, "*batch row 5"]) -> Float[np.ndarray, "*batch 5 5"]:
    """U, for which |U b|² is the mean square of the pattern b, and a little more.

    That little keeps a pattern from growing where the microphones hardly see it.
    """
    spread = np.var(terms[..., 1:4], axis=-2).sum(axis=-1)[..., None, None]
    ridge = 1e-3 * (spread * np.diag([1, 1, 1, 1, 0]) + np.diag([1e-11] * 4 + [1]))
    return np.linalg.cholesky(terms.mT @ terms / terms.shape[-2] + ridge).mT


def elements(source: Source, mics: np.ndarray, highest: float) -> tuple[np.ndarray, np.ndarray]:
    """Each end's share in the points that stand for a source up to f / c, and their weights."""
    if not source.is_line:
        return np.ones((1, 1)), np.ones(1)
    span = source.ends[1] - source.ends[0]
    paths = towards(mics, np.linspace(source.ends[0], source.ends[1], 5))[0] @ span
    # Gauss-Legendre is exact from one point for each four radians of phase along the line.
    needed = 2 * np.pi * highest * np.ptp(paths, axis=1).max() / 4 + 4
    along, weights = _gauss_legendre(min(_POINTS * math.ceil(needed / _POINTS), _MOST_ELEMENTS))
    return np.column_stack([1 - along, 1 + along]) / 2, weights / 2


@dataclass(frozen=True, eq=False)
class Field:
    """One source in some bins.

    Its parameters are three steps for each end, then four for a pattern, then one for a blur.

    Attributes:
        source: The source.
        region: The array and the space.
        inverse_wavelength: f / c of each bin.
        spread: Its standard deviation within each bin.
        shares: Of each end in each of its elements.
        weights: Of the elements.
        transfer: From each element, as `waves` gives it.
    """

    source: Source
    region: SearchRegion
    inverse_wavelength: Float[np.ndarray, " bin"]
    spread: Float[np.ndarray, " bin"]
    shares: Float[np.ndarray, "element end"]
    weights: Float[np.ndarray, " element"]
    transfer: Complex[np.ndarray, "5 bin element mic"]

    @cached_property
    def points(self) -> Float[np.ndarray, "element 3"]:
        return self.shares @ self.source.ends

    @cached_property
    def axes(self) -> Axes:
        return axes_at(self.region, self.source.ends)

    @cached_property
    def _terms(self) -> Float[np.ndarray, "element mic 5"]:
        return pattern_terms(self.region, self.points)

    @cached_property
    def _amplitude(self) -> Float[np.ndarray, "element 1"]:
        """A transfer is for 1 Pa at the centroid, which a line's far end falls short of."""
        reach = self.region.reach
        return (np.sqrt(self.weights) * reach(self.source.centre) / reach(self.points))[:, None]

    @cached_property
    def pattern_steps(self) -> Float[np.ndarray, "4 5"]:
        """Changes of the pattern that are orthonormal over the microphones, to it as well."""
        assert self.source.pattern is not None
        root = pattern_metric(self._terms.reshape(-1, 5))
        basis = np.linalg.qr((root @ self.source.pattern)[:, None], mode="complete").Q
        return np.linalg.solve(root, basis[:, 1:]).T

    def _directivity(self, pattern: np.ndarray | None) -> Float[np.ndarray, "element mic"]:
        return np.ones((1, 1)) if pattern is None else self._terms @ pattern

    @cached_property
    def _size(self) -> float:
        return math.sqrt(
            np.sum(self.weights[:, None] * self._directivity(self.source.pattern) ** 2, 0).mean()
        )

    @cached_property
    def gains(self) -> Float[np.ndarray, "element mic"]:
        """What multiplies each transfer; the directivity in it has a mean square of one."""
        return single_precision(
            self._amplitude * self._directivity(self.source.pattern) / self._size
        )

    @cached_property
    def columns(self) -> Complex[np.ndarray, "bin column mic"]:
        """Each element's wave, and then what the spread of frequencies in a bin adds to each."""
        wave, by_frequency = self.transfer[0] * self.gains, self.transfer[4] * self.gains
        energy = np.maximum(np.vecdot(wave, wave).real, 1e-30)
        smear = by_frequency - wave * (np.vecdot(wave, by_frequency) / energy)[..., None]
        smear *= single_precision(self.spread)[:, None, None]
        # The smear takes its power from the wave, as in the series of a Gaussian.
        taken = 1 + np.vecdot(smear, smear).real / energy
        return np.concatenate([wave, smear], axis=1) / np.sqrt(np.tile(taken, 2))[..., None]

    @cached_property
    def energy(self) -> Float[np.ndarray, " bin"]:
        """The mean square over the microphones."""
        flat = self.columns.reshape(len(self.columns), -1)
        return np.vecdot(flat, flat).real.astype(float) / len(self.region.mics) + 1e-30

    @cached_property
    def smear(self) -> Float[np.ndarray, " bin"]:
        """The part of `energy` that the spread of frequencies in a bin takes from the waves."""
        flat = self.columns[:, len(self.weights) :].reshape(len(self.columns), -1)
        return np.vecdot(flat, flat).real / len(self.region.mics)

    @cached_property
    def _blur_rate(self) -> Float[np.ndarray, "bin mic mic"]:
        """The logarithm of the coherence that a unit blur leaves."""
        centre = self.source.centre[None]
        across = towards(self.region.mics, centre)[0][0] * self.region.reach(centre)
        wavenumber = single_precision(2 * np.pi * self.inverse_wavelength)[:, None, None]
        return wavenumber**2 * single_precision(cdist(across, across, "sqeuclidean") / -2)

    @cached_property
    def _coherence(self) -> Float[np.ndarray, "bin mic mic"]:
        # The limit keeps float32 from slowing down on numbers near its smallest.
        return np.exp(np.maximum(self._blur_rate * single_precision(self.source.blur), -30))

    @cached_property
    def matrix(self) -> Complex[np.ndarray, "bin mic mic"]:
        """The CSM."""
        sharp = self.columns.mT @ self.columns.conj()
        return sharp * self._coherence if self.source.blur else sharp

    def after(self, *matrices: np.ndarray) -> Complex[np.ndarray, "bin mic mic"]:
        """The product of these matrices and `matrix`."""
        product = self.columns.mT if self.source.is_compact else self.matrix
        for matrix in matrices[::-1]:
            product = matrix @ product
        return product @ self.columns.conj() if self.source.is_compact else product

    @cached_property
    def slopes(self) -> Complex[np.ndarray, "parameter bin element mic"]:
        """The derivative of each element's wave with each parameter but the blur."""
        source, reach = self.source, self.region.reach
        steps = self.axes.steps.reshape(-1, 3)
        shares = np.repeat(self.shares.T, 3, axis=0)[:, :, None]

        def nearer(points: np.ndarray) -> np.ndarray:
            """The relative growth of their reach."""
            beyond = np.linalg.norm(points, axis=1) > self.region.array.radius
            return (steps @ points.T * beyond / reach(points) ** 2)[:, :, None]

        fading = nearer(source.centre[None]) / len(source.ends) - shares * nearer(self.points)
        of_gains = self.gains * fading
        if source.pattern is not None:
            small = (
                1e-4
                * self.region.array.radius
                / np.linalg.norm(steps, axis=1)
                * (reach(source.centre) / self.region.array.radius) ** 0.5
            )
            beside = self.points + (small[:, None] * steps)[:, None]
            terms = pattern_terms(self.region, beside.reshape(-1, 3)).reshape(
                len(steps), *self._terms.shape
            )
            turning = (terms - self._terms) @ source.pattern / small[:, None, None]
            of_gains = of_gains + self._amplitude / self._size * shares * turning
            patterns = [self._amplitude * self._directivity(each) for each in self.pattern_steps]
            of_gains = np.concatenate([of_gains, patterns])
        slopes = single_precision(of_gains)[:, None] * self.transfer[0]
        along = np.tensordot(np.complex64(steps), self.transfer[1:4], 1)
        slopes[: len(steps)] += along * single_precision(shares * self.gains)[:, None]
        return slopes

    def matrix_slopes(self) -> Complex[np.ndarray, "parameter bin mic mic"]:
        """The derivative of `matrix` with each parameter; that of the blur is its logarithm."""
        half = self.slopes.mT @ self.columns[:, : len(self.weights)].conj()
        slopes = half + half.conj().mT
        if not self.source.blur:
            return slopes
        by_blur = self.matrix * (self._blur_rate * single_precision(self.source.blur))
        return np.concatenate([slopes * self._coherence, by_blur[None]])

    @property
    def parameter_count(self) -> int:
        source = self.source
        return source.ends.size + 4 * (source.pattern is not None) + bool(source.blur)

    def stepped(self, step: Float[np.ndarray, " parameter"]) -> Source:
        """The source after a step of its parameters."""
        ends, pattern, blur = self.source
        if pattern is not None:
            pattern = pattern / self._size + step[ends.size :][:4] @ self.pattern_steps
        ends = moved(self.region, ends, self.axes, step[: ends.size].reshape(-1, 3))
        return Source(
            level_ends(self.region, ends), pattern, blur and blur * np.clip(1 + step[-1], 1 / 4, 4)
        )


def fields_of(sources: Sequence[Source], region: SearchRegion, bins: Bins) -> tuple[Field, ...]:
    """The field of each source, from one pass through the propagation model."""
    if not sources:
        return ()
    lines = bins.inverse_wavelength, bins.spread
    parts = [elements(source, region.mics, lines[0].max()) for source in sources]
    points = [shares @ source.ends for (shares, _), source in zip(parts, sources, strict=True)]
    every = waves(region.array, np.concatenate(points), lines[0])
    each = np.split(every, np.cumsum(list(map(len, points)))[:-1], axis=2)
    return tuple(
        Field(source, region, *lines, *part, transfer)
        for source, part, transfer in zip(sources, parts, each, strict=True)
    )
