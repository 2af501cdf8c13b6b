"""Signals as a browser plays them."""

import io
from pathlib import Path

import numpy as np
from jaxtyping import Float

from acjax.report.answer import MOST_RANKED
from acjax.report.payload import data_url
from acjax.report.records import Record

# Of each signal, which is 20 s at 48 kHz and 2.6 MB of a page.
MOST_SAMPLES = 960_000
_PEAK = 0.7  # of full scale
_PLAYABLE_RATES = 3000, 192_000


def playable(
    samples: Float[np.ndarray, " sample"], rate: float, peak: float | None = None
) -> bytes:
    """A 16-bit WAV file, in which the signal's own peak or this one is comfortably loud."""
    import soundfile

    peak = float(abs(samples).max(initial=0)) if peak is None else peak
    file, played = io.BytesIO(), int(np.clip(round(rate), *_PLAYABLE_RATES))
    soundfile.write(file, samples * (_PEAK / (peak or 1)), played, "PCM_16", format="WAV")
    return file.getvalue()


def players(folder: Path) -> list[Record]:
    """The start of the first few source1.wav, ... in a folder, all with the same gain."""
    files = {number: folder / f"source{number}.wav" for number in range(1, MOST_RANKED + 1)}
    if not (files := {number: file for number, file in files.items() if file.exists()}):
        return []
    import soundfile

    read = {n: soundfile.read(file, MOST_SAMPLES, dtype="float32") for n, file in files.items()}
    peak = max(float(abs(samples).max(initial=0)) for samples, _ in read.values())
    return [
        {
            "name": f"Source {number}"
            + f", first {MOST_SAMPLES / rate:.3g} s" * (len(samples) == MOST_SAMPLES),
            "url": data_url("audio/wav", playable(samples, rate, peak)),
        }
        for number, (samples, rate) in read.items()
    ]
