"""Faulty channels, and channels that do not match the geometry."""

import numpy as np
import pytest

from acjax import analyse, io, welch
from acjax.errors import InputError
from acjax.measuring.inspection import check
from tests.analysis import scene
from tests.analysis.scene import LEVEL, METHODS, MICS, SOURCE, noise, only_source, pressure, run

TIME = np.arange(scene.LENGTH) / scene.RATE

DAMAGE = {
    "zero": ("dead", lambda x: 0 * x),
    "stuck": ("dead", lambda x: 0 * x + 0.3),
    "unplugged": ("dead", lambda x: noise(30, 7)[:, 0]),
    "unrelated": ("dead", lambda x: noise(80, 7)[:, 0]),
    "weak": ("dead", lambda x: x / 2),
    "noisy": ("noisy", lambda x: x + noise(120, 7)[:, 0]),
    "loud": ("noisy", lambda x: 2 * x),
    "whistling": ("noisy", lambda x: x + np.sin(2 * np.pi * 4100 * TIME)),
    "inverted": ("inverted", lambda x: -x),
    "delayed": ("out of phase", lambda x: np.roll(x, 3)),
    "doubled": ("out of phase", lambda x: pressure()[:, 4]),
    "clipped": ("clipped", lambda x: x.clip(-0.3, 0.3)),
    "clipped hard": ("clipped", lambda x: x.clip(-0.02, 0.02)),
    "clipped on one side": ("clipped", lambda x: x.clip(None, 0.2)),
    "nan": ("non-finite", lambda x: np.where(TIME == 1, np.nan, x)),
    "infinite": ("non-finite", lambda x: np.where(TIME > 1, np.inf, x)),
}


def damaged(**channels):
    samples = pressure() + noise(50)
    for name, channel in channels.items():
        samples[:, channel - 1] = DAMAGE[name][1](samples[:, channel - 1])
    return samples


def kinds(checks):
    return {fault.channel: fault.kind for fault in checks.faults}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_faulty_channel_is_named_and_does_no_harm(name):
    analysis = run(damaged(**{name: 13}))
    assert kinds(analysis.checks) == {13: DAMAGE[name][0]}
    assert analysis.checks.channels[~analysis.checks.used].tolist() == [13]
    position, level = only_source(analysis)
    np.testing.assert_allclose(position, SOURCE, atol=1e-3)
    assert level == pytest.approx(only_source(run(damaged()))[1], abs=0.03)


@pytest.mark.parametrize("method", ["clean-sc", "auto"])
def test_five_faults_at_once(method):
    samples = damaged(zero=2, noisy=5, inverted=8, clipped=11, nan=16)
    analysis = run(samples, method=method)
    expected = {2: "dead", 5: "noisy", 8: "inverted", 11: "clipped", 16: "non-finite"}
    assert kinds(analysis.checks) == expected
    assert only_source(analysis)[1] == pytest.approx(LEVEL, abs=0.5)
    no_region = scene.settings(bands=None, area=None, distance=None)
    assert kinds(check(scene.recording(samples), no_region)) == expected


def test_arrays_in_memory_get_the_same_checks():
    samples = damaged(zero=2, inverted=8)
    for data in (io.from_samples(samples, scene.RATE), io.from_spectra(welch(samples, scene.RATE))):
        analysis = analyse(data, scene.settings())
        assert kinds(analysis.checks) == {2: "dead", 8: "inverted"}
        assert only_source(analysis)[1] == pytest.approx(LEVEL, abs=0.2)
    with pytest.raises(InputError, match=r"shape \(sample, channel\)"):
        io.from_samples(samples.T, scene.RATE)


def test_faults_in_a_stored_csm():
    for kind, factor in [("dead", 0), ("noisy", 100), ("inverted", -1), ("non-finite", np.nan)]:
        gain = np.where(np.arange(16) == 6, factor, 1)
        file = scene.stored(scene.exact_csm() * np.outer(gain, gain), [4000])
        analysis = run(file, frequency=4000)
        assert kinds(analysis.checks) == {7: kind}
        assert only_source(analysis)[1] == pytest.approx(10 * np.log10(1e-3 / 4e-10), abs=0.02)


@pytest.mark.parametrize("name", ["zero", "unplugged", "noisy", "clipped", "nan"])
def test_too_few_sound_channels_are_refused(name):
    samples = pressure() + noise(50)
    if name in ("unplugged", "noisy"):
        samples[:, :10] = noise(30 if name == "unplugged" else 120, 7)[:, :10]
    else:
        samples[:, :10] = DAMAGE[name][1](samples[:, :10].T).T
    with pytest.raises(InputError, match=rf"Only 6 of 16.* 1 \({DAMAGE[name][0]}\), 2 "):
        run(samples)


def test_keep_overrules_the_checks():
    checks = run(damaged(weak=3), keep=[3]).checks
    assert kinds(checks) == {3: "dead"} and checks.used.all()


def test_offsets_and_hum_do_not_disturb():
    rng = np.random.default_rng(0)
    hum = np.sin(2 * np.pi * 50 * TIME) + 0.3 * np.sin(2 * np.pi * 150 * TIME)
    samples = damaged() + rng.uniform(-50, 50, 16) + np.outer(hum, 5 * rng.random(16) ** 4)
    analysis = run(samples)
    assert not analysis.checks.faults
    assert only_source(analysis)[1] == pytest.approx(only_source(run(damaged()))[1], abs=0.02)


@pytest.mark.parametrize(
    "samples",
    [
        lambda: pressure((0.06, 0.06, 0.05)),
        lambda: pressure() + pressure((-0.25, -0.1, 0.5)),
        lambda: np.round(pressure() * 8),
        lambda: (scene.transfer(SOURCE, 4000.0) * np.exp(8000j * np.pi * TIME[:, None])).real,
        lambda: np.round(3e4 * np.sin(2 * np.pi * 3997 * TIME[:, None] + 9 * MICS[:, 0])),
        lambda: np.sin(2 * np.pi * 1000 * TIME[:, None] + np.radians(np.linspace(3, 4, 16))),
    ],
    ids=["near source", "interference", "few bits", "periodic tone", "16-bit tone", "flat peaks"],
)
def test_honest_differences_between_channels_are_no_faults(samples):
    assert not check(scene.recording(samples()), scene.settings()).faults


@pytest.mark.parametrize("method", METHODS)
def test_shuffled_channels_give_no_confident_source(method):
    for seed in range(3):
        analysis = run(damaged()[:, np.random.default_rng(seed).permutation(16)], method=method)
        assert not any(found.confident for found in analysis.sources)
        assert "explain little of the signal" in analysis.checks.notes[0]
        assert not analysis.checks.faults


def test_two_swapped_channels_are_named_and_do_no_harm():
    analysis = run(damaged()[:, [4, 1, 2, 3, 0, *range(5, 16)]], method="auto")
    assert kinds(analysis.checks) == {1: "out of phase", 5: "out of phase"}
    np.testing.assert_allclose(only_source(analysis)[0], SOURCE, atol=1e-3)


def test_an_inverted_row_is_named_and_does_no_harm():
    analysis = run(damaged() * np.repeat([-1, 1, 1, 1], 4), method="auto")
    assert list(kinds(analysis.checks)) == [1, 2, 3, 4]
    np.testing.assert_allclose(only_source(analysis)[0], SOURCE, atol=1e-3)


def test_wiring_that_imitates_other_sources_gives_no_confident_one():
    shuffled = damaged()[:, np.random.default_rng(0).permutation(16)]
    analysis = run(shuffled, method="auto", bands=(1600, 1600))
    assert analysis.sources and all("unexplained" in found.flags for found in analysis.sources)


def test_a_channel_map_undoes_the_shuffle_and_faults_keep_the_hardware_number():
    order = np.random.default_rng(0).permutation(16)
    samples = np.c_[damaged()[:, order], 1e3 * TIME]
    samples[:, 4] = 0
    analysis = run(samples, channel_map=",".join(map(str, np.argsort(order) + 1)))
    assert kinds(analysis.checks) == {5: "dead"}
    np.testing.assert_allclose(only_source(analysis)[0], SOURCE, atol=1e-3)


def test_one_exclude_covers_audio_geometry_and_calibration(tmp_path):
    factors = np.linspace(1, 9, 16)
    np.savetxt(tmp_path / "all.csv", factors)
    np.savetxt(tmp_path / "rest.csv", np.delete(factors, 1))
    samples, mics = damaged(nan=2) / factors, MICS.copy()
    mics[1] = mics[0]
    excluded = run(samples, array=mics, calibration=tmp_path / "all.csv", exclude=[2])
    rest = {"array": np.delete(MICS, 1, 0), "calibration": tmp_path / "rest.csv"}
    np.testing.assert_array_equal(excluded.maps, run(np.delete(samples, 1, 1), **rest).maps)
    assert only_source(excluded)[1] == pytest.approx(LEVEL, abs=0.2)
    with pytest.raises(InputError, match=r"15 values.*16 channels"):
        run(samples, calibration=tmp_path / "rest.csv", exclude=[2])


def test_channels_past_the_geometry_can_be_excluded():
    assert only_source(run(np.c_[damaged(), TIME], exclude=[17]))[1] == pytest.approx(
        LEVEL, abs=0.2
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"array": MICS[[*range(15), 2]], "exclude": [1]}, "Channels 3 and 16 .* same position"),
        ({"array": MICS[:14]}, "16 channels, but the geometry has 14"),
        ({"array": MICS[:15], "exclude": [3]}, "16 channels, but the geometry has 15"),
        ({"array": np.r_[MICS, [[1, 1, 0]]]}, "16 channels, but the geometry has 17"),
        ({"exclude": [17]}, "--exclude names channel 17.*1 to 16"),
        ({"exclude": [0]}, "--exclude names channel 0"),
        ({"exclude": range(1, 16)}, "leaves 1 channel"),
        ({"channel_map": "2-17"}, "--channel-map names channel 17"),
        ({"channel_map": "1-15"}, "lists 15 channels"),
        ({"array": MICS * 1000}, "--array-unit"),
        ({"array": None}, "no microphone positions.*--array"),
    ],
)
def test_channels_that_do_not_match_are_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        run(pressure(), **changes)


def test_a_csm_with_the_other_sign_is_recognised():
    near = (0.05, 0.03, 0.2)
    for csm, noted in [(scene.exact_csm(near), False), (scene.exact_csm(near).conj(), True)]:
        area = ((-0.2, 0.2), (-0.2, 0.2))
        analysis = run(scene.stored(csm, [4000]), frequency=4000, distance=0.2, area=area)
        np.testing.assert_allclose(only_source(analysis)[0], near, atol=1e-3)
        assert any("conjugate" in note for note in analysis.checks.notes) == noted


def test_the_other_sign_is_recognised_with_two_sources():
    csm = scene.exact_csm() + scene.exact_csm((-0.2, -0.15, 0.5), power=2.5e-4)
    for stored, noted in [(csm, False), (csm.conj(), True)]:
        analysis = run(scene.stored(stored, [4000]), frequency=4000, method="auto")
        np.testing.assert_allclose(analysis.sources[0].position, SOURCE, atol=1e-3)
        assert any("conjugate" in note for note in analysis.checks.notes) == noted


def test_a_csm_of_zero_hertz_is_refused():
    with pytest.raises(InputError, match="0 Hz only"):
        check(scene.stored(scene.exact_csm(), [0]), scene.settings(bands=None))


def test_conjugate_is_obeyed_where_the_data_cannot_tell():
    file = scene.stored(scene.exact_csm((8, 4, 20)).conj(), [4000])
    area = ((-20, 20), (-20, 20))
    analysis = run(file, frequency=4000, distance=20, area=area, conjugate=True)
    np.testing.assert_allclose(only_source(analysis)[0], (8, 4, 20), atol=0.01)
    assert not analysis.checks.notes


@pytest.mark.parametrize(("first", "delay"), [(9, 3), (9, 40), (13, -7)])
def test_a_second_interface_that_is_out_of_step_is_named_and_gives_no_false_source(first, delay):
    samples = pressure() + noise(50)
    samples[:, first - 1 :] = np.roll(samples[:, first - 1 :], delay, axis=0)
    analysis = run(samples)
    assert kinds(analysis.checks) == dict.fromkeys(range(first, 17), "out of phase")
    (found,) = analysis.sources
    np.testing.assert_allclose(found.position, SOURCE, atol=0.03)


@pytest.mark.parametrize("axis", [(0.01, 0, 0), (0, 0.01, 0)])
def test_a_dipole_is_no_fault_of_half_the_array(axis):
    centre = np.array([0, 0, 0.5])
    samples = pressure(centre + axis) - pressure(centre - axis) + noise(30)
    assert run(samples).checks.used.all()


def test_the_airfoil_has_its_levels_with_acoulars_block_size(data):
    folder = data / "acoular-airfoil"
    example = {
        "array": folder / "array_56.xml",
        "calibration": folder / "example_calib.xml",
        "exclude": [2, 8],
        "distance": 0.68,
        "area": ((-0.6, 0), (-0.3, 0.3)),
        "speed_of_sound": 346.04,
    }
    short, long = (
        analyse(folder / "example_data.h5", scene.settings(**example, block_size=size))
        for size in (128, 1024)
    )
    assert not short.checks.faults
    for ours, theirs in zip(short.sources[:2], long.sources[:2], strict=True):
        np.testing.assert_allclose(ours.position, theirs.position, atol=0.03)
        # Bins 400 Hz wide blur the edges of a band 900 Hz wide, in a spectrum that falls.
        assert 10 * np.log10(ours.power / theirs.power) == pytest.approx(0, abs=0.75)
