"""Run a fit of monopoles to the CSM, which needs float64 and so the host, over all bins.

An atom is the transfer vector from one point to the microphones, scaled to unit norm for a `Fit`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from acjax.beamforming.problem import Problem
from acjax.physics.propagation import Propagation
from acjax.physics.steering import mappable
from acjax.runtime.memory import thread_count
from acjax.runtime.threads import in_threads, serial_blas, serial_jit
from acjax.runtime.tracing import under_trace

# (a unit transfer vector for each point, a CSM with a largest entry of one) -> powers
Fit = Callable[[Complex[np.ndarray, "point mic"], Complex[np.ndarray, "mic mic"]], np.ndarray]


def fit_bins(fit: Fit, problem: Problem, *more_axes: int) -> Float[Array, "freq point ..."]:
    """Stack the powers that `fit` finds in each bin, in Pa² at the centroid.

    Under a trace the fit runs as a callback, and must not call JAX itself.
    """
    _, inverse_wavelength, array, points, shading = problem
    csm, solve = problem.shaded_csm, partial(_solve, fit)
    shading = np.ones(csm.shape[:2]) if shading is None else shading
    if under_trace(problem):
        one_map = jax.ShapeDtypeStruct((len(points), *more_axes), jnp.float32)

        def called_back(each: tuple[Array, Array, Array]) -> Array:
            atoms = _atoms(array, points, *each[1:])
            return jax.pure_callback(solve, one_map, each[0], atoms, vmap_method="sequential")

        return jax.lax.map(called_back, (csm, inverse_wavelength, shading))

    def one(index: int) -> np.ndarray:
        with jax.enable_x64(True):
            atoms = _compiled_atoms(array, points, inverse_wavelength[index], shading[index])
            return solve(csm[index], np.asarray(atoms))

    threads = min(thread_count(64 * len(points) * len(array.mics)), len(csm))
    with serial_blas():
        return jax.device_put(np.array([*in_threads(one, range(len(csm)), threads, len(csm))]))


def _atoms(
    array: Propagation, points: Any, inverse_wavelength: Any, shading: Any
) -> Complex[Array, "point mic"]:
    weights = mappable(array.paths(points).turned())[:, None] * jnp.sqrt(shading)
    return array.emitted(points, inverse_wavelength) * weights


_compiled_atoms = serial_jit(_atoms)


def _solve(fit: Fit, csm: Any, atoms: Any) -> np.ndarray:
    csm, atoms = np.asarray(csm, complex), np.asarray(atoms, complex)
    energy = np.vecdot(atoms, atoms).real + np.finfo(float).tiny
    scale = float(abs(csm).max()) or 1.0
    powers = fit(atoms * energy[:, None] ** -0.5, csm / scale)
    return (scale * powers.T / energy).T.astype(np.float32)
