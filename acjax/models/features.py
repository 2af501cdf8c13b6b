"""What the general network sees: statistics of each cell, whatever the array and the frequency.

The network's belief is a variance γ for each cell and a noise variance σ², which predict the CSM
Σ = Σ γ a aᴴ + σ² I. The statistics s = aᴴΣ⁻¹a and q = aᴴΣ⁻¹CΣ⁻¹a of sparse Bayesian learning
compare that with the measured C: q > s where a cell should hold more. Steering vectors have unit
norm and C has unit trace, so nothing depends on the scale of the pressures.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from acjax.models.problem import NOISE_FLOOR, Problem
from acjax.models.tiles import Tile
from acjax.runtime.folding import fold, folded_outer, response, unfold
from acjax.runtime.precision import matmul

FEATURES = 31  # those of `features` and of `Problem.fixed`


class Totals(NamedTuple):
    """What holds for the whole grid at one step.

    Attributes:
        mics: The number of microphones.
        power: The sum of γ.
        noise: σ².
        next_noise: The noise variance that explains what the cells leave.
        highest: The largest log(q / s).
        leverage: The sum of γ s.
    """

    mics: Float[Array, ""]
    power: Float[Array, ""]
    noise: Float[Array, ""]
    next_noise: Float[Array, ""]
    highest: Float[Array, ""]
    leverage: Float[Array, ""]


class Statistics(NamedTuple):
    """log γ, log s and log(q / s) of each cell."""

    log_gamma: Float[Array, " cell"]
    log_s: Float[Array, " cell"]
    log_ratio: Float[Array, " cell"]


def _add_cells(
    predicted: Array, _: None, tile: Tile, steering: Array, log_gamma: Array
) -> tuple[Array, tuple]:
    real, imag = jnp.split(steering * (jnp.exp(log_gamma / 2) * tile.inside), 2)
    return predicted + folded_outer(real.T, imag.T), ()


@jax.jit
def _whiten(csm: Complex[Array, "mic mic"], predicted: Array, noise: Array) -> tuple[Totals, tuple]:
    """The totals before any cell; then W with Wᴴ W = Σ⁻¹, and W C Wᴴ, as real matrices."""
    count, power = len(csm), jnp.trace(predicted)
    floored = jnp.maximum(noise, NOISE_FLOOR * jnp.maximum(power, 1))
    root = jnp.linalg.cholesky(unfold(predicted + floored * jnp.eye(count)))
    whiten = jax.scipy.linalg.solve_triangular(root, jnp.eye(count, dtype=root.dtype), lower=True)
    parts = jnp.hstack([whiten.real, -whiten.imag]), jnp.hstack([whiten.imag, whiten.real])

    def whitened(columns: Array) -> Array:
        stacked = jnp.vstack([columns.real, columns.imag])
        return jax.lax.complex(*(matmul(part, stacked) for part in parts))

    white_csm = whitened(whitened(csm).conj().T)
    # MacKay's fixed point: σ² ← σ² tr(Σ⁻¹CΣ⁻¹) / tr(Σ⁻¹).
    ratio = jnp.vdot(whitened(whiten.conj().T), white_csm).real / jnp.sum(jnp.abs(whiten) ** 2)
    next_noise = jnp.clip(floored * ratio, NOISE_FLOOR, 1 / count)
    totals = Totals(jnp.float32(count), power, noise, next_noise, *jnp.array([-jnp.inf, 0]))
    return totals, (parts, fold(white_csm))


def _compare(
    totals: Totals, white: tuple, tile: Tile, steering: Array, log_gamma: Array
) -> tuple[Totals, tuple[Statistics, Array]]:
    real, imag = (matmul(part, steering) for part in white[0])
    s = matmul(jnp.ones(len(real)), real**2 + imag**2)
    log_ratio = jnp.log(jnp.maximum(response(white[1], real, imag) / s, 1e-4))
    gamma = jnp.exp(log_gamma) * tile.inside
    leverage = jnp.minimum(gamma * s, 1 - 1e-5)
    # The ratio q / s that the cell would have if its own γ were zero.
    log_alone = log_ratio - jnp.log1p(-leverage)
    totals = totals._replace(
        highest=jnp.maximum(totals.highest, log_ratio.max()),
        leverage=totals.leverage + leverage.sum(),
    )
    halo = jnp.stack([gamma, leverage, log_alone, log_gamma + log_ratio])
    return totals, (Statistics(log_gamma, jnp.log(s), log_ratio), halo)


def statistics(
    problem: Problem, log_gamma: list[Array], noise: Array
) -> tuple[Totals, list[Statistics], list[Array]]:
    """Compare a belief with the CSM. The last result is what cells show to `features`."""
    scan, cells = problem.tiling.scan, (problem.steering, log_gamma)
    predicted, _ = scan(_add_cells, np.zeros(problem.csm.shape, np.float32), None, *cells)
    totals, (found, halo) = scan(_compare, *_whiten(problem.csm, predicted, noise), *cells)
    return totals, found, halo


def _peakedness(shifts: list[Array]) -> list[Array]:
    """Curvature and slope against the local variation, which is tiny on a fine grid."""
    around = [other - shifts[4] for other in shifts[:4] + shifts[5:]]
    scale = sum(jnp.abs(step) for step in around) / 8 + 1e-5
    highest = reduce(jnp.maximum, around)
    return [jnp.asarray(sum(around)) / 8 / scale, jnp.tanh(highest / scale), jnp.log(scale) / 3 + 1]


def features(
    tile: Tile, found: Statistics, totals: Totals, progress: Array
) -> Float[Array, "feature cell"]:
    """What changes from step to step; `progress` runs from 0 at the first to 1 at the last."""
    (log_gamma, log_s, log_ratio), noise = found, totals.noise
    near, clamped = tile.neighbours(), tile.neighbours(clamp=True)
    gamma, leverage, log_alone, _ = near[4]
    around = jnp.where(tile.inside, sum(each[0] for each in near), 1)
    changing = [
        log_gamma / 5 + 2,
        jnp.log(around) / 5 + 1.5,
        2 * gamma / around,
        log_ratio,
        jnp.tanh(10 * log_ratio),
        log_ratio - totals.highest,
        log_alone / 2,
        (log_gamma + log_s) / 4 + 1,
        2 * leverage,
        jnp.minimum(sum(each[1] for each in near), 4),
        (log_s + jnp.log(noise)) / 3 + 1,
        *_peakedness([each[2] for each in clamped]),
        *_peakedness([each[3] for each in clamped])[:2],
        jnp.log(noise * totals.mics) / 4 + 1,
        jnp.log(totals.next_noise / noise),
        3 * totals.leverage / totals.mics,
        2 * progress - 1,
    ]
    maps = jnp.stack([jnp.broadcast_to(feature, gamma.shape) for feature in changing])
    return jnp.clip(maps, -6, 6)
