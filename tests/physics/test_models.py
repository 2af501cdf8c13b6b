"""Each propagation model against a closed form, and what all of them must have in common."""

import itertools

import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import eval_legendre, spherical_jn, spherical_yn

import acjax
from acjax import (
    Absorption,
    Directional,
    InputError,
    Measured,
    RigidSphere,
    RoundJet,
    ShearLayer,
    UniformFlow,
    Walls,
)
from acjax.physics.propagation import propagation, transfer

RNG = np.random.default_rng(0)
CENTRE, RADIUS = np.array([0.1, -0.05, 0.02]), 0.1
OUTWARD = RNG.normal(size=(8, 3))
OUTWARD /= np.linalg.norm(OUTWARD, axis=1, keepdims=True)
MICS = CENTRE + RADIUS * OUTWARD
CENTROID = MICS.mean(axis=0)
POINTS = RNG.uniform([-0.2, -0.2, 0.9], [0.2, 0.2, 1.1], (4, 3))
FREQUENCY = 2000.0
K = 2 * np.pi * FREQUENCY / 343
FLOOR = Walls((0, -0.6, 0), (0, 2, 0), 0.8)
TUNNEL = Walls([[0, 0.6, 0], [0, -0.5, 0], [0, 0, 2]], np.eye(3)[[1, 1, 2]], [0.9, 0.7, -0.5])
JET = RoundJet((0.2, 0.05, 0), (0, 0, 1), 0.5)
fast = jax.jit(transfer)


def green(points, mics=MICS, k=K):
    r = np.linalg.norm(points[:, None] - mics, axis=-1)
    return np.exp(-1j * k * r) / r


def relative(heard, points=POINTS, k=K):
    return heard / green(points, CENTROID[None], k)


def on_sphere(points, k=K):
    """The textbook series, in float64."""
    r = np.linalg.norm(points - CENTRE, axis=1, keepdims=True)
    n = np.arange(int(k * RADIUS) + 40)[:, None, None]

    def hankel(x, derivative=False):
        return spherical_jn(n, x, derivative) - 1j * spherical_yn(n, x, derivative)

    legendre = eval_legendre(n, (points - CENTRE) / r @ OUTWARD.T)
    terms = (2 * n + 1) * legendre * hankel(k * r) / hankel(k * RADIUS, True)
    return -terms.sum(axis=0) / (k * RADIUS**2)


def measured(positions, frequencies=(1900, 2000, 2100)):
    """Around the sphere, from a loudspeaker with a random response."""
    heard = np.stack([on_sphere(positions, 2 * np.pi * f / 343) for f in frequencies], axis=1)
    speaker = np.random.default_rng(1).normal(size=(*heard.shape[:2], 1, 2)) @ [1, 1j]
    return Measured(positions, frequencies, heard * speaker)


PLANE = acjax.Grid((-0.3, 0.3), (-0.3, 0.3), 1.0, (5, 5)).points
MODELS = {
    "flow": UniformFlow((0.2, 0.1, -0.1)),
    "layer": ShearLayer((0.2, 0.1, -0.02), (0, 0, 0.5), (0, 0.4, 2)),
    "jet": JET,
    "absorption": Absorption(30),
    "sphere": RigidSphere(),
    "walls": TUNNEL,
    "directional": Directional(),
    "measured": measured(PLANE),
    "tunnel": [Directional("cardioid", (0, 0, 2)), FLOOR, Absorption(50), UniformFlow((0.2, 0, 0))],
}


def test_walls_sum_each_image_source_once():
    # y and factor after up to two reflections between the walls at 0.6 and −0.5.
    sides = [(1, 0, 1), (-1, 1.2, 0.9), (-1, -1, 0.7), (1, 2.2, 0.63), (1, -2.2, 0.63)]
    heard = sum(
        a * b * green(POINTS * [1, flip_y, flip_z] + [0, y, z])
        for (flip_y, y, a), (flip_z, z, b) in itertools.product(sides, [(1, 0, 1), (-1, 4, -0.5)])
    )
    np.testing.assert_allclose(
        fast(POINTS, MICS, FREQUENCY, model=TUNNEL), relative(heard), 0, 1e-4
    )


def test_no_air_moves_through_a_rigid_wall_in_a_flow():
    normal = np.array([0, 0.6, -0.8])
    model = [Walls(CENTRE, -normal), UniformFlow((0.3, 0, 0)), Directional(0, normal)]
    flush = MICS - np.outer((MICS - CENTRE) @ normal, normal)
    assert abs(fast(POINTS, flush, FREQUENCY, model=model)).max() < 1e-4


def test_a_point_behind_a_wall_does_not_sound_like_its_image():
    behind = POINTS * [1, -1, 1] - [0, 1.2, 0]
    expected = relative(green(behind), behind)
    np.testing.assert_allclose(fast(behind, MICS, FREQUENCY, model=FLOOR), expected, atol=1e-4)


@pytest.mark.parametrize("frequency", [5.0, FREQUENCY, 20_000.0])
def test_the_sphere_has_the_textbook_series_near_and_far(frequency):
    k, points = 2 * np.pi * frequency / 343, CENTRE + POINTS * [[0.16], [0.4], [3], [1e6]]
    expected = relative(on_sphere(points, k), points, k)
    heard = fast(points, MICS, frequency, model=RigidSphere(CENTRE))
    np.testing.assert_allclose(heard, expected, atol=3e-4)


def test_the_sphere_is_fitted_to_a_cap_or_a_ring():
    ring = CENTRE + RADIUS * np.c_[np.cos(np.arange(5)), np.sin(np.arange(5)), np.zeros(5)]
    for mics in (CENTRE + RADIUS * abs(OUTWARD), ring):
        array = propagation(mics, model=RigidSphere())
        np.testing.assert_allclose(array.effects[0].centre + array.centroid, CENTRE, atol=1e-4)
        assert array.effects[0].radius == pytest.approx(RADIUS, abs=1e-4)


def test_a_sphere_above_a_floor_scatters_the_image_source_too():
    heard = on_sphere(POINTS) + 0.8 * on_sphere(POINTS * [1, -1, 1] - [0, 1.2, 0])
    model = [FLOOR, RigidSphere(CENTRE)]
    np.testing.assert_allclose(fast(POINTS, MICS, FREQUENCY, model=model), relative(heard), 0, 2e-4)


def test_directional_microphones_have_their_pattern_and_the_proximity_effect():
    points, shares = POINTS * [[0.3], [1], [10], [1e6]], np.linspace(0, 1, 8)
    r = np.linalg.norm(points[:, None] - MICS, axis=-1)
    cosine = np.vecdot(points[:, None] - MICS, OUTWARD) / r
    expected = green(points) * (shares + (1 - shares) * cosine * (1 + 1 / (1j * K * r)))
    heard = fast(points, MICS, FREQUENCY, model=Directional(shares, 3 * OUTWARD))
    np.testing.assert_allclose(heard, relative(expected, points), atol=1e-4)


@pytest.mark.parametrize(
    ("air", "expected"),
    [
        (Absorption(70, 20), [3.3499e-4, 4.9778e-3, 7.7633e-2, 1.2856]),
        (Absorption(30, -10), [6.7939e-4, 1.4440e-2, 3.2348e-2, 0.26514]),
        (Absorption(15, 35), [8.1657e-4, 6.7364e-3, 0.18136, 1.4581]),
    ],
)
def test_absorption_has_the_coefficients_of_iso_9613(air, expected):
    """In dB/m, from `constants.air_attenuation` of pyfar 0.8.1."""
    np.testing.assert_allclose(air.db_per_metre(np.array([125, 1e3, 8e3, 4e4])), expected, 1e-3)


def test_absorption_is_relative_to_the_centroid():
    air, frequency = Absorption(20), 20_000.0
    extra = np.linalg.norm(POINTS[:, None] - MICS, axis=-1)
    extra -= np.linalg.norm(POINTS - CENTROID, axis=1, keepdims=True)
    ratio = fast(POINTS, MICS, frequency, model=air) / fast(POINTS, MICS, frequency)
    np.testing.assert_allclose(ratio, 10 ** (-air.db_per_metre(frequency) * extra / 20), 1e-4)


@jax.jit
def travel(points, mics, model):
    array = propagation(mics, model=model)
    rays = array.rays(points - array.centroid)
    return rays.extra_path + rays.centroid_path, rays.spreading


@pytest.mark.parametrize("mach", [0.1, 0.4])
def test_a_jets_rays_take_the_least_time_to_an_array_around_it(mach):
    mics = np.c_[np.linspace(-1.5, 1.5, 8), np.cos(np.arange(8)), 1 + np.sin(np.arange(8))]

    def time(place, point, mic):
        d = [place[0], 0.5 * np.cos(place[1]), 1 + 0.5 * np.sin(place[1])] - point
        in_flow = np.sqrt((mach * d[0]) ** 2 + (1 - mach**2) * d @ d) - mach * d[0]
        return in_flow / (1 - mach**2) + np.linalg.norm(mic - point - d)

    least = [[minimize(time, [0, i], (p, m)).fun for i, m in enumerate(mics)] for p in POINTS]
    path, _ = travel(POINTS, mics, RoundJet((mach, 0, 0), (0, 0, 1), 0.5))
    np.testing.assert_allclose(path, least, 1e-5)


def test_a_jet_has_the_cylindrical_spreading_for_a_source_on_its_axis():
    """By stationary phase on the axisymmetric wave, with the plane wave's transmission."""
    mach, inside, outside, theta = 0.3, 0.5, 1.0, np.radians(np.linspace(55, 135, 8))
    cos, sin = np.cos(theta), np.sin(theta)
    zeta = np.sqrt((1 - mach * cos) ** 2 - cos**2)
    x = inside * ((1 - mach**2) * cos + mach) / zeta + outside * cos / sin
    mics = np.c_[x, np.zeros(8), np.full(8, inside + outside)]
    _, spreading = travel(0 * POINTS, mics, RoundJet((mach, 0, 0), (0, 0, 0), inside))
    tube = (inside + outside) / zeta * (inside / zeta**3 + outside / sin**3)
    loss = (zeta + sin * (1 - mach * cos) ** 2) / 2
    np.testing.assert_allclose(spreading[0], loss * np.sqrt(tube), 1e-3)


def test_a_wide_jet_is_a_plane_shear_layer():
    jet = travel(POINTS, MICS, RoundJet((0.3, 0, 0), (0, 0, 100.5), 100))
    plane = travel(POINTS, MICS, ShearLayer((0.3, 0, 0), (0, 0, 0.5), (0, 0, 1)))
    np.testing.assert_allclose(jet, plane, 5e-4)


def test_a_shear_layer_turns_with_the_scene():
    turn = np.linalg.qr(np.random.default_rng(2).normal(size=(3, 3))).Q
    fields = np.array([[0.3, 0.1, 0], [0, 0, 0.5], [0, 0, 1]])
    turned = travel(POINTS @ turn, MICS @ turn, ShearLayer(*fields @ turn))
    np.testing.assert_allclose(turned, travel(POINTS, MICS, ShearLayer(*fields)), 1e-5)


def mismatch(heard, expected):
    """The sine of the angle between each two rows, which ignores a common factor."""
    heard, expected = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (heard, expected))
    return np.linalg.norm(heard - expected * np.vecdot(expected, heard)[:, None], axis=1)


def test_measured_functions_are_exact_where_measured_and_close_in_between():
    model, between = MODELS["measured"], POINTS * [1, 1, 0] + [0, 0, 1]
    assert mismatch(transfer(PLANE, MICS, FREQUENCY, model=model), on_sphere(PLANE)).max() < 1e-3
    heard = transfer(between, MICS, 1950.0, model=model)
    assert mismatch(heard, on_sphere(between, K * 1950 / FREQUENCY)).max() < 0.01
    monopole = np.linalg.norm(relative(green(between), between), axis=1)
    np.testing.assert_allclose(np.linalg.norm(heard, axis=1), monopole, 1e-4)


def test_directions_work_from_positions_at_a_finite_range():
    ring = acjax.Directions((-180, 180), (0, 0), (24, 1)).points * 3e-6 + CENTRE
    far = acjax.Directions((-170, 100), (0, 0), (4, 1)).points
    assert (
        mismatch(transfer(far, MICS, FREQUENCY, model=measured(ring)), on_sphere(far)).max() < 0.03
    )
    with pytest.raises(InputError, match="elevation 90"):
        transfer([[0, 0, 1e6]], MICS, FREQUENCY, model=measured(ring))


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_finite_everywhere_and_so_is_its_slope(name):
    axes = np.vstack([np.eye(3), -np.eye(3), [[0.2, 0.05, 0]]])
    points = np.vstack([CENTRE, CENTROID, MICS[0], [0, 0, 1], [0, 0, 0.5], axes * 3, axes * 1e6])
    array = propagation(MICS, model=MODELS[name])

    @jax.jit
    def heard(array, points, inverse_wavelength):
        def at(points):
            return array.transfer(array.paths(points), inverse_wavelength)

        return jax.jvp(at, (points,), (points * 0 + 1,))

    for frequency in (0.0, 20.0, 20_000.0):
        assert np.isfinite(heard(array, points - CENTROID, frequency / 343)).all()
    assert all(model.description for model in array.models)


@pytest.mark.parametrize("name", MODELS)
def test_gradients_by_the_microphones_match_finite_differences(name):
    model, heard = MODELS[name], green(POINTS[:1] + 0.05)
    csm, direction = (heard.T @ heard.conj())[None], np.random.default_rng(3).normal(size=(8, 3))

    @jax.jit
    @jax.value_and_grad
    def loss(mics):
        maps = acjax.conventional(csm, [FREQUENCY], mics, POINTS, model=model)
        return maps.sum() + (transfer(POINTS, mics, FREQUENCY, model=model) * heard).imag.mean()

    step = 3e-4
    difference = (loss(MICS + step * direction)[0] - loss(MICS - step * direction)[0]) / (2 * step)
    gradient = loss(MICS)[1]
    # Float32 rounding over so short a step leaves up to 1% of the gradient's length.
    assert abs(np.vdot(gradient, direction) - difference) < 0.01 * np.linalg.norm(gradient)


@pytest.mark.parametrize("name", ["sphere", "directional", "measured"])
def test_a_model_follows_the_microphones_that_are_left(name):
    array, kept = propagation(MICS, model=MODELS[name]), np.arange(8) % 3 > 0
    heard = jax.jit(lambda array: array.transfer(array.paths(POINTS - CENTROID), FREQUENCY / 343))
    assert mismatch(heard(array.for_mics(kept)), heard(array)[:, kept]).max() < 1e-5


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: Walls([[0, 1, 0], [1, 1, 0]], [[0, 1, 0], [1, 1, 0]]), "right angles"),
        (lambda: Walls([[0, 1, 0], [0, 2, 0]], [[0, 1, 0]] * 2), "behind wall 1"),
        (lambda: Walls([[0, 1, 0]] * 2, [[0, 1, 0]] * 2), "same plane"),
        (lambda: Walls(CENTRE, (0, 1, 0)), "microphones lie behind"),
        (lambda: Walls((0, 0, 0.5), (0, 0, 1)), "region lies behind"),
        (lambda: Walls((0, 1, 0), (0, 0, 0)), "cannot be"),
        (lambda: Walls((0, 1), (0, 1, 0)), "needs a point"),
        (lambda: Walls((0, 1, 0), (0, 1, 0), 90), "from −1 to 1"),
        (lambda: Walls(TUNNEL.points, TUNNEL.normals, reflections=10**6), "limit"),
        (lambda: [FLOOR, FLOOR], "twice"),
        (lambda: [FLOOR, UniformFlow((0, 0.1, 0))], "along every wall"),
        (lambda: [TUNNEL, ShearLayer((0.1, 0, 0), (0, 0, 0.5), (0, 0, 1))], "right angles"),
        (lambda: [FLOOR, JET], "round jet"),
        (lambda: RigidSphere(radius=0.2), "do not lie on a sphere"),
        (lambda: [RigidSphere(), UniformFlow((0.1, 0, 0))], "in a flow"),
        (lambda: [RigidSphere(), Directional()], "only the pressure"),
        (lambda: Directional("shotgun"), "one of omni"),
        (lambda: Directional(1.5), "from 0 to 1"),
        (lambda: Directional(0.5, OUTWARD[:5]), "one for each"),
        (lambda: RoundJet((0.1, 0, 0), (0, 0, 1), 1), "outside the jet, whose"),
        (lambda: RoundJet((0.1, 0, 0), (0, 0, 3), 1), "region lies outside"),
        (lambda: [JET, UniformFlow((0.1, 0, 0))], "only one flow"),
        (lambda: Absorption(50, pressure=1013), "Pa, not 1013"),
        (lambda: measured(PLANE, (500, 1000)), "cover 500 to 1000 Hz"),
        (lambda: measured(PLANE + np.array([1, 0, 0])), "measured near"),
        (lambda: measured(PLANE[[0, 1, 1]]), "each of them once"),
        (lambda: MODELS["measured"].for_mics(np.arange(5)), "for 5 microphones"),
        (lambda: [MODELS["measured"], FLOOR], "all of the propagation"),
    ],
)
def test_what_cannot_be_modelled_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        transfer(POINTS, MICS, FREQUENCY, model=model())
