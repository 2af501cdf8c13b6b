"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.csm_file import CsmFile, checked_spectra
from acjax.io.files import PathLike, Request, reading, writing
from acjax.io.positions import mics_for
from acjax.io.recording import Chunks, Decoder, Recording, spans
from acjax.io.variables import Variable, Variables, as_columns, check_count, interpret
from acjax.results import Spectra

FORMAT_VERSION = 1
_VERSION_KEY = "acjax_format_version"


def read_numpy(path: Path, request: Request) -> Recording | CsmFile:
    """The samples or the CSM, in Pa², of a .npy or .npz file."""
    with reading(path, "a NumPy file"):
        variables = numpy_variables(path)
        check_version(variables, _VERSION_KEY, FORMAT_VERSION)
        unit = "m" if _VERSION_KEY in variables.arrays else None
        if path.suffix.lower() == ".npy":
            request = request._replace(variable=None)
        return interpret(variables, request, csm_in_pascal=True, mics_unit=unit)


def check_version(variables: Variables, key: str, known: int) -> None:
    """Refuses a file whose array `key` states another format version than the `known` one."""
    if key in variables.arrays and (version := variables.load(key).item()) != known:
        raise InputError(
            f"{variables.path} has format version {version}, and this acjax reads version "
            f"{known}. Upgrade acjax."
        )


def numpy_variables(path: Path) -> Variables:
    """The numeric arrays of a .npz file, or the one array of a .npy file, from their headers."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            shape, dtype = _header(file)
        load = partial(np.load, path, allow_pickle=False)
        arrays = {"array": Variable(shape, dtype, load, partial(_mapped_decoder, path))}
    else:
        arrays = {}
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            check_count(path, len(members))
            for member in members:
                with archive.open(member) as stream:
                    arrays[member[:-4]] = Variable(*_header(stream), partial(_load, path, member))
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "iufc"}
    if any(array.dtype.hasobject for array in arrays.values()) and not numeric:
        raise InputError(
            f"{path} holds pickled Python objects, which acjax never loads. Save plain arrays, "
            "as in numpy.savez(file, samples=samples, sample_rate=rate)."
        )
    return Variables(path, numeric)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    short = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)
    if min(shape, default=0) < 0:
        raise ValueError(f"its header gives the shape {shape}")
    return shape, dtype


def _load(path: Path, member: str) -> np.ndarray:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)


def _mapped_decoder(path: Path, time_axis: int) -> Decoder:
    def decode(*window: int) -> Chunks:
        # Mapping anew for each chunk lets go of the pages already read.
        for span in spans(*window):
            yield np.array(as_columns(npy.open_memmap(path, "r"), time_axis)[span], order="C")

    npy.open_memmap(path, "r")  # refuses a truncated file now, and not midway through a job
    return decode


def write_csm(
    path: PathLike,
    spectra: Spectra,
    mics: ArrayLike | None = None,
    *,
    speed_of_sound: float | None = None,
) -> None:
    """Writes cross-spectra in Pa² per bin to a .npz file, with positions in m if given."""
    csm, frequencies, snapshots = checked_spectra("spectra", *spectra)
    arrays: dict[str, Any] = {
        _VERSION_KEY: FORMAT_VERSION,
        "csm": csm,
        "frequencies": frequencies,
        "snapshots": snapshots,
        "mics": None if mics is None else mics_for("spectra", csm.shape[-1], mics),
        "speed_of_sound": speed_of_sound,
    }
    with writing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **{name: value for name, value in arrays.items() if value is not None})
