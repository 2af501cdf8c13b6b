"""The motion that the settings ask for, and the span of time in which it can be followed."""

import os
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.io import Recording
from acjax.io.trajectory import read_trajectory
from acjax.moving.tacho import rotor_angle
from acjax.physics.motion import MAX_MACH, Motion
from acjax.settings import Settings
from acjax.spaces.space import Space
from acjax.timedomain.frame import Frame, scattered

Span = tuple[float, float]

# From three times its least distance, a source has 1% of the weight that it has at its nearest.
_FARTHEST = 3.0
# The times at which a course is checked.
_CHECKS = 512
_OUTLINE_STEPS = 8


def finds_pass_by(settings: Settings) -> bool:
    """Whether the trajectory is left for acjax to find."""
    return isinstance(settings.trajectory, str) and settings.trajectory == "auto"


def outline(space: Space) -> Float[np.ndarray, "point 3"]:
    """About a hundred points or fewer that stand for a region."""
    coarse = space.with_step(space.spans.max() / _OUTLINE_STEPS).points
    return np.vstack([points[:: len(points) // 128 + 1] for points in (space.extremes, coarse)])


def given_motion(
    settings: Settings, recording: Recording, space: Space
) -> tuple[Motion, list[str]]:
    """The motion of the region, and notes on it."""
    if isinstance(settings.trajectory, str | os.PathLike):
        return Motion.along(read_trajectory(settings.trajectory)), []
    if settings.trajectory is not None:
        return Motion.along(settings.trajectory), []
    if settings.rpm is None and settings.tacho is None:
        return Motion(), []
    rotor = rotor_of(settings, space)
    hub, axis = ("({:z.3g}, {:z.3g}, {:z.3g})".format(*v.round(6)) for v in (rotor.hub, rotor.axis))
    notes, when = list[str](), "time zero"
    if settings.tacho is not None:
        angle, notes = rotor_angle(recording, settings.tacho, settings.pulses or 1)
        rotor, when = replace(rotor, angle=angle, span=(angle.x[0], angle.x[-1])), "the first pulse"
    first, last = np.clip(rotor.span, 0, recording.duration)
    rates = rotor.turn(np.linspace(first, last, _CHECKS))[1]
    rpm = " to ".join(dict.fromkeys(f"{30 / np.pi * r:,.0f}" for r in (rates.min(), rates.max())))
    return rotor, [
        f"The region turns at {rpm} rpm about the axis through {hub} m along {axis}; a positive "
        f"speed is anticlockwise seen from the axis' tip. Places are those at {when}.",
        *notes,
    ]


def rotor_of(settings: Settings, space: Space) -> Motion:
    """A rotor at the given speed, if there is one, about the given axis or the region's own."""
    middle = (space.extremes.min(axis=0) + space.extremes.max(axis=0)) / 2
    given = () if settings.axis is None else settings.axis
    if settings.axis is not None and np.shape(given) not in ((1, 3), (2, 3)):
        raise InputError("--axis takes a point, and then a direction, each as X,Y,Z.")
    if len(given) < 2 and settings.surface is not None:
        raise InputError("A surface has no axis of its own. Give --axis X,Y,Z:DX,DY,DZ.")
    hub = given[0] if len(given) else middle
    axis = given[1] if len(given) > 1 else space.frames(middle[None])[0, 2]
    return Motion.rotor(settings.rpm or 1, hub, axis)


def followed_span(frame: Frame, window: Span, space: Space) -> tuple[Span, list[str]]:
    """The emission times that are known, near enough, and heard within a `window` of the recording.

    Raises:
        InputError: If there are none, or if the region is too fast or runs through the array.
    """
    known, speed = frame.motion.span, frame.speed_of_sound
    table = [] if frame.motion.path is None else frame.motion.path.x
    before = np.linalg.norm(frame.pose(window[0]).carry(frame.middle)[0]) / speed
    times = np.append(scattered(window[0] - before, window[1], _CHECKS), table)
    times = times[(times >= window[0] - before) & (times <= window[1])].clip(*known)
    _require_subsonic(frame, times)
    # Sound from the nearest point must arrive after the start, and from the farthest by the end.
    heard = frame.sent(window)
    for _ in range(3):
        heard -= [frame.arrivals(heard[0])[0] - window[0], frame.arrivals(heard[1])[1] - window[1]]
    first, last = max(heard[0], known[0]), min(heard[1], known[1])
    if heard[1] <= heard[0]:
        raise InputError(
            f"The {window[1] - window[0]:.3g} s analysed are less than sound takes to cross the "
            "region. Use a longer time window, or a smaller region."
        )
    what = "The trajectory" if frame.motion.angle is None else "The tacho"
    if last - first < 1e-3 * min(heard[1] - heard[0], 1):
        raise InputError(
            f"{what} covers {known[0]:.10g} to {known[1]:.10g} s, but the sound that is analysed "
            f"was sent from {heard[0]:z.3f} to {heard[1]:z.3f} s. Count its times in s from the "
            "start of the recording."
        )
    notes = []
    if last - first < 0.9 * (heard[1] - heard[0]):
        notes.append(f"{what} covers only {first:z.3f} to {last:z.3f} s; the rest was left out.")
    span = _near_span(frame, (first, last))
    _require_clear(frame, span, space)
    return span, notes


def _distances(frame: Frame, times: np.ndarray) -> Float[np.ndarray, " time"]:
    """From the centroid of the array to the nearest point of the outline."""
    return np.linalg.norm(frame.pose(times).carry(frame.outline)[0], axis=0).min(axis=0)


def _near_span(frame: Frame, span: Span) -> Span:
    if frame.motion.path is None:
        return span
    # Each round looks closer, since a pass-by may be a moment in a long recording.
    for _ in range(3):
        times = np.linspace(*span, _CHECKS)
        distances = _distances(frame, times)
        near = np.flatnonzero(distances <= _FARTHEST * distances.min())
        span = times[max(near[0] - 1, 0)], times[min(near[-1] + 1, _CHECKS - 1)]
    return span


def nearest_time(frame: Frame, span: Span) -> float:
    """When the region's middle is nearest to the array; zero for a region that does not travel."""
    if frame.motion.path is None:
        return 0.0
    times = np.linspace(*span, _CHECKS)
    return float(times[(frame.heard(times) - times).argmin()])


def _require_subsonic(frame: Frame, times: np.ndarray) -> None:
    machs = np.linalg.norm(frame.pose(times).carry(frame.outline)[1], axis=0).max(axis=0)
    if not machs.max() < MAX_MACH:
        speed = f"{machs.max() * frame.speed_of_sound:,.0f} m/s, or Mach {machs.max():.3g}"
        if frame.motion.path is None:
            raise InputError(
                f"The corners of the region would move at {speed}; the limit is Mach {MAX_MACH}. "
                "Check the speed and --axis, or use a smaller region."
            )
        raise InputError(
            f"At {times[machs.argmax()]:.4g} s the trajectory moves at {speed}; the limit is Mach "
            f"{MAX_MACH}. Check that its times are in s and its lengths in m."
        )


def _require_clear(frame: Frame, span: Span, space: Space) -> None:
    """Refuse a region that comes nearer to a microphone than it moves between two checks."""
    if frame.motion.at_rest:
        return
    if frame.motion.path is None:
        span = (
            span[0],
            min(span[1], span[0] + 2 * np.pi / abs(frame.motion.turn(np.r_[span])[1][0])),
        )
    times = np.linspace(*span, _CHECKS)
    pose = frame.motion.pose(times)
    # The microphones as the region sees them.
    mics = (frame.mics - pose.shift[:, None]) @ pose.rotation
    flat = mics.reshape(-1, 3)
    gaps = np.linalg.norm(space.nearest(flat) - flat, axis=1).reshape(mics.shape[:2])
    stride = np.linalg.norm(np.diff(mics, axis=0), axis=-1).max()
    if gaps.min() <= stride:
        raise InputError(
            f"At {times[gaps.min(axis=1).argmin()]:z.3g} s the region runs through the array. With "
            "--trajectory it is relative to the moving origin, so the two must add up to the "
            "distance of the sources."
        )
