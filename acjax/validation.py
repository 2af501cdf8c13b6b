"""Checks that every public function runs on its arguments, on the host.

Shapes are always checked. Values are checked unless they are traced, so that the public functions
also work under `jit` and `vmap`.
"""

import math
from typing import Any

import jax
import numpy as np
from scipy.spatial import KDTree

from acjax.errors import InputError
from acjax.limits import MAX_MICS
from acjax.physics.propagation import Propagation, propagation
from acjax.spaces.space import MAX_POINTS


def _host(name: str, values: Any, kinds: str = "iuf") -> Any:
    """`values` as a finite NumPy array of one of the dtype `kinds`, or unchanged if traced."""
    if isinstance(values, jax.core.Tracer):
        return values
    array = np.asarray(values)
    if array.dtype.kind not in kinds:
        raise InputError(f"{name} must hold numbers{'' if 'c' in kinds else ', all real'}.")
    # NumPy tests real numbers several times faster than complex ones.
    parts = array.ravel().view(array.real.dtype) if array.flags.c_contiguous else array
    if not np.isfinite(parts).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise InputError(f"{name} holds a non-finite value{f' at index {index}' if index else ''}.")
    return array


def check_positions(name: str, positions: Any, limit: int = MAX_POINTS) -> Any:
    """Coordinates with shape (n, 3)."""
    positions = _host(name, positions)
    if positions.ndim != 2 or positions.shape[1] != 3 or not len(positions):
        hint = " Transpose it." if positions.ndim == 2 and len(positions) == 3 else ""
        raise InputError(f"{name} must have shape (n, 3), not {positions.shape}.{hint}")
    if len(positions) > limit:
        raise InputError(f"{name} has {len(positions):,} positions; the limit is {limit:,}.")
    return positions.astype(float) if isinstance(positions, np.ndarray) else positions


def check_mics(mics: Any) -> Any:
    """At least two microphone positions, no two of them the same."""
    mics = check_positions("mics", mics, MAX_MICS)
    if len(mics) < 2:
        raise InputError("An array needs at least two microphones.")
    if isinstance(mics, np.ndarray) and (pairs := KDTree(mics).query_pairs(1e-6)):
        first, second = min(pairs)
        raise InputError(
            f"Microphones {first + 1} and {second + 1} (counted from 1) are at the same position."
        )
    return mics


def check_csm(csm: Any, mic_count: int) -> Any:
    """Hermitian matrices with shape (*batch, mic, mic)."""
    csm = _host("csm", csm, "iufc")
    if csm.shape[-2:] != (mic_count, mic_count):
        raise InputError(
            f"csm has shape {csm.shape}, but {mic_count} microphones need its last two axes to be "
            f"({mic_count}, {mic_count})."
        )
    if isinstance(csm, np.ndarray) and csm.size:
        # The entries beside the diagonal give away a triangle or a wrong axis order at little cost.
        upper, main, lower = (np.diagonal(csm, offset, -2, -1) for offset in (1, 0, -1))
        if (
            abs(upper - lower.conj())
            > 1e-2 * abs(main).max(axis=-1, keepdims=True) + 1e-2 * abs(upper)
        ).any():
            raise InputError(
                "csm is not Hermitian: entry (j, i) must be the conjugate of entry (i, j). Fill "
                "both triangles, and put the two microphone axes last."
            )
    return csm


def check_frequencies(frequencies: Any, batch: tuple[int, ...]) -> Any:
    """Frequencies in Hz, none negative, broadcast to the CSM's leading axes `batch`."""
    frequencies = _host("frequency", frequencies)
    if frequencies.shape not in ((), batch):
        raise InputError(
            f"frequency has shape {frequencies.shape}, but the CSM's leading axes are {batch}."
        )
    if not isinstance(frequencies, np.ndarray):
        return jax.numpy.broadcast_to(frequencies, batch)
    if (frequencies < 0).any():
        raise InputError(f"A frequency cannot be negative; got {frequencies.min():g} Hz.")
    return np.broadcast_to(frequencies.astype(float), batch)


def check_positive(name: str, value: Any) -> Any:
    """One finite number above zero."""
    if isinstance(value, jax.core.Tracer):
        return value
    if np.ndim(value) or not 0 < _host(name, value) < math.inf:
        raise InputError(f"{name} must be one number above zero, not {value}.")
    return float(value)


def check_count(name: str, value: Any) -> int:
    """One whole number above zero."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name} must be a whole number above zero, not {value}.")
    return int(value)


def check_array(mics: Any, speed_of_sound: Any, flow: Any, model: Any) -> Propagation:
    """The array and the air, from the arguments that every method has."""
    return propagation(
        check_mics(mics), check_positive("speed_of_sound", speed_of_sound), flow, model
    )
