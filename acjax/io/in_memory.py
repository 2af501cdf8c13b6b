"""Arrays that are in memory already, as inputs for `acjax.analyse` and `acjax.check`."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.csm_file import CsmFile, checked_spectra
from acjax.io.recording import Recording, array_decoder
from acjax.results import Spectra


def from_samples(samples: ArrayLike, sample_rate: float) -> Recording:
    """Floating-point samples with shape (sample, channel). Levels are in dBFS until calibrated."""
    samples = np.asarray(samples)
    if samples.ndim != 2 or samples.dtype.kind != "f" or len(samples) < samples.shape[1]:
        raise InputError(
            "samples must be floating-point numbers with shape (sample, channel), not "
            f"{samples.dtype} with shape {samples.shape}."
        )
    if not 0 < sample_rate < np.inf:
        raise InputError(f"sample_rate must be a positive number of Hz, not {sample_rate:g}.")
    length, channels = samples.shape
    return Recording(
        (Path("<samples>"),), float(sample_rate), length, channels, array_decoder(samples)
    )


def from_spectra(spectra: Spectra) -> CsmFile:
    """Cross-spectra in Pa² per bin, such as `acjax.welch` and `spectra_from_acoular` return."""
    return CsmFile((Path("<spectra>"),), checked_spectra("spectra", *spectra), in_pascal=True)
