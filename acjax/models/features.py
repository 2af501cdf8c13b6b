"""What the general network sees: statistics of each cell, whatever the array and the frequency.

The network's belief is a variance γ for each cell and a noise variance σ², which predict the CSM
Σ = Σ γ a aᴴ + σ² I. The statistics s = aᴴΣ⁻¹a and q = aᴴΣ⁻¹CΣ⁻¹a of sparse Bayesian learning
compare that with the measured C: q > s where a cell should hold more. Steering vectors have unit
norm and C has unit trace, so nothing depends on the scale of the pressures.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from acjax.physics.precision import matmul
from acjax.physics.propagation import Paths, transfer_parts

# Of the trace. Below it, rounding in float32 would make Σ indefinite.
NOISE_FLOOR = 2e-6


class Problem(NamedTuple):
    """One CSM and one grid, normalised.

    Attributes:
        csm: The CSM over its trace.
        steering: Real parts, then imaginary parts, of each cell's unit steering vector.
        unit: The power in Pa² that γ = 1 stands for in each cell.
        fixed: The features that do not change from step to step.
    """

    csm: Complex[Array, "mic mic"]
    steering: Float[Array, "point twice_mic"]
    unit: Float[Array, "nx ny"]
    fixed: Float[Array, "nx ny feature"]


class Statistics(NamedTuple):
    """s and q for each cell, and the noise variance that explains what the cells leave."""

    s: Float[Array, "nx ny"]
    q: Float[Array, "nx ny"]
    noise: Float[Array, ""]


def _apply(matrix: Complex[Array, "mic mic"], vectors: Array) -> Array:
    """The matrix times each row of split vectors, as one real product."""
    re, im = matrix.real.T, matrix.imag.T
    return matmul(vectors, jnp.block([[re, im], [-im, re]]))


def _quadratic(matrix: Complex[Array, "mic mic"], vectors: Array) -> Array:
    return jnp.sum(_apply(matrix, vectors) * vectors, axis=-1)


def _phase_steps(extra_path: Float[Array, "nx ny mic"], wavenumber: Array | float) -> list[Array]:
    """Along each axis, the RMS phase change over the array from a cell to the next, in radians."""
    return [wavenumber * jnp.std(step, axis=-1) for step in jnp.gradient(extra_path, axis=(0, 1))]


def prepare(
    csm: Complex[Array, "mic mic"],
    route: Paths,
    shape: tuple[int, int],
    inverse_wavelength: Array | float,
    snapshots: Array | float,
) -> Problem:
    """Normalise a CSM and the paths to a grid; `snapshots` is 0 if unknown."""
    count = len(csm)
    trace = jnp.maximum(jnp.trace(csm).real, 1e-30)
    csm = csm / trace + NOISE_FLOOR / 2 * jnp.eye(count)
    energy = jnp.sum(route.gain**2, axis=-1)
    unit_route = route._replace(gain=route.gain * jax.lax.rsqrt(energy)[:, None])
    steering = jnp.concatenate(transfer_parts(unit_route, inverse_wavelength), axis=-1)

    steps = _phase_steps(route.extra_path.reshape(*shape, count), 2 * jnp.pi * inverse_wavelength)
    eigenvalues = jnp.maximum(jnp.linalg.eigvalsh(csm), NOISE_FLOOR / 2)
    low, median = jnp.log(eigenvalues[count // 8]), jnp.log(eigenvalues[count // 2])
    beam = jnp.maximum(_quadratic(csm, steering), 1e-9).reshape(shape)
    fixed = [
        jnp.log(beam / beam.max()) / 2,
        jnp.log(beam.max()) / 2,
        *(jnp.log(jnp.clip(step, 0.02, 1.2) / 0.25) for step in steps),
        jnp.log(jnp.clip(count, 12, 96) / 36),
        (median + jnp.log(count)) / 4 + 1,
        jnp.minimum(median - low, 3),
        jnp.log(eigenvalues[-2] / eigenvalues[-1]) / 4 + 1,
        jnp.where(snapshots > 0, jnp.log(jnp.clip(snapshots, 1, 5000)) / 4 - 1, 0),
        jnp.where(snapshots > 0, 1.0, 0.0),
        jnp.ones(shape).at[1:-1, 1:-1].set(0),
    ]
    fixed_maps = jnp.stack([jnp.broadcast_to(feature, shape) for feature in fixed], axis=-1)
    return Problem(csm, steering, trace / energy.reshape(shape), fixed_maps)


def first_belief(problem: Problem) -> tuple[Float[Array, "nx ny"], Float[Array, ""]]:
    """log γ from the squared conventional map, and a generous noise variance."""
    log_beam_squared = 4 * problem.fixed[..., 0]
    return jax.nn.log_softmax(log_beam_squared, axis=None), jnp.asarray(0.1 / len(problem.csm))


def statistics(problem: Problem, gamma: Float[Array, "nx ny"], noise: Array) -> Statistics:
    """Compare a belief with the CSM."""
    count = len(problem.csm)
    scaled = problem.steering * jnp.sqrt(gamma).reshape(-1, 1)
    (rr, ri), (ir, ii) = matmul(scaled.T, scaled).reshape(2, count, 2, count).swapaxes(1, 2)
    noise = jnp.maximum(noise, NOISE_FLOOR * jnp.maximum(gamma.sum(), 1))
    model = jax.lax.complex(rr + ii + noise * jnp.eye(count), ir - ri)
    whiten = jax.scipy.linalg.solve_triangular(
        jnp.linalg.cholesky(model), jnp.eye(count, dtype=model.dtype), lower=True
    )
    white_csm = matmul(matmul(whiten, problem.csm), whiten.conj().T)
    white_steering = _apply(whiten, problem.steering)
    s = jnp.sum(white_steering**2, axis=-1)
    q = jnp.maximum(_quadratic(white_csm, white_steering), 1e-4 * s)
    # MacKay's fixed point: σ² ← σ² tr(Σ⁻¹CΣ⁻¹) / tr(Σ⁻¹).
    ratio = jnp.vdot(whiten, matmul(white_csm, whiten)).real / jnp.sum(jnp.abs(whiten) ** 2)
    noise = jnp.clip(noise * ratio, NOISE_FLOOR, 1 / count)
    return Statistics(s.reshape(gamma.shape), q.reshape(gamma.shape), noise)


def neighbours(values: Array, reach: int = 1, mode: str = "constant") -> list[Array]:
    """The nine shifts of an array along its first two axes, by 0 and ± `reach` cells."""
    nx, ny = values.shape[:2]
    padded = jnp.pad(values, [(reach, reach)] * 2 + [(0, 0)] * (values.ndim - 2), mode)
    shifts = (0, reach, 2 * reach)
    return [padded[i : i + nx, j : j + ny] for i in shifts for j in shifts]


def _peakedness(values: Float[Array, "nx ny"]) -> list[Array]:
    """Curvature and slope against the local variation, which is tiny on a fine grid."""
    around = [other - values for other in neighbours(values, mode="edge")]
    scale = sum(jnp.abs(step) for step in around) / 8 + 1e-5
    highest = jnp.max(jnp.stack(around[:4] + around[5:]), axis=0)
    return [jnp.asarray(sum(around)) / 8 / scale, jnp.tanh(highest / scale), jnp.log(scale) / 3 + 1]


def features(
    problem: Problem, log_gamma: Array, noise: Array, found: Statistics, progress: Array
) -> Float[Array, "nx ny feature"]:
    """The network's input at one step; `progress` runs from 0 at the first to 1 at the last."""
    gamma, log_s = jnp.exp(log_gamma), jnp.log(found.s)
    log_ratio = jnp.log(found.q) - log_s
    leverage = jnp.minimum(gamma * found.s, 1 - 1e-5)
    # The ratio q / s that the cell would have if its own γ were zero.
    log_alone = log_ratio - jnp.log1p(-leverage)
    around = sum(neighbours(gamma))
    changing = [
        log_gamma / 5 + 2,
        jnp.log(around) / 5 + 1.5,
        2 * gamma / around,
        log_ratio,
        jnp.tanh(10 * log_ratio),
        log_ratio - log_ratio.max(),
        log_alone / 2,
        (log_gamma + log_s) / 4 + 1,
        2 * leverage,
        jnp.minimum(sum(neighbours(leverage)), 4),
        (log_s + jnp.log(noise)) / 3 + 1,
        *_peakedness(log_alone),
        *_peakedness(log_gamma + log_ratio)[:2],
        jnp.log(noise * len(problem.csm)) / 4 + 1,
        jnp.log(found.noise / noise),
        3 * leverage.sum() / len(problem.csm),
        2 * progress - 1,
    ]
    maps = jnp.stack([jnp.broadcast_to(feature, gamma.shape) for feature in changing], axis=-1)
    return jnp.concatenate([problem.fixed, jnp.clip(maps, -6, 6)], axis=-1)
