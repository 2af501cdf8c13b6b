"""How a search space, or an array, is laid flat for a picture, and from where that shows it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from acjax.outcome import Analysis, Detection
from acjax.physics.symmetry import array_shape
from acjax.report.camera import Camera
from acjax.report.photo import Photo, refuse_photo
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.grid import Grid
from acjax.spaces.lattice import Lattice
from acjax.spaces.plane import Plane

# Standard deviations that the ellipse around 95% of a two-dimensional normal reaches.
ELLIPSE_95 = 2.448
_ANGLES = "azimuth from +x towards +y, elevation towards +z"
# Channel numbers run into each other once neighbours are drawn at under this share of their gap.
_CROWDED = 0.6


def axis_title(label: str) -> str:
    """One of `Space.LABELS` as it is written along an axis: "x_m" gives "x [m]"."""
    return "{} [{}]".format(*label.split("_"))


class Projection:
    """The first two coordinates of the space of an analysis, as the axes of its maps.

    Attributes:
        extent: The outer edges of the map's cells: least and most across, then upwards.
        across: 1 if the first coordinate rises to the right, else −1.
        up: 1 if the second rises upwards, else −1.
        titles: Of the two axes.
        only_values: For each axis along which the space has no extent, its one value; else None.
        camera: If directions are drawn as a camera in the array sees them, that camera.
        sight: For a photo from the array: the point of the map straight ahead, and its distance.
    """

    def __init__(self, analysis: Analysis, photo: Photo | None = None) -> None:
        self._space = space = analysis.grid
        bounds, cell = space.picture
        half = np.where(cell > 0, cell / 2, cell.max())
        (x0, x1), (y0, y1) = (bounds + half[:, None] * [-1, 1]).tolist()
        self.extent = x0, x1, y0, y1
        self.only_values = [None if low < high else low for low, high in bounds.tolist()]
        self.titles = [
            axis_title(label) if measured or space.UNIT == "m" else f"{label.split('_')[0]} unknown"
            for label, measured in zip(space.LABELS, analysis.checks.measured_angles, strict=False)
        ]
        self._offset = space.probes[0] - analysis.checks.mics.mean(axis=0)
        self.across = self.up = 1
        self.camera: Camera | None = None
        self.sight: tuple[float, float, float] | None = None
        self._photo = photo
        if photo is not None and photo.from_array:
            self._look_from(analysis.checks.mics.mean(axis=0), photo)
        elif photo is not None:
            if isinstance(space, Directions):
                refuse_photo()
            left, right, bottom, top = photo.extent
            self.across, self.up = 1 if left < right else -1, 1 if bottom < top else -1
        elif not isinstance(space, Lattice) and self._looking @ self._offset < 0:
            self.across = -1  # The side of a body that was searched is the one to look at.

    def _look_from(self, centroid: Float[np.ndarray, "3"], photo: Photo) -> None:
        if isinstance(self._space, Directions):
            self.camera, self.sight = Camera(self._space, photo.extent), (0.0, 0.0, 1.0)
            self.extent, self.only_values = photo.extent, [None, None]
            self.titles = ["to the right [deg]", "upwards [deg]"]
            return
        ahead = float(self._looking @ self._offset / np.linalg.norm(self._looking))
        x, y = self._space.coordinates(centroid[None])[0, :2]
        self.across, self.sight = 1 if ahead > 0 else -1, (x, y, abs(ahead))

    @property
    def photo_extent(self) -> tuple[float, float, float, float]:
        """The photo's left, right, bottom and top edge on the map."""
        assert self._photo is not None
        x, y, distance = self.sight or (0.0, 0.0, 1.0)
        left, right, bottom, top = (distance * edge for edge in self._photo.extent)
        turn = self.across if self.sight else 1
        return x + turn * left, x + turn * right, y + bottom, y + top

    @property
    def ticks(self) -> list[dict[float, str] | None]:
        """For each axis, where its labels stand, unless any round numbers will do."""
        if self.camera:
            return [*self.camera.ticks]
        return [None if only is None else {only: f"{only:g}"} for only in self.only_values]

    def drawn(self, image: Float[np.ndarray, "nx ny"]) -> Float[np.ndarray, "mx my"]:
        """An `image_of` the space, as it fills the `extent`."""
        return self.camera.picture(image) if self.camera else image

    def position(self, at: Float[np.ndarray, "2"]) -> Float[np.ndarray, "3"]:
        """The point of the space that is drawn there; of a volume, midway through its depth."""
        space = self._space
        if self.camera:
            return self.camera.positions(at[None])[0]
        if isinstance(space, Lattice):
            return space.position(np.append(at, space.bounds[2].mean()))
        gaps = np.linalg.norm(space.coordinates(space.points)[:, :2] - at, axis=1)
        return space.points[gaps.argmin()]

    @property
    def limits(self) -> tuple[float, ...]:
        """The `extent` as it is drawn: left, right, bottom, top."""
        return *self.extent[:2][:: self.across], *self.extent[2:][:: self.up]

    @property
    def _axes(self) -> Float[np.ndarray, "2 3"]:
        """Unit vectors along the two coordinates, of any space but directions."""
        if isinstance(self._space, Plane):
            return self._space.edges[:2]
        return self._space.coordinates(np.eye(3)).T[:2]

    @property
    def _looking(self) -> Float[np.ndarray, "3"]:
        return -self.across * self.up * np.cross(*self._axes)

    def place(self, found: Detection) -> Float[np.ndarray, "2"]:
        """Where a source is drawn."""
        return self._flat(found.position)

    def ends(self, found: Detection) -> Float[np.ndarray, "2 2"] | None:
        """Where the ends of a line source are drawn."""
        return None if found.ends is None else np.array([*map(self._flat, found.ends)])

    def _flat(self, position: Float[np.ndarray, "3"]) -> Float[np.ndarray, "2"]:
        if self.camera:
            return self.camera.place(position)
        return self._space.coordinates(position[None])[0, :2]

    def radii(self, found: Detection) -> Float[np.ndarray, "2"] | None:
        """Of its 95% ellipse, if it has one."""
        if self.camera:
            return None
        std = found.direction_std_deg if isinstance(self._space, Directions) else found.position_std
        if std is not None and not isinstance(self._space, Directions):
            # The variances along the axes that give those of x, y and z. Axes that are turned by
            # about 45° share these alike, and the cut-off then gives a circle.
            std = np.sqrt(np.linalg.lstsq(self._axes.T**2, std**2, rcond=0.3)[0].clip(0))
        return None if std is None else ELLIPSE_95 * np.nan_to_num(std)

    @property
    def subject(self) -> str:
        """A few words on what the map shows."""
        space = self._space
        if isinstance(space, Grid):
            if len(space.shape) == 2:
                return f"z = {space.bounds[2].mean():g} m"
            return "highest level along z from {:g} to {:g} m".format(*space.bounds[2])
        if isinstance(space, Plane):
            angle = round(np.degrees(np.arccos(np.dot(*self._axes))))
            return (
                "in the plane" if angle == 90 else f"u and v meet at {angle}°, but are drawn square"
            )
        if isinstance(space, Directions):
            return "by direction"
        return f"on the mesh, highest level along {space.LABELS[2][0]}"

    @property
    def viewpoint(self) -> str:
        """From where the map shows the space."""
        if self.camera:
            return f"Seen from the array, looking towards {_heading(self.camera.axes[2])}"
        if isinstance(self._space, Directions):
            return f"Seen from outside: {_ANGLES}"
        towards = f"towards {_heading(self._looking)}"
        if self._looking @ self._offset > 0:
            return f"Seen from the array, looking {towards}"
        return f"Seen from behind the sources, looking at the array ({towards})"


class ArrayView(NamedTuple):
    """Where each microphone is drawn, the titles of the two axes, and from where that is seen."""

    places: Float[np.ndarray, "mic 2"]
    titles: list[str]
    viewpoint: str


def array_view(mics: Float[np.ndarray, "mic 3"]) -> ArrayView:
    """Along the axis that keeps the microphones best apart; if none does, by their directions."""

    def gaps(places: np.ndarray) -> np.ndarray:
        return KDTree(places).query(places, [2])[0][:, 0]

    pairs = [0, 1], [0, 2], [1, 2]
    kept = np.round([np.quantile(gaps(mics[:, pair]) / gaps(mics), 0.25) for pair in pairs], 1)
    if kept.max() < _CROWDED and array_shape(mics).dimensions == 3:
        titles = [axis_title(label) for label in Directions.LABELS[:2]]
        return ArrayView(
            angles_deg(mics - mics.mean(axis=0)), titles, f"Around their centre: {_ANGLES}"
        )
    pair = pairs[kept.argmax()]
    eye = np.cross(*np.eye(3)[pair])
    viewpoint = f"Seen from {_heading(eye)}, looking towards {_heading(-eye)}"
    return ArrayView(mics[:, pair], [axis_title(Grid.LABELS[axis]) for axis in pair], viewpoint)


def _heading(vector: Float[np.ndarray, "3"]) -> str:
    """An axis with its sign, such as −z, or else the components of the unit vector."""
    unit = (vector / np.linalg.norm(vector)).round(2)
    if np.count_nonzero(unit) > 1:
        return "({:z.2f}, {:z.2f}, {:z.2f})".format(*unit)
    return ("+" if unit.sum() > 0 else "−") + "xyz"[abs(unit).argmax()]
