"""A sharper fit for clustered or faint sources that prove to be incoherent.

Free amplitudes cover any coherence, but in a cluster much smaller than a beam they trade off
against the positions, and a source below the noise leaves no clear eigenvector. If
Σ = Σₖ pₖ aₖ aₖᴴ + σ² I describes the CSM as well as they do, its Gaussian likelihood,
log det Σ + tr(Σ⁻¹C), pins the sources down better and can show one that they miss.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, ScalarLike
from scipy.special import gammainccinv

from acjax.gridless import fit
from acjax.gridless.count import crowded
from acjax.gridless.descent import Evaluation, descend
from acjax.gridless.fitter import ERROR_FLOOR, SLOTS, Fit, Fitter
from acjax.gridless.uncertainty import DB, Estimate, own_blocks
from acjax.runtime.precision import matmul

_MOST_AVERAGES = 1e6
_MOST_MISMATCH = 3e-3  # beyond it the errors are too far from the noise that stands in for them
_FAINT = 0.03  # scatter of the leading eigenvector
_NEW_SOURCE = 13.0  # gain in log-likelihood


@jax.jit
def _refine(
    start: Float[Array, "source 3"],
    frame: Float[Array, "source 3 3"],
    depth: Float[Array, " source"],
    active: Bool[Array, " source"],
    band: fit.FittedBand,
    csm: Complex[Array, "mic mic"],
    noise: ScalarLike,
    averages: Array,
) -> Evaluation:
    """Fisher scoring on each source's two tangential coordinates and its log power."""
    eye = jnp.eye(len(csm))

    def evaluate(parameters: Array) -> Evaluation:
        routes = fit.paths_and_slopes(parameters.at[:, 2].set(depth), frame, band.array)
        steering, slopes = fit.steering_and_slopes(routes, band, 0, active)
        root = jnp.exp(parameters[:, 2] / 2)
        # Every derivative of Σ is d aᴴ + a dᴴ, with d = a / 2 for a log power.
        d = (slopes.at[..., 2].set(steering / 2) * root[:, None]).reshape(len(csm), -1)
        a = steering * root
        factor = jnp.linalg.cholesky(matmul(a, a.conj().T) + noise * eye)
        whiten = jax.scipy.linalg.solve_triangular(factor, eye.astype(csm.dtype), lower=True)
        white_csm = matmul(matmul(whiten, csm), whiten.conj().T)
        d, a = matmul(whiten, d), jnp.repeat(matmul(whiten, a), 3, axis=1)
        cost = 2 * jnp.log(jnp.diag(factor).real).sum() + jnp.trace(white_csm).real
        gradient = 2 * jnp.sum(d.conj() * (a - matmul(white_csm, a)), axis=0).real
        ad, aa, dd = (matmul(x.conj().T, y) for x, y in ((a, d), (a, a), (d, d)))
        fisher = 2 * (ad * ad.T + aa * dd.T).real
        return Evaluation(parameters, averages * cost, averages * gradient, averages * fisher)

    return descend(evaluate, start, 0.03, 60)


class _Optimum(NamedTuple):
    """Incoherent sources, with their cost, and its Hessian along the tangents and log power."""

    position: Float[np.ndarray, "source 3"]
    log_power: Float[np.ndarray, " source"]
    cost: float
    hessian: Float[np.ndarray, "parameter parameter"]


class _Likelihood:
    """The band's CSM, with the model's own error added to both sides as noise."""

    def __init__(self, fitter: Fitter, found: Fit, mismatch: float) -> None:
        data = fitter.subspace
        self.fitter = fitter
        self.averages = min(data.snapshots, data.effective_averages, _MOST_AVERAGES)
        count = data.csm.shape[-1]
        # As noise, this scatters the CSM as much as the mismatch shifts it.
        loading = 2 * self.averages * mismatch / (count * max(found.count, 1)) + 1e-9
        self.noise = max(1 - data.signal[0], 0) / count + loading
        self.csm = data.csm[0] + loading * np.eye(count)

    def refine(self, position: np.ndarray, log_power: np.ndarray) -> _Optimum:
        count, slots, space = len(position), SLOTS[0], self.fitter.region.space
        # Empty slots repeat the first source.
        rows = np.where(np.arange(slots) < count, np.arange(slots), 0)
        frame, depth = space.frames(position)[rows], space.depth_limits(position)[rows, 0]
        start = np.column_stack([np.vecdot(frame, position[rows, None])[:, :2], log_power[rows]])
        arguments = (self.fitter.band(slots), self.csm, self.noise, float(self.averages))
        best = jax.device_get(_refine(start, frame, depth, np.arange(slots) < count, *arguments))
        moved = np.vecdot(frame.mT, np.column_stack([best.parameters[:, :2], depth])[:, None])
        size = slice(3 * count)
        return _Optimum(
            moved[:count], best.parameters[:count, 2], best.cost, best.hessian[size, size]
        )

    def placed(self, best: _Optimum) -> Fit:
        return self.fitter.fit(best.position, ERROR_FLOOR, constrained=True, iterations=0)

    def with_one_more(self, best: _Optimum) -> _Optimum:
        """A weak source added where the CSM most exceeds the model."""
        signal = self.placed(best).steering[0] * np.exp(best.log_power / 2)
        basis, size, _ = np.linalg.svd(signal, full_matrices=False)
        shrink = np.sqrt(self.noise / (size**2 + self.noise))
        whiten = np.eye(len(basis)) - (basis * (1 - shrink)) @ basis.conj().T
        values, vectors = np.linalg.eigh(whiten @ self.csm @ whiten)
        taken = basis * np.sqrt(1 - shrink**2)
        above = np.maximum(values / self.noise - 1, 0)[-SLOTS[0] :]
        scores = self.fitter.gains(0, taken, whiten @ vectors[:, -SLOTS[0] :] * np.sqrt(above))
        place = self.fitter.region.placed(self.fitter.points[[scores.argmax()]])
        power = max(np.exp(best.log_power).sum() / 100, self.noise / len(basis) / 3)
        return self.refine(
            np.vstack([best.position, place]), np.append(best.log_power, np.log(power))
        )

    def describes(self, best: _Optimum, found: Fit) -> bool:
        """Whether free coherence between the sources at `found` would be no better."""
        basis = np.linalg.qr(found.steering[0]).Q
        inside = np.linalg.eigvalsh(basis.conj().T @ self.csm @ basis)
        outside = (np.trace(self.csm).real - inside.sum()) / self.noise
        free = (
            np.log(inside).sum()
            + len(inside)
            + outside
            + (len(basis) - len(inside)) * np.log(self.noise)
        )
        return best.cost - self.averages * free < 1.5 * gammainccinv(found.count**2 / 2, 1e-4)


def _applies(fitter: Fitter, found: Fit) -> bool:
    data = fitter.subspace
    # This is less than `signal` if a smear is left out.
    in_use = np.sum(data.signal_eigenvalues * data.used)
    return bool(
        not fitter.region.space.has_depth
        and len(data.csm) == 1
        and data.snapshots >= 30
        and found.count <= fitter.columns + 1 <= SLOTS[0]
        and found.constrained.all()
        and np.isclose(data.signal, in_use, 1e-12, 0)
    )


def refit_incoherent(fitter: Fitter, found: Fit, first: Estimate) -> tuple[Fit, Estimate]:
    """One bin's cluster, or faint sources, refitted as incoherent; anything else as it is given."""
    data = fitter.subspace
    faint = data.vector_error[0, 0] > _FAINT
    mismatch = 0 if faint else max(found.misfit[0, 0] - 1.25 * data.vector_error[0, 0], 0)
    cluster = found.count >= 3 and crowded(found).any() and mismatch < _MOST_MISMATCH
    if not ((faint or cluster) and _applies(fitter, found) and first.power.all() and found.count):
        return found, first
    model = _Likelihood(fitter, found, mismatch)
    best = model.refine(found.position, np.log(first.power / data.scale))
    while len(best.position) < SLOTS[0]:
        more = model.with_one_more(best)
        if not more.cost < best.cost - _NEW_SOURCE:
            break
        best = more
    if found.count > 1 and not model.describes(best, found):
        return found, first
    blocks = own_blocks(np.linalg.pinv(best.hessian, hermitian=True))
    power, fit_std = np.exp(best.log_power) * data.scale, np.sqrt(abs(blocks[:, 2, 2]))
    tangential = np.stack(2 * [blocks * np.outer([1, 1, 0], [1, 1, 0])])
    level_std_db = DB * np.hypot(fit_std, mismatch)
    return model.placed(best), Estimate(
        np.diag(power)[None], power, tangential, fit_std, level_std_db
    )
