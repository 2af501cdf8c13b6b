"""Two small gains that keep levels from depending on the block size or on a faulty channel."""

import math

import numpy as np
from jaxtyping import Float

from acjax.analysis.beams import Beams, Site
from acjax.analysis.plan import Plan
from acjax.errors import InputError
from acjax.grids import Grid

MAX_BLOCK_LOSS_DB = 2.0


def block_loss_db(delay_variance: np.ndarray | float, bin_width: float) -> np.ndarray:
    """The level lost because a wave enters each microphone's Hann block at a different time.

    A delay τ between two microphones costs 2π² (τ / T)² / 3 of their coherence, to second order,
    and the fall is close to a Gaussian's. This is its mean over normally distributed delays.
    """
    return 5 * np.log10(1 + 8 * np.pi**2 / 3 * bin_width**2 * delay_variance)


def check_block(site: Site, grid: Grid, plan: Plan) -> bool:
    """Whether the block loses enough to be worth making up; refuses one that loses too much."""
    if plan.block_size is None:
        return False
    corners = Grid.from_spacing(grid.x, grid.y, grid.z, np.ptp(grid.bounds[:2], axis=1).max() / 2)
    loss_db = block_loss_db(_delay_variance(site, corners.points), plan.bin_width).max()
    if loss_db > MAX_BLOCK_LOSS_DB:
        factor = math.sqrt((10 ** (loss_db / 5) - 1) / (10 ** (MAX_BLOCK_LOSS_DB / 5) - 1))
        enough = 2 ** math.ceil(math.log2(plan.block_size * factor))
        raise InputError(
            f"A block of {plan.block_size} samples is too short for the time that sound takes to "
            f"cross this array. Use a --block-size of at least {enough}."
        )
    return bool(loss_db > 0.1)


class Correction:
    """The factor on the power of a source at each of some points.

    It refers the power to the centroid of the `whole` array rather than of the microphones `used`,
    and with `short_block` it makes up for `block_loss_db`.
    """

    def __init__(
        self, points: Float[np.ndarray, "point 3"], *, used: Site, whole: Site, short_block: bool
    ) -> None:
        near, far = (((points - site.centroid) ** 2).sum(axis=1) for site in (used, whole))
        self._spreading = near / far
        self._variance = _delay_variance(used, points) if short_block and len(points) else 0.0

    def __call__(self, bin_width: float) -> Float[np.ndarray, " point"]:
        """The factors for bins of this width in Hz."""
        return self._spreading * 10 ** (block_loss_db(self._variance, bin_width) / 10)


def _delay_variance(site: Site, points: Float[np.ndarray, "point 3"]) -> np.ndarray:
    """Half the mean square delay between two microphones, weighted as the beamformer does."""
    variances = []
    for part in np.array_split(points, -(-len(points) // 4096)):
        beams = Beams(site, part)
        weights = abs(beams.vectors(0)) ** 2
        delay = beams.delay - (weights * beams.delay).sum(axis=1, keepdims=True)
        variances.append((weights * delay**2).sum(axis=1) / beams.overlap)
    return np.concatenate(variances)
