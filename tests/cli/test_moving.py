"""Moving and rotating sources through the command: Acoular's scenes, and the manual's."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import signal as signals

from acjax import io
from tests.cli.test_docs import DOCS, shows
from tests.moving.scenes import MICS, RATE, assert_found, band_level

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # about its threads, as NumPy is loaded already
    import acoular

acoular.config.global_caching = "none"


def listed(table, folder, flags=""):
    rows = [row for row in table(f"{folder}/sources.csv") if row["flags"] == flags]
    return np.array([[row[c] for c in ("x_m", "y_m", "z_m", "level_db")] for row in rows], float)


def by_acoular(places, amplitudes, speed, distance, seconds):
    """White noises that pass along x, as samples, and the signals that they sent."""
    mics, count, heard, sent = acoular.MicGeom(pos_total=MICS.T), int(seconds * RATE), 0, []
    path = {t: np.array([speed * (t - seconds / 2), 0, distance]) for t in (0, seconds)}
    for seed, (place, rms) in enumerate(zip(places, amplitudes, strict=True), 1):
        noise = acoular.WNoiseGenerator(sample_freq=RATE, num_samples=count, seed=seed, rms=rms)
        trajectory = acoular.Trajectory(points={t: tuple(p + place) for t, p in path.items()})
        source = acoular.MovingPointSource(
            signal=noise, mics=mics, trajectory=trajectory, conv_amp=True
        )
        heard += np.vstack(list(source.result(count)))
        sent.append(noise.signal())
    io.write_wav("take.wav", heard, RATE)
    np.savetxt("path.csv", [[t, *p] for t, p in path.items()], "%.6f", ",")
    return sent


def test_three_sources_at_100_km_h_are_found_with_or_without_their_trajectory(acjax, table):
    places = np.array([[0, 0.31, 0], [-1.37, -0.42, 0], [1.16, -0.57, 0]])
    sent = by_acoular(places, (1, 0.56, 0.316), 100 / 3.6, 6, 0.4)
    truth = np.c_[places, [band_level(each, 4000) for each in sent]]
    common = "locate take.wav --array vogel64 --calibration 1 --area -2:2,-1:1 --bands 4000:4000"

    acjax(f"{common} --trajectory path.csv --distance 0 -o given")
    acjax(f"{common} --trajectory path.csv --distance 0 --method clean-t -o cleaned")
    printed = acjax(f"{common} --trajectory auto --distance 6 -o found").output

    assert len(table("given/sources.csv")) == len(table("found/sources.csv")) == 3
    assert table("given/sources.csv")[0]["level_unit"] == "dB SPL at 1 m"
    assert_found(listed(table, "given"), truth, 0.05, 1)
    assert_found(listed(table, "cleaned"), truth, 0.05, 1)
    assert_found(listed(table, "found") - [0, 0, 6, 0], truth, 0.05, 1)
    speed, time = re.search(
        r"\(([\d.]+) km/h.*given at ([\d.]+) s", " ".join(printed.split())
    ).groups()
    assert float(speed) == pytest.approx(100, abs=1) and float(time) == pytest.approx(
        0.2, abs=0.002
    )


def test_acoulars_moving_focus_examples(acjax, table):
    places = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]])
    sent = by_acoular(places, 0.564 * 10 ** (-0.5 * np.arange(4)), 60 / 3.6, 10, 0.6)
    common = (
        "locate take.wav --array vogel64 --calibration 1 --trajectory path.csv --distance 0 "
        "--area -2:2,-2:2 --spacing 0.2"
    )

    def truth(centre):
        return np.c_[places, [band_level(each, centre) for each in sent]]

    acjax(f"{common} --bands 2000:2000 --method delay-and-sum --every 0.15 -o summed")
    acjax(f"{common} --bands 4000:4000 --method clean-t -o cleaned")
    acjax(f"{common} --bands 4000:4000 -o fitted")

    # Each source is 10 dB under the last. Side lobes hide all but the first from delay-and-sum.
    assert_found(listed(table, "summed")[:1], truth(2000)[:1], 0.1, 0.5)
    followed = [row for row in table("summed/tracks.csv") if row["source"] == "1"]
    assert [(float(r["x_m"]), float(r["y_m"])) for r in followed] == [
        pytest.approx((1, 1), abs=0.15)
    ] * 3
    assert_found(
        np.vstack([listed(table, "cleaned"), listed(table, "cleaned", "weak").reshape(-1, 4)])[:3],
        truth(4000)[:3],
        0.1,
        1,
    )
    assert_found(listed(table, "fitted"), truth(4000), 0.05, 1)


def test_acoulars_rotating_point_source(acjax, table):
    rate, count, around = 3072, 6 * 3072, 2 * np.pi * np.arange(28) / 28 + np.pi / 4
    ring = 3 * np.c_[np.sin(around), np.cos(around), 0 * around]
    mics, times = acoular.MicGeom(pos_total=ring.T), np.arange(25) / 4
    circle = {t: (2.5 * np.cos(np.pi * t / 2), 2.5 * np.sin(np.pi * t / 2), 4) for t in times}
    tone = acoular.SineGenerator(sample_freq=rate, num_samples=count, freq=144)
    noise = acoular.WNoiseGenerator(sample_freq=rate, num_samples=count)
    turning = acoular.MovingPointSource(
        signal=tone, mics=mics, trajectory=acoular.Trajectory(points=circle)
    )
    fixed = acoular.PointSource(signal=noise, mics=mics, loc=(0, 2.5, 4))
    io.write_wav("take.wav", sum(np.vstack(list(s.result(count))) for s in (turning, fixed)), rate)
    io.write_geometry("ring.csv", ring)

    printed = acjax(
        "locate take.wav --array ring.csv --calibration 1 --rpm 15 --distance 4 --area -3:3,-3:3 "
        "--bands 125:125 --band-type octave -o out"
    ).output

    in_octave = 10 * np.log10(
        sum(10 ** (band_level(noise.signal(), f, rate) / 10) for f in (100, 125, 160))
    )
    assert_found(listed(table, "out"), [[2.5, 0, 4, 10 * np.log10(0.5 / 4e-10)]], 0.02, 0.3)
    assert_found(listed(table, "out", "fixed"), [[0, 2.5, 4, in_octave]], 0.1, 1)
    assert "virtual rotating array" in " ".join(printed.split())


def test_acoulars_airfoil_in_the_time_domain(acjax, table, data):
    folder, valid = data / "acoular-airfoil", np.delete(np.arange(56), [1, 7])
    common = (
        f"locate {folder}/example_data.h5 --array {folder}/array_56.xml --exclude 2,8 "
        f"--calibration {folder}/example_calib.xml --speed-of-sound 346.04 --distance -0.68 "
        "--area -0.6:0,-0.3:0.3 --spacing 0.05 --bands 4000:4000 --band-type octave --stop 0.3125"
    )
    samples = io.read_input(folder / "example_data.h5").read(0, 16000)
    samples = (samples * io.read_calibration(folder / "example_calib.xml"))[:, valid]
    # Acoular's own octave filter has far wider skirts than the band.
    sharp = signals.butter(16, (2818, 5623), "band", fs=51200, output="sos")
    mics = io.read_geometry(folder / "array_56.xml").mics[valid]
    steer = acoular.SteeringVector(
        grid=acoular.RectGrid(x_min=-0.6, x_max=0, y_min=-0.3, y_max=0.3, z=-0.68, increment=0.05),
        mics=acoular.MicGeom(pos_total=mics.T),
        env=acoular.Environment(c=346.04),
        ref=mics.mean(axis=0),
    )
    source = acoular.TimeSamples(data=signals.sosfilt(sharp, samples, axis=0), sample_freq=51200)
    theirs = np.vstack(list(acoular.BeamformerTime(source=source, steer=steer).result(4096))).var(
        axis=0
    )

    acjax(f"{common} --method delay-and-sum -o summed")
    acjax(f"{common} --method clean-t -o cleaned")

    ours = np.load("summed/maps.npz")["maps"].ravel()
    # Its map keeps the microphones' own powers, and it loses 0.2 dB by interpolating linearly.
    top = theirs > theirs.max() / 2
    np.testing.assert_allclose(10 * np.log10(ours[top] / theirs[top]), 0, atol=0.7)
    # The trailing edge lies at x = -0.25 m.
    np.testing.assert_allclose(listed(table, "cleaned")[:2, 0], -0.25, atol=0.03)


def test_the_manual_runs_and_prints_what_it_shows(acjax):
    page = (DOCS / "moving-sources.md").read_text(encoding="utf-8")
    for language, name, block in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", page, re.DOTALL):
        if name:
            Path(name).write_text(block)
        elif language == "sh":
            for command in block.replace("\\\n", "").splitlines():
                printed = acjax(command.removeprefix("acjax ")).stdout
        elif language == "text":
            assert [line for line in block.splitlines() if not shows(printed, line)] == [], printed
        else:
            exec(block, {})


def test_the_page_on_simulation_runs():
    (block,) = re.findall(r"```python\n(.*?)```", (DOCS / "simulation.md").read_text("utf-8"), re.S)
    exec(block, names := {})
    assert names["samples"].shape == (4000, 16) and names["samples"].std() > 0.1


def test_a_simulated_dipole_plays_the_users_signal_at_its_level(acjax, table):
    io.write_wav("tone.wav", np.sin(2 * np.pi * 1500 * np.arange(2205) / 22050)[:, None], 22050)

    acjax(
        "simulate --array uma16 --source 0,0,2,74 --signal tone.wav --kind dipole --along 1,0,1 "
        "--snr 200 --sample-rate 16000 -o made"
    )

    heard = io.read_input("made/scene1.wav").read()
    assert heard.shape == (1600, 16) and abs(np.fft.rfft(heard[:, 0])).argmax() == 150
    assert 10 * np.log10(heard.var(axis=0).mean() / 4e-10) == pytest.approx(74, abs=0.1)
    assert table("made/truth.csv")[0]["axis_x"] == "0.707107"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rpm 60 --frequency 1000", "--frequency or --rpm"),
        ("--rpm 60", "need a region in metres"),
        ("--length 1", "--length is for --kind line"),
        ("--source 0,0,1 --sources 2", "--source or --sources"),
        ("--source 1,0,1 --rpm 9000", "Mach 2.75"),
    ],
)
def test_simulate_refuses_what_does_not_go_together(acjax, options, message):
    assert message in acjax(f"simulate --array uma16 {options} -o made", status=2).output
    assert not Path("made").exists()
