"""The default method's part of a job: one model of all bands, read as maps, rows and regions."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from acjax.analysis.detections import detections
from acjax.analysis.regions import RegionLevel, RegionMeter
from acjax.analysis.screening import Verdict, is_miswired, least_explained
from acjax.gridless.region import search_region
from acjax.inference import listing
from acjax.inference.bins import ERROR_FLOOR, Bins, band_bins, joined_bands
from acjax.inference.candidates import Candidates
from acjax.inference.findings import Findings, Found
from acjax.inference.following import Follower
from acjax.inference.solve import solve
from acjax.measuring.band_spectra import BandSpectra
from acjax.outcome import Checks, Detection
from acjax.physics.propagation import Propagation
from acjax.spaces.directions import Directions
from acjax.spaces.space import Space

# Sources move and change within a running average, so no model holds there to more than −20 dB.
_RUNNING_FLOOR = 0.01


class Reading(NamedTuple):
    """What a method makes of all bands; `sources` are numbered."""

    maps: Float[np.ndarray, "band *shape"]
    sources: Sequence[Detection]
    verdicts: list[Verdict]
    regions: list[list[RegionLevel]]
    notes: Sequence[str] = ()


class Modeller:
    """Fits the model to the bands of one job. A `running` one starts from its last sources.

    Args:
        space: With the centroid as origin.
        meter: Of the regions.
        beams: The beam width in m in each band.
        count: The number of sources, if it is known.
        running: Whether it is given one update after another.
    """

    def __init__(
        self, space: Space, meter: RegionMeter, beams: list[float], count: int | None, running: bool
    ) -> None:
        self._space, self._meter, self._beams, self._count = space, meter, beams, count
        self._running = running
        self._follower: Follower | None = None
        self._candidates: Candidates | None = None

    def read(self, bands: list[BandSpectra], array: Propagation, checks: Checks) -> Reading:
        """`array` has the microphones in use."""
        speed = array.speed_of_sound
        if not (self._candidates and np.array_equal(self._candidates.region.mics, array.mics)):
            highest = max(band.frequencies.max() for band in bands) / speed
            self._candidates = Candidates(search_region(array, self._space, highest), highest)
            self._follower = Follower(self._candidates, self._count) if self._running else None
        each = [
            band_bins(
                band.csm,
                band.frequencies / speed,
                band.weights,
                width=band.bin_width / speed,
                snapshots=band.snapshots,
                independent=band.independent_bins,
                background=band.background,
                background_snapshots=band.background_snapshots,
                narrow=band.middles,
                leaking=band.leaking,
                floor=_RUNNING_FLOOR if self._running else ERROR_FLOOR,
            )
            for band in bands
        ]
        bins, propose = joined_bands(each), partial(self._proposed, array)
        if self._follower:
            result = self._follower.update(bins, len(bands))
        else:
            result = solve(bins, self._candidates, len(bands), self._count, propose)
        return self._read(result, bands, array, checks)

    def _proposed(self, array: Propagation, bins: Bins) -> Float[np.ndarray, "source 3"]:
        """The monopoles of the loudest bin, by the network and the fit that `acjax.locate` uses."""
        from acjax.locating import band
        from acjax.locating.arguments import Search

        loudest = bins.part(np.argsort(-bins.scale)[:1])
        frequency = loudest.inverse_wavelength * array.speed_of_sound
        search = Search(array, self._space)
        one = band.Bins(loudest.csm - loudest.known, frequency, np.ones(1))
        with jax.enable_x64(True):
            return band.counted(search, one, band.band_fitter(search, one), None, None)[1].position

    def _read(
        self, result: Findings, bands: list[BandSpectra], array: Propagation, checks: Checks
    ) -> Reading:
        assert self._candidates
        region, space, found = self._candidates.region, self._space, result.found
        listed = listing.listed(result, space, np.array([x.leakage for x in bands]), self._count)
        placed = listing.as_sources(result, region, space)
        totals = np.sum(listed * np.diagonal(result.cross_power, 0, 1, 2), axis=0)
        order = np.argsort(-totals)[: np.count_nonzero(totals)]
        maps = np.zeros((len(bands), *space.shape), np.float32)
        pieces, rows, verdicts, regions = [region.placed(x.pieces) for x in found], [], [], []
        for index, (band, beam) in enumerate(zip(bands, self._beams, strict=True)):
            sources, here = placed(index), np.flatnonzero(listed[index])
            verdict = _verdict(result, index, listed[index], band, array)
            marked = detections(sources, order, verdict, index, array, space, checks)
            for number, (source, row) in enumerate(zip(order, marked, strict=True), 1):
                row = self._described(row._replace(source=number), found[source], array)
                if not listed[index, source]:
                    most = row.power + 2 * found[source].power_std[index]
                    row = row._replace(power=most, level_std_db=None, upper_bound=True)
                rows.append(row)
            maps[index] = listing.power_map([found[i] for i in here], index, region, space)
            powers = self._meter.of_sources(
                [(pieces[i], found[i].shares[index]) for i in here],
                result.cross_power[index][np.ix_(here, here)],
            )
            seeds = np.reshape([each.position for each in found if each.heard[index]], (-1, 3))
            regions.append(self._meter.measure(band, array, beam, seeds, powers, tested=True))
            verdicts.append(verdict)
        rows.sort(key=lambda row: (row.band, -row.power))
        return Reading(maps, rows, verdicts, regions, self._distances([found[i] for i in order]))

    def _described(self, row: Detection, found: Found, array: Propagation) -> Detection:
        """With its kind, size and further flags."""
        assert self._candidates
        far, ends, size = isinstance(self._space, Directions), found.ends, found.size
        if ends is not None:
            ends = self._candidates.region.placed(ends) + array.centroid
        flags = row.flags + ("reflection",) * found.echo
        return row._replace(
            flags=flags,
            kind=found.kind,
            size_m=None if far else size,
            axis=found.axis,
            ends=None if far else ends,
        )

    def _distances(self, found: list[Found]) -> list[str]:
        """A sentence on each source that is clearly not at the distance given."""
        assert self._candidates
        notes = []
        for number, each in enumerate(found, 1):
            places = np.vstack([each.position, self._candidates.region.placed(each.position[None])])
            true, given = np.linalg.norm(places, axis=1)
            if not isinstance(self._space, Directions) and abs(true - given) > 0.1 * given:
                notes.append(
                    f"Source {number} is {true:.2g} m from the array, not {given:.2g} m. It is "
                    "listed where its line of sight meets the region, at its true level."
                )
        return notes


def _verdict(
    result: Findings, index: int, listed: np.ndarray, band: BandSpectra, array: Propagation
) -> Verdict:
    found, share, misfit = result.found, result.share[index], result.misfit[index]
    mics = len(array.mics)
    masking = band.masking()
    silent = not result.coherent[index] or (masking > 0 and not listed.any())
    outside = [not each.inside for each in found]
    top = int(share.argmax()) if share.any() else None
    # With a diffuse field come early echoes, which a few microphones cannot resolve.
    least = max(least_explained(array) - result.diffuse.mean(), 0.5)
    unexplained = not silent and 1 - misfit < least
    if top is not None and listed[top]:
        unexplained |= is_miswired(band, array, np.array([each.position for each in found]), top)
    from_outside = top is not None and outside[top] and not (unexplained or silent)
    weak = [x.power_std[index] > x.power[index] or not x.placed for x in found]
    if len(found) >= mics - 1 > 1:  # No wave is then left to check the faintest source by.
        weak[result.share.sum(axis=0).argmin()] = True
    return Verdict(
        real=listed,
        ambiguous=np.array([each.rival is not None for each in found], bool),
        weak=(share < misfit / 4) | np.array(weak, bool),
        explained=np.nan if silent else float(share @ listed),
        unexplained=bool(unexplained),
        outsider=found[top].position if from_outside and top is not None else None,
        masking=masking,
        reverberant=bool(result.reverberant[index] and not silent),
    )
