"""Detection and accuracy over many scenes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from acjax.metrics.matching import match
from acjax.results import Sources, level_db


class Score(NamedTuple):
    """Counts pooled over scenes, and median errors of the sources that were found."""

    found: int
    missed: int
    false: int
    position_error: float
    level_error_db: float

    @property
    def f1(self) -> float:
        """Harmonic mean of precision and recall."""
        return 2 * self.found / max(2 * self.found + self.missed + self.false, 1)


def score(truths: Iterable[Sources], results: Iterable[Sources], radius: float) -> Score:
    """Score one result per scene; a source is found if matched within `radius` m."""
    distances: list[float] = []
    level_errors: list[float] = []
    true_count = found_count = 0
    for truth, result in zip(truths, results, strict=True):
        pairs = match(truth.position[truth.valid], result.position[result.valid], radius)
        ratio = result.power[result.valid][pairs.found] / truth.power[truth.valid][pairs.true]
        distances.extend(pairs.distance)
        level_errors.extend(np.abs(level_db(ratio, reference=1)))
        true_count += int(truth.valid.sum())
        found_count += int(result.valid.sum())
    hits = len(distances)
    medians = (float(np.median(errors)) if hits else np.nan for errors in (distances, level_errors))
    return Score(hits, true_count - hits, found_count - hits, *medians)
