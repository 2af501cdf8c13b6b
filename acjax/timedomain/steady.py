"""Delay-and-sum where the delays do not change, as a few matrix products.

That is so for a fixed focus, and for a rotor seen by a ring on its axis: between the ring's
microphones, the field can be interpolated onto a virtual array that turns with the rotor (Herold
and Sarradj, Noise Control Engineering Journal 63, 2015).
"""

from functools import partial

import numpy as np
from jaxtyping import Float, Int
from scipy import fft

from acjax.physics.motion import Motion, moving_gain, moving_rays
from acjax.timedomain.frame import Frame
from acjax.timedomain.output import Focus, Output
from acjax.timedomain.segments import Segment, window

# Bins share a steering vector while no pair of microphones is more than 1/20 turn off, which
# costs under 0.03 dB.
_TURNS_IN_GROUP = 0.1
# How far a ring's microphones may be from their places, in wavelengths: 7° of phase.
_RING_TOLERANCE = 0.02
# In turns of phase from one microphone of a ring to the next. At 0.5 its modes alias, and they
# reach a little further than the steepest slope does.
_STEEPEST = 0.36
_POINTS_AT_ONCE = 2048


def ring_order(frame: Frame, frequency: float) -> Int[np.ndarray, " mic"] | None:
    """The microphones in turn, if they are an even ring on the axis that is dense enough."""
    motion, wavelength = frame.motion, frame.speed_of_sound / frequency
    if motion.angle is None or motion.path is not None:
        return None
    offsets, count = frame.mics - motion.hub, len(frame.mics)
    radial = offsets[0] - (offsets[0] @ motion.axis) * motion.axis
    angles = np.arctan2(offsets @ np.cross(motion.axis, radial), offsets @ radial)
    order = np.argsort((angles + np.pi / count) % (2 * np.pi))
    one_turn = Motion.rotor(60, motion.hub, motion.axis).pose(np.arange(count) / count)
    even = one_turn.carry(frame.mics[0])[0][:, 0].T
    if np.linalg.norm(even - frame.mics[order], axis=1).max() > _RING_TOLERANCE * wavelength:
        return None
    distance, stretch = (each[:, 0, order] for each in frame.rays(frame.outline, [0.0]))
    slope = abs(distance - np.roll(distance, 1, axis=1)) / stretch / wavelength
    return order if slope.max() < _STEEPEST else None


def steady_focus(segment: Segment, frame: Frame) -> Focus | None:
    """The focus for a segment of this frame; None if the frame's delays do change."""
    order = ring_order(frame, segment.band.high)
    return partial(_scan, frame, order) if frame.motion.at_rest or order is not None else None


def _scan(frame: Frame, order: np.ndarray | None, segment: Segment, points: np.ndarray) -> Output:
    envelope, mics, spin = np.asarray(segment.envelope), frame.mics, 0.0
    if order is not None:
        angle, spins = frame.motion.turn(segment.times)
        modes = fft.fftfreq(len(mics), 1 / len(mics))
        shift = np.exp(1j * np.outer(modes, angle)).astype(envelope.dtype)
        envelope = fft.ifft(fft.fft(envelope[order], axis=0) * shift, axis=0)
        mics, spin = mics[order], float(spins.mean())
    taper, count = window(segment.times, segment.knots), envelope.shape[1]
    weights = segment.weights(count, segment.rate)
    frequencies = segment.frequencies(count, segment.rate)
    bins = np.argsort(frequencies)
    bins = bins[weights[bins] > 0]
    spectra = fft.fft(envelope * taper)[:, bins] * np.sqrt(weights[bins])
    own, seconds = (abs(spectra) ** 2).sum(axis=1), float(taper @ taper) / segment.rate
    step, parts = segment.rate / count, []
    for first in range(0, len(points), _POINTS_AT_ONCE):
        delay, gain = _steady_rays(frame, points[first : first + _POINTS_AT_ONCE], mics, spin)
        delay = (delay - delay.mean(axis=1, keepdims=True)).astype(np.float32)
        size = int(np.clip(_TURNS_IN_GROUP / (np.ptp(delay, axis=1).max() * step + 1e-9), 1, count))
        size = min(size, len(bins))
        steering = gain.astype("f") * _phasor(
            delay * (frequencies[bins[0]] + (size - 1) / 2 * step)
        )
        onward, energy = _phasor(delay * size * step), np.zeros(len(delay))
        for group in range(0, len(bins), size):
            sums = (steering @ spectra[:, group : group + size]).view(np.float32)
            energy += np.einsum("pf,pf->p", sums, sums)
            steering *= onward
        power = gain**2
        unit = power.sum(axis=1) ** 2 - (power**2).sum(axis=1)
        parts.append(
            [energy - power @ own, unit * seconds, power @ own, power.sum(axis=1) * seconds]
        )
    cross, unit, own_energy, exposure = np.hstack(parts)
    return Output(cross, unit, own_energy, exposure, float(own.mean()))


def _phasor(turns: np.ndarray) -> np.ndarray:
    radians = (2 * np.pi * turns).astype(np.float32)
    return np.cos(radians) + 1j * np.sin(radians)


def _steady_rays(
    frame: Frame, points: np.ndarray, mics: np.ndarray, spin: float
) -> tuple[Float[np.ndarray, "point mic"], Float[np.ndarray, "point mic"]]:
    """Delays and gains to microphones that turn with the points, at `spin` radians a second."""
    axis, speed = frame.motion.axis, frame.speed_of_sound
    points, mics = points - frame.motion.hub, mics - frame.motion.hub
    position, mach = points.T[..., None], np.cross(axis * spin / speed, points).T[..., None]
    distance, stretch = moving_rays(position, mach, mics.T)
    axial = np.outer(mics @ axis, axis)
    axial, radial, ahead = (each.T[:, None] for each in (axial, mics - axial, np.cross(axis, mics)))
    # A microphone moves on while the sound is under way. Newton's method finds where they meet.
    path = distance
    for _ in range(4 if spin else 0):
        angle = spin / speed * path
        met = axial + radial * np.cos(angle) + ahead * np.sin(angle)
        distance, stretch = moving_rays(position, mach, met)
        path = path + (distance - path) / stretch
    return path / speed, moving_gain(distance, stretch)
