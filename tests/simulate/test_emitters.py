"""Sources with signals of their own, against closed forms."""

import numpy as np
import pytest

import acjax
from acjax.errors import InputError
from acjax.simulate import Motion, Source, line, radiate

RATE, SPEED, HERTZ = 8000, 343.0, 1000.0
TIMES = np.arange(2000) / RATE
TONE = np.cos(2 * np.pi * HERTZ * TIMES)
MICS = np.array([[0.0, 0, 0], [0.5, 0, 0], [0, -0.3, 0.2], [-0.4, 0.4, 0]])


def heard(sources, **options):
    return radiate(sources, MICS, sample_rate=RATE, duration=0.25, **options)


def monopole(position):
    distance = np.linalg.norm(MICS - position, axis=1)
    return np.exp(2j * np.pi * HERTZ * (TIMES[:, None] - distance / SPEED)) / distance


def test_a_passing_tone_is_the_closed_form():
    # For a steady velocity, the time of emission solves a quadratic (Morse and Ingard, 11.2).
    mach, start = 0.3, np.array([-10.0, 1, 3])
    offset = MICS - start - np.multiply.outer(TIMES, [mach * SPEED, 0, 0])[:, None]
    along, across = offset[..., 0], np.linalg.norm(offset[..., 1:], axis=-1)
    root = np.sqrt(along**2 + (1 - mach**2) * across**2)
    distance = (mach * along + root) / (1 - mach**2)
    exact = np.cos(2 * np.pi * HERTZ * (TIMES[:, None] - distance / SPEED)) * distance / root**2

    got = heard([Source(TONE, start, Motion.straight([mach * SPEED, 0, 0]))])

    np.testing.assert_allclose(got, exact, atol=1e-3 * exact.max())


@pytest.mark.parametrize("motion", [None, Motion.straight([1e-6, 0, 0])], ids=["rest", "moving"])
def test_a_dipole_has_its_cosine_and_its_near_field(motion):
    position, axis = np.array([0.1, 0, 0.4]), np.array([0.6, 0, 0.8])
    distance = np.linalg.norm(MICS - position, axis=1)
    near_field = 1 + SPEED / (2j * np.pi * HERTZ * distance)
    exact = (monopole(position) * ((MICS - position) @ axis) / distance * near_field).real

    # Stopping the near field's growth at 5 Hz turns the phase by 5 / 1000.
    got = heard([Source(TONE, position, motion, axis)])

    np.testing.assert_allclose(got, exact, atol=0.01 * exact.max())


@pytest.mark.parametrize("motion", [None, Motion.straight([1e-6, 0, 0])], ids=["rest", "moving"])
def test_a_corner_adds_three_images(motion):
    corner = acjax.Walls([[0, -1, 0], [2, 0, 0]], [[0, 1, 0], [1, 0, 0]], [0.9, 0.5])
    images = {(1, 0.5, 2): 1, (1, -2.5, 2): 0.9, (3, 0.5, 2): 0.5, (3, -2.5, 2): 0.45}
    exact = sum(factor * monopole(place) for place, factor in images.items()).real

    got = heard([Source(TONE, (1, 0.5, 2), motion)], model=corner)

    np.testing.assert_allclose(got, exact, atol=2e-3 * exact.max())


def test_an_incoherent_line_has_the_level_of_its_integral():
    signal = np.random.default_rng(0).standard_normal(2000)
    power = heard(line(Source(signal, (-1, 0, 1)), (1, 0, 1), count=8))[:, 0].var()
    # The mean of 1 / r² over the line is arctan(1). 2000 samples leave 3% of scatter.
    assert power == pytest.approx(signal.var() * np.arctan(1), rel=0.1)


def test_what_cannot_be_simulated_is_refused():
    with pytest.raises(InputError, match=r"Mach 1\.17"):
        heard([Source(TONE, (0, 0, 3), Motion.straight([400, 0, 0]))])
    with pytest.raises(InputError, match="still air"):
        heard([Source(TONE, (0, 0, 3), Motion.rotor(60))], flow=acjax.Flow((0.1, 0, 0)))
    with pytest.raises(InputError, match="non-finite"):
        heard([Source([np.nan], (0, 0, 3))])
