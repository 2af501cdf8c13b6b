"""MATLAB files: version 4 through SciPy, versions 5 to 7, and 7.3, which is HDF5."""

import math
import warnings
from pathlib import Path
from typing import IO

import numpy as np

from acjax.io.csm_file import CsmFile
from acjax.io.files import Request, check_declared_size, reading
from acjax.io.hdf5_variables import hdf5_variables
from acjax.io.matlab5 import matlab5_arrays
from acjax.io.recording import Recording
from acjax.io.variables import Variable, Variables, check_count, interpret


def read_matlab(path: Path, request: Request) -> Recording | CsmFile:
    """The samples or the CSM of a .mat file."""
    with reading(path, "a MATLAB file"):
        return interpret(matlab_variables(path), request)


def matlab_variables(path: Path) -> Variables:
    """The numeric arrays of a .mat file, those in structures as `structure.field`."""
    from scipy.io import matlab

    with path.open("rb") as file:
        major, _ = matlab.matfile_version(file)
        if major == 2:
            return hdf5_variables(path, matlab=True)[0]
        arrays = matlab5_arrays(path) if major else _matlab4_arrays(path, file)
    return Variables(path, {name: Variable.of(array) for name, array in arrays.items()})


def _matlab4_arrays(path: Path, file: IO[bytes]) -> dict[str, np.ndarray]:
    from scipy.io import matlab

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        listed = matlab.whosmat(file)
        check_count(path, len(listed))
        kept = {name: math.prod(shape) for name, shape, kind in listed if kind == "double"}
        check_declared_size(path, "its variables", 4 * sum(kept.values()), whole=True)
        contents = matlab.loadmat(file, variable_names=list(kept))
    return {name: contents[name] for name, size in kept.items() if size}
