"""Finds the recording or the CSM among the named arrays of a NumPy, MATLAB or HDF5 file."""

import fnmatch
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acjax.errors import InputError
from acjax.io.csm_file import CsmFile, checked_spectra
from acjax.io.files import (
    MAX_VARIABLES,
    Request,
    check_declared_size,
    listing,
    natural_key,
    shorten,
)
from acjax.io.positions import checked_geometry
from acjax.io.recording import (
    Decoder,
    Recording,
    array_decoder,
    in_units,
    join_channels,
    settle_sample_rate,
)
from acjax.io.units import stored_unit
from acjax.limits import MAX_MICS

# Names as `plain_name` gives them.
SAMPLE_RATE = r"fs|fshz|sr|rate|fsamp(le)?|sampl(e|ing)(rate|freq|frequency)(hz)?"
FREQUENCIES = r"(f|freqs?|frequency|frequencies)(hz)?"
MICS = r"mics|pmic|mpos|xyz|geometry|(mic|microphone)?(pos|positions?|coords|coordinates)m?"
SPEED_OF_SOUND = r"speedofsound|soundspeed|c0?"
TIME_AXIS = r"t|time|times"

_MIN_SAMPLES = 16


class Variable(NamedTuple):
    """A numeric array in a file, not yet loaded.

    Attributes:
        shape: As the program that saved it sees it.
        dtype: Type of its elements.
        load: Returns all of it.
        stream: Given the axis of time, returns a decoder; None if it can only be loaded whole.
        units: As the file spells them: one for all channels, or one for each.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]
    stream: Callable[[int], Decoder] | None = None
    units: tuple[str, ...] = ("",)

    @classmethod
    def of(cls, array: np.ndarray) -> "Variable":
        """An array that is in memory already."""
        return cls(array.shape, array.dtype, lambda: array)

    @property
    def size(self) -> int:
        """Number of elements."""
        return math.prod(self.shape)


@lru_cache(maxsize=MAX_VARIABLES)
def plain_name(name: str) -> str:
    """The last part of a variable's name, in lower case, with letters and digits only."""
    return re.sub(r"[^a-z0-9]", "", re.split(r"[/.@]", name)[-1].lower())


def as_columns(array: np.ndarray, time_axis: int) -> np.ndarray:
    """A view of a vector or matrix of samples with shape (sample, channel)."""
    return array[:, None] if array.ndim == 1 else array.T if time_axis else array


@dataclass(frozen=True)
class Variables:
    """The numeric arrays of one file.

    Attributes:
        path: The file.
        arrays: By name. "/" or "." stands before a member of a group or structure, and "@"
            before an HDF5 attribute.
    """

    path: Path
    arrays: Mapping[str, Variable]

    def __post_init__(self) -> None:
        check_count(self.path, len(self.arrays))

    def load(self, name: str) -> np.ndarray:
        """The whole array `name`."""
        array = self.arrays[name]
        check_declared_size(self.path, name, array.size * array.dtype.itemsize, whole=True)
        return array.load()

    def find(
        self, pattern: str, near: str = "", fits: Callable[[Variable], bool] = lambda _: True
    ) -> str | None:
        """The name of the array that `pattern` describes, preferring one in the group of `near`."""
        names = [
            name
            for name, array in self.arrays.items()
            if re.fullmatch(pattern, plain_name(name)) and array.dtype.kind != "c" and fits(array)
        ]
        inside = [name for name in names if f"{near}/".replace(".", "/").startswith(_owner(name))]
        deepest = max((len(_owner(name)) for name in inside), default=0)
        names = [name for name in inside if len(_owner(name)) == deepest] or names
        for other in names[1:]:
            if not np.array_equal(
                self.load(names[0]).ravel(), self.load(other).ravel(), equal_nan=True
            ):
                raise InputError(
                    f"{self.path} holds both {shorten(names[0])} and {shorten(other)}, and they "
                    "differ. Rename or remove the one that does not belong to the data."
                )
        return names[0] if names else None

    def number(self, pattern: str, near: str = "") -> float | None:
        """The one real number with a name that `pattern` describes."""
        name = self.find(pattern, near, lambda array: array.size == 1)
        return None if name is None else float(self.load(name).item())

    def describe(self, names: list[str]) -> str:
        """Names with their shapes, for a message."""
        return listing(f"{shorten(name)} {self.arrays[name].shape}" for name in names)

    def recording(self, name: str, sample_rate: float | None, time_axis: int) -> Recording:
        """The vector or matrix `name` as a recording, with its values as they are stored."""
        array = self.arrays[name]
        if array.dtype.kind == "c" or len(array.shape) not in (1, 2):
            raise InputError(
                f"{self.path}: {self.describe([name])} is neither real samples, as (sample, "
                "channel), nor a CSM. Pick another array with --variable."
            )
        rate = settle_sample_rate(self.path, self.number(SAMPLE_RATE, name), sample_rate)
        check_declared_size(self.path, name, array.size * array.dtype.itemsize, whole=False)
        if array.stream:
            decode = array.stream(time_axis)
        else:
            decode = array_decoder(as_columns(self.load(name), time_axis))
        length = array.shape[time_axis]
        return Recording((self.path,), rate, length, array.size // max(length, 1), decode)


def check_count(path: Path, count: int) -> None:
    """Refuses a file with more than `MAX_VARIABLES` entries."""
    if count > MAX_VARIABLES:
        raise InputError(
            f"{path} has more than {MAX_VARIABLES:,} variables. Save the data in a file of its own."
        )


def _owner(name: str) -> str:
    """The group, structure or dataset that `name` belongs to, as a prefix of names."""
    return "".join(f"{part}/" for part in re.split(r"[/.@]", name)[:-1] if part)


def interpret(
    variables: Variables,
    request: Request,
    *,
    csm_in_pascal: bool = False,
    mics_unit: str | None = None,
) -> Recording | CsmFile:
    """The recording or CSM in a file of no fixed layout, with what the file says about it."""
    sample_rate, variable = request.sample_rate, request.variable
    names = select(variables, variable) if variable else [_only_candidate(variables)]
    name = names[0]
    data: Recording | CsmFile
    if len(names) > MAX_MICS:
        raise InputError(
            f"--variable matches {len(names):,} arrays; the limit is {MAX_MICS:,} channels."
        )
    if len(names) > 1:
        parts = [_recording(variables, name, sample_rate) for name in names]
        data = join_channels(
            parts, [f"{name} in {variables.path}" for name in names], request.exclude
        )
    elif _is_csm(variables, name):
        if (found := variables.find(FREQUENCIES, name)) is None:
            raise InputError(
                f"{variables.path} holds the CSM {variables.describe([name])} but no frequency. "
                "Save it beside an array named frequencies, in Hz, in a .npz or .mat file."
            )
        spectra = checked_spectra(
            variables.path,
            variables.load(name),
            variables.load(found),
            variables.number("snapshots|averages", name),
        )
        data = CsmFile((variables.path,), spectra, in_pascal=csm_in_pascal)
    else:
        data = _recording(variables, name, sample_rate)
    return replace(
        data,
        mics=_mics(variables, name, data.channels, mics_unit) if request.with_mics else None,
        speed_of_sound=_speed_of_sound(variables, name),
        mach=stated_mach(variables, name),
    )


def select(variables: Variables, variable: str) -> list[str]:
    """The array that --variable names, or the vectors that its wildcards match."""
    wanted, arrays = variable.lstrip("/"), variables.arrays
    if wanted in arrays:
        return [wanted]
    names = [name for name in arrays if "@" not in name and fnmatch.fnmatchcase(name, wanted)]
    names = [name for name in names if arrays[name].size > 1]
    if not names or (len(names) > 1 and not all(_is_vector(arrays[name]) for name in names)):
        raise InputError(
            f"{variables.path} has no array {shorten(variable)!r}; it holds "
            f"{variables.describe(_data_names(variables))}. Name one with --variable."
        )
    return sorted(names, key=natural_key)


def _data_names(variables: Variables) -> list[str]:
    names = [name for name in variables.arrays if "@" not in name]
    return sorted(names, key=lambda name: variables.arrays[name].size < _MIN_SAMPLES)


def _is_vector(array: Variable) -> bool:
    return 1 <= len(array.shape) <= 2 and max(array.shape) == array.size


def _is_csm(variables: Variables, name: str) -> bool:
    shape, dtype = variables.arrays[name][:2]
    square = len(shape) in (2, 3) and 1 < shape[1] in (shape[0], *shape[2:])
    return plain_name(name) == "csm" or (square and (dtype.kind == "c" or len(shape) == 3))


def _only_candidate(variables: Variables) -> str:
    arrays, names = variables.arrays, _data_names(variables)
    if "csm" in names:
        return "csm"
    signals = [
        name
        for name in names
        if arrays[name].dtype.kind != "c"
        and len(arrays[name].shape) in (1, 2)
        and max(arrays[name].shape) >= _MIN_SAMPLES
        and not re.fullmatch(f"{MICS}|{FREQUENCIES}", plain_name(name))
    ]
    vectors = [name for name in signals if _is_vector(arrays[name])]
    matrices = [n for n in names if _is_csm(variables, n) or (n in signals and n not in vectors)]
    found = matrices or [name for name in vectors if not re.fullmatch(TIME_AXIS, plain_name(name))]
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(
            f"{variables.path} holds neither samples nor a CSM; its numeric arrays are "
            f"{variables.describe(names)}. If one of them is the data, name it with --variable."
        )
    wildcard = "" if matrices else ", or one per channel with a wildcard, as in --variable 'ch*'"
    raise InputError(
        f"{variables.path} holds several candidates: {variables.describe(found)}. "
        f"Pick one with --variable{wildcard}."
    )


def _recording(variables: Variables, name: str, sample_rate: float | None) -> Recording:
    """Time runs along the longer axis."""
    shape, dtype, *_, labels = variables.arrays[name]
    stored = variables.recording(name, sample_rate, int(len(shape) == 2 and shape[1] > shape[0]))
    if len(labels) not in (1, stored.channels):
        raise InputError(
            f"{variables.path}: {shorten(name)} has {stored.channels} channels, but {len(labels)} "
            "units. State one for all, or one for each."
        )
    units = [stored_unit(label, dtype) for label in labels]
    return in_units(stored, units * (stored.channels // len(units)))


def _mics(variables: Variables, near: str, channels: int, unit: str | None) -> np.ndarray | None:
    def fits(array: Variable) -> bool:
        return sorted(array.shape) in (sorted((channels, 2)), sorted((channels, 3)))

    name = "mics" if "mics" in variables.arrays else variables.find(MICS, near, fits)
    if name is None or channels == 1:
        return None
    if not fits(variables.arrays[name]):
        raise InputError(
            f"{variables.path} has {channels} channels, but {variables.describe([name])}. "
            f"Save one position per channel, as ({channels}, 3)."
        )
    values = variables.load(name)
    remedy = "Save them in metres, or in a file of their own for --array and --array-unit."
    values = values if len(values) == channels else values.T
    return checked_geometry(f"{name} in {variables.path}", values, unit, remedy).mics


def _speed_of_sound(variables: Variables, near: str) -> float | None:
    """As stated, or from a wavenumber k beside one frequency.

    A c or a k can be anything, so they count only where they give a speed of sound in air or water.
    """
    speed = variables.number(SPEED_OF_SOUND, near)
    if speed is None and (wavenumber := variables.number("k|wavenumber", near)):
        speed = 2 * math.pi * (variables.number(FREQUENCIES, near) or 0) / wavenumber
    if speed is None or variables.find("speedofsound|soundspeed", near):
        return checked_speed(variables.path, speed)
    return speed if 280 <= speed <= 400 or is_water(speed) else None


def is_water(speed_of_sound: float) -> bool:
    """Whether this is a speed of sound in fresh or sea water, at any temperature and depth."""
    return 1400 <= speed_of_sound <= 1600


def stated_mach(variables: Variables, near: str) -> tuple[float, ...] | None:
    """The Mach number as (x, y, z); a single number is along x, and NaN stands for unknown."""
    name = variables.find("mach(number)?", near, lambda array: array.size in (1, 3))
    if name is None or np.isnan(mach := variables.load(name).ravel().astype(float)).all():
        return None
    return tuple(np.pad(np.nan_to_num(mach), (0, 3 - len(mach))).tolist())


def checked_speed(path: Path, speed: float | None) -> float | None:
    """A speed of sound that a file states; None for the 0 or NaN that stands for unknown."""
    if speed is not None and (speed < 0 or speed == math.inf):
        raise InputError(f"{path} states a speed of sound of {speed:g} m/s. Correct or remove it.")
    return speed if speed is not None and speed > 0 else None
