"""Where the settings say to look; where they do not, every direction that the array tells apart."""

import numpy as np
from jaxtyping import Float

from acjax.io.mesh import read_surface
from acjax.physics.propagation import Propagation
from acjax.physics.symmetry import array_shape
from acjax.settings import Settings
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

# An axis within a degree of the vertical, or of the horizontal, counts as that.
_LEVEL = np.sin(np.radians(1))
THROUGH_THE_ARRAY = (
    "The region runs through the array. If the sources are in front of it, give their z as "
    "--distance, in the frame of the microphone coordinates."
)
Span = tuple[float, float]


def search_space(settings: Settings, array: Propagation) -> tuple[Space, list[str]]:
    """The space in the user's frame, with few points, and a note on what it takes for granted."""
    if settings.area is not None:
        grid = settings.grid(np.inf)
        gap = np.linalg.norm(grid.nearest(array.centroid[None]) - array.centroid)
        through = gap <= array.radius / 50 and array_shape(array.mics).dimensions < 3
        return grid, [THROUGH_THE_ARRAY] if through else []
    if settings.surface is not None:
        body = read_surface(settings.surface, unit=settings.surface_unit)
        return body.exposed_to(array.mics + array.centroid), []
    if settings.plane is not None:
        corner, first_end, second_end = settings.plane
        return Plane(corner, first_end, second_end), []
    azimuth, elevation, notes = distinct_directions(array)
    if settings.directions is not None:
        azimuth, *given = settings.directions
        if given or np.ptp(elevation) == 180:
            elevation, notes = given[0] if given else elevation, []
    return Directions(azimuth, elevation, centre=array.centroid), notes


def distinct_directions(array: Propagation) -> tuple[Span, Span, list[str]]:
    """The azimuths and elevations in which no two directions sound the same, and why not more.

    A tilted line or plane has no such range. It gets all, and its sources are flagged `mirrored`.
    """
    shape, turn, upright = array_shape(array.mics), (-180.0, 180.0), (-90.0, 90.0)
    axis = shape.axes[0 if shape.dimensions == 1 else 2]
    vertical, level = np.hypot(*axis[:2]) < _LEVEL, abs(axis[2]) < _LEVEL
    if shape.dimensions == 3 or array.effects or not (vertical or level):
        return turn, upright, []
    if shape.dimensions == 1:
        note = "A line of microphones measures only the angle to itself."
        if vertical:
            return (0.0, 0.0), upright, [f"{note} The azimuth is unknown."]
        first = _half_turn(axis, 0)
        return first, (0.0, 0.0), [f"{note} It is given as an azimuth at no elevation."]
    note = "A flat array cannot tell its two sides apart, so only {} was searched."
    if vertical:
        return turn, (0.0, 90.0), [note.format("the side towards +z")]
    half = _half_turn(axis, 90)
    return half, upright, [note.format("the side from azimuth {:g}° to {:g}°".format(*half))]


def _half_turn(axis: Float[np.ndarray, "3"], back_deg: float) -> Span:
    """180° of azimuth, from so far before that of a level axis, taken from −45° up to 135°."""
    first = float((angles_deg(axis)[0].round(3) + 45) % 180 - 45 - back_deg)
    return first, first + 180


def measured_angles(mics: Float[np.ndarray, "mic 3"], space: Space | None) -> tuple[bool, bool]:
    """Whether the azimuth, and the elevation, that a search of `space` gives means anything."""
    shape = array_shape(mics)
    if shape.dimensions > 1 or not isinstance(space, Directions):
        return True, True
    vertical = bool(np.hypot(*shape.axes[0, :2]) < _LEVEL)
    return not vertical, vertical
