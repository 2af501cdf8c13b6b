"""One pass over a recording or a stored CSM, for its cross-spectra in the planned bins."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from acjax.checks.channels import Findings, matrix_faults
from acjax.checks.samples import SampleWatch
from acjax.io import Recording
from acjax.measuring.measurement import Measurement
from acjax.measuring.plan import Plan
from acjax.settings import Settings
from acjax.spectra.even import EVEN_OVERLAP, even_welch
from acjax.spectra.leakage import SpectrumWatch
from acjax.spectra.welch import independent_snapshots

Progress = Callable[[str, float], None]
"""Told the name of the running step and the share of it, from 0 to 1, that is done."""


def no_progress(step: str, done: float) -> None:
    """The `Progress` that shows nothing."""


class Reading(NamedTuple):
    """The planned bins as the input gives them, and the faults that showed on the way.

    `spectrum` is a typical channel's calibrated power in every bin, planned or not. It and the
    `duration` in s are None for a stored CSM.
    """

    csm: Complex[np.ndarray, "freq mic mic"]
    faults: Findings
    blocks: int | None
    independent_snapshots: float | None
    spectrum: Float[np.ndarray, " bin"] | None
    duration: float | None


def read(
    measurement: Measurement, plan: Plan, settings: Settings, progress: Progress = no_progress
) -> Reading:
    """The planned bins of the measurement's channels."""
    data, columns = measurement.data, measurement.columns
    if isinstance(data, Recording):
        samples = range(*data.window(settings.start, settings.stop))
        return _welch(data, measurement, samples, plan, progress)
    assert data is not None
    csm = np.asarray(data.spectra.csm)[np.ix_(plan.bins, columns, columns)]
    csm, averages = csm.conj() if settings.conjugate else csm, data.spectra.snapshots
    return Reading(csm, matrix_faults(csm), averages, averages, None, None)


def _welch(
    recording: Recording, measurement: Measurement, samples: range, plan: Plan, progress: Progress
) -> Reading:
    columns = measurement.columns
    whole = np.array_equal(columns, np.arange(recording.channels))
    assert plan.block_size is not None
    watch = SampleWatch(len(columns))
    every_bin = SpectrumWatch(len(columns), plan.block_size)

    def chunks() -> Iterator[np.ndarray]:
        done = 0
        for chunk in recording.chunks(samples.start, samples.stop):
            progress("Reading", done / len(samples))
            done += len(chunk)
            yield every_bin.add(watch.add(chunk if whole else chunk.take(columns, axis=1)))

    csm, _, blocks = even_welch(
        chunks(), recording.sample_rate, block_size=plan.block_size, bins=plan.bins
    )
    csm = np.zeros_like(csm) if watch.silent else np.asarray(csm)
    return Reading(
        csm=csm,
        faults=matrix_faults(csm) | watch.faults(),
        blocks=blocks,
        # The blocks over the ends add less than one average, which is not counted.
        independent_snapshots=blocks and independent_snapshots(blocks, EVEN_OVERLAP),
        spectrum=every_bin.power(measurement.pascals),
        duration=len(samples) / recording.sample_rate,
    )
