"""Interleaved binary samples: a raw PCM file, or the body of an uncompressed audio file."""

from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from acjax.errors import InputError
from acjax.io.files import Request
from acjax.io.recording import Chunks, Recording, settle_sample_rate, spans

SUFFIXES = (".raw", ".pcm", ".bin")


class Coding(NamedTuple):
    """A stored sample: NumPy's letter for its `kind`, its `size` in bytes, and "<" or ">"."""

    kind: str
    size: int
    byte_order: str = "<"


SAMPLE_FORMATS = {
    f"{name}{8 * size}{ending}": Coding(name[0], size, order)
    for ending, order in (("", "<"), ("be", ">"))
    for name, sizes in (("uint", [1]), ("int", [1, 2, 3, 4]), ("float", [4, 8]))
    for size in sizes
    if size > 1 or not ending
}


def read_raw(path: Path, request: Request) -> Recording:
    """A file of nothing but samples, whose layout the user gives."""
    channels, coding = request.channels, SAMPLE_FORMATS.get(request.sample_format or "")
    if coding is None or channels is None or channels < 1 or request.sample_rate is None:
        raise InputError(
            f"{path} has no header, so it needs --sample-rate, --channels and --sample-format "
            f"({', '.join(SAMPLE_FORMATS)})."
        )
    length, spare = divmod(path.stat().st_size, channels * coding.size)
    if spare:
        raise InputError(
            f"{path} has {spare} byte(s) left over as {channels} channels of "
            f"{request.sample_format}. Check --channels and --sample-format, and that the file is "
            "complete and has no header."
        )
    rate = settle_sample_rate(path, None, request.sample_rate)
    return Recording(
        (path,), rate, length, channels, partial(decode_pcm, path, 0, channels, coding)
    )


def decode_pcm(
    path: Path, offset: int, channels: int, coding: Coding, start: int, stop: int, size: int
) -> Chunks:
    """A `Decoder` of the samples from byte `offset` on, with integers at a full scale of 1."""
    read = _read_packed if coding.size == 3 else _read_plain
    with path.open("rb") as file:
        file.seek(offset + start * channels * coding.size)
        for span in spans(start, stop, size):
            samples = read(file, (span.stop - span.start) * channels, coding)
            yield samples[: len(samples) // channels * channels].reshape(-1, channels)


def _read_plain(file: IO[bytes], count: int, coding: Coding) -> np.ndarray:
    stored = np.fromfile(file, f"{coding.byte_order}{coding.kind}{coding.size}", count)
    if coding.kind == "f":
        return stored
    samples = np.multiply(stored, 2.0 ** (1 - 8 * coding.size), dtype=np.float32)
    return samples - 1 if coding.kind == "u" else samples


def _read_packed(file: IO[bytes], count: int, coding: Coding) -> np.ndarray:
    """24-bit samples. Each is read as an int32 whose lowest byte, a neighbour's, is cleared."""
    first = int(coding.byte_order == "<")
    buffer = np.empty(1 + 3 * count, np.uint8)
    count = file.readinto(buffer[first : first + 3 * count].data) // 3  # type: ignore[attr-defined]
    words = np.ndarray(count, f"{coding.byte_order}i4", buffer, strides=(3,))
    samples = np.empty(count, np.float32)
    for block in spans(0, count, 2**16):  # small enough to stay in the cache
        aligned = words[block].astype(np.int32)
        aligned &= -256
        samples[block] = aligned
        samples[block] *= 2**-31
    return samples
