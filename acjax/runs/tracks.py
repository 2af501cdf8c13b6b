"""Following sources from one update of a running average to the next."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.analysis.numbering import number_sources
from acjax.metrics.matching import best_pairs
from acjax.outcome import Analysis, Detection, best_placed
from acjax.spaces.peaks import SAME_SOURCE, overshadowed

_REMEMBERED = 64


class _Track(NamedTuple):
    time: float
    position: Float[np.ndarray, "3"]
    velocity: Float[np.ndarray, "3"]
    level_db: float


def _joined(parts: list[Detection]) -> Detection:
    """The first, with the power of all, at their centre of power."""
    power = np.array([part.power for part in parts])
    centre = power @ [part.position for part in parts] / power.sum()
    return parts[0]._replace(position=centre, power=float(power.sum()))


class Tracker:
    """Numbers the sources of successive analyses, from 1 in the order of their appearance."""

    def __init__(self, time_constant: float) -> None:
        self._time_constant = time_constant
        self._tracks: dict[int, _Track] = {}  # the most recently seen last
        self._heads: list[Detection] = []  # of the last update, each with its trail's power
        self._time, self._count = -np.inf, 0

    def follow(self, analysis: Analysis, time: float) -> tuple[Detection, ...]:
        """The analysis' sources, each joined with its trail and numbered by its track."""
        checks, spacing = analysis.checks, analysis.grid.step
        assert checks.resolution is not None
        widths = checks.resolution.beam_width * analysis.grid.METRES_PER_UNIT
        sources, heads = [], []
        for band, width in enumerate(widths):
            here = [found for found in analysis.sources if found.band == band]
            for parts in self._with_trails(here, max(width, 2 * spacing), time):
                sources.append(_joined(parts))
                heads.append(parts[0]._replace(power=sources[-1].power))
        numbered = number_sources(sources, widths, checks.mics.mean(axis=0), spacing)
        placed = best_placed(numbered)
        beam = max(min((widths[found.band] for found in placed), default=0), 2 * spacing)
        numbers = self._continued(placed, beam, time)
        for found in placed:
            if found.source not in numbers:
                numbers[found.source] = self._count = self._count + 1
            self._extend(numbers[found.source], found, time)
        self._tracks = dict(list(self._tracks.items())[-max(_REMEMBERED, len(placed)) :])
        self._time, self._heads = time, heads
        return tuple(found._replace(source=numbers[found.source]) for found in numbered)

    def _with_trails(
        self, peaks: list[Detection], beam: float, time: float
    ) -> Iterator[list[Detection]]:
        """Each source of a band, followed by the peaks that are part of it.

        An average holds a moving source also where it has been, the fainter the longer ago.
        """

        def stays(peak: Detection, before: Detection) -> bool:
            return (
                _gap(peak.position, before.position) < SAME_SOURCE * beam
                and peak.power > before.power / 2
            )

        earlier = [head for head in self._heads if peaks and head.band == peaks[0].band]
        vacated = [head for head in earlier if not any(stays(peak, head) for peak in peaks)]
        while peaks:
            head, *others = peaks
            origins = vacated + [before for before in earlier if stays(head, before)]
            last = min(origins, key=lambda d: _gap(d.position, head.position), default=None)
            back = np.zeros(3)  # the way to where it was one time constant ago
            if last and time > self._time and _gap(last.position, head.position) < 2 * beam:
                back = (last.position - head.position) * self._time_constant / (time - self._time)
            parts, peaks = [head], []
            for other in others:
                offset, ratio = other.position - head.position, other.power / head.power
                age = max(offset @ back / (back @ back + 1e-30), 0)
                trails = _gap(offset, age * back) < SAME_SOURCE * beam and ratio < 4 * np.exp(-age)
                trails &= not any(stays(other, before) for before in earlier)
                near = overshadowed(np.linalg.norm(offset) / beam, ratio)
                (parts if near or trails else peaks).append(other)
            yield parts

    def _continued(self, sources: list[Detection], beam: float, time: float) -> dict[int, int]:
        """The track of each source that has one.

        A source continues a track of the last update if it lies within two beam widths of where
        that was heading, or else an older one that ended within one width of it. Among several,
        10 dB of difference in level count as much as a beam width.
        """
        numbers: dict[int, int] = {}
        for alive in (True, False):
            old = {n: t for n, t in self._tracks.items() if (t.time == self._time) == alive}
            new = [found for found in sources if found.source not in numbers]
            cost = np.full((len(old), len(new)), np.inf)
            for (i, track), (j, found) in product(enumerate(old.values()), enumerate(new)):
                expected = track.position + alive * (time - track.time) * track.velocity
                if (gap := _gap(expected, found.position) / beam) < (2 if alive else 1):
                    cost[i, j] = gap + abs(track.level_db / 10 - np.log10(found.power))
            for i, j in zip(*best_pairs(cost, np.isfinite(cost)), strict=True):
                numbers[new[j].source] = list(old)[i]
        return numbers

    def _extend(self, number: int, found: Detection, time: float) -> None:
        position = found.position
        last, velocity = self._tracks.pop(number, None), np.zeros(3)
        if last and last.time == self._time:
            velocity = last.velocity
            if time > last.time:
                velocity = (velocity + (position - last.position) / (time - last.time)) / 2
        self._tracks[number] = _Track(time, position, velocity, 10 * np.log10(found.power))


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.linalg.norm(a - b))
