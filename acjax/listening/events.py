"""Clicks, knocks and rattles along a recording of any length."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from acjax.analysis.job import Job
from acjax.errors import InputError
from acjax.io import Recording
from acjax.listening.beams import Beams
from acjax.listening.blocks import block_size, cleaned
from acjax.listening.hits import Hit, HitFinder
from acjax.measuring.inspection import inspect
from acjax.measuring.measurement import Input
from acjax.measuring.reading import Progress, no_progress
from acjax.outcome import Analysis, Checks, Event
from acjax.results import level_db
from acjax.runtime.threads import serial_blas
from acjax.settings import Settings
from acjax.spectra.weighting import time_weighted, weighted, weighting_db

MAX_EVENTS = 100_000
# Blocks are short against a click, but hold its way across the array.
_BLOCK_SECONDS, _CROSSINGS = 0.005, 2.5
# The background is learned afresh in each stretch, from at least so many blocks a microphone.
_STRETCH_SECONDS, _MOST_VALUES, _BLOCKS_PER_MIC = 5.0, 2**24, 4
_FEWEST_BLOCKS, _MOST_BINS = 16, 128
# Hits at one place with less silence between them are one rattle, up to the longest.
_GAP_SECONDS, _LONGEST_SECONDS = 0.1, 10.0
# Of the sound that a hit adds. A side lobe explains under the first, and so does one microphone.
_LEAST_SHARE, _CLEAR_SHARE = 0.15, 0.35


def require_recording(job: Job) -> Recording:
    """The job's input, unless that has no time in it."""
    data = job.measurement.data
    assert data is not None
    if not isinstance(data, Recording):
        raise InputError(f"--events needs a recording, and {data.paths[0]} holds a CSM.")
    return data


def with_events(analysis: Analysis, job: Job, progress: Progress) -> Analysis:
    """The job's analysis with its events, and their notes."""
    events, notes = events_of(job, analysis.checks, progress)
    checks = replace(analysis.checks, notes=(*analysis.checks.notes, *notes))
    return replace(analysis, checks=checks, events=events)


def find_events(
    source: Input, settings: Settings, *, progress: Progress = no_progress
) -> tuple[Event, ...]:
    """Find the clicks, knocks and rattles in a recording, as `acjax locate --events` does.

    Args:
        source: A recording, as for `analyse`. Its steady sources are not sought.
        settings: They give the region, and the bands in which events are found and placed.
        progress: Called as the work advances.
    """
    with serial_blas():
        require_recording(job := Job(source, replace(settings, events=True)))
        checks = inspect(job.measurement, job.plan, job.settings, progress).checks
        return events_of(job, checks, progress)[0]


def events_of(job: Job, checks: Checks, progress: Progress) -> tuple[tuple[Event, ...], list[str]]:
    """The events in order of time, and a note on any sound that could not be placed."""
    recording = require_recording(job)
    rate = recording.sample_rate
    beams = Beams(job.measurement, checks.used, rate)
    size = block_size(job.measurement.array, rate, crossings=_CROSSINGS, seconds=_BLOCK_SECONDS)
    low, high = (job.plan.frequencies[[0, -1]] * size / rate).round().astype(int)
    bins = slice(max(low - 1, 2), max(high, 2) + 2, (high - low) // _MOST_BINS + 1)
    # The search climbs from the best point, so half as many a side as a map's will do.
    coarser = job.settings.spacing is None and not job.space.has_depth
    finder = HitFinder(
        beams, job.space.with_step(2 * job.space.step) if coarser else job.space, size, bins
    )

    events: list[Event] = []
    going: list[list[Hit]] = []
    strays = 0
    for hit in _hits(
        finder, recording, recording.window(job.settings.start, job.settings.stop), progress
    ):
        if hit.share < max(_LEAST_SHARE, 1.5 / len(beams.columns)):
            strays += 1
            continue
        over = [_is_over(hits, hit.start, rate) for hits in going]
        events += [
            _event(hits, finder, checks) for hits, done in zip(going, over, strict=True) if done
        ]
        going = [hits for hits, done in zip(going, over, strict=True) if not done]
        same = [hits for hits in going if _same_place(hits[-1], hit, finder)]
        if same:
            same[0].append(hit)
        else:
            going.append([hit])
        if len(events) > MAX_EVENTS:
            raise InputError(f"There are over {MAX_EVENTS:,} events. Take a part, with --stop.")
    events += [_event(hits, finder, checks) for hits in going]
    note = (
        f"{strays:,} short sound(s) came from no point of the region and are not among the events: "
        "echoes, sound from elsewhere, or faults of a channel."
    )
    return tuple(sorted(events, key=lambda event: event.time)), [note] * bool(strays)


def _hits(
    finder: HitFinder, recording: Recording, window: tuple[int, int], progress: Progress
) -> Iterator[Hit]:
    """In order of time, from stretches that overlap. Samples count from the recording's start."""
    (start, stop), hop, count = window, finder.size // 2, len(finder.beams.columns)
    if stop - start < _FEWEST_BLOCKS * hop:
        raise InputError(
            f"--events needs {_FEWEST_BLOCKS * hop / recording.sample_rate:.2g} s or more, to tell "
            "them from the background."
        )
    length = min(round(_STRETCH_SECONDS * recording.sample_rate), _MOST_VALUES // count)
    length = min(max(length, _BLOCKS_PER_MIC * count * hop), stop - start) // hop * hop
    margin = length // 10 // hop * hop
    done = first = start
    while done < stop:
        progress("Finding events", (done - start) / (stop - start))
        last = first + length + margin >= stop
        samples = recording.read(first, stop if last else first + length)
        core = range(done - first, len(samples) + hop if last else length - margin)
        for hit in finder.hits(cleaned(samples, finder.beams.columns), core):
            yield hit._replace(start=first + hit.start)
        done = first + core.stop
        first = min(done - margin, start + (stop - start - length) // hop * hop)


def _is_over(hits: list[Hit], now: int, rate: float) -> bool:
    silence = now - hits[-1].start - len(hits[-1].waveform)
    return silence > _GAP_SECONDS * rate or now - hits[0].start > _LONGEST_SECONDS * rate


def _same_place(first: Hit, second: Hit, finder: HitFinder) -> bool:
    """Within about a beam width across the line of sight."""
    rays = np.array([first.position, second.position]) - finder.beams.array.centroid
    ranges = np.linalg.norm(rays, axis=1, keepdims=True)
    return bool(
        ranges.min() * np.linalg.norm(np.diff(rays / ranges, axis=0)) < 2 * finder.space.step
    )


def _event(hits: list[Hit], finder: HitFinder, checks: Checks) -> Event:
    """The levels of the hits' joined waveform, less the background that is left in it."""
    rate, space, start = finder.beams.rate, finder.space, hits[0].start
    waveform = np.zeros(max(hit.start + len(hit.waveform) for hit in hits) - start)
    for hit in hits:
        waveform[hit.start - start :][: len(hit.waveform)] = hit.waveform
    residue = np.sum([hit.residue * len(hit.waveform) for hit in hits], axis=0)

    def own_share(signal: np.ndarray, weighting: str) -> float:
        rest = residue @ 10 ** (weighting_db(finder.frequencies, weighting) / 10)
        return max(1 - rest / max(signal @ signal, 1e-300), 0.05)

    rung = np.pad(waveform, (0, finder.size))
    a, c = weighted(rung, rate, "A"), weighted(rung, rate, "C")
    own, own_a = own_share(waveform, "Z"), own_share(a, "A")
    squares: tuple[Any, ...] = (
        abs(waveform).max() ** 2,
        own * (waveform @ waveform) / rate,
        abs(c).max() ** 2,
        own_a * (a @ a) / rate,
        *(own_a * time_weighted(a, rate, each).max() for each in ("fast", "slow")),
    )
    # It starts where its first hit reaches half of its peak, and ends 20 dB under its last one's.
    head, tail = abs(hits[0].waveform), abs(hits[-1].waveform)
    first = start + np.argmax(head >= head.max() / 2)
    least = min(max(tail.max() / 10, 4 * np.sqrt(hits[-1].residue.sum())), tail.max())
    last = hits[-1].start + np.flatnonzero(tail >= least)[-1]
    energies = [np.sum(hit.waveform**2, dtype=float) + 1e-300 for hit in hits]
    position = space.nearest(np.average([[hit.position] for hit in hits], axis=0, weights=energies))
    flags = {
        "edge": ((space.overhang(position) > -space.step / 4) & (space.spans > 0)).any(),
        "unexplained": max(hit.share for hit in hits) < _CLEAR_SHARE,
    }
    levels = level_db(squares, checks.pressure_reference[1]).tolist()
    peak, exposure, peak_c, exposure_a, fast, slow = levels
    return Event(
        float(first / rate),
        float(max(last + 1 - first, 1) / rate),
        len(hits),
        position[0],
        peak,
        exposure,
        peak_c,
        exposure_a,
        fast,
        slow,
        tuple(flag for flag, marked in flags.items() if marked),
    )
