import jax
import numpy as np
import pytest
from scipy.optimize import minimize

from acjax import InputError
from acjax.physics.propagation import Flow, propagation, transfer
from acjax.runtime.sine import cos_sin

RNG = np.random.default_rng(0)
MICS = RNG.uniform([-1, -1, -0.1], [1, 1, 0.1], (6, 3))
POINTS = RNG.uniform([-3, -3, 1], [3, 3, 3], (6, 3))
ORIGIN = np.zeros((6, 3))
DISTANCE = np.linalg.norm(POINTS[:, None] - MICS, axis=-1)


@jax.jit
def fast_travel(points, mics, flow=None):
    array = propagation(mics, flow=flow)
    rays = array.rays(points - array.centroid)
    return rays.extra_path + rays.centroid_path, rays.spreading


def paths(points, mics, flow=None):
    array = propagation(mics, flow=flow)
    return array.paths(points - array.centroid)[1:]


fast_paths = jax.jit(paths)


def flow(mx, my=0.0, layer=None):
    return Flow(np.array([mx, my, 0.0]), layer)


def test_polynomial_cosine_and_sine():
    turns = np.linspace(-3, 3, 4001, dtype=np.float32)
    cos, sin = jax.jit(cos_sin)(turns)
    np.testing.assert_allclose(cos + 1j * sin, np.exp(2j * np.pi * turns.astype(float)), atol=2e-6)


def test_transfer_is_a_monopole_referred_to_the_centroid():
    r0 = np.linalg.norm(POINTS - MICS.mean(axis=0), axis=-1)[:, None]
    expected = r0 / DISTANCE * np.exp(-2j * np.pi * 2000 / 343 * (DISTANCE - r0))
    np.testing.assert_allclose(jax.jit(transfer)(POINTS, MICS, 2000.0), expected, atol=2e-5)


@pytest.mark.parametrize("layer", [None, 0.5])
def test_no_speed_is_still_air(layer):
    np.testing.assert_allclose(fast_travel(POINTS, MICS, flow(0, 0, layer)), [DISTANCE] * 2, 1e-5)
    still = fast_paths(POINTS, MICS)
    np.testing.assert_allclose(fast_paths(POINTS, MICS, flow(0, 0, layer)), still, atol=1e-5)


def test_uniform_flow_along_and_across():
    receivers = np.vstack([np.eye(3), -np.eye(3)])
    path, spreading = fast_travel(ORIGIN, receivers, flow(0.6))
    np.testing.assert_allclose(path[0], [1 / 1.6, 1.25, 1.25, 1 / 0.4, 1.25, 1.25], 1e-6)
    np.testing.assert_allclose(spreading[0], [1, 0.8, 0.8, 1, 0.8, 0.8], 1e-6)


def test_uniform_flow_has_acoulars_travel_times():
    acoular, mach = pytest.importorskip("acoular"), np.array([0.2, -0.1, 0.15])
    air = acoular.UniformFlowEnvironment(ma=np.linalg.norm(mach), fdv=mach)
    path, _ = fast_travel(POINTS, MICS, Flow(mach))
    np.testing.assert_allclose(path, air.apparent_r(POINTS.T, MICS.T), 1e-6)


@pytest.mark.parametrize("mach", [0.15, 0.5])
def test_shear_layer_obeys_amiets_equations_in_the_plane_of_the_flow(mach):
    """Amiet (1978): a ray that leaves the layer at θ met it at tan⁻¹(ζ / (β² cos θ + M))."""
    in_flow, in_air, theta = 0.7, 1.3, np.radians([55, 70, 90, 110, 130, 150])
    cos, sin = np.cos(theta), np.sin(theta)
    zeta = np.sqrt((1 - mach * cos) ** 2 - cos**2)
    x = in_flow * ((1 - mach**2) * cos + mach) / zeta + in_air * cos / sin
    receivers = np.column_stack([x, np.zeros(6), np.full(6, in_flow + in_air)])

    path, spreading = fast_travel(ORIGIN, receivers, flow(mach, 0, in_flow))

    np.testing.assert_allclose(path[0], x * cos + in_flow * zeta + in_air * sin, 2e-6)
    tube = (in_flow / zeta + in_air / sin) * (in_flow / zeta**3 + in_air / sin**3)
    loss = (zeta + sin * (1 - mach * cos) ** 2) / 2
    np.testing.assert_allclose(spreading[0], loss * np.sqrt(tube), 1e-4)


@pytest.mark.parametrize(("mach", "layer"), [(0.2, 0.5), (0.8, 0.5), (0.4, 0.11), (0.4, 0.999)])
def test_shear_layer_rays_take_the_least_time_at_grazing_angles_too(mach, layer):
    points = POINTS * [3, 3, 0] + [0, 0, 1]
    wind = flow(0.8 * mach, -0.6 * mach, layer)

    def time(xy, point, mic):
        d, beta2 = np.append(xy, layer) - point, 1 - mach**2
        along = wind.mach @ d
        in_flow = (np.sqrt(along**2 + beta2 * d @ d) - along) / beta2
        return in_flow + np.linalg.norm(mic - point - d)

    pairs = zip(points, MICS, strict=True)
    least = [minimize(time, p[:2], (p, m), method="BFGS", tol=1e-9).fun for p, m in pairs]
    path, spreading = fast_travel(points, MICS, wind)
    np.testing.assert_allclose(np.diag(path), least, 2e-6)
    assert (spreading > 0).all() and np.isfinite(spreading).all()


@pytest.mark.parametrize("layer", [None, 0.5])
def test_derivatives_match_finite_differences(layer):
    wind, direction = flow(0.3, 0.1, layer), np.random.default_rng(1).normal(size=POINTS.shape)
    _, slope = jax.jit(lambda *at: jax.jvp(lambda p: paths(p, MICS, wind), *at))(
        (POINTS,), (direction,)
    )
    ahead, behind = (
        np.array(fast_paths(POINTS + h * direction, MICS, wind)) for h in (0.01, -0.01)
    )
    # Float32 rounding over a step of 2 cm leaves about 1e-4.
    np.testing.assert_allclose(slope, (ahead - behind) / 0.02, atol=5e-4)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (0.2, "must be None or Flow"),
        (Flow(0.2), "three numbers"),
        (Flow((50, 0, 0)), "length below 1"),
        (Flow((np.nan, 0, 0)), "non-finite"),
        (Flow((0.2, 0, 0.1), 0.5), "no z component"),
        (Flow((0.2, 0, 0), 5.0), "must lie between"),
        (Flow((0.2, 0, 0), 0.0), "must lie between"),
    ],
)
def test_impossible_flows_are_refused(bad, message):
    with pytest.raises(InputError, match=message):
        transfer(POINTS, MICS, 1000.0, flow=bad)
