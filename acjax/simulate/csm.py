"""Cross-spectral matrices of a scene: exact, or averaged over a finite number of snapshots.

`transfer` comes from `acjax.physics.propagation.transfer` or from `mismatched_transfer`. Additive
noise is independent between microphones, with `noise_power` in Pa² for all or for each.
Multiplicative noise turns each pressure p into p (1 + ε), with ε circular, independent between
microphones and snapshots, and of variance `multiplicative`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray, ScalarLike

from acjax.runtime.precision import matmul
from acjax.simulate.scenes import Scene


class Measurement(NamedTuple):
    """A finite average.

    Attributes:
        csm: The averaged matrix in Pa².
        power: The power that each source had in those snapshots, in Pa².
    """

    csm: Complex[Array, "mic mic"]
    power: Float[Array, " source"]


def _mixing(scene: Scene) -> Complex[Array, "source signal"]:
    """Amplitude with which each source emits each of the independent unit signals."""
    shared = jnp.sqrt(scene.power * scene.coherence) * jnp.exp(1j * scene.phase)
    own = jnp.diag(jnp.sqrt(scene.power * (1 - scene.coherence)))
    return jnp.concatenate([shared[:, None], own], axis=1)


def _noise(
    signal: Complex[Array, "mic signal"], additive: ArrayLike, relative: ScalarLike
) -> Array:
    return jnp.sum(jnp.abs(signal) ** 2, axis=1) * relative + additive


def exact_csm(
    scene: Scene,
    transfer: Complex[Array, "source mic"],
    *,
    noise_power: ArrayLike = 0.0,
    multiplicative: ScalarLike = 0.0,
) -> Complex[Array, "mic mic"]:
    """E[p pᴴ], the limit of infinitely many snapshots."""
    signal = matmul(transfer.T, _mixing(scene))
    # Two real products take half as long on a CPU as the complex one.
    parts, turned = jnp.hstack([signal.real, signal.imag]), jnp.hstack([signal.imag, -signal.real])
    noise = jnp.eye(len(signal), dtype=parts.dtype) * _noise(signal, noise_power, multiplicative)
    return matmul(parts, parts.T) + noise + 1j * matmul(turned, parts.T)


def _bartlett(key: PRNGKeyArray, size: int, snapshots: ScalarLike) -> Complex[Array, "size size"]:
    """T such that T Tᴴ is distributed as the average of z zᴴ over unit complex normal vectors z.

    With fewer snapshots than `size`, the columns past their number are zero.
    """
    diagonal_key, lower_key = jax.random.split(key)
    freedom = snapshots - jnp.arange(size)
    diagonal = jnp.sqrt(jax.random.gamma(diagonal_key, jnp.maximum(freedom, 1.0)))
    lower = jnp.tril(jax.random.normal(lower_key, (size, size), complex), -1)
    return jnp.where(freedom > 0, lower + jnp.diag(diagonal), 0) / jnp.sqrt(snapshots)


def sampled_csm(
    key: PRNGKeyArray,
    scene: Scene,
    transfer: Complex[Array, "source mic"],
    snapshots: ScalarLike,
    *,
    noise_power: ArrayLike = 0.0,
    multiplicative: ScalarLike = 0.0,
) -> Measurement:
    """The average over Gaussian snapshots (a Wishart matrix), at a cost that ignores their number.

    Multiplicative noise enters as Gaussian noise of the same covariance. For one snapshot with
    fixed amplitudes, use `pressure` and `noisy_pressure`.
    """
    mixing = _mixing(scene)
    signals = mixing.shape[1]
    draws = _bartlett(key, signals + transfer.shape[1], snapshots)
    emitted = matmul(mixing, draws[:signals])
    noise = _noise(matmul(transfer.T, mixing), noise_power, multiplicative)
    heard = matmul(transfer.T, emitted) + jnp.sqrt(noise)[:, None] * draws[signals:]
    return Measurement(matmul(heard, heard.conj().T), jnp.sum(jnp.abs(emitted) ** 2, axis=1))


def pressure(scene: Scene, transfer: Complex[Array, "source mic"]) -> Complex[Array, " mic"]:
    """One snapshot, with every source at exactly its power and phase."""
    return matmul(jnp.sqrt(scene.power) * jnp.exp(1j * scene.phase), transfer)


def noisy_pressure(
    key: PRNGKeyArray,
    clean: Complex[Array, " mic"],
    *,
    noise_power: ArrayLike = 0.0,
    multiplicative: ScalarLike = 0.0,
) -> Complex[Array, " mic"]:
    """One snapshot with additive and multiplicative noise."""
    noise = _noise(clean[:, None], noise_power, multiplicative)
    return clean + jnp.sqrt(noise) * jax.random.normal(key, clean.shape, complex)
