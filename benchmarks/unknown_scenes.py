"""Scenes with an unknown number of sources, after AcouPipe's defaults, and harder variants."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from acjax import geometry
from acjax.metrics import match
from acjax.results import Sources
from acjax.simulate import Mismatch, make_scene, mismatched_transfer, sampled_csm
from acjax.spaces.grid import Grid

SPEED_OF_SOUND = 343.0
GRID = Grid(x=(-0.5, 0.5), y=(-0.5, 0.5), z=0.5, shape=(64, 64))
RADIUS = 0.05  # within which a source counts as found
SLOTS = 16

_LAYOUTS: dict[str, Callable[[], Array]] = {
    "vogel16": partial(geometry.vogel_spiral, 16),
    "ring32": geometry.ring,
    "spiral38": partial(geometry.log_spiral, 38, inner_ratio=0.2),
    "vogel64": geometry.vogel_spiral,
    "spiral128": partial(geometry.log_spiral, 128, arms=8, inner_ratio=0.15, turns=0.6),
}
ARRAYS = tuple(_LAYOUTS)


def array(name: str) -> np.ndarray:
    """A test array with an aperture of 1 m, centred on the origin."""
    mics = np.asarray(_LAYOUTS[name](), float)
    return (mics - mics.mean(axis=0)) / float(geometry.aperture(mics))


class Conditions(NamedTuple):
    """How scenes depart from the defaults.

    Attributes:
        jitter: Standard deviation of each microphone coordinate, in m.
        snapshots: Number of averages.
        noise: The noise power is uniform in this range, as a share of the sources' total.
        coherence: Of all sources.
        floor: Pressure reflection coefficient of a floor at y = −0.6 m.
        pair: If above zero, there are two sources, this far apart in m.
        under_db: If above zero, there are two sources, the second this much weaker.
        sources: If above zero, there are this many sources.
    """

    jitter: float = 1e-3
    snapshots: float = 1000.0
    noise: tuple[float, float] = (0.0, 0.1)
    coherence: float = 0.0
    floor: float = 0.0
    pair: float = 0.0
    under_db: float = 0.0
    sources: int = 0


# The Helmholtz number and the conditions of each comparison between the network and the fit.
HARD = {
    "Default, He 4": (4, Conditions()),
    "SNR −15 dB, He 4": (4, Conditions(noise=(31.6, 31.6))),
    "4 snapshots, He 4": (4, Conditions(snapshots=4.0)),
    "1 snapshot, He 4": (4, Conditions(snapshots=1.0)),
    "Coherent, He 4": (4, Conditions(coherence=1.0)),
    "12 coherent sources, He 16": (16, Conditions(coherence=1.0, sources=12)),
    "Reflecting floor, He 4": (4, Conditions(floor=0.9)),
    "A pair a third of the Rayleigh limit apart, He 2": (2, Conditions(pair=0.1)),
}


class Scenes(NamedTuple):
    """CSMs with their truth."""

    csm: np.ndarray
    truths: list[Sources]
    noise_power: np.ndarray


def _scene(
    key: PRNGKeyArray, mics: Array, frequency: Array, given: Conditions
) -> tuple[Array, ...]:
    keys = jax.random.split(key, 8)
    count = jnp.minimum(1 + jax.random.poisson(keys[0], 3), 10)
    count = jnp.where(given.sources > 0, given.sources, count)
    xy = 0.1688 * jax.random.truncated_normal(keys[1], -0.5 / 0.1688, 0.5 / 0.1688, (SLOTS, 2))
    power = jax.random.rayleigh(keys[2], 5.0, (SLOTS,))
    phase = jax.random.uniform(keys[3], (SLOTS,), maxval=2 * jnp.pi)

    beside = 0.5 * xy[0] + given.pair * jnp.array([jnp.cos(phase[-1]), jnp.sin(phase[-1])])
    xy = jnp.where(given.pair > 0, xy.at[0].multiply(0.5).at[1].set(beside), xy)
    power = jnp.where(
        given.under_db > 0, power.at[1].set(power[0] / 10 ** (given.under_db / 10)), power
    )
    count = jnp.where(given.pair + given.under_db > 0, 2, count)

    position = jnp.pad(xy, ((0, 0), (0, 1)), constant_values=GRID.z)
    scene = make_scene(
        position, power * (jnp.arange(SLOTS) < count), coherence=given.coherence, phase=phase
    )
    heard = partial(
        mismatched_transfer,
        keys[4],
        mics=mics,
        frequency=frequency,
        mismatch=Mismatch(given.jitter),
    )
    image = position.at[:, 1].set(-1.2 - position[:, 1])
    direct, mirrored = (jnp.linalg.norm(x, axis=-1, keepdims=True) for x in (position, image))
    echo = (
        given.floor
        * direct
        / mirrored
        * jnp.exp(-2j * jnp.pi * frequency / SPEED_OF_SOUND * (mirrored - direct))
    )
    noise = scene.power.sum() * jax.random.uniform(keys[5], (), float, *given.noise)
    transfer = heard(position) + echo * heard(image)
    measured = sampled_csm(keys[6], scene, transfer, given.snapshots, noise_power=noise)
    # A single snapshot has only the power that it happened to draw.
    return (
        measured.csm,
        position,
        jnp.where(given.snapshots > 1, scene.power, measured.power),
        noise,
    )


_simulate = jax.jit(_scene)


def simulate(
    seed: int, count: int, mics: np.ndarray, helmholtz: float, given: Conditions
) -> Scenes:
    """`count` scenes at the frequency where the aperture is `helmholtz` wavelengths."""
    keys = jax.random.split(jax.random.key(seed), count)
    scenes = [_simulate(key, mics, helmholtz * SPEED_OF_SOUND, given) for key in keys]
    csm, position, power, noise = (np.stack(part) for part in zip(*scenes, strict=True))
    return Scenes(csm, [Sources(x, p, p > 0) for x, p in zip(position, power, strict=True)], noise)


def coverage(truths: list[Sources], results: list[Sources]) -> list[float]:
    """How often the 95% intervals hold the truth: for x and y, and for the level."""
    position: list[bool] = []
    level: list[bool] = []
    for truth, found in zip(truths, results, strict=True):
        assert found.position_std is not None and found.level_std_db is not None
        true, fitted, _ = match(truth.position[truth.valid], found.position[found.valid], RADIUS)
        error = np.abs(truth.position[true] - found.position[fitted])
        position.extend((error < 1.96 * found.position_std[fitted])[:, :2].ravel())
        error = np.abs(truth.level_db[true] - found.level_db[fitted])
        level.extend(error < 1.96 * found.level_std_db[fitted])
    return [float(np.mean(covered)) for covered in (position, level)]
