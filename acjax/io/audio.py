"""WAV, RF64, FLAC and the other lossless formats of libsndfile."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.audio_header import find_body
from acjax.io.files import PathLike, Request, reading, writing
from acjax.io.pcm import SAMPLE_FORMATS, decode_pcm
from acjax.io.recording import Chunks, Recording, settle_sample_rate, spans

SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".caf")

_SUBTYPES = {
    "PCM_U8": "uint8",
    "PCM_S8": "int8",
    "PCM_16": "int16",
    "PCM_24": "int24",
    "PCM_32": "int32",
    "FLOAT": "float32",
    "DOUBLE": "float64",
}
_FLOATS = ("FLOAT", "DOUBLE")
_MAX_WAV_BYTES = 2**32 - 2**16
_MAX_WAV_CHANNELS = 1024


class _Stream(io.FileIO):
    """A file for libsndfile, whose callbacks would print a failed seek as a traceback."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        with suppress(OSError):
            super().seek(offset, whence)
        return self.tell()


def read_audio(path: Path, request: Request) -> Recording:
    """An audio file, with integer samples scaled so that full scale is 1."""
    import soundfile

    with reading(path, "audio"), _Stream(path) as file:
        info = soundfile.info(file)
    if info.subtype not in _SUBTYPES:
        raise InputError(
            f"{path} is coded as {info.subtype_info}, which need not keep the phase between "
            "channels. Export the original as PCM or floating-point WAV, or as FLAC."
        )
    rate = settle_sample_rate(path, info.samplerate, request.sample_rate)
    if info.format == "FLAC":  # Its header states the length, and libsndfile leaves that as it is.
        return Recording((path,), rate, info.frames, info.channels, partial(_decode_flac, path))
    with reading(path, "audio"):
        body = find_body(path)
    order = {"LITTLE": "<", "BIG": ">"}.get(info.endian, body.byte_order)
    coding = SAMPLE_FORMATS[_SUBTYPES[info.subtype]]._replace(byte_order=order)
    return Recording(
        (path,),
        rate,
        body.size // (info.channels * coding.size),
        info.channels,
        partial(decode_pcm, path, body.offset, info.channels, coding),
        start=body.first_sample and body.first_sample / rate,
    )


def _decode_flac(path: Path, start: int, stop: int, size: int) -> Chunks:
    import soundfile

    with soundfile.SoundFile(path) as file:
        file.seek(min(start, file.frames))
        for span in spans(start, stop, size):
            if file.subtype == "PCM_16":  # NumPy scales several times faster than libsndfile
                yield file.read(span.stop - span.start, "int16", True) * np.float32(2**-15)
            else:
                yield file.read(span.stop - span.start, "float32", True)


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
