"""The faults that only a channel's samples show: clipped, constant or not finite."""

import numpy as np
from jaxtyping import Float

from acjax.checks.channels import Findings

CLIPPED_SHARE = 1e-3
# Even a sampled tone is on its peak at most twice as often as on another value.
_PILE = 2.5
# Depths under a limit, as shares of the range: the limit itself, then five layers.
_DEPTHS = np.array([0.0005, 0.01, 0.02, 0.03, 0.04, 0.05])
_RESTING_SHARE = 0.75  # A value held for this long is the silence between pulses.
_RUN = 32  # samples whose extremes are found together


class SampleWatch:
    """Counts what only the samples show, as they stream past."""

    def __init__(self, channels: int) -> None:
        self._length = 0
        self._low, self._high = np.full(channels, np.inf), np.full(channels, -np.inf)
        self._non_finite, self._held = np.zeros((2, channels), int)
        self._layers = np.zeros((channels, len(_DEPTHS)), int)

    def add(self, chunk: Float[np.ndarray, "sample channel"]) -> np.ndarray:
        """Take in the next samples, and return them with zeros for those that are not finite."""
        whole, rest = np.split(chunk, [len(chunk) // _RUN * _RUN])
        # The extremes of short runs show which few of them need a closer look.
        parts = whole.reshape(-1, _RUN, chunk.shape[1]), rest[:, None]
        lows, highs = [runs.min(axis=1) for runs in parts], [runs.max(axis=1) for runs in parts]
        low, high = np.vstack(lows).min(axis=0), np.vstack(highs).max(axis=0)
        if not np.isfinite([low, high]).all():
            finite = np.isfinite(chunk)
            self._non_finite += (~finite).sum(axis=0)
            return self.add(np.where(finite, chunk, 0))
        span = np.maximum(high.astype(float) - low, 1e-30)
        for limit, extremes in ((low, lows), (high, highs)):
            layers = sum(_layers(*each, limit, span) for each in zip(parts, extremes, strict=True))
            assert isinstance(layers, np.ndarray)
            layers[layers[:, 0] > _RESTING_SHARE * len(chunk)] = 0
            layers[:, 0] = np.maximum(layers[:, 0] - 1, 0)  # One sample always is the limit.
            self._layers += layers
            for i in np.flatnonzero(layers[:, 0] > np.maximum(_PILE * layers[:, 1], 1)):
                self._held[i] += _held(chunk[:, i].astype(float), limit[i], span[i])
        self._low, self._high = np.minimum(self._low, low), np.maximum(self._high, high)
        self._length += len(chunk)
        return chunk

    @property
    def silent(self) -> bool:
        """Whether no channel ever changed its value."""
        return bool((self._low == self._high).all() and not self._non_finite.any())

    def faults(self) -> Findings:
        """Channels that are clipped, constant or not finite."""
        found: Findings = {}
        # Clipping piles samples up at a limit, whatever its value, and leaves the layers under it
        # evenly filled. A signal locked to the sample clock leaves layers empty, and one with flat
        # tops crowds the first.
        piled, first, deeper = self._layers[:, 0], self._layers[:, 1], self._layers[:, 2:]
        even = deeper.all(axis=1) & (first > 0) & (first < deeper.sum(axis=1))
        clipped = np.where(even & (piled > _PILE * first), piled, self._held)
        for i in np.flatnonzero(clipped > max(CLIPPED_SHARE * self._length, 8)).tolist():
            found[i] = "clipped", f"{clipped[i] / self._length:.1%} of its samples"
        for i in np.flatnonzero((self._low == self._high) & (not self.silent)).tolist():
            found[i] = "dead", "its value never changes"
        for i in np.flatnonzero(self._non_finite).tolist():
            found[i] = "non-finite", f"{self._non_finite[i]:,} of its samples"
        return found


def _layers(
    runs: Float[np.ndarray, "run sample channel"],
    extremes: Float[np.ndarray, "run channel"],
    limit: Float[np.ndarray, " channel"],
    span: Float[np.ndarray, " channel"],
) -> np.ndarray:
    """For each channel, the number of samples in each of the `_DEPTHS`."""
    reach = (_DEPTHS[-1] * span).astype(extremes.dtype)
    run, channel = np.divmod(np.flatnonzero(abs(extremes - limit) < reach), len(limit))
    gaps = abs(runs[run, :, channel] - limit[channel, None])
    close = np.flatnonzero(gaps < reach[channel, None])
    channel = channel[close // runs.shape[1]]
    layer = np.searchsorted(_DEPTHS[:-1], gaps.ravel()[close] / span[channel])
    counts = np.bincount(channel * len(_DEPTHS) + layer, minlength=len(limit) * len(_DEPTHS))
    return counts.reshape(len(limit), -1)


def _held(samples: Float[np.ndarray, " sample"], limit: float, span: float) -> int:
    """How many samples equal the limit exactly, if no clean periodic signal would do that."""
    depth = abs(samples - limit) / span
    on = depth == 0
    if on.sum() <= _PILE * np.count_nonzero(~on & (depth < _DEPTHS[1])):
        return 0
    # Finer differences than these are rounding, and no noise.
    values, counts = np.unique(np.round(depth * 2**17), return_counts=True)
    steps = values / np.diff(values).min()
    if steps[-1] < min(1 / _DEPTHS[1], 1.5 * len(steps)) and np.allclose(
        steps, steps.round(), atol=0.05
    ):
        return 0  # A quiet signal in a few integers, or an ideal square wave.
    flat = 4 * np.count_nonzero(on[:-2] & on[1:-1] & on[2:]) >= on.sum()
    return int(on.sum()) if flat or on.sum() > _PILE * counts[1:-1].max() else 0
