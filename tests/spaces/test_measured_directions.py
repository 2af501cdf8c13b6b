"""Directions in other people's measurements, with no region given."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import acjax


def azimuth_error(analysis, truth_deg):
    """The median over the bands, for the strongest source of each; every band must have one."""
    strongest = {found.band: found for found in reversed(analysis.sources)}
    assert len(strongest) == len(analysis.frequencies) > 1
    azimuths = np.array([analysis.direction_deg(found)[0] for found in strongest.values()])
    return np.median(abs((azimuths - truth_deg + 180) % 360 - 180))


@pytest.mark.parametrize("distance_cm", [50, 150, 250])
def test_a_talker_in_a_room_heard_by_four_microphones(distance_cm, data):
    folder = data / "respeaker-talkers"
    settings = acjax.Settings(array=folder / "mics.csv")
    assert azimuth_error(acjax.analyse(folder / f"one_{distance_cm}cm.wav", settings), 180) < 5


def test_a_loudspeaker_heard_by_an_open_sphere(data):
    with np.load(data / "anechoic-spheres/open_one_speaker.npz") as file:
        responses, mics, rate = file["impulse_responses"], file["mics"], float(file["sample_rate"])
    noise = np.random.default_rng(0).normal(size=(int(rate) // 2, 1))
    recording = acjax.io.from_samples(fftconvolve(noise, responses, "valid", axes=0), rate)
    settings = acjax.Settings(array=mics, bands=(1000, 2000), temperature=22.6)
    assert azimuth_error(acjax.analyse(recording, settings), 180) < 5
