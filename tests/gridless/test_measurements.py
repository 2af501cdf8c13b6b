"""The default method on other people's measurements."""

import numpy as np
import pytest

import acjax
from acjax import io
from acjax.metrics import match
from acjax.spectra.bands import band_weights, fractional_octave_bands

SPEAKERS = np.array(
    [[-1.54, -0.43, 4.4], [-0.8, -0.45, 4.4], [0.15, -0.48, 4.4], [-0.66, -0.68, 4.4]]
)


@pytest.mark.parametrize(("name", "z"), [("damasdemo", 4.4), ("damasdata2D", 4.55)])
def test_four_loudspeakers_and_nothing_else_within_20_db(name, z, data):
    file = io.read_input([data / f"four-speakers/{name}.mat"])
    (csm,), (frequency,), _ = file.spectra
    grid = acjax.Grid((-2, 1), (-1, 0.5), z, (61, 31))
    found = acjax.locate(csm, frequency, file.mics, grid, speed_of_sound=344)
    loud = found.position[found.power > found.power[0] / 100]
    assert len(loud) == 4
    # The stated positions are on z = 4.4 m; another plane cuts the same lines of sight.
    assert len(match(SPEAKERS * z / 4.4, loud, 0.05).true) == 4


@pytest.mark.parametrize(
    "area", [((-2, 1), (-1, 0.5)), ((-2, 0.6), (-1.2, 0.1)), ((-2, 2), (-1.5, 1.5))]
)
def test_the_network_alone_gives_each_loudspeaker_once(area, data):
    file = io.read_input([data / "four-speakers/damasdemo.mat"])
    (csm,), (frequency,), _ = file.spectra
    grid = acjax.Grid(*area, 4.4, (61, 31))
    found = acjax.locate(csm, frequency, file.mics, grid, speed_of_sound=344, method="network")
    assert len(match(SPEAKERS, found.position[:4], 0.05).true) == 4
    assert len(match(SPEAKERS, found.position[4:][found.valid[4:]], 0.1).true) == 0


def test_trailing_edge_level_agrees_with_acoulars_clean_sc(data):
    peer = pytest.importorskip("benchmarks.acoular_peer")

    folder, used = data / "acoular-airfoil", np.delete(np.arange(56), [1, 7])
    samples = io.read_input([folder / "example_data.h5"]).read()
    samples = (samples * io.read_calibration(folder / "example_calib.xml"))[:, used]
    mics = io.read_geometry(folder / "array_56.xml").mics[used]
    grid = acjax.Grid((-0.6, 0), (-0.3, 0.3), 0.68, (61, 61))
    csm, frequencies, snapshots = acjax.welch(samples, 51_200, block_size=512)

    def on_edge(points):
        return (abs(points[:, 0] + 0.25) < 0.0501) & (abs(points[:, 1]) < 0.2001)

    for weights in band_weights(frequencies, fractional_octave_bands(2000, 8000), 100.0):
        band = np.asarray(csm)[weights > 0], frequencies[weights > 0], mics
        maps = peer.beamform(
            "clean_sc", *band, grid.points, environment=peer.acoular.Environment(c=346.04)
        )
        theirs = weights[weights > 0] @ maps[:, on_edge(grid.points)].sum(axis=1)
        ours, _ = acjax.locate_band(
            *band,
            grid,
            weights=weights[weights > 0],
            snapshots=snapshots,
            bin_width=100,
            speed_of_sound=346.04,
        )
        assert abs(10 * np.log10(ours.power[on_edge(ours.position)].sum() / theirs)) < 1.5
