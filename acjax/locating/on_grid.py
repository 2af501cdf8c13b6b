"""Coherent sources that sit exactly on the points of a grid.

A single eigenvector holds few numbers, and a gridless fit spends four of them on each source. If
the sources are on known points it takes two, and if they are also driven in phase, one; many more
and much closer sources can then be told apart. Each of these simpler models is searched, and used
only where it describes the data more briefly than the gridless fit does.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Complex, Float

from acjax.beamforming.nnls import fit_in_phase
from acjax.gridless.fitter import Fit, Fitter
from acjax.gridless.levels import CANCELLING
from acjax.physics.propagation import Propagation
from acjax.spaces.space import Space

MOST_POINTS = 4096
_ROUNDING = 1e-14  # the misfit that a CSM in float32 leaves
_PATIENCE = 200  # supports tried since the last improvement
_BRANCHES = 12
# Sources with this many times the energy of their sum fit the noise by cancelling each other.
_MOST_CANCELLING = 8
_BEYOND_NOISE = 10.0  # nats saved over the empty map

_emitted = jax.jit(Propagation.emitted)


class _Model(NamedTuple):
    """Atoms and a target, complex or real, and how many real numbers a source's amplitude has."""

    atoms: np.ndarray
    target: np.ndarray
    mic_count: int
    numbers: int

    def length(self, misfit: np.ndarray | float, count: int) -> np.ndarray:
        """Description length in nats: the residual, then each source's cell and amplitude."""
        precision = -np.log(np.maximum(misfit, 0) + _ROUNDING)
        each = np.log(self.atoms.shape[1]) + self.numbers / 2 * np.maximum(precision, 2)
        return -self.mic_count * precision + count * each


class _Solution(NamedTuple):
    length: float
    amplitudes: Float[np.ndarray, " point"]
    exact: bool  # to rounding


def _expand(model: _Model, support: tuple[int, ...]) -> tuple[float, np.ndarray, list]:
    """The length and amplitudes of a support, and the best supports one change away from it."""
    count, cells = len(support), list(support)
    basis, upper = np.linalg.qr(model.atoms[:, cells])
    dual = np.linalg.inv(upper + 1e-14 * np.eye(count))
    inside, along = basis.conj().T @ model.atoms, basis.conj().T @ model.target
    residual, outside = model.target - basis @ along, model.atoms - basis @ inside
    misfit, amplitude = np.vdot(residual, residual).real, dual @ along
    if model.numbers == 1 and amplitude.min() <= 0:
        rest = tuple(np.delete(cells, amplitude.argmin()).tolist())
        return np.inf, amplitude, [(-np.inf, rest)] if rest else []
    # Row k is the direction that only source k spans; the last row, of zeros, drops no source.
    alone = np.vstack([dual / np.linalg.norm(dual, axis=1, keepdims=True), np.zeros(count)])
    freed, freed_atoms = alone @ along, alone @ inside
    overlap = outside.conj().T @ residual + freed_atoms.conj() * freed[:, None]
    new = np.sum(np.abs(outside) ** 2, axis=0) + np.abs(freed_atoms) ** 2 + 1e-20
    dropped = misfit + np.abs(freed) ** 2
    changed = dropped[:, None] - np.abs(overlap) ** 2 / new
    lengths = model.length(changed, count + (np.arange(count + 1) == count)[:, None])
    lengths[:, cells] = np.inf
    if model.numbers == 1:
        lengths[overlap < 0] = np.inf

    moves = []
    shortest = np.argpartition(lengths, _BRANCHES, axis=None)[:_BRANCHES]
    for k, cell in zip(*np.unravel_index(shortest, lengths.shape), strict=True):
        if np.isfinite(lengths[k, cell]) and (k < count or count < model.mic_count // 2):
            moves.append(
                (lengths[k, cell], tuple(sorted([*cells[:k], *cells[k + 1 :], int(cell)])))
            )
    for k, length in enumerate(model.length(dropped[:count], count - 1) if count > 1 else ()):
        moves.append((length, support[:k] + support[k + 1 :]))
    plausible = np.vdot(amplitude, amplitude).real < _MOST_CANCELLING
    # Nearly equal amplitudes are cheaper to describe: each needs fewer digits than a free one.
    alike = (count - 1) / 2 * np.log(min(np.var(np.log(np.abs(amplitude) + 1e-300)) + 0.01, 1))
    return float(model.length(misfit, count) + alike) if plausible else np.inf, amplitude, moves


def _search(model: _Model, start: np.ndarray) -> _Solution:
    """Best-first search over supports, from the cells `start`."""
    first = tuple(sorted({int(cell) for cell in start}))
    queue, seen, cells = [(0.0, first)], {first}, model.atoms.shape[1]
    best, idle = _Solution(np.inf, np.zeros(cells), False), 0
    while queue and first and idle < _PATIENCE:
        _, support = heapq.heappop(queue)
        length, amplitude, moves = _expand(model, support)
        idle += len(moves) != 1
        if length < best.length:
            exact = length < model.length(10 * _ROUNDING, len(support))
            best = _Solution(length, np.bincount(support, np.abs(amplitude), cells), bool(exact))
            idle = 0
            if exact and all(other >= length - 1 for other, _ in moves):
                break
        for move in moves:
            if move[1] not in seen:
                seen.add(move[1])
                heapq.heappush(queue, move)
    return best


def _in_phase(
    atoms: Complex[np.ndarray, "mic point"], vector: np.ndarray
) -> tuple[_Model, np.ndarray]:
    """The real model of sources in phase, with their common phase left free, and a start for it."""
    start = np.sqrt(fit_in_phase(atoms.T, np.outer(vector, vector.conj()), False))
    vector = vector * np.exp(1j * np.angle(np.vdot(vector, atoms @ start)))
    split, target, turn = (np.concatenate([x.real, x.imag]) for x in (atoms, vector, 1j * vector))
    model = _Model(split - np.outer(turn, turn @ split), target, len(vector), 1)
    strongest = np.argsort(-start)[: len(vector) // 2]
    return model, strongest[start[strongest] > 0.02 * start.max()]


def on_grid_power(
    fitter: Fitter,
    space: Space,
    proposed: Callable[[], np.ndarray],
    gridless: Callable[[], Fit],
) -> Float[np.ndarray, " point"] | None:
    """The power in Pa² at each point, or None if the gridless fit describes the data better.

    Args:
        fitter: One bin.
        space: Its points are the grid.
        proposed: Gives the indices of the points where the search for sources of any phase starts.
        gridless: Gives the gridless fit, which is not needed if a simpler model is exact.
    """
    data, region = fitter.subspace, fitter.region
    if data.used.sum() > 1 or not _BRANCHES < space.size <= MOST_POINTS:
        return None
    if data.vector_error[0, 0] > 0 and gridless().count < 2:
        return None  # an averaged CSM with one source, or none, hides nothing
    heard = np.asarray(_emitted(region.array, space.points, data.inverse_wavelength[0]))
    atoms, vector = (heard * data.mic_weights).T, data.vectors[0, :, 0]
    energy = np.sum(abs(atoms) ** 2, axis=0) + 1e-300
    atoms = atoms / np.sqrt(energy)

    best = _search(*_in_phase(atoms, vector))
    if not best.exact:
        best = min(
            best, _search(_Model(atoms, vector, len(vector), 2), proposed()), key=lambda x: x.length
        )
    if not best.exact:
        found, anywhere = gridless(), _Model(atoms, vector, len(vector), 4)
        to_beat = anywhere.length(np.sum(np.abs(found.residual) ** 2), found.count)
        if best.length > min(float(to_beat), -_BEYOND_NOISE):
            return None
    if CANCELLING * best.amplitudes.max() ** 2 > 1:
        return None  # Sources that cancel are one, as the gridless fit reports them.
    return best.amplitudes**2 * data.scale[0] * data.signal_eigenvalues[0, 0] / energy
