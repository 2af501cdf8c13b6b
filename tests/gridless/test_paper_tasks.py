"""The shipped model on a few scenes of each paper's task."""

import jax
import numpy as np
import pytest

import acjax
from acjax.papers import castellini_scenes, xu_scenes
from acjax.papers.monopoles import Sound


@pytest.mark.parametrize(
    ("frequency", "count", "sound", "size", "target"),
    [
        (800, 6, Sound(), 8, 5e-4),
        (400, 6, Sound(), 8, 5e-3),
        (800, 6, Sound(snr_db=40.0), 40, 5e-3),
        (2000, 25, Sound(), 4, 1e-3),
        (20_000, 1, Sound(), 4, 1e-4),
    ],
)
def test_xu(frequency, count, sound, size, target):
    setup, placement = xu_scenes.paper_setup(frequency), xu_scenes.Placement((count, count))
    with jax.enable_x64(True):
        csm, truth = xu_scenes.examples(jax.random.key(3), size, setup, placement, sound)
    power = acjax.source_map(np.complex64(csm), frequency, setup.mics, setup.grid)
    assert xu_scenes.mae(xu_scenes.strength_map(power, setup), truth).mean() < target


def test_castellini():
    setup = castellini_scenes.paper_setup()
    csm, truth = castellini_scenes.examples(jax.random.key(3), 40, setup)
    found = acjax.locate(csm, setup.frequency, setup.mics, setup.grid, count=3)
    assert found.valid.all()
    paired = castellini_scenes.matched(castellini_scenes.ranked(found, setup), truth)
    assert np.median(np.linalg.norm(paired.position - truth.position, axis=-1)) < 1e-3
