"""The effects of propagation that the settings name."""

import os

import numpy as np
from jaxtyping import Bool, Float

from acjax import io, notation
from acjax.errors import InputError
from acjax.io.geometry import read_axes
from acjax.physics.absorption import Absorption
from acjax.physics.air import STANDARD_PRESSURE, temperature_c
from acjax.physics.directional import Directional
from acjax.physics.measured import Measured
from acjax.physics.model import Model
from acjax.physics.propagation import propagation
from acjax.physics.rigid_sphere import RigidSphere
from acjax.physics.symmetry import array_shape
from acjax.physics.walls import Walls
from acjax.settings import Settings


def effects_of(
    settings: Settings,
    mics: Float[np.ndarray, "mic 3"],
    kept: Bool[np.ndarray, " mic"],
    speed: float,
) -> list[Model]:
    """For the `kept` ones of a geometry's `mics`, where sound travels at `speed` in m/s."""
    effects: list[Model] = []
    if settings.wall:
        points, normals, factors = zip(*map(notation.wall, settings.wall), strict=True)
        effects.append(Walls(points, normals, factors, settings.reflections or Walls.reflections))
    if settings.rigid_sphere:
        effects.append(RigidSphere())
    if settings.humidity is not None:
        # A speed that is not that of air is refused by the model.
        warmth = np.clip(temperature_c(speed), -73, 200)
        effects.append(
            Absorption(settings.humidity, warmth, settings.pressure or STANDARD_PRESSURE)
        )
    which = np.flatnonzero(kept)
    if settings.mic_pattern is not None:
        # Axes point outward from the centroid of the whole array, whatever is excluded.
        whole = propagation(mics, model=Directional(settings.mic_pattern, _axes(settings, mics)))
        effects.append(whole.effects[0].for_mics(which))
    if settings.transfer is not None:
        measured = Measured(*io.read_transfer(settings.transfer)).checked()
        measured.require_mics(len(mics))
        effects.append(measured.for_mics(which))
    return effects


def _axes(settings: Settings, mics: Float[np.ndarray, "mic 3"]) -> object:
    axes = settings.mic_axes
    if axes is None and array_shape(mics).dimensions < 3:
        raise InputError("Say where the microphones point: --mic-axes X,Y,Z, outward or a file.")
    if isinstance(axes, str | os.PathLike) and axes != "outward":
        return read_axes(axes)
    return "outward" if axes is None else axes
