from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

import acjax
from acjax.runs.tracks import Tracker
from acjax.spectra.running import RunningSpectra
from tests.analysis import scene
from tests.analysis.scene import LEVEL, RATE, noise, pressure, settings

STEP = RATE // 10


def updates(samples, **changes):
    stream = acjax.Stream(settings(**{"method": "auto", "every": 0.1} | changes), RATE, 16)
    found = []
    for block in np.split(samples, len(samples) // STEP):
        stream.push(block)
        found.append(stream.current())
    return found


@pytest.mark.parametrize("cuts", [[], [1, 2, 300, 301, 5000], range(77, 9000, 77)])
def test_the_running_average_is_the_weighted_mean_of_the_blocks_however_they_arrive(cuts):
    samples, bins = noise(80)[:9000, :3], np.arange(20, 30)
    running = RunningSpectra(256, bins, 3, memory=1000)
    for chunk in np.split(samples, list(cuts)):
        running.add(chunk)
        found = running.csm()
    _, times, p = scipy.signal.stft(
        samples, 1, np.hanning(256), 256, 164, boundary=None, padded=False, scaling="psd", axis=0
    )
    weights = np.exp(times / 1000) / np.exp(times / 1000).sum()
    expected = 2 / 256 * np.einsum("t,fit,fjt->fij", weights, p[bins], p[bins].conj())
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
    assert running.centre == pytest.approx(weights @ times)
    assert running.blocks == pytest.approx(1 / (weights @ weights))


def test_a_click_in_the_first_samples_has_the_weight_of_any_other():
    def power(start):
        stream, samples = acjax.Stream(settings(time_constant=1e3), RATE, 16), noise(-20)[:STEP]
        samples[start : start + 48] += pressure()[:48]
        for block in np.split(samples, 48):
            stream.push(block)
        return np.einsum("fii->", stream.csm).real

    assert 10 * np.log10(power(12) / power(STEP // 2)) == pytest.approx(0, abs=0.5)


def test_a_moving_source_is_followed_past_a_still_one_and_each_keeps_its_number():
    mics = np.asarray(acjax.geometry.vogel_spiral(16), float) / 2

    def path(t):
        return np.array([-0.3, 0.1, 0.5]) + t * np.array([0.3, 0.05, 0])

    still = np.array([0.1, -0.2, 0.5])
    samples = scene.moving(path, 2, mics) + scene.moving(lambda t: still + 0 * t, 2, mics, 75, 1)
    for now in updates(samples + noise(60), array=mics):
        mover, other = now.sources
        assert (mover.source, other.source) == (1, 2)
        np.testing.assert_allclose(mover.position, path(now.time), atol=0.01)
        np.testing.assert_allclose(other.position, still, atol=0.005)
        levels = now.level_db(np.array([mover.power, other.power]))
        np.testing.assert_allclose(levels, [LEVEL, LEVEL - 5], atol=1.5)


@pytest.mark.parametrize("method", ["auto", "conventional", "clean-sc", "network"])
def test_a_steady_source_has_its_level_and_nothing_compiles_after_the_first_update(
    method, compiled
):
    stream = acjax.Stream(settings(method=method, time_constant=0.5), RATE, 16)
    assert stream.current() is None and stream.csm is None
    first, *rest = np.split(pressure() + noise(50), [3000, 3001, 20_000, 70_000])
    stream.push(first)
    stream.current()
    compiled.clear()
    for block in rest:
        stream.push(block)
        position, level = scene.only_source(stream.current())
    assert not compiled
    np.testing.assert_allclose(position, scene.SOURCE, atol=0.01)
    assert level == pytest.approx(LEVEL, abs=0.5)
    assert stream.csm.shape == (len(stream.frequencies), 16, 16)


@pytest.mark.parametrize("floor_db", [60, -np.inf])
def test_a_source_that_pauses_is_gone_and_comes_back_under_its_number(floor_db):
    on = (np.arange(scene.LENGTH) // (RATE // 2) % 3 == 0)[:, None]
    found = updates(pressure() * on + noise(floor_db))
    assert [[s.source for s in found[i].sources] for i in (4, 12, 14, 19)] == [[1], [], [], [1]]
    assert not any(now.checks.faults for now in found)


def test_a_channel_is_left_out_while_it_is_faulty():
    samples = np.tile(pressure() + noise(50), (2, 1))
    samples[RATE // 2 : RATE, 3] = np.nan
    samples[:, 9] *= -1
    found = updates(samples)
    assert [[fault.channel for fault in found[i].checks.faults] for i in (0, 10, 35)] == [
        [10], [4, 10], [10],
    ]  # fmt: skip
    for now in found:
        np.testing.assert_allclose(now.sources[0].position, scene.SOURCE, atol=0.02)


@pytest.mark.parametrize(("time_constant", "interval"), [(0.125, 0.05), (0.5, 0.1), (0.05, 0.1)])
def test_a_louder_source_that_starts_beside_another_does_not_swallow_it(time_constant, interval):
    template, tracker = scene.run(pressure()), Tracker(time_constant)
    old, beam = template.sources[0], template.checks.resolution.beam_width[0]
    new = old._replace(position=old.position - [1.5 * beam, 0, 0], power=4 * old.power)
    for step in range(10):
        sources = (new, old) if step > 2 else (old,)
        found = tracker.follow(replace(template, sources=sources), step * interval)
        assert [each.source for each in found] == [2, 1][-len(sources) :]
        np.testing.assert_allclose([f.position for f in found], [s.position for s in sources])


@pytest.mark.parametrize("garbage", [np.nan, 1e30])
def test_a_stream_goes_on_after_a_dropout_on_every_channel(garbage):
    stream, samples = acjax.Stream(settings(), RATE, 16), pressure() + noise(50)
    samples[1000:1010] = garbage
    stream.push(samples[:RATE])
    with pytest.raises(acjax.InputError, match="Only 0 of 16"):
        stream.current()
    stream.push(samples[RATE:])
    assert scene.only_source(stream.current())[1] == pytest.approx(LEVEL, abs=1)


def test_quiet_integers_in_short_blocks_are_not_called_clipped():
    samples = noise(94) + 1000 * pressure() * (np.arange(scene.LENGTH) > 0.75 * RATE)[:, None]
    stream = acjax.Stream(settings(), RATE, 16)
    for block in np.split(samples[:RATE].round() / 2**15, RATE // 64):
        stream.push(block)
    assert stream.current().checks.used.all()


def test_a_block_may_be_overwritten_once_it_is_pushed_and_spare_channels_are_dropped():
    stream = acjax.Stream(settings(exclude=[17], calibration=2.0), RATE, 17)
    block = np.zeros((100, 17), np.float32)
    for part in np.split(pressure()[:24_000] / 2, 240):
        block[:, :16] = part
        stream.push(block)
    assert scene.only_source(stream.current())[1] == pytest.approx(LEVEL, abs=1)


def test_bad_input_is_refused():
    with pytest.raises(acjax.InputError, match="stream has 8 channels, but the geometry has 16"):
        acjax.Stream(settings(), RATE, 8)
    with pytest.raises(acjax.InputError, match="Nyquist"):
        acjax.Stream(settings(), 8000, 16)
    stream = acjax.Stream(settings(), RATE, 16)
    for block in (np.zeros((16, 100)), np.zeros((100, 16), np.int16), np.zeros(16)):
        with pytest.raises(acjax.InputError, match=r"shape \(sample, 16\)"):
            stream.push(block)
