"""Where the sources are, how strong, and how coherent."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, ScalarLike


class Scene(NamedTuple):
    """Monopoles in a fixed number of slots; a slot with no power is empty.

    Each source emits a mix of one signal that all share and a signal of its own, so the
    coherence of sources i and j is coherence[i] · coherence[j].

    Attributes:
        position: Location in m.
        power: Mean-square pressure that the source alone gives at the array's centroid, in Pa².
        coherence: Share of its power that is the shared signal: 0 incoherent, 1 coherent.
        phase: Phase in radians of the shared signal from this source at the array's centroid.
    """

    position: Float[Array, "source 3"]
    power: Float[Array, " source"]
    coherence: Float[Array, " source"]
    phase: Float[Array, " source"]


def make_scene(
    position: Float[ArrayLike, "source 3"],
    power: ArrayLike = 1.0,
    *,
    coherence: ArrayLike = 0.0,
    phase: ArrayLike = 0.0,
) -> Scene:
    """A scene of the given sources; a scalar applies to all of them."""
    position = jnp.asarray(position, float)
    each = (
        jnp.broadcast_to(jnp.asarray(x, float), len(position)) for x in (power, coherence, phase)
    )
    return Scene(position, *each)


def random_count(key: PRNGKeyArray, low: ScalarLike, high: ScalarLike) -> Int[Array, ""]:
    """A number of sources, uniform from `low` to `high`, both included."""
    return jax.random.randint(key, (), low, high + 1)


def _fill(
    key: PRNGKeyArray,
    position: Float[Array, "source 3"],
    count: ScalarLike | None,
    range_db: ScalarLike,
    coherence: ArrayLike,
) -> Scene:
    below, turn = jax.random.uniform(key, (2, len(position)))
    power = 10 ** (below.at[0].set(0) * range_db / -10)
    if count is not None:
        power = jnp.where(jnp.arange(len(position)) < count, power, 0)
    return make_scene(position, power, coherence=coherence, phase=2 * jnp.pi * turn)


def uniform_scene(
    key: PRNGKeyArray,
    bounds: Float[ArrayLike, "3 2"],
    slots: int,
    *,
    count: ScalarLike | None = None,
    range_db: ScalarLike = 0.0,
    coherence: ArrayLike = 0.0,
) -> Scene:
    """Sources anywhere in a box, with random phases.

    Args:
        key: PRNG key.
        bounds: Lowest and highest x, y and z in m, such as `Grid.bounds`.
        slots: Largest number of sources.
        count: Number of sources, which may be traced; all slots by default.
        range_db: The first source has 1 Pa²; the others are uniform in level this far below it.
        coherence: See `Scene`.
    """
    place_key, fill_key = jax.random.split(key)
    low, high = jnp.asarray(bounds, float).T
    position = low + (high - low) * jax.random.uniform(place_key, (slots, 3))
    return _fill(fill_key, position, count, range_db, coherence)


def grid_scene(
    key: PRNGKeyArray,
    points: Float[ArrayLike, "point 3"],
    slots: int,
    *,
    count: ScalarLike | None = None,
    range_db: ScalarLike = 0.0,
    coherence: ArrayLike = 0.0,
) -> tuple[Scene, Int[Array, " source"]]:
    """Sources on distinct `points`, and the index of each; otherwise as `uniform_scene`."""
    place_key, fill_key = jax.random.split(key)
    points = jnp.asarray(points, float)
    _, cells = jax.lax.top_k(jax.random.uniform(place_key, (len(points),)), slots)
    return _fill(fill_key, points[cells], count, range_db, coherence), cells
