"""Non-negative least squares, solved to the optimum by active sets.

Sources closer than a beam width have nearly parallel transfer vectors, which only float64 tells
apart, so the solvers run on the host whatever the device. Small problems start from `pivoted`.

C. L. Lawson and R. J. Hanson, "Solving Least Squares Problems", 1974, chapter 23.
"""

from functools import partial
from typing import Unpack

import jax
import numpy as np
import scipy.linalg
from jaxtyping import Array, ArrayLike, Complex, Float
from scipy.linalg import lapack

from acjax.beamforming.fitting import fit_bins
from acjax.beamforming.method import Method
from acjax.beamforming.pivoting import pivoted
from acjax.beamforming.problem import Common, Problem, check_problem
from acjax.runtime.tracing import under_trace

_NEW_POINTS = 48
# Points in use, and pairs of one of them and any point, beyond which block steps beat pivots.
_MOST_SLOTS, _MOST_PIVOTED = 256, 750_000
# Of the amplitudes that fit equally well, a penalty this slight picks those with the least sum.
_TIE_BREAK = 1e-6


def nnls(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    coherent: bool = False,
    remove_diagonal: bool = True,
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers of the monopoles at `points` that fit the CSM best, in Pa² at the centroid.

    By default the sources are incoherent, and the powers q ≥ 0 minimise ‖C − Σ q a aᴴ‖. With
    `coherent` they are in phase with each other, and their amplitudes are fitted to the CSM's
    leading eigenvector, up to one common phase; `remove_diagonal` then takes the mean of the other
    eigenvalues off the leading one. The other arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return optimum(problem, None, remove_diagonal, coherent)


def optimum(
    problem: Problem, steering: str | None, remove_diagonal: bool = True, coherent: bool = False
) -> Array:
    """Least squares has no use for a `steering`."""
    METHOD.check_memory(len(problem.points), problem.mic_count)
    pivot = jax.default_backend() == "cpu" and not under_trace(problem)
    fit = fit_in_phase if coherent else partial(_fit_powers, pivot=pivot)
    return fit_bins(partial(fit, remove_diagonal=remove_diagonal), problem)


METHOD = Method(name="nnls", maps=optimum, reading="sum", steps_per_beam=3, bytes_per_path=96)


def _lawson_hanson(matrix: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    from scipy.optimize import nnls  # slow to load, and not every job needs it

    return nnls(matrix, target, maxiter=100 * max(matrix.shape))


def nnls_from_gram(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The x ≥ 0 that minimises ‖A x − b‖, given AᵀA, which must be positive definite, and Aᵀb."""
    root = np.linalg.cholesky(gram)
    return _lawson_hanson(root.T, scipy.linalg.solve_triangular(root, target, lower=True))[0]


def descend(gram: np.ndarray, target: np.ndarray, start: np.ndarray) -> np.ndarray:
    """From powers `start` ≥ 0 to a better optimum on some of the points, with none negative.

    Points that start at zero and would turn negative leave together, and the others one by one, as
    in Lawson and Hanson's inner loop. One factorisation serves for those: holding a point at zero
    is a rank-one change to the inverse.
    """
    kept, power = np.arange(len(start)), start
    while True:
        factor, free, _ = lapack.dposv(gram.take(kept, 0).take(kept, 1).T, target[kept], True, True)
        if not (leaving := (free <= 0) & (power == 0)).any():
            break
        kept, power = kept[~leaving], power[~leaving]
    changes, count = np.empty((len(kept), len(kept))), 0
    while (negative := np.flatnonzero(free < 0)).size:
        share = power[negative] / (power[negative] - free[negative])
        first = negative[share.argmin()]
        power = np.maximum(power + share.min() * (free - power), 0)
        column, _ = lapack.dpotrs(factor, np.arange(len(kept)) == first, True)
        column -= changes[:count, first] @ changes[:count]
        column[(free == 0) & (power == 0)] = 0
        changes[count], count = column / np.sqrt(abs(column[first])), count + 1
        free -= column * (free[first] / column[first])
        free[first] = power[first] = 0
    return np.bincount(kept, free, len(start))


def _fit_powers(
    atoms: np.ndarray, csm: np.ndarray, remove_diagonal: bool, pivot: bool
) -> np.ndarray:
    """Solve on a working set, add the points that would lower the misfit most, and repeat."""
    used, squares = 1 - remove_diagonal * np.eye(len(csm)), abs(atoms) ** 2

    def response(matrix: np.ndarray) -> np.ndarray:
        return np.vecdot(atoms, atoms @ (matrix * used).T).real

    dirty = slope = response(csm)
    support, power, explained, equations = np.zeros(0, int), np.zeros(0), 0.0, int(used.sum())
    slots = min(equations, len(atoms), _MOST_SLOTS)
    if pivot and slots * len(atoms) <= _MOST_PIVOTED:
        support, power = pivoted(atoms, dirty, slots, remove_diagonal)
        slope = np.zeros(len(atoms))  # so the first turn only refines these
    while True:
        slope[support] = 0
        # More points than equations would be dependent.
        room = min(max(_NEW_POINTS, len(support)), max(equations - len(support), 16))
        steepest = np.argsort(slope)[-room:]
        trial = np.concatenate([support, steepest[slope[steepest] > 1e-12 * abs(dirty).max()]])
        if len(trial) == (len(support) if explained else 0):
            break
        chosen, own, target = atoms[trial], squares[trial], dirty[trial]
        overlap = chosen @ chosen.conj().T
        gram = overlap.real**2 + overlap.imag**2 - remove_diagonal * own @ own.T
        # The ridge is at the level of rounding; it lets dependent points be factorised.
        gram.flat[:: len(trial) + 1] += 1e-14 * len(trial)
        found = descend(gram, target, np.append(power, np.zeros(len(trial) - len(power))))
        if not found @ (2 * target - gram @ found) > explained:
            found = nnls_from_gram(gram, target)
        if (gain := found @ (2 * target - gram @ found)) <= explained:
            break
        support, power, explained = trial[found > 0], found[found > 0], gain
        slope = response(csm - (atoms[support].T * power) @ atoms[support].conj())
    return np.bincount(support, power, len(atoms))


def fit_in_phase(atoms: np.ndarray, csm: np.ndarray, remove_diagonal: bool) -> np.ndarray:
    """Squared amplitudes x ≥ 0 that minimise ‖Σ x a − exp(jφ) v‖ over x and φ."""
    values, vectors = np.linalg.eigh(csm)
    power = values[-1] - remove_diagonal * max(values[:-1].mean(), 0)
    matrix = np.vstack([atoms.real.T, atoms.imag.T])

    def fit(v: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Leave the part along jv free, so that the fit may turn v by up to a right angle."""
        free = np.concatenate([-v.imag, v.real])
        along = free @ matrix
        rows = np.vstack([matrix - np.outer(free, along), np.full(len(atoms), _TIE_BREAK)])
        x, misfit = _lawson_hanson(rows, np.concatenate([v.real, v.imag, [0]]))
        turn = 1 + 1j * (along @ x)
        return misfit / abs(turn), x / abs(turn), v * turn / abs(turn)

    # The strongest source's phase is a good start where the array resolves it.
    match = atoms.conj() @ vectors[:, -1]
    start = vectors[:, -1] * np.exp(-1j * np.angle(match[np.argmax(abs(match))]))
    starts = (fit(start * 1j**n) for n in range(4))
    misfit, x, v = min(starts, key=lambda found: found[0])
    for _ in range(20):
        before, (misfit, x, v) = misfit, fit(v)
        if misfit >= before * (1 - 1e-4):
            break
    return max(power, 0) * x**2
