"""The default method on measurements that no monopole in a free field explains."""

import numpy as np
import pytest
import soundfile
from scipy import signal

import acjax
from acjax.io import from_samples
from acjax.spectra.bands import band_weights, fractional_octave_bands
from experiments import office_talkers as office

PLANE = ((-0.3, 0.1, 0), (1.2, 0.1, 0), (-0.3, 1.5, 0))


def heard(responses, rate):
    noise = np.random.default_rng(0).normal(size=(2 * int(rate), 1)).astype("f")
    return from_samples(
        signal.fftconvolve(noise, responses.astype("f"), axes=0)[: len(noise)], rate
    )


def in_the_office(responses, rate):
    settings = acjax.Settings(
        array=office.MICS, plane=PLANE, bands=(500, 5000), speed_of_sound=office.SPEED
    )
    return acjax.analyse(heard(responses, rate), settings)


@pytest.mark.parametrize("place", office.PLACES)
def test_a_loudspeaker_in_an_office_is_found_in_every_band(data, place):
    analysis = in_the_office(*soundfile.read(data / "office-line" / f"rir_source_{place}.wav"))
    # Below 2 kHz the line's beam is deeper than the plane, and the rows say so.
    confident = [
        found for found in analysis.sources if set(found.flags) <= {"extended", "unresolved"}
    ]
    assert [(found.band, found.source) for found in confident] == [(band, 1) for band in range(11)]
    # The stated places are estimates too; SRP-PHAT is up to 4.4 cm from them.
    assert confident[0].position[0] == pytest.approx(office.PLACES[place][0], abs=0.05)


def test_the_reverberant_tail_alone_gives_no_confident_source_and_is_named(data):
    responses, rate = soundfile.read(data / "office-line" / "rir_source_5.wav")
    analysis = in_the_office(responses[abs(responses).max(axis=1).argmax() + rate // 20 :], rate)
    assert not any(found.confident for found in analysis.sources)
    assert "reverberation" in " ".join(analysis.checks.notes)


def test_four_coherent_loudspeakers_around_a_rigid_sphere(data):
    file = np.load(data / "anechoic-spheres" / "rigid_four_speakers.npz")
    settings = acjax.Settings(
        array=file["mics"],
        rigid_sphere=True,
        temperature=25.5,
        bands=(3150, 5000),
        directions=((-90, 90), (-20, 20)),
    )
    analysis = acjax.analyse(heard(file["impulse_responses"], float(file["sample_rate"])), settings)
    loudest = analysis.overall[0].power
    loud = [each for each in analysis.overall if each.confident and each.power > loudest / 30]
    azimuths = sorted(analysis.direction_deg(each)[0] for each in loud)
    np.testing.assert_allclose(azimuths, [-45, -15, 15, 45], atol=5)


def test_an_airfoils_trailing_edge_is_one_line_and_its_leading_edge_is_found(data):
    folder = data / "acoular-airfoil"
    settings = acjax.Settings(
        array=folder / "array_56.xml",
        calibration=folder / "example_calib.xml",
        exclude=[2, 8],
        distance=0.68,
        area=((-0.6, 0), (-0.3, 0.3)),
        bands=(3150, 8000),
        speed_of_sound=346.04,
    )
    edge, *others = acjax.analyse(folder / "example_data.h5", settings).overall
    assert edge.kind == "line"
    # Acoular's example takes x from -0.3 to -0.2 m as the trailing edge.
    np.testing.assert_allclose(edge.ends[:, 0], -0.25, atol=0.02)
    assert -0.52 < others[0].position[0] < -0.42


def test_the_trailing_edges_level_agrees_with_acoulars_clean_sc(data, tmp_path):
    peer = pytest.importorskip("benchmarks.acoular_peer")
    folder, used = data / "acoular-airfoil", np.delete(np.arange(56), [1, 7])
    samples = acjax.io.read_input([folder / "example_data.h5"]).read()
    samples = (samples * acjax.io.read_calibration(folder / "example_calib.xml"))[:, used]
    mics = acjax.io.read_geometry(folder / "array_56.xml").mics[used]
    area = (-0.6, 0), (-0.3, 0.3)
    (table := tmp_path / "edge.csv").write_text("edge,rectangle,-0.3,-0.2,-0.2,0.2\n")
    settings = acjax.Settings(
        array=mics,
        calibration=1.0,
        distance=0.68,
        area=area,
        bands=(2000, 8000),
        regions=table,
        speed_of_sound=346.04,
    )
    (ours,) = acjax.analyse(from_samples(samples, 51_200), settings).regions

    points, air = acjax.Grid(*area, 0.68, (61, 61)).points, peer.acoular.Environment(c=346.04)
    on_edge = (abs(points[:, 0] + 0.25) < 0.0501) & (abs(points[:, 1]) < 0.2001)
    csm, frequencies, _ = acjax.welch(samples, 51_200, block_size=512)
    weights = band_weights(frequencies, fractional_octave_bands(2000, 8000), 100.0)
    bins = weights.any(axis=0)
    maps = peer.beamform(
        "clean_sc", np.asarray(csm)[bins], frequencies[bins], mics, points, environment=air
    )
    theirs = weights[:, bins] @ maps[:, on_edge].sum(axis=1)
    np.testing.assert_allclose(10 * np.log10(ours.power / theirs), 0, atol=1.5)
