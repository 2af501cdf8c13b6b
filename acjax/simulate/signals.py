"""Time signals at the microphones."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, ScalarLike

from acjax.physics.propagation import Flow, Models, Propagation, propagation
from acjax.runtime.tracing import as_array


def record(
    key: PRNGKeyArray,
    mics: Float[ArrayLike, "mic 3"],
    positions: Float[ArrayLike, "source 3"],
    powers: Float[ArrayLike, " source"],
    *,
    sample_rate: float,
    duration: float,
    noise_power: ArrayLike = 0.0,
    coherence: ArrayLike = 0.0,
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Float[Array, "sample mic"]:
    """Pressure in Pa from white-noise monopoles.

    Delays are applied to the spectrum, so they are exact and the recording is one period of a
    steady signal.

    Args:
        key: PRNG key.
        mics: Microphone positions in m.
        positions: Source positions in m.
        powers: Mean-square pressure in Pa² of each source at the centroid, up to Nyquist.
        sample_rate: In Hz.
        duration: In s.
        noise_power: Mean square in Pa² of independent white noise, for all microphones or each.
        coherence: Share of each source's power that is a common signal, in phase at the centroid.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if any.
        model: As for `acjax.conventional`.
    """
    array, length = propagation(mics, speed_of_sound, flow, model), round(sample_rate * duration)
    array.check_use(positions, sample_rate / 2)
    sound = map(as_array, (powers, noise_power, coherence))
    return record_with(
        key, array, as_array(positions) - array.centroid, *sound, sample_rate, length
    )


@partial(jax.jit, static_argnames="length")
def record_with(
    key: PRNGKeyArray,
    array: Propagation,
    positions: Array,
    powers: Array,
    noise_power: Array,
    coherence: Array,
    sample_rate: float,
    length: int,
) -> Array:
    """`record` for `length` samples, with the centroid of the array as origin."""
    source_key, noise_key = jax.random.split(key)
    white = jax.random.normal(source_key, (length, len(positions) + 1))
    emitted = jnp.sqrt(coherence) * white[:, :1] + jnp.sqrt(1 - coherence) * white[:, 1:]
    spectra = jnp.fft.rfft(jnp.sqrt(powers) * emitted, axis=0).T
    inverse_wavelength = jnp.fft.rfftfreq(length) * sample_rate / array.speed_of_sound

    def add_source(total: Array, source: tuple[Array, Array]) -> tuple[Array, None]:
        position, spectrum = source
        heard = jax.vmap(array.transfer, (None, 0))(array.paths(position[None]), inverse_wavelength)
        return total + spectrum[:, None] * heard[:, 0], None

    silence = jnp.zeros((spectra.shape[1], len(array.mics)), spectra.dtype)
    heard, _ = jax.lax.scan(add_source, silence, (positions, spectra))
    noise = jnp.sqrt(noise_power) * jax.random.normal(noise_key, (length, len(array.mics)))
    return jnp.fft.irfft(heard, length, axis=0) + noise
