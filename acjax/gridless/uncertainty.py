"""Levels, and how far positions and levels can be trusted.

The error of the model belongs to the microphones, and is the same in every bin and every average.
So each microphone's pull on the result is summed over the band, and the scatter of those pulls
gives the variance: a sandwich estimate, clustered by microphone.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.gridless.fitter import Fit, Fitter
from acjax.gridless.region import Region

DB = 10 / np.log(10)
# How far a real array is from its stated shape, as a share of its aperture.
_SAG = 5e-4


class Estimate(NamedTuple):
    """What follows from a fit.

    Attributes:
        covariance: Of the source signals in each bin, in Pa² and weighted by its share of the band.
        power: Of each source over the band, in Pa².
        position_std: In m.
        fit_std: Of the power, over the power, from the fit alone.
        level_std_db: The same with finite averaging and the loss to phase errors.
    """

    covariance: Complex[np.ndarray, "bin source source"]
    power: Float[np.ndarray, " source"]
    position_std: Float[np.ndarray, "source 3"]
    fit_std: Float[np.ndarray, " source"]
    level_std_db: Float[np.ndarray, " source"]


def _small_sample(fitter: Fitter, found: Fit) -> float:
    """Residuals are smaller than the errors behind them, by the freedom that the fit used."""
    return np.sqrt(len(fitter.region.mics) / max(fitter.freedom(found.count) - 1, 1))


def _position_errors(fitter: Fitter, found: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each microphone's pull on each coordinate, and each coordinate's standard deviation."""
    region = fitter.region
    # Where the data says nothing, a coordinate is known only as well as the region bounds it.
    extent = np.diff(region.bounds)[:, 0] + np.linalg.norm(found.position, axis=-1, keepdims=True)
    extent[:, 2] = found.depth_std if region.is_plane else np.diff(region.bounds[2]) / 2
    scale = extent.ravel()
    information = found.hessian * np.outer(scale, scale) + np.eye(len(scale))
    norm = np.sqrt(np.diag(information))
    covariance = np.linalg.inv(information / np.outer(norm, norm) + 1e-14 * np.eye(len(norm)))
    covariance *= np.outer(scale / norm, scale / norm)
    pulls = -found.gradient_parts @ covariance * _small_sample(fitter, found)
    variance = np.maximum(np.sum(pulls**2, axis=0), np.diag(covariance))
    return pulls, np.sqrt(variance).reshape(-1, 3)


def estimate(fitter: Fitter, found: Fit) -> Estimate:
    """Powers and standard deviations of fitted sources."""
    data, inverse, count = fitter.subspace, found.pseudoinverse, found.count
    heard, adjoint = inverse @ data.csm, inverse.conj().swapaxes(1, 2)
    within = np.einsum("bkm,bmk->b", heard, found.steering).real
    noise = np.maximum(1 - within, 0) / max(len(fitter.region.mics) - count, 1)
    with_noise = data.scale[:, None, None] * heard @ adjoint
    covariance = with_noise - (data.scale * noise)[:, None, None] * inverse @ adjoint
    power = np.maximum(np.einsum("bkk->k", covariance).real, 0)
    floor = np.maximum(power, 1e-12 * data.scale.sum())

    pulls, position_std = _position_errors(fitter, found)
    excess = (data.scale[:, None] * data.excess)[:, None, : fitter.columns]
    carried = found.residual @ (found.amplitude.conj() * excess).swapaxes(1, 2)
    direct = 2 * np.sum(inverse.swapaxes(1, 2) * carried, axis=0).real
    moved = inverse @ found.slopes.reshape(*found.steering.shape[:2], 3 * count)
    slope = -2 * np.sum(moved * np.repeat(covariance.conj(), 3, axis=2), axis=0).real
    level_pulls = direct * _small_sample(fitter, found) + pulls @ slope.T
    fit_std = np.linalg.norm(level_pulls / floor, axis=0)

    # Under a Hann window neighbouring bins share signal, so many bins count for about half.
    averages = data.snapshots / (2 - 1 / len(data.scale))
    averaging = np.sum((np.einsum("bkk->bk", with_noise).real / floor) ** 2, axis=0) / averages
    # A single snapshot's level is that of the snapshot, whatever the source does at other times.
    averaging *= data.snapshots > 1
    # Phase errors take from the level about the share that they leave unexplained.
    lost = np.median(found.misfit[:, 0])
    level_std_db = DB * np.sqrt(fit_std**2 + averaging + lost**2)
    return Estimate(covariance, power, position_std, fit_std, level_std_db)


def outliers(fitter: Fitter, found: Fit) -> Bool[np.ndarray, " mic"]:
    """Microphones that contradict the sources which the others agree on: dead, say, or inverted."""
    excess = fitter.subspace.excess[:, None, : fitter.columns]
    left, modelled = (
        np.sum(excess * np.abs(part) ** 2, axis=(0, 2))
        for part in (found.residual, found.steering @ found.amplitude)
    )
    return (left > 25 * np.median(left)) & (left > 0.2 * np.median(modelled)) & (found.count > 0)


def bow_std(
    region: Region, position: Float[np.ndarray, "source 3"]
) -> Float[np.ndarray, "source 3"]:
    """The error along the line of sight from an array that is not quite its stated shape.

    Range shows only in the curvature of the wavefront, and no fit can tell that from a bowed array:
    a sag s over the aperture D changes 1 / r by 8 s / D².
    """
    reach = np.linalg.norm(position, axis=1, keepdims=True)
    return np.abs(position) * reach * 8 * _SAG / (2 * region.array_radius)


def explained_share(
    fitter: Fitter, found: Fit, covariance: np.ndarray, keep: Bool[np.ndarray, " source"]
) -> float:
    """The share of the signal above the noise that the sources in `keep` account for."""
    data, steering = fitter.subspace, found.steering[:, :, keep]
    energy = np.vdot(steering, steering @ covariance[:, keep][:, :, keep]).real
    return float(np.clip(energy / max(data.scale @ data.signal, 1e-300), 0, 1))
