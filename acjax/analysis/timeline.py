"""The sources of a recording over time, for `acjax locate --every`."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Int

from acjax.analysis.checks import Progress
from acjax.analysis.job import Job
from acjax.analysis.outcome import Fault, Moment, Timeline, coarser
from acjax.analysis.settings import Settings
from acjax.analysis.stream import RunningJob
from acjax.errors import InputError
from acjax.io import CsmFile, Recording

MAX_UPDATES = 200_000
MOST_FRAMES, FRAME_SIDE = 300, 250


def timeline_job(data: Recording | CsmFile, settings: Settings) -> Job:
    """The job that `follow` runs; refuses an interval that does not suit the input."""
    if not isinstance(data, Recording):
        raise InputError(f"--every is for recordings, and {data.paths[0]} holds a CSM.")
    job = Job(data, settings, 2 * settings.averaging_time)
    _ends(job)
    return job


def _ends(job: Job) -> Int[np.ndarray, " update"]:
    """The sample at which the window starts, then the one before which each update is made."""
    recording, every, block = job.measurement.data, job.settings.every, job.plan.block_size
    assert isinstance(recording, Recording) and every and block
    start, stop = recording.window(job.settings.start, job.settings.stop)
    step = every * recording.sample_rate
    count = int((stop - start + 0.5) / step)
    if not 1 <= count <= MAX_UPDATES:
        raise InputError(
            f"--every {every:g} gives {count:,} updates in the "
            f"{(stop - start) / recording.sample_rate:g} s of {recording.paths[0]}; from 1 to "
            f"{MAX_UPDATES:,} are allowed. Change it, or --start and --stop."
        )
    if step < block // 2:
        raise InputError(
            f"These frequencies need blocks of {block:,} samples, of which a new one ends every "
            f"{block / 2 / recording.sample_rate:.3g} s. Give a longer --every, or higher bands."
        )
    return np.minimum(start + np.round(step * np.arange(count + 1)).astype(int), stop)


def _pieces(recording: Recording, ends: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """The samples in order, each piece with whether an update follows it."""
    at = ends[0]
    for chunk in recording.chunks(ends[0], ends[-1]):
        first, last = np.searchsorted(ends, [at, at + len(chunk)], side="right")
        *closed, rest = np.split(chunk, ends[first:last] - at)
        yield from ((piece, True) for piece in closed)
        yield rest, False
        at += len(chunk)


def follow(job: Job, faults: Iterable[Fault], progress: Progress) -> Timeline:
    """Play the recording through a running job; the channels in `faults` are left out of it."""
    recording, ends, running = job.measurement.data, _ends(job), RunningJob(job, faults)
    assert isinstance(recording, Recording)
    start, stride = ends[0] / recording.sample_rate, -(-(len(ends) - 1) // MOST_FRAMES)
    moments: list[Moment] = []
    for piece, due in _pieces(recording, ends):
        running.push(piece)
        if due and (now := running.current()):
            progress("Following", len(moments) / len(ends))
            assert now.time is not None
            frame: Float[np.ndarray, "nx ny"] | None = None
            if not len(moments) % stride:
                frame = coarser(now.maps.sum(axis=0), FRAME_SIDE)
            moments.append(Moment(start + now.time, now.sources, frame))
    return Timeline(job.plan.centres, tuple(moments))
