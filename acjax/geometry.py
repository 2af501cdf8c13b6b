"""Microphone layouts, in m. Each lies in z = 0 around the origin unless it says otherwise.

The layouts are pure functions of arrays: sizes may be traced, counts may not.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, ScalarLike

from acjax.errors import InputError


def _polar(radius: ArrayLike, angle: ArrayLike) -> Float[Array, "mic 3"]:
    x, y = radius * jnp.cos(angle), radius * jnp.sin(angle)
    return jnp.stack([x, y, jnp.zeros_like(x)], axis=-1)


def aperture(mics: Float[ArrayLike, "mic 3"]) -> Float[Array, ""]:
    """Largest distance between two microphones."""
    mics = jnp.asarray(mics)
    return jnp.sqrt(jnp.max(jnp.sum((mics[:, None] - mics) ** 2, axis=-1)))


def log_spiral(
    count: int = 64,
    diameter: ScalarLike = 1.03,
    *,
    arms: int = 1,
    inner_ratio: ScalarLike = 0.06,
    turns: ScalarLike | None = None,
) -> Float[Array, "mic 3"]:
    """Logarithmic spiral, dense at the centre, scaled so that its aperture is `diameter`.

    Args:
        count: Number of microphones.
        diameter: Aperture in m.
        arms: Number of equal arms, evenly rotated.
        inner_ratio: Innermost radius over outermost.
        turns: Revolutions of one arm; by default one per 9.4 microphones on it, a pitch at which
            microphones of successive turns do not line up.
    """
    arm, place = jnp.arange(count) % arms, jnp.arange(count) // arms
    steps = max(math.ceil(count / arms) - 1, 1)
    turns = steps / 9.4 if turns is None else turns
    along = place / steps
    mics = _polar(inner_ratio ** (1 - along), 2 * jnp.pi * (turns * along + arm / arms))
    return mics * diameter / aperture(mics)


def vogel_spiral(
    count: int = 64, radius: ScalarLike = 0.5, *, v: ScalarLike = 5.0
) -> Float[Array, "mic 3"]:
    """Vogel's spiral, r = R √(m / M) and φ = π m (1 + √V) for m = 1 to M (Castellini's Eq. 6)."""
    m = jnp.arange(1, count + 1)
    return _polar(radius * jnp.sqrt(m / count), 2 * jnp.pi * (m * (1 + jnp.sqrt(v)) / 2 % 1))


def ring(count: int = 32, radius: ScalarLike = 0.5) -> Float[Array, "mic 3"]:
    """Microphones evenly spaced on a circle, from +x towards +y."""
    return _polar(radius, 2 * jnp.pi * jnp.arange(count) / count)


def rectangle(nx: int = 4, ny: int = 4, pitch: ScalarLike = 0.042) -> Float[Array, "mic 3"]:
    """A regular lattice; x varies slowest, and both coordinates rise."""
    x, y = jnp.meshgrid(jnp.arange(nx) - (nx - 1) / 2, jnp.arange(ny) - (ny - 1) / 2, indexing="ij")
    return jnp.stack([x, y, jnp.zeros_like(x)], axis=-1).reshape(-1, 3) * pitch


def random_disc(
    key: PRNGKeyArray, count: int = 64, radius: ScalarLike = 0.5, *, depth: ScalarLike = 0.0
) -> Float[Array, "mic 3"]:
    """Microphones uniform over a disc, and over a range `depth` of z centred on zero."""
    area, turn, height = jax.random.uniform(key, (3, count))
    return _polar(radius * jnp.sqrt(area), 2 * jnp.pi * turn).at[:, 2].set(depth * (height - 0.5))


def uma16() -> Float[Array, "mic 3"]:
    """miniDSP's UMA-16 in the order of its USB channels, with the side that it hears towards +z.

    Seen from there, channels 1 to 8 run in pairs up the left half, and 9 to 16 down the right.
    """
    left = [(column, row) for row in range(4) for column in (1, 0)]
    right = [(column, row) for row in range(3, -1, -1) for column in (3, 2)]
    return rectangle(4, 4, 0.042)[jnp.array([4 * column + row for column, row in left + right])]


def _circle(count: int, radius: float, first_deg: float) -> Float[Array, "mic 3"]:
    return _polar(radius, jnp.radians(first_deg + 360 / count * jnp.arange(count)))


PRESETS: dict[str, Callable[[], Array]] = {
    "spiral64": log_spiral,
    "vogel64": vogel_spiral,
    "ring32": ring,
    "square16": rectangle,
    "uma16": uma16,
    # Seeed's ReSpeaker USB Mic Array (v2.0), 6-Mic Circular Array and XVF3800, by raw channel.
    "respeaker4": lambda: _circle(4, 0.032, 45),
    "respeaker6": lambda: _circle(6, 0.0463, 120),
    "respeaker-xvf3800": lambda: _circle(4, 0.033 * math.sqrt(2), -45),
}


def preset(name: str) -> Float[Array, "mic 3"]:
    """The layout called `name` in `PRESETS`."""
    if name not in PRESETS:
        raise InputError(f"There is no array preset {name!r}; choose from {', '.join(PRESETS)}.")
    return PRESETS[name]()
