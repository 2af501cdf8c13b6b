"""Acoular's kernels behind acjax's arguments, at its fastest settings and with its cache off.

Import this before NumPy: otherwise Acoular limits itself to one thread.
"""

from functools import partial
from typing import Any

import acoular
import numpy as np

acoular.config.global_caching = "none"

_BEAMFORMERS = {
    "conventional": acoular.BeamformerBase,
    "damas": acoular.BeamformerDamas,
    "clean_sc": acoular.BeamformerCleansc,
    "nnls": partial(acoular.BeamformerCMF, method="NNLS"),
    "functional": acoular.BeamformerFunctional,
    "capon": acoular.BeamformerCapon,
    "music": acoular.BeamformerMusic,
    "eigenvalue": acoular.BeamformerEig,
    "orthogonal": acoular.BeamformerOrth,
    "clean_psf": acoular.BeamformerClean,
    "cmf": acoular.BeamformerCMF,
    "gib": acoular.BeamformerGIB,
    "sodix": acoular.BeamformerSODIX,
}


def beamform(
    kernel: str,
    csm: np.ndarray,
    frequencies: np.ndarray,
    mics: np.ndarray,
    points: np.ndarray,
    *,
    remove_diagonal: bool = True,
    steering: str = "true level",
    iterations: int | None = None,
    environment: Any = None,
    **traits: Any,
) -> np.ndarray:
    """Maps with shape (freq, point), referred to the centroid of the array.

    `traits` are set on the beamformer under Acoular's own names. SODIX gives (freq, point × mic).
    """
    if skips_first := kernel == "sodix":  # It takes the first bin for 0 Hz.
        csm, frequencies = np.concatenate([csm[:1], csm]), np.append(0, frequencies)
    steer = acoular.SteeringVector(
        grid=acoular.ImportGrid(pos=points.T),
        mics=acoular.MicGeom(pos_total=mics.T),
        env=environment or acoular.Environment(c=343.0),
        steer_type=steering,
        ref=mics.mean(axis=0),
    )
    beamformer = _BEAMFORMERS[kernel](
        freq_data=acoular.PowerSpectraImport(csm=csm, frequencies=frequencies),
        steer=steer,
        r_diag=remove_diagonal,
        cached=False,
        **({"n_iter": iterations} if iterations else {}),
        **traits,
    )
    return beamformer.result[:][int(skips_first) :]


def welch(samples: np.ndarray, sample_rate: float, block_size: int) -> np.ndarray:
    """CSMs with shape (freq, mic, mic), in single precision, which is the faster one."""
    return acoular.PowerSpectra(
        source=acoular.TimeSamples(data=samples, sample_freq=sample_rate),
        block_size=block_size,
        window="Hanning",
        overlap="50%",
        precision="complex64",
        cached=False,
    ).csm
