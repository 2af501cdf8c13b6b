"""Time signals at the microphones."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, ScalarLike

from acjax.physics.propagation import Flow, Paths, paths, transfer_parts


@partial(jax.jit, static_argnames=("sample_rate", "duration"))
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
    """
    mics, positions, powers, coherence = map(jnp.asarray, (mics, positions, powers, coherence))
    length = round(sample_rate * duration)
    source_key, noise_key = jax.random.split(key)
    white = jax.random.normal(source_key, (length, len(positions) + 1))
    emitted = jnp.sqrt(coherence) * white[:, :1] + jnp.sqrt(1 - coherence) * white[:, 1:]
    spectra = jnp.fft.rfft(jnp.sqrt(powers) * emitted, axis=0).T
    inverse_wavelength = jnp.fft.rfftfreq(length, 1 / sample_rate)[:, None] / speed_of_sound

    def add_source(total: Array, source: tuple[Paths, Array]) -> tuple[Array, None]:
        route, spectrum = source
        arrival = jax.lax.complex(*transfer_parts(route, inverse_wavelength))
        return total + spectrum[:, None] * arrival, None

    silence = jnp.zeros((spectra.shape[1], len(mics)), spectra.dtype)
    heard, _ = jax.lax.scan(add_source, silence, (paths(positions, mics, flow), spectra))
    noise = jnp.sqrt(jnp.asarray(noise_power)) * jax.random.normal(noise_key, (length, len(mics)))
    return jnp.fft.irfft(heard, length, axis=0) + noise
