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
    analysis = acjax.analyse(folder / f"one_{distance_cm}cm.wav", settings)
    assert azimuth_error(analysis, 180) < 5
    (talker,) = analysis.overall
    error = (analysis.direction_deg(talker) - [180, 20] + 180) % 360 - 180
    assert (abs(error) < 1.96 * talker.direction_std_deg).all()


def test_two_talkers_are_the_only_sources_without_a_flag(data):
    folder = data / "respeaker-talkers"
    analysis = acjax.analyse(folder / "two_150cm.wav", acjax.Settings(array=folder / "mics.csv"))
    azimuths = [analysis.direction_deg(x)[0] % 360 for x in analysis.overall if x.confident]
    np.testing.assert_allclose(azimuths, [180, 225], atol=5)


def test_a_loudspeaker_heard_by_an_open_sphere(data):
    with np.load(data / "anechoic-spheres/open_one_speaker.npz") as file:
        responses, mics, rate = file["impulse_responses"], file["mics"], float(file["sample_rate"])
    noise = np.random.default_rng(0).normal(size=(int(rate) // 2, 1))
    recording = acjax.io.from_samples(fftconvolve(noise, responses, "valid", axes=0), rate)
    settings = acjax.Settings(array=mics, bands=(1000, 2000), temperature=22.6)
    assert azimuth_error(acjax.analyse(recording, settings), 180) < 5
