"""Calibration, against arrays whose faults are known."""

import numpy as np
import pytest

from acjax import InputError, Settings, geometry, io
from acjax.calibration.calibrate import calibrate
from acjax.io.response import Response, read_response, write_response
from tests.calibration import scene

ARRAY = scene.faulty()
SETTINGS = Settings(array=scene.NOMINAL)
TARGETS = 0.5, 0.2, 2.0  # mm, dB and degrees


@pytest.fixture(scope="module")
def takes():
    return scene.recordings(ARRAY)


def worst(found, array):
    return np.array([abs(each).max() for each in scene.errors(found, array)[:3]])


def changed(takes, change):
    return [io.from_samples(change(take.read()), scene.RATE) for take in takes]


@pytest.mark.parametrize("places", [slice(8), slice(5)])
def test_every_microphone_is_found_within_the_targets(takes, places):
    found = calibrate(takes[places], SETTINGS)
    assert (worst(found, ARRAY) < TARGETS).all()
    # A larger array in faster air sounds the same, so only their ratio is sharp.
    scale = scene.errors(found, ARRAY)[3]
    assert found.speed_of_sound * scale == pytest.approx(scene.SPEED, abs=0.3)
    assert abs(found.speed_of_sound - scene.SPEED) < 3 * found.speed_of_sound_std
    np.testing.assert_allclose(found.speakers, scene.PLACES[places], atol=0.02)


def test_far_places_near_the_axis_leave_the_shape_loose_and_that_is_said():
    found = calibrate(scene.recordings(ARRAY, scene.PLACES[:5] * [1, 1, 6], noise=0.2), SETTINGS)
    assert any("known to only" in note for note in found.notes)
    assert scene.errors(found, ARRAY)[0].std() < 3e3 * np.sqrt(np.mean(found.mic_std**2))


def test_a_known_speed_of_sound_measures_the_size(takes):
    found = calibrate(takes, Settings(array=1.02 * scene.NOMINAL, speed_of_sound=scene.SPEED))
    assert scene.errors(found, ARRAY)[3] == pytest.approx(1, abs=1e-3)
    assert found.speed_of_sound == pytest.approx(scene.SPEED)


def test_delays_and_corner_frequencies_in_a_room():
    spread = np.random.default_rng(5).normal(size=(2, 24))
    array = ARRAY._replace(delay=1e-5 * spread[0], corner=100 + 30 * spread[1])
    found = calibrate(scene.recordings(array, echoes=0.7), SETTINGS)
    rms = [np.sqrt(np.mean(each**2)) for each in scene.errors(found, array)[:3]]
    assert np.less(rms, TARGETS).all()


def test_a_small_array_heard_from_behind():
    nominal = np.array(geometry.uma16(), float)
    array = scene.faulty(nominal)
    takes = scene.recordings(array, scene.PLACES * [1, 1, -1])
    found = calibrate(takes, Settings(array=nominal), front=(0, 0, -1))
    assert (worst(found, array) < TARGETS).all() and (found.speakers[:, 2] < 0).all()


def test_faulty_channels_keep_their_nominal_values_and_an_inverted_one_is_measured(takes):
    rng = np.random.default_rng(0)

    def spoil(samples):
        samples[:, 2], samples[:, 6] = 0, 0.05 * rng.normal(size=len(samples))
        samples[:, 9] *= -1
        return samples

    found = calibrate(changed(takes, spoil), Settings(array=scene.NOMINAL, exclude=[20]))
    assert found.channels[~found.measured].tolist() == [3, 7, 20]
    np.testing.assert_array_equal(found.mics[~found.measured], scene.NOMINAL[~found.measured])
    assert sum("was left out" in note for note in found.notes) == 2
    ratio = found.response.at([1000])[0] / ARRAY.response(np.array([1000.0]))[0]
    assert ratio[9] / ratio[0] == pytest.approx(-1, abs=0.02)


def test_too_few_places_are_refused(takes):
    with pytest.raises(InputError, match="at least 5 places"):
        calibrate(takes[:4], SETTINGS)
    with pytest.raises(InputError, match="only 2 direction"):
        calibrate(takes[:2] * 3, SETTINGS)
    with pytest.raises(InputError, match="in one plane"):
        calibrate(
            scene.recordings(ARRAY, [[x, 0, 0.6] for x in (-0.6, -0.2, 0, 0.2, 0.6)]), SETTINGS
        )


def test_swapped_channels_noise_and_tones_are_refused(takes):
    order = [0, 1, 2, 10, 4, 5, 6, 7, 8, 9, 3, *range(11, 24)]
    with pytest.raises(InputError, match=r"Channel\(s\) 4, 11 hear"):
        calibrate(changed(takes[:5], lambda samples: samples[:, order]), SETTINGS)
    noise = np.random.default_rng(0).normal(size=(scene.LENGTH, 24))
    tone = np.sin(np.arange(scene.LENGTH)[:, None] * 0.5 + 10 * scene.NOMINAL[:, 0])
    for samples in (noise, tone + 0.01 * noise):
        with pytest.raises(InputError, match="no single source"):
            calibrate([io.from_samples(samples, scene.RATE), *takes[:4]], SETTINGS)


def test_a_response_is_read_back_and_interpolated_through_a_half_turn(tmp_path):
    gains, phases = np.array([[0, 1.0], [2, 1]]), np.array([[170, 0.0], [-170, 0]])
    write_response(tmp_path / "r.csv", Response(np.array([1000, 2000.0]), gains, phases))
    factors = read_response(tmp_path / "r.csv").at([1500, 9000])[:, 0]
    np.testing.assert_allclose(factors, [-(10**0.05), 10**0.1 * np.exp(-1j * np.radians(170))])


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("Channel;Gain (dB);Phase (°)\n2;0,0;0,0\n1;6,0206;90,0\n", None),
        ("channel,gain_db,phase_rad\n1,0,0\n2,0,0\n", "phases in degrees"),
        ("channel,gain_db\n1,0\n2,0\n", "needs the columns"),
        ("channel,gain_db,phase_deg\n1,0,0\n3,0,0\n", "every channel"),
    ],
)
def test_a_response_table_of_the_users_own(tmp_path, text, refusal):
    (path := tmp_path / "r.csv").write_text(text, "utf-8")
    if refusal:
        with pytest.raises(InputError, match=refusal):
            read_response(path)
    else:
        np.testing.assert_allclose(read_response(path).at([50])[0], [2j, 1], atol=1e-5)
