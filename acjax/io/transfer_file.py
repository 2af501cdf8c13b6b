"""Transfer functions from source positions to microphones, in a .npz file."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.files import PathLike, existing_file, listing, reading, writing
from acjax.io.numpy_files import check_version, numpy_variables

FORMAT_VERSION = 1
_VERSION_KEY = "acjax_transfer_version"
_NAMES = ("positions", "frequencies", "transfer")


def read_transfer(path: PathLike) -> tuple[np.ndarray, ...]:
    """The arguments of `acjax.Measured`. A file that states no version is read as version 1."""
    file = existing_file(path)
    with reading(file, "a .npz file of transfer functions"):
        variables = numpy_variables(file)
        check_version(variables, _VERSION_KEY, FORMAT_VERSION)
        if not set(_NAMES) <= set(variables.arrays):
            raise InputError(
                f"{file} must hold the numeric arrays {listing(_NAMES)}, but holds "
                f"{listing(variables.arrays)}. Write it with acjax.io.write_transfer."
            )
        return tuple(map(variables.load, _NAMES))


def write_transfer(
    path: PathLike, positions: ArrayLike, frequencies: ArrayLike, transfer: ArrayLike
) -> None:
    """Writes the arguments of `acjax.Measured`, for `--transfer`."""
    arrays: dict[str, Any] = dict(zip(_NAMES, (positions, frequencies, transfer), strict=True))
    with writing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays | {_VERSION_KEY: FORMAT_VERSION})
