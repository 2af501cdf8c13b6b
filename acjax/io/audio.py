"""WAV, RF64, FLAC and the other lossless formats of libsndfile."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.files import PathLike, reading, writing
from acjax.io.recording import Recording, integer_full_scale, settle_sample_rate, spans

SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".caf")

_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_FLOATS = ("FLOAT", "DOUBLE")
_MAX_WAV_BYTES = 2**32 - 2**16
_MAX_WAV_CHANNELS = 1024


def read_audio(path: Path, sample_rate: float | None = None, _: str | None = None) -> Recording:
    """An audio file, with integer samples scaled so that full scale is 1."""
    import soundfile

    with reading(path, "audio"), path.open("rb") as file:
        info = soundfile.info(file)
    if info.subtype not in (*_BITS, *_FLOATS):
        raise InputError(
            f"{path} is coded as {info.subtype_info}, which need not keep the phase between "
            "channels. Export the original as PCM or floating-point WAV, or as FLAC."
        )

    def decode(start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        with soundfile.SoundFile(path) as file:
            file.seek(start)
            for span in spans(start, stop, size):
                yield file.read(span.stop - span.start, "float32", always_2d=True)

    return Recording(
        (path,),
        settle_sample_rate(path, info.samplerate, sample_rate),
        info.frames,
        info.channels,
        decode,
        full_scale=integer_full_scale(_BITS[info.subtype]) if info.subtype in _BITS else None,
    )


def write_wav(
    path: PathLike, samples: ArrayLike, sample_rate: float, *, subtype: str = "FLOAT"
) -> None:
    """Writes a WAV file, as RF64 if it passes 4 GB.

    Args:
        path: The file, which is replaced if it exists.
        samples: Shape (sample, channel).
        sample_rate: A whole number of Hz.
        subtype: "FLOAT", which keeps any value and so can hold Pa, or "PCM_16", "PCM_24" or
            "PCM_32" for samples within ±1.
    """
    import soundfile

    samples = np.asarray(samples, np.float32)
    if samples.ndim != 2 or not 1 <= samples.shape[1] <= _MAX_WAV_CHANNELS:
        raise InputError(
            f"A WAV file takes samples of shape (sample, channel) with up to "
            f"{_MAX_WAV_CHANNELS:,} channels, not {samples.shape}."
        )
    if not 0 < sample_rate < 2**31 or sample_rate % 1:
        raise InputError(f"A WAV file's sample rate is a whole number of Hz, not {sample_rate:g}.")
    if subtype not in _FLOATS and not (peak := abs(samples).max(initial=0)) <= 1:
        raise InputError(f"Samples up to {peak:g} would clip in {subtype}. Scale them to ±1.")
    container = "WAV" if samples.nbytes < _MAX_WAV_BYTES else "RF64"
    with writing(path) as scratch:
        try:
            soundfile.write(scratch, samples, int(sample_rate), subtype, format=container)
        except soundfile.LibsndfileError as error:
            raise OSError(error.error_string.rstrip(".")) from error
