"""How many points a job's maps get."""

import math

from acjax.beamforming.method import Method
from acjax.errors import InputError
from acjax.measuring.measurement import Measurement
from acjax.measuring.plan import Plan
from acjax.physics.response import MAIN_LOBE, phase_slopes
from acjax.spaces.space import MAX_POINTS, Space

MAX_MAP_VALUES = 2**27
MAX_DEFAULT_POINTS = 1_200_000
# So that a picture is smooth, however wide the beam: along the longer side, and in a volume.
_FEWEST_STEPS, _FEWEST_IN_VOLUME, _FEWEST_IN_DEPTH = 40, 20, 4


def map_points(
    measurement: Measurement, method: Method, spacing: float | None, plan: Plan, beam: float
) -> Space:
    """The space at the `spacing` given, or with the method's steps to the narrowest `beam`."""
    array, space, centred = measurement.array, measurement.space, measurement.centred_space
    assert space is not None
    # The fit finds distances by itself, and its map is one sheet.
    volume, depth_step = space.has_depth and method.reading != "fit", None
    finest = space.spans.max() / (_FEWEST_IN_VOLUME if volume else _FEWEST_STEPS)
    step = spacing * space.METRES_PER_UNIT if spacing else min(beam / method.steps_per_beam, finest)
    if volume:
        centre, wave = centred.probes[:1], plan.centres[-1] / array.speed_of_sound
        slope = phase_slopes(array.mics, centre, centred.frames(centre), wave)[0, 2] + 1e-9
        low, high = centred.depth_limits(centre)[0]
        in_focus = MAIN_LOBE / slope / method.steps_per_beam
        depth_step = spacing or min(in_focus, (high - low) / _FEWEST_IN_DEPTH)
    limits = {
        f"--method {method.name} has memory for": method.most_points(len(array.mics)),
        f"{len(plan.centres)} band(s) allow": min(MAX_MAP_VALUES // len(plan.centres), MAX_POINTS),
        "a default spacing may give": math.inf if spacing else MAX_DEFAULT_POINTS,
    }
    reason, limit = min(limits.items(), key=lambda item: item[1])
    if (points := space.size_with_step(step, depth_step)) > limit:
        unit, fits = space.METRES_PER_UNIT, step / space.METRES_PER_UNIT
        while space.size_with_step(fits * unit, depth_step and fits) > limit:
            fits = float(f"{fits * 1.1:.2g}")
        first, second = space.spans / unit
        instead = f"--spacing {fits:g}" if fits * unit < beam / 1.5 else "fewer or lower bands"
        raise InputError(
            f"The region, {first:g} × {second:g} {space.UNIT}, "
            f"takes {points:,.0f} grid points, and {reason} {limit:,}. Use a smaller region "
            f"(lengths are in metres), or {instead}."
        )
    return space.with_step(step, depth_step)
