"""`acjax listen`, `acjax locate --events` and the weightings, as the manual shows them."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from acjax import io
from experiments.worked_examples import run_page
from tests.cli.test_docs import shows
from tests.listening.scenes import MICS, PAIR, RATE, heard, noises, sdr_db


def test_the_talkers_round_a_table_come_apart(table):
    example = {}
    run_page("listening", example)
    voices = np.fft.irfft(example["spectra"], axis=0)
    files = np.transpose([soundfile.read(f"voices/source{n}.wav")[0] for n in (1, 2, 3)])
    assert [row["source"] for row in table("voices/overall.csv")] == ["1", "2", "3"]
    assert (sdr_db(files, voices) > 15).all()
    for audio in (example["audio"], np.concatenate(example["live"])):
        assert (sdr_db(audio[2 * RATE :], voices[2 * RATE :]) > 15).all()
    levels = [float(row["level_db"]) for row in table("voices/signals.csv")]
    np.testing.assert_allclose(levels, 20 * np.log10(voices.std(axis=0)), atol=0.3)


def test_the_events_are_those_shown_and_a_c_weighting_applies(acjax, table):
    example = {}
    ((shown, printed),) = run_page("events", example)
    assert [line for line in shown.splitlines() if not shows(printed, line)] == []
    exposures = [float(row["exposure_db"]) for row in table("results/events.csv")]
    true = np.sum(example["signals"][:, 1:] ** 2, axis=0) / RATE / 20e-6**2
    np.testing.assert_allclose(exposures, 10 * np.log10(true), atol=0.3)
    acjax(
        "locate machine.wav --array mics.csv --calibration 1 --distance 1 --area -0.5:0.5,-0.5:0.5 "
        "--bands 1600:4000 --method conventional --c-weighting -o weighted"
    )
    plain, weighted = table("results/sources.csv")[-1], table("weighted/sources.csv")[-1]
    assert weighted["level_unit"] == "dB SPL (C)"
    assert float(weighted["level_db"]) - float(plain["level_db"]) == pytest.approx(-0.8, abs=0.1)


def test_points_get_files_in_their_order_and_a_file_of_the_users_is_kept(acjax):
    signals = 0.1 * noises(2, 1)
    io.write_wav("take.wav", heard(signals, PAIR, noise=1e-3), RATE)
    io.write_geometry("mics.csv", MICS)
    line = "listen take.wav --array mics.csv --at -0.1,0.05,1 -o out"
    acjax(f"{line} --at 0.2,0.05,1")
    audio, rate = soundfile.read("out/source2.wav")
    assert rate == RATE and sdr_db(audio, signals[:, 1]) > 25
    acjax(line)
    assert sorted(file.name for file in Path("out").iterdir()) == [
        "run.json",
        "signals.csv",
        "source1.wav",
    ]
    Path("out/source1.wav").write_text("edited")
    assert "would be lost" in acjax(line, 2).stderr
    assert Path("out/source1.wav").read_text() == "edited"


def test_a_point_on_a_track_is_heard_without_its_doppler_shift(acjax):
    mics, time, speed = MICS[::3], np.arange(RATE)[:, None] / RATE, 20.0
    sent = time
    for _ in range(8):  # The time of emission, by fixed-point iteration.
        along = speed * (sent - 0.5) - mics[:, 0]
        distance = np.sqrt(along**2 + mics[:, 1] ** 2 + 3**2)
        sent = time - distance / 343
    gain = 1 / (distance * (1 + speed / 343 * along / distance) ** 2)
    noise = 1e-3 * np.random.default_rng(0).normal(size=gain.shape)
    io.write_wav("pass.wav", gain * np.sin(2 * np.pi * 2000 * sent) + noise, RATE)
    io.write_geometry("mics.csv", mics)
    Path("track.csv").write_text("time,x,y,z\n-1,-30,0,0\n2,30,0,0\n")
    acjax(
        "listen pass.wav --array mics.csv --trajectory track.csv --distance 3 --area -1:1,-1:1 "
        "--bands 2000:2000 --method delay-and-sum --at 0,0,3 -o out"
    )
    audio, inner = soundfile.read("out/source1.wav")[0], slice(1000, 15_000)
    assert len(audio) == RATE
    assert sdr_db(audio[inner], np.sin(2 * np.pi * 2000 * time[inner, 0])) > 25
