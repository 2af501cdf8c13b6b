"""What all mapping methods share, against closed forms."""

import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

import acjax
from acjax.analysis.methods import method_named
from acjax.beamforming import conventional as conventional_module
from acjax.physics.propagation import transfer
from acjax.runtime import memory
from benchmarks.scenes import measured_csm, monopoles, sunflower

MICS, FREQUENCIES = sunflower(24), np.array([3000.0, 4000.0, 6000.0])
POINTS = acjax.Grid((-0.5, 0.5), (-0.4, 0.4), 1.0, (15, 11)).points
CSM = measured_csm(MICS, FREQUENCIES)
METHODS = {
    "conventional": acjax.conventional,
    "damas": acjax.damas,
    "clean_sc": acjax.clean_sc,
    "nnls": acjax.nnls,
    "coherent nnls": partial(acjax.nnls, coherent=True),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def incoherent(powers):
    p = monopoles(POINTS[list(powers)], MICS, FREQUENCIES)
    return p * list(powers.values()) @ p.conj().mT


def assert_lone_source(method, maps, index, power):
    maps = np.asarray(maps)
    found = maps[:, index] if method is acjax.conventional else maps.sum(axis=1)
    np.testing.assert_allclose(10 * np.log10(found / power), 0, atol=0.1)
    np.testing.assert_array_equal(maps.argmax(axis=1), index)
    assert maps.min() >= 0


@every_method
@pytest.mark.parametrize("remove_diagonal", [True, False])
def test_a_lone_source_has_its_level(method, remove_diagonal):
    csm = incoherent({37: 0.2}) + remove_diagonal * 0.5 * np.eye(24)
    maps = method(csm, FREQUENCIES, MICS, POINTS, remove_diagonal=remove_diagonal)
    assert_lone_source(method, maps, 37, 0.2)


@every_method
def test_a_source_behind_a_shear_layer_has_its_place_and_level(method):
    flow = acjax.Flow((0.3, 0.0, 0.0), 0.4)
    p = np.array([jax.jit(transfer)(POINTS[37:38], MICS, f, flow=flow) for f in FREQUENCIES])
    shift = np.array([2, 1.5, 1])
    shifted = MICS + shift, POINTS + shift
    maps = method(p.mT * p.conj(), FREQUENCIES, *shifted, flow=flow._replace(shear_layer_z=1.4))
    assert_lone_source(method, maps, 37, 1)


@pytest.mark.parametrize("method", [acjax.damas, acjax.clean_sc, acjax.nnls])
def test_incoherent_sources_keep_their_levels(method):
    powers = {20: 1.0, 90: 0.3, 140: 0.1}
    maps = np.asarray(method(incoherent(powers), FREQUENCIES, MICS, POINTS))
    # CLEAN-SC gives a source the side lobes of the weaker ones, and takes that from them.
    tolerance = 1.5 if method is acjax.clean_sc else 0.01
    levels = 10 * np.log10(maps[:, list(powers)] / list(powers.values()))
    np.testing.assert_allclose(levels, 0, atol=tolerance)


def test_xus_formulation_is_his_equation_6():
    r = np.linalg.norm(POINTS[:, None] - MICS, axis=-1)
    v = np.exp(-2j * np.pi * FREQUENCIES[:, None, None] * r / 343) / (4 * np.pi * r)
    expected = np.einsum("fpm,fmn,fpn->fp", v.conj(), CSM, v).real / (24**2 - 24)
    found = acjax.conventional(CSM, FREQUENCIES, MICS, POINTS, steering="xu", remove_diagonal=False)
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())


@every_method
def test_scale_and_origin_change_nothing(method):
    maps = np.asarray(method(CSM, FREQUENCIES, MICS, POINTS))
    close = partial(np.testing.assert_allclose, desired=maps, atol=1e-4 * maps.max())
    for pressure in (1e-6, 1e6):
        close(method(CSM * pressure**2, FREQUENCIES, MICS, POINTS) / pressure**2)
    far = np.array([5e5, 6e6, 100])
    close(method(CSM, FREQUENCIES, MICS + far, POINTS + far))


@every_method
@pytest.mark.parametrize("remove_diagonal", [True, False])
def test_silence_and_singular_points_give_finite_maps(method, remove_diagonal):
    points = np.vstack([MICS[:2], MICS.mean(axis=0), POINTS[3:-1], POINTS[3]])
    csm = np.stack([0 * CSM[0], incoherent({37: 1.0})[1], CSM[2]])
    maps = np.asarray(method(csm, [3000, 4000, 0], MICS, points, remove_diagonal=remove_diagonal))
    assert np.isfinite(maps).all() and maps.min() >= 0
    assert not maps[0].any()
    assert_lone_source(method, maps[1:2], 37, 1)


@every_method
def test_under_jit_and_vmap(method):
    rest = FREQUENCIES, MICS, POINTS
    maps = np.asarray(method(CSM, *rest))
    batched = jax.jit(jax.vmap(method, (0, None, None, None)))(np.stack([CSM, 2 * CSM]), *rest)
    np.testing.assert_allclose(batched, [maps, 2 * maps], atol=1e-3 * maps.max())
    constant = jax.jit(lambda: method(CSM, *rest))()
    np.testing.assert_allclose(constant, maps, atol=1e-3 * maps.max())


@every_method
def test_new_frequencies_bin_counts_and_geometries_are_not_traced_again(method, caplog):
    method(CSM, FREQUENCIES, MICS, POINTS)
    with jax.log_compiles():
        method(CSM[:1], [700], 2 * MICS, POINTS + 0.1, speed_of_sound=340)
        batch = method(np.tile(CSM, (12, 1, 1)), np.tile(FREQUENCIES, 12), MICS, POINTS)
        assert not caplog.records
        jax.jit(lambda x: x)(0)
        assert caplog.records
    np.testing.assert_array_equal(batch, np.tile(method(CSM, FREQUENCIES, MICS, POINTS), (12, 1)))


@pytest.mark.parametrize("remove_diagonal", [True, False])
def test_many_scenes_of_one_frequency_give_the_maps_of_each(remove_diagonal):
    method = partial(acjax.conventional, mics=MICS, points=POINTS, remove_diagonal=remove_diagonal)
    scale = np.geomspace(1e-20, 1e10, 50 * len(CSM))[:, None]
    found = method(np.tile(CSM, (50, 1, 1)) * scale[..., None], FREQUENCIES[0]) / scale
    expected = np.tile(method(CSM, FREQUENCIES[0]), (50, 1))
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())


def test_slabs_of_points_give_the_map_of_all_at_once(monkeypatch):
    inputs = CSM, FREQUENCIES, MICS, POINTS
    whole = acjax.conventional(*inputs)
    monkeypatch.setattr(conventional_module, "_SLAB_PATHS", 1000)
    for method in (acjax.conventional, jax.jit(partial(acjax.conventional))):
        np.testing.assert_allclose(method(*inputs), whole, atol=1e-5)


def test_two_devices_and_float64_mode_give_the_same_maps(tmp_path):
    code = (
        "import sys, jax, numpy, acjax; assert jax.device_count() == 2; "
        "numpy.save(sys.argv[2], acjax.clean_sc(*numpy.load(sys.argv[1]).values()))"
    )
    np.savez(tmp_path / "in.npz", CSM, FREQUENCIES, MICS, POINTS)
    settings = {"JAX_NUM_CPU_DEVICES": "2", "JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", code, tmp_path / "in.npz", tmp_path / "out.npy"]
    subprocess.run(command, env=os.environ | settings, check=True)
    expected = acjax.clean_sc(CSM, FREQUENCIES, MICS, POINTS)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["damas", "clean-sc", "nnls"])
def test_a_map_past_the_memory_is_refused_with_a_size_that_fits(name, monkeypatch):
    monkeypatch.setattr(memory, "budget", lambda: 2**16)
    limit = method_named(name).most_points(24)
    with pytest.raises(acjax.InputError, match=f"at most {limit} points"):
        METHODS[name.replace("-", "_")](CSM, FREQUENCIES, MICS, POINTS)
    method_named(name).check_memory(limit, 24)
    method_named("conventional").check_memory(10**7, 512)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"csm": CSM[0]}, r"csm\[None\]"),
        ({"csm": CSM[:, 1:, 1:]}, "24 microphones"),
        ({"csm": np.triu(CSM)}, "not Hermitian"),
        ({"csm": CSM * np.nan}, "non-finite"),
        ({"frequencies": FREQUENCIES[:2]}, "leading axes"),
        ({"mics": MICS.T}, "Transpose"),
        ({"steering": "level"}, "choose from 'classic'"),
        ({"speed_of_sound": 0}, "above zero"),
        ({"iterations": 0}, "whole number above zero"),
        ({"gain": 1.5}, "at most 1"),
        ({"flow": acjax.Flow((0.1, 0, 0), 2.0)}, "must lie between"),
    ],
)
def test_bad_input_is_refused(change, message):
    inputs = {"csm": CSM, "frequencies": FREQUENCIES, "mics": MICS, "points": POINTS}
    with pytest.raises(acjax.InputError, match=message):
        acjax.clean_sc(**inputs | change)
