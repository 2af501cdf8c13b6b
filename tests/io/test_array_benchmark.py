"""Array-benchmark files: bands as lines, the sign of the FFT, the flow, and what acjax writes."""

import h5py
import numpy as np
import pytest

import acjax
from acjax import Settings, io
from acjax.errors import InputError
from acjax.measuring.measurement import open_measurement
from acjax.measuring.plan import plan_stored
from acjax.results import Spectra

TURN = np.pi * (1 + 5**0.5) * np.arange(1, 33)
SPIRAL = np.sqrt(np.arange(1, 33) / 128)[:, None] * np.c_[np.cos(TURN), np.sin(TURN), 0 * TURN]
REGION = {"distance": 1, "area": ((-0.5, 0.5), (-0.5, 0.5))}


def write(path, csm, frequencies, mics, attributes=(), **air):
    io.write_array_benchmark(path, Spectra(csm, np.array(frequencies, float), None), mics, **air)
    with h5py.File(path, "r+") as file:
        file["CsmData"].attrs.update(attributes)
    return path


def sources(mics, places, frequency=4000, speed=343):
    r = np.linalg.norm(mics[:, None] - np.array(places), axis=-1)
    p = np.exp(-2j * np.pi * frequency * r / speed) / r
    return (p @ p.conj().T)[None]


def band_powers(tmp_path, mics, centres, fraction, **settings):
    """Of a flat spectrum of 1 Pa²/Hz."""
    widths = np.array(centres) * (10 ** (0.15 / fraction) - 10 ** (-0.15 / fraction))
    csm, kind = widths[:, None, None] * np.eye(16), {"spectrumType": f"octave-{fraction}"}
    file = io.read_input(write(tmp_path / "a.h5", csm, centres, mics, kind))
    plan = plan_stored(file, Settings(**settings))
    return plan.weights @ file.spectra.csm[plan.bins, 0, 0].real


@pytest.mark.parametrize(
    ("centres", "fraction"),
    [
        (1000 * 10 ** (np.arange(-20, 50) / 40), 12),
        (1000 * 2 ** (np.arange(-20, 50) / 12), 12),
        (1000 * 10 ** (np.arange(-19.5, 50) / 40), 12),
        ([630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300], 3),
    ],
    ids=["on the edges", "base two", "standard", "nominal thirds"],
)
@pytest.mark.parametrize(("band_type", "per_octave"), [("third", 3), ("octave", 1)])
def test_lines_are_bands(centres, fraction, band_type, per_octave, tmp_path, mics):
    found = band_powers(tmp_path, mics, centres, fraction, bands=(1000, 4000), band_type=band_type)
    exact = np.geomspace(1000, 10**3.6, 2 * per_octave + 1)
    widths = exact * (10 ** (0.15 / per_octave) - 10 ** (-0.15 / per_octave))
    np.testing.assert_allclose(found, widths, rtol=0.011)  # nominal centres are up to 1% off


@pytest.mark.parametrize(
    ("centres", "fraction", "message"),
    [
        ([500, 1000, 2000], 1, "narrower ones cannot be derived.*--band-type octave"),
        (1000 * 10 ** (np.arange(12) / 40), 12, "1000 Hz band is not covered"),
        (1000 * 10 ** (np.r_[-8:0, 1:8] / 40), 12, "75% of it"),
    ],
)
def test_bands_that_cannot_be_derived_are_refused(centres, fraction, message, tmp_path, mics):
    with pytest.raises(InputError, match=message):
        band_powers(tmp_path, mics, centres, fraction, bands=(1000, 1000))


@pytest.mark.parametrize(("unit", "factor"), [("mPa^2", 1e-6), ("(kPa)²", 1e6), ("Pa^2/Hz", 50)])
def test_the_unit_of_a_csm_has_its_prefix(unit, factor, tmp_path, csm, mics):
    file = io.read_input(write(tmp_path / "a.h5", csm, [100, 150, 200], mics, {"csmUnits": unit}))
    assert file.in_pascal
    np.testing.assert_allclose(file.spectra.csm, csm * factor)


@pytest.mark.parametrize("as_numpy", [True, False])
@pytest.mark.parametrize(
    ("array", "places", "frequency"),
    [
        ("square", [(0.2, 0.1, 0.5)], 4000),
        ("spiral", [(0.2, 0.1, 1)], 1000),
        ("spiral", [(0.2, 0.1, -3)], 12_000),
        ("spiral", [(0, y, 1) for y in np.linspace(-0.3, 0.3, 9)], 4000),
    ],
)
def test_near_sources_decide_the_sign(array, places, frequency, as_numpy, tmp_path, mics):
    mics = mics if array == "square" else SPIRAL
    csm = sources(mics, places, frequency)
    stored = csm if as_numpy else csm.conj()
    path = write(tmp_path / "a.h5", stored, [frequency], mics, {"fftSign": -1})
    np.testing.assert_array_equal(io.read_input(path).spectra.csm, csm)
    opened = open_measurement(path, Settings(array=mics, **REGION)).data
    np.testing.assert_array_equal(opened.spectra.csm, csm)


@pytest.mark.parametrize("bow", [0, 0.01])
def test_for_a_distant_source_the_user_chooses_the_sign(bow, tmp_path):
    # A bow of 2.5 mm, which the geometry does not know of, reverses the wavefront's curvature.
    csm = sources(SPIRAL + bow * np.outer((SPIRAL**2).sum(axis=1), [0, 0, 1]), [(8, 4, 30)])
    path = write(tmp_path / "a.h5", csm, [4000], SPIRAL, {"fftSign": -1})
    for attempt in (io.read_input, lambda path: open_measurement(path, Settings(**REGION))):
        with pytest.raises(InputError, match=r"--conjugate.*--no-conjugate"):
            attempt(path)
    np.testing.assert_array_equal(io.read_input(path, conjugate=True).spectra.csm, csm)
    np.testing.assert_array_equal(io.read_input(path, conjugate=False).spectra.csm, csm.conj())


@pytest.mark.parametrize("conjugate", [True, False])
def test_either_choice_of_sign_is_obeyed(conjugate, tmp_path, mics):
    csm = sources(mics, [(8, 4, 30)])
    path = write(tmp_path / "a.h5", csm if conjugate else csm.conj(), [4000], mics, {"fftSign": -1})
    where = {"distance": 30, "area": ((-20, 20), (-20, 20)), "spacing": 1, "frequency": 4000}
    choice = {"conjugate": conjugate, "no_conjugate": not conjugate}
    analysis = acjax.analyse(path, Settings(method="conventional", **choice, **where))
    np.testing.assert_allclose(analysis.sources[0].position, (8, 4, 30), atol=0.5)


def test_each_file_has_its_own_flow_and_speed_of_sound(tmp_path, csm, mics):
    for mach, speed in [(0.0, 340), (0.09, 343), (0.2, 350)]:
        air = {"mach": (mach, 0, 0), "speed_of_sound": speed}
        path = write(tmp_path / "a.h5", csm[:1], [4000], mics, **air)
        array = open_measurement(path, Settings(mach="file", shear_layer=0.5, **REGION)).array
        assert array.speed_of_sound == speed
        assert (array.medium.mach.tolist() if array.medium else None) == (
            [mach, 0, 0] if mach else None
        )
    with pytest.raises(InputError, match=r"states Mach 0\.2,0,0, but --mach is 0\.09.*--mach file"):
        open_measurement(path, Settings(mach=(0.09, 0, 0), **REGION))


@pytest.mark.parametrize(("stated", "given"), [(1482, {}), (np.nan, {"medium": "water"})])
def test_levels_in_water_are_re_one_micropascal(stated, given, tmp_path, mics):
    csm = sources(mics, [(0, 0, 1)], 16_000, 1482)
    path = write(tmp_path / "a.h5", csm, [16_000], mics, speed_of_sound=stated)
    settings = Settings(method="conventional", frequency=16_000, **REGION, **given)
    analysis = acjax.analyse(path, settings)
    assert (analysis.level_unit, analysis.checks.speed_of_sound) == ("dB re 1 µPa", 1482)
    assert analysis.level_db(analysis.sources[0].power) == pytest.approx(120, abs=0.1)


def test_a_written_file_has_every_field_of_revision_2_4(tmp_path, csm, mics):
    path = write(tmp_path / "a.h5", csm, [1, 2, 3], mics, mach=(0.1, 0, 0))
    air = ("relativeHumidityPct", "speedOfSoundMPerS", "staticPressurePa", "staticTemperatureK")
    datasets = {
        "MetaData/dataLayout": (2, 3, 4),
        "MetaData/ArrayAttributes/microphonePositionsM": (16, 3),
        "MetaData/TestAttributes/domainBoundsM": (2, 3),
        "MeasurementData/machNumber": (1, 3),
        **{f"MeasurementData/{name}": (1,) for name in air},
        **{f"CsmData/csm{part}": (16, 16, 3) for part in ("Real", "Imaginary")},
    }
    attributes = {
        "MetaData": {"revisionNumberMajor", "revisionNumberMinor"},
        "MetaData/ArrayAttributes": {"microphoneCount"},
        "MetaData/TestAttributes": {"coordinateReference", "flowType", "testDescription"},
        "CsmData": {"csmUnits", "fftSign", "spectrumType"},
        "CsmData/binCenterFrequenciesHz": {"frequencyBinCount"},
    }
    with h5py.File(path) as file:
        assert {name: file[name].shape for name in datasets} == datasets
        for name, keys in attributes.items():
            assert keys <= file[name].attrs.keys()
