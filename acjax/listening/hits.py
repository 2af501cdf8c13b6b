"""Where each onset of a stretch comes from, and its waveform at the centroid of the array."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter1d

from acjax.listening.beams import Beams
from acjax.listening.blocks import Samples, block_spectra, corrections, fields_of
from acjax.listening.climb import Points, climb
from acjax.listening.filters import FilterAndSum
from acjax.listening.matrices import TINY, Matrices, Spectra, adjoint, mean_diagonal, power
from acjax.listening.onsets import background, onsets
from acjax.runtime.padding import in_chunks
from acjax.spaces.space import Space

_BINS, _POINTS_AT_ONCE = 32, 512
# Only the start of an onset places it, since its echoes follow.
_PLACING_BLOCKS = 3
# Enough that the errors of a real array do not change a level through large weights.
_LOADING = 3e-3
_MOSTLY = 0.6


class Hit(NamedTuple):
    """One onset.

    Attributes:
        start: The sample of the stretch at which its waveform starts.
        position: In m.
        share: Of what it adds to the background, how much a point source there explains.
        waveform: What it alone gives at the centroid, with what is left of the background.
        residue: The mean square of that rest in each bin.
    """

    start: int
    position: Float[np.ndarray, "3"]
    share: float
    waveform: Float[np.ndarray, " sample"]
    residue: Float[np.ndarray, " freq"]


@dataclass(frozen=True, eq=False)
class HitFinder:
    """For the microphones of `beams`, in blocks of `size`, with the `bins` that find and place."""

    beams: Beams
    space: Space
    size: int
    bins: slice

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Of all bins, in Hz."""
        return np.fft.rfftfreq(self.size, 1 / self.beams.rate)

    @cached_property
    def _corrections(self) -> np.ndarray:
        return corrections(self.beams.measurement, self.beams.used, self.frequencies)

    def hits(self, samples: Samples, core: range) -> list[Hit]:
        """Those that are highest within the samples `core`."""
        hop, samples = self.size // 2, samples - samples.mean(axis=0, dtype=float).astype("f")
        scale = float(abs(samples).max() * abs(self._corrections).max())
        if not scale:
            return []
        # Block n is centred on sample (n + 1) · hop.
        spectra = block_spectra([samples], self.size, self._corrections / np.float32(scale))
        found = onsets(spectra[self.bins])
        spans = [span for span in found.spans if (span[1] + 1) * hop in core]
        if not spans:
            return []
        heads = np.zeros((len(spans), len(found.whitening), _PLACING_BLOCKS, spectra.shape[2]), "F")
        for head, (before, highest, after) in zip(heads, spans, strict=True):
            first = max(before + 1, highest + 2 - _PLACING_BLOCKS)
            part = spectra[self.bins, first : min(highest + 2, after)]
            head[:, : part.shape[1]] = part
        csm = background(spectra, found.quiet, _LOADING)
        places = self._places(heads, found.whitening, found.level)
        inverses = [np.linalg.inv(csm)] * len(spans)
        # Whitening all but removes an onset at a steady source's own place. That can only show
        # if it is far louder than the source, and then it needs no whitening.
        plain = np.eye(csm.shape[1], dtype=np.float32) / np.sqrt(mean_diagonal(csm))
        loud = (power(heads).max(axis=2) / mean_diagonal(csm[self.bins])[:, 0]).mean(axis=(1, 2))
        if again := [i for i, (_, share) in enumerate(places) if share < _MOSTLY and loud[i] > 6]:
            for i, place in zip(
                again, self._places(heads[again], plain[self.bins], 1), strict=True
            ):
                if place[1] > _MOSTLY:
                    places[i], inverses[i] = place, plain
        hits = []
        for (position, share), inverse, (before, _, after) in zip(
            places, inverses, spans, strict=True
        ):
            weights, residue = self._weights(position, inverse, spectra, before, after)
            start, stop = (before + 1) * hop, (after + 1) * hop
            waveform = self._waveform(samples, weights, start, stop)
            hits.append(Hit(start, position, share, waveform, residue * scale**2))
        return hits

    def _places(
        self, heads: np.ndarray, whitening: Matrices, level: float
    ) -> list[tuple[np.ndarray, float]]:
        """The position and the share of each, against a background of this level once whitened."""
        heads = heads @ whitening.swapaxes(1, 2)
        roughs = self._scanned(heads, whitening, level)
        return [self._placed(*each, whitening, level) for each in zip(heads, roughs, strict=True)]

    def _scores(
        self, heads: np.ndarray, whitening: Matrices, bins: np.ndarray, points: Points
    ) -> np.ndarray:
        """The whitened energy that a source at each point explains: its log-likelihood."""
        fields = whitening[bins] @ fields_of(
            self.beams.array, points, self.frequencies[self.bins][bins]
        )
        fields *= 1 / np.sqrt(power(fields).sum(axis=1, keepdims=True) + TINY)
        return power(heads[..., bins, :, :] @ fields.conj()).sum(axis=(-3, -2))

    def _scanned(self, heads: np.ndarray, whitening: Matrices, level: float) -> Points:
        """The best point of the space for each."""
        excess = _excess(heads, level)
        bins = _spread((excess / excess.sum(axis=1, keepdims=True)).sum(axis=0))
        chunks = in_chunks(self.space.points, _POINTS_AT_ONCE)
        scores = np.hstack([self._scores(heads, whitening, bins, chunk) for chunk in chunks])
        return self.space.points[scores[:, : self.space.size].argmax(axis=1)]

    def _placed(
        self, head: Spectra, rough: np.ndarray, whitening: Matrices, level: float
    ) -> tuple[np.ndarray, float]:
        bins = _spread(_excess(head, level))
        score = partial(self._scores, head, whitening, bins)
        centroid = self.beams.array.centroid
        position, best = climb(score, rough, self.space.step / 2, centroid, self.space.nearest)
        chance = level * np.count_nonzero(head[bins].any(axis=2))
        added = power(head[bins]).sum() - chance * head.shape[2]
        return position, float((best - chance) / max(added, TINY))

    def _weights(
        self, position: np.ndarray, inverse: Matrices, spectra: Spectra, before: int, after: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Capon's for the background alone, which so cannot cancel the onset; and what they leave.

        Bins in which much of the background is left, and the onset adds little, are shut.
        """
        field = fields_of(self.beams.array, position[None], self.frequencies)
        weights = inverse @ field
        weights /= (adjoint(field) @ weights).real + TINY
        usual = spectra[:, :: max(spectra.shape[1] // 128, 1)]
        # The median of an exponential distribution is ln 2 times its mean.
        rest = np.median(power(usual @ weights.conj())[..., 0], axis=1) / np.log(2)
        during = power(spectra[:, before + 1 : after] @ weights.conj()).mean(axis=(1, 2))
        stands_out = uniform_filter1d(during / (rest + TINY), 5) > 3
        passed = stands_out | (rest < 3 * np.median(rest[self.bins]))
        # A Hann window's squares add up to 3/8 of its length, and the spectrum is one-sided.
        residue = passed * rest * 2 / (3 / 8 * self.size**2)
        return weights * (passed[:, None] * self._corrections.conj())[..., None], residue

    def _waveform(self, samples: Samples, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
        filters, first = FilterAndSum(weights, blocks=4), max(start - self.size, 0)
        heard = np.r_[filters.push(samples[first : stop + self.size]), filters.finish()]
        return heard[start - first : stop - first, 0]


def _excess(heads: np.ndarray, level: float) -> np.ndarray:
    """The root of what each bin holds over the background, which keeps a ringing bin from all."""
    return np.sqrt(np.maximum(power(heads).mean(axis=-1).max(axis=-1) - level, 0) + 1e-6)


def _spread(weights: Float[np.ndarray, " freq"]) -> np.ndarray:
    """Bins that are spread as the weights are."""
    total = np.cumsum(weights)
    return np.searchsorted(total, total[-1] * (np.arange(_BINS) + 0.5) / _BINS)
