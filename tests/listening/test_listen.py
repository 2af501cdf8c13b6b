"""Listening, against the signals that the sources were given."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import acjax
from acjax import InputError, Settings
from acjax.io import from_samples
from acjax.io.response import Response, write_response
from acjax.listening.filters import FilterAndSum
from experiments import office_talkers as office
from tests.listening.scenes import MICS, PAIR, RATE, heard, noises, sdr_db

SETTINGS = Settings(array=MICS)
SIGNALS = noises(2, 3) * [0.1**0.5, 1]


@pytest.fixture(scope="module")
def samples():
    return heard(SIGNALS, PAIR)


def audio(samples, settings=SETTINGS, **where):
    return acjax.listen(from_samples(samples, RATE), settings, **where).read()


def test_each_source_that_is_found_is_heard_alone_at_its_level(samples):
    region = {"distance": 1, "area": ((-0.3, 0.4), (-0.2, 0.3)), "bands": (3150, 4000)}
    listening = acjax.listen(from_samples(samples, RATE), replace(SETTINGS, **region))
    found, analysis = listening.read(), listening.analysis
    assert found.shape == SIGNALS.shape and (sdr_db(found, SIGNALS[:, ::-1]) > 25).all()
    np.testing.assert_allclose(found.std(axis=0), [1, 0.1**0.5], rtol=0.01)
    # A source that has another number in its other band is not cancelled in either signal.
    split = [row._replace(source=3) if row[:2] == (1, 0) else row for row in analysis.sources]
    again = audio(samples, analysis=replace(analysis, sources=tuple(split)))
    assert (sdr_db(again, SIGNALS[:, [1, 0, 1]]) > 25).all()


def test_a_louder_source_that_nobody_named_is_suppressed(samples):
    assert sdr_db(audio(samples, at=PAIR[0]), SIGNALS[:, :1]) > 25


def test_a_method_on_samples_with_a_fixed_focus_gives_the_same_signal(samples):
    on_samples = replace(SETTINGS, method="delay-and-sum")
    assert sdr_db(audio(samples[:RATE], on_samples, at=PAIR[0]), SIGNALS[:RATE, :1]) > 25


def test_a_rumble_that_is_in_every_signal_is_named(samples):
    for gain, named in ((0, False), (10, True)):
        rumbling = samples[:RATE] + np.float32(gain * noises(1, 1, (20, 80)))
        notes = acjax.listen(from_samples(rumbling, RATE), SETTINGS, at=PAIR[0]).notes
        assert any("too small to part" in note for note in notes) == named


def test_a_source_does_not_cancel_itself():
    own = SIGNALS[:, :1]
    echo = heard(np.c_[own, 0.7 * np.roll(own, 40, axis=0)], np.array([PAIR[0], [0, -1.5, 1]]))
    assert sdr_db(audio(echo, at=PAIR[0]), own) > 25
    assert sdr_db(audio(heard(np.c_[own, 3 * own], PAIR), at=PAIR)[:, :1], own) > 25
    # Delay-and-sum itself loses 0.6 dB to these errors.
    off = audio(heard(own, PAIR[:1], error=3e-3, gain_db=1), at=PAIR[0] + [0.02, 0, 0.02])
    assert abs(20 * np.log10(off.std() / own.std())) < 1


def test_a_steady_source_keeps_its_level_beside_one_that_pauses():
    signals = SIGNALS * np.c_[np.ones(len(SIGNALS)), np.arange(len(SIGNALS)) // 3000 % 2]
    assert (sdr_db(audio(heard(signals, PAIR), at=PAIR), signals) > 25).all()


def test_directions():
    far = 300 * np.array([[0.5, 0, 0.75**0.5], [0, -0.6, 0.8]])
    found = audio(heard(SIGNALS, far), towards=[(0, 60), (-90, 53.13)])
    assert (sdr_db(found, SIGNALS) > 25).all()


def test_a_window_is_in_pascals_with_the_response_undone_and_a_dead_channel_left_out(
    samples, tmp_path
):
    gain_db = np.random.default_rng(0).normal(size=(1, 38))
    write_response(tmp_path / "r.csv", Response(np.zeros(1), gain_db, 0 * gain_db))
    spoiled = samples * np.float32(10 ** (gain_db / 20) / 20) + 0.1  # With an offset.
    spoiled[:, 4] = 0
    settings = replace(SETTINGS, calibration=20, response=tmp_path / "r.csv", start=0.5, stop=2.5)
    listening = acjax.listen(from_samples(spoiled, RATE), settings, at=PAIR)
    assert [fault.channel for fault in listening.checks.faults] == [5]
    assert (sdr_db(listening.read(), SIGNALS[8000:40_000]) > 25).all()


def test_silence_and_a_recording_of_one_block_give_finite_signals(samples):
    assert not audio(np.zeros((4000, 38)), at=PAIR).any()
    assert (sdr_db(audio(samples[:1500], at=PAIR), SIGNALS[:1500]) > 10).all()


def test_a_stream_gives_the_audio_as_it_goes_however_it_is_cut(samples):
    def run(cuts):
        listener = acjax.Listener(SETTINGS, RATE, 38, at=PAIR)
        parts = [listener.push(block) for block in np.split(samples, cuts)]
        lag = np.append(cuts, len(samples)) - np.cumsum([len(part) for part in parts])
        assert lag.max() <= listener.latency * RATE
        return np.concatenate([*parts, listener.finish()])

    live = run(np.arange(0, len(samples), 333))
    assert (sdr_db(live[RATE:], SIGNALS[RATE:]) > 25).all()
    np.testing.assert_allclose(run([40_000]), live, atol=1e-5)


def test_a_stream_is_steered_to_another_source(samples):
    listener = acjax.Listener(SETTINGS, RATE, 38, at=PAIR[1])
    parts = [listener.push(samples[:RATE])]
    listener.steer(at=PAIR[0])
    live = np.concatenate([*parts, listener.push(samples[RATE:30_000]), listener.finish()])[:, 0]
    assert sdr_db(live[10_000:14_000], SIGNALS[10_000:14_000, 1]) > 25
    assert sdr_db(live[18_000:29_000], SIGNALS[18_000:29_000, 0]) > 20


def test_filtering_takes_no_more_memory_for_ten_times_the_length(samples):
    def peak(repeats):
        filters = FilterAndSum(np.ones((513, 38, 2), np.complex64), 4)
        tracemalloc.start()
        count = sum(len(filters.push(samples[:8000])) for _ in range(repeats))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count + len(filters.finish()) == 8000 * repeats
        return most

    assert peak(30) < 1.1 * peak(3)


@pytest.mark.parametrize(
    ("where", "refusal"),
    [
        ({"at": (0, 1)}, "3 finite numbers"),
        ({"at": (0, np.nan, 1)}, "3 finite numbers"),
        ({"at": MICS.mean(axis=0)}, "centre of the array"),
        ({"towards": (0, 120)}, "elevation"),
        ({"at": np.ones((17, 3))}, "at most 16"),
    ],
)
def test_places_that_mean_nothing_are_refused(samples, where, refusal):
    with pytest.raises(InputError, match=refusal):
        audio(samples, **where)


def test_talkers_in_an_office_beat_delay_and_sum_by_6_db_and_pyroomacoustics(data):
    samples, voices = office.mixture(data / "office-line", pair := (9, 1))
    settings = Settings(array=office.MICS, speed_of_sound=office.SPEED)
    ours = audio(samples, settings, at=[office.PLACES[place] for place in pair])
    for signal, voice, places in zip(ours.T, voices, (pair, pair[::-1]), strict=True):
        rivals = office.rivals(samples, *places, in_time=False)
        theirs = [office.sdr_db(each, voice) for _, each in rivals]
        assert office.sdr_db(signal, voice) > max(theirs[0] + 6, *theirs)
