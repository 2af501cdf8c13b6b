"""The methods beyond those of test_methods.py, against closed forms and Acoular.

The sizes are those of Acoular's airfoil, whose tests then find their code compiled.
"""

from functools import partial

import jax
import numpy as np
import pytest

import acjax
from acjax.beamforming.gib import amplitudes
from benchmarks.scenes import measured_csm, monopoles, sunflower

MICS, FREQUENCIES = sunflower(54), np.array([1500.0, 3000.0, 6000.0])
POINTS = acjax.Grid((-0.42, 0.42), (-0.42, 0.42), 1.0, (13, 13)).points
REST, EYE = (FREQUENCIES, MICS, POINTS), np.eye(54)
A, CSM = monopoles(POINTS, MICS, FREQUENCIES), measured_csm(MICS, FREQUENCIES)
ENERGY = (abs(A) ** 2).sum(axis=1)
PEAKED = ("functional", "capon", "music", "eigenvalue")
METHODS = {
    name: getattr(acjax, name)
    for name in (*PEAKED, "orthogonal", "clean_psf", "hr_clean_sc", "cmf", "gib", "sodix")
} | {"greedy": partial(acjax.cmf, solver="greedy")}
every_method = pytest.mark.parametrize("name", METHODS)
THREE = {30: 1.0, 84: 0.3, 140: 0.1}


def incoherent(powers):
    p = A[:, :, list(powers)]
    return p * list(powers.values()) @ p.conj().mT


def assert_db(found, expected, tolerance):
    np.testing.assert_allclose(10 * np.log10(np.asarray(found) / expected), 0, atol=tolerance)


def assert_same_maps(found, expected, tolerance=1e-3):
    peak = expected.max(axis=1, keepdims=True)
    np.testing.assert_allclose(found / peak, expected / peak, atol=tolerance, rtol=0)


def assert_lone_source(name, maps, power):
    maps = np.asarray(maps)
    np.testing.assert_array_equal(maps.argmax(axis=1), 30)
    level = maps[:, 30] if name in (*PEAKED, "conventional") else maps.sum(axis=1)
    assert_db(level, 1 if name == "music" else power, 0.1)


@every_method
@pytest.mark.parametrize("power", [1e-14, 1e6])
def test_a_lone_source_has_its_level_although_its_csm_has_rank_one(name, power):
    assert_lone_source(name, METHODS[name](incoherent({30: power}), *REST), power)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"eigenvalue"}))
def test_removing_the_diagonal_takes_off_noise_that_is_louder_than_the_source(name):
    csm = incoherent({30: 0.2}) + np.diag(np.linspace(0.3, 0.6, 54))
    assert_lone_source(name, METHODS[name](csm, *REST, remove_diagonal=True), 0.2)


@every_method
def test_silence_few_averages_and_a_missing_diagonal_give_finite_maps(name):
    p = np.random.default_rng(0).normal(size=(54, 6)).view(complex)
    csm = np.stack([0 * CSM[0], p @ p.conj().T, CSM[2] * (1 - EYE)])
    points = np.vstack([MICS[:2], MICS.mean(axis=0), POINTS[3:-1], POINTS[3]])
    maps = np.asarray(METHODS[name](csm, [3000, 0, 6000], MICS, points))
    assert np.isfinite(maps).all() and maps.min() >= 0 and not maps[0].any()


@every_method
def test_each_can_be_traced(name):
    traced = partial(METHODS[name], remove_diagonal=True, shading=np.ones(54))
    assert jax.eval_shape(traced, CSM, *REST).shape == (3, 169)


def test_under_jit_the_host_still_reconstructs_and_fits():
    method = partial(acjax.sodix, remove_diagonal=True)
    assert_lone_source("sodix", jax.jit(method)(incoherent({30: 0.2}) + EYE, *REST), 0.2)


@pytest.mark.parametrize("order", [1, 8, 50])
def test_functional_raises_the_point_spread_function_to_its_order(order):
    pattern = abs(np.vecdot(A, A[:, :, 30:31], axis=1)) ** 2 / ENERGY / ENERGY[:, 30:31]
    # Noise gives the second term; the roots of rounding errors would take its place without it.
    top = ENERGY[:, 30:31] + 0.1
    expected = (top ** (1 / order) * pattern + 0.1 ** (1 / order) * (1 - pattern)) ** order / ENERGY
    assert_db(acjax.functional(incoherent({30: 1}) + 0.1 * EYE, *REST, order=order), expected, 0.01)


@pytest.mark.parametrize("loading", [0, 0.5])
def test_capon_is_the_inverse_of_the_steered_inverse(loading):
    csm = CSM + incoherent({30: 1.0})
    loaded = csm + loading * np.einsum("fii->f", csm)[:, None, None] / 54 * EYE
    expected = 1 / np.vecdot(A, np.linalg.solve(loaded, A), axis=1).real
    assert_db(acjax.capon(csm, *REST, loading=loading), expected, 0.02)


def test_a_grid_that_is_steered_in_parts_gives_the_same_map():
    points = np.resize(POINTS, (700, 3))
    found = acjax.capon(incoherent(THREE) + 0.01 * EYE, FREQUENCIES, MICS, points)
    expected = np.asarray(acjax.capon(incoherent(THREE) + 0.01 * EYE, *REST))
    assert_db(found, np.tile(expected, 5)[:, :700], 0.02)


@pytest.mark.parametrize("count", [None, 3])
def test_music_has_its_peaks_at_the_sources(count):
    maps = np.asarray(acjax.music(incoherent(THREE) + EYE, *REST, count=count))
    order = np.argsort(-maps)
    np.testing.assert_array_equal(np.sort(order[:, :3]), [list(THREE)] * 3)
    assert np.take_along_axis(maps, order[:, 3:4], 1).max() < 1e-6


@pytest.mark.parametrize(
    ("name", "tolerance"),
    # An eigenvector holds the side lobes of the other sources, some 15 dB down.
    {
        "clean_psf": 0.01,
        "cmf": 0.01,
        "greedy": 0.01,
        "sodix": 0.01,
        "hr_clean_sc": 0.1,
        "orthogonal": 0.5,
    }.items(),
)
def test_incoherent_sources_keep_their_levels(name, tolerance):
    maps = np.asarray(METHODS[name](incoherent(THREE), *REST))
    assert_db(maps[:, list(THREE)], list(THREE.values()), tolerance)


def test_hr_clean_sc_separates_a_pair_that_clean_sc_does_not():
    """14 cm apart, where the Rayleigh limit at 1.5 kHz is 28 cm."""
    csm = incoherent({71: 1.0, 97: 0.7})
    assert np.asarray(acjax.clean_sc(csm, *REST))[0].argmax() == 84
    assert_db(np.asarray(acjax.hr_clean_sc(csm, *REST))[0, [71, 97]], [1, 0.7], 0.3)


def test_a_count_that_is_too_high_counts_no_source_twice():
    maps = acjax.hr_clean_sc(incoherent({30: 0.2}) + 0.01 * EYE, *REST, count=4)
    assert_lone_source("hr_clean_sc", maps, 0.2)


def test_gib_finds_both_of_two_coherent_sources():
    p = A[:, :, 30:31] + 1j * A[:, :, 140:141]
    maps = np.asarray(acjax.gib(p @ p.conj().mT, *REST)).reshape(3, 13, 13)
    assert_db([maps[:, :6].sum(axis=(1, 2)), maps[:, 7:].sum(axis=(1, 2))], 1, 0.5)


def test_sparsity_and_count_keep_the_strongest_sources():
    for options in ({"sparsity": 0.2}, {"solver": "greedy", "count": 2}):
        maps = np.asarray(acjax.cmf(incoherent(THREE), *REST, **options))
        np.testing.assert_array_equal(np.nonzero(maps)[1], [30, 84] * 3)
    assert_same_maps(acjax.cmf(CSM, *REST, sparsity=0), np.asarray(acjax.nnls(CSM, *REST)))


def test_sodix_finds_the_directivities_of_two_sources():
    amplitude = np.array([1 + 0.8 * MICS[:, 0], 0.5 - 0.5 * MICS[:, 1]])
    p = A[:, :, [30, 140]] * amplitude.T
    each = np.asarray(acjax.sodix_directivities(p @ p.conj().mT, *REST)).reshape(3, 13, 13, 54)
    halves = np.stack([each[:, :6].sum(axis=(1, 2)), each[:, 7:].sum(axis=(1, 2))], axis=1)
    assert_db(halves, amplitude**2, 0.5)
    levels = np.asarray(acjax.sodix(p @ p.conj().mT, *REST)).reshape(3, 13, 13)
    assert_db(levels[:, :6].sum(axis=(1, 2)), (abs(p[..., 0]) ** 2).sum(1) / ENERGY[:, 30], 0.1)


def test_the_diagonal_of_a_few_sources_is_reconstructed():
    clean = incoherent(THREE)
    for damaged in (clean + np.diag(np.arange(54.0)), clean * (1 - EYE)):
        np.testing.assert_allclose(acjax.reconstruct_diagonal(damaged), clean, atol=1e-3)
    lowest = np.linalg.eigvalsh(acjax.reconstruct_diagonal(CSM))[:, 0]
    np.testing.assert_allclose(lowest, 0, atol=1e-4)


def test_shading_is_the_weighted_fit_of_a_monopole():
    shading = acjax.aperture_shading(MICS, FREQUENCIES, 1500)
    pairs = shading[:, :, None] * shading[:, None] * (1 - EYE)
    steered = np.vecdot(A, (pairs * CSM) @ A, axis=1).real
    expected = np.maximum(steered, 0) / np.vecdot(abs(A) ** 2, pairs @ abs(A) ** 2, axis=1)
    found = acjax.conventional(CSM, *REST, steering="best fit", shading=shading)
    assert_same_maps(found, expected, 1e-5)
    for name in ("conventional", "cmf"):
        assert_lone_source(
            name, getattr(acjax, name)(incoherent({30: 2}), *REST, shading=shading), 2
        )


def test_aperture_shading_keeps_the_width_of_the_beam():
    frequencies = np.array([2000.0, 2000.0, 3000.0])
    shading = np.vstack([np.ones(54), acjax.aperture_shading(MICS, frequencies[1:], 1500)])
    p = monopoles(POINTS[84:85], MICS, frequencies)
    maps = acjax.conventional(p @ p.conj().mT, frequencies, MICS, POINTS, shading=shading)
    whole, low, high = np.asarray(maps)[:, 85]
    assert low == pytest.approx(high, abs=0.05) and low > whole + 0.05


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("functional", {"order": 0}, "order must be one number from 1"),
        ("capon", {"loading": -1}, "loading must be"),
        ("music", {"count": 54}, "at most 53"),
        ("eigenvalue", {"component": 0}, "above zero"),
        ("hr_clean_sc", {"count": 26}, "at most 25"),
        ("cmf", {"solver": "omp"}, "nnls, lasso, greedy"),
        ("greedy", {"sparsity": 0.1}, "for the solver lasso"),
        ("gib", {"shading": np.ones(3)}, r"shape \(54,\) or \(3, 54\)"),
        ("sodix", {"shading": -np.ones(54)}, "none negative"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(acjax.InputError, match=message):
        METHODS[name](CSM, *REST, **options)


@pytest.fixture(scope="module")
def theirs():
    peer = pytest.importorskip("benchmarks.acoular_peer")
    return lambda kernel, csm=CSM, **options: peer.beamform(kernel, csm, *REST, **options)


@pytest.mark.parametrize(
    ("name", "options", "traits"),
    [
        ("functional", {"order": 4}, {"gamma": 4, "remove_diagonal": False}),
        ("eigenvalue", {"component": 2}, {"n": -2}),
        ("clean_psf", {"remove_diagonal": False}, {"remove_diagonal": False}),
    ],
)
def test_the_maps_of_acoular(theirs, name, options, traits):
    assert_same_maps(METHODS[name](CSM, *REST, **options), theirs(name, **traits))


def test_acoulars_music_in_white_noise(theirs):
    """It weights the noise's eigenvectors by their eigenvalues, and puts its peak at 0 dB SPL."""
    p = monopoles(POINTS[list(THREE)] + [0.01, 0.02, 0], MICS, FREQUENCIES)
    csm = p @ p.conj().mT + 0.1 * EYE
    expected = theirs("music", csm, n=3, remove_diagonal=False) / 4e-10
    assert_same_maps(acjax.music(csm, *REST, count=3), expected)


def test_acoulars_capon_and_orthogonal_state_levels_over_the_microphones(theirs):
    expected = theirs("capon", remove_diagonal=False) * (54 / ENERGY) ** 2
    assert_same_maps(acjax.capon(CSM, *REST, loading=0), expected)
    assert_same_maps(acjax.orthogonal(CSM, *REST, count=5), theirs("orthogonal", n=5) * 54 / ENERGY)


@pytest.mark.parametrize(("name", "solver"), [("cmf", "LassoLarsBIC"), ("greedy", "OMPCV")])
def test_acoulars_cmf(theirs, name, solver):
    """Its solvers also fit an intercept, and its pursuit allows negative powers."""
    csm = incoherent(THREE) + 0.05 * CSM
    assert_same_maps(METHODS[name](csm, *REST), theirs("cmf", csm, method=solver), 0.02)


def test_the_amplitudes_of_acoulars_gib(theirs):
    """It rounds its regularisation to a whole number, which matters little for a CSM this large."""
    values, vectors = np.linalg.eigh(1e8 * CSM)
    modes = np.complex64(vectors[:, :, -1] * np.sqrt(values[:, -1:]))
    found = jax.jit(jax.vmap(amplitudes, (0, 0, 0, None, None)))(
        A.real.mT, A.imag.mT, modes, 10, 0.05
    )
    assert_same_maps(abs(found) ** 2, theirs("gib", 1e8 * CSM, n=1, beta=1.0), 2e-3)
