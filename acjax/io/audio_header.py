"""Where the samples of a WAV, RF64, Wave64, AIFF or CAF file lie, and how many there should be.

libsndfile shortens a file to what is present, or to a size field that has overflowed, without
telling its caller. So the chunks are walked here.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from acjax.errors import InputError

# A program that writes to a pipe, or that crashed, leaves a size of 0 or of about the largest.
_UNKNOWN_SIZES = (
    range(1),
    range(2**31 - 2**16, 2**31 + 1),
    range(2**32 - 2**16, 2**32),
    range(2**62, 2**64),
)
# Bytes that may follow the samples without being a chunk: padding to a disk block, or a tag.
_MAX_PADDING = 4096
_BEXT_TIME_REFERENCE = 338


class _Container(NamedTuple):
    """The layout of a format's chunks.

    Attributes:
        first: Offset of the first chunk.
        header: `struct` format of a chunk's name and size.
        alignment: Chunks begin at multiples of this.
        counts_header: Whether a chunk's size includes its header.
    """

    first: int
    header: str
    alignment: int
    counts_header: bool = False


_CONTAINERS = {
    **dict.fromkeys((b"RIFF", b"RF64"), _Container(12, "<4sI", 2)),
    **dict.fromkeys((b"RIFX", b"FORM"), _Container(12, ">4sI", 2)),
    b"riff": _Container(40, "<4s12xQ", 8, counts_header=True),
    b"caff": _Container(8, ">4sQ", 1),
}


class Body(NamedTuple):
    """The samples of a file.

    Attributes:
        offset: Of the first one, in bytes.
        size: Bytes that they should take, which is more than there are if the file is cut short.
        byte_order: The container's own, "<" or ">".
        first_sample: A broadcast WAV file's start, in samples since midnight, if it states one.
    """

    offset: int
    size: int
    byte_order: str
    first_sample: int | None


def find_body(path: Path) -> Body:
    """The samples of an uncompressed audio file."""
    with path.open("rb") as file:
        magic = file.read(4)
        if (container := _CONTAINERS.get(magic)) is None:
            raise ValueError("it is no WAV, RF64, Wave64, AIFF, CAF or FLAC file")
        long_size = first_sample = None
        for name, offset, size in _chunks(file, container):
            if name == b"ds64" and magic == b"RF64":
                (long_size,) = struct.unpack("<8xQ", file.read(16))
            elif name == b"bext" and size >= _BEXT_TIME_REFERENCE + 8:
                file.seek(offset + _BEXT_TIME_REFERENCE)
                first_sample = int.from_bytes(file.read(8), "little") or None
            elif name in (b"data", b"SSND"):
                # AIFF puts an offset and a block size before the samples, CAF an edit count.
                skip = 4 * (magic == b"caff")
                if name == b"SSND":
                    skip = 8 + int.from_bytes(file.read(4), "big")
                size = _true_size(path, file, offset, size if long_size is None else long_size)
                return Body(offset + skip, max(size - skip, 0), container.header[0], first_sample)
    raise ValueError("it has no chunk of samples")


def _chunks(file: IO[bytes], container: _Container) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and the offset and size of its contents, at which `file` then stands."""
    position, length = container.first, struct.calcsize(container.header)
    while file.seek(position) and len(header := file.read(length)) == length:
        name, size = struct.unpack(container.header, header)
        size = max(size - length * container.counts_header, 0)
        yield name, position + length, size
        position += length + size
        position += -position % container.alignment


def _true_size(path: Path, file: IO[bytes], offset: int, stated: int) -> int:
    """The size of the chunk of samples, whose 32-bit field wraps around at 4 GiB."""
    present = path.stat().st_size - offset
    unwrapped = stated + max(present - stated, 0) // 2**32 * 2**32
    if 0 < unwrapped <= present:
        file.seek(offset + unwrapped)
        if present - unwrapped <= _MAX_PADDING or _begins_chunk(file.read(32), present - unwrapped):
            return unwrapped
    if any(stated in sizes for sizes in _UNKNOWN_SIZES):
        return present
    if stated > present:
        return stated
    raise InputError(
        f"{path} has {present:,} bytes of samples, but its header states {stated:,}. It was cut "
        "short or never closed: copy it again, or repair it in an audio editor."
    )


def _begins_chunk(data: bytes, room: int) -> bool:
    """Whether `data` is, after any padding, an ID3 tag or the start of a chunk within `room`."""
    if not (name := re.match(rb"\0{0,7}(ID3|[A-Za-z_][\w ]{3})", data)):
        return False
    header = data[name.start(1) :]
    return name[1] == b"ID3" or any(
        0 < struct.unpack_from(container.header, header)[1] <= room
        for container in _CONTAINERS.values()
    )
