"""One band's map and sources by each method. Powers are at 1 m from a source at rest."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from acjax.analysis.screening import MOST_PEAKS
from acjax.beamforming.method import Method
from acjax.moving.fit import Fit, Found, Search
from acjax.moving.separation import Emitter
from acjax.outcome import Detection
from acjax.results import Sources
from acjax.settings import Settings
from acjax.spaces.peaks import SAME_SOURCE, cell_powers, joined, overshadowed, sources_from_map
from acjax.spaces.space import Space
from acjax.timedomain.clean_t import LOOP_GAIN, MAX_STEPS, clean_t
from acjax.timedomain.delay_and_sum import delay_and_sum
from acjax.timedomain.output import DYNAMIC_RANGE, Output, noise_excess
from acjax.timedomain.segments import Segments

DB_PER_SHARE = 10 / math.log(10)
# A peak of a map is listed from this many times the height of a side lobe. Two lobes may add up.
_OVER_SIDE_LOBES = 2.0
# What CLEAN-T leaves under this share of the strongest source, 20 dB, is often a grid's error.
_WEAK_CLEANED = 0.01
# A source that passes its test by less than this factor is flagged as weak.
_SAFE_MARGIN = 1.5
# Sources that give less of the band's energy than this may have the wrong motion or region.
_UNEXPLAINED = 0.2
# The peaks of a streak, which a wrong motion leaves on a map, can explain this many times as much.
_SMEARED = 2
# A wavefront is a monopole's while its mean-square error is no more than that of 1 dB and 7°.
_BENT = 0.03


class Task(NamedTuple):
    """One band over one span of time.

    Attributes:
        segments: Of the recording, with the frame and the band.
        space: The points of the map, in that frame.
        fixed: Where sources that do not move may lie, unless the frame is at rest itself.
        beam: The beam's width in m.
        side_lobe: The highest, as a share of the main lobe.
        searched: How many segments the default method holds in memory.
        settings: They give the count of sources if it is known, and CLEAN-T's options.
        known: The sources that the fit found in the next higher band.
    """

    segments: Segments
    space: Space
    fixed: Search | None
    beam: float
    side_lobe: float
    searched: int
    settings: Settings
    known: tuple[Emitter, ...]

    @property
    def averages(self) -> float:
        """The number of independent samples of a noise that fills the band."""
        band = self.segments.band
        return (band.high - band.low) * float(np.ptp(self.segments.span))


class Located(NamedTuple):
    """What a method found.

    Attributes:
        power_map: At each point of the space.
        sources: Strongest first, and not yet numbered.
        explained: The share of the band's energy at the microphones that they give.
        floor: The least power that a source could have been listed with.
        doubtful: Whether the sources explain so little that the motion may be wrong.
        fitted: All sources of a fit, listed or not.
    """

    power_map: Float[np.ndarray, " point"]
    sources: list[Detection]
    explained: float
    floor: float
    doubtful: bool = False
    fitted: tuple[Emitter, ...] = ()


def _by_delay_and_sum(task: Task) -> Located:
    output = delay_and_sum(task.segments, task.segments.frame, task.space.points)
    peaks = sources_from_map(output.fit, task.space, merge=False)
    power = peaks.power / np.sqrt(output.unit[task.space.nearest_cell(peaks.position)])
    lobes = min(_OVER_SIDE_LOBES * task.side_lobe, 0.5) * power.max(initial=0)
    floor = max(_noise_floor(task, output), lobes)
    return _read_off(task, output, peaks._replace(power=power), floor, 2 * floor)


def _by_clean_t(task: Task) -> Located:
    gain, steps = task.settings.gain or LOOP_GAIN, task.settings.iterations or MAX_STEPS
    output = clean_t(task.segments, task.segments.frame, task.space, gain, steps)
    peaks = sources_from_map(output.power, task.space, merge=True)
    if peaks.power.size:
        peaks = joined(peaks, cdist(peaks.position, peaks.position) < SAME_SOURCE * task.beam)
    strongest = peaks.power.max(initial=0)
    floor = max(_noise_floor(task, output), DYNAMIC_RANGE * strongest)
    return _read_off(task, output, peaks, floor, max(_WEAK_CLEANED * strongest, 2 * floor))


def _noise_floor(task: Task, output: Output) -> float:
    return noise_excess(task.averages) * float(np.median(output.own / output.unit))


def _read_off(task: Task, output: Output, peaks: Sources, floor: float, weak: float) -> Located:
    apart = cdist(peaks.position, peaks.position) / task.beam
    hidden = overshadowed(apart, peaks.power[:, None] / peaks.power).any(axis=1)
    listed = np.flatnonzero(~hidden & (peaks.power > floor))
    peaks = peaks.select(
        listed[np.argsort(-peaks.power[listed])][: task.settings.count or MOST_PEAKS]
    )
    sources = [
        Detection(0, 0, position, float(power), None, None, ("weak",) * bool(power < weak))
        for position, power in zip(peaks.position, peaks.power, strict=True)
    ]
    heard = peaks.power @ output.exposure[task.space.nearest_cell(peaks.position)]
    total = output.heard * len(task.segments.frame.mics)
    explained = min(heard / total, 1) if sources else np.nan
    least = _UNEXPLAINED * (1 if task.segments.frame.motion.at_rest else _SMEARED)
    return Located(output.power, sources, explained, floor, explained < least)


def _by_fit(task: Task) -> Located:
    segments, space, frame = task.segments, task.space, task.segments.frame
    cuts = segments.plan()
    # The loudest segment of each part of the recording stands for that part.
    parts = np.array_split(np.arange(len(cuts)), min(task.searched, len(cuts)))
    held = [max((segments.read(cuts[i]) for i in part), key=lambda s: s.energy) for part in parts]
    if not any(segment.energy for segment in held):
        return Located(np.zeros(space.size), [], np.nan, 0.0)
    searches = [Search(frame, space), *filter(None, [task.fixed])]
    fit = Fit(held, searches, task.beam, task.known)
    fitted = tuple(fit.search(task.settings.count))
    found = fit.measure(segments if len(cuts) > len(held) else None)
    found = sorted(found, key=lambda each: -each.evidence.power)
    spaces, heard = dict(searches), sum(each.evidence.heard for each in found)
    found = [
        each
        for each in found
        if each.evidence.power
        and spaces[each.source.frame].contains(each.source.position[None], task.beam / 4)
    ][: task.settings.count]
    sources = [_detection(each, task) for each in found]
    carried = [each.evidence for each in found if each.source.frame is frame]
    # Much noise leaves as much unexplained as a wrong motion does, but it bends no wavefront.
    share = fit.explained * sum(each.heard for each in carried) / (heard or 1)
    doubtful = bool(carried) and share < _UNEXPLAINED and carried[0].bent > _BENT
    moving = [each for each in sources if "fixed" not in each.flags]
    places = np.reshape([each.position for each in moving], (-1, 3))
    powers = np.array([each.power for each in moving])
    power_map = cell_powers(Sources(places, powers, powers > 0), space).ravel()
    floor = max(_noise_floor(task, fit.rest), DYNAMIC_RANGE * powers.max(initial=0))
    return Located(power_map, sources, fit.explained if found else np.nan, floor, doubtful, fitted)


def _detection(found: Found, task: Task) -> Detection:
    source, evidence, covariance, margin = found
    band = task.segments.band
    # The scatter of a noise's level over this time, to which the errors of the model add.
    scatter = (evidence.energy / evidence.signal) ** 2 / ((band.high - band.low) * evidence.seconds)
    marks = {"fixed": source.frame is not task.segments.frame, "weak": margin < _SAFE_MARGIN}
    return Detection(
        source=0,
        band=0,
        position=source.position,
        power=float(evidence.power),
        position_std=np.sqrt(np.diag(covariance).clip(0)),
        level_std_db=DB_PER_SHARE
        * math.hypot(scatter**0.5, evidence.model_error, evidence.crosstalk),
        flags=tuple(flag for flag, marked in marks.items() if marked),
        kind="point",
    )


_DELAY_AND_SUM = Method(name="delay-and-sum", reading="peak"), _by_delay_and_sum
# Each name that --method may have here, how its map is read, and its function.
METHODS: dict[str, tuple[Method, Callable[[Task], Located]]] = {
    "auto": (Method(name="auto", reading="fit"), _by_fit),
    "delay-and-sum": _DELAY_AND_SUM,
    "conventional": _DELAY_AND_SUM,
    "clean-t": (Method(name="clean-t", reading="sum"), _by_clean_t),
}
