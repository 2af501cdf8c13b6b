"""Every direction from which sound may reach an array, whether or not it is searched."""

import numpy as np
from jaxtyping import Float

from acjax.physics.propagation import Propagation
from acjax.physics.response import MAIN_LOBE
from acjax.physics.symmetry import array_shape
from acjax.spaces.directions import FAR, Directions
from acjax.spaces.grid import Grid
from acjax.spaces.lattice import Lattice
from acjax.spaces.space import Space

# An array this much thinner than it is long is sampled as a flat one.
_NEARLY_FLAT = 0.15


class AllDirections:
    """Points around an array, about as far away as a space that has its centroid as origin.

    A flat array hears direction cosines, and the same from both sides. So it gets a grid of those,
    on the side of the space. Any other array gets the whole sphere.

    Args:
        array: The array.
        space: The space.
        inverse_wavelength: f / c in 1/m.
        phase_step: Between neighbouring points, in radians RMS over the array.
        counts: The fewest and the most points along a diameter of the sphere.

    Attributes:
        lattice: Of direction cosines, or of directions.
        visible: Which of its points are directions.
        plane: For a flat array, unit vectors along it and towards the space; otherwise None.
    """

    def __init__(
        self,
        array: Propagation,
        space: Space,
        inverse_wavelength: float,
        phase_step: float,
        counts: tuple[int, int],
    ) -> None:
        self._space, self._radius = space, array.radius
        self._centre, shape = space.probes[0], array_shape(array.mics)
        self.plane = None
        extents = shape.extents[:1]
        if shape.extents[2] < _NEARLY_FLAT * shape.extents[0]:
            self.plane = _facing(shape.axes[min(shape.dimensions, 2) :], self._centre)
            extents = (array.mics @ self.plane[:2].T).std(axis=0)
        sides = np.ceil(4 * np.pi * inverse_wavelength * extents / phase_step).clip(*counts)
        self.lattice: Lattice
        if self.plane is None:
            self.lattice = Directions().with_step(2 * FAR / sides[0])
            self.visible = np.ones(self.lattice.size, bool)
        else:
            self.lattice = Grid((-1, 1), (-1, 1), 0, tuple(sides.astype(int)))
            self.visible = np.linalg.norm(self.lattice.points, axis=1) < 1

    @property
    def points(self) -> Float[np.ndarray, "point 3"]:
        """One for each visible direction."""
        return self.placed(self.lattice.points[self.visible])

    def placed(self, on_lattice: Float[np.ndarray, "point 3"]) -> Float[np.ndarray, "point 3"]:
        """Where each direction meets the space's surface, or would; not too near nor too far."""
        unit = on_lattice / FAR
        if self.plane is not None:
            upward = np.sqrt(np.maximum(1 - (on_lattice**2).sum(axis=1), 0))
            unit = np.column_stack([on_lattice[:, :2], upward]) @ self.plane
        farthest = 3 * max(float(np.linalg.norm(self._centre)), self._radius)
        # From far out, the line of sight decides where a point lands.
        met = self._space.along_sight(unit * 1e3 * farthest, self._radius)
        return unit * np.linalg.norm(met, axis=1, keepdims=True).clip(self._radius / 2, farthest)


def rough_directions(array: Propagation, space: Space, frequency: float) -> AllDirections:
    """Three directions to a beam width at this frequency, as far as that stays cheap."""
    return AllDirections(array, space, frequency / array.speed_of_sound, MAIN_LOBE / 3, (24, 64))


def _facing(normals: Float[np.ndarray, "n 3"], centre: np.ndarray) -> Float[np.ndarray, "3 3"]:
    """Two axes, as near to x and y as can be, and the mix of `normals` that points at `centre`."""
    hints = (
        np.vstack([centre / (np.linalg.norm(centre) or 1), np.eye(3)[::-1]]) @ normals.T @ normals
    )
    normal = next(hint for hint in hints if np.linalg.norm(hint) > 1e-3)
    normal = normal / np.linalg.norm(normal)
    frame = np.linalg.qr(np.vstack([normal, np.delete(np.eye(3), abs(normal).argmax(), 0)]).T).Q.T
    return np.vstack([frame[1:], normal])
