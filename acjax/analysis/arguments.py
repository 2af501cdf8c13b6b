"""The arguments that `locate`, `locate_band` and `source_map` share, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Complex, Float

from acjax import validation
from acjax.errors import InputError
from acjax.gridless.region import Region
from acjax.gridless.subspace import MAX_SOURCES
from acjax.grids import Grid

METHODS = ("auto", "network", "greedy")


@dataclass(frozen=True)
class Request:
    """Checked arguments. `region` is relative to `centroid`; `width` is the bin width over c."""

    csm: Complex[np.ndarray, "*batch mic mic"]
    inverse_wavelength: Float[np.ndarray, "*batch"]
    region: Region
    centroid: Float[np.ndarray, "3"]
    method: str
    snapshots: float | None
    count: int | None
    width: float | None


def check_request(
    csm: Any,
    frequency: Any,
    mics: Any,
    grid: Grid,
    *,
    snapshots: float | None = None,
    count: int | None = None,
    method: str = "auto",
    bin_width: float | None = None,
    speed_of_sound: float,
    flow: Any,
) -> Request:
    """Refuse what cannot be used, and move the origin to the centroid of the array."""
    if validation.is_traced(csm, frequency, mics):
        raise InputError(
            "This function chooses its grid and its number of sources on the host, so it cannot "
            "run under jit or vmap. Pass it a batch of CSMs instead."
        )
    if not isinstance(grid, Grid):
        raise InputError(f"grid must be an acjax.Grid, not {type(grid).__name__}.")
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    mics = validation.check_mics(mics)
    csm = validation.check_csm(csm, len(mics))
    if not csm.size:
        raise InputError(f"csm has shape {csm.shape}, which holds no matrix.")
    frequency = validation.check_frequencies(frequency, csm.shape[:-2])
    if (frequency == 0).any():
        raise InputError("Sources cannot be located at 0 Hz. Leave that bin out.")
    if count is not None and validation.check_count("count", count) > min(
        MAX_SOURCES, len(mics) - 1
    ):
        raise InputError(
            f"count is {count}, but at most {min(MAX_SOURCES, len(mics) - 1)} sources can be "
            f"fitted with {len(mics)} microphones."
        )
    speed_of_sound = validation.check_positive("speed_of_sound", speed_of_sound)
    if snapshots is not None:
        snapshots = validation.check_positive("snapshots", snapshots)
    if bin_width:
        bin_width = validation.check_positive("bin_width", bin_width) / speed_of_sound

    centroid = mics.mean(axis=0)
    flow = validation.check_flow(flow, mics, grid.bounds.T)
    if flow is not None and flow.shear_layer_z is not None:
        flow = flow._replace(shear_layer_z=flow.shear_layer_z - centroid[2])
    region = Region(mics - centroid, grid.bounds - centroid[:, None], flow)
    return Request(
        csm, frequency / speed_of_sound, region, centroid, method, snapshots, count, bin_width
    )
