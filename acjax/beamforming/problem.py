"""What every mapping method starts from: checked, centred input and its steering vectors."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from acjax import validation
from acjax.errors import InputError
from acjax.physics.flow import length
from acjax.physics.propagation import Flow, Paths, paths
from acjax.physics.steering import steering_gain


class Layout(NamedTuple):
    """Microphones, points and flow, with the centroid of the array as origin."""

    mics: Float[Array, "mic 3"]
    points: Float[Array, "point 3"]
    flow: Flow | None


def check_layout(mics: Any, points: Any, flow: Flow | None) -> Layout:
    """Check the geometry, and centre it before float32 can round away its detail."""
    mics, points = validation.check_mics(mics), validation.check_positions("points", points)
    flow = validation.check_flow(flow, mics, points)
    centroid = mics.mean(axis=0)
    if flow is not None and flow.shear_layer_z is not None:
        flow = flow._replace(shear_layer_z=flow.shear_layer_z - centroid[2])
    return Layout(mics - centroid, points - centroid, flow)


def check_bins(csm: Any, frequencies: Any, mic_count: int, speed_of_sound: Any) -> tuple[Any, Any]:
    """The matrices, with shape (freq, mic, mic), and f / c for each."""
    csm = validation.check_csm(csm, mic_count)
    if csm.ndim != 3 or not len(csm):
        hint = " For one matrix, pass csm[None]." if csm.ndim == 2 else ""
        raise InputError(f"csm must have shape (freq, mic, mic), not {csm.shape}.{hint}")
    frequencies = validation.check_frequencies(frequencies, csm.shape[:1])
    return csm, frequencies / validation.check_positive("speed_of_sound", speed_of_sound)


@partial(jax.jit, static_argnames=("steering", "remove_diagonal"))
def routes(layout: Layout, steering: str, remove_diagonal: bool) -> tuple[Paths, Paths]:
    """The paths of the transfer and of the steering vectors, with axes (mic, point)."""
    mics, points, flow = jax.tree.map(jnp.float32, layout)
    route = paths(points, mics, flow)
    weight = steering_gain(route.gain, length(list(points.T)), steering, remove_diagonal)
    return Paths(route.extra_path.T, route.gain.T), Paths(route.extra_path.T, weight.T)


def used_part(matrix: Float[Array, "*batch mic mic"], remove_diagonal: bool) -> Array:
    """`matrix`, with zeros on its diagonal if that is removed."""
    return (
        jnp.where(jnp.eye(matrix.shape[-1], dtype=bool), 0, matrix) if remove_diagonal else matrix
    )


def normalise(
    folded: Float[Array, "mic mic"], remove_diagonal: bool
) -> tuple[Float[Array, "mic mic"], Float[Array, ""]]:
    """The part of a folded CSM that is used, scaled to a largest entry of one, and that scale."""
    folded = used_part(folded, remove_diagonal)
    scale = jnp.max(abs(folded))
    return folded / jnp.where(scale > 0, scale, 1), scale
