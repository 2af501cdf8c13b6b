"""Scenes, their cross-spectral matrices and their time signals, from a PRNG key.

Every function here is pure and works under `jit` and `vmap`. Each takes one scene.
"""

from acjax.simulate.csm import Measurement, exact_csm, noisy_pressure, pressure, sampled_csm
from acjax.simulate.mismatch import Mismatch, mismatched_transfer
from acjax.simulate.scenes import Scene, grid_scene, make_scene, random_count, uniform_scene
from acjax.simulate.signals import record

__all__ = [
    "Measurement",
    "Mismatch",
    "Scene",
    "exact_csm",
    "grid_scene",
    "make_scene",
    "mismatched_transfer",
    "noisy_pressure",
    "pressure",
    "random_count",
    "record",
    "sampled_csm",
    "uniform_scene",
]
