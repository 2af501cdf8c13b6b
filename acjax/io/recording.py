"""Time signals that stay in their files until they are asked for."""

import math
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.alignment import Timing, align
from acjax.io.files import reading
from acjax.io.units import Unit
from acjax.limits import MAX_MICS

CHUNK_VALUES = 2**21

Chunks = Generator[np.ndarray, None, None]
Decoder = Callable[[int, int, int], Chunks]
"""Given (start, stop, size), yields those samples in new (sample, channel) arrays, each of `size`
samples but the last."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Samples of every channel, read from disk a chunk at a time.

    Attributes:
        paths: The files, in channel order if there is one per channel.
        sample_rate: Samples per second.
        length: Number of samples in each channel.
        channels: Number of channels.
        decode: The format's reader; `chunks` is the way to call it.
        mics: Microphone positions in m with shape (channel, 3), if the file holds them.
        speed_of_sound: In m/s, if the file states it.
        mach: Flow velocity over the speed of sound as (x, y, z), if the file states it.
        units: Of each channel; empty if the file states none. Samples that are stored in mV or kPa
            come in V or Pa.
        start: Time of the first sample in s, on the recorder's clock, if the file states it.
        cut_short: Whether the file is cut off after `length` samples, by an unknown number more.
    """

    paths: tuple[Path, ...]
    sample_rate: float
    length: int
    channels: int
    decode: Decoder = field(repr=False)
    mics: np.ndarray | None = field(default=None, repr=False)
    speed_of_sound: float | None = None
    mach: tuple[float, ...] | None = None
    units: tuple[Unit, ...] = field(default=(), repr=False)
    start: float | None = None
    cut_short: bool = False

    def __post_init__(self) -> None:
        if not self.length or not self.channels:
            raise InputError(f"{self.paths[0]} holds no samples. Record or export it again.")
        if self.channels > MAX_MICS:
            raise InputError(
                f"{self.paths[0]} has {self.channels:,} channels of {self.length:,} samples; "
                f"the limit is {MAX_MICS:,} channels."
            )

    @property
    def in_pascal(self) -> bool:
        """Whether the file says that the samples of every channel are pressures."""
        return {unit.name for unit in self.units} == {"Pa"}

    @property
    def duration(self) -> float:
        """Length in s."""
        return self.length / self.sample_rate

    def window(self, start: float | None = None, stop: float | None = None) -> tuple[int, int]:
        """The sample numbers, for `chunks` and `read`, of the times `start` and `stop` in s."""
        start, stop = start or 0.0, self.duration if stop is None else stop
        if 0 <= start < stop <= self.duration + 0.5 / self.sample_rate:
            return round(start * self.sample_rate), min(round(stop * self.sample_rate), self.length)
        raise InputError(
            f"{self.paths[0]} lasts {self.duration:g} s and has no part from {start:g} to "
            f"{stop:g} s. Give --start and --stop within it, the start first."
        )

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Samples `start` up to `stop`, as float32 (sample, channel) arrays of at most 8 MiB.

        Non-finite samples are passed on as they are. `start` and `stop` act as in a slice.
        """
        start, stop, _ = slice(start, stop).indices(self.length)
        return self._chunks(start, stop, CHUNK_VALUES // self.channels)

    def _chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        path = self.paths[0]
        if self.cut_short and stop == self.length:
            raise InputError(
                f"{path} is cut short after {self.duration:g} s. Copy it again, or use what there "
                "is with an earlier --stop."
            )
        with reading(path, "a recording"), closing(self.decode(start, stop, size)) as decoded:
            for span in spans(start, stop, size):
                chunk = next(decoded, np.empty(0))
                if (end := span.start + len(chunk)) < span.stop:
                    raise InputError(
                        f"{path} is cut short: it should last {self.duration:g} s, but has no "
                        f"samples past {end / self.sample_rate:g} s. Copy it again, or use what "
                        "there is with --stop."
                    )
                with np.errstate(over="ignore", invalid="ignore"):
                    chunk = np.ascontiguousarray(chunk, np.float32)
                yield chunk

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Samples `start` up to `stop` in one float32 array with shape (sample, channel)."""
        samples = np.empty((len(range(self.length)[start:stop]), self.channels), np.float32)
        filled = 0
        for chunk in self.chunks(start, stop):
            samples[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
        return samples


def spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `start` up to `stop`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def array_decoder(samples: np.ndarray) -> Decoder:
    """Serves a (sample, channel) array that is already in memory."""
    return lambda *window: (samples[span].copy() for span in spans(*window))


def settle_sample_rate(path: Path, stated: float | None, given: float | None) -> float:
    """The rate that the file states or the user gave; they must agree where there are both."""
    if given is not None and not 0 < given < math.inf:
        raise InputError(f"--sample-rate must be a positive number of Hz, not {given:g}.")
    if stated is None or not 0 < stated < math.inf:
        if given is None:
            raise InputError(f"{path} states no sample rate. Give it in Hz with --sample-rate.")
        return float(given)
    if given is not None and not math.isclose(stated, given, rel_tol=1e-5):
        raise InputError(
            f"{path} states a sample rate of {stated:g} Hz, but --sample-rate is {given:g}. "
            "Leave the option out."
        )
    return float(stated)


def in_units(stored: Recording, units: Sequence[Unit]) -> Recording:
    """The recording with each channel's stored values multiplied by the factor of its unit."""
    factors = np.array([unit.factor for unit in units], np.float32)

    def decode(*window: int) -> Chunks:
        with closing(stored.decode(*window)) as chunks:
            for chunk in chunks:
                with np.errstate(over="ignore", invalid="ignore"):
                    scaled = np.multiply(chunk, factors, dtype=np.float32)
                yield scaled

    unscaled = (factors == 1).all()
    return replace(stored, decode=stored.decode if unscaled else decode, units=tuple(units))


def join_channels(
    parts: Sequence[Recording], names: Sequence[object], exclude: Collection[int]
) -> Recording:
    """One recording from mono ones, which messages call by their `names`; see `align`."""
    timings = [
        Timing(n, p.sample_rate, p.length, p.start) for n, p in zip(names, parts, strict=True)
    ]
    rate, length, skips = align(timings, exclude)

    def channel(part: Recording, skip: int | None, start: int, stop: int, size: int) -> Iterator:
        if skip is None:
            return (np.zeros(span.stop - span.start, "f4") for span in spans(start, stop, size))
        return part._chunks(start + skip, stop + skip, size)

    def decode(*window: int) -> Chunks:
        sources = [channel(*pair, *window) for pair in zip(parts, skips, strict=True)]
        for columns in zip(*sources, strict=True):
            yield interleave(columns)

    return replace(
        parts[0],
        paths=tuple(dict.fromkeys(path for part in parts for path in part.paths)),
        sample_rate=rate,
        length=length,
        channels=len(parts),
        decode=decode,
        units=tuple(part.units[0] if part.units else Unit() for part in parts),
        start=None,
        cut_short=False,
    )


def interleave(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One (sample, channel) array from the samples of each channel."""
    length = len(columns[0])
    # Rows of odd length do not share cache sets, which would slow the transpose severalfold.
    rows = np.empty((len(columns), length | 17), np.result_type(*{c.dtype for c in columns}))
    for row, column in zip(rows, columns, strict=True):
        row[:length] = column.reshape(-1)
    return rows[:, :length].T.copy()
