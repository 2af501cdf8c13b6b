"""A measured background, taken off before every method that makes a map."""

import json
from dataclasses import replace

import numpy as np
import pytest

from acjax import io
from acjax.errors import InputError
from acjax.report import save
from tests.analysis import scene
from tests.analysis.scene import LEVEL, SOURCE, noise, pressure, recording, run

FAN = (-0.2, -0.15, 0.5)


def tunnel(seed):
    """A fan 6 dB over the source, and each microphone's noise."""
    return pressure(FAN, 86, seed=seed) + noise(75, seed=seed + 100)


@pytest.fixture
def regions(tmp_path):
    (tmp_path / "parts.csv").write_text("model,circle,0.2,0.1,0.15\nfan,circle,-0.2,-0.15,0.15")
    return tmp_path / "parts.csv"


@pytest.mark.parametrize("method", scene.MAP_METHODS)
def test_only_the_source_is_left(method, regions):
    background = recording(tunnel(2))
    analysis = run(pressure() + tunnel(1), background=background, method=method, regions=regions)
    (found,) = analysis.sources
    np.testing.assert_allclose(found.position, SOURCE, atol=0.03)
    assert analysis.level_db(found.power) == pytest.approx(LEVEL, abs=1)
    model, fan = analysis.regions
    assert analysis.level_db(model.power[0]) == pytest.approx(LEVEL, abs=1)
    assert fan.flags == (("floor",),)


def test_the_scatter_of_a_loud_background_is_no_source(regions):
    """The fan is 2% louder than in the background: one standard deviation of so few averages."""
    analysis = run(tunnel(1) * np.float32(1.01), background=recording(tunnel(2)), regions=regions)
    assert not analysis.sources
    model, fan = analysis.regions
    assert "floor" in model.flags[0] and "floor" in fan.flags[0]
    assert fan.floor[0] > 4 * model.floor[0]


def test_a_file_is_read_with_the_input_s_channels_and_calibration(tmp_path):
    """The window and the dead channel are the input's alone."""
    order = np.random.default_rng(0).permutation(16)
    samples, quiet = (
        (each / 20)[:, np.argsort(order)] for each in (pressure() + tunnel(1), tunnel(2))
    )
    samples[:, 3] = 0
    io.write_wav(tmp_path / "empty.wav", quiet[:48_000], scene.RATE)
    given = {"channel_map": ",".join(map(str, order + 1)), "calibration": 20.0, "start": 1.2}
    analysis = run(samples, background=tmp_path / "empty.wav", **given)
    (found,) = analysis.sources
    assert analysis.level_db(found.power) == pytest.approx(LEVEL, abs=1)
    record = save(analysis, tmp_path / "out")
    assert [each["path"] for each in record["inputs"]] == [str(tmp_path / "empty.wav")]


def test_stored_spectra_of_the_other_sign_turn_their_background_too(tmp_path):
    fan = scene.exact_csm(FAN, power=4e-3) + 1e-4 * np.eye(16)
    file, quiet = (
        scene.stored(each.conj(), [4000], 10_000) for each in (scene.exact_csm() + fan, fan)
    )
    analysis = run(file, background=quiet, frequency=4000, conjugate=True)
    (found,) = analysis.sources
    assert found.power == pytest.approx(1e-3, rel=0.05)
    save(analysis, tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["background"] == ["take.npz"]


def test_a_background_that_is_louder_than_the_input_is_pointed_out():
    analysis = run(pressure() + noise(70), background=recording(tunnel(2)))
    assert any("background is louder" in note for note in analysis.checks.notes)


def with_nan():
    samples = noise(60)
    samples[100, 4] = np.nan
    return recording(samples)


@pytest.mark.parametrize(
    ("background", "message"),
    [
        (lambda: recording(noise(60)[:, :15]), "has 15 channels, and the input 16"),
        (lambda: replace(recording(noise(60)), sample_rate=44_100), "sampled at 44100 Hz"),
        (lambda: recording(noise(60)[:100]), "fewer than one block"),
        (lambda: scene.stored(scene.exact_csm(), [4000]), "has no bin at"),
        (with_nan, r"faulty channel\(s\) 5 \(non-finite\)"),
        (lambda: "missing.wav", "missing.wav"),
    ],
)
def test_a_background_that_does_not_match_is_refused(background, message):
    with pytest.raises(InputError, match=message):
        run(pressure(), background=background())


def test_a_background_of_another_flow_or_the_input_itself_is_refused():
    file = scene.stored(scene.exact_csm(), [4000], mach=(0.1, 0, 0))
    with pytest.raises(InputError, match=r"states Mach 0\.2, and the input Mach 0\.1"):
        run(file, background=replace(file, mach=(0.2, 0, 0)), frequency=4000, mach="file")
    with pytest.raises(InputError, match="is the input itself"):
        run(file, background=file, frequency=4000, mach="file")
