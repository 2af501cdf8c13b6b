"""Recordings, cross-spectra, geometries, meshes and calibrations, in files and Acoular objects.

Importing this package loads neither JAX nor a format's library; each reader imports its own.
"""

from acjax.io.acoular_objects import (
    grid_from_acoular,
    grid_to_acoular,
    mics_from_acoular,
    mics_to_acoular,
    spectra_from_acoular,
    spectra_to_acoular,
)
from acjax.io.array_benchmark import write_array_benchmark
from acjax.io.audio import write_wav
from acjax.io.calibration import CALIBRATION_UNITS, read_calibration
from acjax.io.channel_map import read_channel_map
from acjax.io.csm_file import CsmFile
from acjax.io.geometry import read_geometry, write_geometry
from acjax.io.in_memory import from_samples, from_spectra
from acjax.io.inputs import group_inputs, read_input
from acjax.io.mesh import read_surface
from acjax.io.numpy_files import write_csm
from acjax.io.positions import LENGTH_UNITS, Geometry
from acjax.io.recording import Recording
from acjax.io.transfer_file import read_transfer, write_transfer

__all__ = [
    "CALIBRATION_UNITS",
    "LENGTH_UNITS",
    "CsmFile",
    "Geometry",
    "Recording",
    "from_samples",
    "from_spectra",
    "grid_from_acoular",
    "grid_to_acoular",
    "group_inputs",
    "mics_from_acoular",
    "mics_to_acoular",
    "read_calibration",
    "read_channel_map",
    "read_geometry",
    "read_input",
    "read_surface",
    "read_transfer",
    "spectra_from_acoular",
    "spectra_to_acoular",
    "write_array_benchmark",
    "write_csm",
    "write_geometry",
    "write_transfer",
    "write_wav",
]
