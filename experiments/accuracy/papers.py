"""The shipped model on the two papers' tasks. Each study yields a table's rows, header first."""

import jax
import numpy as np

import acjax
from acjax.papers import castellini_scenes, castellini_task, xu_scenes
from acjax.papers.task_config import setup_of, sound_of
from benchmarks.timing import Rows

_SEED = 30_000

# Frequency, cells along a side, and sources, of tasks that `acjax.sweep.comparison` does not score.
_XU_TASKS = {
    "25 sources, 2 kHz": (2000, 15, 25),
    "One source, 20 kHz": (20000, 15, 1),
    "Six sources, 2 kHz, 50 × 50 cells": (2000, 50, 6),
}


def xu(size: int) -> Rows:
    """`source_map`, told neither the count, the strengths nor the noise."""
    yield "Task", "MAE_av", "In the right cell", "Network alone: MAE_av", "In the right cell"
    for seed, (name, (frequency, cells, count)) in enumerate(_XU_TASKS.items(), 3):
        setup = xu_scenes.paper_setup(frequency, cells)
        # In float64, then rounded as a CSM in a file would be.
        with jax.enable_x64(True):
            scenes = xu_scenes.examples(
                jax.random.key(_SEED + seed), size, setup, xu_scenes.Placement((count, count))
            )
        row = [name]
        for method in ("auto", "network"):
            power = acjax.source_map(
                np.complex64(scenes.csm), frequency, setup.mics, setup.grid, method=method
            )
            strength = xu_scenes.strength_map(power, setup)
            strongest = np.argsort(-strength, axis=1)[:, :count]
            right = np.take_along_axis((scenes.strength > 0) & (strength > 0), strongest, 1).mean()
            row += [
                f"{xu_scenes.mae(strength, np.asarray(scenes.strength)).mean():.1e}",
                f"{right:.1%}",
            ]
        yield row


def castellini(size: int) -> Rows:
    """The task of the preset `paper`, whose sources are incoherent."""
    return _table1("paper", size)


def castellini_coherent(size: int) -> Rows:
    """The task of the preset `coherent`."""
    return _table1("coherent", 3 * size)


def _table1(preset: str, size: int) -> Rows:
    """`locate` with `count=3` at 30 dB SNR: the errors of the paper's Table 1."""
    config = castellini_task.preset(preset)
    setup, sound = setup_of(config), sound_of(config)
    csm, truth = castellini_scenes.examples(
        jax.random.key(_SEED + 100), size, setup, sound, config.range_db, config.strengths
    )
    snapshots = 1 if sound.coherent else castellini_scenes.SOURCES
    found = acjax.locate(csm, setup.frequency, setup.mics, setup.grid, snapshots=snapshots, count=3)
    table = castellini_scenes.statistics(castellini_scenes.ranked(found, setup), truth)
    yield "Quantity", "Paper's standard deviation", "Ours", "Ratio", "Median error after matching"
    rows = zip(
        castellini_scenes.QUANTITIES,
        castellini_scenes.PAPER_STD,
        table.std,
        table.matched_median,
        strict=True,
    )
    for name, paper, std, median in rows:
        unit, error = (
            ("dB", f"{median:.2f} dB") if "level" in name else ("m", f"{1e3 * median:.2f} mm")
        )
        yield name, f"{paper} {unit}", f"{std:.3f} {unit}", f"{std / paper:.2f}", error
