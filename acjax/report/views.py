"""What the figures and the page both show, as numbers."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.analysis.frames import coarser
from acjax.io.regions import Region
from acjax.outcome import Analysis, Detection, Moment
from acjax.report.projection import Projection
from acjax.report.readable import readable, reading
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
    """A spectrum: −inf where there is no level, and `doubtful` where the level is flagged.

    `std_db` is its standard deviation, and `floor_db` the least level that could be told: a
    region's floor, or the most that a source can have in a band in which it is too faint to list.
    """

    name: str
    level_db: Float[np.ndarray, " band"]
    doubtful: Bool[np.ndarray, " band"]
    std_db: Float[np.ndarray, " band"]
    floor_db: Float[np.ndarray, " band"]


def markers(analysis: Analysis, band: int | None) -> list[Detection]:
    """The sources of one band; for all bands, each source from the band that places it best."""
    if band is not None:
        return [found for found in analysis.sources if found.band == band]
    return list(analysis.overall)


def outlines(analysis: Analysis, projection: Projection) -> list[Region]:
    """The regions to draw: a join has no outline but those of its parts."""
    regions = [] if projection.camera else [spectrum.region for spectrum in analysis.regions]
    return [region for region in regions if not region.joined]


def band_map(analysis: Analysis, band: int | None) -> Float[np.ndarray, "*shape"]:
    """The power at each point in one band, or over all."""
    return analysis.overall_map if band is None else analysis.maps[band]


def map_levels(
    analysis: Analysis, band: int | None, most: int, projection: Projection
) -> Float[np.ndarray, "ny nx"]:
    """The `coarser` map in dB as an image, bottom row first; `band` None sums the bands."""

    def image(power: np.ndarray) -> np.ndarray:
        return coarser(image_of(power, analysis.grid), most)

    bands = range(len(analysis.maps)) if band is None else [band]
    weights = analysis.band_weights if band is None else np.ones(1)
    if reading(analysis) == "peak":
        power = image(band_map(analysis, band))
    else:
        pictures = (
            weight * readable(image(analysis.maps[each]), markers(analysis, each), analysis, each)
            for each, weight in zip(bands, weights, strict=True)
        )
        power = functools.reduce(np.add, pictures)
    return _in_db(analysis, projection.drawn(power))


def frame_levels(
    analysis: Analysis, moment: Moment, most: int, projection: Projection
) -> Float[np.ndarray, "ny nx"]:
    """The same for one moment of the timeline, which must have a frame."""
    assert analysis.timeline and moment.frame is not None
    power = coarser(moment.frame, most)
    if reading(analysis) != "peak":
        power = readable(power, analysis.timeline.overall(moment), analysis, -1)
    return _in_db(analysis, projection.drawn(power))


def _in_db(analysis: Analysis, image: np.ndarray) -> Float[np.ndarray, "ny nx"]:
    """An image of powers in dB, bottom row first; NaN, where nothing was searched, stays."""
    return np.where(np.isnan(image), np.nan, analysis.level_db(np.nan_to_num(image))).T


def top_level(levels: np.ndarray) -> float:
    """The level at the top of the colour scale; 0 for silence."""
    finite = levels[np.isfinite(levels)]
    return float(finite.max()) if finite.size else 0.0


def source_curves(analysis: Analysis) -> list[Curve]:
    """The spectra of the strongest sources."""
    count = min(max((found.source for found in analysis.sources), default=0), MOST_CURVES)
    power, std, bound = np.zeros((3, count, len(analysis.frequencies)))
    doubtful = np.zeros(power.shape, bool)
    for found in (found for found in analysis.sources if found.source <= count):
        cell = found.source - 1, found.band
        power[cell], std[cell] = found.power, found.level_std_db or 0
        doubtful[cell] = not found.confident
    for found in (found for found in analysis.bounds if found.source <= count):
        bound[found.source - 1, found.band] = found.power
    curves = zip(analysis.level_db(power), doubtful, std, analysis.level_db(bound), strict=True)
    return [Curve(f"Source {number}", *curve) for number, curve in enumerate(curves, 1)]


def region_curves(analysis: Analysis) -> list[Curve]:
    """The spectrum of each region."""
    return [
        Curve(
            each.region.name + " (per m)" * bool(each.region.length),
            analysis.level_db(each.power),
            np.array([bool(marks) for marks in each.flags]),
            each.level_std_db,
            analysis.level_db(each.floor),
        )
        for each in analysis.regions
    ]
