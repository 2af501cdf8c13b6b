"""HDF5 files: Acoular's, the array benchmarks', and those of no fixed layout."""

from pathlib import Path

from acjax.io.array_benchmark import read_array_benchmark
from acjax.io.csm_file import CsmFile
from acjax.io.files import Request, reading
from acjax.io.hdf5_variables import hdf5_variables
from acjax.io.recording import Recording
from acjax.io.variables import interpret


def read_hdf5(path: Path, request: Request) -> Recording | CsmFile:
    """The samples or the CSM of an HDF5 file, in whichever layout it has."""
    with reading(path, "HDF5"):
        variables, texts = hdf5_variables(path)
        if benchmark := read_array_benchmark(variables, texts, request):
            return benchmark
        acoular = {"time_data", "time_data@sample_freq"} <= variables.arrays.keys()
        if acoular and (request.variable or "time_data").lstrip("/") == "time_data":
            # Acoular's calibrations apply to the values as stored, also to integers.
            return variables.recording("time_data", request.sample_rate, time_axis=0)
        return interpret(variables, request)
