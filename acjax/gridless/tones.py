"""Sound that is not at the frequency of the bin that holds it.

A tone is heard in the bins around it, each time at its own frequency and not the bin's. A speed of
sound that is slightly off detunes every bin in the same way.
"""

import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import Fit
from acjax.gridless.subspace import Subspace

_SAME_SOUND = 0.7  # squared correlation of two bins' eigenvectors
_MOST_TONES = 64


def retuned(found: Fit, data: Subspace) -> Subspace:
    """The band with each bin that a tone dominates moved to the tone's frequency.

    A broadband source's eigenvector turns with frequency as its delays say; a tone's is the same
    in every bin that it leaks into. `found` need only place the strongest sources roughly.
    """
    wave, power = data.inverse_wavelength, data.scale * data.signal_eigenvalues[:, 0]
    moved, used, taken = wave.copy(), data.used.copy(), np.zeros(len(wave), bool)
    conjugates = data.vectors[:, :, : found.misfit.shape[1]].conj()
    for peak in np.argsort(-power)[:_MOST_TONES]:
        if taken[peak]:
            continue
        vector = data.vectors[peak, :, 0]
        delay = found.extra_path[np.abs(vector.conj() @ found.steering[peak]).argmax()]
        turned = vector * np.exp(-2j * np.pi * np.outer(wave - wave[peak], delay))
        same = np.abs(vector @ conjugates) ** 2
        broadband = np.abs(np.einsum("bm,bmj->bj", turned, conjugates)) ** 2
        leak = (same > _SAME_SOUND) & (1 - same < (1 - broadband) / 2)
        leak[taken], leak[peak] = False, False
        tone = leak[:, 0] & (power <= power[peak])
        if tone.any():
            used[:, 1 : leak.shape[1]] &= ~leak[:, 1:]
            used[tone, 1:] = False  # any other sound there is at the bin's own frequency
            tone[peak] = True
            moved[tone] = np.average(wave[tone], weights=power[tone])
            taken |= tone
    return data._replace(inverse_wavelength=moved, used=used)


def detuned_misfit(found: Fit, data: Subspace) -> Float[np.ndarray, "bin column"]:
    """The misfit, to first order, once each bin's frequency is free and the sources follow it."""
    misfit, mic_count = found.misfit.copy(), found.steering.shape[1]
    for index, steering in enumerate(found.steering):
        used = np.flatnonzero(data.used[index])
        if not 0 < 9 * found.count < mic_count * len(used):
            continue
        weight = found.misfit[index, used] ** -0.5
        amplitude, residual = (
            x[index][:, used] * weight for x in (found.amplitude, found.residual)
        )
        slopes = np.dstack([found.slopes[index], 1j * found.extra_path.T * steering])
        slopes -= np.tensordot(steering, np.tensordot(found.pseudoinverse[index], slopes, 1), 1)
        each = slopes[:, None] * amplitude.T[:, :, None]
        changes = np.column_stack(
            [each[..., :3].reshape(residual.size, -1), each[..., 3].sum(-1).ravel()]
        )
        changes /= np.linalg.norm(changes, axis=0) + 1e-300
        normal = (changes.conj().T @ changes).real + 1e-9 * np.eye(changes.shape[1])
        step = np.linalg.solve(normal, (changes.conj().T @ residual.ravel()).real)
        left = residual - (changes @ step).reshape(residual.shape)
        misfit[index, used] -= np.sum(np.abs(residual) ** 2 - np.abs(left) ** 2, axis=0) / weight**2
    return misfit
