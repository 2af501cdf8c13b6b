"""The random arrays, grids, sources and faults that the general network is trained on.

Lengths are in apertures and the speed of sound is 1, so a frequency is a Helmholtz number. No
array here is a layout of `acjax.geometry` or a measured one; those are kept for the tests.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from acjax.models.general import PHASE_STEPS
from acjax.models.problem import Problem, prepare, view
from acjax.models.tiles import Tiling
from acjax.physics.propagation import propagation
from acjax.physics.response import MAIN_LOBE
from acjax.simulate import Mismatch, Scene, make_scene, mismatched_transfer, sampled_csm

CELLS = 24
SLOTS = 26
SMEARED = 4  # how many sources get the spread of a Welch bin
LINE = 12  # how many points stand for a line source


class Example(NamedTuple):
    """A problem, with the true power (in its units) and number of sources in each cell."""

    problem: Problem
    gamma: Float[Array, "nx ny"]
    sources: Float[Array, "nx ny"]


class Dice:
    """Hands out random numbers from one draw, which compiles far faster than a key for each."""

    def __init__(self, key: PRNGKeyArray) -> None:
        self._pool, self._used = jax.random.uniform(key, (2048,), minval=1e-6), 0

    def uniform(self, low: Array | float = 0.0, high: Array | float = 1.0, *shape: int) -> Array:
        start, self._used = self._used, self._used + int(np.prod(shape))
        return low + (high - low) * self._pool[start : self._used].reshape(shape)

    def log_uniform(self, low: Array | float, high: Array | float) -> Array:
        return jnp.exp(self.uniform(jnp.log(low), jnp.log(high)))

    def normal(self, *shape: int) -> Array:
        return jax.scipy.special.ndtri(self.uniform(0.0, 1.0, *shape))

    def chance(self, probability: float) -> Array:
        return self.uniform() < probability


def _array(dice: Dice, count: int) -> Float[Array, "mic 3"]:
    """From ring-like to dense at the centre; at times elongated, at times not planar."""
    index = jnp.arange(count)
    radius = ((index + dice.uniform(0, 1, count)) / count) ** dice.log_uniform(0.1, 1.6) / 2
    turn = index * dice.uniform(0.1, 0.45) + dice.uniform(0, 1, count) * dice.log_uniform(0.03, 1)
    x, y = radius * jnp.cos(2 * jnp.pi * turn), radius * jnp.sin(2 * jnp.pi * turn)
    y = y * jnp.where(dice.chance(0.25), dice.uniform(0.4, 1), 1)
    z = dice.chance(0.15) * dice.uniform(-0.1, 0.1, count)
    return jnp.stack([x, y, z], axis=-1)


def _plane(dice: Dice) -> Callable[[Array], Array]:
    """The map from fractional cell indices to positions."""
    distance = dice.log_uniform(0.4, 4)
    step = distance * dice.log_uniform(0.15, 2) / CELLS * jnp.exp(0.15 * dice.normal(2))
    centre = distance * dice.chance(0.5) * dice.uniform(-0.4, 0.4, 2)

    def place(cells: Array) -> Array:
        xy = centre + step * (cells - (CELLS - 1) / 2)
        return jnp.concatenate([xy, jnp.full((len(cells), 1), distance)], axis=-1)

    return place


def _sources(dice: Dice, mic_count: int, phase_step: Array) -> tuple[Scene, Array]:
    """Sources placed in cell indices, and how much of one source each slot counts for."""
    slot = jnp.arange(SLOTS)
    beams = CELLS * phase_step / MAIN_LOBE
    most = jnp.minimum(min(SLOTS, mic_count // 2), 6 + 2 * beams**2)
    count = jnp.floor(dice.log_uniform(1.5, most + 2) - 0.5) * ~dice.chance(0.04)

    spread = dice.uniform(-0.5, CELLS - 0.5, SLOTS, 2)
    cluster = dice.uniform(6, CELLS - 7, 2) + dice.uniform(2, 5) * dice.normal(SLOTS, 2)
    cells = jnp.clip(jnp.where(dice.chance(0.35), cluster, spread), 0, CELLS - 1)
    cells = jnp.where(dice.chance(0.25), jnp.round(cells), cells)
    range_db = jnp.maximum(dice.uniform(-8, 30), 0)
    power = 10 ** (-range_db * dice.uniform(0, 1, SLOTS) / 10) * (slot < count)
    kind = dice.uniform()
    mixed = jnp.clip(dice.uniform(-1, 2, SLOTS), 0, 1)
    coherence = jnp.where(kind < 0.5, 0, jnp.where(kind < 0.8, 1, mixed))

    # One or two sources outside the grid.
    outside = dice.chance(0.25) & ((slot == 1) | ((slot == 2) & dice.chance(0.3)))
    away = dice.normal(SLOTS, 2)
    away = away / jnp.abs(away).max(-1, keepdims=True) * dice.uniform(0.55, 1.5, SLOTS, 1)
    cells = jnp.where(outside[:, None], CELLS * (0.5 + away), cells)

    # A line of incoherent points, at most half a beam apart, in the last slots.
    line = dice.chance(0.12) & (count > 0) & (slot >= SLOTS - LINE)
    start, end = dice.uniform(0, CELLS - 1, 2, 2)
    length = jnp.linalg.norm(end - start) * phase_step / MAIN_LOBE
    along = (SLOTS - 1 - slot[:, None]) / (LINE - 1) * jnp.minimum(1, LINE / 2 / length)
    cells = jnp.where(line[:, None], start + along * (end - start), cells)
    power = jnp.where(line, dice.log_uniform(0.3, 10) / LINE, power)
    worth = jnp.where(line, jnp.clip(1.5 * length, 1, LINE / 2) / LINE, power > 0)

    phase = dice.uniform(0, 2 * jnp.pi, SLOTS)
    return Scene(cells, power, jnp.where(line, 0, coherence), phase), worth


def _faulty_transfer(
    key: PRNGKeyArray, dice: Dice, position: Array, mics: Array, frequency: Array
) -> Array:
    """With errors of the array, and the smooth ones that directivity and a room give a source."""
    size = ~dice.chance(0.3) * dice.log_uniform(0.01, 0.6)
    mismatch = Mismatch(
        position=size * dice.uniform() / (2 * jnp.pi * frequency),
        gain_db=6 * size * dice.uniform(),
        phase=size * dice.uniform(),
        speed_of_sound=0.01 * size,
    )
    position = position.at[:, 2].multiply(1 + 0.03 * size * dice.normal(SLOTS))
    heard = mismatched_transfer(key, position, mics, frequency, mismatch, speed_of_sound=1.0)
    x, y = (mics[:, :2] / mics[:, :2].std(0) / 2).T
    shapes = jnp.stack([x, y, x * x - 0.25, y * y - 0.25, 2 * x * y])
    # A linear phase would move the source, so those two shapes change the amplitude alone.
    weights = dice.normal(SLOTS, 5) + 1j * dice.normal(SLOTS, 5).at[:, :2].set(0)
    return heard * jnp.exp(0.6 * size * dice.uniform() * weights @ shapes)


def _splat(cells: Array, values: Array) -> Float[Array, "nx ny"]:
    """Share each value among the four nearest cells, keeping its centroid."""
    x, y = jnp.maximum(1 - jnp.abs(cells.T[:, :, None] - jnp.arange(CELLS)), 0)
    return (x.T * values) @ y


def example(key: PRNGKeyArray, mic_count: int) -> Example:
    """One random training example for an array of `mic_count` microphones."""
    dice_key, fault_key, average_key = jax.random.split(key, 3)
    dice = Dice(dice_key)
    mics = _array(dice, mic_count)
    place = _plane(dice)
    points = place(jnp.indices((CELLS, CELLS)).reshape(2, -1).T)
    phase_step = jnp.maximum(dice.log_uniform(*PHASE_STEPS), dice.uniform(-0.5, PHASE_STEPS[1]))
    array = propagation(mics)
    extra_path = array.paths(points - array.centroid).extra_path.reshape(CELLS, CELLS, -1)
    path_step = jnp.maximum(*(jnp.diff(extra_path, axis=axis).std(-1).max() for axis in (0, 1)))
    frequency = phase_step / path_step / (2 * jnp.pi)

    scene, worth = _sources(dice, mic_count, phase_step)
    position = place(scene.position)
    heard = _faulty_transfer(fault_key, dice, position, mics, frequency)

    # To first order, the width of a bin adds an independent signal along ∂a/∂f.
    delay = array.paths(position[:SMEARED] - array.centroid).extra_path
    delay = delay - delay.mean(-1, keepdims=True)
    smear = dice.chance(0.35) * dice.log_uniform(0.01, 0.3) * delay / delay.std(-1).max()
    heard = jnp.concatenate([heard, smear * heard[:SMEARED]])
    extra = make_scene(scene.position[:SMEARED], scene.power[:SMEARED])
    emitters = jax.tree.map(lambda *parts: jnp.concatenate(parts), scene, extra)

    snapshots = jnp.floor(jnp.maximum(dice.log_uniform(0.15, 5000), 1))
    snr_db = dice.uniform(jnp.maximum(10 - 7 * jnp.log10(snapshots * mic_count), -15), 50)
    noise_power = jnp.maximum(scene.power.sum(), 1e-3) * 10 ** (-snr_db / 10)
    noise_power = noise_power * jnp.exp(dice.chance(0.3) * 0.3 * dice.normal(mic_count))
    measured = sampled_csm(average_key, emitters, heard, snapshots, noise_power=noise_power)

    told = snapshots * dice.chance(0.5)
    tiling = Tiling((CELLS, CELLS), CELLS**2)
    problem = prepare(measured.csm, view(tiling, points - array.centroid, array), frequency, told)
    gamma = _splat(scene.position, measured.power[:SLOTS]) / tiling.join(problem.unit)
    return Example(problem, gamma, _splat(scene.position, worth))
