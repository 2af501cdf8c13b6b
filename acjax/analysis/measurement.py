"""Pairing each channel of an input with a microphone position and a calibration."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from acjax import io
from acjax.analysis.beams import Site
from acjax.analysis.settings import Settings
from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.io.positions import checked_geometry
from acjax.physics.air import speed_of_sound
from acjax.physics.propagation import Flow

Input = PathLike | Iterable[PathLike] | io.Recording | io.CsmFile


@dataclass(frozen=True, eq=False)
class Measurement:
    """An open input, less the channels that the user excluded.

    Attributes:
        data: The input; None if only the array is of interest.
        site: The microphones and the air.
        columns: For each microphone, its channel in `data`, counted from 0.
        pascals: For each microphone, Pa per unit of `data`; None if that is not known.
        notes: What the user should know of the pairing.
    """

    data: io.Recording | io.CsmFile | None
    site: Site
    columns: Int[np.ndarray, " mic"]
    pascals: Float[np.ndarray, " mic"] | None
    notes: tuple[str, ...]


def open_input(source: Input, settings: Settings) -> io.Recording | io.CsmFile:
    """The input, opened unless it is open already."""
    if isinstance(source, io.Recording | io.CsmFile):
        return source
    return io.read_input(
        source,
        sample_rate=settings.sample_rate,
        variable=settings.variable,
        with_mics=settings.array is None,
    )


def open_measurement(source: Input | None, settings: Settings) -> Measurement:
    """Open the input, the geometry and the calibration, and check that they belong together."""
    data = None if source is None else open_input(source, settings)
    geometry = _geometry(data, settings)
    wired = _wiring(data, len(geometry.mics), settings)
    kept = ~np.isin(wired + 1, settings.exclude)
    mics, columns = geometry.mics[kept], wired[kept]
    if len(mics) < 2:
        raise InputError(f"--exclude leaves {len(mics)} channel(s); an array needs at least two.")
    if pairs := KDTree(mics).query_pairs(1e-6):
        first, second = sorted(columns[list(min(pairs))] + 1)
        raise InputError(
            f"Channels {first} and {second} have their microphones at the same position. "
            "Correct the geometry, or leave one out with --exclude."
        )
    notes = [] if geometry.unit == "m" else [f"The geometry was read in {geometry.unit}."]
    pascals = np.ones(len(mics)) if data is not None and data.in_pascal else None
    if settings.calibration is not None and data is not None:
        if data.in_pascal:
            notes.append("The input says that it is in Pa, and --calibration scales it further.")
        pascals = _calibration(data.channels, wired, settings)[kept]
    return Measurement(data, Site(mics, *_air(data, settings)), columns, pascals, tuple(notes))


def _geometry(data: io.Recording | io.CsmFile | None, settings: Settings) -> io.Geometry:
    if isinstance(settings.array, str | os.PathLike):
        return io.read_geometry(settings.array, unit=settings.array_unit)
    if settings.array is not None:
        return checked_geometry("array", settings.array, settings.array_unit)
    if data is None or data.mics is None:
        reason = "" if data is None else f"{data.paths[0]} holds no microphone positions. "
        raise InputError(f"{reason}Give a geometry file or a preset with --array.")
    return io.Geometry(data.mics, "m")


def _wiring(
    data: io.Recording | io.CsmFile | None, positions: int, settings: Settings
) -> Int[np.ndarray, " mic"]:
    """The channel, counted from 0, of each position in the geometry."""
    mapped, wired = settings.channel_map is not None, np.arange(positions)
    if settings.channel_map is not None:
        wired = io.read_channel_map(settings.channel_map)
    channels = wired.max() + 1 if data is None else data.channels
    name = "the array" if data is None else data.paths[0]
    for option, numbers in (
        ("--exclude", settings.exclude),
        ("--keep", settings.keep),
        ("--channel-map", wired + 1 if mapped else ()),
    ):
        for number in numbers:
            if number not in range(1, channels + 1):
                raise InputError(
                    f"{option} names channel {number}, but {name} has channels 1 to {channels}."
                )
    if len(wired) != positions:
        raise InputError(
            f"--channel-map lists {len(wired)} channels, but the geometry has {positions} "
            "positions. Give one channel for each position."
        )
    spare = set(range(positions + 1, channels + 1)) - set(settings.exclude)
    if not mapped and (spare or channels < positions):
        remedy = (
            "Say which channel each microphone has with --channel-map, or --exclude the last ones."
            if spare
            else "Check that they belong together, and that no channel's file is missing."
        )
        raise InputError(
            f"{name} has {channels} channels, but the geometry has {positions} positions. {remedy}"
        )
    return wired


def _calibration(channels: int, wired: np.ndarray, settings: Settings) -> Float[np.ndarray, " mic"]:
    assert settings.calibration is not None
    factors = io.read_calibration(settings.calibration, unit=settings.calibration_unit)
    if len(factors) in (1, channels):
        return np.broadcast_to(factors, channels)[wired]
    # One value per microphone is safe only where microphones and channels are in the same order.
    if len(factors) == len(wired) and (np.diff(wired) > 0).all():
        return factors
    raise InputError(
        f"{settings.calibration} has {len(factors)} values, but the input has {channels} channels. "
        "Give one value for all, or one for each channel, the excluded ones too."
    )


def _air(data: io.Recording | io.CsmFile | None, settings: Settings) -> tuple[float, Flow | None]:
    speed = settings.speed_of_sound or (data and data.speed_of_sound) or 343.0
    if settings.temperature is not None:
        speed = speed_of_sound(settings.temperature)
    if settings.mach is None and data is not None and data.mach and settings.area is not None:
        mach = ",".join(f"{part:.4g}" for part in data.mach)
        raise InputError(
            f"{data.paths[0]} states a flow, but not whether the array is in it. Give --mach "
            f"{mach}, with --shear-layer Z if the array is outside the flow, or --mach 0."
        )
    if settings.mach is None or not any(settings.mach):
        return float(speed), None
    return float(speed), Flow(settings.mach, settings.shear_layer)
