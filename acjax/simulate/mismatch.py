"""Ways in which a real array departs from its description."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, PRNGKeyArray, ScalarLike

from acjax.physics.propagation import Flow, Models, transfer


class Mismatch(NamedTuple):
    """Standard deviations of normal errors that stay fixed during a measurement.

    Attributes:
        position: Of each coordinate of each microphone, in m.
        gain_db: Of each microphone's sensitivity.
        phase: Of each microphone's phase, in radians.
        speed_of_sound: Of the speed of sound, in m/s.
    """

    position: ScalarLike = 0.0
    gain_db: ScalarLike = 0.0
    phase: ScalarLike = 0.0
    speed_of_sound: ScalarLike = 0.0


def mismatched_transfer(
    key: PRNGKeyArray,
    points: Float[Array, "source 3"],
    mics: Float[Array, "mic 3"],
    frequency: ScalarLike,
    mismatch: Mismatch,
    *,
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Complex[Array, "source mic"]:
    """The transfer of an array with errors drawn from `mismatch`; one key, one faulty array."""
    mic_key, speed_key = jax.random.split(key)
    errors = jax.random.normal(mic_key, (len(mics), 5))
    true_speed = speed_of_sound + mismatch.speed_of_sound * jax.random.normal(speed_key)
    true_mics = mics + mismatch.position * errors[:, :3]
    response = 10 ** (mismatch.gain_db * errors[:, 3] / 20)
    response = response * jnp.exp(1j * mismatch.phase * errors[:, 4])
    return response * transfer(
        points, true_mics, frequency, speed_of_sound=true_speed, flow=flow, model=model
    )
