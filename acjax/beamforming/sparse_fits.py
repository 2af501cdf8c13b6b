"""Sparse fits of incoherent monopoles to a CSM, which take in one point after another.

Both stop where the Bayesian information criterion is least, unless they are told where.

B. Efron, T. Hastie, I. Johnstone and R. Tibshirani, "Least angle regression", Ann. Statist. 32,
2004.
A. M. Bruckstein, M. Elad and M. Zibulevsky, "On the uniqueness of nonnegative sparse solutions to
underdetermined systems of equations", IEEE Trans. Inf. Theory 54, 2008.
"""

import math

import numpy as np
from jaxtyping import Complex, Float
from scipy.linalg import lapack

from acjax.beamforming.nnls import descend, nnls_from_gram

_MOST_POINTS = 512
_PATIENCE = 20  # steps without a better criterion; its dips on the way are a few steps long
_EXACT = 1e-6  # a misfit this small, relative to the CSM, is the rounding of float32 input
_RIDGE = 1e-12  # lets points that the array cannot tell apart be factorised


class _Fit:
    """The points in use, among a aᴴ scaled to unit norm, and the best set of them so far.

    Attributes:
        dirty: The inner product of each point with the CSM.
        points: Those in use.
    """

    def __init__(self, atoms: np.ndarray, csm: np.ndarray, remove_diagonal: bool) -> None:
        used = 1 - remove_diagonal * np.eye(len(csm))
        self._atoms, self._squares = atoms, remove_diagonal * abs(atoms) ** 2
        norms = np.vecdot(atoms, atoms).real ** 2 - np.vecdot(self._squares, self._squares)
        self._scales = np.where(norms > 1e-9, norms, np.inf) ** -0.5
        self.dirty = np.vecdot(atoms, atoms @ (csm * used).T).real * self._scales
        self._equations, self._total = int(used.sum()), np.sum(abs(csm) ** 2 * used)
        self._rows = np.empty((min(self._equations, len(atoms), _MOST_POINTS), len(atoms)))
        self._slots = np.empty(len(self._rows), int)
        self.points = self._best = self._slots[:0]
        self._least, self._waited = math.inf, 0

    @property
    def rows(self) -> Float[np.ndarray, "used point"]:
        """The inner products of the points in use with all points."""
        return self._rows[: len(self.points)]

    @property
    def is_full(self) -> bool:
        return len(self.points) == len(self._rows)

    def gram(self) -> Float[np.ndarray, "used used"]:
        gram = self.rows.take(self.points, 1)
        gram.flat[:: len(gram) + 1] += _RIDGE
        return gram

    def add(self, point: int) -> None:
        overlap, slot = self._atoms @ self._atoms[point].conj(), len(self.points)
        row = overlap.real**2 + overlap.imag**2 - self._squares @ self._squares[point]
        self._rows[slot], self._slots[slot] = row * self._scales * self._scales[point], point
        self.points = self._slots[: slot + 1]

    def drop(self, slot: int, power: np.ndarray) -> np.ndarray:
        """The last point in use moves into `slot`; returns `power` in the new order."""
        last = len(self.points) - 1
        for values in (self._rows, self._slots, power):
            values[slot] = values[last]
        self.points = self._slots[:last]
        return power[:last]

    def has_settled(self, power: np.ndarray, slope: np.ndarray, choices: int = 1) -> bool:
        """Note the criterion of these powers, and say whether a better one is unlikely to come.

        A point that was picked as the best of many `choices` fits some noise by that alone, and
        costs more (J. Chen and Z. Chen, Biometrika 95, 2008).
        """
        misfit = self._total - power @ (self.dirty + slope)[self.points]
        misfit, size = max(misfit, _EXACT**2 * self._total), self._equations
        criterion = size * math.log(misfit) + len(power) * math.log(size * choices**2)
        self._waited += 1
        if criterion < self._least:
            self._least, self._best, self._waited = criterion, self.points.copy(), 0
        return self._waited > _PATIENCE

    def refitted(self, best: bool) -> Float[np.ndarray, " point"]:
        """The least-squares powers, none negative, of the points in use or of the `best` set."""
        powers = np.zeros(len(self.dirty))
        if len(points := self._best if best else self.points):
            atoms, own, scales = self._atoms[points], self._squares[points], self._scales[points]
            gram = (abs(atoms @ atoms.conj().T) ** 2 - own @ own.T) * scales * scales[:, None]
            ridged = gram + _RIDGE * np.eye(len(points))
            powers[points] = scales * nnls_from_gram(ridged, self.dirty[points])
        return powers


def lasso(
    atoms: Complex[np.ndarray, "point mic"],
    csm: Complex[np.ndarray, "mic mic"],
    remove_diagonal: bool,
    sparsity: float | None = None,
) -> Float[np.ndarray, " point"]:
    """Follow the non-negative lasso as its penalty falls to the share `sparsity` of the largest.

    Between the penalties at which a point enters or leaves, the powers change linearly.
    """
    fit = _Fit(atoms, csm, remove_diagonal)
    slope, power, entering = fit.dirty.copy(), np.zeros(0), int(fit.dirty.argmax())
    penalty = slope[entering]
    last, left = penalty * max(sparsity or 0, _EXACT), -1
    for _ in range(8 * _MOST_POINTS):
        if not penalty > max(last, 0) or (entering >= 0 and fit.is_full):
            break
        if entering >= 0:
            fit.add(entering)
            power = np.append(power, 0)
        _, rate, failed = lapack.dposv(fit.gram(), np.ones(len(power)))
        if failed:
            break
        change = rate @ fit.rows
        # How far the penalty can fall before each point enters, or each in use leaves.
        enters = np.where(
            change < 1 - 1e-9, (penalty - slope) / np.maximum(1 - change, 1e-9), np.inf
        )
        enters[fit.points] = np.inf
        if left >= 0:
            enters[left] = np.inf
        leaves = np.where(rate < 0, power / np.maximum(-rate, 1e-300), np.inf)
        entering, leaving, left = int(enters.argmin()), int(leaves.argmin()), -1
        fall = max(min(enters[entering], leaves[leaving], penalty - last), 0)
        penalty = last if fall == penalty - last else penalty - fall
        power += fall * rate
        slope -= fall * change
        if fall == leaves[leaving]:
            entering, left = -1, fit.points[leaving]
            power = fit.drop(leaving, power)
        if sparsity is None and fit.has_settled(power, slope):
            break
    return fit.refitted(best=sparsity is None)


def greedy(
    atoms: Complex[np.ndarray, "point mic"],
    csm: Complex[np.ndarray, "mic mic"],
    remove_diagonal: bool,
    count: int | None = None,
) -> Float[np.ndarray, " point"]:
    """Non-negative orthogonal matching pursuit, up to `count` points."""
    fit = _Fit(atoms, csm, remove_diagonal)
    slope, power = fit.dirty, np.zeros(0)
    least = _EXACT * abs(slope).max()
    for _ in range(2 * _MOST_POINTS):
        best = int(slope.argmax())
        if not slope[best] > least or fit.is_full or len(power) == count:
            break
        fit.add(best)
        power = descend(fit.gram(), fit.dirty[fit.points], np.append(power, 0))
        for slot in np.flatnonzero(power == 0)[::-1]:
            power = fit.drop(slot, power)
        slope = fit.dirty - power @ fit.rows
        if best not in fit.points or (count is None and fit.has_settled(power, slope, len(slope))):
            break
    return fit.refitted(best=count is None)
