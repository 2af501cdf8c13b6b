"""The datasets and attributes of an HDF5 file, for each format that is built on HDF5."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acjax.io.recording import Chunks, Decoder, interleave, spans
from acjax.io.variables import Variable, Variables, as_columns, check_count, plain_name

_MAX_SLAB_VALUES = 2**28


def hdf5_variables(path: Path, *, matlab: bool = False) -> tuple[Variables, dict[str, str]]:
    """The numeric arrays of the file, and its short texts.

    Links are not followed, and datasets whose values lie in other files are left out.

    Args:
        path: The file.
        matlab: Whether MATLAB wrote it, which reverses the axes and stores text as integers.
    """
    import h5py

    arrays: dict[str, Variable] = {}
    texts: dict[str, str] = {}
    visited = []

    def keep(name: str, value: Any) -> None:
        array = np.asarray(value)
        if array.dtype.kind in "iufc":
            arrays[name] = Variable.of(array)
        elif array.size == 1 and isinstance(text := array.item(), str | bytes):
            texts[name] = text if isinstance(text, str) else text.decode(errors="replace")

    def visit(name: str, node: Any) -> None:
        visited.append(name)
        check_count(path, len(visited))
        if matlab and (name.startswith("#") or node.attrs.get("MATLAB_class") == b"char"):
            return
        for key in () if matlab else node.attrs:
            if node.attrs.get_id(key).dtype.kind in "iufSO":
                keep(f"{name}@{key}", node.attrs[key])
        if not isinstance(node, h5py.Dataset) or not node.size or node.external or node.is_virtual:
            return
        dtype = node.dtype
        if dtype.names == ("real", "imag"):
            dtype = np.result_type(dtype["real"], np.complex64)
        if dtype.kind in "iufc":
            arrays[name.replace("/", ".") if matlab else name] = Variable(
                node.shape[::-1] if matlab else node.shape,
                dtype,
                partial(_load, path, name, matlab),
                partial(_decoder, path, name, matlab),
                _units(node),
            )
        elif node.size == 1 and dtype.itemsize < 1000 and h5py.check_string_dtype(dtype):
            keep(name, node[()])

    with h5py.File(path, "r") as file:
        visit("", file)
        file.visititems(visit)
    return Variables(path, arrays), texts


def _units(dataset: Any) -> tuple[str, ...]:
    """The texts of a dataset's `unit` or `units` attribute."""
    keys = [key for key in dataset.attrs if plain_name(key) in ("unit", "units", "unitstring")]
    labels = np.ravel(dataset.attrs[keys[0]]).tolist() if keys else []
    texts = [text.decode(errors="replace") if isinstance(text, bytes) else text for text in labels]
    return tuple(text for text in texts if isinstance(text, str)) or ("",)


def _load(path: Path, name: str, reverse: bool) -> np.ndarray:
    import h5py

    with h5py.File(path, "r") as file:
        array = np.asarray(file[name][()])
    if array.dtype.names:
        array = array["real"] + 1j * array["imag"]
    return array.T if reverse else array


def _decoder(path: Path, name: str, reverse: bool, time_axis: int) -> Decoder:
    def decode(start: int, stop: int, size: int) -> Chunks:
        import h5py

        with h5py.File(path, "r") as file:
            dataset = file[name]
            axis = dataset.ndim - 1 - time_axis if reverse else time_axis
            for slab in spans(start, stop, _slab_length(dataset, axis, size)):
                samples = _read(dataset, axis, slab)
                yield from (samples[span] for span in spans(0, len(samples), size))

    return decode


def _slab_length(dataset: Any, axis: int, size: int) -> int:
    """A multiple of `size` that is long enough not to unpack a compressed chunk many times."""
    if not dataset.compression:
        return size
    channels = dataset.size // dataset.shape[axis]
    return size * max(
        min(math.ceil(dataset.chunks[axis] / size), _MAX_SLAB_VALUES // channels // size), 1
    )


def _read(dataset: Any, axis: int, span: slice) -> np.ndarray:
    if axis:
        return interleave(dataset[:, span])
    if dataset.ndim == 2 and dataset.chunks and dataset.chunks[1] == 1:
        # HDF5 scatters a chunk of one channel into a matrix sample by sample, which is slow.
        return interleave([dataset[span, i : i + 1] for i in range(dataset.shape[1])])
    return as_columns(dataset[span], 0)
