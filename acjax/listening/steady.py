"""Weights that pass one source unchanged, and as little as they can of everything else.

Weights that minimise the measured output (Capon 1969) cancel the source itself, with its own echoes
and with whatever the geometry gets wrong of it. So these minimise the output of a fitted model,
which the source's signal cannot bend, and then learn from the data only what is safe to learn.

The output of weights w is wᴴ p. Each matrix has a mean diagonal of one.
"""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.special import expit

from acjax.listening.matrices import TINY, Columns, Matrices, adjoint, blocked, power, strongest

# What a good array gets wrong of a source's field: 0.2 dB and 1.5°, and 1 mm of path.
_GAIN_ERROR, _PATH_ERROR = 0.035, 1e-3
_FIELDS = 6


def steady_weights(
    csm: Matrices,
    fields: Columns,
    mics: Float[np.ndarray, "mic 3"],
    wavenumbers: Float[np.ndarray, " freq"],
    blocks: int,
) -> Columns:
    """A column of weights for each column of `fields`, from the average of so many blocks."""
    spans = np.float32(wavenumbers[:, None, None]) * np.float32(cdist(mics, mics)) + 1e-12
    diffuse = np.sin(spans) / spans
    powers = _fitted_powers(csm, fields, diffuse)
    # The errors of the array turn a share of all sound into noise, which keeps the weights small.
    error = (_GAIN_ERROR**2 + (wavenumbers * _PATH_ERROR) ** 2).astype("f")[:, None, None]
    noise = (powers[:, -1, None, None] + error) * np.eye(len(mics), dtype=np.float32)
    weights = _modelled(fields, powers[:, :-2], powers[:, -2, None, None] * diffuse + noise)
    weights = _against_the_rest(weights, csm, fields)
    return _deeper_nulls(weights, csm, error, blocks)


def _fitted_powers(csm: Matrices, fields: Columns, diffuse: np.ndarray) -> np.ndarray:
    """Of the sources, the diffuse field and the noise, by non-negative least squares."""
    count, sources = fields.shape[1:]
    overlaps, gram = np.empty((len(csm), sources + 2)), np.empty((len(csm), *2 * [sources + 2]))
    overlaps[:, :-2] = np.sum(fields.conj() * (csm @ fields), axis=1).real
    overlaps[:, -2] = np.einsum("fij,fij->f", csm.real, diffuse)
    overlaps[:, -1] = np.einsum("fii->f", csm.real)
    gram[:, :-2, :-2] = power(adjoint(fields) @ fields)
    spread = sum(np.sum(part * (diffuse @ part), axis=1) for part in (fields.real, fields.imag))
    gram[:, -2, :-2] = gram[:, :-2, -2] = spread
    gram[:, -1, :-2] = gram[:, :-2, -1] = power(fields).sum(axis=1)
    gram[:, -2:, -2:] = count
    gram[:, -2, -2] = np.einsum("fij,fij->f", diffuse, diffuse)
    # Where the array is small against the wavelength, the parts look alike and share the power.
    roots = np.linalg.cholesky(gram + (1e-4 * gram + 1e-9) * np.eye(sources + 2))
    targets = np.linalg.solve(roots, overlaps[..., None])[..., 0]
    fits = [nnls(root.T, y, maxiter=1000)[0] for root, y in zip(roots, targets, strict=True)]
    return np.array(fits, np.float32)


def _modelled(fields: Columns, powers: np.ndarray, rest: np.ndarray) -> Columns:
    """R⁻¹ a / (aᴴ R⁻¹ a) for R = Σ power · a aᴴ + rest, by Woodbury's identity."""
    real, imag = np.split(np.linalg.solve(rest, np.dstack([fields.real, fields.imag])), 2, axis=2)
    whitened = (real + 1j * imag).astype(complex)
    gram = adjoint(fields) @ whitened
    inverse = np.linalg.inv(gram + np.eye(gram.shape[1]) / (powers[:, None] + 1e-6))
    gains = np.einsum("fij,fji->fi", gram, inverse).real
    return (whitened @ inverse / (gains[:, None] + TINY)).astype(np.complex64)


def _against_the_rest(weights: Columns, csm: Matrices, fields: Columns) -> Columns:
    """Cancels sound that the model lacks, if it is louder at the microphones than the source.

    This is a side-lobe canceller (Griffiths and Jim 1982) on the strongest fields that are left
    when the model's are blocked. An echo of the source, or its misfit, is fainter than the source,
    and so stays under the threshold.
    """
    unknown = blocked(csm, np.linalg.qr(fields)[0])
    values, vectors = strongest(unknown, _FIELDS)
    values = np.maximum(values, 1e-9)[..., None]
    # Noise alone spreads over all directions, and only one well above the others is a field.
    rest = np.einsum("fii->f", unknown).real[:, None, None] - values[:, 1:].sum(1, keepdims=True)
    noise = np.maximum(rest, 0) / max(csm.shape[1] - fields.shape[2] - _FIELDS + 1, 1)
    image = csm @ weights
    cross = adjoint(vectors) @ image
    output = left = np.sum(weights.conj() * image, axis=1, keepdims=True).real
    for _ in range(3):  # The source's power is what is left of the output.
        threshold = power(fields).sum(axis=1, keepdims=True) * left + 4 * noise + 1e-4
        gains = expit(8 * np.log(values / threshold)) / values
        removed = np.sum(power(cross) * gains * (2 - gains * values), axis=1, keepdims=True)
        left = np.maximum(output - removed, 0)
    return weights - vectors @ (gains * cross)


def _deeper_nulls(weights: Columns, csm: Matrices, error: np.ndarray, blocks: int) -> Columns:
    """Takes out what the array's errors let through of each source into the others' outputs.

    Two outputs correlate through each one's leak into the other, and by chance. The gain is the
    mean of the leak given that correlation, unless it is so large that the sources are coherent.
    """
    outputs = uniform_filter1d(adjoint(weights) @ (csm @ weights), 3, axis=0)
    own = np.einsum("fii->fi", outputs).real[:, None].clip(1e-9)
    other, leak = own.swapaxes(1, 2), error * power(weights).sum(axis=1, keepdims=True)
    expected = leak * other**2 + leak.swapaxes(1, 2) * own**2 + own * other / (2 * blocks)
    gains = leak * other / expected / (1 + (power(outputs) / (9 * expected)) ** 2)
    return weights - weights @ (gains * outputs * (1 - np.eye(outputs.shape[1], dtype="f")))
