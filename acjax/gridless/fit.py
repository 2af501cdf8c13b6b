"""The maximum-likelihood fit of source positions, jitted over all bins of a band.

Each signal eigenvector u is modelled as A s + e: the sources' steering vectors A with free complex
amplitudes s, which covers any coherence, and a white error e of unknown variance, which covers
noise, finite averaging and faults of the array alike. With s and the variance at their best
values, the negative log-likelihood is n Σ log |e|², n being the degrees of freedom left. So each
eigenvector is weighted by how well it can be explained, as in weighted subspace fitting, but
without being told the noise, the number of averages or the size of the model's error.

All functions are pure, take fixed numbers of slots with masks, and can be mapped over scenes.
They need float64: the steering vectors of close sources are nearly dependent.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float, ScalarLike

from acjax.gridless.descent import Evaluation, descend
from acjax.physics.precision import matmul
from acjax.physics.propagation import Flow, Paths, paths, transfer_parts


class Band(NamedTuple):
    """What is fitted. Only the first `bins` bins count; unused columns are zero."""

    mics: Float[Array, "mic 3"]
    mic_weights: Float[Array, " mic"]
    flow: Flow | None
    bins: ScalarLike
    inverse_wavelength: Float[Array, " bin"]
    first_vectors: Complex[Array, "first_bin mic column"]
    later_vectors: Complex[Array, "later_bin mic column"]
    scatter: Float[Array, "bin column"]

    def vectors(self, index: ScalarLike) -> Complex[Array, "mic column"]:
        """The eigenvectors of one bin."""
        later = jnp.asarray(index) - len(self.first_vectors)
        return jnp.where(later < 0, self.first_vectors[index], self.later_vectors[later])


class Prior(NamedTuple):
    """What is assumed.

    Attributes:
        active: Which slots hold a source.
        depth: The lowest and highest z at which each source costs nothing.
        depth_std: The scale in m of a quadratic penalty beyond them.
        trust: The least relative error, in power, that the model is taken to have.
    """

    active: Bool[Array, " source"]
    depth: Float[Array, "source 2"]
    depth_std: Float[Array, " source"]
    trust: ScalarLike


class Projection(NamedTuple):
    """One bin's eigenvectors, projected on the sources."""

    steering: Complex[Array, "mic source"]
    slopes: Complex[Array, "mic source 3"]  # of the steering vectors, with position
    pseudoinverse: Complex[Array, "source mic"]
    amplitude: Complex[Array, "source column"]
    residual: Complex[Array, "mic column"]
    misfit: Float[Array, " column"]  # |e|² and its floor


def weighted_paths(position: Float[Array, "source 3"], band: Band) -> Paths:
    """Paths to the microphones as the band weights them."""
    route = paths(position, band.mics, band.flow)
    return route._replace(gain=route.gain * band.mic_weights)


def paths_and_slopes(position: Float[Array, "source 3"], band: Band) -> tuple[Paths, Paths]:
    """The paths, and their derivatives with each source's own x, y and z along a last axis."""

    def along(axis: Array) -> tuple[Paths, Paths]:
        tangent = jnp.broadcast_to(axis, position.shape)
        return jax.jvp(lambda moved: weighted_paths(moved, band), (position,), (tangent,))

    return jax.vmap(along, out_axes=(None, -1))(jnp.eye(3, dtype=position.dtype))


def freedom(band: Band, prior: Prior) -> Array:
    """Complex degrees of freedom that the sources leave in an eigenvector."""
    return jnp.maximum(len(band.mics) - prior.active.sum(), 1)


def steering_and_slopes(
    routes: tuple[Paths, Paths], inverse_wavelength: ScalarLike, active: Bool[Array, " source"]
) -> tuple[Complex[Array, "mic source"], Complex[Array, "mic source 3"]]:
    """Steering vectors and their derivatives with position; zero for an empty slot."""
    route, change = routes
    steering = jax.lax.complex(*transfer_parts(route, inverse_wavelength)) * active[:, None]
    log_slopes = jax.lax.complex(
        change.gain / route.gain[..., None], -2 * jnp.pi * inverse_wavelength * change.extra_path
    )
    return steering.T, (steering[..., None] * log_slopes).swapaxes(0, 1)


def project(routes: tuple[Paths, Paths], band: Band, prior: Prior, index: ScalarLike) -> Projection:
    """Solve for the amplitudes in the bin `index`."""
    steering, slopes = steering_and_slopes(routes, band.inverse_wavelength[index], prior.active)
    vectors, adjoint = band.vectors(index), steering.conj().T
    # The ridge keeps two sources from cancelling each other more exactly than the model is trusted.
    gram = matmul(adjoint, steering) + jnp.diag(
        jnp.where(prior.active, jnp.maximum(prior.trust, 1e-12), 1)
    )
    factor = jnp.linalg.cholesky(gram), True
    pseudoinverse = jax.scipy.linalg.cho_solve(factor, adjoint)
    amplitude = matmul(pseudoinverse, vectors)
    residual = vectors - matmul(steering, amplitude)
    misfit = _energy(residual) + prior.trust * (1 + _energy(amplitude)) + band.scatter[index] / 4
    return Projection(steering, slopes, pseudoinverse, amplitude, residual, misfit)


def _energy(columns: Array) -> Array:
    return jnp.sum(columns.real**2 + columns.imag**2, axis=0)


def derivatives(found: Projection) -> tuple[Float[Array, "mic coordinate"], Array]:
    """Each microphone's part of the gradient of Σ log misfit, and the Gauss-Newton Hessian."""
    slopes = found.slopes.reshape(len(found.slopes), -1)
    slopes = slopes - matmul(found.steering, matmul(found.pseudoinverse, slopes))
    weighted = found.amplitude.conj() / found.misfit
    pull = jnp.repeat(matmul(found.residual, weighted.T), 3, axis=1)
    coupling = jnp.repeat(jnp.repeat(matmul(weighted, found.amplitude.T), 3, axis=0), 3, axis=1)
    return -2 * (slopes.conj() * pull).real, 2 * (matmul(slopes.conj().T, slopes) * coupling).real


def depth_penalty(position: Float[Array, "source 3"], prior: Prior) -> Evaluation:
    """The prior's part of the cost."""
    z, (low, high) = position[:, 2], prior.depth.T
    beyond = jnp.where(prior.active, z - jnp.clip(z, low, high), 0)
    precision = prior.depth_std**-2
    curvature = jnp.where((z > low) & (z < high), 0, precision)
    on_z = jnp.array([0.0, 0.0, 1.0])
    return Evaluation(
        position,
        jnp.sum(precision * beyond**2) / 2,
        jnp.outer(precision * beyond, on_z).ravel(),
        jnp.diag(jnp.outer(curvature, on_z).ravel()),
    )


def evaluate(position: Float[Array, "source 3"], band: Band, prior: Prior) -> Evaluation:
    """The cost of these positions over all bins."""
    routes, weight = paths_and_slopes(position, band), freedom(band, prior)

    def add_bin(index: Array, total: Evaluation) -> Evaluation:
        found = project(routes, band, prior, index)
        parts, hessian = derivatives(found)
        return Evaluation(
            position,
            total.cost + weight * jnp.log(found.misfit).sum(),
            total.gradient + weight * parts.sum(axis=0),
            total.hessian + weight * hessian,
        )

    return jax.lax.fori_loop(0, band.bins, add_bin, depth_penalty(position, prior))


@jax.jit
def refine(
    position: Float[Array, "source 3"],
    band: Band,
    prior: Prior,
    tolerance: ScalarLike,
    iterations: ScalarLike,
) -> Float[Array, "source 3"]:
    """The nearest optimum, to within `tolerance` in log-likelihood or after `iterations` steps."""
    return descend(
        partial(evaluate, band=band, prior=prior), position, tolerance, iterations
    ).parameters


@jax.jit
def inspect(
    position: Float[Array, "source 3"], band: Band, prior: Prior, index: ScalarLike
) -> tuple[Projection, Paths, Array, Array]:
    """The projection of one bin at these positions, the paths, and the cost's derivatives."""
    routes = paths_and_slopes(position, band)
    found = project(routes, band, prior, index)
    return found, routes[0], *derivatives(found)
