"""The image that a DenseNet reads: Wᵀ Re C W, for one fixed real matrix W."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int
from ml_collections import ConfigDict
from scipy.cluster.hierarchy import leaves_list, linkage

from acjax.papers.task_config import check_choice, check_range, setup_of
from acjax.runtime.precision import matmul


def _by_angle(mics: np.ndarray) -> np.ndarray:
    x, y, _ = (mics - mics.mean(axis=0)).T
    return np.argsort(np.arctan2(y, x), kind="stable")


# A convolution joins neighbouring pixels, so it matters which microphones have neighbouring rows.
MIC_ORDERS: dict[str, Callable[[Float[np.ndarray, "mic 3"]], Int[np.ndarray, " mic"]]] = {
    "given": lambda mics: np.arange(len(mics)),
    "angle": _by_angle,
    "neighbours": lambda mics: leaves_list(linkage(mics, "average", optimal_ordering=True)),
}


def array_modes(config: ConfigDict) -> tuple[Float[np.ndarray, " mic"], np.ndarray]:
    """The rising eigenvalues, re the largest, and the eigenvectors of the mean Re C of a source."""
    setup = setup_of(config)
    paths = np.asarray(jax.jit(setup.transfer)(setup.grid.points), complex)
    values, vectors = np.linalg.eigh((paths.T @ paths.conj()).real)
    return values / values[-1], vectors


def input_side(config: ConfigDict) -> int:
    """The height and width of the image.

    Noise is equally strong in all directions. So a direction that lies `modes_db` under the mean
    holds more noise than signal at an SNR of `modes_db`, and is left out.
    """
    check_range(config, ("modes_db",), 0, 120)
    if not config.modes_db:
        return len(config.mics)
    values = array_modes(config)[0]
    return int(np.sum(values > values.mean() * 10 ** (-config.modes_db / 10)))


def whitener(config: ConfigDict) -> Float[np.ndarray, "mic side"]:
    """W such that the image is white on average, with gains that span at most `whitening_db`.

    The fine structure that tells neighbouring cells apart lies in the weak directions of Re C.
    A row of the image belongs to a microphone or, with `modes_db`, to a direction.
    """
    check_range(config, ("whitening_db",), 0, 120)
    order = MIC_ORDERS[check_choice(config, "mic_order", MIC_ORDERS)](np.array(config.mics))
    values, vectors = array_modes(config)
    scaled = vectors * np.maximum(values, 10 ** (-config.whitening_db / 10)) ** -0.5
    if config.modes_db:
        return scaled[:, -input_side(config) :].astype(np.float32)
    return (scaled @ vectors.T)[:, order].astype(np.float32)


def scaled_input(
    csm: Complex[Array, "batch mic mic"], whitening: Float[Array, "mic side"], config: ConfigDict
) -> Float[Array, "batch side side"]:
    """Re C, whitened and scaled to a mean diagonal of one.

    Re C alone hardly tells a distant source from its mirror image. Re C + Im C holds all of C,
    since one is symmetric and the other antisymmetric.
    """
    image = csm.real + csm.imag if config.imaginary_part else csm.real
    image = matmul(matmul(image, whitening).mT, whitening)
    return image / jnp.diagonal(image, axis1=1, axis2=2).mean(axis=1)[:, None, None]
