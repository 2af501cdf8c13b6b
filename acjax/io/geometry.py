"""Microphone positions from a file of any format, or from a preset."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.acoular_xml import read_xml
from acjax.io.array_benchmark import POSITIONS
from acjax.io.files import PathLike, existing_file, names_file, reading, writing
from acjax.io.geometry_table import read_geometry_table
from acjax.io.hdf5_variables import hdf5_variables
from acjax.io.inputs import HDF5_SUFFIXES
from acjax.io.matlab import matlab_variables
from acjax.io.numpy_files import numpy_variables
from acjax.io.positions import Geometry, check_length_unit, checked_geometry
from acjax.io.variables import MICS, Variable, plain_name

_CONTAINERS = {
    ".npy": numpy_variables,
    ".npz": numpy_variables,
    ".mat": matlab_variables,
    **dict.fromkeys(HDF5_SUFFIXES, lambda path: hdf5_variables(path)[0]),
}


def read_geometry(path_or_preset: PathLike, *, unit: str | None = None) -> Geometry:
    """Microphone positions in m, in channel order.

    Args:
        path_or_preset: A CSV, TSV or xlsx table, an Acoular XML file, a NumPy, MATLAB or HDF5 file
            that holds positions, or the name of a layout in `acjax.geometry.PRESETS`.
        unit: "m", "cm", "mm" or "in", for a file that names none. Without it such a file is read
            in metres, and refused if the array would then be implausibly large.
    """
    check_length_unit("--array-unit", unit)
    stated: str | None
    if names_file(path_or_preset) or re.search(r"[/\\]", str(path_or_preset)):
        coordinates, stated = _read_file(existing_file(path_or_preset), unit)
    else:
        from acjax.geometry import preset

        coordinates, stated = np.asarray(preset(str(path_or_preset))), "m"
    if stated and unit and stated != unit:
        raise InputError(
            f"{path_or_preset} is in {stated}, but --array-unit is {unit}. Leave the option out, "
            "or correct the file."
        )
    return checked_geometry(path_or_preset, coordinates, stated or unit)


def read_axes(path: PathLike) -> np.ndarray:
    """A vector for each microphone, from a file that is laid out as a geometry."""
    axes = _read_file(existing_file(path), "m")[0]
    return axes.T if axes.shape[1] > 3 else axes


def _read_file(path: Path, unit: str | None) -> tuple[np.ndarray, str | None]:
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return read_xml(path, ("x", "y", "z"), "geometry"), None
    if suffix not in _CONTAINERS:
        return read_geometry_table(path, unit)

    def fits(array: Variable) -> bool:
        return len(array.shape) == 2 and min(array.shape) in (2, 3)

    with reading(path, "a geometry"):
        variables = _CONTAINERS[suffix](path)
        fitting = [name for name, array in variables.arrays.items() if fits(array)]
        name = fitting[0] if len(fitting) == 1 else variables.find(MICS, fits=fits)
        if name is None:
            raise InputError(
                f"{path} holds {variables.describe(list(variables.arrays))}. Save the positions "
                "under the name mics, with shape (microphones, 3)."
            )
        return variables.load(name), "m" if plain_name(name) == POSITIONS else None


def write_geometry(path: PathLike, mics: ArrayLike) -> None:
    """Writes positions in m, with shape (mic, 3), as a CSV file that loses no digit."""
    positions = checked_geometry("mics", mics, "m").mics.tolist()
    rows = [
        ",".join([str(channel), *(repr(value) for value in position)])
        for channel, position in enumerate(positions, 1)
    ]
    with writing(path) as scratch:
        scratch.write_text("\n".join(["channel,x_m,y_m,z_m", *rows, ""]), encoding="utf-8")
