"""The spectrum of each region of a moving frame."""

import math

import numpy as np

from acjax.beamforming.method import Method
from acjax.errors import InputError
from acjax.io.files import PathLike, shorten
from acjax.io.regions import Region, read_regions
from acjax.moving.methods import DB_PER_SHARE, Located
from acjax.outcome import RegionSpectrum, Resolution
from acjax.spaces.space import Space


def regions_in(path: PathLike | None, space: Space) -> list[Region]:
    """The regions of a file, each of which must hold a point of the space."""
    regions = read_regions(path) if path else []
    for region in regions:
        if region.lines or not region.contains(space.coordinates(space.points)).any():
            raise InputError(
                f"Region {shorten(region.name)!r} is a line, or holds no grid point. In the time "
                "domain, give an area within the region that is searched."
            )
    return regions


def region_spectrum(
    region: Region, bands: list[Located], method: Method, space: Space, resolution: Resolution
) -> RegionSpectrum:
    """The sum of the fitted sources in it, or of its cleaned cells, or its highest cell."""
    cells, rows = region.contains(space.coordinates(space.points)), []
    for band in bands:
        inside = [
            found
            for found in band.sources
            if "fixed" not in found.flags
            and region.contains(space.coordinates(found.position[None]))
        ]
        if method.reading == "fit":
            power = sum(found.power for found in inside)
            std = math.hypot(*(f.power * (f.level_std_db or 0) for f in inside)) / (power or 1)
        else:
            values, std = band.power_map[cells], np.nan
            power = values.sum() if method.reading == "sum" else values.max()
        rows.append((power, std) if power > band.floor else (band.floor, DB_PER_SHARE))
    (power, std), floor = np.transpose(rows), np.array([band.floor for band in bands])
    flags = tuple(
        ("floor",) * bool(low) + resolution.flags(band) for band, low in enumerate(power <= floor)
    )
    return RegionSpectrum(region, power, flags, std, floor)
