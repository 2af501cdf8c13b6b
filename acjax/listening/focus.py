"""Where to listen: the user's points and directions, or the sources that were found."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.outcome import Analysis, Detection
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors
from acjax.spaces.directions import FAR

MAX_POINTS = 16
# The beam patterns between two places that are taken for one source. Half is the edge of the main
# lobe. Two that were fitted side by side in a band must be more alike than that.
_SAME, _SAME_SIDE_BY_SIDE = 0.5, 0.8
_DOUBTS = {"edge", "weak", "ambiguous"}


class Focus(NamedTuple):
    """Where to listen.

    Attributes:
        points: Places that the array tells apart.
        sure: False for one that may be a ghost. Suppressing a ghost would cut into its source.
        wanted: The index among them of each signal.
    """

    points: Float[np.ndarray, "point 3"]
    sure: Bool[np.ndarray, " point"]
    wanted: Int[np.ndarray, " signal"]


def given_points(
    at: ArrayLike | None, towards: ArrayLike | None, centroid: np.ndarray
) -> Float[np.ndarray, "point 3"]:
    """The points `at`, then very distant ones `towards` each azimuth and elevation in degrees."""
    points, angles = _rows("--at", at, 3), _rows("--towards", towards, 2)
    if (abs(angles) > (360, 90)).any():
        raise InputError("--towards takes an azimuth, then an elevation from −90° to 90°.")
    azimuth, elevation = np.radians(angles).T
    level = np.cos(elevation)
    rays = np.c_[level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
    if len(points) + len(rays) > MAX_POINTS:
        raise InputError(f"Listen to at most {MAX_POINTS} points at once.")
    return np.r_[points, centroid + FAR * rays]


def _rows(name: str, values: ArrayLike | None, width: int) -> np.ndarray:
    rows = np.atleast_2d(np.asarray(() if values is None else values, float))
    if rows.size and (rows.shape[1:] != (width,) or not abs(rows).max() <= 2 * FAR):
        raise InputError(f"{name} takes {width} finite numbers for each place.")
    return rows.reshape(-1, width)


def focus_on(
    given: Float[np.ndarray, "point 3"], analysis: Analysis | None, array: Propagation
) -> Focus:
    """The given points or, without any, every source. Other sources follow, to be suppressed.

    A source that cannot be told from an earlier point shares that point. Otherwise one source that
    got two numbers in different bands would be cancelled in each of its two signals.
    """
    points, sure, wanted = list(given), [True] * len(given), list(range(len(given)))
    bands: list[set[int]] = [set() for _ in points]
    for number in sorted({found.source for found in analysis.sources}) if analysis else ():
        assert analysis is not None
        rows = [row for row in analysis.sources if row.source == number]
        own, position = {row.band for row in rows}, _best_position(rows, analysis)
        margins = []
        for point, theirs in zip(points, bands, strict=True):
            frequency = analysis.frequencies[min(max(own), max(theirs or own))]
            pair = SteeringVectors(array, np.array([point, position]) - array.centroid)
            least = _SAME_SIDE_BY_SIDE if own & theirs else _SAME
            margins.append(pair.likeness(pair, frequency)[0, 1] - least)
        if max(margins, default=0) > 0:
            index = int(np.argmax(margins))
        elif (index := len(points)) < MAX_POINTS:
            points.append(position)
            bands.append(own)
            sure.append(not index or _is_sure(rows, analysis))
        else:
            break
        wanted += [] if len(given) else [index]
    return Focus(np.reshape(points, (-1, 3)), np.array(sure, bool), np.array(wanted, int))


def _is_sure(rows: list[Detection], analysis: Analysis) -> bool:
    """Not if every band flags it, nor if it is faint and in one band, as a room's ghosts are."""
    loudest = sum(row.power for row in analysis.sources if row.source == 1)
    stray = len(rows) == 1 and len(analysis.frequencies) > 2 and rows[0].power < loudest / 8
    return not stray and any(_DOUBTS.isdisjoint(row.flags) for row in rows)


def _best_position(rows: list[Detection], analysis: Analysis) -> np.ndarray:
    """The mean over its confident bands, whose errors fall with the wavelength."""
    rows = [row for row in rows if row.confident] or rows
    weights = [analysis.frequencies[row.band] ** 2 for row in rows]
    return np.average([row.position for row in rows], axis=0, weights=weights)
