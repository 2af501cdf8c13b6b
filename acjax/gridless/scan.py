"""Where one more source would explain most of what a fit leaves."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from acjax.physics.precision import matmul
from acjax.physics.propagation import Flow, paths, transfer_parts

_CHUNK = 1024


@jax.jit
def _scan(
    points: Float[Array, "point 3"],
    mics: Float[Array, "mic 3"],
    mic_weights: Float[Array, " mic"],
    flow: Flow | None,
    inverse_wavelength: Array,
    probes: Float[Array, "twice_mic four_column"],
) -> Float[Array, " point"]:
    route = paths(points, mics, flow)
    route = route._replace(gain=route.gain * mic_weights)
    steering = jnp.concatenate(transfer_parts(route, inverse_wavelength), axis=-1)
    overlap = matmul(steering, probes).reshape(len(points), 2, -1)
    taken, gained = jnp.sum(overlap**2, axis=-1).T / jnp.sum(route.gain**2, axis=-1)
    # Beside a fitted source, float32 cannot tell how little of a steering vector is new.
    return jnp.nan_to_num(gained / jnp.maximum(1 - taken, 1e-4))


class Scanner:
    """Candidate points, kept on the device in chunks of one size so that one kernel serves all."""

    def __init__(
        self, points: np.ndarray, mics: np.ndarray, mic_weights: np.ndarray, flow: Flow | None
    ) -> None:
        self.points = points
        padded = np.pad(points, ((0, -len(points) % _CHUNK), (0, 0)), "edge")
        self._chunks = jax.device_put(list(np.float32(padded).reshape(-1, _CHUNK, 3)))
        self._array = jax.device_put(jax.tree.map(np.float32, (mics, mic_weights, flow)))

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
