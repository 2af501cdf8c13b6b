"""WAV, RF64, FLAC and the other lossless formats of libsndfile."""

import io
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.files import PathLike, Request, reading, writing
from acjax.io.recording import Chunks, Recording, settle_sample_rate, spans

SUFFIXES = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".caf")

_INTEGERS = ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32")
_FLOATS = ("FLOAT", "DOUBLE")
_MAX_WAV_BYTES = 2**32 - 2**16
_MAX_WAV_CHANNELS = 1024
# A program that writes to a pipe cannot know the size, and states about 2 GiB or 4 GiB.
_UNKNOWN_SIZES = (range(2**31 - 2**16, 2**31 + 1), range(2**32 - 2**16, 2**32))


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
    if info.subtype not in (*_INTEGERS, *_FLOATS):
        raise InputError(
            f"{path} is coded as {info.subtype_info}, which need not keep the phase between "
            "channels. Export the original as PCM or floating-point WAV, or as FLAC."
        )

    packed = info.subtype == "PCM_24" and info.format in ("WAV", "WAVEX", "RF64")
    decoder = _decode_packed if packed and info.endian == "FILE" else _decode
    return Recording(
        (path,),
        settle_sample_rate(path, info.samplerate, request.sample_rate),
        _declared_length(info.frames, info.extra_info),
        info.channels,
        partial(decoder, path),
    )


def _declared_length(frames: int, log: str) -> int:
    """The length in the header. libsndfile shortens a cut-off file, and says so only in its log."""
    if match := re.search(r"from 'ds64' chunk of (\d+)", log):
        return max(frames, int(match[1]))
    if match := re.search(r"\ndata : (\d+) \(should be (\d+)\)", log):
        declared, present = map(int, match.groups())
        if frames and not any(declared in sizes for sizes in _UNKNOWN_SIZES):
            return max(frames, declared // (present // frames))
    return frames


def _decode(path: Path, start: int, stop: int, size: int) -> Chunks:
    import soundfile

    with soundfile.SoundFile(path) as file:
        file.seek(min(start, file.frames))
        for span in spans(start, stop, size):
            if file.subtype == "PCM_16":  # NumPy scales several times faster than libsndfile
                yield file.read(span.stop - span.start, "int16", True) * np.float32(2**-15)
            else:
                yield file.read(span.stop - span.start, "float32", True)


def _decode_packed(path: Path, start: int, stop: int, size: int) -> Chunks:
    """Little-endian 24-bit samples, which NumPy unpacks several times faster than libsndfile."""
    import soundfile

    with _Stream(path) as stream, soundfile.SoundFile(stream) as file:
        file.seek(min(start, file.frames))  # leaves `stream` at the first byte of that sample
        for span in spans(start, stop, size):
            # Each sample is read as an int32 that begins one byte early; that byte is then cleared.
            buffer = np.empty(1 + 3 * file.channels * (span.stop - span.start), np.uint8)
            frames = (stream.readinto(buffer[1:].data) or 0) // (3 * file.channels)
            words = np.ndarray(frames * file.channels, "<i4", buffer, strides=(3,))
            samples = np.empty(len(words), np.float32)
            for block in spans(0, len(words), 2**16):  # small enough to stay in the cache
                aligned = words[block].copy()
                aligned &= -256
                samples[block] = aligned
                samples[block] *= 2**-31
            yield samples.reshape(-1, file.channels)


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
