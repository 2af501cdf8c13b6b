"""Small steps on stacks of complex matrices, one for each frequency bin."""

import numpy as np
from jaxtyping import Complex, Float

Spectra = Complex[np.ndarray, "freq block mic"]
Matrices = Complex[np.ndarray, "freq mic mic"]
Columns = Complex[np.ndarray, "freq mic column"]

TINY = 1e-30


def power(values: np.ndarray) -> np.ndarray:
    """|values|²."""
    return values.real**2 + values.imag**2


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """The conjugate transpose of each."""
    return matrices.conj().swapaxes(-1, -2)


def mean_diagonal(matrices: Matrices) -> Float[np.ndarray, "freq 1 1"]:
    """A typical microphone's power."""
    return np.einsum("...ii->...", matrices).real[..., None, None] / matrices.shape[-1]


def loaded(matrices: Matrices, share: float) -> Matrices:
    """With this share of their mean diagonal added to the diagonal."""
    identity = np.eye(matrices.shape[-1], dtype=np.float32)
    return matrices + (share * mean_diagonal(matrices) + 1e-12) * identity


def covariance(spectra: Spectra, weights: np.ndarray | None = None) -> Matrices:
    """The mean over blocks of p pᴴ, each times its weight."""
    weighted = spectra if weights is None else spectra * np.sqrt(weights)[..., None]
    # A real matrix times its own transpose is several times faster than the complex product.
    parts = np.ascontiguousarray(weighted, np.complex64).view(np.float32)
    gram = parts.swapaxes(1, 2) @ parts
    csm = np.empty((len(gram), *2 * spectra.shape[2:]), np.complex64)
    csm.real = gram[:, ::2, ::2] + gram[:, 1::2, 1::2]
    csm.imag = gram[:, 1::2, ::2] - gram[:, ::2, 1::2]
    csm *= np.float32(1 / spectra.shape[1])
    return csm


def blocked(matrices: Matrices, basis: Columns) -> Matrices:
    """With the fields that the orthonormal `basis` spans projected out."""
    half = matrices - basis @ (adjoint(basis) @ matrices)
    return half - (half @ basis) @ adjoint(basis)


def strongest(matrices: Matrices, count: int) -> tuple[Float[np.ndarray, "freq column"], Columns]:
    """Nearly the largest eigenvalues and their vectors, by subspace iteration."""
    size = matrices.shape[-1]
    vectors = np.random.default_rng(0).standard_normal((size, min(count, size)), np.float32)
    for _ in range(3):
        vectors = np.linalg.qr(matrices @ vectors)[0]
    values, turns = np.linalg.eigh(adjoint(vectors) @ (matrices @ vectors))
    return values, vectors @ turns
