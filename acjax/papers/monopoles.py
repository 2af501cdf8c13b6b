"""Sources as both papers describe them: a strength q gives the pressure q exp(−jkr) / 4πr."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray, ScalarLike

from acjax.physics.propagation import transfer
from acjax.runtime.precision import matmul
from acjax.simulate import (
    Mismatch,
    Scene,
    make_scene,
    mismatched_transfer,
    noisy_pressure,
    pressure,
    sampled_csm,
)
from acjax.spaces.grid import Grid


class Setup(NamedTuple):
    """All that a fixed-array network is tied to.

    Attributes:
        mics: Microphone positions in m.
        grid: The region, and for a network that makes maps, its cells.
        frequency: In Hz.
        speed_of_sound: In m/s.
    """

    mics: Float[np.ndarray, "mic 3"]
    grid: Grid
    frequency: float
    speed_of_sound: float = 343.0

    def distance(self, position: Float[ArrayLike, "*source 3"]) -> Float[Array, "*source"]:
        """From the centroid of the array, in m."""
        return jnp.linalg.norm(jnp.asarray(position) - self.mics.mean(axis=0), axis=-1)

    def power(self, position: Float[ArrayLike, "*source 3"], strength: ArrayLike) -> Array:
        """The power in Pa² at the centroid of sources of this strength."""
        return jnp.square(strength / (4 * jnp.pi * self.distance(position)))

    def strength(self, position: Float[ArrayLike, "*source 3"], power: ArrayLike) -> Array:
        """The inverse of `power`."""
        return 4 * jnp.pi * self.distance(position) * jnp.sqrt(jnp.maximum(jnp.asarray(power), 0))

    def scene(self, position: Float[Array, "source 3"], strength: Array, coherent: bool) -> Scene:
        """Sources that all emit in phase, or independently of each other."""
        turns = self.distance(position) * self.frequency / self.speed_of_sound
        power = self.power(position, strength)
        return make_scene(position, power, coherence=coherent, phase=-2 * jnp.pi * (turns % 1))

    def transfer(self, position: Float[Array, "source 3"]) -> Complex[Array, "source mic"]:
        """See `acjax.physics.propagation.transfer`."""
        mics = jnp.asarray(self.mics)
        return transfer(position, mics, self.frequency, speed_of_sound=self.speed_of_sound)


class Sound(NamedTuple):
    """How the sources sound at the microphones.

    Attributes:
        coherent: True for the papers' single snapshot of sources in phase, whose CSM has rank one.
            False for an average over `snapshots` of independent sources.
        snr_db: Mean signal power at the microphones over all noise; None for no noise.
        snr_spread_db: Each scene's ratio is higher by a uniform amount of up to this.
        multiplicative_share: The part of the noise that is multiplicative; the rest is additive.
        snapshots: Number of averages for incoherent sources.
        gain_error_db: Standard deviation of each microphone's sensitivity, new in each scene.
        phase_error: The same for its phase, in radians.
        orthogonal: Whether incoherent sources add their CSMs exactly, in place of an average over
            `snapshots`. Each then gives one noisy snapshot, as orthogonal signals would.
    """

    coherent: bool = True
    snr_db: float | None = None
    snr_spread_db: float = 0.0
    multiplicative_share: float = 0.0
    snapshots: int = 200
    gain_error_db: float = 0.0
    phase_error: float = 0.0
    orthogonal: bool = False


def _paths(key: PRNGKeyArray, position: Array, setup: Setup, sound: Sound) -> Array:
    if not (sound.gain_error_db or sound.phase_error):
        return setup.transfer(position)
    errors = Mismatch(gain_db=sound.gain_error_db, phase=sound.phase_error)
    array = jnp.asarray(setup.mics), setup.frequency, errors
    return mismatched_transfer(key, position, *array, speed_of_sound=setup.speed_of_sound)


def _noise(key: PRNGKeyArray, sound: Sound, signal_power: ScalarLike) -> dict[str, ScalarLike]:
    if sound.snr_db is None:
        return {}
    higher = sound.snr_spread_db and sound.snr_spread_db * jax.random.uniform(key)
    ratio, share = 10 ** (-(sound.snr_db + higher) / 10), sound.multiplicative_share
    return {"noise_power": (1 - share) * ratio * signal_power, "multiplicative": share * ratio}


def snapshot(
    key: PRNGKeyArray,
    position: Float[Array, "source 3"],
    strength: Float[Array, " source"],
    setup: Setup,
    sound: Sound,
) -> Complex[Array, " mic"]:
    """The pressure in Pa from sources in phase, with the noise and errors of `sound`."""
    array_key, level_key, noise_key = jax.random.split(key, 3)
    paths = _paths(array_key, position, setup, sound)
    clean = pressure(setup.scene(position, strength, True), paths)
    noise = _noise(level_key, sound, jnp.mean(clean.real**2 + clean.imag**2))
    return noisy_pressure(noise_key, clean, **noise) if noise else clean


def _independent(
    key: PRNGKeyArray, position: Array, strength: Array, setup: Setup, sound: Sound
) -> tuple[PRNGKeyArray, Scene, Array, dict[str, ScalarLike]]:
    """A key for the noise, the scene, its paths and its noise, for incoherent sources."""
    array_key, level_key, noise_key = jax.random.split(key, 3)
    scene, paths = setup.scene(position, strength, False), _paths(array_key, position, setup, sound)
    noise = _noise(level_key, sound, scene.power @ jnp.mean(jnp.abs(paths) ** 2, axis=1))
    return noise_key, scene, paths, noise


def separate_snapshots(
    key: PRNGKeyArray,
    position: Float[Array, "source 3"],
    strength: Float[Array, " source"],
    setup: Setup,
    sound: Sound,
) -> Complex[Array, "source mic"]:
    """The pressure in Pa from each source alone, with an equal share of the additive noise."""
    key, scene, paths, noise = _independent(key, position, strength, setup, sound)
    noise["noise_power"] = noise.get("noise_power", 0.0) / len(paths)
    clean = jnp.sqrt(scene.power)[:, None] * paths
    keys = jax.random.split(key, len(paths))
    return jax.vmap(lambda key, each: noisy_pressure(key, each, **noise))(keys, clean)


def measure(
    key: PRNGKeyArray,
    position: Float[Array, "source 3"],
    strength: Float[Array, " source"],
    setup: Setup,
    sound: Sound,
) -> Complex[Array, "mic mic"]:
    """The CSM in Pa² that the array measures."""
    if sound.coherent:
        heard = snapshot(key, position, strength, setup, sound)
        return jnp.outer(heard, heard.conj())
    if sound.orthogonal:
        heard = separate_snapshots(key, position, strength, setup, sound)
        return matmul(heard.T, heard.conj())
    key, scene, paths, noise = _independent(key, position, strength, setup, sound)
    return sampled_csm(key, scene, paths, sound.snapshots, **noise).csm
