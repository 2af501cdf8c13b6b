"""A rotor's angle over time, from the pulses in one channel."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy import ndimage
from scipy.interpolate import CubicSpline

from acjax.errors import InputError
from acjax.io import Recording

# A rotor's inertia keeps one gap between pulses within this share of the gaps around it.
_UNEVEN = 0.2
# Over more pulses than this in a row, the count of those that are missing is a guess.
_MOST_MISSING = 3
_NEIGHBOURS = 9


def rotor_angle(recording: Recording, channel: int, pulses: int) -> tuple[CubicSpline, list[str]]:
    """The angle in radians by time, which is zero at the first pulse, and a note on missing pulses.

    Args:
        recording: All of it is read, so that a time window does not change the angle's zero.
        channel: Counted from 1.
        pulses: In one revolution.
    """
    name, times = f"Channel {channel} of {recording.paths[0]}", _pulse_times(recording, channel - 1)
    if len(times) <= 2 * pulses:
        raise InputError(
            f"{name} has {len(times)} pulse(s), and a tacho needs those of two revolutions or "
            "more. Check --tacho, or give --rpm."
        )
    gaps = np.diff(times)
    # Missing pulses only lengthen gaps, so the usual one is among the shorter.
    usual = ndimage.percentile_filter(gaps, 35, min(_NEIGHBOURS, len(gaps)), mode="mirror")
    steps = np.round(gaps / usual)
    wrong = (abs(gaps / usual - steps) > _UNEVEN) | (steps < 1) | (steps > _MOST_MISSING + 1)
    for index in np.flatnonzero(wrong):
        raise InputError(
            f"{name} is no steady tacho: at {times[index]:.4g} s its pulses are "
            f"{gaps[index] * 1000:.3g} ms apart, and around there {usual[index] * 1000:.3g} ms. "
            "Check --tacho, or give --rpm."
        )
    counts = np.append(0, steps.cumsum())
    # One mark of the rotor only, since its marks are never quite evenly spaced.
    once = counts % pulses == 0
    once = once if once.sum() > 2 else np.ones(len(counts), bool)
    missing = int(counts[-1]) + 1 - len(times)
    notes = [f"The tacho misses {missing} pulse(s), which were filled in."] * bool(missing)
    return CubicSpline(times[once], 2 * np.pi * counts[once] / pulses), notes


def _pulse_times(recording: Recording, column: int) -> Float[np.ndarray, " pulse"]:
    """When each pulse is halfway up. Pulses point away from where the channel mostly rests."""

    def chunks() -> Iterator[np.ndarray]:
        return (np.nan_to_num(chunk[:, column], posinf=0, neginf=0) for chunk in recording.chunks())

    lows, middles, highs = np.transpose([np.percentile(each, [0, 50, 100]) for each in chunks()])
    low, rest, high = lows.min(), np.median(middles), highs.max()
    # A square wave rests at either level; its rising edge is the one that counts.
    below = sum(np.count_nonzero(each < (low + high) / 2) for each in chunks()) / recording.length
    foot, top = (rest if below > 0.6 else low, high) if below > 0.4 else (rest, low)
    if top == foot:
        return np.empty(0)
    times, last, armed, done = [], 1.0, False, 0
    for chunk in chunks():
        level = np.append(last, (chunk - foot) / (top - foot))
        # A pulse counts only once the level has been under a quarter, so noise cannot double it.
        marked = np.flatnonzero((level[1:] >= 0.5) | (level[1:] < 0.25))
        resting = np.append(armed, level[1:][marked] < 0.25)
        rises = marked[resting[:-1] & ~resting[1:]]
        share = (0.5 - level[rises]) / (level[rises + 1] - level[rises])
        times.append((done + rises - 1 + share) / recording.sample_rate)
        last, armed, done = level[-1], resting[-1], done + len(chunk)
    return np.concatenate(times)
