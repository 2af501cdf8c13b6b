"""Where one run is louder than another."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import zoom

from acjax.analysis.methods import method_named
from acjax.campaign.run import Result
from acjax.settings import METHODS

# Further under a map's top lie side lobes, whose differences say nothing of their place.
DYNAMIC_RANGE_DB = 12.0
_MOST_DB = 40.0  # between the limits of two maps, of which one may be silent
# The axes in maps.npz of each kind of space that is a lattice, and their titles.
_AXES = {
    "grid": {"x": "x [m]", "y": "y [m]"},
    "volume": {"x": "x [m]", "y": "y [m]"},
    "plane": {"u": "u [m]", "v": "v [m]"},
    "directions": {"azimuth_deg": "Azimuth [°]", "elevation_deg": "Elevation [°]"},
}


class Incomparable(Exception):
    """Why the maps of two runs cannot be subtracted."""


class Differences(NamedTuple):
    """A run's maps less those of its reference.

    Attributes:
        level_db: For all the bands that they share together, then for each; NaN where both are
            over `DYNAMIC_RANGE_DB` under their own tops.
        frequencies: Of those bands, in Hz.
        axes: The title and the values of each axis.
    """

    level_db: Float[np.ndarray, "map nx ny"]
    frequencies: list[float]
    axes: dict[str, np.ndarray]


def difference_maps(run: Result, reference: Result) -> Differences:
    """From the saved maps, on the grid of `run`. A level far down counts as at the limit."""
    if run.record["level_unit"] != reference.record["level_unit"]:
        raise Incomparable("their levels have different units")
    if not (shared := [each for each in run.frequencies if each in reference.frequencies]):
        raise Incomparable("they share no band")
    (ours, axes), (theirs, other) = (_blurred_maps(each, shared) for each in (run, reference))
    ends = [
        {title: axis[[0, -1]].round(6).tolist() for title, axis in each.items()}
        for each in (axes, other)
    ]
    if ends[0] != ends[1]:
        raise Incomparable("they search different regions")
    if ours.shape != theirs.shape:  # The default spacing follows the speed of sound and the flow.
        theirs = zoom(theirs, np.divide(ours.shape, theirs.shape), order=1, mode="nearest")
    levels = 10 * np.log10(np.maximum([ours, theirs], 1e-300))
    tops = levels.max(axis=(2, 3), keepdims=True)
    limits = np.maximum(tops, tops.max(axis=0) - _MOST_DB) - DYNAMIC_RANGE_DB
    heard = (levels > limits).any(axis=0) & (ours + theirs > 0)
    return Differences(
        np.where(heard, np.subtract(*np.maximum(levels, limits)), np.nan), shared, axes
    )


def _blurred_maps(
    run: Result, frequencies: list[float]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The maps of these bands together, then of each, as wide as the beam; and their axes.

    A deconvolved map puts a source in one cell, and another run may put it in the next.
    """
    kind, method = run.record["grid"]["kind"], run.record["settings"]["method"]
    if kind not in _AXES:
        raise Incomparable("maps on a mesh are not subtracted")
    bands = [run.frequencies.index(frequency) for frequency in frequencies]
    with np.load(run.folder / "maps.npz") as file:
        maps = np.nan_to_num(file["maps"][bands]).astype(float)
        axes = {title: file[name] for name, title in _AXES[kind].items()}
    maps = maps.reshape(*maps.shape[:3], -1)
    if method == "delay-and-sum" or (method in METHODS and method_named(method).reading == "peak"):
        maps = maps.max(axis=3)
    else:
        maps, beams = maps.sum(axis=3), run.record["checks"]["resolution"]["beam_width"]
        for power, band in zip(maps, bands, strict=True):
            # A Gaussian with a peak of one, which has fallen to a half at half the beam's width.
            first, second = (
                0.5 ** ((2 * (axis[:, None] - axis) / (beams[band] or np.inf)) ** 2)
                for axis in axes.values()
            )
            power[:] = first @ power @ second
    together = np.tensordot(np.take(run.record["band_weights"], bands), maps, 1)
    return np.concatenate([together[None], maps]), axes
