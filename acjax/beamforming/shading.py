"""Shading: a weight for each microphone, by frequency.

Weights v turn the fit of a monopole to the CSM into the least of Σ vₘ vₙ |Cₘₙ − q aₘ aₙ*|². That is
the plain fit with each pressure and each transfer scaled by √v, so it serves every method, and a
lone source keeps its level.

P. Sijtsma, "Phased array beamforming applied to wind tunnel and fly-over tests", NLR-TP-2010-549.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float
from scipy.special import erfc

from acjax import validation
from acjax.errors import InputError
from acjax.runtime.tracing import as_array, is_traced

_STEEPNESS = 8  # Sijtsma's: a weight falls from 0.9 to 0.1 within a quarter of the radius
_FEWEST_MICS = 12  # with fewer, side lobes come within a few dB of the main lobe


def aperture_shading(
    mics: Float[ArrayLike, "mic 3"], frequencies: Float[ArrayLike, " freq"], above: float
) -> Float[np.ndarray, "freq mic"]:
    """Weights that shrink the array as 1 / f, so that its beam keeps its width.

    Turbulence takes the coherence between distant microphones first, and more of it the higher the
    frequency. The innermost twelve microphones always stay.

    Args:
        mics: Microphone positions in m.
        frequencies: In Hz.
        above: The frequency at which the outermost microphone has half of its weight.
    """
    mics, above = validation.check_mics(mics), validation.check_positive("above", above)
    frequencies = validation.check_frequencies(frequencies, np.shape(frequencies)[:1] or (1,))
    radii = np.linalg.norm(mics - mics.mean(axis=0), axis=1)
    smallest = np.sort(radii)[:_FEWEST_MICS][-1]
    reach = np.maximum(radii.max() * above / np.maximum(frequencies, 1e-9), smallest)
    return erfc(_STEEPNESS * (radii / reach[:, None] - 1)) / 2


def check_shading(shading: Any, shape: tuple[int, ...]) -> Float[Any, "freq mic"]:
    """Weights for each microphone, or for each in each bin, scaled to a largest of one."""
    if np.shape(shading) not in (shape, shape[1:]):
        raise InputError(
            f"shading must have shape {shape[1:]} or {shape}, not {np.shape(shading)}."
        )
    shading, xp = as_array(shading), jnp if is_traced(shading) else np
    shading = xp.broadcast_to(shading, shape)
    if xp is np and not (
        np.isfinite(shading).all() and shading.min() >= 0 and (shading > 0).sum(axis=1).min() > 1
    ):
        raise InputError(
            "shading must hold finite weights, none negative, and two above zero in each bin."
        )
    return shading / shading.max(axis=1, keepdims=True)
