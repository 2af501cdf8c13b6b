"""Cross-spectral matrices as read from a file, and the checks that they pass on the way in."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.wavefronts import SignEvidence
from acjax.limits import MAX_MICS
from acjax.results import Spectra

# Relative to the largest entry; lets through matrices that were once printed with four digits.
HERMITIAN_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class CsmFile:
    """Cross-spectra from a file.

    Attributes:
        paths: The one file.
        spectra: C = E[p pᴴ] for the time factor exp(+jωt), as power per bin, by rising frequency.
        mics: Microphone positions in m with shape (mic, 3), if the file holds them.
        speed_of_sound: In m/s, if the file states it.
        mach: Flow velocity over the speed of sound as (x, y, z), if the file states it.
        in_pascal: Whether the format says that the matrices are in Pa².
        bands_per_octave: N if each line holds the power of a 1/N-octave band; None for bins.
        sign_in_doubt: Whether `spectra` may as well be the conjugate of C.
    """

    paths: tuple[Path, ...]
    spectra: Spectra = field(repr=False)
    mics: np.ndarray | None = field(default=None, repr=False)
    speed_of_sound: float | None = None
    mach: tuple[float, ...] | None = None
    in_pascal: bool = False
    bands_per_octave: int | None = None
    sign_in_doubt: bool = False

    @property
    def channels(self) -> int:
        """Number of channels."""
        return self.spectra.csm.shape[-1]


def with_sign(file: CsmFile, conjugate: bool) -> CsmFile:
    """The file with its sign of FFT settled."""
    spectra = file.spectra._replace(csm=file.spectra.csm.conj()) if conjugate else file.spectra
    return replace(file, spectra=spectra, sign_in_doubt=False)


def shown_sign(file: CsmFile, evidence: SignEvidence) -> bool:
    """Whether a CSM whose sign is in doubt must be conjugated; refuses one that hides it."""
    if evidence.conjugate is None:
        raise InputError(
            f"{file.paths[0]} has fftSign = -1, which codes use both ways, and its wavefronts do "
            "not show which; the wrong way mirrors the map. Give --conjugate if it holds E[p pᴴ] "
            "from NumPy's or MATLAB's FFT, as amiet_tools writes it, or --no-conjugate if it holds "
            "the conjugate of that, as Acoular reads it."
        )
    return evidence.conjugate


def checked_spectra(
    source: object, csm: ArrayLike, frequencies: ArrayLike, snapshots: float | None = None
) -> Spectra:
    """Spectra from one matrix, or from a stack whose first or last axis is the frequency.

    Non-finite entries are kept, so that the channel checks can name their channel.

    Args:
        source: What messages call the origin of the matrices.
        csm: Shape (mic, mic), (freq, mic, mic) or (mic, mic, freq).
        frequencies: One value in Hz per matrix.
        snapshots: Number of averages, if known.
    """
    csm, hertz = np.asarray(csm), np.asarray(frequencies).ravel()
    if hertz.dtype.kind not in "iuf" or not (np.isfinite(hertz) & (hertz >= 0)).all():
        raise InputError(f"{source}: the frequencies must be finite, non-negative values in Hz.")
    if len(np.unique(hertz)) < len(hertz):
        raise InputError(f"{source} lists a frequency twice. Keep one matrix per frequency.")
    if snapshots is not None and not 1 <= snapshots < 2**31:
        raise InputError(f"{source}: snapshots must be a count from 1 up, not {snapshots:g}.")
    stacks = (
        [csm[None]] if csm.ndim == 2 else [csm, csm.transpose(2, 0, 1)] if csm.ndim == 3 else []
    )
    stacks = [s for s in stacks if s.size and len(s) == len(hertz) and s.shape[1] == s.shape[2]]
    if not stacks:
        raise InputError(
            f"{source} has a CSM of shape {csm.shape} and {len(hertz)} frequencies. "
            "It must hold one square matrix per frequency, as (frequency, mic, mic)."
        )
    if not 2 <= stacks[0].shape[1] <= MAX_MICS:
        raise InputError(
            f"{source} has a CSM of {stacks[0].shape[1]:,} channels; acjax takes 2 to {MAX_MICS:,}."
        )
    faults = [_first_not_hermitian(stack) for stack in stacks]
    if None not in faults:
        raise InputError(
            f"{source}: the matrix at {hertz[faults[0]]:g} Hz is not Hermitian, so it is no CSM. "
            "Save both triangles of E[p pᴴ], with the second factor conjugated."
        )
    stack, order = stacks[faults.index(None)], np.argsort(hertz)
    if (np.diff(order) < 0).any():
        stack = stack[order]
    stack = np.ascontiguousarray(stack, np.result_type(stack.dtype, np.complex64))
    return Spectra(stack, hertz[order].astype(float), snapshots and round(snapshots))  # type: ignore[arg-type]


def _first_not_hermitian(stack: np.ndarray) -> int | None:
    with np.errstate(all="ignore"):
        for index, stored in enumerate(stack):
            matrix = np.where(np.isfinite(stored) & np.isfinite(stored.T), stored, 0j)
            if abs(matrix - matrix.conj().T).max() > HERMITIAN_TOLERANCE * abs(matrix).max():
                return index
    return None
