"""The picture of a recording in which a time and a band are chosen."""

import numpy as np
import scipy.fft

from acjax.errors import InputError
from acjax.io import Recording
from acjax.report.payload import packed
from acjax.report.records import Record, plain
from acjax.results import level_db
from acjax.spectra.periodograms import hann

_COLUMNS, _ROWS, _OCTAVES = 400, 120, 8
_FEWEST_SAMPLES = 32
# Past so many values, which take a second or two to read, each column shows only its first part.
_MOST_VALUES = 2**27


def spectrogram(
    recording: Recording, channels: np.ndarray, start: float | None, stop: float | None
) -> Record:
    """Power per octave over time, in dB below its highest, on an axis of octaves.

    It is the median of three of the `channels`, so that a faulty one does not show.
    """
    first, last = recording.window(start, stop)
    rate, length = recording.sample_rate, last - first
    if length < _FEWEST_SAMPLES:
        raise InputError(f"A spectrogram needs {_FEWEST_SAMPLES} samples. Choose a longer time.")
    block = int(np.clip(2 ** int(np.log2(length / 16)), _FEWEST_SAMPLES, 2048))
    count = int(np.clip(4 * length // block, 1, _COLUMNS))
    span = int(np.clip(length // count + block, block, _MOST_VALUES / count / recording.channels))
    span = min(max(span, block), length)
    middles = first + (np.arange(count) + 0.5) * length / count
    starts = (middles - span / 2).clip(first, last - span).astype(int)
    three = channels[(np.array([1, 3, 5]) * len(channels)) // 6]
    power = np.array([_power(recording.read(at, at + span)[:, three], block) for at in starts])
    octaves = np.log2(rate / 2) + np.linspace(-_OCTAVES, 0, _ROWS + 1)
    # The power below each edge of a row, whose differences are the rows.
    edges, below = (np.arange(power.shape[1]) + 0.5) * rate / block, power.cumsum(axis=1)
    rows = np.diff([np.interp(2**octaves, edges, column) for column in below]).T
    levels = level_db(rows / max(rows.max(), 1e-300), 1.0)
    extent = first / rate, last / rate, octaves[0], octaves[-1]
    return plain(packed(levels, 0.0) | {"extent": extent})


def _power(samples: np.ndarray, block: int) -> np.ndarray:
    samples = np.nan_to_num(samples.T, posinf=0, neginf=0).clip(-1e12, 1e12)
    blocks = np.lib.stride_tricks.sliding_window_view(samples, block, axis=1)[:, :: block // 2]
    spectra = scipy.fft.rfft((blocks - blocks.mean(axis=2, keepdims=True)) * hann(block))
    return np.median((abs(spectra).astype(float) ** 2).mean(axis=1), axis=0)
