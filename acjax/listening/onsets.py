"""The moments at which a few seconds of sound depart from their own steady background.

Each block is whitened by the background's CSM. A steady source then counts no more than the noise
of one microphone, however loud it is, and sound from any other place stands out.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import binary_dilation
from scipy.signal import find_peaks

from acjax.listening.matrices import TINY, Matrices, Spectra, covariance, loaded, power

# In standard deviations of the background's level. Normal noise passes the first once in 10¹¹
# blocks, which leaves room for the heavier tails of real sound. An onset lasts down to the second.
_DETECTED, _LASTING = 7.0, 2.0
# A steady background's level is taken to vary by no less than this share.
_LEAST_SCATTER = 0.01
# A new onset rises 6 dB over what is left of the last one.
_RISE = np.log(4)
_LOADING = 1e-4


class Onsets(NamedTuple):
    """What stands out, and the background.

    Attributes:
        spans: Of each onset, the block before it, its highest, and the block after it.
        quiet: The blocks that hold only background.
        whitening: Matrices that turn the background into independent noise.
        level: That noise's power.
    """

    spans: list[tuple[int, int, int]]
    quiet: Bool[np.ndarray, " block"]
    whitening: Matrices
    level: float


def background(spectra: Spectra, quiet: np.ndarray, loading: float) -> Matrices:
    """The CSM of the quiet blocks. Digital silence gets a floor, 60 dB under the whole."""
    floor = 1e-6 * power(spectra).mean(dtype=float) + TINY
    identity = np.eye(spectra.shape[2], dtype=np.float32)
    return loaded(covariance(spectra[:, quiet]), loading) + np.float32(floor) * identity


def onsets(spectra: Spectra) -> Onsets:
    """The onsets in these blocks, most of which must be background."""
    loud = _deviations(power(spectra).mean(axis=(0, 2)))[0] > 4
    for _ in range(3):
        quiet = ~binary_dilation(loud)
        quiet = quiet if quiet.mean() > 0.3 else ~loud
        whitening = np.linalg.inv(np.linalg.cholesky(background(spectra, quiet, _LOADING)))
        energy = power(spectra @ whitening.swapaxes(1, 2)).sum(axis=2)
        # As if each block had been left out of the background (Sherman and Morrison).
        energy /= np.maximum(1 - energy * quiet / quiet.sum(), 0.01)
        levels = energy.mean(axis=0) / spectra.shape[2]
        deviations, typical = _deviations(levels)
        if not (quiet & (deviations > _DETECTED)).any():
            break
        loud = deviations > 4
    return Onsets(_spans(deviations, levels - typical), quiet, whitening, typical)


def _deviations(levels: Float[np.ndarray, " block"]) -> tuple[np.ndarray, float]:
    """How far each lies over the median, in robust standard deviations of the logarithm."""
    logs = np.log(levels + 1e-4 * levels.mean() + TINY)
    offsets = logs - np.median(logs)
    return offsets / max(1.4826 * np.median(abs(offsets)), _LEAST_SCATTER), float(np.median(levels))


def _spans(deviations: np.ndarray, excess: np.ndarray) -> list[tuple[int, int, int]]:
    lasting = np.pad(deviations > _LASTING, 1)
    heights = np.log(np.where(lasting, np.pad(excess, 1), 0).clip(TINY))
    peaks = [p for p in find_peaks(heights, prominence=_RISE)[0] if deviations[p - 1] > _DETECTED]
    spans = []
    for before, peak, after in zip(
        [0, *peaks], peaks, [*peaks[1:], len(heights) - 1], strict=False
    ):
        # The nearest of the lowest blocks on each side.
        first, last = peak - heights[before : peak + 1][::-1].argmin(), heights[peak : after + 1]
        spans.append((int(first) - 1, int(peak) - 1, int(peak + last.argmin()) - 1))
    return spans
