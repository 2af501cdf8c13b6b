"""The speed and the timing of a straight pass-by, from its sound alone.

Short maps along the line of travel show the loudest source as a streak over time. The streak that
gathers the most gives a first speed, and focusing on the source then makes it exact.
"""

import numpy as np
from jaxtyping import Float
from scipy import fft, optimize

from acjax.errors import InputError
from acjax.moving.course import followed_span, outline
from acjax.physics.motion import Motion
from acjax.spaces.space import Space
from acjax.timedomain.frame import Frame
from acjax.timedomain.point import Follower
from acjax.timedomain.segments import Channels, Passband, Segments

# Walking pace to Mach 0.45 in air, in m/s, in steps of 2%.
_SPEEDS = np.geomspace(1, 155, 256)
# The line is watched up to 50° to either side, at so many places and heights.
_WIDEST, _PLACES, _HEIGHTS = np.radians(50), 41, 9
_MOST_TIMINGS, _MOST_BINS, _SEGMENTS = 1024, 24, 8
# A streak must gather this many times what the best one in the other direction does, and the focus
# on it this many times what one microphone hears. Noise gives about 1 for both.
_STANDS_OUT = 1.4
_NONE_FOUND = (
    "No source was found that passes along the region's first edge, which for --area is x. Check "
    "the region, or give the trajectory as a table."
)


def find_pass_by(
    channels: Channels, mics: np.ndarray, speed_of_sound: float, space: Space, band: Passband
) -> tuple[Motion, str]:
    """The steady motion along the region's first edge, and a sentence on it.

    A later time cannot be told from a place further back, so the loudest source is put midway
    along the region. `band` should have a beam some 10° wide.
    """
    rest = Frame(Motion(), outline(space), mics, speed_of_sound)
    along, across, _ = space.frames(rest.middle[None])[0]
    abreast = (rest.centroid - rest.middle) @ along
    distance = np.linalg.norm(rest.middle + abreast * along - rest.centroid)
    if distance < 1e-3:
        raise InputError("The region would run through the array. Give its --distance from it.")
    places = abreast + distance * np.tan(np.linspace(-_WIDEST, _WIDEST, _PLACES))
    heights = np.outer(np.linspace(-0.5, 0.5, _HEIGHTS) * space.spans[1], across)
    points = rest.middle + np.multiply.outer(places, along)[:, None] + heights
    times, image, rows = _short_maps(channels, rest, points, band)
    delays = np.linalg.norm(points[:, _HEIGHTS // 2] - rest.centroid, axis=1) / speed_of_sound
    speed, passing = _best_streak(times, image, places - abreast, delays)
    row = rows[abs(times - passing - delays[_PLACES // 2]).argmin()]

    def motion(values: np.ndarray) -> Motion:
        """For a change of speed and of timing, each in about a hundredth of the streak's length."""
        fitted = speed * (1 + values[0] / 100)
        return Motion.straight(
            fitted * along, passing + (values[1] * distance / 50 - abreast) / fitted
        )

    point = rest.middle + heights[row]
    first = Frame(
        motion(np.zeros(2)), point + np.outer([-0.1, 0.1], along) * distance, mics, speed_of_sound
    )
    rate = channels.recording.sample_rate
    span, _ = followed_span(first, (channels.limits[0] / rate, channels.limits[1] / rate), space)
    cuts = Segments(channels, first, band, span)
    plan = cuts.plan()
    # Evenly around the middle of the pass, where a neighbour pulls the speed up as much as down.
    chosen = np.unique(((np.arange(_SEGMENTS) + 0.5) * len(plan) / _SEGMENTS).astype(int))
    segments = [cuts.read(plan[index]) for index in chosen]

    def loss(values: np.ndarray) -> float:
        frame = Frame(motion(values), first.outline, mics, speed_of_sound)
        focus, gathered = point + values[2] * distance / 50 * across * (space.spans[1] > 0), 0.0
        for segment in segments:
            follower = Follower(segment, frame)
            focused, gain = follower.focus(segment.envelope, focus)
            beam = (gain * focused).sum(axis=0) / np.linalg.norm(gain, axis=0) * follower.taper
            gathered += abs(fft.fft(beam)) ** 2 @ follower.weights
        return -np.log(gathered)

    simplex = np.vstack([np.zeros(3), 2 * np.eye(3)])
    options = {"initial_simplex": simplex, "xatol": 0.03, "fatol": 1e-3, "maxfev": 150}
    best = optimize.minimize(loss, simplex[0], method="Nelder-Mead", options=options)
    if not np.exp(-best.fun) > _STANDS_OUT * sum(each.energy for each in segments) / len(mics):
        raise InputError(_NONE_FOUND)
    found = motion(best.x)
    assert found.path is not None
    velocity, time = found.path(0, 1), found.path.x[0]
    return found, (
        "The pass-by was found at {:.2f} m/s ({:.1f} km/h), ".format(
            *np.linalg.norm(velocity) * np.r_[1, 3.6]
        )
        + "along ({:z.3g}, {:z.3g}, {:z.3g}). ".format(*velocity / np.linalg.norm(velocity))
        + f"The region lies where it was given at {time:z.4f} s, with the loudest source midway."
    )


def _short_maps(
    channels: Channels, rest: Frame, points: Float[np.ndarray, "place height 3"], band: Passband
) -> tuple[np.ndarray, Float[np.ndarray, "time place"], np.ndarray]:
    """Times, the output at each place's best height, and that height abreast of the array."""
    rate, (start, stop) = channels.recording.sample_rate, channels.limits
    crossing = 2 * np.linalg.norm(rest.centred_mics, axis=1).max() / rest.speed_of_sound
    size = fft.next_fast_len(int(rate * max(2 * crossing, 6 / (band.high - band.low))))
    frequencies = fft.rfftfreq(size, 1 / rate)
    bins = np.flatnonzero((frequencies >= band.low) & (frequencies <= band.high))
    bins = bins[:: len(bins) // _MOST_BINS + 1]
    paths = rest.rays(points.reshape(-1, 3), [0.0])[0][:, 0].T / rest.speed_of_sound
    steering = np.exp(2j * np.pi * frequencies[bins, None, None] * paths).astype(np.complex64)
    taper, images, rows, batch = np.hanning(size).astype("f"), [], [], max(2**15 // size, 1)
    if stop - start < 4 * size:
        raise InputError("The recording is too short to find a pass-by in. Give its trajectory.")
    for first in range(start, stop - size + 1, batch * size):
        count = min(batch, (stop - first) // size)
        blocks = channels.read(first, count * size).reshape(-1, count, size)
        spectra = fft.rfft(blocks * taper)[..., bins].T
        power = (abs(spectra @ steering) ** 2).sum(axis=0).reshape(count, *points.shape[:2])
        # The root keeps one loud knock from outweighing a whole streak.
        images.append(np.sqrt(power.max(axis=2)))
        rows.append(power[:, _PLACES // 2].argmax(axis=1))
    image = np.concatenate(images)
    return (start + (np.arange(len(image)) + 0.5) * size) / rate, image, np.concatenate(rows)


def _best_streak(
    times: np.ndarray,
    image: Float[np.ndarray, "time place"],
    places: np.ndarray,
    delays: np.ndarray,
) -> tuple[float, float]:
    """The speed with its sign, and the time at which the source is abreast of the array."""
    # What stands still is the same at all times, and a knock is the same at all places.
    image = image - np.median(image, axis=0)
    image -= np.median(image, axis=1, keepdims=True)
    timings = times[np.argsort(-image[:, _PLACES // 2])[:_MOST_TIMINGS]] - delays[_PLACES // 2]
    speeds = np.append(_SPEEDS, -_SPEEDS)
    gathered = sum(
        np.interp(timings + (place / speeds)[:, None] + delay, times, column, 0, 0)
        for place, delay, column in zip(places, delays, image.T, strict=True)
    )
    assert isinstance(gathered, np.ndarray)
    speed, timing = np.unravel_index(gathered.argmax(), gathered.shape)
    # A real streak goes one way. The best that goes the other way shows what chance gathers.
    opposite = gathered[speeds * speeds[speed] < 0].max()
    if not gathered.max() > _STANDS_OUT * max(opposite, 0):
        raise InputError(_NONE_FOUND)
    return float(speeds[speed]), float(timings[timing])
