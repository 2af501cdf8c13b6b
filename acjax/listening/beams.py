"""The weights for some points, learned from a sample of the sound."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.listening.blocks import Samples, block_size, block_spectra, corrections, fields_of
from acjax.listening.matrices import TINY, Columns, covariance, mean_diagonal, power
from acjax.listening.pauses import learned_in_pauses
from acjax.listening.scene import modelled_points
from acjax.listening.steady import steady_weights
from acjax.measuring.measurement import Measurement
from acjax.physics.propagation import Propagation
from acjax.runtime.threads import serial_blas

# A block holds a room's early echoes but only one sound of speech. In a shorter one than so many
# crossing times, a source's field is smeared over other directions.
_BLOCK_SECONDS, _CROSSINGS = 0.04, 12
# The sample is so many blocks, and as many more as fit into so many complex numbers.
_FEWEST_BLOCKS, _MOST_BLOCKS, _MOST_VALUES = 64, 1024, 2**24


@dataclass(frozen=True, eq=False)
class Beams:
    """The `used` microphones of a measurement that is sampled at `rate` Hz."""

    measurement: Measurement
    used: Bool[np.ndarray, " mic"]
    rate: float

    @cached_property
    def array(self) -> Propagation:
        """Of the used microphones."""
        return self.measurement.array.for_mics(self.used)

    @property
    def columns(self) -> np.ndarray:
        """Their channels, counted from 0."""
        return self.measurement.columns[self.used]

    @cached_property
    def size(self) -> int:
        """Samples in a block, and taps in a filter."""
        array = self.measurement.array
        return block_size(array, self.rate, crossings=_CROSSINGS, seconds=_BLOCK_SECONDS)

    @property
    def sample_length(self) -> int:
        """How many samples to learn from, at most."""
        blocks = _MOST_VALUES // (self.size // 2 * len(self.used))
        return int(np.clip(blocks, _FEWEST_BLOCKS, _MOST_BLOCKS)) * self.size // 2

    @cached_property
    def _frequencies(self) -> np.ndarray:
        return np.fft.rfftfreq(self.size, 1 / self.rate)

    @cached_property
    def _corrections(self) -> Complex[np.ndarray, "freq mic"]:
        return corrections(self.measurement, self.used, self._frequencies)

    def weights(self, points: Float[np.ndarray, "point 3"], stretches: list[Samples]) -> Columns:
        """For the channels as they are recorded. Without stretches, those of delay-and-sum."""
        if stretches := [each for each in stretches if len(each) >= self.size]:
            with serial_blas():
                weights = self._learned(points, stretches)[..., : len(points)]
        else:
            fields = fields_of(self.array, points, self._frequencies)
            weights = fields / (power(fields).sum(axis=1, keepdims=True) + TINY)
        return weights * self._corrections.conj()[..., None]

    def _learned(self, points: np.ndarray, stretches: list[Samples]) -> Columns:
        spectra = block_spectra(stretches, self.size, self._corrections)
        csm = covariance(spectra)
        # Bins that are 60 dB under the loudest hold its leakage, and nothing to learn from.
        scale = mean_diagonal(csm)
        scale = 1 / np.maximum(scale, 1e-6 * scale[2:].max() + TINY)
        csm *= scale
        spectra *= np.sqrt(scale)
        points = modelled_points(points, csm, self._frequencies, self.array)
        fields = fields_of(self.array, points, self._frequencies)
        wavenumbers = 2 * np.pi * self._frequencies / self.array.speed_of_sound
        weights = steady_weights(csm, fields, self.array.mics, wavenumbers, spectra.shape[1])
        return learned_in_pauses(weights, spectra, csm, fields)
