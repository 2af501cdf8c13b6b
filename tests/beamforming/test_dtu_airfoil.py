"""Published maps of a NACA 63018 airfoil in DTU's Poul la Cour tunnel (Lylloff et al., 2024)."""

import numpy as np
import pytest

import acjax
from acjax.beamforming.point_spread import point_spread

SPEED = 338.21164
TUNNEL = acjax.Flow((0.150235, 0, 0), shear_layer_z=0.8)
GRID = acjax.Grid((-2, 2), (-1, 1), 2.3, (81, 41))


@pytest.fixture(scope="module")
def read(data):
    return lambda name: np.loadtxt(data / "dtu-naca63018" / f"{name}.csv", delimiter=";")


def test_point_spread_functions(read):
    frequencies, mics = [500, 1000, 2000, 4000], read("mic_positions_recovered")
    # The published maps are referred to the origin, which is not quite the centroid.
    points, source = acjax.Grid((-1, 1), (-1, 1), 2.3, (41, 41)).points, np.array([0, 0, 2.3])
    distances = [
        np.linalg.norm(x - mics.mean(axis=0), axis=-1) / np.linalg.norm(x, axis=-1)
        for x in (points, source)
    ]
    found = point_spread(source, frequencies, mics, points, speed_of_sound=SPEED)
    published = [read(f"reference/task2_TUB_Acoular_PSF_f_{f}").ravel() for f in frequencies]
    np.testing.assert_allclose(found * (distances[0] / distances[1]) ** 2, published, atol=2e-5)


@pytest.mark.parametrize("frequency", [500, 1000])
@pytest.mark.parametrize(
    ("task", "flow"), [(3, None), (5, TUNNEL)], ids=["as if still", "corrected"]
)
def test_conventional_maps(read, frequency, task, flow):
    """The published maps are of a twelfth octave and the published CSMs of one bin in it."""
    real, imag = (read(f"task1_TUB_Acoular_CSM_{part}_f_{frequency}") for part in ("real", "imag"))
    inputs = [real + 1j * imag], [frequency], read("mic_positions_recovered"), GRID.points
    found = np.reshape(acjax.conventional(*inputs, speed_of_sound=SPEED, flow=flow), GRID.shape)
    published = 10 ** (read(f"reference/task{task}_TUB_Acoular_CBF_f_{frequency}") / 10)

    edge, published_edge = (np.argmax(power.sum(axis=1)) for power in (found, published))
    correlation = np.corrcoef(found.ravel(), published.ravel())[0, 1]
    x = GRID.axes[0]
    print(f"{frequency} Hz, {flow}: {correlation:.3f}, {x[edge]:.2f} m, {x[published_edge]:.2f} m")
    assert correlation > 0.98
    assert abs(edge - published_edge) <= 1
