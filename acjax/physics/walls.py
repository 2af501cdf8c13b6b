"""Reflecting planes, by the method of images."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, ScalarLike

from acjax.errors import InputError
from acjax.physics.model import Effect, namespace, numbers, unit_vectors
from acjax.physics.rays import Paths, length
from acjax.physics.round_jet import RoundJet
from acjax.physics.shear_layer import ShearLayer
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import as_array, is_traced

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

# Cosines and sines under this count as zero, which allows for normals typed to three decimals.
_SQUARE = 2e-3
# In m. A microphone this near to a wall is flush with it.
_FLUSH = 1e-3
# Time grows with the number of images.
MAX_IMAGES = 2000
# Behind a wall the echoes fade out over this share of a point's distance from the centroid.
_FADE = 0.05


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Walls(Effect):
    """A floor, a corner, a tunnel or a box: planes that are parallel or at right angles.

    A point behind a wall has no echoes, or it would sound like its mirror image in front of it.

    Attributes:
        points: A point of each wall in m, with shape (wall, 3), or (3,) for one wall.
        normals: A vector at right angles to each. Its sign matters only if the array lies in the
            wall: it then points to the sources.
        factors: The share of the pressure that is reflected, from −1 to 1, for all or for each.
        reflections: The most that a ray makes between each pair of facing walls.
        pairs: The indices of facing walls, or a lone wall's twice. They follow from the normals.
    """

    points: Any
    normals: Any
    factors: Any = 1.0
    reflections: int = field(default=2, metadata={"static": True})
    pairs: tuple[tuple[int, int], ...] = field(default=(), kw_only=True, metadata={"static": True})
    POSITIONS = ("points",)

    def __post_init__(self) -> None:
        # Found now, since the normals may be traced by the time they are used.
        if not self.pairs:
            object.__setattr__(self, "pairs", _pairs(self.normals))

    @property
    def description(self) -> str:
        count = len(self.points)
        return f"{count} wall{'s' * (count > 1)}, {len(self._orders()) - 1} image(s)"

    def checked(self) -> Walls:
        points = np.atleast_2d(numbers("points", self.points))
        normals = np.atleast_2d(numbers("normals", self.normals))
        factors = numbers("factors", self.factors)
        if points.shape != normals.shape or factors.shape not in ((), points.shape[:1]):
            raise InputError("Each wall needs a point (x, y, z), a normal and a reflection factor.")
        if abs(factors).max() > 1:
            raise InputError(f"A reflection factor lies from −1 to 1, not {factors.tolist()}.")
        if not isinstance(self.reflections, int | np.integer) or self.reflections < 1:
            raise InputError(f"reflections is a whole number from 1, not {self.reflections!r}.")
        walls = Walls(points, normals, factors, int(self.reflections))
        if (count := np.prod([float(len(each)) for each in walls._ranges()])) > MAX_IMAGES:
            raise InputError(
                f"{self.reflections} reflections between these walls make {count:,.0f} images; "
                f"the limit is {MAX_IMAGES:,}. Ask for fewer."
            )
        return walls

    def fitted(self, array: Propagation) -> Walls:
        if isinstance(array.medium, RoundJet):
            raise InputError("Echoes that cross a round jet are not modelled. Leave out the walls.")
        xp = namespace(self, array.mics)
        points, normals = (as_array(each).reshape(-1, 3) for each in (self.points, self.normals))
        normals = normals / xp.linalg.norm(normals, axis=1, keepdims=True)
        # Each normal is turned towards the facing wall, or else towards the array.
        facing = dict(self.pairs) | {second: first for first, second in self.pairs}
        middle = array.mics.mean(axis=0)
        inside = xp.stack([middle if i == j else points[j] for i, j in sorted(facing.items())])
        away = ((inside - points) * normals).sum(axis=1, keepdims=True) < -_FLUSH
        factors = xp.broadcast_to(as_array(self.factors), len(points))
        return replace(
            self, points=points, normals=xp.where(away, -normals, normals), factors=factors
        )

    def check_array(self, array: Propagation) -> None:
        heights = self._heights(self.points)
        if any(i != j and heights[j, i] <= _FLUSH for i, j in self.pairs):
            raise InputError("Two of the walls are the same plane. State it once.")
        for wall in np.flatnonzero(self._heights(array.mics).min(axis=0) < -_FLUSH):
            raise InputError(
                f"Some microphones lie behind wall {wall + 1}. Give the walls around the array, "
                "in the frame of its coordinates."
            )
        # A mirror image is exact only if the flow looks the same in the mirror.
        medium = array.medium
        if medium and abs(self.normals @ medium.mach).max() > _SQUARE:
            raise InputError("The flow must run along every wall. Leave out those that it meets.")
        if isinstance(medium, ShearLayer) and abs(self.normals @ medium.normal).max() > _SQUARE:
            raise InputError("With a shear layer, every wall must be at right angles to it.")

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        for wall in np.flatnonzero((self._heights(points) < -_FLUSH).all(axis=0)):
            raise InputError(
                f"The region lies behind wall {wall + 1}. Correct its position; if the array lies "
                "in that wall, give it a normal that points to the sources."
            )

    def holds(self, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        return (self._heights(points) >= -_FLUSH).all(axis=1)

    def _heights(self, points: Any) -> Float[Any, "point wall"]:
        return ((points[:, None] - self.points) * self.normals).sum(axis=-1)

    def _ranges(self) -> list[range]:
        most = self.reflections
        return [range(-1, 1) if i == j else range(-most, most + 1) for i, j in self.pairs]

    def _orders(self) -> np.ndarray:
        """For each image and pair, in which copy of the space between the pair it lies."""
        return np.array(list(itertools.product(*self._ranges())))

    def _images(self) -> tuple[Any, ...]:
        """The order, the flips and the reflection factor of each image."""
        first, second = np.transpose(self.pairs)
        orders = self._orders()
        orders = orders[orders.any(axis=1)]
        factors = self.factors[first] ** abs(orders // 2).astype(np.float32)
        factors *= self.factors[second] ** abs((orders + 1) // 2).astype(np.float32)
        return orders.astype(np.float32), (orders % 2).astype(np.float32), factors.prod(axis=1)

    def _shifts(self, positions: Any, order: Any, flip: Any) -> tuple[Any, Any]:
        """How far an image lies from these positions along each pair's normal, and the normals."""
        first, second = np.transpose(self.pairs)
        normals, origins = self.normals[first], self.points[first]
        # Copy n lies n widths along the first wall's normal, and is flipped if n is odd.
        widths = ((self.points[second] - origins) * normals).sum(axis=1)
        heights = ((positions[..., None, :] - origins) * normals).sum(axis=-1)
        return (order + flip) * widths - 2 * flip * heights, normals

    def with_images(
        self, positions: Float[np.ndarray, "point 3"]
    ) -> tuple[Float[np.ndarray, "image point 3"], Float[np.ndarray, " image"]]:
        """These positions and then their images, and the share of the pressure that each gets."""
        orders, flips, factors = self._images()
        shifts, normals = self._shifts(positions, orders[:, None], flips[:, None])
        return np.vstack([positions[None], positions + shifts @ normals]), np.append(1, factors)

    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        direct = inner.transfer(paths, inverse_wavelength)

        def add_image(total: Array, image: tuple[Array, ...]) -> tuple[Array, None]:
            order, flip, factor = image

            def mirrored(positions: Array) -> Array:
                return positions + matmul(*self._shifts(positions, order, flip))

            # Mirroring the array, not the source, keeps the centroid as the reference of all rays.
            effects = tuple(effect.mapped(mirrored) for effect in inner.effects)
            twin = inner._replace(mics=mirrored(inner.mics), effects=effects)
            heard = factor * twin.transfer(twin.paths(paths.points), inverse_wavelength)
            return total + heard.astype(total.dtype), None

        echoes, _ = jax.lax.scan(jax.checkpoint(add_image), jnp.zeros_like(direct), self._images())
        reach = _FADE * length(list(paths.points.T))[:, None]
        behind = jnp.clip(-self._heights(paths.points) / reach, 0, 1)
        return direct + echoes * (1 - behind**2 * (3 - 2 * behind)).prod(axis=1, keepdims=True)


def _pairs(normals: Any) -> tuple[tuple[int, int], ...]:
    if is_traced(normals):
        raise InputError("The normals of walls cannot be traced. Make the Walls outside jit.")
    normals = unit_vectors("normals", np.atleast_2d(numbers("normals", normals)), (-1, 3))
    parallel = np.linalg.norm(np.cross(normals[:, None], normals), axis=-1) < _SQUARE
    if not (parallel | (abs(normals @ normals.T) < _SQUARE)).all():
        raise InputError(
            "Walls must be parallel or at right angles to each other, since other corners hide "
            "some of their images. Keep those that reflect the most."
        )
    groups = sorted({tuple(np.flatnonzero(row).tolist()) for row in parallel})
    if not groups or max(map(len, groups)) > 2:
        raise InputError("Give one or two walls for each direction: the nearest on either side.")
    return tuple((group[0], group[-1]) for group in groups)
