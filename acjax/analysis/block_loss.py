"""The small gain that keeps levels from depending on the block size."""

import math
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError
from acjax.measuring.plan import Plan
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, in_parts
from acjax.physics.steering import cross_share
from acjax.spaces.space import Space

MAX_BLOCK_LOSS_DB = 2.0


def block_loss_db(delay_variance: np.ndarray | float, bin_width: float) -> np.ndarray:
    """The level lost because a wave enters each microphone's Hann block at a different time.

    A delay τ between two microphones costs 2π² (τ / T)² / 3 of their coherence, to second order,
    and the fall is close to a Gaussian's. This is its mean over normally distributed delays.
    """
    return 5 * np.log10(1 + 8 * np.pi**2 / 3 * bin_width**2 * delay_variance)


def check_block(array: Propagation, space: Space, plan: Plan) -> bool:
    """Whether the block loses enough to be worth making up; refuses one that loses too much."""
    if plan.block_size is None:
        return False
    few = space.with_step(space.spans.max() / 2).points
    loss_db = block_loss_db(_delay_variance(array, few), plan.bin_width).max()
    if loss_db > MAX_BLOCK_LOSS_DB:
        factor = math.sqrt((10 ** (loss_db / 5) - 1) / (10 ** (MAX_BLOCK_LOSS_DB / 5) - 1))
        enough = 2 ** math.ceil(math.log2(plan.block_size * factor))
        raise InputError(
            f"A block of {plan.block_size} samples is too short for the time that sound takes to "
            f"cross this array. Use a --block-size of at least {enough}."
        )
    return bool(loss_db > 0.1)


def block_gain(array: Propagation, points: np.ndarray) -> Callable[[float], np.ndarray]:
    """Bin width in Hz -> the factor that makes up for `block_loss_db` at each point."""
    variance = _delay_variance(array, points)
    return lambda bin_width: 10 ** (block_loss_db(variance, bin_width) / 10)


def _delay_variance(array: Propagation, points: Float[np.ndarray, "point 3"]) -> np.ndarray:
    """Half the mean square delay between two microphones, weighted as the beamformer does."""

    def variance(heard: SteeringVectors) -> np.ndarray:
        weights = abs(heard.vectors(0)) ** 2
        delay = heard.delay - (weights * heard.delay).sum(axis=1, keepdims=True)
        return (weights * delay**2).sum(axis=1) / np.maximum(cross_share(weights.T), 1e-6)

    return in_parts(variance, array._replace(effects=()), points)
