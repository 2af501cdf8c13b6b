"""Random scenes as the files that `acjax simulate` writes."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from acjax import io, simulate
from acjax.errors import InputError
from acjax.measuring.scene_sounds import Sounds
from acjax.physics.propagation import Propagation
from acjax.results import REFERENCE_PRESSURE, Spectra, level_db
from acjax.simulate.emitters import MAX_VALUES
from acjax.simulate.signals import record_with
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.lattice import Lattice
from acjax.spaces.space import Space

# Sources are drawn again where none can be, as behind a wall, up to this many times.
_DRAWS = 1000
# Sources on a mesh are drawn from its points, with this many steps along its longest span.
_SURFACE_STEPS = 100


@dataclass(frozen=True, eq=False)
class SceneWriter:
    """The options of `acjax simulate`, for sources in a `space` in the user's frame.

    `placed` are sources as (x, y, z) or (x, y, z, level), in place of random ones. Without
    `sounds`, all are monopoles at rest that play white noise.
    """

    array: Propagation
    space: Space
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
    placed: tuple[tuple[float, ...], ...] = ()
    sounds: Sounds | None = None

    def __post_init__(self) -> None:
        frequencies = self.frequencies or self.sample_rate / 2
        if not self.placed:
            self.array.check_use(self.space.extremes, frequencies)
        elif self.sounds is None or self.sounds.motion is None:
            places = np.array([row[:3] for row in self.placed])
            for place in places[~self.array.holds(places)]:
                raise InputError(
                    f"No source can be at {place.tolist()} m: that is behind a wall, inside the "
                    "sphere or away from the measured transfer functions. Correct --source."
                )
            self.array.check_use(places, frequencies)
        count = len(self.array.mics)
        rows = 2 * len(self.frequencies) * count or self.duration * self.sample_rate
        if not (values := rows * max(count, self.sources[1])) <= MAX_VALUES:
            raise InputError(
                f"A scene would take {values:,.0f} values; the limit is {MAX_VALUES:,}. "
                "Use a shorter --duration, or fewer frequencies."
            )

    @property
    def suffix(self) -> str:
        """Of the files: CSMs if there are `frequencies`, else recordings."""
        return ".npz" if self.frequencies else ".wav"

    @cached_property
    def _bounds(self) -> Float[np.ndarray, "3 2"]:
        """Of three numbers that `_placed` turns into positions, evenly spread over the space."""
        if not isinstance(self.space, Lattice):
            return np.array([[0.0, 1.0]] * 3)
        bounds = self.space.bounds
        if isinstance(self.space, Directions):
            bounds[1] = np.sin(np.radians(bounds[1]))
        return bounds

    @cached_property
    def _surface(self) -> Float[np.ndarray, "point 3"]:
        return self.space.with_step(self.space.spans.max() / _SURFACE_STEPS).points

    def _placed(self, drawn: Array) -> Float[np.ndarray, "source 3"]:
        values = np.array(drawn, float)
        if not isinstance(self.space, Lattice):
            return self._surface[(values[:, 0] * len(self._surface)).astype(int)]
        if isinstance(self.space, Directions):
            values[:, 1] = np.degrees(np.arcsin(values[:, 1].clip(-1, 1)))
        return self.space.position(values)

    @partial(jax.jit, static_argnums=0)
    def _draw(self, count_key: PRNGKeyArray, scene_key: PRNGKeyArray) -> tuple[Array, Array]:
        count = simulate.random_count(count_key, *self.sources)
        scene = simulate.uniform_scene(
            scene_key, self._bounds, self.sources[1], count=count, range_db=self.range_db
        )
        return scene.position, scene.power * REFERENCE_PRESSURE**2 * 10 ** (self.level / 10)

    def _sources(self, count_key: PRNGKeyArray, key: PRNGKeyArray) -> tuple[np.ndarray, np.ndarray]:
        """Their positions and powers."""
        if self.placed:
            rows = np.array([(*row, self.level)[:4] for row in self.placed])
            return rows[:, :3], REFERENCE_PRESSURE**2 * 10 ** (rows[:, 3] / 10)
        drawn, power = self._draw(count_key, key)
        positions = self._placed(drawn)
        for attempt in range(_DRAWS):
            if (held := self.array.holds(positions)).all():
                return positions, np.asarray(power)
            drawn, _ = self._draw(count_key, jax.random.fold_in(key, attempt))
            positions[~held] = self._placed(drawn)[~held]
        raise InputError(
            "Almost all of the region lies where no source can be, such as behind a wall. Give "
            "another region."
        )

    @partial(jax.jit, static_argnums=0)
    def _heard(self, key: PRNGKeyArray, array: Propagation, points: Array, power: Array) -> Array:
        noise = power.sum() * 10 ** (-self.snr / 10)
        if not self.frequencies:
            sound, length = (power, noise, float(self.coherent)), self.duration * self.sample_rate
            return record_with(key, array, points, *sound, self.sample_rate, round(length))
        scene, paths = (
            simulate.make_scene(points, power, coherence=self.coherent),
            array.paths(points),
        )

        def csm(key: PRNGKeyArray, frequency: Array) -> Array:
            transfer = array.transfer(paths, frequency / array.speed_of_sound)
            return simulate.sampled_csm(key, scene, transfer, self.snapshots, noise_power=noise).csm

        hertz = jnp.asarray(np.unique(self.frequencies))
        return jax.vmap(csm)(jax.random.split(key, len(hertz)), hertz)

    def write(self, path: Path, number: int) -> list[dict[str, object]]:
        """Write one scene, and return the place and level of its sources, strongest first."""
        key, array = jax.random.fold_in(jax.random.key(self.seed), number), self.array
        count_key, scene_key, sound_key = jax.random.split(key, 3)
        positions, power = self._sources(count_key, scene_key)
        offsets = positions - array.centroid
        more: list[dict[str, object]] = [{}] * len(power)
        if self.sounds is None:
            heard = np.asarray(self._heard(sound_key, array, offsets, power))
        else:
            rng, count = np.random.default_rng([self.seed, number]), np.count_nonzero(power)
            heard, more = self.sounds.record(
                rng,
                array,
                positions[:count],
                power[:count],
                (self.sample_rate, self.duration),
                coherent=self.coherent,
                far=isinstance(self.space, Directions) and not self.placed,
            )
            heard += heard.std() * 10 ** (-self.snr / 20) * rng.standard_normal(heard.shape, "f")
        if self.frequencies:
            spectra = Spectra(heard, np.unique(self.frequencies), self.snapshots)
            mics = array.mics + array.centroid
            io.write_csm(path, spectra, mics, speed_of_sound=array.speed_of_sound)
        else:
            io.write_wav(path, heard, self.sample_rate)
        order = np.argsort(-power, kind="stable")[: np.count_nonzero(power)]
        names = ("x_m", "y_m", "z_m", "level_db", "azimuth_deg", "elevation_deg")
        table = np.column_stack([positions, level_db(power), angles_deg(offsets)])[order].round(6)
        if isinstance(self.space, Directions) and not self.placed:
            rows = [[None] * 3 + row[3:] for row in table.tolist()]
        else:
            rows = table[:, :4].tolist()
        return [
            dict(zip(names, row, strict=False)) | more[i]
            for row, i in zip(rows, order, strict=True)
        ]
