"""MATLAB files: versions 4 to 7 through SciPy, and 7.3, which is HDF5."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from acjax.io.csm_file import CsmFile
from acjax.io.files import Request, check_declared_size, reading
from acjax.io.hdf5_variables import hdf5_variables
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
        if matlab.matfile_version(file)[0] == 2:
            return hdf5_variables(path, matlab=True)[0]
        listed = matlab.whosmat(file)
        check_count(path, len(listed))
        kept = {name: shape for name, shape, kind in listed if kind not in ("sparse", "cell")}
        size = 4 * sum(math.prod(shape) for shape in kept.values())
        check_declared_size(path, "its variables", size, whole=True)

        def load(**options: bool) -> dict[str, np.ndarray]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                contents = matlab.loadmat(file, variable_names=list(kept), **options)
            return dict(pair for name in kept for pair in _numeric(name, contents.get(name)))

        arrays = load()
        # MATLAB stores doubles that are whole numbers as integers. `mat_dtype` restores their
        # class, which decides whether they have a full scale, but it drops imaginary parts.
        if integers := [n for n, a in arrays.items() if a.dtype.kind == "i" and a.size > 1]:
            classed = load(mat_dtype=True)
            arrays |= {name: classed[name] for name in integers}
    return Variables(path, {name: Variable.of(array) for name, array in arrays.items()})


def _numeric(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if not isinstance(value, np.ndarray) or not value.size:
        return
    if value.dtype.kind in "iufc":
        yield name, value
    for index, element in enumerate(value.ravel("F") if value.dtype.names else ()):
        prefix = name if value.size == 1 else f"{name}({index + 1})"
        for field in element.dtype.names:
            yield from _numeric(f"{prefix}.{field}", element[field])
