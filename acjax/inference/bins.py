"""The cross-spectra that the model is fitted to, each scaled to a mean autopower of one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float, Int
from scipy.spatial.distance import cdist

from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, cross_spectra
from acjax.runtime.tracing import single_precision
from acjax.spaces.directions import FAR

# No array is taken to follow its model better than this, in power: 0.1 dB and 0.7°.
ERROR_FLOOR = 3e-4
# Further under the loudest source than these 30 dB, a fit mends its own small errors.
DYNAMIC_RANGE = 1e-3
_DIFFUSE_DIRECTIONS = 512


class Bins(NamedTuple):
    """Frequency bins of any number of bands.

    Attributes:
        csm: With `floor` added to its diagonal.
        narrow: That of a narrower bin, in which an echo is still coherent with its source.
        known: The part of it that is not fitted, such as a measured background.
        scale: The mean autopower that was divided out, times the bin's weight in its band.
        inverse_wavelength: f / c in 1/m.
        spread: The standard deviation of f / c within the bin.
        snapshots: Independent averages; infinite if unknown.
        overlap: How many times more its noise counts in a band, for that of its neighbours.
        floor: The least error that the model is taken to have, in power.
        leaked: Whether its coherent sound may have leaked in from another frequency.
        band: The index of the bin's band.
    """

    csm: Complex[np.ndarray, "bin mic mic"]
    narrow: Complex[np.ndarray, "bin mic mic"]
    known: Complex[np.ndarray, "bin mic mic"]
    scale: Float[np.ndarray, " bin"]
    inverse_wavelength: Float[np.ndarray, " bin"]
    spread: Float[np.ndarray, " bin"]
    snapshots: Float[np.ndarray, " bin"]
    overlap: Float[np.ndarray, " bin"]
    floor: Float[np.ndarray, " bin"]
    leaked: Bool[np.ndarray, " bin"]
    band: Int[np.ndarray, " bin"]

    def stretched(self, factor: float) -> "Bins":
        """For a speed of sound that is so many times lower."""
        return self._replace(inverse_wavelength=self.inverse_wavelength * factor)

    def part(self, which: np.ndarray) -> "Bins":
        """Some of the bins."""
        return Bins(*(field[which] for field in self))


def coherent_share(csm: Complex[np.ndarray, "bin mic mic"]) -> Float[np.ndarray, " bin"]:
    """The RMS cross-spectrum of matrices with a mean autopower of one."""
    return np.linalg.norm(cross_spectra(csm), axis=(1, 2)) / csm.shape[-1]


def removed_noise(csm: Complex[np.ndarray, "bin mic mic"]) -> Float[np.ndarray, " bin"]:
    """The least white noise that makes a CSM whole, if its diagonal was removed or reduced."""
    own, lift = np.einsum("bii->bi", csm).real.astype(float), np.zeros(len(csm))
    # Otherwise no cross-spectrum exceeds its two auto-spectra.
    reduced = (abs(csm).max(axis=2) > 1.01 * np.sqrt(abs(own) * own.max(axis=1)[:, None])).any(1)
    lift[reduced] = -np.linalg.eigvalsh(csm[reduced].astype(complex))[:, 0].clip(max=0)
    return lift


def band_bins(
    csm: Complex[np.ndarray, "bin mic mic"],
    inverse_wavelength: Float[np.ndarray, " bin"],
    weights: Float[np.ndarray, " bin"],
    *,
    width: float = 0.0,
    snapshots: float | None = None,
    independent: float | None = None,
    background: Complex[np.ndarray, "bin mic mic"] | None = None,
    background_snapshots: float | None = None,
    narrow: np.ndarray | None = None,
    leaking: np.ndarray | None = None,
    floor: float = ERROR_FLOOR,
) -> Bins:
    """The bins of one band that are not silent.

    Args:
        csm: In Pa². Where the diagonal was removed or reduced, white noise is put back.
        inverse_wavelength: f / c in 1/m.
        weights: Of each bin in the band's power.
        width: That of a Hann bin, as f / c.
        snapshots: The number of averages, if it is known.
        independent: The number of independent bins that would average noise as well as these.
        background: Its CSMs, which are still part of `csm`.
        background_snapshots: Its number of averages.
        narrow: See `Bins`.
        leaking: The cross power in each bin that may have come from louder frequencies.
        floor: See `Bins`.
    """
    identity, own = np.eye(csm.shape[-1]), np.einsum("bii->bi", csm).real.astype(float)
    lift = removed_noise(csm)
    power = own.mean(axis=1) + lift
    heard = np.flatnonzero(power > 0)
    unit = power[heard, None, None]
    loading = (lift[heard, None, None] / unit + floor) * identity
    unit_csm = (csm[heard] / unit + loading).astype(np.complex64)
    same, variance = np.ones(len(heard)), 1 / (snapshots or math.inf)
    unit_narrow, known = unit_csm, 0 * unit_csm
    if narrow is not None:
        unit_narrow = single_precision(narrow[heard] / unit + loading + 0j)
    if background is not None:
        known = single_precision(background[heard] / unit + 0j)
        variance += 1 / (background_snapshots or math.inf)  # It scatters as the measurement does.
    from_elsewhere = 0 if leaking is None else 4 * leaking[heard] / power[heard]
    return Bins(
        csm=unit_csm,
        narrow=unit_narrow,
        known=known,
        scale=(power * weights)[heard],
        inverse_wavelength=inverse_wavelength[heard],
        spread=same * width / math.sqrt(3),
        snapshots=same * (1 / variance if variance else math.inf),
        overlap=same * min(len(csm) / (independent or len(csm)), 2),
        floor=same * floor,
        leaked=coherent_share(unit_csm) < from_elsewhere,
        band=np.zeros(len(heard), int),
    )


def joined_bands(bands: Sequence[Bins]) -> Bins:
    """The bins of all these bands, which are numbered in this order."""
    numbered = (bins._replace(band=bins.band + index) for index, bins in enumerate(bands))
    return Bins(*map(np.concatenate, zip(*numbered, strict=True)))


def diffuse_coherence(
    array: Propagation, inverse_wavelength: Float[np.ndarray, " bin"]
) -> Complex[np.ndarray, "bin mic mic"]:
    """The CSM of unit sound from all directions alike: sinc(k d), unless something shades it."""
    if not any(effect.SHADES for effect in array.effects):
        gaps = single_precision(2 * cdist(array.mics, array.mics))
        return np.sinc(single_precision(inverse_wavelength)[:, None, None] * gaps).astype(
            np.complex64
        )
    height = np.linspace(-1, 1, 2 * _DIFFUSE_DIRECTIONS + 1)[1::2]
    around = np.sqrt(1 - height**2) * np.exp(1j * np.pi * (1 + 5**0.5) * np.arange(len(height)))
    heard = SteeringVectors(array, FAR * np.column_stack([around.real, around.imag, height]))
    vectors = np.stack([heard.vectors(each * array.speed_of_sound) for each in inverse_wavelength])
    return vectors.mT @ vectors.conj() * single_precision(len(array.mics) / len(height))


def scaled_bin_count(count: int, mic_count: int) -> int:
    """`count` bins for 64 microphones or more, and as many times more as an array is smaller."""
    return count * max(64 // mic_count, 1)
