"""What the figures and the page both show, as numbers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.outcome import Analysis, Detection, best_placed, coarser
from acjax.spaces.image import image_of

COLOUR_MAP = "viridis"
DYNAMIC_RANGE_DB = 20.0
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


def map_levels(analysis: Analysis, band: int | None, most: int) -> Float[np.ndarray, "ny nx"]:
    """The `coarser` map in dB as an image, bottom row first; `band` None sums the bands."""
    power = analysis.maps.sum(axis=0) if band is None else analysis.maps[band]
    return image_levels(analysis, coarser(image_of(power, analysis.grid), most))


def image_levels(analysis: Analysis, image: np.ndarray) -> Float[np.ndarray, "ny nx"]:
    """An image of powers in dB, bottom row first; NaN, where nothing was searched, stays."""
    return np.where(np.isnan(image), np.nan, analysis.level_db(np.nan_to_num(image))).T


def top_level(levels: np.ndarray) -> float:
    """The level at the top of the colour scale; 0 for silence."""
    return float(np.nan_to_num(np.nanmax(levels), neginf=0))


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
        for region, power, flags, *_ in analysis.regions
    ]
