"""Scenes, their cross-spectral matrices and their time signals, from a PRNG key.

Every function of a key is pure, works under `jit` and `vmap`, and takes one scene. `radiate` takes
signals instead, and sources that may move.
"""

from acjax.physics.motion import Motion
from acjax.simulate.csm import Measurement, exact_csm, noisy_pressure, pressure, sampled_csm
from acjax.simulate.emitters import Source, line, radiate
from acjax.simulate.mismatch import Mismatch, mismatched_transfer
from acjax.simulate.scenes import Scene, grid_scene, make_scene, random_count, uniform_scene
from acjax.simulate.signals import record

__all__ = [
    "Measurement",
    "Mismatch",
    "Motion",
    "Scene",
    "Source",
    "exact_csm",
    "grid_scene",
    "line",
    "make_scene",
    "mismatched_transfer",
    "noisy_pressure",
    "pressure",
    "radiate",
    "random_count",
    "record",
    "sampled_csm",
    "uniform_scene",
]
