"""The power that comes from each region, its error bar, and its noise floor."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree
from scipy.special import chndtrix

from acjax.analysis.band_fit import BandFit, Part
from acjax.analysis.block_loss import block_gain
from acjax.analysis.ceiling import Ceiling
from acjax.analysis.screening import Monopoles, Verdict
from acjax.errors import InputError
from acjax.gridless.uncertainty import DB
from acjax.io.files import shorten
from acjax.io.regions import Region
from acjax.measuring.band_spectra import BandSpectra
from acjax.outcome import RegionSpectrum, Resolution
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, cross_spectra, output
from acjax.spaces.grid import Grid
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

# Source power integration counts the cells down to 6 dB under the region's peak.
_INTEGRATION_FLOOR = 0.25
# The integral is a ratio of two sums, which a sample of a large region's cells estimates well.
_MOST_CELLS = 20_000
# Where a cell that a border cuts is sampled, from 0 to 1 along each side.
_WITHIN_CELL = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8
_IN_SQUARE = (np.indices((12, 12)).reshape(2, -1).T + 0.5) / 6 - 1
_IN_DISC = _IN_SQUARE[np.linalg.norm(_IN_SQUARE, axis=1) < 1]
_MOST_SCANNED, _MOST_ON_A_LINE = 20_000, 4096
# Monopoles and lines never fit a sound quite exactly, even without noise: by this share of a power.
_LEAST_ERROR = 0.003

Gain = Callable[[np.ndarray], np.ndarray]


class RegionLevel(NamedTuple):
    """One region in one band.

    Attributes:
        power: Of all of it, also for a line.
        std_db: See `RegionSpectrum.level_std_db`.
        floor: The least power that could be told from noise there.
        flags: "floor" or "filled", if the power is not the method's own.
        gain: The factor that puts both powers on the scale that the user asked for.
    """

    power: float
    std_db: float
    floor: float
    flags: tuple[str, ...] = ()
    gain: float = 1.0

    def with_method(self, power: float, *, tested: bool) -> "RegionLevel":
        """A method's `power` in place of this fitted one, unless it is noise or a hole.

        A method that has `tested` its sources is believed even where the fit sees none. The error
        bar widens until it holds 95% of the fit's own normal distribution, so it takes in the
        method's bias.
        """
        if "floor" in self.flags:
            if not (tested and power > self.floor):
                return self
            return self._replace(power=power, std_db=DB * self.floor / power, flags=())
        if not power > self.floor:
            return self._replace(flags=("filled",))
        bias = min(abs(10 * math.log10(power / self.power)) / self.std_db, 1e3)
        half_width = self.std_db * math.sqrt(chndtrix(0.95, 1, bias**2))
        return self._replace(power=power, std_db=half_width / 1.96)


class _Heard(NamedTuple):
    """The points of all parts of a fit; their power, which includes what is `made_up` for short
    blocks; their `gain` to the scale of the results; and which of them lie in the space.
    """

    points: Float[np.ndarray, "point 3"]
    power: Float[np.ndarray, " point"]
    made_up: Float[np.ndarray, " point"]
    gain: Float[np.ndarray, " point"]
    in_view: np.ndarray


class RegionMeter:
    """The level of each region of one space in a band.

    `of_sources`, `summed` and `integrated` give a method's own powers, each by the rule that suits
    it. `measure` adds the error bars and the floors, and the levels of lines.

    Args:
        regions: In the first two coordinates of the space.
        space: In the user's frame. Positions given later have the `centroid` as origin.
        centroid: Of the array.
        gain: From the power of a monopole at each of some points to the scale of the results.
        windowed: Whether the bins come from blocks of samples, whose loss is then made up.
    """

    def __init__(
        self, regions: list[Region], space: Space, centroid: np.ndarray, gain: Gain, windowed: bool
    ) -> None:
        self._regions, self._space, self._centroid = regions, space, centroid
        self._gain, self._windowed = gain, windowed
        self._lines = list(dict.fromkeys(line for region in regions for line in region.lines))
        if self._lines and (space.has_depth or not isinstance(space, Grid | Plane)):
            raise InputError(
                f"Region {shorten(self._lines[0].name)!r} is a line, which needs a flat search "
                "region: --area with one --distance, or --plane."
            )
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
        outline = KDTree(np.vstack([_border(part, step.max() / 4) for part in region.parts]))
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
        if region.lines:
            # A line is not read off a map. The cells that it passes only stand for its place.
            near = near[region.contains(points[near], step)]
            return near, np.zeros(len(near))
        shares = self._shares(region, points[near])
        # A cell with a corner of the region in its middle has a quarter.
        if shares.max(initial=0) < 0.2:
            raise InputError(
                f"Region {shorten(region.name)!r} holds no grid point's cell, or only slivers. "
                f"Make it larger, or use a --spacing under {step:.3g} {unit}."
            )
        return near[shares > 0], shares[shares > 0]

    def of_sources(
        self,
        pieces: Sequence[tuple[np.ndarray, np.ndarray]],
        cross_power: Float[np.ndarray, "source source"],
    ) -> list[float]:
        """The power of the summed field in each region, of sources given as points and shares."""
        powers = []
        for region in self._regions:
            inside = np.array([self._holds(region, self._on_picture(x)) @ w for x, w in pieces])
            powers.append(float(np.sqrt(inside) @ cross_power @ np.sqrt(inside)))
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
            if region.lines:
                powers.append(0.0)
                continue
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

    def measure(
        self,
        band: BandSpectra,
        array: Propagation,
        beam: float,
        seeds: Float[np.ndarray, "seed 3"],
        powers: Sequence[float] | None = None,
        *,
        tested: bool = False,
    ) -> list[RegionLevel]:
        """Each region's level, error bar and floor, from a `BandFit` to one band's spectra.

        Args:
            band: With its background, if it has one, not yet subtracted.
            array: The microphones in use.
            beam: The beam's width in m.
            seeds: Where sources are likely; the fit finds none outside the space by itself.
            powers: A method's own for each region, to be used where they are over the floor.
            tested: See `RegionLevel.with_method`.
        """
        if not self._regions:
            return []
        if not band.csm.any():
            return [RegionLevel(0.0, DB, 0.0, ("floor",))] * len(self._regions)
        centred, ceiling = self._space.seen_from(self._centroid), Ceiling(band, array)
        beam, scanned = min(beam, self._space.spans.max()), self._scanned(beam)
        step = min(beam, array.speed_of_sound / band.frequencies.max()) / 3
        lines = [self._along(line, step) for line in self._lines]
        scan = SteeringVectors(array, self._points[scanned])
        fit = BandFit(band.subtracted(), array, centred, scan, seeds, lines)
        at_points, on_lines = fit.floors()
        heard, levels = self._heard(fit.parts, band, array, beam), []
        for index, (region, (cells, _)) in enumerate(zip(self._regions, self._cells, strict=True)):
            floors = at_points[np.isin(scanned, np.append(cells, self._nearest(scanned, cells)))]
            if region.length:
                floors = np.hypot.reduce(on_lines[[*map(self._lines.index, region.lines)]])
            floors = floors + 2 * band.leakage
            shares = heard.in_view * self._point_shares(region, fit.parts, beam)
            inside = shares * heard.power
            power = ceiling.bounded(inside.sum(), heard.points, inside)
            some = self._points[cells[:: len(cells) // 256 + 1]]
            if power > (floor := float(np.median(floors))):
                std_db = DB * _std(fit, heard, shares) / power
                level = RegionLevel(power, std_db, floor, gain=inside @ heard.gain / inside.sum())
            else:
                # Something may hide where the noise is loudest, or there may be nothing at all.
                gain = self._gain(some).mean()
                level = RegionLevel(floors.max(), DB, floors.max(), ("floor",), gain)
            if powers is not None and not region.lines:
                own = powers[index]
                # Of fitted sources that cancel, a part can be louder than all that was heard. They
                # may lie off the space, at the `seeds`. A map's power is bounded already.
                if tested:
                    own = min(own, ceiling.at(np.vstack([some, seeds])).max())
                level = level.with_method(own, tested=tested)
            levels.append(level)
        return levels

    def _scanned(self, beam: float) -> np.ndarray:
        """The indices of some of the space's points, two or three to a beam width."""
        step = min(beam / 2.5, self._space.spans.max() / 8)
        while True:
            boxes = np.floor((self._points - self._points.min(axis=0)) / step + 1e-6).astype(int)
            first = np.unique(np.ravel_multi_index(boxes.T, boxes.max(axis=0) + 1), True)[1]
            if len(first) <= _MOST_SCANNED:
                return first
            step *= 1.3

    def _nearest(self, among: np.ndarray, cells: np.ndarray) -> int:
        """The one of some points that is nearest to a region, which may hold none of them."""
        return among[np.linalg.norm(self._points[among] - self._points[cells[0]], axis=1).argmin()]

    def _along(self, line: Region, step: float) -> Float[np.ndarray, "point 3"]:
        """The middles of equal pieces of a line, each at most `step` long."""
        assert isinstance(self._space, Grid | Plane)
        count = int(np.clip(math.ceil(line.length / step), 16, _MOST_ON_A_LINE))
        (start, end), depth = line.outline, np.full(count, self._space.bounds[2, 0])
        drawn = start + np.outer((np.arange(count) + 0.5) / count, end - start)
        return np.asarray(self._space.position(np.c_[drawn, depth])) - self._centroid

    def _heard(
        self, parts: list[Part], band: BandSpectra, array: Propagation, beam: float
    ) -> _Heard:
        points = np.vstack([np.empty((0, 3)), *(part.points for part in parts)])
        in_view = made_up = np.ones(len(points))
        if parts:
            in_view = self._space.seen_from(self._centroid).in_view(points, array.radius, beam / 4)
            made_up = block_gain(array, points)(band.bin_width * self._windowed)
        power = made_up * np.concatenate([[], *(part.power * part.weights for part in parts)])
        return _Heard(points, power, made_up, self._gain(points), in_view)

    def _point_shares(
        self, region: Region, parts: list[Part], beam: float
    ) -> Float[np.ndarray, " point"]:
        """How much of each point of these parts lies in a region.

        A monopole counts by the share of its patch, and belongs to a line within half a beam of it.
        """
        shares, (low, high) = [np.empty(0)], self._bounds.T
        for points, _, _, radius in parts:
            if radius:
                tangents = self._space.frames(points + self._centroid)[0, :2]
                points = points + radius * _IN_DISC @ tangents
            drawn = self._on_picture(points).clip(low, high - 1e-8)
            inside = region.contains(drawn, beam / 2 + radius if radius else 0.0)
            shares.append(inside.mean(keepdims=True) if radius else inside)
        return np.concatenate(shares)

    def spectra(
        self, levels: list[list[RegionLevel]], resolution: Resolution, verdicts: list[Verdict]
    ) -> tuple[RegionSpectrum, ...]:
        """Each region's spectrum, from the levels of each band.

        A region is unresolved while another, which does not overlap it, is within one beam width.
        """
        spectra = []
        for index, region in enumerate(self._regions):
            gaps = [
                np.linalg.norm(part.centre - other.centre)
                for part in region.parts
                for other in self._regions
                if not (other.contains(part.centre[None]) or region.contains(other.centre[None]))
                and not (other.joined or other in region.parts)
            ]
            own = [each[index] for each in levels]
            blurred = resolution.unresolved | (resolution.beam_width > min(gaps, default=np.inf))
            flags = tuple(
                ("unexplained",) * verdict.unexplained
                + ("masked",) * (verdict.masking > 0)
                + resolution._replace(unresolved=blurred).flags(band)
                + own[band].flags
                for band, verdict in enumerate(verdicts)
            )
            power, std_db, floor, _, gain = zip(*own, strict=True)
            power, floor = np.multiply([power, floor], gain) / (region.length or 1)
            spectra.append(RegionSpectrum(region, power, flags, np.array(std_db), floor))
        return tuple(spectra)


def _std(fit: BandFit, heard: _Heard, shares: Float[np.ndarray, " point"]) -> float:
    """The standard deviation of the power of these shares of a fit's points."""
    ends = np.cumsum([len(part.points) for part in fit.parts])
    of_parts = np.split(shares * heard.made_up, ends[:-1])
    inside = shares * heard.power
    return math.hypot(
        fit.std(np.array([p.weights @ each for p, each in zip(fit.parts, of_parts, strict=True)])),
        # A patch that a border cuts may lie more to one side of it than a disc does.
        math.sqrt((shares * (1 - shares)) @ heard.power**2) / 3,
        # The fit recovers some of what a short block smears, so the gain may be too much.
        inside @ (1 - 1 / heard.made_up) / 2,
        _LEAST_ERROR * inside.sum(),
    )


def _border(region: Region, step: float) -> Float[np.ndarray, "point 2"]:
    corners = np.vstack([region.outline, region.outline[:1]])
    length = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    along = np.arange(0, length[-1], step)
    return np.transpose([np.interp(along, length, each) for each in corners.T])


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
