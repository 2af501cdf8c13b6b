"""One band's map and candidate sources, by any method."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from acjax.analysis.band_spectra import BandSpectra
from acjax.analysis.beams import Site
from acjax.analysis.screening import DYNAMIC_RANGE_DB, MOST_PEAKS
from acjax.beamforming.clean_sc import clean_sc
from acjax.beamforming.conventional import conventional
from acjax.beamforming.damas import damas
from acjax.gridless.peaks import joined, sources_from_map
from acjax.grids import Grid
from acjax.results import Sources

CLASSICAL: dict[str, Callable[..., Any]] = {
    "conventional": conventional,
    # Levels on a grid this much finer than the beam take many sweeps to settle.
    "damas": partial(damas, iterations=1000),
    "clean-sc": clean_sc,
}
_MAP_VALUES_AT_ONCE = 2**24


def run_method(
    method: str, band: BandSpectra, site: Site, grid: Grid, *, beam_width: float, count: int | None
) -> tuple[Float[np.ndarray, "nx ny"], Sources]:
    """The band's map, and its candidate sources as NumPy arrays without padding."""
    if method in CLASSICAL:
        power_map = _classical_map(method, band, site, grid)
        found = sources_from_map(power_map, grid, merge=method != "conventional")
        # These methods scatter one source over cells that they cannot tell apart.
        found = found.select(np.arange(min(len(found.power), 4 * MOST_PEAKS)))
        apart = np.linalg.norm(found.position[:, None] - found.position, axis=-1)
        found = joined(found, apart < beam_width / 3)
    else:
        from acjax.analysis.locate import locate_band

        result = locate_band(
            band.csm,
            band.frequencies,
            site.mics,
            grid,
            weights=band.weights,
            bin_width=band.bin_width if 0 < band.bin_width * site.crossing_time < 1 else None,
            snapshots=band.snapshots,
            count=count,
            method=method,
            speed_of_sound=site.speed_of_sound,
            flow=site.flow,
        )
        power_map, found = np.asarray(result.map), result.sources
    kept = np.flatnonzero(found.valid)
    if method != "auto":
        power = np.asarray(found.power)[kept]
        kept = kept[power > power.max(initial=0) * 10 ** (-DYNAMIC_RANGE_DB / 10)][:MOST_PEAKS]
    return power_map, found.select(kept)


def _classical_map(method: str, band: BandSpectra, site: Site, grid: Grid) -> np.ndarray:
    size = max(_MAP_VALUES_AT_ONCE // grid.size, 1)
    points, total = grid.points, np.zeros(grid.size)
    for part in (slice(first, first + size) for first in range(0, len(band.csm), size)):
        maps = CLASSICAL[method](
            band.csm[part],
            band.frequencies[part],
            site.mics,
            points,
            speed_of_sound=site.speed_of_sound,
            flow=site.flow,
        )
        total += band.weights[part] @ np.asarray(maps)
    return total.reshape(grid.shape)
