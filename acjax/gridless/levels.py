"""Levels of fitted monopoles that may be coherent, cross terms included.

The fit imitates a dipole, or a source out of focus, by close monopoles that nearly cancel, each far
louder than anything that a microphone heard. Such monopoles are one source. Its level is that of
their summed field over the microphones, scaled so that a monopole keeps its level at the centroid.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

from acjax.gridless.fitter import Fit, Fitter

# A pair cancels if its sum is 0.5 dB under the mean of the two. So does one source, if the sum of
# all is so far under it. Coherent sources that the array resolves take less than that from each
# other, since they overlap only by side lobes of −10 dB or lower.
CANCELLING = 10**-0.05


class Groups(NamedTuple):
    """The sources that some monopoles make up.

    Attributes:
        members: Which monopoles belong to each.
        shares: Of each member in the sum of its group's own energies.
        cross_power: In Pa²: each group's power on the diagonal, and their cross terms beside it.
    """

    members: Bool[np.ndarray, "group source"]
    shares: Float[np.ndarray, "group source"]
    cross_power: Float[np.ndarray, "group group"]


def mutual_energy(
    steering: Complex[np.ndarray, "bin mic source"],
    covariance: Complex[np.ndarray, "bin source source"],
) -> Float[np.ndarray, "source source"]:
    """Terms whose sum over some sources is their field's mean square, summed over the array."""
    gram = steering.conj().swapaxes(1, 2) @ steering
    return np.sum(covariance * gram.conj(), axis=0).real


def cancelling_groups(energy: Float[np.ndarray, "source source"]) -> Bool[np.ndarray, "group n"]:
    """Join sources, those that cancel most first, until none is cancelled."""
    members = np.eye(len(energy), dtype=bool)
    while len(members) > 1:
        mutual = members @ energy @ members.T
        own = np.maximum(np.diag(mutual), np.finfo(float).tiny)
        left = (own[:, None] + own + 2 * mutual) / (np.add.outer(own, own) / 2)
        np.fill_diagonal(left, np.inf)
        first, second = np.unravel_index(left.argmin(), left.shape)
        if left.min() >= CANCELLING:
            if energy.sum() >= CANCELLING * own.max():
                break
            # No pair cancels, but several sources together cancel the loudest.
            first = own.argmax()
            second = left[first].argmin()
        members[first] |= members[second]
        members = np.delete(members, second, axis=0)
    return members


def monopole_energy(fitter: Fitter, found: Fit) -> Float[np.ndarray, " source"]:
    """The mean square, summed over the microphones, of each monopole at 1 Pa² on the centroid."""
    energy = np.sum(np.abs(found.steering) ** 2, axis=1)
    return np.average(energy, axis=0, weights=fitter.subspace.scale)


def loudest_possible(fitter: Fitter, unit_energy: np.ndarray) -> np.ndarray:
    """The power of a source with this `monopole_energy` that made all the sound in the band."""
    return fitter.subspace.scale.sum() / unit_energy


def group(
    fitter: Fitter, found: Fit, covariance: Complex[np.ndarray, "bin source source"]
) -> Groups:
    """The sources of a fit, given the covariance of its monopoles' signals."""
    energy = mutual_energy(found.steering, covariance)
    own = np.maximum(np.diag(energy), 0)
    energy = energy * np.outer(own > 0, own > 0)
    members = cancelling_groups(energy)
    shares = members * (own + np.finfo(float).tiny)
    shares /= shares.sum(axis=1, keepdims=True)
    unit_energy, mutual = shares @ monopole_energy(fitter, found), members @ energy @ members.T
    power = np.clip(np.diag(mutual) / unit_energy, 0, loudest_possible(fitter, unit_energy))
    scale = np.sqrt(power / np.maximum(np.diag(mutual), np.finfo(float).tiny))
    return Groups(members, shares, mutual * np.outer(scale, scale))


def kept_apart(groups: Groups) -> Groups:
    """Each monopole as a source of its own, with its share of what its group leaves."""
    alone, shares = np.eye(groups.shares.shape[1]), groups.shares
    cross_power = shares.T @ groups.cross_power @ shares
    same_group = groups.members.T @ groups.members
    power = np.diag(groups.cross_power) @ shares
    return Groups(alone > 0, alone, np.where(same_group, np.diag(power), cross_power))
