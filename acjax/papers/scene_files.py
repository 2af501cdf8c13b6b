"""Random scenes as the files that `acjax simulate` writes."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from acjax import io, simulate
from acjax.errors import InputError
from acjax.physics.propagation import transfer
from acjax.results import REFERENCE_PRESSURE, Spectra, level_db

# In one file, over all channels.
MAX_VALUES = 2**28


@dataclass(frozen=True, eq=False)
class SceneWriter:
    """The options of `acjax simulate`; `bounds` are the region's, as `Grid.bounds` gives them."""

    mics: Float[np.ndarray, "mic 3"]
    bounds: Float[np.ndarray, "3 2"]
    speed_of_sound: float
    sources: tuple[int, int]
    level: float
    range_db: float
    snr: float
    coherent: bool
    seed: int
    frequencies: tuple[float, ...] = ()
    snapshots: int = 200
    duration: float = 1.0
    sample_rate: int = 48_000

    def __post_init__(self) -> None:
        rows = 2 * len(self.frequencies) * len(self.mics) or self.duration * self.sample_rate
        if not (values := rows * max(len(self.mics), self.sources[1])) <= MAX_VALUES:
            raise InputError(
                f"A scene would take {values:,.0f} values; the limit is {MAX_VALUES:,}. "
                "Use a shorter --duration, or fewer frequencies."
            )

    @property
    def suffix(self) -> str:
        """Of the files: CSMs if there are `frequencies`, else recordings."""
        return ".npz" if self.frequencies else ".wav"

    @partial(jax.jit, static_argnums=0)
    def _simulate(self, number: int) -> tuple[simulate.Scene, Array]:
        key = jax.random.fold_in(jax.random.key(self.seed), number)
        count_key, scene_key, sound_key = jax.random.split(key, 3)
        count = simulate.random_count(count_key, *self.sources)
        scene = simulate.uniform_scene(
            scene_key, self.bounds, self.sources[1], count=count, range_db=self.range_db
        )
        power = scene.power * REFERENCE_PRESSURE**2 * 10 ** (self.level / 10)
        scene = simulate.make_scene(scene.position, power, coherence=self.coherent)
        noise, mics = power.sum() * 10 ** (-self.snr / 10), jnp.asarray(self.mics)

        def csm(key: PRNGKeyArray, frequency: Array) -> Array:
            paths = transfer(scene.position, mics, frequency, speed_of_sound=self.speed_of_sound)
            return simulate.sampled_csm(key, scene, paths, self.snapshots, noise_power=noise).csm

        if self.frequencies:
            hertz = jnp.asarray(np.unique(self.frequencies))
            return scene, jax.vmap(csm)(jax.random.split(sound_key, len(hertz)), hertz)
        return scene, simulate.record(
            sound_key,
            mics,
            scene.position,
            power,
            sample_rate=self.sample_rate,
            duration=self.duration,
            noise_power=noise,
            coherence=float(self.coherent),
            speed_of_sound=self.speed_of_sound,
        )

    def write(self, path: Path, number: int) -> Float[np.ndarray, "source 4"]:
        """Write one scene, and return x, y, z and the level of its sources, strongest first."""
        scene, heard = jax.device_get(self._simulate(number))
        if self.frequencies:
            spectra = Spectra(heard, np.unique(self.frequencies), self.snapshots)
            io.write_csm(path, spectra, self.mics, speed_of_sound=self.speed_of_sound)
        else:
            io.write_wav(path, heard, self.sample_rate)
        order = np.argsort(-scene.power, kind="stable")[: np.count_nonzero(scene.power)]
        return np.column_stack([scene.position, level_db(scene.power)])[order].round(6)
