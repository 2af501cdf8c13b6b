"""The whole of `acjax locate` for one input."""

from acjax.analysis.job import Job
from acjax.measuring.inspection import inspect
from acjax.measuring.measurement import Input, open_input
from acjax.measuring.reading import Progress, no_progress
from acjax.outcome import Analysis
from acjax.runs.timeline import timeline_job, with_timeline
from acjax.runtime.threads import serial_blas
from acjax.settings import Settings


def analyse(source: Input, settings: Settings, *, progress: Progress = no_progress) -> Analysis:
    """Find the sources in one recording or CSM, as `acjax locate` does.

    Args:
        source: A file, one mono file per channel, or what `acjax.io.read_input` returned.
        settings: Without a region it searches directions, and without bands the usable ones.
        progress: Called as the work advances.

    Raises:
        InputError: For input that cannot give a right result. All that can be refused without the
            samples is refused before they are read.
    """
    settings.require_job()
    with serial_blas():
        if settings.in_time_domain:
            from acjax.moving.job import MovingJob

            return MovingJob(source, settings).run(progress)
        data = open_input(source, settings)
        job = Job(data, settings)
        if settings.events:
            # Only now, since it needs SciPy's filters, which are slow to load.
            from acjax.listening import events

            events.require_recording(job)
        over_time = timeline_job(data, settings) if settings.every else None
        analysis = job.run(inspect(job.measurement, job.plan, job.settings, progress), progress)
        if settings.events:
            analysis = events.with_events(analysis, job, progress)
        return with_timeline(analysis, over_time, progress) if over_time else analysis
