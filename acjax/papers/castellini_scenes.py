"""The task of Castellini et al.: three sources off any grid, and the errors of their Table 1.

>>> setup = paper_setup()
>>> csm, truth = examples(jax.random.key(0), 100, setup)
>>> found = acjax.locate(csm, setup.frequency, setup.mics, setup.grid, snapshots=1, count=3)
>>> table = statistics(ranked(found, setup), truth)
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from acjax import geometry
from acjax.papers.monopoles import Setup, Sound, measure
from acjax.results import Sources
from acjax.spaces.grid import Grid

SOURCES = 3
RANGE_DB = 20.0
SOUND = Sound(snr_db=30.0, multiplicative_share=0.5)

# Table 1 of the paper. Positions are in m, and levels in dB re the strongest source.
QUANTITIES = ("x1", "y1", "x2", "y2", "level2", "x3", "y3", "level3")
PAPER_MEAN = (0.005, -0.001, 0.006, -0.004, -0.03, -0.005, -0.015, -0.09)
PAPER_STD = (0.079, 0.083, 0.129, 0.135, 0.73, 0.189, 0.189, 2.29)


def paper_setup() -> Setup:
    """The Vogel spiral at 4 kHz, and ±0.5 m at z = 1 m; the grid's cells serve other methods."""
    grid = Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, (41, 41))
    return Setup(np.asarray(jax.jit(geometry.vogel_spiral)(), float), grid, 4000.0)


class Ranked(NamedTuple):
    """Three sources by falling strength.

    Attributes:
        position: In m.
        level_db: Sound power re that of the first.
    """

    position: Float[Array | np.ndarray, "*batch 3 3"]
    level_db: Float[Array | np.ndarray, "*batch 3"]

    @property
    def strength(self) -> Float[Array | np.ndarray, "*batch 3"]:
        """The strength q, with 1 for the first."""
        return 10 ** (self.level_db / 20)


def _uniform_ratio(per_decade: int, uniform: Array, range_db: float) -> Array:
    """Levels whose amplitudes (20 dB a decade) or powers (10 dB) are uniform over the range."""
    return per_decade * jnp.log10(1 - (1 - 10 ** (-range_db / per_decade)) * uniform)


# Readings of "normalized with respect to the source with the maximum strength and varied to have
# uniform distribution in a dynamic range of 20 dB": (three uniform numbers, that range) -> levels.
STRENGTHS: dict[str, Callable[[Array, float], Array]] = {
    "two-levels": lambda uniform, range_db: -range_db * uniform.at[0].set(0),
    "three-levels": lambda uniform, range_db: -range_db * uniform,
    "amplitudes": partial(_uniform_ratio, 20),
    "powers": partial(_uniform_ratio, 10),
}


def draw(
    key: PRNGKeyArray, setup: Setup, range_db: float = RANGE_DB, strengths: str = "two-levels"
) -> Ranked:
    """Sources uniform over the region, with one of `STRENGTHS` divided by the largest."""
    uniform = jax.random.uniform(key, (SOURCES, 4))
    low, high = setup.grid.bounds.T
    level = jnp.sort(STRENGTHS[strengths](uniform[:, 3], range_db), descending=True)
    return Ranked(low + (high - low) * uniform[:, :3], level - level[0])


def examples(
    key: PRNGKeyArray,
    size: int,
    setup: Setup,
    sound: Sound = SOUND,
    range_db: float = RANGE_DB,
    strengths: str = "two-levels",
) -> tuple[Complex[np.ndarray, "batch mic mic"], Ranked]:
    """The CSMs in Pa² of `size` scenes, and their sources, as NumPy arrays."""

    def example(key: PRNGKeyArray) -> tuple[Array, Ranked]:
        source_key, noise_key = jax.random.split(key)
        truth = draw(source_key, setup, range_db, strengths)
        position, strength = jnp.asarray(truth.position), jnp.asarray(truth.strength)
        return measure(noise_key, position, strength, setup, sound), truth

    return jax.device_get(jax.jit(jax.vmap(example))(jax.random.split(key, size)))


def ranked(found: Sources, setup: Setup) -> Ranked:
    """The first three of a batch of results, ranked as the paper ranks them.

    `Sources` are ordered by their power at the array, which also depends on their distance.
    """
    position = np.asarray(found.position)[:, :SOURCES]
    strength = np.asarray(setup.strength(position, found.power[:, :SOURCES]), float)
    order = np.argsort(-strength, axis=1, kind="stable")
    level = 20 * np.log10(np.maximum(np.take_along_axis(strength, order, 1), 1e-30))
    return Ranked(np.take_along_axis(position, order[..., None], 1), level - level[:, :1])


def errors(found: Ranked, truth: Ranked) -> Float[np.ndarray, "batch 8"]:
    """Found minus true, rank by rank, for each of `QUANTITIES`."""
    level = np.asarray(found.level_db - truth.level_db)[..., None]
    each = np.concatenate([np.asarray(found.position - truth.position)[..., :2], level], axis=-1)
    return np.delete(each.reshape(len(each), -1), 2, axis=1)


def matched(found: Ranked, truth: Ranked) -> Ranked:
    """`found` in the order that puts it nearest to `truth` in total distance."""
    orders = np.array(list(itertools.permutations(range(SOURCES))))
    position, level = np.asarray(found.position), np.asarray(found.level_db)
    distance = np.linalg.norm(position[:, orders] - np.asarray(truth.position)[:, None], axis=-1)
    best = orders[distance.sum(axis=-1).argmin(axis=1)]
    return Ranked(
        np.take_along_axis(position, best[..., None], 1), np.take_along_axis(level, best, 1)
    )


class Statistics(NamedTuple):
    """Errors over many scenes.

    Attributes:
        mean: Of each of `QUANTITIES`, with sources paired by rank as in the paper.
        std: The same for the standard deviation, which a few swapped ranks dominate.
        matched_median: Median absolute error of each, with sources paired by distance.
    """

    mean: Float[np.ndarray, "8"]
    std: Float[np.ndarray, "8"]
    matched_median: Float[np.ndarray, "8"]


def statistics(found: Ranked, truth: Ranked) -> Statistics:
    """The paper's Table 1, and medians after optimal matching."""
    by_rank, paired = errors(found, truth).astype(float), matched(found, truth)
    medians = np.median(abs(errors(paired, truth)), axis=0)
    return Statistics(by_rank.mean(axis=0), by_rank.std(axis=0), medians)
