"""Where one more source would explain most of what a fit leaves."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from acjax.physics.propagation import Propagation
from acjax.runtime.padding import in_chunks
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import single_precision

_CHUNK = 1024


@jax.jit
def _scan(
    points: Float[Array, "point 3"],
    array: Propagation,
    mic_weights: Float[Array, " mic"],
    inverse_wavelength: Array,
    probes: Float[Array, "twice_mic four_column"],
) -> Float[Array, " point"]:
    heard = array.transfer(array.paths(points), inverse_wavelength)
    steering = jnp.concatenate([heard.real * mic_weights, heard.imag * mic_weights], axis=-1)
    overlap = matmul(steering, probes).reshape(len(points), 2, -1)
    taken, gained = jnp.sum(overlap**2, axis=-1).T / jnp.sum(steering**2, axis=-1)
    # Beside a fitted source, float32 cannot tell how little of a steering vector is new.
    return jnp.nan_to_num(gained / jnp.maximum(1 - taken, 1e-4))


class Scanner:
    """Candidate points, kept on the device in chunks of one size so that one kernel serves all."""

    def __init__(self, points: np.ndarray, array: Propagation, mic_weights: np.ndarray) -> None:
        self.points = points
        self._chunks = jax.device_put(list(in_chunks(np.float32(points), _CHUNK)))
        self._array = jax.device_put(single_precision((array, mic_weights)))

    def gains(
        self,
        inverse_wavelength: float,
        basis: Complex[np.ndarray, "mic column"],
        residual: Complex[np.ndarray, "mic column"],
    ) -> Float[np.ndarray, " point"]:
        """Energy of `residual` along the part of each unit steering vector that `basis` lacks."""
        parts = [np.block([[x.real, x.imag], [x.imag, -x.real]]) for x in (basis, residual)]
        shared = jax.device_put((np.float32(inverse_wavelength), np.float32(np.hstack(parts))))
        gains = [_scan(chunk, *self._array, *shared) for chunk in self._chunks]
        return np.concatenate(gains)[: len(self.points)]
