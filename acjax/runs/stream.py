"""Locating sources while the samples arrive."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from jaxtyping import Complex, Float
from numpy.typing import ArrayLike

from acjax.analysis.job import Job
from acjax.checks.channels import matrix_faults
from acjax.checks.samples import SampleWatch
from acjax.errors import InputError
from acjax.io import Recording
from acjax.measuring.inspection import Inspection, equalised, examine
from acjax.measuring.live_samples import GARBAGE, checked_block, stream_header
from acjax.measuring.reading import Reading
from acjax.outcome import Analysis, Fault
from acjax.runs.tracks import Tracker
from acjax.runtime.threads import serial_blas
from acjax.settings import Settings
from acjax.spectra.ends import CONTEXT_BLOCKS
from acjax.spectra.leakage import SpectrumWatch
from acjax.spectra.running import RunningSpectra

_WATCH_SECONDS = 1.0


class RunningJob:
    """A job on an exponential average.

    Args:
        job: Made with `running`.
        known: Faults whose channels are left out throughout.
        check_seconds: The time between two checks of the channels.
    """

    def __init__(self, job: Job, known: Iterable[Fault] = (), check_seconds: float = 1.0) -> None:
        recording, plan, columns = job.measurement.data, job.plan, job.measurement.columns
        assert isinstance(recording, Recording) and plan.block_size
        self._job, self._rate, self._channels = job, recording.sample_rate, recording.channels
        memory = job.settings.averaging_time * self._rate
        self._spectra = RunningSpectra(plan.block_size, plan.bins, len(columns), memory)
        self._every_bin = SpectrumWatch(len(columns), plan.block_size, memory)
        self._watch, self._tracker = SampleWatch(len(columns)), Tracker(job.settings.averaging_time)
        self._known = {
            columns.tolist().index(channel - 1): (kind, evidence)
            for channel, kind, evidence in known
        }
        self._last: Inspection | None = None
        self._latest: np.ndarray | None = None
        self._unwatched: list[np.ndarray] = []
        # The first samples, until there are enough for `RunningSpectra.begin`; None after that.
        self._first: np.ndarray | None = np.empty((0, len(columns)), np.float32)
        self._context = CONTEXT_BLOCKS * plan.block_size
        self._check_interval = round(check_seconds * self._rate)
        # In samples: all so far, those of them that were watched, the time of the next check, and
        # how long every channel has stood still.
        self._length = self._watched = self._check_due = self._unchanged = 0

    def push(self, samples: ArrayLike) -> None:
        """Take in any number of samples, with shape (sample, channel). They are copied."""
        samples = checked_block(samples, self._channels)
        if not len(samples):
            return
        marked, chunk = self._cleaned(samples)
        self._unwatched.append(marked)
        self._count_silence(chunk)
        self._every_bin.add(chunk)
        self._spectra.add(chunk)
        self._weigh_start(chunk)
        self._length += len(chunk)
        if self._length - self._watched >= _WATCH_SECONDS * self._rate:
            self._catch_up()

    def _weigh_start(self, chunk: np.ndarray) -> None:
        """The first samples lie at the foot of one window only, so blocks are added before it."""
        if self._first is not None:
            self._first = np.r_[self._first, chunk[: self._context - len(self._first)]]
            if len(self._first) == self._context:
                self._spectra.begin(self._first)
                self._first = None

    def _cleaned(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The channels in use, once with NaN and once with zero in place of garbage."""
        with np.errstate(over="ignore"):
            chunk = samples.take(self._job.measurement.columns, axis=1).astype(np.float32)
        if (garbage := ~(abs(chunk) < GARBAGE)).any():
            chunk[garbage] = np.nan
            return chunk, np.nan_to_num(chunk)
        return chunk, chunk

    def _catch_up(self) -> None:
        """Watch the samples in long chunks; in short ones, quiet integers look as if clipped."""
        if self._unwatched:
            self._watch.add(np.concatenate(self._unwatched))
        self._unwatched, self._watched = [], self._length

    def _count_silence(self, chunk: np.ndarray) -> None:
        """Counts the latest samples in which no channel has changed."""
        changed = np.flatnonzero((chunk != chunk[-1]).any(axis=1))
        goes_on = not changed.size and np.array_equal(self._latest, chunk[-1])  # type: ignore[arg-type]
        self._unchanged = self._unchanged * goes_on + len(chunk) - 1 - int(changed.max(initial=-1))
        self._latest = chunk[-1]

    @property
    def frequencies(self) -> Float[np.ndarray, " freq"]:
        """Of the bins of `csm`, in Hz."""
        return self._job.plan.frequencies

    @property
    def csm(self) -> Complex[np.ndarray, "freq mic mic"] | None:
        """The calibrated average, less excluded channels; None before the first whole block."""
        csm = self._spectra.csm()
        return None if csm is None else equalised(csm, self.frequencies, self._job.measurement)

    def current(self) -> Analysis | None:
        """The maps and sources of the average as it stands; None before the first whole block.

        A source keeps its number from one call to the next.

        Raises:
            InputError: Too few channels were sound since the last check. The stream goes on.
        """
        return self._update(keep_sources=False)

    def _update(self, *, keep_sources: bool) -> Analysis | None:
        if (csm := self._spectra.csm()) is None:
            return None
        # With no noise to sink into, the last sound would be found for ever, ever fainter.
        if self._unchanged >= self._job.settings.averaging_time * self._rate * 4:
            csm = np.zeros_like(csm)
        with serial_blas():
            analysis = self._job.run(self._inspect(csm), keep_sources=keep_sources)
        time = self._spectra.centre / self._rate
        return replace(analysis, sources=self._tracker.follow(analysis, time), time=time)

    @property
    def _check_is_due(self) -> bool:
        return self._length >= self._check_due

    def _inspect(self, csm: np.ndarray) -> Inspection:
        """The average with its checks, which are made anew only if they are due."""
        job, last, spectra = self._job, self._last, self._spectra
        spectrum = self._every_bin.power(job.measurement.pascals)
        if last is None or self._check_is_due:
            self._catch_up()
            found = matrix_faults(csm) | self._watch.faults() | self._known
            self._watch = SampleWatch(len(job.measurement.columns))
            seconds, blocks = self._length / self._rate, round(spectra.blocks)
            reading = Reading(csm, found, blocks, spectra.snapshots, spectrum, seconds)
            self._last = examine(job.measurement, job.plan, job.settings, reading, last)
            # Silence says nothing about the channels, so the first sound after it is checked.
            self._check_due = self._length + self._check_interval * bool(csm.any())
            return self._last
        used = np.flatnonzero(last.checks.used)
        csm = equalised(csm, self.frequencies, job.measurement)[:, used[:, None], used]
        return last._replace(csm=csm, independent_snapshots=spectra.snapshots, spectrum=spectrum)


class Replay(RunningJob):
    """A running job on a recording, whose first samples are known at once and which ends."""

    def begin(self, first: Float[np.ndarray, "sample channel"]) -> None:
        """See `RunningSpectra.begin`."""
        self._spectra.begin(self._cleaned(first)[1])
        self._first = None

    def end(self, last: Float[np.ndarray, "sample channel"]) -> None:
        """See `RunningSpectra.end`."""
        self._spectra.end(self._cleaned(last)[1])


class Stream(RunningJob):
    """Finds sources in samples that arrive in blocks, as from a sound card.

    `push` takes samples in, and `current` gives the maps and sources of their exponential average.
    The channels are checked about once a second. Use a stream from one thread at a time.

    Args:
        settings: As for `analyse`; `time_constant` is that of the average.
        sample_rate: In Hz.
        channels: Number of columns in each block of samples.
    """

    def __init__(self, settings: Settings, sample_rate: float, channels: int) -> None:
        if (settings.start, settings.stop) != (None, None):
            raise InputError("start and stop are for recordings. Push only the samples to analyse.")
        super().__init__(Job(stream_header(sample_rate, channels), settings, running=True))
