"""A simulated scene, for trying the viewer without an array."""

import itertools
import threading
import time

import jax
import numpy as np

from acjax import simulate
from acjax.measuring.measurement import open_measurement
from acjax.results import REFERENCE_PRESSURE
from acjax.settings import Settings
from acjax.viewer.feed import Feed

# x, y and z in m; the level in dB up to Nyquist; and the seconds in which it swells and fades.
SOURCES = (
    (0.25, 0.12, 1.0, 80.0, 7.0),
    (-0.3, -0.15, 1.0, 80.0, 4.0),
    (-0.1, 0.25, 1.0, 77.0, 2.5),
)
DEFAULTS = {"array": "vogel64", "calibration": 1.0}
REGION = {"distance": 1.0, "area": ((-0.6, 0.6), (-0.45, 0.45))}
_NOISE_DB, _DEPTH_DB = 60.0, 15.0
_BLOCK, _BLOCKS_IN_LOOP = 1024, 24


class Scene:
    """A `Sound` of three sources of white noise, in Pa, at the array of the settings."""

    name, sample_rate = "a simulated scene", 48_000.0

    def __init__(self, settings: Settings) -> None:
        array = open_measurement(
            None, Settings(array=settings.array, array_unit=settings.array_unit)
        ).array
        self._mics, self.channels = array.mics + array.centroid, len(array.mics)
        places = ", ".join(f"({x:g}, {y:g}, {z:g})" for x, y, z, *_ in SOURCES)
        self.notes = [
            f"Three simulated sources swell and fade at {places} m. For sound of your own, give "
            "acjax view a recording, or --device."
        ]

    def play(self, feed: Feed, stop: threading.Event) -> None:
        """Mixes a loop of each source into blocks, at the pace of the clock."""
        loops, periods = self._loops(), np.array(SOURCES)[:, 4]
        feed.restart()
        start = time.monotonic()
        for count in itertools.count():
            seconds = (count + 1) * _BLOCK / self.sample_rate
            if stop.wait(max(start + seconds - time.monotonic(), 0)):
                return
            gains = 10 ** (-_DEPTH_DB / 20 * np.sin(np.pi * seconds / periods) ** 2)
            parts = loops[count % _BLOCKS_IN_LOOP]
            feed.put(np.einsum("s,snm->nm", np.append(gains, 1).astype(np.float32), parts))

    def _loops(self) -> np.ndarray:
        """With shape (block, source, sample, mic); the last source is the sensors' noise."""
        table, duration = np.array(SOURCES), _BLOCKS_IN_LOOP * _BLOCK / self.sample_rate
        powers = REFERENCE_PRESSURE**2 * 10 ** (np.append(table[:, 3], _NOISE_DB) / 10)
        loops = [
            simulate.record(
                jax.random.key(seed),
                self._mics,
                table[:, :3],
                alone[:-1],
                sample_rate=self.sample_rate,
                duration=duration,
                noise_power=alone[-1],
            )
            for seed, alone in enumerate(np.diag(powers))
        ]
        return np.stack([np.split(np.asarray(loop), _BLOCKS_IN_LOOP) for loop in loops], axis=1)
