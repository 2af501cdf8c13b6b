"""The power that comes from each region."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from acjax.analysis.ceiling import Ceiling
from acjax.analysis.screening import Monopoles, Verdict
from acjax.errors import InputError
from acjax.io.files import shorten
from acjax.io.regions import Region
from acjax.measuring.band_spectra import BandSpectra
from acjax.outcome import RegionSpectrum, Resolution
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, cross_spectra, output
from acjax.results import Sources
from acjax.spaces.space import Space

# Source power integration counts the cells down to 6 dB under the region's peak.
_INTEGRATION_FLOOR = 0.25
# The integral is a ratio of two sums, which a sample of a large region's cells estimates well.
_MOST_CELLS = 20_000
# Where a cell that a border cuts is sampled, from 0 to 1 along each side.
_WITHIN_CELL = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8


class RegionMeter:
    """The power of each region of one space in a band, by the rule that suits the method."""

    def __init__(self, regions: list[Region], space: Space, centroid: np.ndarray) -> None:
        """`space` is in the user's frame; positions given later have the `centroid` as origin."""
        self._regions, self._space, self._centroid = regions, space, centroid
        if regions:
            self._points = space.points - centroid
            self._drawn = self._on_picture(self._points)
            self._bounds, self._step = space.picture
        self._cells = [self._checked_cells(region) for region in regions]

    def _on_picture(self, points: Float[np.ndarray, "point 3"]) -> Float[np.ndarray, "point 2"]:
        return self._space.coordinates(points + self._centroid)[:, :2]

    def _holds(self, region: Region, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        """Points on the map's upper edges move inwards, to belong to a region that ends there."""
        low, high = self._bounds.T
        return region.contains(points.clip(low, high - 1e-8))

    def _shares(self, region: Region, points: np.ndarray) -> Float[np.ndarray, " point"]:
        """How much of a cell around each point lies in the region; cells end with the grid."""
        step, (low, high) = self._step, self._bounds.T
        shares = self._holds(region, points).astype(float)
        corners = np.vstack([region.outline, region.outline[:1]])
        length = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
        along = np.arange(0, length[-1], step.max() / 4)
        outline = KDTree(np.transpose([np.interp(along, length, each) for each in corners.T]))
        cut = np.isfinite(outline.query(points, distance_upper_bound=step.max())[0])
        first, last = ((points[cut] + side * step / 2).clip(low, high) for side in (-1, 1))
        samples = first[:, None] + (last - first)[:, None] * _WITHIN_CELL
        inside = self._holds(region, samples.reshape(-1, 2))
        shares[cut] = inside.reshape(-1, len(_WITHIN_CELL)).mean(axis=1)
        return shares

    def _checked_cells(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The cells that the region covers, and the share of each."""
        (x0, x1), (y0, y1) = bounds = self._bounds
        unit = self._space.UNIT
        low, high = region.outline.min(axis=0), region.outline.max(axis=0)
        if (low < bounds[:, 0] - 1e-6).any() or (high > bounds[:, 1] + 1e-6).any():
            raise InputError(
                f"Region {shorten(region.name)!r} spans {low[0]:g}:{high[0]:g},{low[1]:g}:"
                f"{high[1]:g} {unit} and so lies off the grid, {x0:g}:{x1:g},{y0:g}:{y1:g}. "
                "Widen the search, or correct the region."
            )
        step, points = self._step.max(), self._drawn
        near = np.flatnonzero(((points >= low - step) & (points <= high + step)).all(axis=1))
        shares = self._shares(region, points[near])
        # A cell with a corner of the region in its middle has a quarter.
        if shares.max(initial=0) < 0.2:
            raise InputError(
                f"Region {shorten(region.name)!r} holds no grid point's cell, or only slivers. "
                f"Make it larger, or use a --spacing under {step:.3g} {unit}."
            )
        return near[shares > 0], shares[shares > 0]

    def of_sources(self, sources: Sources, ceiling: Ceiling) -> list[float]:
        """The power of the summed field of the fitted sources inside each region."""
        assert sources.cross_power is not None
        powers = []
        for region in self._regions:
            inside = self._holds(region, self._on_picture(sources.position))
            total = inside @ sources.cross_power @ inside
            # The fit has bounded each source where it truly lies, which may be off the plane.
            loudest = sources.power[inside].max(initial=0)
            bounded = ceiling.bounded(total, sources.position[inside], sources.power[inside])
            powers.append(max(bounded, min(total, loudest)))
        return powers

    def summed(self, power_map: Float[np.ndarray, "nx ny"], ceiling: Ceiling) -> list[float]:
        """The sum of each region's cells in a deconvolved map."""
        powers = []
        for cells, shares in self._cells:
            each = power_map.flat[cells] * shares
            powers.append(ceiling.bounded(each.sum(), self._points[cells], each))
        return powers

    def integrated(
        self,
        band: BandSpectra,
        array: Propagation,
        model: Monopoles | None,
        gain: Float[np.ndarray, " point"],
        ceiling: Ceiling,
    ) -> list[float]:
        """Source power integration, the way to read a level off a conventional map.

        The map's sum over the region is divided by that of a unit source at the region's peak. The
        side lobes of the sources in `model` that lie outside the region are taken off first.
        """
        if model is None or not self._regions:
            return [0.0] * len(self._regions)
        points, sources, powers = self._points, SteeringVectors(array, model.points), []
        searched = self._space.contains(model.points + self._centroid)
        for region, every in zip(self._regions, self._cells, strict=True):
            sample = np.random.default_rng(0).permutation(len(every[0]))[:_MOST_CELLS]
            cells, shares = (each[sample] for each in every)
            beams = SteeringVectors(array, points[cells])
            others = model.x * (1 - searched * self._shares(region, self._on_picture(model.points)))
            values = _beamform(beams, band, band.csm - _matrices(sources, band, others))
            peak = SteeringVectors(array, points[cells[[values.argmax()]]])
            unit = np.full((len(band.csm), 1), peak.energy(band.frequencies) / band.weights.sum())
            spread = _beamform(beams, band, _matrices(peak, band, unit))
            power = _top_sum(values * gain[cells], shares) / _top_sum(spread, shares)
            powers.append(ceiling.bounded(power, peak.points, np.ones(1)))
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


def _matrices(
    sources: SteeringVectors, band: BandSpectra, x: Float[np.ndarray, "freq point"]
) -> np.ndarray:
    vectors = np.stack([sources.vectors(frequency) for frequency in band.frequencies])
    return (vectors.mT * x[:, None].astype(np.float32)) @ vectors.conj()


def _beamform(
    beams: SteeringVectors, band: BandSpectra, csm: np.ndarray
) -> Float[np.ndarray, " point"]:
    probes = band.frequencies[band.probes()]
    outputs = map(output, cross_spectra(csm), map(beams.vectors, band.frequencies))
    return np.maximum(band.weights @ list(outputs), 0) / (
        beams.energy(probes) * beams.cross_share(probes)
    )


def _top_sum(values: np.ndarray, shares: np.ndarray) -> float:
    return float((values * shares)[values >= _INTEGRATION_FLOOR * values.max()].sum())
