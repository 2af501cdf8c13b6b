"""Levels, and how far positions and levels can be trusted.

The error of the model belongs to the microphones, and is the same in every bin and every average.
So each microphone's pull on the result is summed over the band, and the scatter of those pulls
gives the variance: a sandwich estimate, clustered by microphone.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import Fit, Fitter

_DB = 10 / np.log(10)


class Estimate(NamedTuple):
    """Fitted sources with their standard deviations; powers are summed over the band."""

    position: Float[np.ndarray, "source 3"]
    power: Float[np.ndarray, " source"]
    position_std: Float[np.ndarray, "source 3"]
    level_std_db: Float[np.ndarray, " source"]
    covariance: np.ndarray  # of the source signals in each bin, in units of the bin's trace


def position_errors(fitter: Fitter, found: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each microphone's pull on each coordinate, and each coordinate's standard deviation."""
    region, z = fitter.region, found.position[:, 2]
    # Where the data says nothing, a coordinate is known only as well as the region bounds it.
    extent = np.diff(region.bounds)[:, 0] + np.linalg.norm(found.position, axis=-1, keepdims=True)
    free = (z > region.bounds[2, 0]) & (z < region.bounds[2, 1]) | (not region.is_plane)
    extent[:, 2] = np.where(free, np.diff(region.bounds[2]) / 2, found.depth_std)
    scale = extent.ravel()
    information = found.hessian * np.outer(scale, scale) + np.eye(len(scale))
    norm = np.sqrt(np.diag(information))
    covariance = np.linalg.pinv(information / np.outer(norm, norm), 1e-14, hermitian=True)
    covariance *= np.outer(scale / norm, scale / norm)
    pulls = -found.gradient_parts @ covariance * _small_sample(fitter, found)
    variance = np.maximum(np.sum(pulls**2, axis=0), np.diag(covariance))
    return pulls, np.sqrt(variance).reshape(-1, 3)


def _small_sample(fitter: Fitter, found: Fit) -> float:
    """Residuals are smaller than the errors behind them, by the freedom that the fit used."""
    count = len(fitter.region.mics)
    return np.sqrt(count / max(count - found.count * (1 + 1 / fitter.subspace.used.sum()) - 1, 1))


def estimate(fitter: Fitter, found: Fit, weights: Float[np.ndarray, " bin"]) -> Estimate:
    """Powers and standard deviations of fitted sources; `weights` is each bin's share of the band."""
    data, count = fitter.subspace, len(fitter.region.mics)
    weights = weights * data.scale
    inverse, steering = found.pseudoinverse, found.steering
    heard = inverse @ data.csm
    within = np.einsum("bkm,bmk->b", heard, steering).real
    noise = np.maximum(1 - within, 0) / max(count - found.count, 1)
    leak = noise[:, None, None] * inverse @ inverse.conj().swapaxes(1, 2)
    covariance = heard @ inverse.conj().swapaxes(1, 2) - leak
    bin_power = np.diagonal(covariance, axis1=1, axis2=2).real
    power = np.maximum(weights @ bin_power, 0)

    pulls, position_std = position_errors(fitter, found)
    excess = data.excess[:, None, : fitter.columns]
    carried = found.residual @ (found.amplitude.conj() * excess).swapaxes(1, 2)
    direct = 2 * np.tensordot(weights, (inverse.swapaxes(1, 2) * carried).real, 1)
    moved = (inverse @ found.slopes.reshape(*steering.shape[:2], -1)).reshape(*covariance.shape, 3)
    slope = -2 * np.tensordot(weights, (moved * covariance.conj()[..., None]).real, 1)
    level_pulls = direct * _small_sample(fitter, found) + pulls @ slope.reshape(found.count, -1).T

    total = bin_power + np.diagonal(leak, axis1=1, axis2=2).real
    # Under a Hann window neighbouring bins share signal, so many bins count for about half.
    shared = 2 - 1 / len(weights)
    # One snapshot has no scatter to speak of: its level is that of the snapshot.
    averaging = shared * weights**2 @ total**2 / data.snapshots if data.snapshots > 1 else 0
    # Phase errors take from the level the share that they leave unexplained.
    lost = power * np.median(found.misfit[:, 0])
    variance = np.sum(level_pulls**2, axis=0) + averaging + lost**2
    level_std_db = _DB * np.sqrt(variance) / np.maximum(power, 1e-300)
    return Estimate(found.position, power, position_std, level_std_db, covariance)


def explained_share(
    fitter: Fitter, found: Fit, covariance: np.ndarray, keep: np.ndarray, weights: np.ndarray
) -> float:
    """The share of the signal above the noise that the sources in `keep` account for."""
    data, steering = fitter.subspace, found.steering[:, :, keep]
    model = steering @ covariance[:, keep][:, :, keep]
    energy = np.einsum("bmk,bmk->b", model, steering.conj()).real
    signal = data.signal
    weights = weights * data.scale
    return float(np.clip(weights @ energy / (weights @ signal), 0, 1))
