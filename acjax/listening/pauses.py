"""Better weights for sources that come and go, such as talkers in a room.

A room adds echoes that no model knows. But where a source pauses, the array hears only what should
be suppressed. So each block of each bin is assigned to a source by a mixture of
complex angular central Gaussians (Ito, Araki and Nakatani 2016), which starts from the model's
outputs. That gives each source's field, echoes included. The weights then minimise the output over
the source's own power, block by block, which is its likelihood (Cho, Lee and Park 2019).
"""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter, uniform_filter1d
from scipy.special import softmax

from acjax.listening.matrices import (
    TINY,
    Columns,
    Matrices,
    Spectra,
    adjoint,
    covariance,
    loaded,
    mean_diagonal,
    power,
    strongest,
)

# The mean logarithm of a level lies this far under that of its mean for steady noise: about 0.1.
# For speech it is over 1.
_UNSTEADY = 0.2
# Where under this share of an output is sound that the model lacks, its weights are the better.
_CLEAN = 0.003
_SPARE_DIMENSIONS, _ROUNDS = 4, 10
# Pauses count as this share of a source's mean power, which stands for its reverberation.
_FLOOR = 0.03
_MOST_VALUES = 2**21


def learned_in_pauses(
    weights: Columns, spectra: Spectra, csm: Matrices, fields: Columns
) -> Columns:
    """Replaces the weights in the bins where new ones make a source's pauses clearly quieter."""
    _, blocks, count = spectra.shape
    outputs = power(spectra @ weights.conj())
    levels = _levels(outputs)
    depth = np.log(levels.mean(axis=1)) - np.log(levels).mean(axis=1)
    basis = np.linalg.qr(fields)[0]
    misfit = (
        mean_diagonal(csm)[:, 0]
        - np.sum(basis.conj() * (csm @ basis), (1, 2))[:, None].real / count
    )
    spoiled = misfit * power(weights).sum(axis=1) / (outputs.mean(axis=1) + 1e-12)
    wanting = uniform_filter1d(depth, 5, axis=0) > _UNSTEADY
    bins = np.flatnonzero(wanting.any(axis=1))
    wanting &= uniform_filter1d(spoiled, 5, axis=0) > _CLEAN
    if not wanting.any() or blocks < 2 * count:
        return weights
    spectra, csm, fields = spectra[bins], csm[bins], fields[bins]
    shares = _shares(spectra, csm, fields, outputs[bins])
    learned, own_powers = np.empty_like(fields), np.empty((2, len(bins), fields.shape[2]))
    for part in np.array_split(np.arange(len(bins)), -(-spectra.size // _MOST_VALUES)):
        for source, share in enumerate(shares[:-1, part]):
            own, first = covariance(spectra[part], share), weights[bins[part], :, source, None]
            better = _likeliest(spectra[part], share, own, first, fields[part, :, source, None])
            learned[part, :, source] = better[..., 0]
            for row, each in zip(own_powers, (first, better), strict=True):
                row[part, source] = (adjoint(each) @ own @ each).real[:, 0, 0]
    before = np.log(levels[bins]).mean(axis=1)
    after = np.log(_levels(power(spectra @ learned.conj()))).mean(axis=1)
    gain = before - after + np.diff(np.log(own_powers.clip(1e-9)), axis=0)[0]
    # Weights fitted to so few blocks gain this much on any signal, by chance.
    chance = 0.05 + count / blocks
    trust = np.clip(uniform_filter1d(gain, 9, axis=0) / chance, 0, 1)
    trust = (trust * wanting[bins])[:, None]
    weights = weights.copy()
    weights[bins] += trust * (learned - weights[bins])
    return weights


def _levels(powers: Float[np.ndarray, "freq block source"]) -> np.ndarray:
    """Smoothed over nine neighbours, and never 20 dB under the mean."""
    levels = np.maximum(uniform_filter(powers, (3, 3, 1)), 0)
    return levels + 0.01 * levels.mean(axis=1, keepdims=True) + 1e-12


def _shares(
    spectra: Spectra, csm: Matrices, fields: Columns, outputs: np.ndarray
) -> Float[np.ndarray, "source_and_rest freq block"]:
    """The probability that each source, or lastly something else, dominates a block of a bin."""
    total = power(spectra).mean(axis=2)
    explained = power(spectra @ np.linalg.qr(fields)[0].conj()).sum(axis=2) / spectra.shape[2]
    heard = np.moveaxis(outputs * power(fields).mean(axis=1, keepdims=True), 2, 0)
    shares = softmax(2 * np.log(np.r_[heard, [0.3 * (total - explained)]].clip(1e-12)), axis=0)
    # A source sounds in all bins at once, which settles those where the array tells little.
    shares = softmax(np.log(shares * shares.mean(axis=1, keepdims=True) ** 2 + TINY), axis=0)
    reduced = spectra @ strongest(csm, fields.shape[2] + _SPARE_DIMENSIONS)[1].conj()
    reduced /= np.sqrt(power(reduced).sum(axis=2, keepdims=True) + TINY)
    distances, logs = np.ones_like(shares), np.empty_like(shares)
    for _ in range(_ROUNDS):
        for share, distance, log in zip(shares, distances, logs, strict=True):
            shape = loaded(covariance(reduced, share / distance), 1e-4)
            shape /= np.einsum("fii->f", shape).real[:, None, None]
            solved = reduced @ np.linalg.inv(shape).conj()
            distance[:] = np.einsum("fbi,fbi->fb", solved.view("f"), reduced.view("f")).clip(1e-3)
            log[:] = np.log(share.mean(axis=0) + 1e-6) - reduced.shape[2] * np.log(distance)
            log -= np.linalg.slogdet(shape)[1][:, None]
        shares = softmax(logs, axis=0)
    return shares


def _likeliest(
    spectra: Spectra, share: np.ndarray, own: Matrices, weights: Columns, field: Columns
) -> Columns:
    """Weights that give the source, whose CSM is `own`, as delay-and-sum would give it alone."""
    weights = plain = field / (power(field).sum(axis=1, keepdims=True) + TINY)
    for step in range(3):
        level = power(spectra @ weights.conj())[..., 0] * share
        level = np.maximum(uniform_filter1d(level, 3, axis=0), 0)
        level /= level.mean(axis=1, keepdims=True) + TINY
        unwanted = covariance(spectra, 1 / (level + _FLOOR) if step else 1 - share)
        weights = np.linalg.solve(loaded(unwanted, 1e-4), own @ weights)
        weights /= np.sqrt(power(weights).sum(axis=1, keepdims=True)) + TINY
        image = adjoint(own @ weights)
        weights = weights * (image @ plain) / ((image @ weights).real + 1e-12)
    return weights
