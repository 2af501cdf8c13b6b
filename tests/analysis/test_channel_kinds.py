"""What only looks like a faulty channel, and wiring that only looks right."""

import numpy as np
import pytest
import scipy.signal

from acjax import io
from acjax.checks.channels import level_faults
from acjax.checks.samples import SampleWatch
from acjax.errors import InputError
from acjax.measuring.inspection import check
from tests.analysis import rooms, scene
from tests.analysis.scene import MICS, RATE, SOURCE

LENGTH = 12_000
TIME = np.arange(LENGTH)[:, None] / RATE + np.r_[0, 1 / 96_000, np.arange(1, 15) * 1.37e-5]
RING = 0.05 * np.array([[np.cos(a), np.sin(a), 0] for a in np.arange(6) * np.pi / 3])
DITHER = np.random.default_rng(0).normal(size=(LENGTH, 16))


def sine(frequency):
    return np.sin(2 * np.pi * frequency * TIME)


PERIODIC = {
    **{f"{f} Hz": sine(f) for f in (100, 1000, 3000, 4000, 6000, 8000, 12_000, 3997)},
    "three tones": (sine(1000) + sine(2000) + sine(4000)) / 3,
    "square-ish": sum(sine(1000 * n) / n for n in (1, 3, 5, 7)),
    "flat tops": sine(500) + sine(1500) / 9,
    "square": scipy.signal.square(2 * np.pi * 1000 * TIME),
    "pulses": np.maximum(sine(100) - 0.95, 0),
}


def clipped(samples, bits):
    watch = SampleWatch(16)
    samples = np.round(samples * 2 ** (bits - 1)) / 2 ** (bits - 1) if bits else samples
    for chunk in np.split(samples.astype(np.float32), [7001]):
        watch.add(chunk)
    return [i for i, (kind, _) in watch.faults().items() if kind == "clipped"]


@pytest.mark.parametrize("name", PERIODIC)
def test_a_periodic_signal_is_not_clipped(name):
    for bits in (16, 24, None):
        for noise in (0, 1e-7, 1e-5, 1e-4, 1e-2):
            assert not clipped(0.3 * PERIODIC[name] + noise * DITHER, bits), (bits, noise)


@pytest.mark.parametrize("frequency", [100, 997, 1000, 3997, 4000])
def test_a_clipped_tone_is_found(frequency):
    for bits in (16, 24, None):
        for noise in (0, 1e-3):
            samples = (1.5 * sine(frequency) + noise * DITHER).clip(-1, 1)
            assert len(clipped(samples, bits)) == 16, (bits, noise)


@pytest.mark.parametrize("sound", rooms.SOUNDS)
def test_interference_is_no_fault_and_hides_none(sound):
    rng, blamed = np.random.default_rng(0), 0
    for kind in ("room", "tunnel", "floor") * 70:
        csm, frequencies = rooms.scene(rng, kind, sound, rooms.LINE)
        blamed += len(level_faults(csm, frequencies, rooms.LINE))
    assert blamed < 210 * 16 / 1000
    for kind in ("room", "tunnel", "floor"):
        csm, frequencies = rooms.scene(rng, kind, sound, rooms.LINE)
        csm[:, 5] = csm[:, :, 5] = 0
        for fault, power in [("dead", 1e-5), ("noisy", 1000)]:
            csm[:, 5, 5] = power
            assert level_faults(csm, frequencies, rooms.LINE)[5][0] == fault


def heard(position, mics=MICS):
    spectrum = np.fft.rfft(np.random.default_rng(1).normal(size=LENGTH))[:, None]
    gains = scene.transfer(position, np.fft.rfftfreq(LENGTH, 1 / RATE), mics)
    return np.fft.irfft(spectrum * gains, axis=0)


def checked(samples, **changes):
    return check(scene.recording(samples), scene.settings(**changes))


@pytest.mark.parametrize(
    ("taken", "gains", "dither", "named"),
    [
        ([0] * 16, 1, 0, "1, 2, 3, 4"),
        ([0] * 16, np.linspace(-1, 2, 16) + 0.1, 0, "1, 2, 3, 4"),
        ([0] * 16, 1, 0.02, "1, 2, 3, 4"),
        ([0, 1] * 8, 1, 1e-4, "1, 3, 5.*; 2, 4, 6"),
        (np.arange(16) // 2 * 2, 1, 0, "1.* 2; 3.* 4"),
        ([*range(15), 0], 1, 0, "1, 16"),
    ],
    ids=["all", "scaled", "dithered", "stereo", "pairs", "one"],
)
def test_copies_are_refused_by_name(taken, gains, dither, named):
    with pytest.raises(InputError, match=f"Channels {named}"):
        checked(heard(SOURCE)[:, taken] * gains + dither * DITHER)


def test_copies_in_a_stored_csm_are_refused_unless_they_are_kept():
    file = scene.stored(np.ones((1, 16, 16), complex), [4000])
    with pytest.raises(InputError, match="identical"):
        check(file, scene.settings(frequency=4000))
    assert check(file, scene.settings(frequency=4000, keep=range(1, 17))).used.all()


@pytest.mark.parametrize("mics", [MICS, RING, rooms.LINE], ids=["square", "ring", "line"])
@pytest.mark.parametrize("dither", [0, 1e-3])
def test_a_source_on_the_axis_makes_no_copies(mics, dither):
    samples = heard((0, 0, 0.5), mics) + dither * DITHER[:, : len(mics)]
    assert checked(samples, array=mics).used.all()


@pytest.mark.parametrize("choice", [{"channel_map": "1-6"}, {"exclude": [7, 8]}])
@pytest.mark.parametrize("floor", [0, 1e-4])
def test_an_array_that_is_recorded_two_channels_late_is_refused(choice, floor):
    samples = np.c_[floor * DITHER[:, :2], heard(SOURCE, RING)]
    with pytest.raises(InputError, match=r"1.* 2 are silent.* 7.* 8 carry the sound"):
        checked(samples, array=RING, **choice)
    assert not checked(samples, array=RING, channel_map="3-8").faults


def test_a_dead_channel_beside_unused_ones_with_other_signals_is_only_left_out():
    samples = np.c_[heard(SOURCE, RING) * [0, 1, 1, 1, 1, 1], DITHER[:, :2]]
    assert [f.channel for f in checked(samples, array=RING, channel_map="1-6").faults] == [1]


def test_the_usable_band_ends_with_the_input():
    small = {"array": MICS / 3, "area": ((-0.3, 0.3), (-0.3, 0.3)), "distance": 0.3}
    assert check(None, scene.settings(**small)).resolution.usable[1] > 12_800
    settings = scene.settings(**small)
    # The 12.5 kHz third octave reaches 14.1 kHz.
    assert check(io.from_samples(DITHER, 25_600), settings).resolution.usable[1] == 10_000
    lines = np.arange(0, 10_001, 200.0)
    file = scene.stored(scene.exact_csm(frequencies=lines, mics=MICS / 3), lines)
    assert check(file, settings).resolution.usable[1] == pytest.approx(7943, abs=1)
