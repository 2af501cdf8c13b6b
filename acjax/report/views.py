"""What the figures and the page both show, as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.outcome import Analysis, Detection, Moment, best_placed, coarser
from acjax.report.projection import Projection
from acjax.report.readable import readable, reads_peaks
from acjax.spaces.image import image_of

COLOUR_MAP = "viridis"
# That colour map (van der Walt and Smith, 2015) at nine even steps, for drawing without matplotlib.
COLOURS = (
    (68, 1, 84), (71, 45, 123), (59, 82, 139), (44, 114, 142), (33, 145, 140),
    (40, 174, 128), (94, 201, 98), (173, 220, 48), (253, 231, 37),
)  # fmt: skip
MARKER = "#ff5a5a"
DYNAMIC_RANGE_DB = 20.0
MOST_CURVES, MOST_LABELS = 10, 20


class Curve(NamedTuple):
    """A spectrum: −inf where there is no level, and `doubtful` where the level is flagged."""

    name: str
    level_db: Float[np.ndarray, " band"]
    doubtful: Bool[np.ndarray, " band"]


def markers(analysis: Analysis, band: int | None) -> list[Detection]:
    """The sources of one band; for all bands, each source from the band that places it best."""
    if band is not None:
        return [found for found in analysis.sources if found.band == band]
    return overall(analysis)


def overall(analysis: Analysis) -> list[Detection]:
    """Each source once, loudest first, with its power over all bands."""
    return summed(analysis.sources)


def summed(sources: Sequence[Detection]) -> list[Detection]:
    """Each source once, from the band that places it best, with the sum of its powers."""
    numbers = np.array([found.source for found in sources], int)
    total = np.bincount(numbers, [found.power for found in sources])
    return [
        found._replace(power=total[found.source], level_std_db=None)
        for found in best_placed(sources)
    ]


def map_levels(
    analysis: Analysis, band: int | None, most: int, projection: Projection
) -> Float[np.ndarray, "ny nx"]:
    """The `coarser` map in dB as an image, bottom row first; `band` None sums the bands."""

    def image(power: np.ndarray) -> np.ndarray:
        return coarser(image_of(power, analysis.grid), most)

    bands = range(len(analysis.maps)) if band is None else [band]
    if reads_peaks(analysis):
        power = image(analysis.maps.sum(axis=0) if band is None else analysis.maps[band])
    else:
        power = sum(
            readable(image(analysis.maps[each]), markers(analysis, each), analysis, each)
            for each in bands
        )
    return image_levels(analysis, projection.drawn(power))


def frame_levels(
    analysis: Analysis, moment: Moment, most: int, projection: Projection
) -> Float[np.ndarray, "ny nx"]:
    """The same for one moment of the timeline, which must have a frame."""
    assert moment.frame is not None
    power = coarser(moment.frame, most)
    if not reads_peaks(analysis):
        power = readable(power, summed(moment.sources), analysis, -1)
    return image_levels(analysis, projection.drawn(power))


def image_levels(analysis: Analysis, image: np.ndarray) -> Float[np.ndarray, "ny nx"]:
    """An image of powers in dB, bottom row first; NaN, where nothing was searched, stays."""
    return np.where(np.isnan(image), np.nan, analysis.level_db(np.nan_to_num(image))).T


def top_level(levels: np.ndarray) -> float:
    """The level at the top of the colour scale; 0 for silence."""
    finite = levels[np.isfinite(levels)]
    return float(finite.max()) if finite.size else 0.0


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
