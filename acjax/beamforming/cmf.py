"""Covariance matrix fitting: incoherent monopoles whose CSM is nearest to the measured one.

T. Yardibi, J. Li, P. Stoica and L. N. Cattafesta, "Sparsity constrained deconvolution approaches
for acoustic source mapping", J. Acoust. Soc. Am. 123, 2008.
"""

from functools import partial
from typing import Unpack

from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming import nnls, sparse_fits
from acjax.beamforming.fitting import fit_bins
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem, check_range
from acjax.errors import InputError
from acjax.settings import SOLVERS
from acjax.validation import check_count


def cmf(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    solver: str = "lasso",
    sparsity: float | None = None,
    count: int | None = None,
    remove_diagonal: bool = True,
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """Powers q ≥ 0 that make ‖C − Σ q a aᴴ‖ small, in Pa² at the centroid.

    The `solver` "nnls" gives the least of that norm, as the function `nnls` does. "lasso" chooses
    the points under a penalty on Σ q, which is the share `sparsity` of the one that leaves none.
    "greedy" adds the best point until there are `count`. Without either option, the Bayesian
    information criterion decides. Both take at most 512 points, and end with a plain fit of their
    powers, so no penalty lowers a level. The other arguments are those of `conventional`, but the
    method has no steering.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    if solver not in SOLVERS:
        raise InputError(f"solver is one of {', '.join(SOLVERS)}, not {solver!r}.")
    if count is not None and solver != "greedy":
        raise InputError(f"count is for the solver greedy, not for {solver}.")
    count = None if count is None else check_count("count", count)
    sparsity = None if sparsity is None else check_range("sparsity", sparsity, 0, 0.99)
    return _maps(problem, None, remove_diagonal, solver, sparsity, count)


def _maps(
    problem: Problem,
    steering: str | None,
    remove_diagonal: bool = True,
    solver: str = "lasso",
    sparsity: float | None = None,
    count: int | None = None,
) -> Array:
    if sparsity is not None and solver != "lasso":
        raise InputError(f"sparsity is for the solver lasso, not for {solver}.")
    if solver == "nnls":
        return nnls.optimum(problem, None, remove_diagonal)
    METHOD.check_memory(len(problem.points), problem.mic_count)
    fit = (
        partial(sparse_fits.lasso, sparsity=sparsity)
        if solver == "lasso"
        else partial(sparse_fits.greedy, count=count)
    )
    return fit_bins(partial(fit, remove_diagonal=remove_diagonal), problem)


METHOD = Method(
    name="cmf",
    maps=_maps,
    reading="sum",
    options=("solver", "sparsity"),
    steps_per_beam=3,
    bytes_per_path=160,
)
