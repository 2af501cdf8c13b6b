"""The kernels, against the signals that were sent and against each other."""

import tracemalloc

import numpy as np
import pytest

from acjax import geometry, io
from acjax.simulate import Motion, Source
from acjax.spaces.grid import Grid
from acjax.timedomain.delay_and_sum import MovingFocus, delay_and_sum
from acjax.timedomain.emitted import emitted
from acjax.timedomain.frame import Frame
from acjax.timedomain.segments import Channels, Passband, Segments
from acjax.timedomain.steady import steady_focus
from tests.moving.scenes import MICS, RATE, noise, recording

TONE = np.sqrt(2) * np.cos(2 * np.pi * 2000 * np.arange(RATE) / RATE)


def segments(heard, frame, band, span):
    return Segments(Channels(heard, np.arange(heard.channels)), frame, Passband(*band), span)


def test_the_emitted_signal_is_the_one_that_was_sent():
    motion, point = Motion.straight([40, 0, 0], 0.4), (0.3, -0.2, 4)
    spectrum = np.fft.rfft(noise(0))
    signal = np.fft.irfft(spectrum * (np.arange(len(spectrum)) < 0.8 * len(spectrum)))
    heard = recording([Source(signal, point, motion)], 0.8)

    got = np.concatenate(list(emitted(Channels(heard, np.arange(64)), MICS, motion, point)))

    # The last 0.05 s were still on their way when the recording ended.
    assert len(got) == heard.length
    assert (got - signal[: len(got)])[: -RATE // 16].std() < 0.01 * signal.std()


def test_a_tone_stays_in_a_band_narrower_than_its_doppler_shift():
    motion, point = Motion.straight([60, 0, 0], 0.15), np.array([[0.0, 0, 5]])
    heard, frame = recording([Source(TONE, point[0], motion)], 0.3), Frame(motion, point, MICS, 343)

    def power(*band):
        return delay_and_sum(segments(heard, frame, band, (0, 0.26)), frame, point).power[0]

    # Heard, it sweeps from 2,350 to 1,730 Hz.
    assert power(1950, 2050) == pytest.approx(1, rel=0.01)
    assert power(2100, 2300) < 1e-4


@pytest.mark.parametrize(
    "motion", [Motion(), Motion.rotor(-1500, (0, 0, 1))], ids=["fixed", "ring"]
)
def test_the_steady_shortcuts_give_the_general_map(motion):
    mics = np.asarray(geometry.ring(64), float)[np.random.default_rng(0).permutation(64)]
    points = Grid((-0.4, 0.4), (-0.4, 0.4), 1, (9, 9)).points
    sources = [Source(noise(1), (0.3, 0.1, 1), motion), Source(noise(2, 0.5), (-0.2, 0, 1))]
    frame = Frame(motion, points, mics, 343)
    (segment,) = segments(recording(sources, 0.3, mics), frame, (1780, 2240), (0.02, 0.28))

    quick, general = (
        focus(segment, frame)(segment, points).power for focus in (steady_focus, MovingFocus)
    )

    # Their windows differ by the time that sound takes to cross the region.
    np.testing.assert_allclose(quick, general, atol=0.02 * general.max())


def test_a_ring_that_is_too_sparse_or_off_the_axis_is_not_turned():
    points = Grid((-0.4, 0.4), (-0.4, 0.4), 1, (3, 3)).points
    for count, hub in ((8, (0, 0, 1)), (64, (0.05, 0, 1))):
        frame = Frame(Motion.rotor(1500, hub), points, np.asarray(geometry.ring(count), float), 343)
        silence = io.from_samples(np.zeros((2000, count)), RATE)
        (segment,) = segments(silence, frame, (1780, 2240), (0.02, 0.1))
        assert steady_focus(segment, frame) is None


def test_ten_times_the_length_takes_no_more_memory():
    points = np.array([[0.2, 0, 1]])
    frame, peaks = Frame(Motion.rotor(1500), points, MICS, 343), []
    heard = io.from_samples(np.zeros((10 * RATE, 64), "f"), RATE)
    for seconds in (0.9, 0.9, 9):
        tracemalloc.start()
        delay_and_sum(segments(heard, frame, (3550, 4470), (0, seconds)), frame, points)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Segments are up to a third shorter where a span holds few of them.
    assert peaks[2] < 1.3 * peaks[1]
