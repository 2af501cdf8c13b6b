"""Finding the channels that would spoil a result.

Each test returns {index: (kind, evidence)}. Levels are judged in the analysed bins alone, so
offsets, and hum outside those bins, count for nothing.
"""

import numpy as np
from jaxtyping import Complex, Float
from scipy.spatial.distance import cdist

Findings = dict[int, tuple[str, str]]

CLIPPED_SHARE = 1e-3
LEVEL_TOLERANCE_DB = 4.5
_MAJORITY = 0.4


class SampleWatch:
    """Counts what only the samples show, as they stream past."""

    def __init__(self, channels: int) -> None:
        self._length = 0
        self._low, self._high = np.full(channels, np.inf), np.full(channels, -np.inf)
        self._non_finite, self._at_limit, self._near_limit = np.zeros((3, channels), int)

    def add(self, chunk: Float[np.ndarray, "sample channel"]) -> np.ndarray:
        """Take in the next samples, and return them with zeros for those that are not finite."""
        low, high = chunk.min(axis=0), chunk.max(axis=0)
        if not np.isfinite([low, high]).all():
            finite = np.isfinite(chunk)
            self._non_finite += (~finite).sum(axis=0)
            chunk = np.where(finite, chunk, 0)
            low, high = chunk.min(axis=0), chunk.max(axis=0)
        self._count_extremes(chunk, low, high)
        self._low, self._high = np.minimum(self._low, low), np.maximum(self._high, high)
        self._length += len(chunk)
        return chunk

    def _count_extremes(self, chunk: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        # Clipping piles samples up at the limit, whatever its value. A tone also returns to its
        # peak, but even a sampled one is on it at most twice as often as just under it.
        margin = (high - low) / 100
        outer = np.flatnonzero((chunk > high - margin) | (chunk < low + margin))
        sample, channel = np.divmod(outer, len(low))
        values = chunk[sample, channel]
        at_limit = np.minimum(high[channel] - values, values - low[channel]) < margin[channel] / 20
        self._at_limit += np.maximum(np.bincount(channel[at_limit], minlength=len(low)) - 2, 0)
        self._near_limit += np.bincount(channel[~at_limit], minlength=len(low))

    @property
    def silent(self) -> bool:
        """Whether no channel ever changed its value."""
        return bool((self._low == self._high).all() and not self._non_finite.any())

    def faults(self) -> Findings:
        """Channels that are clipped, constant or not finite."""
        found: Findings = {}
        piled = (self._at_limit > 2.5 * self._near_limit) & (self._near_limit > 0)
        for i in np.flatnonzero(
            piled & (self._at_limit > max(CLIPPED_SHARE * self._length, 8))
        ).tolist():
            found[i] = "clipped", f"{self._at_limit[i] / self._length:.1%} of its samples"
        for i in np.flatnonzero((self._low == self._high) & (not self.silent)).tolist():
            found[i] = "dead", "its value never changes"
        for i in np.flatnonzero(self._non_finite).tolist():
            found[i] = "non-finite", f"{self._non_finite[i]:,} of its samples"
        return found


def matrix_faults(csm: Complex[np.ndarray, "freq mic mic"]) -> Findings:
    """Channels whose row of a stored CSM is all zero, or is not finite."""
    empty = ~csm.any(axis=(0, 2))
    found = dict.fromkeys(
        np.flatnonzero(empty & ~empty.all()).tolist(), ("dead", "its spectra are zero")
    )
    bad = ~np.isfinite(csm).all(axis=0)
    bad |= bad.T
    while bad.any():
        worst = int(bad.sum(axis=1).argmax())
        found[worst] = "non-finite", "its spectra hold NaN or infinity"
        bad[worst] = bad[:, worst] = False
    return found


def level_faults(
    csm: Complex[np.ndarray, "freq mic mic"],
    frequencies: Float[np.ndarray, " freq"],
    mics: Float[np.ndarray, "mic 3"],
) -> Findings:
    """Channels far louder than the rest in some third octave, or far quieter in most.

    A near source, or interference, makes levels differ honestly. So a channel must stand out both
    from the scatter over the array and from the microphones around it.
    """
    autopower = np.einsum("fii->fi", csm).real.astype(float)
    third = np.round(3 * np.log2(np.maximum(frequencies, 1)))
    power = np.array([autopower[third == index].mean(axis=0) for index in np.unique(third)])
    # Bands of nothing but rounding and leakage say nothing about the channels.
    typical = np.median(power, axis=1)
    power = power[typical > 1e-7 * typical.max()]
    if len(mics) < 4 or not power.size:
        return {}
    level = 10 * np.log10(np.maximum(power, 1e-20 * power.max()))
    strongest = np.median(autopower, axis=1).argmax()
    distances = cdist(mics, mics)
    found = _deaf(csm[strongest], distances)
    if len(found) >= _MAJORITY * len(mics):
        return found
    excess = level - np.median(level, axis=1, keepdims=True)
    scatter = 1.4826 * np.median(abs(excess), axis=1, keepdims=True)
    neighbours = np.argsort(distances, axis=1)[:, 1:6]
    local = level - np.median(level[:, neighbours], axis=2)
    stands_out = (abs(excess) > np.maximum(LEVEL_TOLERANCE_DB, 6 * scatter)) & (
        (abs(local) > LEVEL_TOLERANCE_DB) | (abs(excess) > 15)
    )
    for i in np.flatnonzero((stands_out & (excess < 0)).mean(axis=0) >= 0.5).tolist():
        found[i] = "dead", f"{-np.median(excess[:, i]):.0f} dB under the other channels"
    for i in np.flatnonzero((stands_out & (excess > 0)).any(axis=0)).tolist():
        found[i] = "noisy", f"{excess[:, i].max():.0f} dB over the other channels"
    return found


def _deaf(csm: Complex[np.ndarray, "mic mic"], distances: Float[np.ndarray, "mic mic"]) -> Findings:
    """Channels that are coherent with no other, where the sound field does not account for that.

    This finds a fault at an ordinary level, and faults too many to leave a median to judge by.
    """
    power = np.diag(csm).real.astype(float)
    scale = np.sqrt(np.where(power > 0, power, np.inf))
    coherence = (abs(csm) / np.outer(scale, scale)) ** 2
    np.fill_diagonal(coherence, 0)
    best = coherence.max(axis=1)
    hearing = best > 0.7
    if hearing.sum() < 3:
        return {}
    with np.errstate(divide="ignore"):
        excess = 10 * np.log10(np.maximum(power, 0) / np.median(power[hearing]))
    deaf = (best < 0.3) & (abs(excess) > 15)
    deaf &= deaf.mean() >= _MAJORITY
    # The field is coherent here if a neighbour's partners lie further off than this channel does.
    reach = (distances * (coherence > 0.7)).max(axis=1)
    nearest = np.argsort(distances, axis=1)[:, 1]
    deaf |= (best < 0.1) & (reach[nearest] > 1.5 * distances[np.arange(len(csm)), nearest])
    return {
        i: ("noisy" if excess[i] > 3 else "dead", "it does not hear what the others do")
        for i in np.flatnonzero(deaf).tolist()
    }
