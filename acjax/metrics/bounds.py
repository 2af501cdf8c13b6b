"""The Cramér-Rao bound for incoherent monopoles in white noise."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from acjax.physics.propagation import Flow, Models, Propagation, propagation


@partial(jax.jit, static_argnums=0)
def _information(
    axes: int,
    position: Array,
    power: Array,
    noise: Array,
    array: Propagation,
    inverse_wavelength: Array,
) -> Array:
    """Fisher information of one snapshot about coordinates, log powers and log noise power."""

    def covariance(change: Array) -> Array:
        moves = change[:-1].reshape(len(power), axes + 1)
        moved = position.at[:, :axes].add(moves[:, :axes])
        heard = array.transfer(array.paths(moved), inverse_wavelength)
        signal = (heard.T * power * jnp.exp(moves[:, axes])) @ heard.conj()
        return signal + noise * jnp.exp(change[-1]) * jnp.eye(len(array.mics))

    origin = jnp.zeros(len(power) * (axes + 1) + 1)
    slopes = jnp.einsum(
        "mn,nki->imk", jnp.linalg.inv(covariance(origin)), jax.jacfwd(covariance)(origin)
    )
    return jnp.einsum("imn,jnm->ij", slopes, slopes).real


def cramer_rao(
    position: Float[ArrayLike, "source 3"],
    power: Float[ArrayLike, " source"],
    frequency: float,
    mics: Float[ArrayLike, "mic 3"],
    *,
    noise_power: float,
    snapshots: float,
    planar: bool = True,
    speed_of_sound: float = 343.0,
    flow: Flow | None = None,
    model: Models = None,
) -> tuple[Float[np.ndarray, "source 3"], Float[np.ndarray, " source"]]:
    """The least standard deviation of an unbiased estimate of each coordinate, and of each level.

    The sources are Gaussian and known to be incoherent; their powers and the noise power are
    unknown. The information is N tr(Σ⁻¹ ∂ᵢΣ Σ⁻¹ ∂ⱼΣ), the Slepian-Bangs formula.

    Args:
        position: True positions in m.
        power: True powers in Pa², all above zero.
        frequency: In Hz.
        mics: Microphone positions in m.
        noise_power: Noise at each microphone in Pa², above zero.
        snapshots: Number of independent averages.
        planar: Whether z is known, in which case its bound is zero.
        speed_of_sound: In m/s.
        flow: Wind-tunnel flow, if any.
        model: As for `acjax.conventional`.

    Returns:
        The bounds on x, y and z in m, and on the level in dB.
    """
    axes = 2 if planar else 3
    array = propagation(mics, speed_of_sound, flow, model)
    array.check_use(position, frequency)
    given = (np.asarray(x, float) for x in (position - array.centroid, power, noise_power))
    with jax.enable_x64(True):
        information = np.asarray(_information(axes, *given, array, frequency / speed_of_sound))
    std = np.sqrt(np.diag(np.linalg.inv(snapshots * information))[:-1]).reshape(-1, axes + 1)
    return np.pad(std[:, :axes], ((0, 0), (0, 3 - axes))), 10 / np.log(10) * std[:, axes]
