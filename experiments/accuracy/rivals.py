"""The classical methods as lists of sources, each at the settings that score best."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import acjax
from acjax.metrics import score
from acjax.results import Sources
from acjax.spaces.peaks import sources_from_map
from benchmarks.unknown_scenes import GRID, RADIUS, SPEED_OF_SOUND, Conditions, simulate

TUNING_SEED, TUNING_SCENES = 1, 40
_RANGES_DB = (6, 8, 10, 12, 15, 20, 25, 30)
_STEERING = ("true level", "true location")
_CHOICES: dict[str, dict[str, tuple]] = {
    "clean_sc": {"remove_diagonal": (True, False), "steering": _STEERING, "iterations": (100,)},
    "damas": {"remove_diagonal": (True,), "steering": _STEERING, "iterations": (100, 500)},
}


def _peaks(maps: np.ndarray) -> list[Sources]:
    return [sources_from_map(each, GRID, merge=True) for each in np.asarray(maps)]


def _within(peaks: list[Sources], range_db: float) -> list[Sources]:
    return [p._replace(valid=p.power > p.power[:1].sum() / 10 ** (range_db / 10)) for p in peaks]


def tuned(
    kernel: str, mics: np.ndarray, helmholtz: float, run: Callable[..., Any] | None = None
) -> Callable[[np.ndarray], list[Sources]]:
    """CSMs -> sources, with the options and dynamic range that give the best F1 on tuning scenes.

    `run` replaces acjax's kernel, which gives the same maps faster, once the settings are chosen.
    """

    def maps(function: Callable[..., Any], csm: np.ndarray, options: dict) -> list[Sources]:
        frequencies = np.full(len(csm), helmholtz * SPEED_OF_SOUND)
        return _peaks(function(csm, frequencies, mics, GRID.points, **options))

    scenes = simulate(TUNING_SEED, TUNING_SCENES, mics, helmholtz, Conditions())
    trials = []
    for values in itertools.product(*_CHOICES[kernel].values()):
        options = dict(zip(_CHOICES[kernel], values, strict=True))
        peaks = maps(getattr(acjax, kernel), scenes.csm, options)
        trials += [
            (score(scenes.truths, _within(peaks, db), RADIUS).f1, db, options) for db in _RANGES_DB
        ]
    _, range_db, best = max(trials, key=lambda trial: trial[0])
    return lambda csm: _within(maps(run or getattr(acjax, kernel), csm, best), range_db)
