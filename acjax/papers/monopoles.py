"""Sources as both papers describe them: a strength q gives the pressure q exp(−jkr) / 4πr."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray, ScalarLike

from acjax.grids import Grid
from acjax.physics.propagation import transfer
from acjax.simulate import Scene, make_scene, noisy_pressure, pressure, sampled_csm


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
        return (strength / (4 * jnp.pi * self.distance(position))) ** 2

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
        multiplicative_share: The part of the noise that is multiplicative; the rest is additive.
        snapshots: Number of averages for incoherent sources.
    """

    coherent: bool = True
    snr_db: float | None = None
    multiplicative_share: float = 0.0
    snapshots: int = 200


def _noise(sound: Sound, signal_power: ScalarLike) -> dict[str, ScalarLike]:
    ratio = 0.0 if sound.snr_db is None else 10 ** (-sound.snr_db / 10)
    share = sound.multiplicative_share
    return {"noise_power": (1 - share) * ratio * signal_power, "multiplicative": share * ratio}


def snapshot(
    key: PRNGKeyArray,
    position: Float[Array, "source 3"],
    strength: Float[Array, " source"],
    setup: Setup,
    sound: Sound,
) -> Complex[Array, " mic"]:
    """The pressure in Pa from sources in phase, with the noise of `sound`."""
    clean = pressure(setup.scene(position, strength, True), setup.transfer(position))
    if sound.snr_db is None:
        return clean
    return noisy_pressure(key, clean, **_noise(sound, jnp.mean(clean.real**2 + clean.imag**2)))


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
    scene, paths = setup.scene(position, strength, False), setup.transfer(position)
    noise = _noise(sound, scene.power @ jnp.mean(jnp.abs(paths) ** 2, axis=1))
    return sampled_csm(key, scene, paths, sound.snapshots, **noise).csm
