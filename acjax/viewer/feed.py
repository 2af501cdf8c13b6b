"""The way of samples from a device to the analysis. It holds a few seconds, and never more."""

import threading
import time
from collections import deque

import numpy as np
from jaxtyping import Float

KEPT_SECONDS, _MOST_KEPT_VALUES = 10.0, 2**24
# The analysis takes no more than this at once, so that it catches up at once after a delay.
_MOST_WAITING_SECONDS = 0.5
# Blocks come in bursts, but over a second the most punctual one is never this much later.
_GAP_SECONDS = 0.1


class Feed:
    """Blocks of samples, put by one thread and taken by another.

    Attributes:
        seconds: How much is kept.
        trouble: Why no samples come, in a sentence; None while they do.
        losses: How often the device lost samples, and the time of day when it last did.
    """

    def __init__(self, sample_rate: float, channels: int) -> None:
        self._rate, self._lock = sample_rate, threading.Lock()
        self.seconds = min(KEPT_SECONDS, int(_MOST_KEPT_VALUES / channels / sample_rate) or 1)
        self._blocks: deque[np.ndarray] = deque()
        self._kept = self._waiting = self._received = 0
        self.trouble: str | None = None
        self.losses = 0, ""
        self.restart()

    def restart(self) -> None:
        """Tells it that the device starts anew."""
        self.arrival = self._second = time.monotonic()
        self._lag = self._last_lag = np.inf

    def put(self, block: Float[np.ndarray, "sample channel"], *, overflow: bool = False) -> None:
        """Takes a block, which must not change later; `overflow` if samples were lost before it."""
        with self._lock:
            self._blocks.append(block)
            self._kept += len(block)
            self._waiting += len(block)
            while self._kept - len(self._blocks[0]) >= self.seconds * self._rate:
                self._kept -= len(self._blocks.popleft())
            self._received += len(block)
            self.arrival, self.trouble = time.monotonic(), None
        if self._fell_behind() or overflow:
            self.losses = self.losses[0] + 1, time.strftime("%H:%M:%S")

    def _fell_behind(self) -> bool:
        """Not every driver reports a loss, so the samples are also counted against the clock."""
        self._lag = min(self._lag, self.arrival - self._received / self._rate)
        if self.arrival < self._second + 1:
            return False
        behind = self._lag > self._last_lag + _GAP_SECONDS
        self._second, self._last_lag, self._lag = self.arrival, self._lag, np.inf
        return behind

    def take(self) -> tuple[list[np.ndarray], float]:
        """The blocks that have come since the last call, and the seconds of them left out."""
        with self._lock:
            blocks, wanted = [], min(self._waiting, _MOST_WAITING_SECONDS * self._rate)
            for block in reversed(self._blocks):
                if wanted <= 0:
                    break
                blocks.append(block)
                wanted -= len(block)
            skipped, self._waiting = self._waiting - sum(map(len, blocks)), 0
        return blocks[::-1], skipped / self._rate

    def kept(self) -> list[np.ndarray]:
        """The blocks of the last `seconds`."""
        with self._lock:
            return list(self._blocks)
