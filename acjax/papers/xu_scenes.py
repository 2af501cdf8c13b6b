"""The task of Xu et al.: unit monopoles on a 15 × 15 grid, scored by the mean absolute error.

>>> setup = paper_setup(800.0)
>>> batch = examples(jax.random.key(0), 100, setup, sound=Sound(snr_db=40.0))
>>> power = acjax.source_map(batch.csm, setup.frequency, setup.mics, setup.grid)
>>> mae_av = mae(strength_map(power, setup), batch.strength).mean()
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from acjax import geometry
from acjax.papers.monopoles import Setup, Sound, measure
from acjax.simulate import grid_scene, random_count
from acjax.spaces.grid import Grid

FREQUENCIES = (100, 200, 300, 400, 500, 600, 800, 1000, 2000, 5000, 8000, 20000)
RANDOM_COUNT = (1, 25)


def paper_setup(frequency: float, cells: int = 15) -> Setup:
    """A logarithmic spiral of 1.03 m, and `cells` × `cells` that tile 1 m² at z = 1.2 m."""
    edge = 0.5 - 0.5 / cells
    grid = Grid((-edge, edge), (-edge, edge), 1.2, (cells, cells))
    return Setup(np.asarray(jax.jit(geometry.log_spiral)(), float), grid, float(frequency))


@dataclass(frozen=True)
class Placement:
    """Where the sources are and how strong; the defaults are the paper's.

    Attributes:
        count: Fewest and most sources, each in a cell of its own.
        range_db: The strongest has strength 1; the others are uniform in level this far below it.
        off_grid: Whether a source lies anywhere in its cell rather than at the centre.
    """

    count: tuple[int, int] = (6, 6)
    range_db: float = 0.0
    off_grid: bool = False


class Example(NamedTuple):
    """A CSM in Pa², and the true strength q₀ in each cell, in the order of `Grid.points`."""

    csm: Complex[Any, "*batch mic mic"]
    strength: Float[Any, "*batch point"]


SIX_UNIT_SOURCES, NO_NOISE = Placement(), Sound()


def example(
    key: PRNGKeyArray,
    setup: Setup,
    placement: Placement = SIX_UNIT_SOURCES,
    sound: Sound = NO_NOISE,
) -> Example:
    """One random scene."""
    count_key, scene_key, shift_key, noise_key = jax.random.split(key, 4)
    fewest, most = placement.count
    count = random_count(count_key, fewest, most) if fewest < most else None
    drawn, cells = grid_scene(
        scene_key, setup.grid.points, most, count=count, range_db=placement.range_db
    )
    position, strength = drawn.position, jnp.sqrt(drawn.power)
    if placement.off_grid:
        shift = jax.random.uniform(shift_key, (most, 3)) - 0.5
        position += shift * jnp.array([*setup.grid.spacing, 0])
    truth = strength @ jax.nn.one_hot(cells, setup.grid.size)
    return Example(measure(noise_key, position, strength, setup, sound), truth)


def examples(
    key: PRNGKeyArray,
    size: int,
    setup: Setup,
    placement: Placement = SIX_UNIT_SOURCES,
    sound: Sound = NO_NOISE,
) -> Example:
    """`size` scenes as NumPy arrays; in float64 under `jax.enable_x64`."""

    @jax.jit
    def draw(key: PRNGKeyArray, frequency: float) -> Example:
        one = partial(example, setup=setup._replace(frequency=frequency))
        return jax.vmap(partial(one, placement=placement, sound=sound))(jax.random.split(key, size))

    return jax.device_get(draw(key, setup.frequency))


def strength_map(power: ArrayLike, setup: Setup) -> Float[np.ndarray, "batch point"]:
    """The strengths q of level-true maps in Pa², each flat or with the grid's shape."""
    return np.asarray(setup.strength(setup.grid.points, np.reshape(power, (-1, setup.grid.size))))


def mae(
    strength: Float[Array | np.ndarray, "*batch point"],
    truth: Float[Array | np.ndarray, "*batch point"],
) -> Float[Array | np.ndarray, "*batch"]:
    """The mean over cells of |q − q₀| / max q₀; its mean over scenes is the paper's MAE_av."""
    return abs(strength - truth).mean(axis=-1) / truth.max(axis=-1)


def resolution_ratio(setup: Setup) -> float:
    """RRR: the grid's spacing over the Rayleigh limit 1.22 z c / (f D) (Eqs. 7 and 8)."""
    distance = abs(setup.grid.bounds[2].mean() - setup.mics[:, 2].mean())
    wavelength = setup.speed_of_sound / setup.frequency
    limit = 1.22 * distance * wavelength / float(geometry.aperture(setup.mics))
    return max(setup.grid.spacing) / limit
