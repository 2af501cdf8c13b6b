"""The shipped model on the two papers' tasks. Each study yields a table's rows, header first."""

import jax
import numpy as np

import acjax
from acjax.papers import castellini_scenes, xu_scenes
from acjax.papers.monopoles import Sound
from benchmarks.timing import Rows

_SEED = 30_000

# Frequency, cells along a side, sources, SNR in dB.
_XU_TASKS = {
    "Six sources, 800 Hz": (800, 15, 6, None),
    "Six sources, 400 Hz": (400, 15, 6, None),
    "Six sources, 800 Hz, 40 dB SNR": (800, 15, 6, 40.0),
    "25 sources, 2 kHz": (2000, 15, 25, None),
    "One source, 20 kHz": (20000, 15, 1, None),
    "Six sources, 2 kHz, 50 × 50 cells": (2000, 50, 6, None),
}


def xu(size: int) -> Rows:
    """`source_map`, told neither the count, the strengths nor the noise."""
    yield "Task", "MAE_av", "In the right cell", "Network alone: MAE_av", "In the right cell"
    for seed, (name, (frequency, cells, count, snr_db)) in enumerate(_XU_TASKS.items()):
        setup = xu_scenes.paper_setup(frequency, cells)
        sound = Sound() if snr_db is None else Sound(snr_db=snr_db)
        # In float64, then rounded as a CSM in a file would be.
        with jax.enable_x64(True):
            scenes = xu_scenes.examples(
                jax.random.key(_SEED + seed),
                size,
                setup,
                xu_scenes.Placement((count, count)),
                sound,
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
    """`locate` with `count=3` at 30 dB SNR: the errors of the paper's Table 1."""
    setup = castellini_scenes.paper_setup()
    csm, truth = castellini_scenes.examples(jax.random.key(_SEED + 100), 3 * size, setup)
    found = acjax.locate(csm, setup.frequency, setup.mics, setup.grid, snapshots=1, count=3)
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
