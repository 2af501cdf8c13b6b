from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from acjax import io
from acjax.results import Spectra
from acjax.runs import timeline
from tests.analysis import scene
from tests.listening.scenes import sdr_db

SEARCH = "--array square16 --distance 0.5 --area -0.5:0.5,-0.5:0.5 --bands 4000:5000"


def path(t):
    return np.array([-0.3, 0.1, 0.5]) + t * np.array([0.3, 0, 0])


def test_tracks_their_sound_and_an_animation_follow_a_moving_source(acjax, wav, table, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_FRAMES", 10)
    monkeypatch.setattr(io.recording, "CHUNK_VALUES", 16 * 7200)
    with_centre = scene.moving(path, 2, np.r_[scene.MICS, [[0, 0, 0]]])
    samples = with_centre[:, :16] + scene.noise(50)
    samples[:, 4] = 0
    wav(samples=samples)
    shown = acjax(
        f"listen take.wav {SEARCH} --calibration 20 --every 0.1 --start 0.5 -o out"
    ).stdout
    assert "track1.wav" in shown and "Channel 5 is dead" in shown
    followed, fixed = (
        sdr_db(soundfile.read(f"out/{name}1.wav")[0], with_centre[scene.RATE // 2 :, 16])
        for name in ("track", "source")
    )
    assert followed > 20 and fixed < 10
    rows = table("out/tracks.csv")
    assert [(row["source"], row["frequency_hz"]) for row in rows] == 15 * [
        ("1", "4000.0"), ("1", "5000.0"),
    ]  # fmt: skip
    time, x, y, level = np.array(
        [[float(row[key]) for key in ("time_s", "x_m", "y_m", "level_db")] for row in rows[::2]]
    ).T
    np.testing.assert_allclose(time, 0.55 + 0.1 * np.arange(15), atol=0.02)
    np.testing.assert_allclose(np.c_[x, y], path(time[:, None])[:, :2], atol=0.01)
    assert level.mean() == pytest.approx(scene.LEVEL, abs=0.5)

    columns = []
    with Image.open("out/animation.gif") as film:
        assert (film.n_frames, film.info["duration"]) == (8, 100)
        for number in range(8):
            film.seek(number)
            red, green, _ = np.asarray(film.convert("RGB"), int).transpose(2, 0, 1)
            columns.append(np.nonzero(red > green + 100)[1].mean())
    assert (np.diff(columns) > 15).all()

    acjax(f"locate take.wav {SEARCH} --method clean-sc -o out")
    assert not {"tracks.csv", "animation.gif", "track1.wav"} & {
        file.name for file in Path("out").iterdir()
    }


def test_a_bang_that_clips_every_channel_costs_one_update(acjax, wav, table):
    samples = np.tile(scene.pressure() + scene.noise(50), (3, 1))
    samples[60_000:60_350] = (150 * samples[60_000:60_350]).clip(-19, 19)
    wav(samples=samples)
    shown = acjax(f"locate take.wav {SEARCH} --method clean-sc --every 1 -o out").stdout
    assert "The updates at 2 s have no result" in shown and "tracks.csv" in shown
    assert len({row["time_s"] for row in table("out/tracks.csv")}) == 5


def test_silence_has_no_track(acjax, wav, table):
    wav(samples=scene.noise(-np.inf))
    acjax(f"locate take.wav {SEARCH} --method clean-sc --every 0.5 -o out")
    assert table("out/tracks.csv") == [] and Path("out/animation.gif").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("take.wav --every 3", "gives 0 updates in the 2 s"),
        ("take.wav --every 0.002", "Give a longer --every"),
        ("take.wav --every 0.02 --stop 0.03 --block-size 1024", "Give a longer --every"),
        ("take.wav --every 0", "--every must lie from"),
        ("take.wav --time-constant 1", "needs --every"),
        ("take.npz --every 1", "--every is for recordings"),
    ],
)
def test_refusals(acjax, wav, line, message):
    wav()
    frequencies = np.array([4000.0, 5000.0])
    io.write_csm("take.npz", Spectra(scene.exact_csm(frequencies=frequencies), frequencies, 9))
    assert message in acjax(f"locate {line} {SEARCH} -o out", 2).stderr
    assert not Path("out").exists()
