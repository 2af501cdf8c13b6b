"""Eigenvectors that come from the width of a frequency bin, and not from further sources.

A bin averages over neighbouring frequencies, so two microphones that hear a broadband source a
time τ apart lose coherence by the autocorrelation of the window at τ. One source then has several
eigenvectors, the second along ∂a/∂f, and a fit would split it in order to explain them.
"""

import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import Fit
from acjax.gridless.subspace import Subspace
from acjax.spectra.welch import hann_autocorrelation

_MARGIN = 4.0  # how far an eigenvalue must exceed what the smear predicts for it


def _apparent_width(found: Fit, data: Subspace, index: int) -> float:
    """Bin width over the speed of sound, from the first eigenvector that is a smear; else 0."""
    vectors, signal_eigenvalues = data.vectors[index], data.signal_eigenvalues[index]
    delay = (found.extra_path - found.extra_path.mean(axis=-1, keepdims=True)).T
    along_frequency = (delay * found.steering[index]) @ found.amplitude[index]
    for column in np.flatnonzero(data.used[index])[1:]:
        stronger, vector = vectors[:, :column], vectors[:, column]
        smear = along_frequency[:, :column] * np.sqrt(signal_eigenvalues[:column])
        smear -= stronger @ (stronger.conj().T @ smear)
        # A smear is an eigenvector of the smear's covariance, and points explain it no better.
        image = smear @ (smear.conj().T @ vector)
        energy = np.vdot(vector, image).real
        miss = 1 - energy**2 / max(np.vdot(image, image).real, 1e-300)
        if miss < min(
            1.15 * found.misfit[index, column] + 0.02,
            0.03 + 2 * data.vector_error[index, column],
            0.7,
        ):
            # A Hann window passes frequencies with a standard deviation of 1/√3 bin.
            return np.sqrt(3 * signal_eigenvalues[column] / energy) / (2 * np.pi)
    return 0.0


def _smear_along(
    steering: np.ndarray, taper: np.ndarray, vectors: np.ndarray
) -> tuple[Float[np.ndarray, "source column"], Float[np.ndarray, " source"]]:
    """A unit source's smear: its energy along each vector, and its share of the source's energy."""
    weighted = steering.T.conj()[:, :, None] * vectors
    gain = np.abs(steering.T[:, :, None]) ** 2
    gain /= gain.sum(axis=1, keepdims=True)
    weighted -= gain * weighted.sum(axis=1, keepdims=True)
    along = np.sum(weighted.conj() * (taper @ weighted), axis=1).real
    return along, 1 - np.sum(gain * (taper @ gain), axis=(1, 2))


def unsmeared(found: Fit, data: Subspace, width: float | None) -> Subspace:
    """The band without the eigenvectors that the smear of the fitted sources accounts for.

    Args:
        found: The sources so far, which may include ghosts of the smear.
        data: The band; it is returned as it is if nothing changes.
        width: Bin width over the speed of sound, in 1/m; None to tell it from the eigenvectors.
    """
    if not found.count or data.used.sum(axis=1).max() == 1:
        return data
    if width is None:
        width = float(np.median([_apparent_width(found, data, i) for i in range(len(data.csm))]))
    if not width:
        return data
    lag = width * (found.extra_path[:, :, None] - found.extra_path[:, None])
    taper, columns = hann_autocorrelation(lag), slice(found.misfit.shape[1])
    averages = data.snapshots if np.isfinite(data.snapshots) else 100
    used, vector_error = data.used.copy(), data.vector_error.copy()
    for index, steering in enumerate(found.steering):
        along, lost = _smear_along(steering, taper, data.vectors[index, :, columns])
        signal_eigenvalues = data.signal_eigenvalues[index, columns]
        energy = np.abs(found.amplitude[index]) ** 2
        used[index, 1 : len(signal_eigenvalues)] &= (
            signal_eigenvalues > _MARGIN * energy @ signal_eigenvalues @ along
        )[1:]
        # The smear also tapers each eigenvector, by about the square of its share, and leaks into
        # it by chance. Both errors lie along few directions, so they are counted many times over.
        share = lost @ energy / (energy.sum(axis=0) + 1e-300)
        error = 20 * share**2 + 100 * (share @ signal_eigenvalues) / (averages * signal_eigenvalues)
        vector_error[index, columns] = np.maximum(
            vector_error[index, columns], np.minimum(error, 1.2)
        )
    if np.array_equal(used, data.used):
        return data
    return data._replace(used=used, vector_error=vector_error)
