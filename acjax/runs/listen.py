"""The whole of `acjax listen` for one input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io import Recording
from acjax.listening.focus import given_points
from acjax.listening.listen import Audio, Listening, fixed_listening, source_names
from acjax.listening.tracks import track_listening
from acjax.measuring.measurement import Input, open_input
from acjax.measuring.reading import Progress, no_progress
from acjax.moving.job import MovingJob
from acjax.outcome import Analysis
from acjax.physics.motion import Motion
from acjax.runs.analyse import analyse
from acjax.runtime.threads import serial_blas
from acjax.settings import Settings
from acjax.timedomain.emitted import emitted
from acjax.timedomain.segments import Channels

_AT_REST = (
    "Each signal is the sound at 1 m from a point as if it were at rest, by delay-and-sum, and its "
    "time is that of emission."
)


def listen(
    source: Input,
    settings: Settings,
    *,
    at: ArrayLike | None = None,
    towards: ArrayLike | None = None,
    analysis: Analysis | None = None,
    progress: Progress = no_progress,
) -> Listening:
    """The sound of each source, as the centroid of the array would hear it alone.

    Args:
        source: A recording, as for `analyse`.
        settings: As for `analyse`; `start` and `stop` give the time window.
        at: Points in m to listen to in place of the sources. The sources are then sought only if
            the settings name a region, and serve to be suppressed.
        towards: The same for directions, as azimuth and elevation in degrees.
        analysis: The sources, if they have been found already.
        progress: Called while they are sought.

    Returns:
        A signal for each source in the order of their numbers, or for each point and then each
        direction. With the setting `every` and no point, its `tracks` follow the sources over time.
    """
    settings.require_job()
    given = given_points(at, towards, np.zeros(3))
    if not isinstance(recording := open_input(source, settings), Recording):
        raise InputError(f"{recording.paths[0]} holds a CSM, which has no sound to listen to.")
    if settings.compares:
        raise InputError("Listening takes one method, steering and diagonal.")
    if settings.moves:
        if len(given_points(None, towards, np.zeros(3))):
            raise InputError("--towards is for a fixed direction. Give a moving point with --at.")
        return _moving(recording, settings, given, analysis, progress)
    if analysis is None and (settings.names_region or not len(given)):
        analysis = analyse(recording, settings, progress=progress)
    heard = fixed_listening(recording, settings, at, towards, analysis)
    if analysis is None or len(given):
        return heard
    return replace(heard, tracks=track_listening(recording, settings, analysis))


def _moving(
    recording: Recording,
    settings: Settings,
    given: np.ndarray,
    analysis: Analysis | None,
    progress: Progress,
) -> Listening:
    """Points of the region that a trajectory or a rotor carries."""
    with serial_blas():
        job = MovingJob(recording, settings)
        analysis = analysis or job.run(progress)
    checks, found = analysis.checks, sorted(analysis.overall, key=lambda each: each.source)
    followed = [(point, job.motion) for point in given] or [
        (each.position, Motion() if "fixed" in each.flags else job.motion) for each in found
    ]
    used, pascals = checks.used, job.measurement.pascals
    start, stop = window = recording.window(settings.start, settings.stop)
    channels = Channels(
        recording, checks.channels[used] - 1, 1.0 if pascals is None else pascals[used], window
    )

    def chunks() -> Iterator[Audio]:
        streams = [
            emitted(channels, checks.mics[used], motion, point, checks.speed_of_sound)
            for point, motion in followed
        ]
        held = [np.empty(0, np.float32) for _ in streams]
        while streams:  # Each point's blocks have lengths of their own.
            held = [
                each if len(each) else next(s, each) for each, s in zip(held, streams, strict=True)
            ]
            if not (count := min(map(len, held))):
                return
            yield np.stack([each[:count] for each in held], axis=1, dtype=np.float32)
            held = [each[count:] for each in held]

    points = np.reshape([point for point, _ in followed], (-1, 3))
    notes = [_AT_REST] + ["--response is not applied to these signals."] * bool(settings.response)
    rate, names = recording.sample_rate, source_names(len(points))
    return Listening(points, rate, stop - start, checks, analysis, tuple(notes), chunks, names)
