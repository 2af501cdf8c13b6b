"""What a fit says of each bin: the sound of each source, its error, and what is left over.

A source's sound is its expected share of what the microphones heard, given the fit. That follows
the data where the model is a little off, and it has the cross terms of coherent sources.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.inference.bins import coherent_share
from acjax.inference.field import Field, waves
from acjax.inference.fit import DIFFUSE, SOURCES, Fit, diagonal, purity, trace
from acjax.inference.information import information
from acjax.inference.scan import likely_powers
from acjax.inference.source import PIECES


class BinLevels(NamedTuple):
    """Mean squares over the microphones, as shares of each bin's own.

    Attributes:
        energy: Terms whose sum over some sources is that of their summed field.
        shortfall: Zero or less: what a source's power would be where it was held at zero. Without
            it, noise would add up over the bins.
        monopole: That of a monopole at the source's place with 1 Pa² at the centroid.
        leak: The noise and the other sound that are taken for the source, in one average.
        waves: The number of independent waves that the source sends.
        coupling: The variance, for one average, that comes of the likeness of the sources.
        scatter: As `Fit.scatter`, among the source's waves.
        profile: The share of each piece of a line, from its first end on.
        diffuse: The part of the diffuse field that is coherent between microphones.
        misfit: The coherent sound that the model does not explain.
    """

    energy: Float[np.ndarray, "bin source source"]
    shortfall: Float[np.ndarray, "bin source"]
    monopole: Float[np.ndarray, "bin source"]
    leak: Float[np.ndarray, "bin source"]
    waves: Float[np.ndarray, "bin source"]
    coupling: Float[np.ndarray, "bin source"]
    scatter: Float[np.ndarray, "bin source"]
    profile: Float[np.ndarray, "bin source piece"]
    diffuse: Float[np.ndarray, " bin"]
    misfit: Float[np.ndarray, " bin"]


def _profile(fit: Fit, field: Field) -> Float[np.ndarray, "bin piece"]:
    """A line is fitted as even; each element then gets what one more step would give it."""
    if not field.source.is_line:
        return np.full((len(fit.power), PIECES), 1 / PIECES)
    ratio = likely_powers(fit, field.columns[:, : len(field.weights)])[1]
    density = ratio * np.mean(field.gains**2, axis=1) / field.weights
    along = (np.arange(PIECES) + 0.5) / PIECES
    profile = np.array([np.interp(along, field.shares[:, 1], each) for each in density])
    return profile / profile.sum(axis=1, keepdims=True)


def bin_levels(fit: Fit) -> BinLevels:
    """The `BinLevels` of a finished fit."""
    power, mics, inverse = fit.power[:, SOURCES], fit.mic_count, fit.inverse
    rest = fit.bins.csm - fit.csm
    unit, leak, count = np.ones((3, *power.shape))
    filters, passed = np.empty((2, len(power), len(fit.fields), mics**2), np.complex64)
    for index, field in enumerate(fit.fields):
        own = field.after(inverse)  # Times the power, this is the source's Wiener filter.
        filters[:, index] = own.reshape(len(power), -1)
        passed[:, index] = field.after(rest, inverse).reshape(len(power), -1)
        # What passes that filter, of the source and of all else.
        others = fit.csm - field.matrix * np.float32(power[:, index, None, None])
        itself = field.after(own.conj().mT) @ own
        mixed = field.after(inverse, others, inverse)
        leak[:, index] = (
            field.energy
            * abs(trace(field.matrix, mixed))
            / np.maximum(diagonal(itself).real.sum(axis=1), 1e-30)
        )
        unit[:, index], count[:, index] = field.energy, 1 / purity(itself)
    energy = (filters.conj() @ passed.mT).real * power[:, :, None] * power[:, None] / mics
    diagonal(energy)[:] += power * unit

    gradient, fisher = information(fit, geometry=False)
    own_information = diagonal(fisher) + 1e-30
    free = fit.power > 0
    likeness = fisher / np.sqrt(own_information[:, :, None] * own_information[:, None])
    likeness = np.where(free[:, :, None] & free[:, None], likeness, 0)
    diagonal(likeness)[:] = 1 + 1e-3
    coupling = np.maximum(diagonal(np.linalg.inv(likeness)) - 1, 0) / own_information
    heard = waves(fit.region.array, fit.centres, fit.bins.inverse_wavelength)[0]
    profiles = [_profile(fit, field) for field in fit.fields]
    return BinLevels(
        energy=energy,
        shortfall=unit * np.minimum(-gradient / own_information * ~free, 0)[:, SOURCES],
        monopole=np.mean(abs(heard) ** 2, axis=-1, dtype=float) + 1e-30,
        leak=leak,
        waves=count,
        coupling=unit**2 * coupling[:, SOURCES],
        scatter=fit.own_scatter,
        profile=np.reshape(profiles, (-1, len(power), PIECES)).swapaxes(0, 1),
        diffuse=fit.power[:, DIFFUSE] * coherent_share(fit.diffuse),
        misfit=fit.unexplained,
    )
