"""A source's place and kind, and the small steps by which a fit changes them.

Positions have the centroid of the array as origin. Depth is measured by the angle arctan(r / R),
for the range r and the array's radius R: like a wavefront's curvature it goes as 1 / r far away,
and unlike that it stays finite up close.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.gridless.region import SearchRegion
from acjax.spaces.directions import sphere_frames

# In radii of the array. Up to here float32 still resolves a wavefront's curvature.
FARTHEST = 1e4
BEHIND = 1.5  # What is so many times as far as a source, or as the space, lies behind it.
PIECES = 64  # in which a line or a patch is drawn


class Source(NamedTuple):
    """One source. Each of a line, a pattern and a blur is there only where the data needs it.

    Attributes:
        ends: Its position in m, or the two ends of a line of incoherent elements.
        pattern: b, for the directivity b₀ + b₁₂₃ · u + b₄ s towards a microphone in the direction
            u, which is s radii of the array farther than their mean. None for a monopole.
        blur: The variance in rad² of its direction, from its own size or from turbulence.
    """

    ends: Float[np.ndarray, "end 3"]
    pattern: Float[np.ndarray, "5"] | None = None
    blur: float = 0.0

    @property
    def centre(self) -> Float[np.ndarray, "3"]:
        return self.ends.mean(axis=0)

    @property
    def is_line(self) -> bool:
        return len(self.ends) == 2

    @property
    def is_compact(self) -> bool:
        """Whether it sends one wave, so that its CSM has rank one."""
        return not (self.is_line or self.blur)


def within_reach(region: SearchRegion, points: np.ndarray) -> Float[np.ndarray, "point 3"]:
    """The points, brought in along their lines of sight to `FARTHEST`."""
    return points * np.minimum(FARTHEST * region.array.radius / region.reach(points), 1)[:, None]


class Axes(NamedTuple):
    """The three ways in which each of some points moves: two along the space, and one in depth.

    Attributes:
        steps: The move in m for a unit step. The first two have a length of one.
        sighted: Whether depth runs along the line of sight. Level with the array it runs straight.
        off_space: The step in depth that has taken the point out of the space.
    """

    steps: Float[np.ndarray, "point 3 3"]
    sighted: Bool[np.ndarray, " point"]
    off_space: Float[np.ndarray, " point"]


def axes_at(region: SearchRegion, points: np.ndarray) -> Axes:
    """The `Axes` of these points."""
    radius, frames = region.array.radius, region.space.frames(points)
    reach, placed = np.linalg.norm(points, axis=1), region.placed(points)
    depth, wanted = np.vecdot(frames[:, 2], points), np.vecdot(frames[:, 2], placed)
    sighted = (depth * wanted > (radius / 4) ** 2) & (abs(depth) > reach / 4)
    along_sight = points * ((radius + reach**2 / radius) / np.maximum(reach, 1e-9))[:, None]
    third = np.where(sighted[:, None], along_sight, radius * frames[:, 2])
    turned = np.arctan(reach / radius) - np.arctan(np.linalg.norm(placed, axis=1) / radius)
    steps = np.concatenate([frames[:, :2], third[:, None]], axis=1)
    return Axes(steps, sighted, np.where(sighted, turned, (depth - wanted) / radius))


def moved(
    region: SearchRegion, points: np.ndarray, axes: Axes, step: Float[np.ndarray, "point 3"]
) -> Float[np.ndarray, "point 3"]:
    """The points after a `step` along their `axes`."""
    radius = region.array.radius
    across = points + np.einsum("pa,pax->px", step[:, :2], axes.steps[:, :2])
    angle = np.maximum(np.arctan(np.linalg.norm(across, axis=1) / radius), 1e-9)
    # Nearer than a third of the distance given, or than the array's own radius, is no source.
    given = np.linalg.norm(region.placed(points), axis=1) / radius
    nearest = np.maximum(angle / 2, np.minimum(np.arctan(np.minimum(given / 3, 1)), angle))
    deeper = np.tan(np.clip(angle + step[:, 2], nearest, np.arctan(FARTHEST))) / np.tan(angle)
    straight = across + step[:, 2:] * axes.steps[:, 2]
    return np.where(axes.sighted[:, None], across * deeper[:, None], straight)


def level_ends(region: SearchRegion, ends: np.ndarray) -> Float[np.ndarray, "end 3"]:
    """The ends of a line, neither over 1.5 times as far beyond the space as the other.

    A line that ran off into the distance would be a point with a faint tail, to fit any echo with.
    """
    if len(ends) == 1:
        return ends
    beyond = region.reach(ends) / region.reach(region.placed(ends))
    return ends * np.minimum(1.5 * beyond.min() / beyond, 1)[:, None]


def pieces(region: SearchRegion, source: Source) -> Float[np.ndarray, "piece 3"]:
    """`PIECES` points along a line, or over a patch as its sound is spread; or all at one point."""
    along = (np.arange(PIECES) + 0.5) / PIECES
    # The order of the radii is shuffled, so that a blurred line is as wide all along.
    radius = np.sqrt(-2 * source.blur * np.log(along[np.arange(PIECES) * 27 % PIECES]))
    around = (
        region.reach(source.centre) * radius * np.exp(1j * np.pi * (1 + 5**0.5) * np.arange(PIECES))
    )
    across = np.column_stack([around.real, around.imag]) @ sphere_frames(source.centre[None])[0, :2]
    return source.ends[0] + np.outer(along, source.ends[-1] - source.ends[0]) + across
