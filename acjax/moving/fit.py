"""The default method for a moving region: point sources, free of the grid, and how many.

The highest peaks of delay-and-sum on what is still unexplained become sources. Gauss–Newton steps
move all of them to where their least-squares signals leave the least. A source stays only if
neither noise nor the errors of the array could have made it. This repeats until no new one stays.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from acjax.moving.separation import Emitter, Evidence, Separation
from acjax.physics.response import MAIN_LOBE
from acjax.spaces.peaks import SAME_SOURCE, sources_from_map
from acjax.spaces.space import Space
from acjax.timedomain.delay_and_sum import delay_and_sum
from acjax.timedomain.frame import Frame
from acjax.timedomain.output import DYNAMIC_RANGE, Output, noise_excess
from acjax.timedomain.segments import Segment

MOST_SOURCES = 25
_STEPS_PER_BEAM = 2.5
# Peaks down to this share of the highest are tried together. A side lobe among them ends up with no
# signal, and is dropped.
_TRIED_TOGETHER = 0.4
# The mean-square error of gain and phase that an array is taken to have at most: 2 dB and 13°.
_WORST_ARRAY = 0.1
# Such errors scatter a source over the map in speckles. One in 20,000 is this many times the mean.
_SPECKLE = 10
# Diffuse sound lifts the whole map. A source must stand this many times over the map's median.
_OVER_THE_MAP = 3
# Within a beam width of a source, what is 15 dB weaker is its size or its directivity.
_SHOULDER = 0.03
# In beam widths: the longest step, and one that is short enough to stop at.
_LONGEST_STEP, _SETTLED = 0.25, 0.004
_MOST_STEPS, _FEWEST_SWEEPS = 12, 3
# Sweeps go on until this share of a source's amplitude is left in the signal of its neighbour.
_CROSSTALK = 0.02
# Seen aslant, sources on a vehicle seem this much closer together: cos² of 40°.
_ASLANT = 0.6


class Search(NamedTuple):
    """A frame, and the space in it where sources are sought."""

    frame: Frame
    space: Space


class Found(NamedTuple):
    """A fitted source.

    Attributes:
        source: Its frame and position.
        evidence: From the whole recording.
        covariance: Of its position, in m².
        margin: Its energy over the least that would have passed the test.
    """

    source: Emitter
    evidence: Evidence
    covariance: Float[np.ndarray, "3 3"]
    margin: float


class Fit:
    """Finds the sources in a few segments of one band.

    Args:
        segments: They stay in memory.
        searches: The moving region, and any other that may hold a source.
        beam: The beam's width in m.
        known: Sources that a higher band has placed. They are tried first, and keep their places
            while another is within a beam width, where this band would place them badly.

    Attributes:
        rest: After a `search`, the last map of what the sources leave, in the first frame.
    """

    rest: Output

    def __init__(
        self, segments: list[Segment], searches: list[Search], beam: float, known: Iterable[Emitter]
    ) -> None:
        self._beam = beam = min(beam, searches[0].space.spans.max())
        self._spaces = {
            frame: space.with_step(min(beam / _STEPS_PER_BEAM, space.spans.max() / 8))
            for frame, space in searches
        }
        self._parts = [Separation(segment, list(self._spaces)) for segment in segments]
        self._energy = sum(segment.energy for segment in segments)
        self._averages = sum(segment.averages for segment in segments)
        self._floors = dict.fromkeys(self._spaces, 0.0)
        self._sources = [replace(source) for source in known]
        self._powers: dict[Emitter, float] = {}
        self._known = set(self._sources)

    def search(self, count: int | None = None) -> list[Emitter]:
        """The sources that pass the test, or at least `count` of them whether they do or not."""
        most = min(MOST_SOURCES, max(len(next(iter(self._spaces)).mics) // 2, 1))
        self._settle(count)
        for _ in range(most):
            before, maps = list(self._sources), self._maps()
            self.rest = next(iter(maps.values()))
            if before:
                self._floors = {f: _OVER_THE_MAP * np.median(m.power) for f, m in maps.items()}
            self._sources += self._peaks(maps, len(before) < (count or 0))[: most - len(before)]
            if self._sources != before or self._under_floor():
                self._settle(count, before)
            if len(self._sources) <= len(before):
                break
        return self._sources

    def _under_floor(self) -> bool:
        return any(self._powers[each] < self._floors[each.frame] for each in self._sources)

    def _settle(self, count: int | None, settled: list[Emitter] | None = None) -> None:
        """Move and test the sources in turn, unless the test leaves those that had `settled`."""
        # The first test is before any step, which spares those for most peaks of mere noise.
        self._prune(count, leniency=2)
        while self._sources != settled and self._refine() and self._prune(count):
            pass

    @property
    def explained(self) -> float:
        """The share of the energy at the microphones that the sources take away."""
        return 1 - sum(part.rest.energy for part in self._parts) / self._energy

    def measure(self, segments: Iterable[Segment] | None) -> list[Found]:
        """The sources over these segments, a segment at a time; or over those searched."""
        if not self._sources:
            return []
        margins, evidence = self._margins(fitted := self._evidence(self._sweeps() // 2)), fitted
        if segments is not None:
            evidence = _summed(map(self._separated, segments))
        return [
            Found(source, whole, self._covariance(source, part), margin)
            for source, whole, part, margin in zip(
                self._sources, evidence, fitted, margins, strict=True
            )
        ]

    def _separated(self, segment: Segment) -> list[Evidence]:
        part = Separation(segment, list(self._spaces))
        for _ in range(self._sweeps()):
            part.sweep(self._sources)
        return part.evidence(self._sources)

    def _maps(self) -> dict[Frame, Output]:
        rests = [part.rest for part in self._parts]
        return {f: delay_and_sum(rests, f, space.points) for f, space in self._spaces.items()}

    def _peaks(self, maps: dict[Frame, Output], forced: bool) -> list[Emitter]:
        """The highest of one frame. Where two frames fit alike, as at a hub, the first has it."""
        highest = max(output.fit.max() for output in maps.values())
        frame = next(f for f, output in maps.items() if output.fit.max() >= 0.95 * highest)
        output, space, explained = maps[frame], self._spaces[frame], self.explained
        peaks = sources_from_map(output.fit, space, merge=False)
        cells = space.nearest_cell(peaks.position)
        # What falls short of the test by far is not worth a fit.
        speckle = _SPECKLE * min(_WORST_ARRAY * explained / max(1 - explained, 1e-9), 1)
        least = max(noise_excess(self._averages) * 0.7, speckle * 0.3) * (not forced)
        tried = (peaks.power > _TRIED_TOGETHER * highest) & (output.cross > least * output.own)[
            cells
        ]
        return [Emitter(position, frame) for position in peaks.position[tried]]

    def _apart(self) -> Float[np.ndarray, "source source"]:
        """In beam widths; infinite from a source to itself, and to one of another frame."""
        places = np.reshape([source.position for source in self._sources], (-1, 3))
        others = [[a is not b and a.frame is b.frame for b in self._sources] for a in self._sources]
        return np.where(others, cdist(places, places) / self._beam, np.inf)

    def _sweeps(self) -> int:
        """Each leaves as much of the crosstalk as the beam pattern has at the nearest source."""
        travels = any(frame.motion.path is not None for frame in self._spaces)
        nearest = max(self._apart().min() * (_ASLANT if travels else 1), SAME_SOURCE)
        return (
            max(math.ceil(-math.log(_CROSSTALK) / (MAIN_LOBE * nearest) ** 2), _FEWEST_SWEEPS) - 1
        )

    def _evidence(self, sweeps: int = 1) -> list[Evidence]:
        for part in self._parts * sweeps:
            part.sweep(self._sources)
        evidence = _summed(part.evidence(self._sources) for part in self._parts if self._sources)
        self._powers = {s: e.power for s, e in zip(self._sources, evidence, strict=True)}
        return evidence

    def _free_axes(self, source: Emitter) -> Float[np.ndarray, "axis 3"]:
        space = self._spaces[source.frame]
        return space.frames(source.position[None])[0][[*(space.spans > 0), space.has_depth]]

    def _refine(self) -> bool:
        """Move the sources until they settle, and say whether there are any."""
        for _ in range(_MOST_STEPS if self._sources else 0):
            longest, crowded = 0.0, self._apart().min(axis=1, initial=np.inf) < 1
            for source, evidence, near in zip(
                self._sources, self._evidence(), crowded, strict=True
            ):
                if near and source in self._known:
                    continue
                axes, space = self._free_axes(source), self._spaces[source.frame]
                # Noise adds to the curvature that is measured, but not to the true one.
                curvature = evidence.curvature * max(evidence.signal / evidence.energy, 0.3)
                step = np.linalg.pinv(axes @ curvature @ axes.T) @ axes @ evidence.slope @ axes
                # A step counts by how much it changes the wavefront, which in depth is little.
                size = math.sqrt(step @ curvature @ step / np.linalg.eigvalsh(curvature)[-1])
                size /= self._beam
                moved = (source.position + step * _LONGEST_STEP / max(size, _LONGEST_STEP))[None]
                # It may leave by an edge, as a source just outside is best taken out where it is.
                held, normal = space.nearest(moved)[0], space.frames(moved)[0, 2]
                beyond = moved[0] - held - normal * ((moved[0] - held) @ normal)
                beyond *= self._beam / max(float(np.linalg.norm(beyond)), self._beam)
                travelled = float(np.linalg.norm(held + beyond - source.position)) / self._beam
                source.position, longest = held + beyond, max(longest, min(size, travelled))
            if longest < _SETTLED:
                break
        return bool(self._sources)

    def _prune(self, count: int | None, leniency: float = 1.0) -> bool:
        """Drop the sources that fail, the worst first, and say whether any did."""
        before = len(self._sources)
        while len(self._sources) > (count or 0):
            margins = self._margins(self._evidence(self._sweeps() // 2 if leniency > 1 else 1))
            if margins.min() * leniency >= 1:
                break
            # Those far under the mark go together: none of them can owe that to another.
            worst = np.argsort(margins)[: len(margins) - (count or 0)]
            gone = {worst[0], *worst[(margins[worst] > 0) & (margins[worst] < 0.1)]}
            self._sources = [each for i, each in enumerate(self._sources) if i not in gone]
        if len(self._sources) < before:
            for part in self._parts:
                part.sweep(self._sources)
        return len(self._sources) < before

    def _margins(self, evidence: list[Evidence]) -> Float[np.ndarray, " source"]:
        """Each source's energy over the most that it could have without being there."""
        heard, margins = np.array([each.heard for each in evidence]) + 1e-300, []
        apart = self._apart()
        for index, (source, each) in enumerate(zip(self._sources, evidence, strict=True)):
            # The others' sound at one microphone, in the units of this source's energy.
            others = (
                (heard.sum() - heard[index]) / len(source.frame.mics) * each.unit / each.exposure
            )
            least = max(
                each.amplified * noise_excess(each.averages),
                _SPECKLE * min(each.noise, _WORST_ARRAY * others) * each.amplified / each.noise,
                DYNAMIC_RANGE * heard.max() * each.unit / each.exposure,
                self._floors[source.frame] * each.unit,
            )
            shares = heard[index] / heard
            beside = (shares < 1) & (apart[index] < np.where(shares < _SHOULDER, 1, SAME_SOURCE))
            margins.append(0.0 if beside.any() else each.signal / least)
        return np.array(margins)

    def _covariance(self, source: Emitter, evidence: Evidence) -> Float[np.ndarray, "3 3"]:
        """The misfit that follows the signal holds both the array's errors and the noise's effect.

        Half of it is in the phases, which place the source.
        """
        axes, mics = self._free_axes(source), len(source.frame.mics)
        per_radian = np.linalg.pinv(axes @ evidence.curvature @ axes.T / evidence.energy)
        noisier = (evidence.energy / max(evidence.signal, 0.1 * evidence.energy)) ** 2
        return axes.T @ per_radian @ axes * noisier * evidence.model_error / (2 * mics)


def _summed(parts: Iterable[list[Evidence]]) -> list[Evidence]:
    """Each source's evidence over all segments."""
    parts = iter(parts)
    return reduce(lambda sums, more: list(map(Evidence.plus, sums, more)), parts, next(parts, []))
