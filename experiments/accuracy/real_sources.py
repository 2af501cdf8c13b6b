"""The default method and CLEAN-SC on random scenes of each kind of real source."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import joblib
import numpy as np

import acjax
from acjax.metrics import match
from benchmarks.unknown_scenes import array
from experiments.accuracy.real_scenes import KINDS, Scene, scene

_ARRAYS = ("vogel16", "spiral38", "vogel64") * 2 + ("spiral38", "vogel64", "spiral38", "spiral128")
# The model was tuned on scenes with seeds under this.
TEST_SEEDS = 10_000


class Score(NamedTuple):
    """One scene: whether count and levels are right, and which 95% intervals hold the truth."""

    right: bool
    positions: list[bool]
    levels: list[bool]


def score(given: Scene, found: acjax.Analysis) -> Score:
    """A source counts within 10 cm of its place and within 1 dB."""
    rows, truths = found.sources, given.truths
    places = np.reshape([truth.position for truth in truths], (-1, 3))
    true, fitted, _ = match(places, np.reshape([row.position for row in rows], (-1, 3)), 0.1)
    errors, positions, levels = [], [], []
    for truth, row in ((truths[i], rows[j]) for i, j in zip(true, fitted, strict=True)):
        errors.append(abs(10 * np.log10(row.power / truth.power)))
        if row.position_std is not None and row.level_std_db is not None:
            positions += (abs(row.position - truth.position) < 1.96 * row.position_std)[:2].tolist()
            levels.append(errors[-1] < 1.96 * row.level_std_db)
    right = len(rows) == len(truths) == len(errors) and max(errors, default=0) < 1
    return Score(right, positions, levels)


def _share(values: list[bool]) -> str:
    return f"{np.mean(values):.0%}" if values else ""


def _scores(given: list[Scene], method: str) -> list[Score]:
    settings = (acjax.Settings(**each.settings, method=method) for each in given)
    return [score(x, acjax.analyse(x.data, s)) for x, s in zip(given, settings, strict=True)]


def _row(kind: str, count: int) -> list[str]:
    names = [_ARRAYS[n % len(_ARRAYS)] for n in range(count)]
    given = [scene(kind, array(name), TEST_SEEDS + n) for n, name in enumerate(names)]
    ours, theirs = _scores(given, "auto"), _scores(given, "clean-sc")
    small = np.array(names) == "vogel16"
    right = np.array([[each.right for each in method] for method in (ours, theirs)])
    return [
        kind,
        *(_share(each.tolist()) for which in (~small, small) for each in right[:, which]),
        _share([x for each in ours for x in each.positions]),
        _share([x for each in ours for x in each.levels]),
    ]


def real(scenes: int) -> Iterator[Sequence[object]]:
    """A fifth of `scenes` for each kind, with one kind on each core."""
    yield [
        "Kind",
        "38 to 128 microphones",
        "CLEAN-SC",
        "16 microphones",
        "CLEAN-SC",
        "Covered: position",
        "Covered: level",
    ]
    rows = (joblib.delayed(_row)(kind, scenes // 5) for kind in KINDS)
    yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(rows)
