"""The maximum-likelihood fit of source positions, jitted over all bins of a band.

Each signal eigenvector u is modelled as A s + e: the sources' steering vectors A with free complex
amplitudes s, which covers any coherence, and a white error e of unknown variance, which covers
noise, finite averaging and faults of the array alike. With s and the variance at their best
values, the negative log-likelihood is n Σ log |e|², n being the degrees of freedom left. So each
eigenvector is weighted by how well it can be explained, as in weighted subspace fitting, but
without being told the noise, the number of averages or the size of the model's error.

The amplitudes are eliminated by variable projection (Golub and Pereyra, SIAM J. Numer. Anal. 10,
1973); for subspace fitting see Viberg and Ottersten, IEEE Trans. Signal Process. 39, 1991.

A source's parameters are its coordinates in a frame of the search space: two along the space, and
its depth. All functions are pure, and take fixed numbers of slots with masks.
They need float64: the steering vectors of close sources are nearly dependent.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float, ScalarLike

from acjax.gridless.descent import Evaluation, descend
from acjax.physics.propagation import Propagation
from acjax.physics.rays import Paths
from acjax.runtime.precision import matmul


class FittedBand(NamedTuple):
    """What is fitted. Only the first `bins` bins count; unused columns are zero."""

    array: Propagation
    mic_weights: Float[Array, " mic"]
    bins: ScalarLike
    inverse_wavelength: Float[Array, " bin"]
    first_vectors: Complex[Array, "first_bin mic column"]
    later_vectors: Complex[Array, "later_bin mic column"]
    vector_error: Float[Array, "bin column"]

    def vectors(self, index: ScalarLike) -> Complex[Array, "mic column"]:
        """The eigenvectors of one bin."""
        later = jnp.asarray(index) - len(self.first_vectors)
        return jnp.where(later < 0, self.first_vectors[index], self.later_vectors[later])


class Prior(NamedTuple):
    """What is assumed.

    Attributes:
        active: Which slots hold a source.
        frame: The axes of each source's parameters, as rows.
        depth: The lowest and highest depth at which each source costs nothing.
        depth_std: The scale in m of a quadratic penalty beyond them.
        error_floor: The least relative error, in power, that the model is taken to have.
    """

    active: Bool[Array, " source"]
    frame: Float[Array, "source 3 3"]
    depth: Float[Array, "source 2"]
    depth_std: Float[Array, " source"]
    error_floor: ScalarLike


class Projection(NamedTuple):
    """One bin's eigenvectors, projected on the sources."""

    steering: Complex[Array, "mic source"]
    slopes: Complex[Array, "mic source 3"]  # of the steering vectors, with the parameters
    pseudoinverse: Complex[Array, "source mic"]
    amplitude: Complex[Array, "source column"]
    residual: Complex[Array, "mic column"]
    misfit: Float[Array, " column"]  # |e|² and its floor


def paths_and_slopes(
    parameters: Float[Array, "source 3"], frame: Float[Array, "source 3 3"], array: Propagation
) -> tuple[Paths, Paths]:
    """The paths, and their derivatives with each source's own parameters along a first axis."""
    position = jnp.sum(parameters[..., None] * frame, axis=1)
    along = jax.vmap(lambda axis: jax.jvp(array.paths, (position,), (axis,)), 1, (None, 0))
    return along(frame)


def freedom(band: FittedBand, prior: Prior) -> Array:
    """Complex degrees of freedom that the sources leave in an eigenvector."""
    return jnp.maximum(len(band.mic_weights) - prior.active.sum(), 1)


def steering_and_slopes(
    routes: tuple[Paths, Paths], band: FittedBand, index: ScalarLike, active: Bool[Array, " source"]
) -> tuple[Complex[Array, "mic source"], Complex[Array, "mic source 3"]]:
    """One bin's steering vectors and their derivatives, weighted; zero for an empty slot."""

    def heard(paths: Paths) -> Array:
        transfer = band.array.transfer(paths, band.inverse_wavelength[index])
        return (transfer * (active[:, None] * band.mic_weights)).T

    along = jax.vmap(lambda change: jax.jvp(heard, routes[:1], (change,)), 0, (None, -1))
    return along(routes[1])


def project(
    routes: tuple[Paths, Paths], band: FittedBand, prior: Prior, index: ScalarLike
) -> Projection:
    """Solve for the amplitudes in the bin `index`."""
    steering, slopes = steering_and_slopes(routes, band, index, prior.active)
    vectors, adjoint = band.vectors(index), steering.conj().T
    # The ridge keeps two sources from cancelling each other more exactly than the model is trusted.
    gram = matmul(adjoint, steering) + jnp.diag(
        jnp.where(prior.active, jnp.maximum(prior.error_floor, 1e-12), 1)
    )
    factor = jnp.linalg.cholesky(gram), True
    pseudoinverse = jax.scipy.linalg.cho_solve(factor, adjoint)
    amplitude = matmul(pseudoinverse, vectors)
    residual = vectors - matmul(steering, amplitude)
    misfit = (
        _energy(residual)
        + prior.error_floor * (1 + _energy(amplitude))
        + band.vector_error[index] / 4
    )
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


def depth_penalty(parameters: Float[Array, "source 3"], prior: Prior) -> Evaluation:
    """The prior's part of the cost."""
    depth, (low, high) = parameters[:, 2], prior.depth.T
    beyond = jnp.where(prior.active, depth - jnp.clip(depth, low, high), 0)
    precision = prior.depth_std**-2
    curvature = jnp.where((depth > low) & (depth < high), 0, precision)
    on_depth = jnp.array([0.0, 0.0, 1.0])
    return Evaluation(
        parameters,
        jnp.sum(precision * beyond**2) / 2,
        jnp.outer(precision * beyond, on_depth).ravel(),
        jnp.diag(jnp.outer(curvature, on_depth).ravel()),
    )


def evaluate(parameters: Float[Array, "source 3"], band: FittedBand, prior: Prior) -> Evaluation:
    """The cost of these parameters over all bins."""
    routes, weight = paths_and_slopes(parameters, prior.frame, band.array), freedom(band, prior)

    def add_bin(index: Array, total: Evaluation) -> Evaluation:
        found = project(routes, band, prior, index)
        parts, hessian = derivatives(found)
        return Evaluation(
            parameters,
            total.cost + weight * jnp.log(found.misfit).sum(),
            total.gradient + weight * parts.sum(axis=0),
            total.hessian + weight * hessian,
        )

    return jax.lax.fori_loop(0, band.bins, add_bin, depth_penalty(parameters, prior))


@jax.jit
def optimum(
    parameters: Float[Array, "source 3"],
    band: FittedBand,
    prior: Prior,
    tolerance: ScalarLike,
    iterations: ScalarLike,
) -> Float[Array, "source 3"]:
    """The nearest optimum, to within `tolerance` in log-likelihood or after `iterations` steps."""
    return descend(
        partial(evaluate, band=band, prior=prior), parameters, tolerance, iterations
    ).parameters


@jax.jit
def at_bin(
    parameters: Float[Array, "source 3"], band: FittedBand, prior: Prior, index: ScalarLike
) -> tuple[Projection, Array, Array, tuple[Array, Array]]:
    """One bin's projection and the cost's derivatives; then the positions and extra paths."""
    routes = paths_and_slopes(parameters, prior.frame, band.array)
    found = project(routes, band, prior, index)
    return found, *derivatives(found), (routes[0].points, routes[0].extra_path)
