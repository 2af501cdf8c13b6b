"""SODIX: incoherent sources that each have their own amplitude towards each microphone.

The model is C = Σ p pᴴ with p = D a, where D ≥ 0 is a source's amplitude at each microphone. Its
unknowns far outnumber the CSM's entries, so the result depends on the start. That is a sparse fit
of monopoles here. A source whose D is zero has no gradient either, so only those of the start are
kept.

S. Oertwig, H. A. Siller and S. Funke, "Advancements in the source localization method SODIX and
application to short cowl engine data", AIAA 2019-2743.
"""

from functools import partial
from typing import Unpack

import numpy as np
import scipy.optimize
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming import sparse_fits
from acjax.beamforming.diagonal import with_diagonal
from acjax.beamforming.fitting import fit_bins
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem
from acjax.errors import InputError
from acjax.runtime import memory
from acjax.validation import check_count

_ITERATIONS = 100
# The start leaves out what is about 20 dB under the strongest source: there, free directivities
# would only fit the noise.
_SPARSITY = 0.01


def sodix(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = _ITERATIONS,
    remove_diagonal: bool = False,
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Each source's mean square over the microphones, as the power of a monopole at the centroid.

    The fit takes at most `iterations` steps of L-BFGS. It needs a diagonal, so `remove_diagonal`
    puts that of `reconstruct_diagonal` in place of the measured one. The other arguments are those
    of `conventional`, but the method has no steering.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return _maps(problem, None, remove_diagonal, check_count("iterations", iterations))


def sodix_directivities(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    iterations: int = _ITERATIONS,
    remove_diagonal: bool = False,
    **common: Unpack[Common],
) -> Float[Array, "freq point mic"]:
    """The D² of `sodix`: the power of the monopole that each microphone takes each source for."""
    problem = check_problem(csm, frequencies, mics, points, **common)
    return directivities(problem, remove_diagonal, check_count("iterations", iterations))


def directivities(
    problem: Problem, remove_diagonal: bool = False, iterations: int = _ITERATIONS
) -> Float[Array, "freq point mic"]:
    """`sodix_directivities` of a checked problem."""
    METHOD.check_memory(len(problem.points), problem.mic_count)
    if (size := 8 * len(problem.csm) * len(problem.points) * problem.mic_count) > memory.budget():
        raise InputError(
            f"These directivities take {size / 2**30:.2g} GB. Pass fewer bins at a time."
        )
    return fit_bins(
        partial(_fit, iterations), with_diagonal(problem, remove_diagonal), problem.mic_count
    )


def _maps(
    problem: Problem,
    steering: str | None,
    remove_diagonal: bool = False,
    iterations: int = _ITERATIONS,
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)

    def fit(atoms: np.ndarray, csm: np.ndarray) -> np.ndarray:
        return np.vecdot(_fit(iterations, atoms, csm), abs(atoms) ** 2)

    return fit_bins(fit, with_diagonal(problem, remove_diagonal))


METHOD = Method(
    name="sodix",
    maps=_maps,
    reading="sum",
    options=("iterations",),
    directive=True,
    steps_per_beam=3,
    bytes_per_path=160,
)


def _fit(
    iterations: int, atoms: Complex[np.ndarray, "point mic"], csm: Complex[np.ndarray, "mic mic"]
) -> Float[np.ndarray, "point mic"]:
    """Each source's D² towards each microphone."""
    start = sparse_fits.lasso(atoms, csm, remove_diagonal=True, sparsity=_SPARSITY)
    squares = np.zeros(atoms.shape)
    if not len(used := np.flatnonzero(start)):
        return squares
    chosen = atoms[used]

    def misfit(roots: np.ndarray) -> tuple[float, np.ndarray]:
        """‖Σ p pᴴ − C‖² and its gradient. As roots², D stays positive without bounds."""
        halfway = chosen * roots.reshape(chosen.shape)
        p = halfway * roots.reshape(chosen.shape)
        error = p.T @ p.conj() - csm
        return np.vdot(error, error).real, 8 * (halfway.conj() * (p @ error.T)).real.ravel()

    first, options = np.repeat(start[used] ** 0.25, len(csm)), {"maxiter": iterations, "maxcor": 5}
    found = scipy.optimize.minimize(misfit, first, jac=True, method="L-BFGS-B", options=options)
    squares[used] = found.x.reshape(chosen.shape) ** 4
    return squares
