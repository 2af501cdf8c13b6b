"""CLEAN-T (Cousson, Leclère, Pallas and Bérengier, Journal of Sound and Vibration 443, 2019).

The signal of the map's peak is sent back to the microphones and taken from them, again and again.
A rough map shows the highest peaks, and only the cells around them are mapped after each step, as
in Clark's CLEAN.
A cell gains the power that each step takes from its peak, so a source is the sum of its cells.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from acjax.spaces.space import Space
from acjax.timedomain.delay_and_sum import TILE_POINTS, focus_for
from acjax.timedomain.frame import Frame
from acjax.timedomain.output import DYNAMIC_RANGE, Output, noise_excess
from acjax.timedomain.point import Follower
from acjax.timedomain.segments import Segment

LOOP_GAIN = 0.7
MAX_STEPS = 100
# Cells are cleaned down to the highest peak that is not among them, but within these shares of the
# highest of all: a usable array has its side lobes in between.
_WITHIN_ONE_MAP = 0.03, 0.3


def clean_t(
    segments: Iterable[Segment],
    frame: Frame,
    space: Space,
    gain: float = LOOP_GAIN,
    steps: int = MAX_STEPS,
) -> Output:
    """The cleaned output at the points of a space, in at most so many steps for each segment."""
    return reduce(
        Output.plus, (_cleaned(segment, frame, space, gain, steps) for segment in segments)
    )


def _cleaned(segment: Segment, frame: Frame, space: Space, gain: float, most: int) -> Output:
    points, follower = space.points, Follower(segment, frame)
    exact, search = focus_for(segment, frame), focus_for(segment, frame, rough=True)
    chance = noise_excess(segment.averages)
    whole = dirty = search(segment, points)
    heard, clean, floor, steps = 0.0, np.zeros(len(points)), 0.0, 0

    def heights(output: Output) -> np.ndarray:
        return np.where(output.cross > chance * output.own, output.fit, 0)

    while steps < most and dirty.fit.max() > floor:
        fit, before = dirty.fit.reshape(space.shape), steps
        # Each cell takes the height of the peak that it is, or lies next to.
        peaks = fit * (fit >= space.highest_around(fit))
        beside = space.highest_around(peaks).ravel()
        cells = np.lexsort((-fit.ravel(), -beside))[:TILE_POINTS]
        left = exact(segment, points[cells])
        heard, floor = heard or left.heard, max(floor, DYNAMIC_RANGE * left.fit.max())
        share = np.clip(np.delete(peaks, cells).max(initial=0) / fit.max(), *_WITHIN_ONE_MAP)
        least = max(share * left.fit.max(), floor)
        while heights(left).max() > least and steps < most:
            peak, steps = heights(left).argmax(), steps + 1
            cell = cells[peak]
            clean[cell] += (1 - (1 - gain) ** 2) * left.power[peak] * whole.unit[cell]
            sound = follower.extract(segment.envelope, points[cell]).heard
            segment = segment._replace(envelope=segment.envelope - gain * sound)
            left = exact(segment, points[cells])
        if steps == before:
            if search is exact:
                break
            search = exact  # The rough map shows noise, or sound from beside the band.
        dirty = search(segment, points)
    return whole._replace(cross=clean, own=whole.own * heard / (whole.heard or 1), heard=heard)
