"""The sound along each track of `--every`, by delay-and-sum that is steered as the source moves."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from acjax.io import Recording
from acjax.listening.beams import Beams
from acjax.listening.blocks import cleaned
from acjax.listening.filters import FilterAndSum
from acjax.listening.listen import Audio, Listening, columns_in_use
from acjax.measuring.measurement import open_measurement
from acjax.outcome import Analysis, Timeline, best_placed
from acjax.settings import Settings

# As many as the report shows. Each costs about as much time as all fixed points together.
MOST_TRACKS = 10
_NOTE = (
    "Each track's signal follows it by delay-and-sum, which suppresses other sound less than a "
    "source's signal does. Before a track starts and after it ends, the focus waits there."
)


def track_listening(
    recording: Recording, settings: Settings, analysis: Analysis
) -> Listening | None:
    """The loudest tracks as the centroid of the array hears them; None if there is no track."""
    if not analysis.timeline or not (ranked := analysis.timeline.ranked_tracks()):
        return None
    numbers, checks, rate = sorted(ranked[:MOST_TRACKS]), analysis.checks, recording.sample_rate
    courses = _courses(analysis.timeline, numbers)
    measurement = open_measurement(recording, settings)
    beams = Beams(measurement, columns_in_use(measurement, checks), rate)
    start, stop = recording.window(settings.start, settings.stop)

    def weights_at(sample: int) -> np.ndarray:
        places = [
            [np.interp(sample / rate, times, axis) for axis in xyz] for times, *xyz in courses
        ]
        return beams.weights(np.array(places), [])

    def chunks() -> Iterator[Audio]:
        filters, hop = FilterAndSum(weights_at(start), blocks=2), beams.size
        heard, steered, offset = start, start, None
        for chunk in recording.chunks(start, stop):
            samples = cleaned(chunk, beams.columns)
            # A converter's constant offset is no sound.
            offset = samples.mean(axis=0, dtype=float).astype("f") if offset is None else offset
            # A piece completes at most one hop, over which the filters fade to its last place.
            for piece in np.split(samples - offset, range(hop, len(samples), hop)):
                if steered == heard:
                    filters.change(weights_at(steered := heard + hop))
                yield (audio := filters.push(piece))
                heard += len(audio)
        yield filters.finish()

    notes = [_NOTE]
    if len(ranked) > MOST_TRACKS:
        notes.append(f"Only the {MOST_TRACKS} loudest of the {len(ranked):,} tracks get a signal.")
    points = np.array([course[1:].mean(axis=1) for course in courses])
    names = tuple(f"track{number}" for number in numbers)
    return Listening(points, rate, stop - start, checks, analysis, tuple(notes), chunks, names)


def _courses(timeline: Timeline, numbers: list[int]) -> list[Float[np.ndarray, "4 moment"]]:
    """For each of these tracks, the time, x, y and z of the moments in which it was found."""
    rows: dict[int, list[tuple[float, ...]]] = {number: [] for number in numbers}
    for moment in timeline.moments:
        for found in best_placed(moment.sources):
            if found.source in rows:
                rows[found.source].append((moment.time, *found.position))
    return [np.transpose(each).copy() for each in rows.values()]
