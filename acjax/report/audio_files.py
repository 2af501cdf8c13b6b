"""The files of `acjax listen`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from acjax.io.files import PathLike
from acjax.listening.listen import Listening
from acjax.measuring.reading import Progress, no_progress
from acjax.report import records
from acjax.report.folder import publishing, write_manifest
from acjax.report.outputs import RUN_MANIFEST, write_analysis
from acjax.report.photo import Photo
from acjax.report.records import Record
from acjax.results import level_db
from acjax.spaces.directions import FAR, angles_deg

TABLE = "signals.csv"
COLUMNS = (
    "file", "x_m", "y_m", "z_m", "azimuth_deg", "elevation_deg", "level_db", "peak_db", "level_unit"
)  # fmt: skip
_MOST_WAV_SAMPLES = 2**30 - 2**14


def save_listening(
    listening: Listening,
    folder: PathLike,
    *,
    with_analysis: bool = True,
    photo: Photo | None = None,
    progress: Progress = no_progress,
) -> Record:
    """Writes what `acjax listen` writes, and returns the contents of run.json.

    `with_analysis`, the files of `acjax locate` go with it if the sources were sought.
    """
    with publishing(folder, RUN_MANIFEST) as staging, ThreadPoolExecutor(1) as pool:
        # The recording is hashed while the signals are filtered.
        checks = pool.submit(records.checks_record, listening.checks)
        rows, notes = list[Record](), list[str]()
        for signals in filter(None, (listening, listening.tracks)):
            rows += _rows(signals, *_write_signals(signals, staging, progress))
            notes += signals.notes
        records.write_csv(staging / TABLE, COLUMNS, rows)
        record: Record = {"signals": rows, "signal_notes": notes}
        if listening.analysis and with_analysis:  # only now, since the report plays the files
            record = write_analysis(listening.analysis, staging, photo) | record
        return write_manifest(staging, RUN_MANIFEST, checks.result() | record)


def _write_signals(
    listening: Listening, staging: Path, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Streams the signals into their files, and returns their mean squares and their peaks."""
    import soundfile

    count, done = len(listening.points), 0
    kind = "WAV" if listening.length < _MOST_WAV_SAMPLES else "RF64"
    layout = round(listening.sample_rate), 1, "FLOAT", None, kind
    energy, peak = np.zeros((2, count))
    try:
        with ExitStack() as stack:
            names = [staging / f"{name}.wav" for name in listening.names]
            files = [stack.enter_context(soundfile.SoundFile(name, "w", *layout)) for name in names]
            for chunk in listening.chunks():
                progress("Listening", done / listening.length)
                done += len(chunk)
                energy += np.square(chunk, dtype=float).sum(axis=0)
                peak = np.maximum(peak, abs(chunk).max(axis=0, initial=0))
                for file, signal in zip(files, chunk.T, strict=True):
                    file.write(signal)
    except (soundfile.LibsndfileError, AssertionError) as error:  # The latter for a short write.
        raise OSError("the audio could not be written in full") from error
    return energy / listening.length, peak


def _rows(listening: Listening, powers: np.ndarray, peaks: np.ndarray) -> list[Record]:
    checks = listening.checks
    unit, reference = checks.pressure_reference
    offsets = listening.points - checks.mics.mean(axis=0)
    far = np.linalg.norm(offsets, axis=1, keepdims=True) > FAR / 2
    values = np.c_[
        np.where(far, np.nan, listening.points).round(5),
        np.where(checks.measured_angles, angles_deg(offsets), np.nan).round(3),
        level_db(np.c_[powers, peaks**2], reference).round(3),
    ]
    return [
        dict(zip(COLUMNS, records.plain([f"{name}.wav", *(row + 0.0), unit]), strict=True))
        for name, row in zip(listening.names, values, strict=True)
    ]
