import numpy as np
import pytest
import scipy.signal

from acjax import io


@pytest.mark.parametrize(
    ("name", "frequency"), [("damasdemo", 4858.4), ("damasdata2D", 1806.6), ("data_rfx", 2905.3)]
)
def test_four_speakers(name, frequency, data):
    file = io.read_input(data / "four-speakers" / f"{name}.mat")
    assert file.spectra.csm.shape == (1, 128, 128)
    assert file.spectra.frequencies == pytest.approx([frequency], abs=0.05)
    assert file.speed_of_sound == pytest.approx(344)
    assert np.ptp(file.mics, axis=0) == pytest.approx([2.60, 2.72, 0], abs=0.01)


def test_airfoil(data):
    folder = data / "acoular-airfoil"
    recording = io.read_input(folder / "example_data.h5")
    assert (recording.sample_rate, recording.read().shape) == (51_200, (25_600, 56))
    assert io.read_geometry(folder / "array_56.xml").mics[0].tolist() == [-0.145527, 0.6335, 0]
    assert io.read_calibration(folder / "example_calib.xml")[1] == 0.85377702


def test_dtu_geometry(data):
    geometry = io.read_geometry(data / "dtu-naca63018" / "mic_positions_recovered.csv")
    assert geometry.mics.shape == (84, 3)
    assert geometry.mics[0].tolist() == [0.01291, -0.19237, 0]


def test_the_benchmark_csm_has_the_sign_of_its_own_time_series(data):
    folder = data / "format-aiaa-b11a"
    file, recording = (io.read_input(folder / f"b11a{n}.h5") for n in ("CsmEss", "TimeSeries"))
    p = recording.read().T
    # SciPy conjugates its first argument.
    _, welch = scipy.signal.csd(p[None], p[:, None], window=np.hanning(128), detrend=False)
    ours, theirs = file.spectra.csm[1:-1].ravel(), welch.transpose(2, 0, 1)[1:-1].ravel()

    assert np.vdot(ours, theirs).real > 0.999 * np.linalg.norm(ours) * np.linalg.norm(theirs)
    np.testing.assert_array_equal(file.mics, recording.mics)
    assert io.read_input(folder / "b11aTimeSeriesOpt.h5").read().shape == (480, 1)
