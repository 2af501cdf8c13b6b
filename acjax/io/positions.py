"""Microphone coordinates from any format: their unit, and whether they can be an array's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.limits import MAX_MICS

LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}

# Numbers with no unit are taken as metres only for an array that could stand in a room.
MAX_UNNAMED_APERTURE = 10.0
MAX_UNNAMED_PITCH = 1.0
APERTURE_RANGE = (0.005, 2000.0)
# Arrays for flyovers and wind turbines reach this width in m; wider ones are rare.
MAX_USUAL_APERTURE = 50.0


class Geometry(NamedTuple):
    """An array as read from a file or a preset.

    Attributes:
        mics: Positions in m with shape (mic, 3), in channel order.
        unit: The unit that the file's numbers were in, a key of `LENGTH_UNITS`.
    """

    mics: np.ndarray
    unit: str

    @property
    def aperture(self) -> float:
        """Largest distance between two microphones in m."""
        return float(_distances(self.mics).max())


def check_length_unit(option: str, unit: str | None) -> None:
    """Refuses a value of this option that is neither None nor one of `LENGTH_UNITS`."""
    if unit is not None and unit not in LENGTH_UNITS:
        raise InputError(f"{option} must be one of {', '.join(LENGTH_UNITS)}, not {unit!r}.")


def checked_geometry(
    source: object,
    coordinates: ArrayLike,
    unit: str | None,
    remedy: str = "Name their unit with --array-unit (m, cm, mm or in).",
) -> Geometry:
    """Coordinates in `unit`, or in an unnamed one, as positions in m.

    Args:
        source: What messages call the origin of the coordinates.
        coordinates: Two or three per microphone, along either axis; z is 0 if left out.
        unit: A key of `LENGTH_UNITS`; None for metres if that is plausible.
        remedy: What to do about coordinates that do not look like metres.
    """
    values = np.asarray(coordinates)
    if values.ndim != 2 or not {2, 3} & set(values.shape) or values.dtype.kind not in "iuf":
        raise InputError(
            f"{source} has positions of shape {values.shape}; they must be real x, y and z for "
            "each microphone."
        )
    values = (values if values.shape[1] in (2, 3) else values.T).astype(float)
    if not 2 <= len(values) <= MAX_MICS:
        raise InputError(
            f"{source} has {len(values):,} microphone position(s); acjax takes 2 to {MAX_MICS:,}."
        )
    if not (usable := (abs(values) < 1e12).all(axis=1)).all():
        raise InputError(f"{source}: microphone {usable.argmin() + 1} has no finite position.")
    mics = np.pad(values, ((0, 0), (0, 3 - values.shape[1]))) * LENGTH_UNITS[unit or "m"]
    aperture, pitch = _aperture_and_pitch(mics)
    if not aperture:
        raise InputError(f"{source} puts every microphone at the same position.")
    if unit is None and not _fits_room(aperture, pitch):
        raise InputError(
            f"{source} names no unit, and in metres its microphones would span {aperture:.3g} m "
            f"and lie {pitch:.3g} m apart. {remedy}"
        )
    if not APERTURE_RANGE[0] <= aperture <= APERTURE_RANGE[1]:
        raise InputError(
            f"{source}: read in {unit or 'm'}, the microphones span {aperture:.3g} m, which is no "
            "array's size. Check the unit in the file and --array-unit."
        )
    return Geometry(mics, unit or "m")


def only_plausible(readings: list[np.ndarray]) -> int | None:
    """Which reading of some coordinates in m could stand in a room, if the others are no array."""
    usual = [
        index
        for index, mics in enumerate(readings)
        if APERTURE_RANGE[0] <= _distances(mics.clip(-1e12, 1e12)).max() <= MAX_USUAL_APERTURE
    ]
    if len(usual) != 1:
        return None
    aperture, pitch = _aperture_and_pitch(readings[usual[0]])
    return usual[0] if _fits_room(aperture, pitch) else None


def _aperture_and_pitch(mics: np.ndarray) -> tuple[float, float]:
    distances = _distances(mics)
    aperture = distances.max()
    np.fill_diagonal(distances, np.inf)
    return aperture, np.median(distances.min(axis=1))


def _fits_room(aperture: float, pitch: float) -> bool:
    return aperture <= MAX_UNNAMED_APERTURE and pitch <= MAX_UNNAMED_PITCH


def mics_for(source: object, channels: int, coordinates: ArrayLike) -> np.ndarray:
    """Coordinates in m as (mic, 3), once there is one position for each of `channels`."""
    mics = checked_geometry(source, coordinates, "m").mics
    if len(mics) != channels:
        raise InputError(f"{source} has {channels} channels, but {len(mics)} microphone positions.")
    return mics


def _distances(mics: np.ndarray) -> np.ndarray:
    return np.sqrt(sum((axis[:, None] - axis) ** 2 for axis in mics.T))
