"""Eigenvectors that come from the width of a frequency bin, and not from further sources.

A bin averages over neighbouring frequencies, so two microphones that hear a broadband source a
time τ apart lose coherence by the autocorrelation of the window at τ. One source then has several
eigenvectors, the second along ∂a/∂f, and a fit would split it in order to explain them.
"""

import numpy as np
from jaxtyping import Bool, Float

from acjax.gridless.fitter import Fit
from acjax.gridless.subspace import Subspace

_MARGIN = 4.0  # how far an eigenvalue must exceed what the smear predicts for it


def _hann_autocorrelation(lag: np.ndarray) -> np.ndarray:
    """Of a Hann window, at lags in block lengths."""
    x = np.minimum(np.abs(lag), 1)
    return (1 - x) * (2 + np.cos(2 * np.pi * x)) / 3 + np.sin(2 * np.pi * x) / (2 * np.pi)


def _apparent_width(found: Fit, data: Subspace, index: int) -> float:
    """Bin width over the speed of sound, from the first eigenvector that is a smear; else 0."""
    vectors, excess = data.vectors[index], data.excess[index]
    delay = (found.extra_path - found.extra_path.mean(axis=-1, keepdims=True)).T
    along_frequency = (delay * found.steering[index]) @ found.amplitude[index]
    for column in np.flatnonzero(data.used[index])[1:]:
        stronger, vector = vectors[:, :column], vectors[:, column]
        smear = along_frequency[:, :column] * np.sqrt(excess[:column])
        smear -= stronger @ (stronger.conj().T @ smear)
        # A smear is an eigenvector of the smear's covariance, and points explain it no better.
        image = smear @ (smear.conj().T @ vector)
        energy = np.vdot(vector, image).real
        miss = 1 - energy**2 / max(np.vdot(image, image).real, 1e-300)
        if miss < min(
            1.15 * found.misfit[index, column] + 0.02, 0.03 + 2 * data.scatter[index, column], 0.7
        ):
            # A Hann window passes frequencies with a standard deviation of 1/√3 bin.
            return np.sqrt(3 * excess[column] / energy) / (2 * np.pi)
    return 0.0


def unsmeared(found: Fit, data: Subspace, width: float | None) -> Bool[np.ndarray, "bin column"]:
    """The eigenvectors in use that the smear of the fitted sources does not account for.

    Args:
        found: The sources so far, which may include ghosts of the smear.
        data: The band.
        width: Bin width over the speed of sound, in 1/m; None to tell it from the eigenvectors.
    """
    if not found.count or data.used.sum(axis=1).max() == 1:
        return data.used
    if width is None:
        width = float(np.median([_apparent_width(found, data, i) for i in range(len(data.csm))]))
    if not width:
        return data.used
    taper = _hann_autocorrelation(
        width * (found.extra_path[:, :, None] - found.extra_path[:, None])
    )
    used, columns = data.used.copy(), found.misfit.shape[1]
    for index, steering in enumerate(found.steering):
        excess = data.excess[index, :columns]
        predicted = (
            np.abs(found.amplitude[index]) ** 2
            @ excess
            @ _leaks(steering, taper, data.vectors[index, :, :columns])
        )
        used[index, 1:columns] &= (excess > _MARGIN * predicted)[1:]
    return used


def _leaks(
    steering: np.ndarray, taper: np.ndarray, vectors: np.ndarray
) -> Float[np.ndarray, "source column"]:
    """Energy that a unit source's smear, apart from its own direction, has along each vector."""
    weighted = steering.T.conj()[:, :, None] * vectors
    gain = np.abs(steering.T[:, :, None]) ** 2
    weighted -= gain * weighted.sum(axis=1, keepdims=True) / gain.sum(axis=1, keepdims=True)
    return np.sum(weighted.conj() * (taper @ weighted), axis=1).real
