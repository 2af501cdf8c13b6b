"""Pairing each channel of an input with a microphone position and a calibration."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from acjax import io
from acjax.errors import InputError
from acjax.io.csm_file import shown_sign, with_sign
from acjax.io.files import PathLike, Request
from acjax.io.inputs import open_files
from acjax.io.positions import checked_geometry
from acjax.io.response import Response, read_response
from acjax.io.wavefronts import sign_evidence
from acjax.limits import MAX_MICS
from acjax.measuring.effects import effects_of
from acjax.measuring.medium import medium_of
from acjax.measuring.pascals import pascals_per_unit
from acjax.measuring.search_space import search_space
from acjax.physics.propagation import Propagation, propagation
from acjax.settings import Settings
from acjax.spaces.space import Space

Input = PathLike | Iterable[PathLike] | io.Recording | io.CsmFile

_CONJUGATED = "The wavefronts show that the CSM is the conjugate of what its fftSign states."


@dataclass(frozen=True, eq=False)
class Measurement:
    """An open input, less the channels that the user excluded.

    Attributes:
        data: The input; None if only the array is of interest.
        array: The microphones and the air.
        space: Where sources are sought, in the user's frame; None if only channels are checked.
        columns: For each microphone, its channel in `data`, counted from 0.
        pascals: For each microphone, Pa per unit of `data`; None if that is not known.
        notes: What the user should know of the pairing.
        wired: For each position of the geometry, its channel, counted from 0.
        kept: For each position, whether it is one of the microphones.
        conjugated: Whether the wavefronts showed a stored CSM to have the other sign of FFT.
        response: Each microphone's gain and phase, if the user gave them.
    """

    data: io.Recording | io.CsmFile | None
    array: Propagation
    space: Space | None
    columns: Int[np.ndarray, " mic"]
    pascals: Float[np.ndarray, " mic"] | None
    notes: tuple[str, ...]
    wired: Int[np.ndarray, " position"]
    kept: Bool[np.ndarray, " position"]
    conjugated: bool
    response: Response | None = None

    @property
    def centred_space(self) -> Space:
        """The space with the centroid of the array as origin."""
        assert self.space is not None
        return self.space.seen_from(self.array.centroid)


def open_input(source: Input, settings: Settings) -> io.Recording | io.CsmFile:
    """The input, opened unless it is open already."""
    if isinstance(source, io.Recording | io.CsmFile):
        return source
    unused = set(settings.exclude)
    if settings.channel_map is not None:
        mapped = io.read_channel_map(settings.channel_map) + 1
        unused |= set(range(1, MAX_MICS + 1)) - set(mapped.tolist())
    request = Request(
        sample_rate=settings.sample_rate,
        variable=settings.variable,
        with_mics=settings.array is None,
        exclude=unused,
        channels=settings.channels,
        sample_format=settings.sample_format,
    )
    return open_files(source, request)


def open_measurement(
    source: Input | None, settings: Settings, *, searching: bool = False
) -> Measurement:
    """Open the input, the geometry and the calibration, and check that they belong together.

    It has a space if the settings name a region, or else if it is for `searching`.
    """
    searching = searching or settings.names_region
    data = None if source is None else open_input(source, settings)
    geometry = geometry_of(data, settings)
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
    pascals = None if data is None else pascals_per_unit(data, wired, kept, settings)
    speed, flow, remarks = medium_of(data, settings, searching)
    effects = effects_of(settings, geometry.mics, kept, speed)
    array = propagation(mics, speed, model=[flow, *effects] if flow else effects)
    space, assumed = search_space(settings, array) if searching else (None, [])
    notes += remarks + assumed
    if space is not None:
        array.check_use(space.extremes)
    conjugate = False
    if isinstance(data, io.CsmFile):
        chosen = settings.conjugate or settings.no_conjugate
        # Without a region nothing is located, and the sign does not matter.
        if data.sign_in_doubt and not chosen and searching:
            conjugate = _wavefront_sign(data, columns, array)
            data = with_sign(data, conjugate)
            notes += [_CONJUGATED] if conjugate else []
        if data.bands_per_octave and (settings.frequency or settings.band_type == "narrow"):
            notes.append(f"Each level is that of a stored 1/{data.bands_per_octave}-octave band.")
    response = _response(settings, columns)
    return Measurement(
        data, array, space, columns, pascals, tuple(notes), wired, kept, conjugate, response
    )


def _response(settings: Settings, columns: np.ndarray) -> Response | None:
    if settings.response is None:
        return None
    response = read_response(settings.response)
    if (listed := response.gain_db.shape[1]) <= columns.max():
        raise InputError(
            f"{settings.response} has {listed} channels, but channel {columns.max() + 1} is "
            "used. Check that it belongs to this array."
        )
    return response.of_channels(columns)


def _wavefront_sign(file: io.CsmFile, columns: np.ndarray, array: Propagation) -> bool:
    used = file.spectra._replace(csm=file.spectra.csm[:, columns[:, None], columns])
    return shown_sign(file, sign_evidence(used, array.mics, array.speed_of_sound))


def geometry_of(data: io.Recording | io.CsmFile | None, settings: Settings) -> io.Geometry:
    """Every position of the array, the excluded ones too."""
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
        if (channels, positions) == (6, 4):
            remedy += " A ReSpeaker USB array takes --channel-map 2-5, and an XVF3800 takes 3-6."
        if (channels, positions) == (8, 6):
            remedy += " A ReSpeaker 6-Mic Circular Array takes --channel-map 1-6."
        raise InputError(
            f"{name} has {channels} channels, but the geometry has {positions} positions. {remedy}"
        )
    return wired
