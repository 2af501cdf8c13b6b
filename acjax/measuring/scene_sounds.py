"""The recordings of `acjax simulate` whose sources move, have a shape, or play given signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from jaxtyping import Float
from scipy import signal as signals

from acjax import io
from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.physics.model import unit_vectors
from acjax.physics.motion import Motion
from acjax.physics.propagation import Propagation
from acjax.simulate.emitters import MAX_VALUES, Source, line, radiate_to

# A direction is simulated from this many apertures away, where wavefronts are flat to a part in
# 1,600 of the aperture and single precision still holds their phase.
_FAR_APERTURES = 200


def read_signal(path: PathLike, sample_rate: int) -> Float[np.ndarray, " sample"]:
    """The first channel of a recording at this rate, without offset and with a mean square of 1."""
    data = io.read_input(path)
    if not isinstance(data, io.Recording):
        raise InputError(f"--signal takes a recording, and {path} holds a CSM.")
    if max(data.length, data.duration * sample_rate) > MAX_VALUES / 8:
        raise InputError(f"{path} is longer than {MAX_VALUES // 8:,} samples. Cut it shorter.")
    samples = np.concatenate([chunk[:, 0] for chunk in data.chunks()]).astype(float)
    if not np.isfinite(samples).all() or not np.ptp(samples):
        raise InputError(f"The first channel of {path} is silent, or not finite.")
    ratio = Fraction(sample_rate / data.sample_rate).limit_denominator(10_000)
    samples = signals.resample_poly(samples - samples.mean(), *ratio.as_integer_ratio())
    return samples / np.sqrt(np.mean(samples**2))


@dataclass(frozen=True, eq=False)
class Sounds:
    """What the sources of a scene are.

    Attributes:
        motion: Of all of them; None for sources at rest.
        kind: "monopole", "dipole" or "line".
        along: The direction of a dipole or a line; None for a random one.
        length: Of a line, in m.
        signals: With a mean square of 1, one for each source in turn. The rest play white noise.
    """

    motion: Motion | None = None
    kind: str = "monopole"
    along: Sequence[float] | None = None
    length: float = 0.5
    signals: Sequence[np.ndarray] = ()

    def record(
        self,
        rng: np.random.Generator,
        array: Propagation,
        positions: Float[np.ndarray, "source 3"],
        powers: Float[np.ndarray, " source"],
        timing: tuple[float, float],
        *,
        coherent: bool,
        far: bool,
    ) -> tuple[Float[np.ndarray, "sample mic"], list[dict[str, object]]]:
        """The pressure for a `timing` of (sample rate, duration), and more of each source's truth.

        Powers are at 1 m for sources that move, and otherwise at the array.
        """
        (rate, duration), sources, rows = timing, list[Source](), []
        for index, (position, power) in enumerate(zip(positions, powers, strict=True)):
            if index < len(self.signals):
                signal = self.signals[index]
            elif not (coherent and index):
                signal = rng.standard_normal(max(round(rate * duration), 1))
            along = unit_vectors("--along", self.along or rng.standard_normal(3), (3,))
            sent = signal
            if far:
                offset, distance = position - array.centroid, _FAR_APERTURES * array.aperture
                position = array.centroid + offset * distance / np.linalg.norm(offset)
                sent = np.roll(signal, -round(distance / array.speed_of_sound * rate))
            parts = self._shaped(Source(sent, position, self.motion), along, rng)
            gain = np.sqrt(power * (1 if self.motion else _at_one_metre(parts, position, array)))
            sources += [part._replace(signal=gain * part.signal) for part in parts]
            shaped = dict(zip(("axis_x", "axis_y", "axis_z"), along.round(6).tolist(), strict=True))
            rows.append({"kind": self.kind} | (shaped if self.kind != "monopole" else {}))
        return radiate_to(sources, array, rate, duration), rows

    def _shaped(self, source: Source, along: np.ndarray, rng: np.random.Generator) -> list[Source]:
        if self.kind != "line":
            return [source._replace(axis=along if self.kind == "dipole" else None)]
        start, end = source.position + np.outer([-0.5, 0.5], along) * self.length
        return line(source._replace(position=start), end, seed=int(rng.integers(2**31)))


def _at_one_metre(parts: list[Source], position: np.ndarray, array: Propagation) -> float:
    """The power at 1 m that gives the microphones what a monopole of 1 Pa² at the centroid does."""
    mics = array.mics + array.centroid
    heard = []
    for part in parts:
        rays = mics - np.asarray(part.position)
        squares = (rays**2).sum(axis=1)
        heard.append((1 if part.axis is None else (rays @ part.axis) ** 2 / squares) / squares)
    monopole = np.mean(1 / ((mics - position) ** 2).sum(axis=1))
    if not np.mean(heard) > 1e-6 * monopole:
        raise InputError("The whole array lies in the null of a dipole. Turn it with --along.")
    distance = max(np.linalg.norm(position - array.centroid), array.nearest_reference)
    return float(distance**2 * monopole / np.mean(heard))
