"""The sources of a recording over time, for `acjax locate --every`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from acjax.analysis.frames import frame_of
from acjax.analysis.job import Job
from acjax.errors import InputError
from acjax.io import CsmFile, Recording
from acjax.io.files import listing
from acjax.measuring.reading import Progress
from acjax.outcome import Analysis, Moment, Timeline
from acjax.runs.stream import Replay
from acjax.settings import Settings
from acjax.spectra.ends import CONTEXT_BLOCKS

MAX_UPDATES = 200_000
MOST_FRAMES = 300


def timeline_job(data: Recording | CsmFile, settings: Settings) -> Job:
    """The job that `with_timeline` runs; refuses an interval that does not suit the input."""
    if not isinstance(data, Recording):
        raise InputError(f"--every is for recordings, and {data.paths[0]} holds a CSM.")
    job = Job(data, settings, running=True)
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
    if step < block // 2 or step * count < block:
        raise InputError(
            f"These frequencies need blocks of {block:,} samples, which last "
            f"{block / recording.sample_rate:.3g} s. Give a longer --every, or higher bands."
        )
    return np.minimum(start + np.round(step * np.arange(count + 1)).astype(int), stop)


def _pieces(recording: Recording, ends: np.ndarray) -> Iterator[tuple[np.ndarray, int | None]]:
    """The samples in order, each piece with its end if an update follows it."""
    at = ends[0]
    for chunk in recording.chunks(ends[0], ends[-1]):
        due = ends[slice(*np.searchsorted(ends, [at, at + len(chunk)], side="right"))]
        yield from zip(np.split(chunk, due - at), [*due, None], strict=True)
        at += len(chunk)


def with_timeline(whole: Analysis, job: Job, progress: Progress) -> Analysis:
    """`whole`, and its recording played through a running job without the faulty channels."""
    recording, ends = job.measurement.data, _ends(job)
    assert isinstance(recording, Recording)
    running, rate = Replay(job, whole.checks.faults), recording.sample_rate
    stride, weights = math.ceil((len(ends) - 1) / MOST_FRAMES), np.ones(len(job.plan.centres))
    silence = replace(
        whole, grid=job.space, maps=np.zeros((len(whole.maps), *job.space.shape), "f"), sources=()
    )
    moments: list[Moment] = []
    refused: list[tuple[float, str]] = []
    context = min(CONTEXT_BLOCKS * (job.plan.block_size or 0), ends[-1] - ends[0])
    running.begin(recording.read(ends[0], ends[0] + context))
    for piece, end in _pieces(recording, ends):
        running.push(piece)
        if end is None:
            continue
        if end == ends[-1]:
            running.end(recording.read(end - context, end))
        try:
            if (now := running.current()) is None:
                continue
            time, weights = ends[0] / rate + (now.time or 0), now.band_weights
        except InputError as error:
            time, now = end / rate, silence
            refused.append((time, str(error).splitlines()[0]))
        progress("Following", len(moments) / len(ends))
        moments.append(Moment(time, now.sources, None if len(moments) % stride else frame_of(now)))
    notes = whole.checks.notes
    if refused:
        times = listing(f"{time:.6g}" for time, _ in refused)
        notes += (f"The updates at {times} s have no result. At the first: {refused[0][1]}",)
    timeline = Timeline(job.plan.centres, tuple(moments), weights)
    return replace(whole, checks=replace(whole.checks, notes=notes), timeline=timeline)
