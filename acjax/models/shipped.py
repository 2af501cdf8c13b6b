"""Running the general network with the weights that ship with acjax."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from acjax.models.features import prepare
from acjax.models.general import GeneralNetwork
from acjax.models.weights import load_weights
from acjax.physics.propagation import Flow, paths

WEIGHTS = Path(__file__).with_name("general.npz")


@cache
def shipped_network() -> tuple[GeneralNetwork, Any]:
    """The module and its variables."""
    variables, metadata = load_weights(WEIGHTS)
    return GeneralNetwork(**metadata["config"]["network"]), jax.device_put(variables)


@partial(jax.jit, static_argnames=("network", "stop"))
def predict(
    network: GeneralNetwork,
    variables: Any,
    csm: Complex[Array, "mic mic"],
    inverse_wavelength: Array,
    snapshots: Array,
    points: Float[Array, "nx ny 3"],
    mics: Float[Array, "mic 3"],
    mic_weights: Float[Array, " mic"],
    flow: Flow | None,
    stop: int | None = None,
) -> tuple[Float[Array, "nx ny"], Float[Array, "nx ny"]]:
    """The expected power, in the CSM's unit, and the expected number of sources in each cell.

    The CSM has `mic_weights` applied already, and `snapshots` is 0 if unknown.
    """
    route = paths(points.reshape(-1, 3), mics, flow)
    route = route._replace(gain=route.gain * mic_weights)
    problem = prepare(csm, route, (points.shape[0], points.shape[1]), inverse_wavelength, snapshots)
    belief: Any = network.apply(variables, problem, stop)
    return jnp.exp(belief.log_gamma[-1]) * problem.unit, jnp.exp(belief.log_count[-1])
