"""Splitting CSMs into signal and noise.

Independent sources raise one eigenvalue each above the noise, and coherent ones share one. Either
way the leading eigenvectors lie in the span of the sources' steering vectors, up to noise and to
errors of the model, and that is what the fit works on.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

MAX_SOURCES = 32
# Of the largest eigenvalue. Rounding a CSM to float32 leaves eigenvalues of about 1e-7.
_ROUNDING = 1e-6
_MUTED = 1e-5  # the weight of a faulty microphone


class Subspace(NamedTuple):
    """The bins of a band, each scaled to unit trace; eigenvalues fall along the column axis.

    Attributes:
        csm: The CSMs, with each microphone weighted and the trace divided out.
        scale: That trace in Pa², times the bin's share of the band.
        inverse_wavelength: f / c of each bin, in 1/m.
        mic_weights: 1 for a microphone, or less if it is faulty or noisier than the others.
        vectors: The leading eigenvectors.
        signal_eigenvalues: Their eigenvalues less the noise.
        signal: The share of each trace that is not noise.
        used: Which eigenvectors hold signal.
        vector_error: The share of each that noise and finite averaging turn out of the true
            subspace.
        snapshots: The number of averages, as given or as the noise eigenvalues suggest; inf if
            nothing shows it.
        effective_averages: The number of averages after which white noise would have eigenvalues as
            uneven as these; fewer than `snapshots` if the noise is not white.
    """

    csm: Complex[np.ndarray, "bin mic mic"]
    scale: Float[np.ndarray, " bin"]
    inverse_wavelength: Float[np.ndarray, " bin"]
    mic_weights: Float[np.ndarray, " mic"]
    vectors: Complex[np.ndarray, "bin mic column"]
    signal_eigenvalues: Float[np.ndarray, "bin column"]
    signal: Float[np.ndarray, " bin"]
    used: Bool[np.ndarray, "bin column"]
    vector_error: Float[np.ndarray, "bin column"]
    snapshots: float
    effective_averages: float

    def explained(self, energy: float) -> float:
        """A mean square, summed over the array, as a share of the signal above the noise."""
        return float(np.clip(energy / max(self.scale @ self.signal, 1e-300), 0, 1))

    def part(self, bins: np.ndarray, columns: int) -> "Subspace":
        """Some of the bins, with no more than their first `columns` eigenvectors in use."""
        shared = ("mic_weights", "snapshots", "effective_averages")
        part = self._replace(**{k: v[bins] for k, v in self._asdict().items() if k not in shared})
        return part._replace(used=part.used & (np.arange(part.used.shape[1]) < columns))


def _normalised(csm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Unit-trace CSMs, their traces, and their eigenvalues and eigenvectors, largest first."""
    values, vectors = np.linalg.eigh(csm)
    # A CSM whose diagonal was removed or reduced has negative eigenvalues: put white noise back.
    lift = np.maximum(-values[:, :1], 0)
    scale = np.maximum((values + lift).sum(-1), np.finfo(float).tiny)
    csm = (csm + lift[:, :, None] * np.eye(csm.shape[-1])) / scale[:, None, None]
    return csm, scale, (values + lift)[:, ::-1] / scale[:, None], vectors[:, :, ::-1]


def _mic_weights(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Even out microphones whose own noise, 1 / (C⁻¹)ₘₘ, is over twice the usual."""
    loading = 0.1 * np.median(values, axis=-1, keepdims=True) + _ROUNDING
    noise = 1 / np.einsum("bmj,bj->bm", np.abs(vectors) ** 2, 1 / (values + loading))
    relative = np.median(noise / np.median(noise, axis=-1, keepdims=True), axis=0)
    # Where noise dominates it is known well, and the least unevenness would look like a source.
    faint = np.all(values[:, 0] < 8 * np.median(values, axis=-1))
    return np.where(faint | (relative > 2), np.maximum(relative, 0.1), 1) ** -0.5


def _rank(values: np.ndarray, snapshots: float | None) -> tuple[int, float, float]:
    """Number of signal eigenvalues, the mean of the rest, and their relative variance.

    Noise eigenvalues follow the Marchenko-Pastur law, whose relative variance c sets their upper
    edge (1 + √c)². The rank is the last eigenvalue above the edge of those after it, which needs
    no number of averages and allows for noise that differs between microphones.
    """
    count = len(values)
    rest = np.arange(count - 1, 0, -1)
    mean = np.cumsum(values[::-1])[-2::-1] / rest + 1e-300
    variance = np.cumsum(values[::-1] ** 2)[-2::-1] / rest / np.maximum(mean**2, 1e-300) - 1
    variance = np.maximum(variance, rest / snapshots if snapshots else 0)
    edge = mean * (1 + np.sqrt(variance) * (1.05 + 3 / rest)) ** 2
    nonzero = values[:-1] > _ROUNDING * values[0]
    signal = nonzero & (values[:-1] > 1.02 * edge)
    most = min(MAX_SOURCES, max(count - 3, 1), 3 * count // 4)
    if snapshots and 8 <= nonzero.sum() < count - 1 and 2 * nonzero.sum() >= snapshots:
        most = min(most, nonzero.sum() - 3)  # the zeros come from few averages, not from silence
    rank = int(np.flatnonzero(signal[:most]).max(initial=0)) + 1
    return rank, mean[rank - 1], variance[rank - 1]


def decompose(
    csm: Complex[np.ndarray, "bin mic mic"],
    inverse_wavelength: Float[np.ndarray, " bin"],
    shares: Float[np.ndarray, " bin"],
    snapshots: float | None,
    faulty: Bool[np.ndarray, " mic"] | bool = False,
) -> Subspace:
    """The signal subspace of each bin; it always has at least the leading eigenvector."""
    count = csm.shape[-1]
    unit_csm, scale, values, vectors = _normalised(csm)
    weights = np.where(faulty, _MUTED, _mic_weights(values, vectors))
    if (weights != 1).any():
        unit_csm, scale, values, vectors = _normalised(csm * np.outer(weights, weights))
    rank, noise, variance = np.array([_rank(each, snapshots) for each in values]).T[:, :, None]
    averages = np.maximum((count - rank) / np.maximum(variance, 1e-12), 1)
    leading = values[:, :MAX_SOURCES]
    signal_eigenvalues = np.maximum(leading - noise, 1e-12)
    # First-order perturbation of an eigenvector by the noise in a sample covariance.
    turned = (count - rank) * noise * leading / (averages * signal_eigenvalues**2)
    noisy = noise > _ROUNDING * values[:, :1]
    used = np.arange(leading.shape[1]) < rank
    effective_averages = float(np.median(np.where(noisy, averages, np.inf)))
    return Subspace(
        csm=unit_csm,
        scale=scale * shares,
        inverse_wavelength=inverse_wavelength,
        mic_weights=weights,
        vectors=vectors[:, :, :MAX_SOURCES],
        signal_eigenvalues=signal_eigenvalues,
        signal=np.sum(signal_eigenvalues * used, axis=1),
        used=used,
        vector_error=np.where(noisy, turned / (1 + turned), 0),
        snapshots=snapshots or effective_averages,
        effective_averages=effective_averages,
    )
