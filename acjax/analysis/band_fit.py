"""One band's cross-spectra as incoherent monopoles, given lines and a diffuse field.

Whatever method gives a region's level, this fit says how sure that level is. It is least squares
on the cross-spectra of all bins together, so its powers are linear in the CSM, with a variance that
follows from the number of averages. A part is kept only where noise cannot account for it.

Fitting a line of given place beside other sources is source-power integration in its inverse form.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import gammainccinv

from acjax.analysis.level_scale import spreading_distance
from acjax.analysis.screening import apparent_snapshots, beam_widths_at
from acjax.beamforming.nnls import nnls_from_gram
from acjax.inference.bins import DYNAMIC_RANGE
from acjax.measuring.band_spectra import BandSpectra
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, cross_spectra
from acjax.spaces.space import Space

# The chance that noise passes for a source: at one of a map's thousand or so independent places;
# on a line or as a diffuse field, which are one trial each; and next to a source that has passed.
_ANYWHERE, _GIVEN, _ADJOINING = 1e-6, 1e-4, 1e-2
# What the fit leaves unexplained imitates a source by up to so many times its RMS over the map.
_CLUTTER = 3
_ROUNDS, _NEW_POINTS, _MOST_POINTS = 8, 32, 160
# In beam widths: the step to where a point may move, and the widest gap within one source.
_STEP, _GAP = 0.2, 1.3
_SAME = 0.75  # the beam pattern a third of a beam width out
# Combinations of parts that the array hears so much less than one part alone are not told apart.
_RIDGE = 0.03


class Part(NamedTuple):
    """A monopole or a line of the fit.

    Attributes:
        points: The monopole, or points along the line, with the centroid as origin.
        weights: The share of the part's power that comes from each.
        power: At the centroid.
        radius: Of the patch that a monopole stands for, in m; zero for a line.
    """

    points: Float[np.ndarray, "point 3"]
    weights: Float[np.ndarray, " point"]
    power: float
    radius: float


class _Solution(NamedTuple):
    """Amplitudes x of the shapes that are `kept`, then of the monopoles at `points`."""

    kept: Bool[np.ndarray, " shape"]
    points: Float[np.ndarray, "point 3"]
    vectors: Complex[np.ndarray, "freq point mic"]
    gram: Float[np.ndarray, "part part"]
    x: Float[np.ndarray, "freq part"]


class BandFit:
    """The fit of one band, from which a background has been subtracted if it has one.

    Each part is a matrix without a diagonal and of about unit norm, times an amplitude.

    Args:
        band: The cross-spectra.
        array: The microphones in use.
        space: With the centroid as origin, like all positions here.
        scan: Points over the space, two or three to a beam width, among which sources are sought.
        seeds: Places where sources are likely, those outside the space above all.
        lines: Evenly spaced points along each line that may radiate.

    Attributes:
        parts: The lines and monopoles that were kept.
    """

    def __init__(
        self,
        band: BandSpectra,
        array: Propagation,
        space: Space,
        scan: SteeringVectors,
        seeds: Float[np.ndarray, "seed 3"],
        lines: list[Float[np.ndarray, "point 3"]],
    ) -> None:
        self._band, self._array, self._space, self._scan = band, array, space, scan
        self._mics, self._probes = len(array.mics), band.frequencies[band.probes()]
        taken_off = np.zeros_like(band.csm) if band.background is None else band.background
        # In units of the largest entry, squares stay within single precision.
        self._unit = float(abs(band.csm + taken_off).max()) or 1.0
        self._csm, self._background = band.csm / self._unit, taken_off / self._unit
        self._cross = cross_spectra(self._csm)
        probe = band.probes()[0]
        self._snapshots = band.snapshots or apparent_snapshots(
            (self._csm + self._background)[probe]
        )
        self._background_snapshots = band.background_snapshots or self._snapshots
        size = np.linalg.norm(self._cross, axis=(1, 2)) + 1e-30
        self._spectrum = size / (band.weights @ size)
        self._lines = [_Line(array, points, band.frequencies) for points in lines]
        self._set_shapes()
        self._search(seeds)
        self._set_parts()

    def _set_shapes(self) -> None:
        """The parts whose form is given: the diffuse field, then the lines."""
        mics, waves = self._array.mics, self._band.frequencies / self._array.speed_of_sound
        diffuse = np.sinc(2 * waves[:, None, None] * cdist(mics, mics))
        whole = np.stack([diffuse, *(line.csm for line in self._lines)], axis=1, dtype="complex64")
        shapes = cross_spectra(whole)
        self._norms = np.linalg.norm(shapes, axis=(2, 3)).mean(axis=0) + 1e-6
        self._shapes = shapes / self._norms[:, None, None]
        self._shape_autopowers = np.einsum("fsii->fs", whole).real / self._mics / self._norms

    def _search(self, seeds: np.ndarray) -> None:
        """Add monopoles where the residual is high, let each move, and drop those that fail."""
        self._solve(seeds)
        for turn in range(_ROUNDS):
            points, new = self._solution.points, self._peaks()
            self._solve(np.vstack([points, self._around(points), new]))
            self._solve(self._merged(), test=True)
            grew = len(self._solution.points) > len(points)
            if not grew and (turn or not len(points)):
                break

    def _solve(self, points: np.ndarray, *, test: bool = False) -> None:
        """Fit these monopoles and all shapes; with `test`, again without the parts that fail."""
        weights, count = self._band.weights, len(self._norms)
        heard = SteeringVectors(self._array, points)
        vectors = np.stack([heard.vectors(frequency) for frequency in self._band.frequencies])
        vectors /= np.float32(heard.cross_share(self._probes)[:, None] ** 0.25)
        grams, outputs = self._grams(vectors), self._outputs(self._cross, vectors)
        gram, target = np.tensordot(weights * self._spectrum, grams, 1), weights @ outputs
        alive = np.ones(len(gram), bool)
        while True:
            pooled = np.zeros(len(gram))
            if alive.any():
                ridged = gram[alive][:, alive] + 1e-4 * np.eye(alive.sum())
                pooled[alive] = nnls_from_gram(ridged, target[alive])
            alive = pooled > 0
            # Sources differ in their spectra, so each bin departs from the band's mean.
            in_bins, x = grams[:, alive][:, :, alive], np.outer(self._spectrum, pooled[alive])
            left = outputs[:, alive, None] - in_bins @ x[..., None]
            x += np.linalg.solve(in_bins + _RIDGE * np.eye(alive.sum()), left)[..., 0]
            kept, chosen = np.split(alive, [count])
            self._take(
                _Solution(kept, points[chosen], vectors[:, chosen], gram[alive][:, alive], x)
            )
            if not test or (passed := self._passed(pooled[alive])).all():
                return
            alive[alive] = passed

    def _outputs(self, matrices: np.ndarray, vectors: np.ndarray) -> Float[np.ndarray, "freq part"]:
        """The inner product of one matrix for each bin with each shape and each monopole."""
        of_shapes = np.einsum("fsij,fij->fs", self._shapes.conj(), matrices).real
        return np.hstack([of_shapes, np.vecdot(vectors, vectors @ matrices.mT).real], dtype=float)

    def _grams(self, vectors: np.ndarray) -> Float[np.ndarray, "freq part part"]:
        own, count = abs(vectors) ** 2, len(self._norms)
        top = np.stack([self._outputs(self._shapes[:, i], vectors) for i in range(count)], axis=1)
        between = abs(vectors @ vectors.conj().mT) ** 2 - own @ own.mT
        return np.block([[top], [top[:, :, count:].mT, between]])

    def _matrices(self, x: Float[np.ndarray, "freq part"]) -> Complex[np.ndarray, "freq mic mic"]:
        kept, _, vectors, *_ = self._solution
        of_shapes, of_points = np.split(np.float32(x), [kept.sum()], axis=1)
        monopoles = cross_spectra((vectors.mT * of_points[:, None]) @ vectors.conj())
        return monopoles + np.einsum("fs,fsij->fij", of_shapes, self._shapes[:, kept])

    def _take(self, solution: _Solution) -> None:
        """Keep a solution, and what it leaves: noise, and cross-spectra that are no noise."""
        self._solution, (kept, _, vectors, gram, x) = solution, solution
        mics, weights, model = self._mics, self._band.weights, self._matrices(x)
        self._residual = self._cross - model
        autopowers = np.hstack([self._shape_autopowers[:, kept], (abs(vectors) ** 2).mean(axis=2)])
        of_sources = (x * autopowers)[:, int(kept[0]) :]
        taken_off = np.einsum("fii->f", self._background).real / mics
        # All sound scatters the cross-spectra, but the fit follows each source's own scatter.
        heard = np.maximum(np.einsum("fii->f", self._csm).real / mics, 0)
        self._noise = np.sqrt(np.maximum(heard**2 - (of_sources**2).sum(axis=1), 0))
        self._diffuse = (x[:, 0] if kept[0] else np.zeros(len(x))).astype(np.float32)
        scatter = (self._noise + taken_off) ** 2 / self._snapshots
        scatter += taken_off**2 / self._background_snapshots
        # The margin is for an uncertain number of averages, and for the scatter's own scatter.
        scatter *= mics * (mics - 1) * (1.1 + 4 / mics)
        misfit = weights @ np.sqrt(np.maximum((abs(self._residual) ** 2).sum((1, 2)) - scatter, 0))
        self._misfit_share = (misfit / (weights @ np.linalg.norm(model, axis=(1, 2)) + 1e-30)) ** 2
        self._clutter = misfit / mics
        self._strongest = (gram @ (weights @ x))[int(kept[0]) :].max(initial=0)

    def _threshold(self, fields: Sequence[np.ndarray], chance: float) -> np.ndarray:
        """The amplitude that passes for a source but by `chance`.

        `fields` is what each part hears in each bin of the two `_noise_fields`, beyond their
        autopowers. A beam's noise has a gamma distribution.
        """
        diffuse, background = fields
        weights, bins = self._band.weights, self._band.independent_bins
        taken_off = np.einsum("fii->f", self._background).real[:, None] / self._mics + background
        powers = self._noise[:, None] + np.maximum(diffuse, 0) + taken_off, taken_off
        averages = bins * np.array([self._snapshots, self._background_snapshots])
        excess = gammainccinv(averages, chance) / averages - 1
        by_noise = np.hypot(*(e * weights @ power for e, power in zip(excess, powers, strict=True)))
        # Coherent sources leave much unexplained, and the strongest are real all the same.
        clutter = min(_CLUTTER * self._clutter, self._strongest / 4)
        return np.maximum(by_noise + clutter, DYNAMIC_RANGE * self._strongest)

    def _noise_fields(self) -> tuple[np.ndarray, np.ndarray]:
        """The cross-spectra of the diffuse field, and of the background."""
        return self._diffuse[:, None, None] * self._shapes[:, 0], cross_spectra(self._background)

    def _passed(self, x: Float[np.ndarray, " part"]) -> Bool[np.ndarray, " part"]:
        """Which parts are sources. A faint one counts if it continues a clear one."""
        kept, points, vectors, gram, _ = self._solution
        count, alive = kept.sum(), np.append(kept, np.ones(len(points), bool))
        fields = [self._outputs(field, vectors)[:, alive] for field in self._noise_fields()]
        fields[0][:, : int(kept[0])] = 0
        near = cdist(points, points) < _GAP * self._widths(points).max(axis=1)
        height = (gram[count:, count:] * near) @ x[count:]
        faint = height > self._threshold(fields, _ADJOINING)[count:]
        clear = height > self._threshold(fields, _ANYWHERE)[count:]
        group = connected_components(near & faint & faint[:, None], directed=False)[1]
        given = x[:count] > self._threshold(fields, _GIVEN)[:count]
        return np.append(given, faint & np.isin(group, group[clear]))

    def _scanned(self, matrices: np.ndarray) -> Float[np.ndarray, "freq point"]:
        if not matrices.any():
            return np.zeros((len(matrices), len(self._scan.points)))
        outputs = list(map(self._scan.outputs, matrices, self._band.frequencies))
        return outputs / np.sqrt(self._scan.cross_share(self._probes))

    def _peaks(self) -> Float[np.ndarray, "point 3"]:
        """The highest places of the residual that might pass, over half a beam width apart."""
        height, points = self._band.weights @ self._scanned(self._residual), self._scan.points
        known, white = self._solution.points, np.zeros((len(self._residual), 1))
        least = np.full(len(points), self._threshold([white, white], _ANYWHERE))
        if len(known):
            beside = (cdist(points, known) < _GAP * self._widths(known).max(axis=1)).any(axis=1)
            least[beside] = self._threshold([white, white], _ADJOINING)
        # A source may lie between the scan's points, and so be higher than any of them.
        order = np.flatnonzero(height > 0.8 * least)
        points = points[order[np.argsort(-height[order])]]
        peaks: list[np.ndarray] = []
        while len(points) and len(peaks) < min(_NEW_POINTS, self._most_points - len(known)):
            peaks.append(points[0])
            apart = np.linalg.norm(points - points[0], axis=1) > self._widths(points[:1]).min() / 2
            points = points[apart]
        return np.reshape(peaks, (-1, 3))

    @property
    def _most_points(self) -> int:
        """A monopole has three unknowns, and the cross-spectra must outnumber those."""
        return int(np.clip(self._mics * (self._mics - 1) // 6, 1, _MOST_POINTS))

    def _widths(self, points: np.ndarray) -> Float[np.ndarray, "point axis"]:
        widths = beam_widths_at(points, self._array, self._space, self._probes.mean())
        return widths[:, : 2 + self._space.has_depth]

    def _around(self, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
        widths = self._widths(points)
        steps = _STEP * widths[..., None] * self._space.frames(points)[:, : widths.shape[1]]
        return (points[:, None] + np.hstack([steps, -steps])).reshape(-1, 3)

    def _merged(self) -> Float[np.ndarray, "point 3"]:
        """The monopoles, with those that the array hardly tells apart at their centre of power."""
        kept, points, _, gram, x = self._solution
        count = kept.sum()
        power, merged = np.maximum(self._band.weights @ x, 1e-30)[count:], []
        same = gram[count:, count:] > _SAME
        same &= cdist(points, points) < self._widths(points).max(axis=1)
        free = np.ones(len(points), bool)
        for first in np.argsort(-(same @ power) - power):
            if free[first]:
                group = free & same[first]
                group[first], free = True, free & ~group
                merged.append(np.average(points[group], axis=0, weights=power[group]))
        return np.reshape(merged, (-1, 3))

    def _set_parts(self) -> None:
        kept, points, _, _, x = self._solution
        heard, lines = SteeringVectors(self._array, points), np.flatnonzero(kept[1:])
        norms = [self._norms[1 + line] * self._lines[line].energy for line in lines]
        of_points = heard.energy(self._probes) * np.sqrt(heard.cross_share(self._probes))
        self._per_amplitude = self._unit / np.append(norms, of_points)
        amplitudes = np.maximum(self._band.weights @ x, 1e-30)[int(kept[0]) :]
        # Placed where it is highest along two axes, a monopole reads σ² / x too high.
        averages = self._snapshots * self._band.independent_bins
        variance = (self._band.weights @ self._noise) ** 2 / averages
        amplitudes[len(lines) :] /= 1 + variance / amplitudes[len(lines) :] ** 2
        of_lines, powers = np.split(amplitudes * self._per_amplitude, [len(lines)])
        # Monopoles of like power in a row stand for a source that fills the gaps between them.
        gaps, widths = cdist(points, points), self._widths(points)[:, :2]
        fellows = (gaps > 0) & (gaps < _GAP * widths.max(axis=1)) & (powers > powers[:, None] / 5)
        gap = np.where(fellows, gaps, np.inf).min(axis=1, initial=np.inf)
        radii = np.where(np.isfinite(gap), 0.6 * gap, widths.min(axis=1) / 20)
        self.parts = [
            Part(self._lines[line].points, self._lines[line].weights, power, 0.0)
            for line, power in zip(lines, of_lines, strict=True)
        ] + [
            Part(at[None], np.ones(1), *rest)
            for at, *rest in zip(points, powers, radii, strict=True)
        ]

    def std(self, shares: Float[np.ndarray, " part"]) -> float:
        """The standard deviation of the summed power of these shares of the `parts`.

        The sum is tr(W C) for some W, and over N averages that has the variance tr(W C W C) / N.
        Errors of the channels add to it. With a share ε of the cross-spectra unexplained, they
        have moved the level by about ε / 2 together, and by √(ε / M) at random.
        """
        kept, _, _, gram, x = self._solution
        wanted = np.append(np.zeros(int(kept[0])), shares * self._per_amplitude) / self._unit
        factors = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), wanted) * (1 + _RIDGE)
        window, weights = self._matrices(np.broadcast_to(factors, x.shape)), self._band.weights
        scatter = np.zeros(len(x))
        for csm, averages in (
            (self._csm + self._background, self._snapshots),
            (self._background, self._background_snapshots),
        ):
            product = window @ csm
            scatter += np.einsum("fij,fji->f", product, product).real / averages
        pull = weights * np.einsum("fii->f", self._csm + self._background).real + 1e-30
        correlated = max(pull.sum() ** 2 / (pull @ pull) / self._band.independent_bins, 1)
        variance = correlated * weights**2 @ scatter + self._clutter**2 * factors @ gram @ factors
        power, share = wanted @ (weights @ x), min(self._misfit_share, 2)
        variance += power**2 * (share / self._mics + share**2 / 4)
        return self._unit * float(np.sqrt(max(variance, 0)))

    def floors(self) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " line"]]:
        """The least power that is told from noise: at each point of the scan, and on each line."""
        fields, scan = self._noise_fields(), self._scan
        at_points = self._threshold([*map(self._scanned, fields)], _ANYWHERE)
        at_points /= scan.energy(self._probes) * np.sqrt(scan.cross_share(self._probes))
        no_points = self._solution.vectors[:, :0]
        on_lines = self._threshold([self._outputs(f, no_points) for f in fields], _GIVEN)[1:]
        on_lines /= self._norms[1:] * [line.energy for line in self._lines]
        return self._unit * at_points, self._unit * on_lines


class _Line:
    """Incoherent monopoles of equal strength.

    Attributes:
        points: Where they are.
        weights: The share of each in the power at the centroid.
        energy: The mean square summed over the microphones, for 1 Pa² at the centroid.
        csm: Their matrix in each bin, for a sum of one over the microphones.
    """

    def __init__(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        weights = spreading_distance(array, points) ** -2.0
        heard = SteeringVectors(array, points)
        self.points, self.weights = points, weights / weights.sum()
        energies = self.weights * heard.energy(frequencies)
        self.energy = float(energies.sum())
        shares = np.float32(energies / self.energy)
        self.csm = np.stack([(v.T * shares) @ v.conj() for v in map(heard.vectors, frequencies)])
