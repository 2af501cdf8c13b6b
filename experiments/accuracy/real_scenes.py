"""Random scenes of real sources, in one third octave. Fields are computed apart from acjax."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

import acjax
from acjax.io import CsmFile, from_spectra
from acjax.spectra.bands import fractional_octave_bands

SPEED_OF_SOUND = 343.0
HALF_WIDTH = 0.6  # of the region, in m
GAIN_ERROR_DB, PHASE_ERROR_DEG, PLACE_ERROR = 0.3, 2.0, 3e-4
# Helmholtz numbers of 2 to 24, for an aperture of 1 m.
CENTRES = [band.centre for band in fractional_octave_bands(700, 8000, 3)]
_LINES = 2 ** (np.linspace(-3, 3, 4) / 24)

Csm = Callable[[float], np.ndarray]


class Truth(NamedTuple):
    """A source: where its line of sight meets the plane, and its power by the level convention."""

    position: np.ndarray
    power: float


class Scene(NamedTuple):
    """What `acjax.analyse` is given, and the sources in the region."""

    data: CsmFile
    settings: dict
    truths: list[Truth]


class _Stage:
    """An array with its errors, a plane before it, and the sound that is put together there."""

    def __init__(self, rng: np.random.Generator, mics: np.ndarray) -> None:
        self.rng, self.distance = rng, rng.uniform(0.7, 1.4)
        self.mics = mics + PLACE_ERROR * rng.normal(size=mics.shape)
        self.gaps, self.centre = cdist(self.mics, self.mics), float(rng.choice(CENTRES))
        self.parts: list[Csm] = []
        self.background: list[Csm] | None = None
        self.truths: list[Truth] = []
        self.noise, self.averages = 10 ** rng.uniform(-3, -1), 1000

    def place(self, reach: float = 0.3) -> np.ndarray:
        return np.append(self.rng.uniform(-reach, reach, 2), self.distance)

    def heard(self, points: np.ndarray, frequency: float) -> np.ndarray:
        distance = cdist(self.mics, np.atleast_2d(points))
        return np.exp(-2j * np.pi * frequency / SPEED_OF_SOUND * distance) / distance

    def monopoles(self, points: np.ndarray, gains: np.ndarray | float = 1.0) -> Csm:
        """Incoherent ones, with a mean square of one over the microphones."""
        size = np.sum(abs(self.heard(points, 0) * gains) ** 2) / len(self.mics)
        return lambda f: (x := self.heard(points, f) * gains) @ x.conj().T / size

    def source(self, place: np.ndarray, csm: Csm, power: float = 1.0) -> None:
        """One whose own mean square over the microphones is `power`."""
        monopole = np.mean(abs(self.heard(place, 0)) ** 2) * (place @ place)
        self.parts.append(lambda f: power * csm(f))
        self.truths.append(Truth(place * self.distance / place[2], power / monopole))

    def diffuse(self, power: float) -> None:
        self.parts.append(lambda f: power * np.sinc(2 * f / SPEED_OF_SOUND * self.gaps))


def _points(stage: _Stage) -> None:
    for _ in range(stage.rng.integers(2, 5)):
        stage.source(
            place := stage.place(0.4), stage.monopoles(place), 10 ** stage.rng.uniform(-1, 0)
        )


def _dipole(stage: _Stage) -> None:
    place, axis = stage.place(), stage.rng.normal(size=3) * [1, 1, 0.3]
    cosine = (stage.mics - place) @ axis / np.linalg.norm(stage.mics - place, axis=1)
    stage.source(place, stage.monopoles(place, cosine[:, None]))


def _other_distance(stage: _Stage) -> None:
    place = stage.place() * stage.rng.choice([0.5, stage.rng.uniform(2, 7)])
    stage.source(place, stage.monopoles(place))


def _turbulence(stage: _Stage) -> None:
    place, scale = stage.place(), stage.rng.uniform(2500, 6000)
    steady = stage.monopoles(place)
    stage.source(place, lambda f: steady(f) * np.exp(-((stage.gaps * f / scale) ** 2)))


def _line(stage: _Stage) -> None:
    place, turn = stage.place(0.1), np.exp(1j * stage.rng.uniform(0, np.pi))
    span = stage.rng.uniform(0.6, 1) * np.array([turn.real, turn.imag, 0])
    stage.source(place, stage.monopoles(place + np.outer(np.linspace(-0.5, 0.5, 200), span)))


def _buried_line(stage: _Stage) -> None:
    _line(stage)
    stage.noise, stage.averages = 100, 6000


def _room(stage: _Stage) -> None:
    stage.source(place := stage.place(), stage.monopoles(place))
    stage.diffuse(10 ** stage.rng.uniform(0, 0.8))


def _walls(stage: _Stage) -> None:
    """A closed section, whose side walls and far wall reflect 0.9 of the pressure."""
    place, half = stage.place(0.2), stage.rng.uniform(0.6, 0.8)
    side, back = np.repeat(np.arange(-2, 3), 2), np.tile([0, 1], 5)
    y, z = 2 * half * side + (-1.0) ** side * place[1], place[2] + 2 * back
    images, factors = np.c_[np.full(10, place[0]), y, z], 0.9 ** (abs(side) + back)
    size = np.mean(abs(stage.heard(place, 0)) ** 2)
    stage.source(place, lambda f: np.outer(x := stage.heard(images, f) @ factors, x.conj()) / size)


def _background(stage: _Stage) -> None:
    """Two sources 6 dB apart, under a fan that is 15 dB louder and was also measured alone."""
    fan = stage.monopoles(stage.place(1.0) + np.outer(stage.rng.normal(size=6), [0.2, 0.2, 0]))
    stage.background = [lambda f: 30 * fan(f)]
    stage.parts += stage.background
    for power in (1, 0.25):
        stage.source(place := stage.place(0.4), stage.monopoles(place), power)


def _line_and_points(stage: _Stage) -> None:
    """A trailing edge beside one or two points, from 10 dB fainter to 10 dB louder than it."""
    _line(stage)
    for _ in range(stage.rng.integers(1, 3)):
        stage.source(
            place := stage.place(0.5), stage.monopoles(place), 10 ** stage.rng.uniform(-1, 1)
        )


def _sensor_noise(stage: _Stage) -> None:
    stage.noise, stage.averages = 1, 500


def _diffuse_field(stage: _Stage) -> None:
    stage.diffuse(1)


KINDS: dict[str, Callable[[_Stage], None]] = {
    "2 to 4 monopoles": _points,
    "Dipole": _dipole,
    "Other distance": _other_distance,
    "Turbulence": _turbulence,
    "Line": _line,
    "Line 20 dB under noise": _buried_line,
    "Diffuse field up to 8 dB louder": _room,
    "Closed test section": _walls,
    "Measured background": _background,
    "Sensor noise alone": _sensor_noise,
    "Diffuse field alone": _diffuse_field,
    "Line beside points": _line_and_points,
}


def scene(kind: str, mics: np.ndarray, seed: int, centre: float | None = None) -> Scene:
    """One of `KINDS`, heard by an array around the origin, in a random band or a given one."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind), len(mics)])
    stage = _Stage(rng, mics)
    KINDS[kind](stage)
    centre, count = centre or stage.centre, len(mics)
    errors = rng.normal(size=(count, 2)) @ [GAIN_ERROR_DB / 8.686, 1j * np.radians(PHASE_ERROR_DEG)]
    noise = np.diag(stage.noise * 10 ** (0.1 * rng.normal(size=count)))

    def measured(parts: list[Csm]) -> CsmFile:
        csm = []
        for frequency in centre * _LINES:
            values, vectors = np.linalg.eigh(sum((part(frequency) for part in parts), noise))
            # Bartlett's factor of a Wishart matrix.
            root = np.tril(rng.normal(size=(count, count, 2)) @ [1, 1j] / 2**0.5, -1)
            root += np.diag(rng.gamma(stage.averages - np.arange(count)) ** 0.5)
            root = np.exp(errors)[:, None] * (vectors * values.clip(0) ** 0.5) @ root
            csm.append(root @ root.conj().T / stage.averages / len(_LINES))
        return from_spectra(acjax.Spectra(np.array(csm), centre * _LINES, stage.averages))

    settings = {"array": mics, "distance": stage.distance, "bands": (centre, centre)}
    settings["area"] = ((-HALF_WIDTH, HALF_WIDTH),) * 2
    if stage.background:
        settings["background"] = measured(stage.background)
    return Scene(measured(stage.parts), settings, stage.truths)
