"""The signals of point sources at known places, and what those tell of their levels and places.

Each source sends an unknown signal of its own. Taking each in turn from what the others leave
converges to the least-squares signals of all (Fessler and Hero's SAGE, IEEE Transactions on Signal
Processing 42, 1994). Nothing is assumed of the signals, so tones and coherent sources are included.
"""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from acjax.physics.motion import moving_gain, moving_rays
from acjax.timedomain.frame import Frame, scattered
from acjax.timedomain.point import Extracted, Follower
from acjax.timedomain.segments import Segment

# The geometry of a segment is averaged over so many moments.
_MOMENTS = 12
# A few sweeps leave sources unseparated while their wavefronts differ by less than this share.
_UNSEPARATED = 0.03


@dataclass(eq=False)
class Emitter:
    """A point source: its position in m, and the frame that carries it."""

    position: Float[np.ndarray, "3"]
    frame: Frame


class Evidence(NamedTuple):
    """What segments tell of one source. Every field adds up over time.

    Energies are in the band, of the signal times the sum G of its rays' squared gains.

    Attributes:
        energy: Of its estimated signal.
        noise: What the misfit would add to that, if no other source were near.
        amplified: What it adds with the others there.
        unit: The energy for 1 Pa² at 1 m.
        exposure: What that gives at all microphones together, ∫ G dt.
        seconds: How long it was heard, counted with its weight.
        averages: Independent samples of the misfit in that time.
        slope: Half the fall of the squared misfit for a step along x, y and z.
        curvature: Half its second derivatives, with the signals of all sources free.
        mismatch: How much of the misfit at each microphone is the source's own signal.
    """

    energy: float
    noise: float
    amplified: float
    unit: float
    exposure: float
    seconds: float
    averages: float
    slope: Float[np.ndarray, "3"]
    curvature: Float[np.ndarray, "3 3"]
    mismatch: Complex[np.ndarray, " mic"]

    def plus(self, other: "Evidence") -> "Evidence":
        """Both together."""
        return Evidence._make(map(operator.add, self, other))

    @property
    def signal(self) -> float:
        """The energy without the noise."""
        return max(self.energy - self.amplified, 0.0)

    @property
    def power(self) -> float:
        """Mean-square pressure at 1 m, at rest."""
        return self.signal / self.unit

    @property
    def heard(self) -> float:
        """The energy that it gives at all microphones together."""
        return self.power * self.exposure

    @property
    def model_error(self) -> float:
        """The mean square, over the microphones, of the relative error of its gain and phase."""
        return float((abs(self.mismatch / self.energy) ** 2).sum())

    @property
    def crosstalk(self) -> float:
        """About what share of its power may have gone to, or come from, a neighbour."""
        return _UNSEPARATED * (self.amplified / self.noise - 1)

    @property
    def bent(self) -> float:
        """The `model_error`, less what noise adds to it by chance."""
        return self.model_error - len(self.mismatch) * self.noise / (self.energy * self.averages)


class Separation:
    """One segment, split into the sound of each source and a rest."""

    def __init__(self, segment: Segment, frames: list[Frame]) -> None:
        self._segment, self._rest = segment, segment.envelope
        self._followers = {frame: Follower(segment, frame) for frame in frames}
        self._heard: dict[Emitter, np.ndarray] = {}

    @property
    def rest(self) -> Segment:
        """What no source explains."""
        return self._segment._replace(envelope=self._rest)

    def sweep(self, sources: list[Emitter]) -> list[Extracted]:
        """Estimate each source's signal anew. One no longer listed goes back to the rest."""
        for gone in [each for each in self._heard if each not in sources]:
            self._rest = self._rest + self._heard.pop(gone)
        parts = []
        for source in sources:
            with_it = self._rest + self._heard.get(source, 0)
            parts.append(self._followers[source.frame].extract(with_it, source.position))
            self._heard[source], self._rest = parts[-1].heard, with_it - parts[-1].heard
        return parts

    def evidence(self, sources: list[Emitter]) -> list[Evidence]:
        """A `sweep`, and what it shows."""
        parts = self.sweep(sources)
        moments, waves, changes = map(np.array, zip(*map(self._wavefronts, sources), strict=True))
        waves = waves.transpose(1, 2, 0)
        inverse = np.linalg.inv(waves.mT.conj() @ waves + _UNSEPARATED * np.eye(len(sources)))
        growth = np.einsum("tkk->kt", inverse).real * (1 + _UNSEPARATED)
        # The part of each wavefront's change that no change of the signals could mimic.
        novel = changes - waves @ (inverse @ (waves.mT.conj() @ changes))
        spread = (changes.mT.conj() @ novel).real
        spare = max(1 - len(sources) / waves.shape[1], 0.2)
        return [
            _evidence(self._followers[source.frame], part, spare, *rest)
            for source, part, *rest in zip(sources, parts, moments, growth, spread, strict=True)
        ]

    def _wavefronts(self, source: Emitter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some of its emission times by index; unit steering vectors; their change per radian."""
        follower, frame = self._followers[source.frame], source.frame
        moments = np.searchsorted(
            follower.times, scattered(follower.knots[0], follower.knots[3], _MOMENTS)
        )
        position, mach = (
            each[:, 0, moments, None] for each in follower.pose.carry(source.position)
        )
        distance, stretch = moving_rays(position, mach, frame.centred_mics.T)
        gain = moving_gain(distance, stretch)
        gain /= np.linalg.norm(gain, axis=1, keepdims=True)
        wave = gain * np.exp(
            -2j * np.pi * self._segment.band.centre / frame.speed_of_sound * distance
        )
        away = (position.transpose(1, 2, 0) - frame.centred_mics) / distance[..., None]
        away -= (gain[..., None] ** 2 * away).sum(axis=1, keepdims=True)
        return moments, wave, wave[..., None] * (away @ follower.pose.rotation[moments])


def _evidence(
    follower: Follower,
    part: Extracted,
    spare: float,
    moments: np.ndarray,
    growth: Float[np.ndarray, " moment"],
    spread: Float[np.ndarray, "moment 3 3"],
) -> Evidence:
    """`spare` is the share of the noise that the sources' signals leave in the misfit."""
    taper, weights, rate, gain = follower.taper, follower.weights, follower.rate, part.gain
    spectrum = fft.fft(taper * gain * part.signal)
    misfits = fft.fft(taper * np.sqrt(gain) * part.misfit)
    pulls = fft.fft(taper * np.einsum("tij,it->jt", follower.pose.rotation, part.pull))
    frequencies = follower.segment.frequencies(len(taper), rate)
    wavenumbers = 2 * np.pi * frequencies / follower.frame.speed_of_sound
    by_bin = abs(spectrum).astype(float) ** 2 * weights + 1e-300
    noise = (abs(misfits) ** 2).mean(axis=0).astype(float) * weights / spare + 1e-300
    by_time = (taper * gain).astype(float) ** 2
    # Each moment stands for the sound around it.
    borders = np.append(0, (moments[1:] + moments[:-1]) // 2)
    shares = np.add.reduceat(by_time * abs(part.signal) ** 2, borders) + 1e-300
    shares /= shares.sum()
    samples = _effective_count(by_time)
    return Evidence(
        energy=by_bin.sum(),
        noise=noise.sum(),
        amplified=noise.sum() * (shares @ growth),
        unit=by_time.sum() / rate,
        exposure=float(taper**2 @ gain) / rate,
        seconds=samples / rate,
        averages=_effective_count(noise) * samples / len(taper),
        slope=-(pulls * spectrum.conj()).imag @ (wavenumbers * weights),
        curvature=(by_bin @ wavenumbers**2) * np.tensordot(shares, spread, 1),
        mismatch=misfits @ (spectrum.conj() * weights),
    )


def _effective_count(weights: np.ndarray) -> float:
    """How many equal weights would average as well as these."""
    return float(1 / ((weights / weights.sum()) ** 2).sum())
