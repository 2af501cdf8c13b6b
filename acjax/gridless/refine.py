"""The positions and powers of a known number of sources, as a pure function.

It minimises tr(P⊥ C), the sound that monopoles with free signals leave unexplained: the
deterministic maximum-likelihood estimate (Stoica and Nehorai, IEEE Trans. ASSP 37, 1989).
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, ScalarLike

from acjax import validation
from acjax.errors import InputError
from acjax.gridless.descent import Evaluation, descend
from acjax.gridless.fit import paths_and_slopes
from acjax.physics.propagation import Flow, Models, Propagation
from acjax.results import Sources
from acjax.runtime.precision import matmul

_STEPS = 40


def refine(
    csm: Complex[ArrayLike, "mic mic"],
    frequency: ScalarLike,
    mics: Float[ArrayLike, "mic 3"],
    positions: Float[ArrayLike, "source 3"],
    *,
    normal: Float[ArrayLike, "3"] | None = None,
    speed_of_sound: ScalarLike = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> Sources:
    """Move sources from rough `positions` to where they explain one CSM best, at any coherence.

    It works under `jit`, `vmap` and `grad`; derivatives are those of the optimum. Nothing is
    counted or tested, so the sources keep their number and their order.

    Args:
        csm: In Pa², with its diagonal.
        frequency: In Hz.
        mics: Microphone positions in m.
        positions: In m, each within half a beam width of its source.
        normal: If given, each source stays in the plane through its start that has this normal.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if any.
        model: As for `locate`.

    Returns:
        `position`, `power`, `valid` and `explained`, as JAX arrays.
    """
    array = validation.check_array(mics, speed_of_sound, flow, model)
    start = validation.check_positions("positions", positions, len(array.mics) - 1)
    csm = validation.check_csm(csm, len(array.mics))
    frequency = validation.check_frequencies(frequency, ())
    if csm.ndim != 2 or (normal is not None and np.shape(normal) != (3,)):
        raise InputError("refine takes one CSM, and a normal (x, y, z) or None. Batch it by vmap.")
    array.check_use(start, frequency)
    found = _refine(csm, frequency / array.speed_of_sound, array, start - array.centroid, normal)
    return found._replace(position=found.position + array.centroid)


@jax.jit
def _refine(
    csm: Array, inverse_wavelength: Array, array: Propagation, start: Array, normal: Any
) -> Sources:
    free = jnp.eye(3, dtype=start.dtype)
    if normal is not None:
        normal = jnp.asarray(normal, start.dtype)
        free -= jnp.outer(normal, normal) / jnp.sum(normal**2)
    scale = jnp.maximum(jnp.trace(csm).real, jnp.finfo(start.dtype).tiny)
    given = csm / scale, inverse_wavelength, array, start, free
    evaluate = partial(_evaluate, *jax.lax.stop_gradient(given))
    move = descend(
        evaluate, jnp.zeros_like(start), jnp.finfo(start.dtype).eps ** 1.5, _STEPS
    ).parameters

    # A Newton step from the optimum goes nowhere, but carries the optimum's derivatives.
    move, constrained = jax.lax.stop_gradient(
        (move, jnp.kron(jnp.eye(len(start)), jnp.eye(3) - free))
    )
    hessian = jax.jacfwd(lambda move: evaluate(move).gradient)(move).reshape(start.size, -1)
    hessian += jnp.abs(hessian).max() * (
        constrained + 1e-9 * jnp.eye(start.size)
    ) + 1e-30 * jnp.eye(start.size)
    step = jnp.linalg.solve(hessian, _evaluate(*given, move).gradient).reshape(start.shape)
    position = start + matmul(move - (step - jax.lax.stop_gradient(step)), free)

    steering = array.transfer(array.paths(position), inverse_wavelength).T
    basis, inverse = _basis_and_inverse(steering)
    within = jnp.trace(_between(basis.conj().T, csm)).real
    noise = jnp.maximum(scale - within, 0) / (len(csm) - len(start))
    power = jnp.maximum(jnp.diag(_between(inverse, csm - noise * jnp.eye(len(csm)))).real, 0)
    # The weaker half of the eigenvalues is noise, whatever the sources leave unexplained.
    floor = jnp.median(jnp.linalg.eigvalsh(jax.lax.stop_gradient(csm)))
    floor = jnp.minimum(floor, noise)
    explained = (within - len(start) * floor) / jnp.maximum(scale - len(csm) * floor, 1e-6 * scale)
    return Sources(position, power, power > 0, explained=jnp.clip(explained, 0, 1))  # type: ignore[arg-type]


def _between(rows: Array, csm: Array) -> Array:
    return matmul(matmul(rows, csm), rows.conj().T)


def _basis_and_inverse(steering: Complex[Array, "mic source"]) -> tuple[Array, Array]:
    """An orthonormal basis and the pseudoinverse, by QR, which float32 can bear."""
    basis, upper = jnp.linalg.qr(steering)
    return basis, jax.scipy.linalg.solve_triangular(upper, basis.conj().T)


def _evaluate(
    csm: Array,
    inverse_wavelength: Array,
    array: Propagation,
    start: Array,
    free: Array,
    move: Array,
) -> Evaluation:
    """The cost of a `move`, of which only the part that `free` passes counts."""
    frame = jnp.broadcast_to(jnp.eye(3, dtype=start.dtype), (len(start), 3, 3))
    paths, changes = paths_and_slopes(start + matmul(move, free), frame, array)
    heard = partial(array.transfer, inverse_wavelength=inverse_wavelength)
    along = jax.vmap(lambda change: jax.jvp(heard, (paths,), (change,)), 0, (None, -1))
    transfer, slopes = along(changes)
    basis, inverse = _basis_and_inverse(transfer.T)
    beside = jnp.eye(len(csm)) - matmul(basis, basis.conj().T)
    slopes = matmul(beside, matmul(slopes, free).swapaxes(0, 1).reshape(len(csm), -1))
    inverse = jnp.repeat(inverse, 3, axis=0)
    gradient = -2 * jnp.sum(matmul(inverse, csm) * slopes.T, axis=1).real
    hessian = 2 * (matmul(slopes.conj().T, slopes) * _between(inverse, csm).T).real
    return Evaluation(move, jnp.trace(_between(beside, csm)).real, gradient, hessian)
