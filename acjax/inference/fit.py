"""The model's CSM in each bin, and how far the measured one is from it.

    R = w diag(n) + d Γ + Σ pₖ Tₖ + known

holds each microphone's noise, a diffuse field and the sources. For Gaussian sound, a CSM C from N
averages has the log-likelihood −N (ln det R + tr R⁻¹C). Errors of the array's gains, phases and
positions leave a rest that averaging does not remove. They raise w, and they scatter C about R as
fewer averages would. So N is not taken from the recording but measured from that scatter, as in
quasi-likelihood (Wedderburn, Biometrika 61, 1974).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Complex, Float
from scipy.linalg import lapack

from acjax.gridless.region import SearchRegion
from acjax.inference.bins import Bins, coherent_share, diffuse_coherence
from acjax.inference.field import Field, fields_of
from acjax.inference.source import Source
from acjax.runtime.tracing import single_precision

# The columns of `Fit.power`. That of source k is 2 + k.
NOISE, DIFFUSE, SOURCES = 0, 1, slice(2, None)
# The variance of one microphone's noise power about the mean of all, before any is measured.
_NOISE_VARIANCE = 0.25
# A bin's scatter is pulled towards the median of all as if that were so many more observations.
_POOLING = 8


def trace(a: np.ndarray, b: np.ndarray) -> Float[np.ndarray, " bin"]:
    """tr(a b) in each bin, where that is real."""
    return np.einsum("bij,bji->b", a, b).real.astype(float)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """A view of the diagonals, which can be written to."""
    return np.einsum("...ii->...i", matrices)


def purity(csm: np.ndarray) -> Float[np.ndarray, " bin"]:
    """One over the number of equal waves that would make each matrix."""
    size = np.maximum(diagonal(csm).real.sum(axis=1), 1e-30)[:, None, None]
    return trace(unit := csm / size, unit).clip(1e-6, 1)


@dataclass(frozen=True, eq=False)
class Fit:
    """The model, with values for all its parameters.

    Attributes:
        bins: The data.
        region: The array and the space.
        diffuse: Γ.
        fields: Of the sources.
        power: w, d and each p, in each bin.
        noise: n, with a mean of one.
        stretch: The speed of sound as given, over that to which `bins` were corrected.
    """

    bins: Bins
    region: SearchRegion
    diffuse: Complex[np.ndarray, "bin mic mic"]
    fields: tuple[Field, ...]
    power: Float[np.ndarray, "bin part"]
    noise: Float[np.ndarray, "bin mic"]
    stretch: float = 1.0

    @classmethod
    def of_noise(cls, bins: Bins, region: SearchRegion) -> "Fit":
        """The start of any search: no source."""
        diffuse = diffuse_coherence(region.array, bins.inverse_wavelength)
        rest = np.maximum(1 - diagonal(bins.known).real.mean(axis=1), 0.01)
        return cls(
            bins, region, diffuse, (), np.outer(rest, [0.9, 0.1]), np.ones(bins.csm.shape[:2])
        )

    @property
    def sources(self) -> list[Source]:
        return [field.source for field in self.fields]

    @property
    def centres(self) -> Float[np.ndarray, "source 3"]:
        return np.reshape([source.centre for source in self.sources], (-1, 3))

    @property
    def mic_count(self) -> int:
        return self.noise.shape[1]

    def only(self, kept: Sequence[int]) -> "Fit":
        """With only these of its sources."""
        columns = [NOISE, DIFFUSE, *(2 + index for index in kept)]
        return replace(
            self, fields=tuple(self.fields[i] for i in kept), power=self.power[:, columns]
        )

    def without(self, *dropped: int) -> "Fit":
        return self.only([index for index in range(len(self.fields)) if index not in dropped])

    def added(self, sources: Sequence[Source], power: Float[np.ndarray, "bin source"]) -> "Fit":
        """With further sources."""
        fields = self.fields + fields_of(sources, self.region, self.bins)
        return replace(self, fields=fields, power=np.column_stack([self.power, power]))

    def beside(self, other: "Fit") -> "Fit":
        """With the sound of the sources of another fit as a known part."""
        return replace(self, bins=self.bins._replace(known=self.bins.known + other.sound))

    def part(self, which: np.ndarray) -> "Fit":
        """In some of its bins."""
        noise_alone = replace(
            self,
            bins=self.bins.part(which),
            diffuse=self.diffuse[which],
            fields=(),
            power=self.power[which, :2],
            noise=self.noise[which],
        )
        return noise_alone.added(self.sources, self.power[which, SOURCES])

    @cached_property
    def sound(self) -> Complex[np.ndarray, "bin mic mic"]:
        """Σ pₖ Tₖ."""
        total, columns = np.zeros_like(self.diffuse), []
        for field, power in zip(
            self.fields, single_precision(self.power[:, SOURCES].T), strict=True
        ):
            if field.source.is_compact:
                columns.append(field.columns * np.sqrt(power)[:, None, None])
            else:
                total += field.matrix * power[:, None, None]
        if columns:
            stacked = np.concatenate(columns, axis=1)
            total += stacked.mT @ stacked.conj()
        return total

    @cached_property
    def csm(self) -> Complex[np.ndarray, "bin mic mic"]:
        """R."""
        total = self.diffuse * single_precision(self.power[:, DIFFUSE, None, None])
        total += self.sound
        total += self.bins.known
        diagonal(total)[:] += self.power[:, NOISE, None] * self.noise
        return total

    @cached_property
    def _inverted(self) -> tuple[np.ndarray, np.ndarray]:
        """R⁻¹ and ln det R; LAPACK's own routines take a third of the time of NumPy's."""
        inverse_root = np.empty_like(self.csm)
        for matrix, result in zip(self.csm, inverse_root, strict=True):
            root, failed = lapack.cpotrf(matrix, lower=True)
            if failed:  # Only a step far too long gets here, and its cost then rules it out.
                root = 1e3 * np.eye(len(matrix), dtype=np.complex64)
            result[:] = lapack.ctrtri(root, lower=True)[0]
        log_det = -2 * np.log(diagonal(inverse_root).real.astype(float)).sum(axis=1)
        return inverse_root.conj().mT @ inverse_root, log_det

    @property
    def inverse(self) -> Complex[np.ndarray, "bin mic mic"]:
        """R⁻¹."""
        return self._inverted[0]

    @cached_property
    def ratio(self) -> Complex[np.ndarray, "bin mic mic"]:
        """R⁻¹C, which is the identity where the model fits."""
        return self.inverse @ self.bins.csm

    @cached_property
    def _mean_ratio(self) -> Float[np.ndarray, " bin"]:
        return np.maximum(diagonal(self.ratio).real.mean(axis=1, dtype=float), 1e-30)

    @property
    def cost(self) -> Float[np.ndarray, " bin"]:
        """ln det R + tr R⁻¹C."""
        return self._inverted[1] + self.mic_count * self._mean_ratio

    @property
    def rescaled_cost(self) -> Float[np.ndarray, " bin"]:
        """The least `cost` of any multiple of R."""
        return self._inverted[1] + self.mic_count * (np.log(self._mean_ratio) + 1)

    @cached_property
    def misfit(self) -> Complex[np.ndarray, "bin mic mic"]:
        """R⁻¹C − 1, for that multiple."""
        misfit = self.ratio / single_precision(self._mean_ratio)[:, None, None]
        diagonal(misfit)[:] -= 1
        return misfit

    def pooled(self, scatter: np.ndarray, observations: float) -> Float[np.ndarray, " bin"]:
        """A scatter from so many observations in each bin, steadied by the other bins."""
        pooled = (observations * scatter + _POOLING * np.median(scatter)) / (
            observations + _POOLING
        )
        return np.maximum(pooled, np.maximum(1 / self.bins.snapshots, 1e-5))

    @cached_property
    def scatter(self) -> Float[np.ndarray, " bin"]:
        """The variance of an entry of the whitened misfit: 1 / N, or more."""
        free = max(self.mic_count * (self.mic_count - 1) - len(self.fields), self.mic_count)
        return self.pooled(trace(self.misfit, self.misfit) / free, free)

    @cached_property
    def own_scatter(self) -> Float[np.ndarray, "bin source"]:
        """`scatter` between each source's waves and all others, where its errors show."""
        squared, free = self.misfit @ self.misfit, self.mic_count - 1
        filters = (field.after(self.inverse) for field in self.fields)
        shares = (
            trace(x, squared) / np.maximum(diagonal(x).real.sum(axis=1), 1e-30) for x in filters
        )
        return np.reshape(
            [self.pooled(x / free, 2 * free) for x in shares], (-1, len(self.power))
        ).T

    @cached_property
    def unexplained(self) -> Float[np.ndarray, " bin"]:
        """The share of the sound that is coherent between microphones, and not in the model."""
        excess = np.sqrt(np.maximum(self.scatter - 1 / self.bins.snapshots, 0))
        return np.minimum((self.power[:, NOISE] + self.power[:, DIFFUSE]) * excess, 1)

    @property
    def energies(self) -> Float[np.ndarray, "bin source"]:
        """The `energy` of each source's field."""
        return np.reshape([f.energy for f in self.fields], (-1, len(self.power))).T

    def waves_heard(self, index: int) -> Float[np.ndarray, " bin"]:
        """p tr(R⁻¹T) of a source: how many of its waves stand out from all other sound."""
        own = diagonal(self.fields[index].after(self.inverse)).real.sum(axis=1)
        return own * self.power[:, 2 + index]

    @cached_property
    def drowned(self) -> Bool[np.ndarray, " source"]:
        """Which sources lie under the reverberation, and 5 dB or more under the loudest."""
        own = self.power[:, SOURCES] * self.energies
        ambient = self.unexplained + self.power[:, DIFFUSE] * coherent_share(self.diffuse)
        # Each is compared in the bins that it sounds in.
        itself = np.sum(own**2, axis=0)
        return (itself < ambient @ own) & (3 * itself < own.max(axis=1, initial=0) @ own)

    @cached_property
    def sharing(self) -> float:
        """How many bins share one error: 1 for noise and reverberation, all for a wrong gain."""
        variance = self.scatter[:, None] * (diagonal(self.inverse) * diagonal(self.csm)).real
        pull = diagonal(self.misfit) / np.sqrt(variance)  # of each bin on each microphone's gain
        together = np.sum(abs(pull.sum(axis=0)) ** 2) - np.sum(abs(pull) ** 2)
        return float(np.clip(1 + together / max(pull.size, np.sum(abs(pull) ** 2)), 1, len(pull)))

    @cached_property
    def least_error(self) -> Float[np.ndarray, " bin"]:
        """The noise that an error of `Bins.floor` in the sources' waves would look like."""
        size = np.linalg.norm(self.sound.reshape(len(self.sound), -1), axis=1)
        # The smear is modelled to first order. Between walls, the second is above the floor.
        beyond = np.reshape([f.smear**2 / f.energy for f in self.fields], (-1, len(size)))
        return self.bins.floor * size / self.mic_count + np.vecdot(beyond.T, self.power[:, SOURCES])

    @cached_property
    def averages(self) -> Float[np.ndarray, " bin"]:
        """N, such that the bins count as independent."""
        floor = len(self.power) * (self.least_error / self.power[:, NOISE]) ** 2
        return 1 / (self.scatter * self.sharing + floor)

    def with_noise_refitted(self) -> "Fit":
        """One step of each microphone's noise towards its most likely value."""
        heard = np.vecdot(self.inverse, self.ratio).real  # the diagonal of R⁻¹CR⁻¹
        ratio = heard / diagonal(self.inverse).real / self._mean_ratio[:, None]
        trust = _NOISE_VARIANCE / (_NOISE_VARIANCE + self.scatter[:, None])
        noise = np.maximum(1 + trust * (self.noise * ratio - 1), 0.1)
        return replace(self, noise=noise / noise.mean(axis=1, keepdims=True))
