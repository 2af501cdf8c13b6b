"""The numeric arrays of a Level 5 MAT-file, which MATLAB 5 to 7 write.

SciPy's compiled reader trusts the type codes in the file, and a damaged one crashes the process.
Here every code and size is checked, following MathWorks' "MAT-File Format".
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acjax.io.files import check_declared_size
from acjax.io.variables import check_count

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_STRUCTURE, _OBJECT = 2, 3
_COMPLEX = 0x800
# The type in which values are stored, and the class that MATLAB gives them. The two can differ:
# doubles that are whole numbers are stored as integers.
_STORAGE = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_STORAGE |= {12: "i8", 13: "u8", 16: "u1"}
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))


class _Elements:
    """Data elements, each a type code, a size and contents, taken in turn."""

    def __init__(self, data: memoryview, order: str) -> None:
        self.rest, self.order = data, order

    def take(self) -> tuple[int, memoryview]:
        code, size = struct.unpack_from(f"{self.order}II", self.rest)
        first, end = 8, 8 + size + -size % 8
        if code >> 16:  # Up to four bytes share eight with their tag.
            code, size, first, end = code & 0xFFFF, code >> 16, 4, 8
        contents, self.rest = self.rest[first:end][:size], self.rest[end:]
        if len(contents) < size:
            raise ValueError("an element is longer than what holds it")
        return code, contents

    def numbers(self) -> np.ndarray:
        code, contents = self.take()
        if code not in _STORAGE:
            raise ValueError(f"numbers have the unknown type {code}")
        return np.frombuffer(contents, self.order + _STORAGE[code])

    def matrix(self) -> "_Elements":
        code, contents = self.take()
        if code != _MATRIX:
            raise ValueError(f"a variable has the unknown type {code}")
        return _Elements(contents, self.order)


def matlab5_arrays(path: Path) -> dict[str, np.ndarray]:
    """The numeric arrays by name, those in structures as `structure.field`."""
    arrays: dict[str, np.ndarray] = {}
    for variable in _variables(path):
        for name, array in _numeric(variable):
            arrays[name] = array
            check_count(path, len(arrays))
    return arrays


def _variables(path: Path) -> Iterator[_Elements]:
    with path.open("rb") as file:
        order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        total, left = 0, path.stat().st_size - _HEADER_BYTES
        while tag := file.read(8):
            code, size = struct.unpack(f"{order}II", tag)
            if (left := left - 8 - size) < 0:
                raise ValueError("it ends within a variable")
            if code == _COMPRESSED:
                packed = file.read(size)
                _, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(packed, 8))
            total += size
            check_declared_size(path, "its variables", total, whole=True)
            if code == _COMPRESSED:
                stream = zlib.decompressobj()
                data = stream.decompress(packed, size + 16)  # with room for the tag and padding
                if not stream.eof:
                    raise ValueError("a compressed variable is incomplete")
            else:
                file.seek(-8, 1)
                data = file.read(8 + size)
            yield _Elements(memoryview(data), order).matrix()


def _numeric(matrix: _Elements, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The array that `matrix` is, or those in its fields; text, cells and the like give none."""
    flags = int(matrix.numbers()[0]) if matrix.rest else 0
    if (kind := flags & 0xFF) not in (_STRUCTURE, _OBJECT, *_CLASSES):
        return
    shape, own_name = matrix.numbers().tolist(), _text(matrix.take()[1])
    if min(shape) < 0:
        raise ValueError(f"a variable has the shape {shape}")
    if not (name := name or own_name) or not (size := math.prod(shape)):
        return
    if kind in _CLASSES:
        values = matrix.numbers().astype(_CLASSES[kind], copy=False)
        if flags & _COMPLEX:
            values = values.astype(np.result_type(values.dtype, np.complex64))
            values.imag = matrix.numbers().reshape(values.shape)
        yield name, values.reshape(shape, order="F")
        return
    if kind == _OBJECT:
        matrix.take()  # the name of its class
    width, names = int(matrix.numbers()[0]), matrix.take()[1]
    fields = [_text(names[i : i + width]) for i in range(0, len(names), max(width, 1))]
    for index in range(size if fields else 0):
        prefix = name if size == 1 else f"{name}({index + 1})"
        for field in fields:
            yield from _numeric(matrix.matrix(), f"{prefix}.{field}")


def _text(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode(errors="replace")
