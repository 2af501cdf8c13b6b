"""Events, against the waveforms that were put in."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy import signal

import acjax
from acjax.io import from_samples, from_spectra
from acjax.listening.events import find_events
from acjax.spectra.weighting import time_weighted, weighted
from experiments import office_talkers as office
from tests.listening.scenes import MICS, RATE, heard, noises

ARRAY = 0.7 * MICS[::2]
SETTINGS = acjax.Settings(array=ARRAY, distance=1, area=((-0.5, 0.5),) * 2, bands=(1000, 6300))
PLACES = np.array([[-0.2, 0.1, 1], [0.25, 0.2, 1], [0.1, -0.3, 1], [-0.3, -0.25, 1]])
TIME = np.arange(1600) / RATE


def click(seed):
    return np.random.default_rng(seed).normal(size=1600) * np.exp(-TIME / 0.001)


# The time, the place, the hits and the waveform. The steady source, at place 0, has an RMS of one.
EVENTS = [
    (0.004, 1, 1, click(0)),
    (1.2, 1, 1, 0.1 * click(1)),
    (2.5, 2, 1, np.sin(2 * np.pi * 1500 * TIME) * np.exp(-TIME / 0.015)),
    (4.35, 3, 10, np.concatenate([0.5 * click(n)[:480] for n in range(10)])),  # Across stretches.
    (6.0, 0, 1, 20 * click(2)),
    (7.0, 2, 1, 30 * click(3)),
    (7.05, 3, 1, click(4)),
    (7.98, 1, 1, click(5)[:200]),
]


@pytest.fixture(scope="module")
def recording():
    signals = np.zeros((8 * RATE, 4))
    signals[:, :1] = noises(1, 8, (30, 8000))
    for time, place, _, waveform in EVENTS:
        signals[round(time * RATE) :, place][: len(waveform)] += waveform
    samples = heard(signals, PLACES, ARRAY, noise=0.02)
    samples[round(3.3 * RATE), 4] += 5  # A glitch in one channel is no event.
    return from_samples(samples, RATE)


def test_each_event_has_its_time_place_and_levels(recording):
    found = find_events(recording, SETTINGS)
    assert len(found) == len(EVENTS)
    for event, (time, place, hits, waveform) in zip(found, EVENTS, strict=True):
        assert event.time == pytest.approx(time, abs=1e-3)
        assert (event.hits, event.flags) == (hits, ())
        np.testing.assert_allclose(event.position, PLACES[place], atol=0.01)
        a, c = (weighted(np.pad(waveform, (0, 200)), RATE, each) for each in "AC")
        squares = [abs(waveform).max() ** 2, waveform @ waveform / RATE, abs(c).max() ** 2]
        squares += [a @ a / RATE, *(time_weighted(a, RATE, t).max() for t in ("fast", "slow"))]
        np.testing.assert_allclose(event[4:10], 10 * np.log10(squares), atol=0.7)


def test_directions_in_a_time_window(recording):
    settings = acjax.Settings(array=ARRAY, bands=(1000, 2500), start=2, stop=3)
    (event,) = find_events(recording, settings)
    rays = np.array([event.position, PLACES[2]]) - ARRAY.mean(axis=0)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    assert event.time == pytest.approx(2.5, abs=1e-3) and rays[0] @ rays[1] > np.cos(np.radians(3))


def test_a_click_in_digital_silence_and_silence_alone():
    samples = np.zeros((RATE, len(ARRAY)), np.float32)
    assert find_events(from_samples(samples, RATE), SETTINGS) == ()
    samples[8000:9600] = heard(np.roll(click(0), 100)[:, None], PLACES[1:2], ARRAY, noise=0)
    (event,) = find_events(from_samples(samples, RATE), SETTINGS)
    assert event.exposure_db == pytest.approx(10 * np.log10(click(0) @ click(0) / RATE), abs=0.3)


def test_what_has_no_time_is_refused(recording):
    with pytest.raises(acjax.InputError, match="needs a recording"):
        find_events(from_spectra(acjax.welch(recording.read(0, 4096), RATE)), SETTINGS)
    with pytest.raises(acjax.InputError, match="s or more"):
        find_events(recording, replace(SETTINGS, stop=0.05))


def test_clicks_in_a_measured_office_are_listed_once_and_their_echoes_never(data):
    def room(sound, place):
        path = data / "office-line" / f"rir_source_{place}.wav"
        responses = signal.resample_poly(soundfile.read(path, dtype="float32")[0], 1, 3)
        return signal.fftconvolve(np.float32(sound), responses, axes=0)

    samples = room(noises(1, 4, (30, 8000)), 1)[: 4 * RATE]
    samples = samples / samples.std() + 0.01 * np.random.default_rng(0).normal(size=samples.shape)
    for second, place, peak in ((1, 5, 3), (2, 9, 3), (3, 5, 30)):
        sound = room(click(second)[:, None], place)
        samples[second * RATE :][:RATE] += sound[:RATE] * peak / abs(sound).max()
    settings = acjax.Settings(
        array=office.MICS, speed_of_sound=office.SPEED, plane=office.PLANE, bands=(500, 5000)
    )
    found = find_events(from_samples(samples, RATE), settings)
    np.testing.assert_allclose([event.time for event in found], [1, 2, 3], atol=0.005)
    # The stated places are estimates, which differ from any beamformer's by up to 11 cm.
    places = [office.PLACES[place] for place in (5, 9, 5)]
    np.testing.assert_allclose([event.position for event in found], places, atol=0.1)
