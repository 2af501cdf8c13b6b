"""Diagonal reconstruction: the smallest auto-spectra that the cross-spectra allow.

Noise that is incoherent between microphones adds only to the diagonal. As much of it is taken off
as leaves the CSM positive semi-definite. That is a semi-definite programme, which the
interior-point method of Helmberg et al. solves in some twenty steps.

J. Hald, "Cross-spectral matrix diagonal reconstruction", Inter-Noise 2016. C. Helmberg, F. Rendl,
R. J. Vanderbei and H. Wolkowicz, "An interior-point method for semidefinite programming", SIAM J.
Optim. 6, 1996.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float
from scipy.linalg import lapack

from acjax import validation
from acjax.beamforming.problem import Problem
from acjax.errors import InputError
from acjax.runtime.threads import core_count, in_threads, serial_blas
from acjax.runtime.tracing import is_traced

_GAP = 1e-6  # of the trace; about what a float32 CSM resolves
_MOST_STEPS = 80


def reconstruct_diagonal(
    csm: Complex[ArrayLike, "*batch mic mic"],
) -> Complex[Array | np.ndarray, "*batch mic mic"]:
    """`csm` with the diagonal of least sum that keeps it positive semi-definite.

    The given diagonal is ignored, so it may be missing. A few sources get theirs back exactly. With
    M microphones and K averages, a share of about (1 − √(M / K))² of the noise is taken off; the
    cross-spectra that averaging leaves need the rest.
    """
    if np.ndim(csm) < 2:
        raise InputError(f"csm must have shape (..., mic, mic), not {np.shape(csm)}.")
    matrices = validation.check_csm(csm, size := np.shape(csm)[-1])
    if is_traced(matrices):
        shape = jax.ShapeDtypeStruct(matrices.shape[:-1], jnp.float32)
        own = jax.pure_callback(
            lambda each: np.float32(_diagonals(each)), shape, matrices, vmap_method="broadcast_all"
        )
        return jnp.where(np.eye(size, dtype=bool), own[..., None], matrices)
    result = matrices.astype(np.result_type(matrices, np.complex64))
    result[..., range(size), range(size)] = _diagonals(matrices)
    return result


def with_diagonal(problem: Problem, reconstruct: bool) -> Problem:
    """The problem of a method that needs a diagonal: the measured one, or a reconstructed one."""
    return problem._replace(csm=reconstruct_diagonal(problem.csm)) if reconstruct else problem


def _diagonals(csm: Complex[np.ndarray, "*batch mic mic"]) -> Float[np.ndarray, "*batch mic"]:
    matrices = np.asarray(csm).reshape(-1, *csm.shape[-2:])
    with serial_blas():
        found = [*in_threads(_least_diagonal, matrices, min(core_count(), len(matrices)))]
    return np.reshape(found, csm.shape[:-1])


def _least_diagonal(csm: Complex[np.ndarray, "mic mic"]) -> Float[np.ndarray, " mic"]:
    """The least Σ y with Z = cross + diag y ⪰ 0. Its dual variable is X ⪰ 0, with diag X = 1."""
    size = len(csm)
    cross = np.where(np.eye(size, dtype=bool), 0, csm).astype(complex)
    if not (scale := abs(cross).max()):
        return np.zeros(size)
    cross /= scale
    x, y, centring = np.eye(size, dtype=complex), 1.1 * abs(cross).sum(axis=1) + 0.1, 0.5
    for _ in range(_MOST_STEPS):
        z = cross + np.diag(y)
        if (gap := np.vdot(x, z).real) < _GAP * y.sum():
            break
        inverse, barrier = np.linalg.inv(z), centring * gap / size
        dy = np.linalg.solve((inverse * x.T).real, barrier * inverse.diagonal().real - 1)
        dx = barrier * inverse - x - (inverse * dy) @ x
        dx = (dx + dx.conj().T) / 2
        primal, dual = _step(x, dx), _step(z, np.diag(dy))
        x, y = x + primal * dx, y + dual * dy
        # After long steps the path is straight, and the next may aim nearer to its end.
        centring = 0.1 if primal + dual > 1.8 else 0.25 if primal + dual > 1.2 else 0.5
    return scale * y


def _step(matrix: np.ndarray, change: np.ndarray) -> float:
    """A share of `change`, up to all of it, that leaves `matrix` well inside the definite cone."""
    for share in 0.75 ** np.arange(60):
        if not lapack.zpotrf(matrix + 1.05 * share * change)[1]:
            return float(share)
    return 0.0
