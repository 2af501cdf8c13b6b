"""Putting channels that each state their own rate, start and length on one time axis."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from acjax.errors import InputError

# In samples. It turns the phase by 9° at the Nyquist frequency, and allows for rounded times.
_START_TOLERANCE = 0.05


class Timing(NamedTuple):
    """When a channel was sampled.

    Attributes:
        name: What messages call the channel.
        sample_rate: In Hz; 0 if it is not stated.
        length: Number of samples.
        start: Time of the first sample in s, if it is stated.
    """

    name: object
    sample_rate: float
    length: int
    start: float | None = None


class Alignment(NamedTuple):
    """The stretch of time that the channels in use share.

    Attributes:
        sample_rate: In Hz; 0 if it is not stated.
        length: Number of samples in it.
        skips: For each channel, its samples before that stretch; None for an excluded channel
            that does not have samples at those times.
    """

    sample_rate: float
    length: int
    skips: list[int | None]


def align(channels: Sequence[Timing], exclude: Collection[int]) -> Alignment:
    """Refuses channels that do not belong together, except the numbers, from 1, in `exclude`."""
    used = {n: c for n, c in enumerate(channels, 1) if n not in exclude}
    used = used or dict(enumerate(channels, 1))
    rate = _common(used, [c.sample_rate for c in used.values()], "samples per second")
    latest = max(used.values(), key=lambda c: (c.start is not None, c.start))

    def lead(channel: Timing) -> float:
        if channel.start is None or latest.start is None:
            return 0.0
        return (latest.start - channel.start) * rate

    def skip(channel: Timing) -> int | None:
        whole = round(lead(channel))
        on_time = abs(lead(channel) - whole) <= _START_TOLERANCE and 0 <= whole < channel.length
        return whole if on_time and channel.sample_rate == rate else None

    for channel in used.values():
        if skip(channel) is None or (not rate and channel.start not in (None, latest.start)):
            raise InputError(
                f"{channel.name} starts {(latest.start or 0) - (channel.start or 0):.6g} s before "
                f"{latest.name}, so they have no sampling instant in common. Export the channels "
                "on one time base, or leave some out with --exclude."
            )
    left = {channel.length - round(lead(channel)) for channel in used.values()}
    if len(left) > 1:  # Channels that do not end together must at least be equally long.
        _common(used, [c.length for c in used.values()], "samples")
    length = min(left)
    skips = [
        first if (first := skip(c)) is not None and first + length <= c.length else None
        for c in channels
    ]
    return Alignment(rate, length, skips)


def _common(channels: dict[int, Timing], values: list[float], unit: str) -> float:
    """The value that all channels have; refuses them by the name of the odd one out."""
    usual = max(set(values), key=lambda value: (values.count(value), -values.index(value)))
    example = list(channels.values())[values.index(usual)]
    for (number, channel), value in zip(channels.items(), values, strict=True):
        if value != usual:
            raise InputError(
                f"{channel.name} has {value:,.10g} {unit}, but {example.name} has {usual:,.10g}. "
                f"If it is no microphone, give --exclude {number}; otherwise export them again."
            )
    return usual
