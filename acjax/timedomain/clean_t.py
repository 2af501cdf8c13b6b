"""CLEAN-T (Cousson, Leclère, Pallas and Bérengier, Journal of Sound and Vibration 443, 2019).

The signal of the map's peak is sent back to the microphones and taken from them, again and again.
Between two full maps, only the cells around the highest peaks are mapped anew, as in Clark's CLEAN.
A cell gains the power that each step takes from its peak, so a source is the sum of its cells.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from acjax.spaces.space import Space
from acjax.timedomain.delay_and_sum import TILE_POINTS, scan
from acjax.timedomain.frame import Frame
from acjax.timedomain.output import DYNAMIC_RANGE, Output, noise_excess
from acjax.timedomain.point import Follower
from acjax.timedomain.segments import Segment

LOOP_GAIN = 0.7
MAX_STEPS = 100
# Peaks down to this share of the highest are cleaned before the next full map. A usable array has
# its side lobes further down.
_WITHIN_ONE_MAP = 0.2


def clean_t(segments: Iterable[Segment], frame: Frame, space: Space) -> Output:
    """The cleaned output of all segments at the points of a space."""
    return reduce(Output.plus, (_cleaned(segment, frame, space) for segment in segments))


def _cleaned(segment: Segment, frame: Frame, space: Space) -> Output:
    points, follower, band = space.points, Follower(segment, frame), segment.band
    whole = dirty = scan(segment, frame, points)
    chance = noise_excess((band.high - band.low) * (segment.knots[2] - segment.knots[0]))
    clean, floor, steps = np.zeros(len(points)), DYNAMIC_RANGE * whole.fit.max(), 0
    while steps < MAX_STEPS:
        fit = np.where(dirty.cross > chance * dirty.own, dirty.fit, 0).reshape(space.shape)
        if fit.max() <= floor:
            break
        # Each cell takes the height of the peak that it is, or lies next to.
        beside = space.highest_around(fit * (fit >= space.highest_around(fit))).ravel()
        cells = np.lexsort((-fit.ravel(), -beside))[:TILE_POINTS]
        cross, heights = dirty.cross[cells], fit.flat[cells]
        while heights.max() > max(_WITHIN_ONE_MAP * fit.max(), floor) and steps < MAX_STEPS:
            peak, steps = heights.argmax(), steps + 1
            clean[cells[peak]] += (1 - (1 - LOOP_GAIN) ** 2) * cross[peak]
            heard = follower.extract(segment.envelope, points[cells[peak]]).heard
            segment = segment._replace(envelope=segment.envelope - LOOP_GAIN * heard)
            left = scan(segment, frame, points[cells])
            cross, heights = left.cross, np.where(left.cross > chance * left.own, left.fit, 0)
        dirty = scan(segment, frame, points)
    return whole._replace(cross=clean)
