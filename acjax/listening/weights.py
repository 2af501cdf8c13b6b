"""Weights that pass one source unchanged, and as little as they can of everything else.

Weights that minimise the measured output (Capon 1969) cancel the source itself, with its own echoes
and with whatever the geometry gets wrong of it. So these start from a fitted model, which the
source's signal cannot bend, and then learn from the data only what is safe to learn.

Everything here has a leading axis of bins, and the output of weights w is wᴴ p.
"""

import numpy as np
from jaxtyping import Complex, Float
from scipy.ndimage import uniform_filter
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

# What a good array gets wrong of a source's field: 0.2 dB and 1.5°, and 1 mm of path.
_GAIN_ERROR, _PATH_ERROR = 0.035, 1e-3
_BLOCKS_FOR_DIFFUSE = 32
_ROUNDS = 3
SAFE = 1.0
SM = 3
FLOOR = 1e-3

Spectra = Complex[np.ndarray, "freq block mic"]


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def listening_weights(
    spectra: Spectra,
    fields: Complex[np.ndarray, "freq mic source"],
    others: list[list[int]],
    mics: Float[np.ndarray, "mic 3"],
    wavenumbers: Float[np.ndarray, " freq"],
) -> Complex[np.ndarray, "freq mic wanted"]:
    scale = np.sqrt(_power(spectra).mean(axis=(1, 2), keepdims=True, dtype=float))
    spectra = spectra * (1 / np.maximum(scale, 1e-30)).astype(np.float32)
    diffuse = np.sinc(
        np.float32(wavenumbers[:, None, None] / np.pi) * np.float32(cdist(mics, mics))
    )
    powers = _fitted_powers(spectra, fields, diffuse)
    error = _GAIN_ERROR**2 + (wavenumbers * _PATH_ERROR) ** 2
    noise = powers[:, -1] + error
    rest = powers[:, -2, None, None] * diffuse + noise[:, None, None] * np.eye(len(mics))
    whitened = np.linalg.solve(rest, fields.real) + 1j * np.linalg.solve(rest, fields.imag)
    weights = []
    for wanted, unwanted in enumerate(others):
        which = [wanted, *unwanted]
        each = _modelled(fields[..., which], whitened[..., which], powers[:, which])
        weights.append(
            _learned(spectra, each[..., 0], fields[..., which], each[..., 1:], error, noise)
        )
    return np.stack(weights, axis=-1)


def _fitted_powers(spectra, fields, diffuse):
    count = fields.shape[1]
    few = spectra[:, :: max(spectra.shape[1] // _BLOCKS_FOR_DIFFUSE, 1)]
    few = np.concatenate([few.real, few.imag], axis=1)
    total = _power(spectra).sum(axis=2).mean(axis=1)
    share = np.sum(few @ diffuse * few, axis=(1, 2)) / np.maximum(
        np.sum(few**2, axis=(1, 2)), 1e-30
    )
    overlaps = np.c_[_power(spectra @ fields.conj()).mean(axis=1), share * total, total]
    gram = np.empty((len(fields), *2 * [overlaps.shape[1]]))
    gram[:, :-2, :-2] = _power(_adjoint(fields) @ fields)
    gram[:, -2, :-2] = gram[:, :-2, -2] = sum(
        np.sum(p * (diffuse @ p), 1) for p in (fields.real, fields.imag)
    )
    gram[:, -1, :-2] = gram[:, :-2, -1] = _power(fields).sum(axis=1)
    gram[:, -2:, -2:] = count
    gram[:, -2, -2] = np.sum(diffuse**2, axis=(1, 2))
    roots = np.linalg.cholesky(gram * (1 + 1e-4 * np.eye(gram.shape[1])))
    targets = np.linalg.solve(roots, overlaps[..., None])[..., 0]
    return np.array([nnls(root.T, target)[0] for root, target in zip(roots, targets, strict=True)])


def _modelled(fields, whitened, powers):
    gram = _adjoint(fields) @ whitened
    loading = 1 / (powers + 1e-6)
    inverse = np.linalg.inv(gram + loading[:, None] * np.eye(gram.shape[1]))
    gains = np.einsum("fij,fji->fi", gram, inverse).real
    return (whitened @ inverse / gains[:, None]).astype(np.complex64)


def _learned(spectra, weights, fields, other_weights, error, noise):
    _, blocks, count = spectra.shape
    basis = np.linalg.qr(fields)[0]
    blocked = spectra - spectra @ basis.conj() @ basis.swapaxes(1, 2)
    first = output = (spectra @ weights.conj()[..., None])[..., 0]
    change = np.zeros_like(weights)
    for _ in range(_ROUNDS):
        level = uniform_filter(_power(output), (SM, SM))
        level = np.maximum(level, 0) + FLOOR * level.mean(axis=1, keepdims=True) + 1e-12
        weighted = blocked * (1 / (blocks * level))[..., None]
        covariance = weighted.swapaxes(1, 2) @ blocked.conj()
        cross = weighted.swapaxes(1, 2) @ first.conj()[..., None]
        shift = np.complex64(1j * SAFE * count) * np.eye(count, dtype=np.float32)
        inverse = np.linalg.inv(covariance + shift)
        change = ((inverse + _adjoint(inverse)) @ cross)[..., 0] / 2
        output = first - (blocked @ change.conj()[..., None])[..., 0]
    return weights - change
