"""The power that comes from each region."""

import numpy as np
from jaxtyping import Float

from acjax.analysis.band_spectra import BandSpectra
from acjax.analysis.beams import Beams, Site, cross_spectra, output
from acjax.analysis.outcome import RegionSpectrum, Resolution
from acjax.analysis.screening import Model, Verdict
from acjax.errors import InputError
from acjax.grids import Grid
from acjax.io.files import shorten
from acjax.io.regions import Region
from acjax.results import Sources

# Source power integration counts the cells down to 6 dB under the region's peak.
_INTEGRATION_FLOOR = 0.25
# The integral is a ratio of two sums, which a sample of a large region's cells estimates well.
_MOST_CELLS = 20_000


class RegionMeter:
    """The power of each region of one grid in a band, by the rule that suits the method."""

    def __init__(self, regions: list[Region], grid: Grid) -> None:
        self._regions, self._grid = regions, grid
        points = grid.points if regions else np.zeros((0, 3))
        # Points on the grid's upper edges move inwards, to belong to a region that ends there.
        points[:, :2] = np.minimum(points[:, :2], grid.bounds[:2, 1] - 1e-8)
        self._cells = [self._checked_cells(region, points) for region in regions]

    def _checked_cells(self, region: Region, points: np.ndarray) -> np.ndarray:
        (x0, x1), (y0, y1) = bounds = self._grid.bounds[:2]
        low, high = region.outline.min(axis=0), region.outline.max(axis=0)
        if (low < bounds[:, 0] - 1e-6).any() or (high > bounds[:, 1] + 1e-6).any():
            raise InputError(
                f"Region {shorten(region.name)!r} spans {low[0]:g}:{high[0]:g},{low[1]:g}:"
                f"{high[1]:g} m and so lies off the grid, {x0:g}:{x1:g},{y0:g}:{y1:g}. "
                "Widen --area, or correct the region."
            )
        near = np.flatnonzero(((points[:, :2] >= low - 1e-6) & (points[:, :2] <= high)).all(axis=1))
        cells = near[region.contains(points[near])]
        if not cells.size:
            raise InputError(
                f"Region {shorten(region.name)!r} holds no grid point. Make it larger, or use a "
                f"--spacing under {max(self._grid.spacing):.3g} m."
            )
        return cells

    def of_sources(self, sources: Sources) -> list[float]:
        """The power of the fitted sources inside each region."""
        position = np.asarray(sources.position)[:, :2]
        position = position.clip(self._grid.bounds[:2, 0], self._grid.bounds[:2, 1] - 1e-8)
        return [float(sources.power[r.contains(position)].sum()) for r in self._regions]

    def summed(self, power_map: Float[np.ndarray, "nx ny"]) -> list[float]:
        """The sum of each region's cells in a deconvolved map."""
        return [float(power_map.flat[cells].sum()) for cells in self._cells]

    def integrated(
        self, band: BandSpectra, site: Site, model: Model | None, gain: Float[np.ndarray, "nx ny"]
    ) -> list[float]:
        """Source power integration, the way to read a level off a conventional map.

        The map's sum over the region is divided by that of a unit source at the region's peak. The
        side lobes of the sources in `model` that lie outside the region are taken off first.
        """
        if model is None or not self._regions:
            return [0.0] * len(self._regions)
        points, sources, powers = self._grid.points, Beams(site, model.points), []
        for region, every in zip(self._regions, self._cells, strict=True):
            cells = np.random.default_rng(0).permutation(every)[:_MOST_CELLS]
            beams = Beams(site, points[cells])
            others = model.x * ~region.contains(model.points)
            values = _beamform(beams, band, band.csm - _matrices(sources, band, others))
            peak = Beams(site, points[cells[[values.argmax()]]])
            unit = np.full((len(band.csm), 1), peak.gain / band.weights.sum())
            spread = _beamform(beams, band, _matrices(peak, band, unit))
            powers.append(_top_sum(values * gain.flat[cells]) / _top_sum(spread))
        return powers

    def spectra(
        self,
        powers: Float[np.ndarray, "band region"],
        resolution: Resolution,
        verdicts: list[Verdict],
    ) -> tuple[RegionSpectrum, ...]:
        """Each region's spectrum. It is unresolved while another is within one beam width."""
        spectra = []
        for index, region in enumerate(self._regions):
            gaps = [
                np.linalg.norm(region.centre - other.centre)
                for other in self._regions
                if not (other.contains(region.centre[None]) or region.contains(other.centre[None]))
                and other is not region
            ]
            blurred = resolution.unresolved | (resolution.beam_width > min(gaps, default=np.inf))
            flags = tuple(
                ("unexplained",) * verdict.unexplained
                + ("masked",) * (verdict.masking > 0)
                + resolution._replace(unresolved=blurred).flags(band)
                for band, verdict in enumerate(verdicts)
            )
            spectra.append(RegionSpectrum(region, powers[:, index], flags))
        return tuple(spectra)


def _matrices(sources: Beams, band: BandSpectra, x: Float[np.ndarray, "freq point"]) -> np.ndarray:
    vectors = np.stack([sources.vectors(frequency) for frequency in band.frequencies])
    return (vectors.mT * x[:, None].astype(np.float32)) @ vectors.conj()


def _beamform(beams: Beams, band: BandSpectra, csm: np.ndarray) -> Float[np.ndarray, " point"]:
    outputs = map(output, cross_spectra(csm), map(beams.vectors, band.frequencies))
    return np.maximum(band.weights @ list(outputs), 0) / (beams.gain * beams.overlap)


def _top_sum(values: np.ndarray) -> float:
    return float(values[values >= _INTEGRATION_FLOOR * values.max()].sum())
