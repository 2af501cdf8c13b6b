"""The job on scenes with a known truth, and on input that cannot give a result."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import acjax
from acjax import io
from acjax.errors import InputError
from acjax.moving.job import MovingJob
from acjax.moving.tacho import rotor_angle
from acjax.simulate import Motion, Source
from tests.moving.scenes import MICS, RATE, assert_found, band_level, noise, record

COMMON = acjax.Settings(array=MICS, calibration=1.0, bands=(2500, 2500))
FAN = replace(COMMON, distance=1, area=((-0.45, 0.45),) * 2)
PATH = np.array([[0, -6, 0, 6], [0.4, 6, 0, 6]])
CAR = replace(COMMON, distance=0, area=((-2, 2), (-1, 1)), trajectory=PATH)
TIMES = np.arange(round(0.4 * RATE)) / RATE
# From 1,440 to 1,560 rpm, with the first pulse at 0.01 s.
ANGLE = 2 * np.pi * (24 * (TIMES - 0.01) + 2.5 * (TIMES - 0.01) ** 2)


def pulses(per_turn=1):
    """Half high where the angle is a whole number of steps."""
    step = (ANGLE * per_turn / (2 * np.pi) + 0.5) % 1 - 0.5
    return 5 * np.clip(0.5 + step * 100 / per_turn, 0, 1) * (step < 0.1)


def rows(analysis, flags=()):
    return [[*s.position, analysis.level_db(s.power)] for s in analysis.sources if s.flags == flags]


def truth(sources, centre=2500):
    return [[*s.position, band_level(s.signal, centre)] for s in sources]


def test_blades_are_told_from_each_other_and_from_a_fixed_source_by_a_faulty_tacho(tmp_path):
    rotor = replace(Motion.rotor(1), angle=CubicSpline(TIMES[::64], ANGLE[::64]))
    sources = [
        Source(noise(seed, rms, len(TIMES)), (0.3 * np.cos(at), 0.3 * np.sin(at), 1), rotor)
        for seed, (at, rms) in enumerate([(0.3, 1), (1.2, 0.5), (3.9, 0.32)])
    ] + [Source(noise(7, 1, len(TIMES)), (0.1, -0.28, 1))]
    tacho = pulses() * ((TIMES < 0.15) | (TIMES > 0.19))
    heard = io.from_samples(np.c_[tacho, record(sources, 0.4, noise_rms=0.3)], RATE)
    (tmp_path / "parts.csv").write_text("blade,circle,0.29,0.09,0.05\nstrut,circle,0.1,-0.28,0.05")

    analysis = acjax.analyse(heard, replace(FAN, tacho=1, regions=tmp_path / "parts.csv"))

    assert len(analysis.sources) == 4
    assert_found(rows(analysis), truth(sources[:3]), 0.01, 1)
    assert_found(rows(analysis, ("fixed",)), truth(sources[3:]), 0.01, 1)
    assert "misses 1 pulse" in " ".join(analysis.checks.notes)
    blade, strut = analysis.regions
    assert analysis.level_db(blade.power) == pytest.approx(truth(sources)[0][3], abs=1)
    assert strut.flags == (("floor",),)


@pytest.fixture(scope="module")
def passing():
    sources = [
        Source(noise(1, 1, len(TIMES)), (0.4, 0.3, 0), Motion.along(PATH)),
        Source(noise(2, 0.4, len(TIMES)), (-0.3, -0.2, 0), Motion.along(PATH)),
    ]
    errors = np.random.default_rng(0).standard_normal((64, 4))
    samples = record(sources, 0.4, MICS + 0.002 * errors[:, :3], noise_rms=0.05)
    return sources, io.from_samples(samples * 10 ** (0.5 * errors[:, 3] / 20), RATE)


def test_a_low_band_keeps_apart_what_a_higher_one_resolved(passing):
    sources, heard = passing
    analysis = acjax.analyse(heard, replace(CAR, bands=(1600, 2500), reference_distance=2))

    # At 1,600 Hz they are two thirds of a beam width apart. The array is 2 mm and 0.5 dB off.
    lowest = replace(analysis, sources=[s for s in analysis.sources if s.band == 0])
    assert_found(np.add(rows(lowest), [0, 0, 0, 6.02]), truth(sources, 1600), 0.05, 1)
    assert [found.source for found in analysis.sources] == [1, 2] * 3


def test_part_of_a_trajectory_gives_that_part(passing):
    sources, heard = passing
    analysis = acjax.analyse(
        heard, replace(CAR, trajectory=[[0.15, -1.5, 0, 6], [0.3, 3, 0, 6]], count=1)
    )

    assert_found(rows(analysis), truth(sources[:1]), 0.05, 1)
    assert "covers only 0.150 to 0.300 s" in " ".join(analysis.checks.notes)


def test_the_wrong_direction_gives_no_confident_source(passing):
    analysis = acjax.analyse(
        passing[1], replace(CAR, trajectory=PATH * [1, -1, 1, 1], method="clean-t", spacing=0.3)
    )
    assert analysis.sources and not any(found.confident for found in analysis.sources)


@pytest.mark.parametrize("method", ["auto", "delay-and-sum", "clean-t"])
@pytest.mark.parametrize("rms", [0, 1])
def test_noise_and_silence_give_no_source(method, rms):
    heard = io.from_samples(noise(0, rms, (2560, 64)), RATE)
    assert acjax.analyse(heard, replace(CAR, method=method, spacing=0.3)).sources == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            replace(CAR, trajectory=PATH + np.array([1.7e9, 0, 0, 0])),
            "from the start of the recording",
        ),
        (replace(CAR, trajectory=PATH * [1, 1, 1, 0]), "runs through the array"),
        (replace(CAR, trajectory=PATH * [1, 1000, 1, 1]), "Mach 87"),
        (replace(CAR, trajectory=PATH[::-1]), "times that rise"),
        (replace(CAR, trajectory="auto", distance=6), "No source was found that passes"),
        (replace(CAR, trajectory=PATH * [1, 8, 1, 1], bands=(5000, 5000)), "past Nyquist"),
        (replace(CAR, method="music"), "--method is one of auto"),
        (replace(CAR, humidity=50), "free field"),
        (replace(CAR, every=1e-3), "--every 0.001 gives"),
        (replace(FAN, rpm=9000), "corners of the region"),
        (replace(FAN, tacho=65), "has channels 1 to 64"),
        (replace(FAN, tacho=64), "no steady tacho"),
        (replace(COMMON, rpm=1500), "needs a region"),
    ],
)
def test_what_cannot_give_a_result_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        MovingJob(io.from_samples(noise(0, 1, (len(TIMES), 64)), RATE), settings)


@pytest.mark.parametrize(("sign", "per_turn"), [(1, 1), (-1, 1), (1, 6)])
def test_a_noisy_tacho_gives_the_angle(sign, per_turn):
    channel = sign * pulses(per_turn) + 2 + noise(0, 0.1, len(TIMES))
    first = -(2 * np.pi / per_turn) * np.floor(-ANGLE[0] * per_turn / (2 * np.pi))

    angle, notes = rotor_angle(io.from_samples(channel[:, None], RATE), 1, per_turn)

    # 0.01 rad is 3 mm at a radius of 0.3 m.
    inner = slice(500, -800)
    np.testing.assert_allclose(angle(TIMES[inner]) + first, ANGLE[inner], atol=0.01)
    assert not notes


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (pulses() + 5 * (abs(TIMES - 0.19) < 0.001), r"no steady tacho: at 0\.17"),
        (pulses(3) * (abs(TIMES - 0.2) > 0.04), "no steady tacho"),
        (0 * TIMES, "has 0 pulse"),
    ],
    ids=["stray", "gap", "silent"],
)
def test_a_tacho_that_leaves_the_angle_in_doubt_is_refused(channel, message):
    with pytest.raises(InputError, match=message):
        rotor_angle(io.from_samples(channel[:, None], RATE), 1, 1)
