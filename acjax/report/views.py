"""What the figures and the page both show, as numbers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.outcome import Analysis, Detection, best_placed, coarser
from acjax.report.photo import Photo

COLOUR_MAP = "viridis"
DYNAMIC_RANGE_DB = 20.0
# Standard deviations that the ellipse around 95% of a two-dimensional normal reaches.
ELLIPSE_95 = 2.448
MOST_CURVES = 10


class Curve(NamedTuple):
    """A spectrum: −inf where there is no level, and `doubtful` where the level is flagged."""

    name: str
    level_db: Float[np.ndarray, " band"]
    doubtful: Bool[np.ndarray, " band"]


def markers(analysis: Analysis, band: int | None) -> list[Detection]:
    """The sources of one band; for all bands, each source from the band that places it best."""
    if band is not None:
        return [found for found in analysis.sources if found.band == band]
    return best_placed(analysis.sources)


def map_extent(analysis: Analysis) -> tuple[float, float, float, float]:
    """(x0, x1, y0, y1) of the outer edges of the map's cells."""
    grid = analysis.grid
    dx, dy = (step / 2 or max(grid.spacing) for step in grid.spacing)
    return grid.x[0] - dx, grid.x[1] + dx, grid.y[0] - dy, grid.y[1] + dy


def directions(photo: Photo | None) -> tuple[int, int]:
    """1 if x runs to the right and if y runs upwards, as they do without a photo; else −1."""
    left, right, bottom, top = (0, 1, 0, 1) if photo is None else photo.extent
    return 1 if left < right else -1, 1 if bottom < top else -1


def map_levels(analysis: Analysis, band: int | None, most: int) -> Float[np.ndarray, "ny nx"]:
    """The `coarser` map in dB as an image, bottom row first; `band` None sums the bands."""
    power = analysis.maps.sum(axis=0) if band is None else analysis.maps[band]
    return analysis.level_db(coarser(power, most).T)


def source_curves(analysis: Analysis) -> list[Curve]:
    """The spectra of the strongest sources."""
    count = min(max((found.source for found in analysis.sources), default=0), MOST_CURVES)
    power = np.zeros((count, len(analysis.frequencies)))
    doubtful = np.zeros(power.shape, bool)
    for found in analysis.sources:
        if found.source <= count:
            power[found.source - 1, found.band] = found.power
            doubtful[found.source - 1, found.band] = not found.confident
    return [
        Curve(f"Source {i + 1}", analysis.level_db(power[i]), doubtful[i]) for i in range(count)
    ]


def region_curves(analysis: Analysis) -> list[Curve]:
    """The spectrum of each region."""
    return [
        Curve(region.name, analysis.level_db(power), np.array([bool(marks) for marks in flags]))
        for region, power, flags in analysis.regions
    ]
