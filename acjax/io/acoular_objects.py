"""Geometries, grids and spectra from and to Acoular's objects.

Acoular has the same time factor and the same scaling of spectra, so no value changes. It is
imported only to make one of its objects.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.csm_file import checked_spectra
from acjax.io.files import optional_library
from acjax.io.positions import checked_geometry
from acjax.results import Spectra
from acjax.spaces.grid import Grid


def _acoular() -> Any:
    return optional_library("acoular", "acoular", "Making an Acoular object")


def mics_from_acoular(geometry: Any) -> np.ndarray:
    """Positions in m with shape (mic, 3) of a `MicGeom`, without its invalid channels."""
    return np.array(geometry.pos, float).T


def mics_to_acoular(mics: ArrayLike) -> Any:
    """A `MicGeom` of positions in m with shape (mic, 3)."""
    return _acoular().MicGeom(pos_total=checked_geometry("mics", mics, "m").mics.T.copy())


def grid_from_acoular(grid: Any) -> Grid:
    """The `Grid` with the same points, in the same order, as a `RectGrid` or `RectGrid3D`."""
    points = np.asarray(grid.pos, float).T
    axes = [np.unique(values) for values in points.T]
    shape = tuple(len(values) for values in axes)
    if np.prod(shape, dtype=float) == len(points) > 0:
        x, y, z = (values[[0, -1]] for values in axes)
        result = Grid(x, y, z, shape if shape[2] > 1 else shape[:2])
        if np.allclose(result.points, points, rtol=0, atol=1e-9):
            return result
    raise InputError(
        f"This {type(grid).__name__} is not a regular lattice with rising x, y and z. Pass "
        "grid.pos.T as the points of a beamformer instead."
    )


def grid_to_acoular(grid: Grid) -> Any:
    """An Acoular grid with the same points in the same order.

    It is a `RectGrid` for a plane of square cells, and otherwise a `RectGrid3D`, which has a step
    for each axis.
    """
    acoular = _acoular()
    x, y, z = grid.axes
    bounds = {"x_min": x[0], "x_max": x[-1], "y_min": y[0], "y_max": y[-1]}
    if len(z) == 1:
        plane = acoular.RectGrid(**bounds, z=z[0], increment=max(grid.spacing[:2]) or 1.0)
        if plane.shape == grid.shape[:2]:
            return plane
    steps = [step or 1.0 for step in (*grid.spacing, 0.0)[:3]]
    return acoular.RectGrid3D(**bounds, z_min=z[0], z_max=z[-1], increment=steps)


def spectra_from_acoular(spectra: Any) -> Spectra:
    """Every bin of a `PowerSpectra`, `PowerSpectraImport` or `CsmAIAABenchmark`."""
    blocks = spectra.num_blocks
    csm = np.array(spectra.csm[:])
    return checked_spectra(type(spectra).__name__, csm, spectra.fftfreq(), blocks and int(blocks))


def spectra_to_acoular(spectra: Spectra) -> Any:
    """A `PowerSpectraImport`, to pass to Acoular's beamformers as `freq_data`."""
    csm, frequencies, _ = checked_spectra("spectra", *spectra)
    return _acoular().PowerSpectraImport(csm=np.array(csm, complex), frequencies=frequencies)
