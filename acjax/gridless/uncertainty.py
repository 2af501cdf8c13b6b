"""Levels, and how far positions and levels can be trusted.

The error of the model belongs to the microphones, and is the same in every bin and every average.
So each microphone's pull on the result is summed over the band, and the scatter of those pulls
gives the variance: a sandwich estimate, clustered by microphone.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.gridless.fitter import Fit, Fitter
from acjax.gridless.region import SearchRegion

DB = 10 / math.log(10)  # a small relative change of a power, in dB
# How far a real array is from its stated shape, as a share of its aperture.
_SAG = 5e-4


class Estimate(NamedTuple):
    """What follows from a fit.

    Attributes:
        covariance: Of the source signals in each bin, in Pa² and weighted by its share of the band.
        power: Of each source over the band, in Pa².
        position_covariance: In m² along each source's frame: as the microphones' pulls scatter,
            and as the likelihood has it. Along any axis, the larger counts.
        fit_std: Of the power, over the power, from the fit alone.
        level_std_db: The same with finite averaging and the loss to phase errors.
    """

    covariance: Complex[np.ndarray, "bin source source"]
    power: Float[np.ndarray, " source"]
    position_covariance: Float[np.ndarray, "2 source 3 3"]
    fit_std: Float[np.ndarray, " source"]
    level_std_db: Float[np.ndarray, " source"]

    def std_along(self, axes: Float[np.ndarray, "*source axis 3"]) -> Float[np.ndarray, "source n"]:
        """Standard deviations in m along unit vectors that are given in each source's frame."""
        return np.sqrt(abs(np.vecdot(axes @ self.position_covariance, axes)).max(axis=0))

    @property
    def position_std(self) -> Float[np.ndarray, "source 3"]:
        """In m, along each source's frame."""
        return self.std_along(np.eye(3))


def own_blocks(covariance: Float[np.ndarray, "n n"]) -> Float[np.ndarray, "source 3 3"]:
    """Each source's part of the covariance of all parameters."""
    count = len(covariance) // 3
    return np.einsum("kikj->kij", covariance.reshape(count, 3, count, 3))


def _small_sample(fitter: Fitter, found: Fit) -> float:
    """Residuals are smaller than the errors behind them, by the freedom that the fit used."""
    return np.sqrt(len(fitter.region.mics) / max(fitter.freedom(found.count) - 1, 1))


def _position_errors(fitter: Fitter, found: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each microphone's pull on each parameter, and `Estimate.position_covariance`."""
    space = fitter.region.space
    # Where the data says nothing, a parameter is known only as well as the space bounds it.
    reach = np.linalg.norm(found.position, axis=-1, keepdims=True)
    depth = np.ptp(space.depth_limits(found.position), axis=1) / 2
    extent = np.column_stack([space.spans + reach, depth if space.has_depth else found.depth_std])
    scale = extent.ravel()
    information = found.hessian * np.outer(scale, scale) + np.eye(len(scale))
    norm = np.sqrt(np.diag(information))
    covariance = np.linalg.inv(information / np.outer(norm, norm) + 1e-14 * np.eye(len(norm)))
    covariance *= np.outer(scale / norm, scale / norm)
    influence = -found.gradient_parts @ covariance * _small_sample(fitter, found)
    return influence, np.stack([own_blocks(influence.T @ influence), own_blocks(covariance)])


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

    influence, position_covariance = _position_errors(fitter, found)
    signal_eigenvalues = (data.scale[:, None] * data.signal_eigenvalues)[:, None, : fitter.columns]
    carried = found.residual @ (found.amplitude.conj() * signal_eigenvalues).swapaxes(1, 2)
    direct = 2 * np.sum(inverse.swapaxes(1, 2) * carried, axis=0).real
    moved = inverse @ found.slopes.reshape(*found.steering.shape[:2], 3 * count)
    slope = -2 * np.sum(moved * np.repeat(covariance.conj(), 3, axis=2), axis=0).real
    level_influence = direct * _small_sample(fitter, found) + influence @ slope.T
    fit_std = np.linalg.norm(level_influence / floor, axis=0)

    # Under a Hann window neighbouring bins share signal, so many bins count for about half.
    averages = data.snapshots / (2 - 1 / len(data.scale))
    averaging = np.sum((np.einsum("bkk->bk", with_noise).real / floor) ** 2, axis=0) / averages
    # A single snapshot's level is that of the snapshot, whatever the source does at other times.
    if data.snapshots <= 1:
        averaging = 0.0
    # Phase errors take from the level about the share that they leave unexplained.
    lost = np.median(found.misfit[:, 0])
    level_std_db = DB * np.sqrt(fit_std**2 + averaging + lost**2)
    return Estimate(covariance, power, position_covariance, fit_std, level_std_db)


def outliers(fitter: Fitter, found: Fit) -> Bool[np.ndarray, " mic"]:
    """Microphones that contradict the sources which the others agree on: dead, say, or inverted."""
    signal_eigenvalues = fitter.subspace.signal_eigenvalues[:, None, : fitter.columns]
    left, modelled = (
        np.sum(signal_eigenvalues * np.abs(part) ** 2, axis=(0, 2))
        for part in (found.residual, found.steering @ found.amplitude)
    )
    return (left > 25 * np.median(left)) & (left > 0.2 * np.median(modelled)) & (found.count > 0)


def sag_std(
    region: SearchRegion, position: Float[np.ndarray, "source 3"]
) -> Float[np.ndarray, "source 3"]:
    """The error along the line of sight from an array that is not quite its stated shape.

    Range shows only in the curvature of the wavefront, and no fit can tell that from a bowed array:
    a sag s over the aperture D changes 1 / r by 8 s / D².
    """
    reach = np.linalg.norm(position, axis=1, keepdims=True)
    return np.abs(position) * reach * 8 * _SAG / (2 * region.array.radius)


def explained_share(
    fitter: Fitter, found: Fit, covariance: np.ndarray, keep: Bool[np.ndarray, " source"]
) -> float:
    """`Subspace.explained` by the sources in `keep`."""
    steering = found.steering[:, :, keep]
    return fitter.subspace.explained(
        np.vdot(steering, steering @ covariance[:, keep][:, :, keep]).real
    )
