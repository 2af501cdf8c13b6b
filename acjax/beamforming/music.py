"""MUSIC: sources are where a steering vector has no part in the eigenvectors of the noise.

R. O. Schmidt, "Multiple emitter location and signal parameter estimation", IEEE Trans. Antennas
Propag. 34, 1986.
"""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Complex, Float

from acjax.beamforming.diagonal import with_diagonal
from acjax.beamforming.eigen import check_mode, modes, ratio, squared_norms, summed
from acjax.beamforming.method import Method
from acjax.beamforming.problem import Common, Problem, check_problem
from acjax.beamforming.schedule import Beams, map_bins
from acjax.physics.steering import Vectors, check_steering

_ROUNDING = 1e-12  # the share of a float32 steering vector's squared norm that is error


def music(
    csm: Complex[ArrayLike, "freq mic mic"],
    frequencies: Float[ArrayLike, " freq"],
    mics: Float[ArrayLike, "mic 3"],
    points: Float[ArrayLike, "point 3"],
    *,
    count: int | None = None,
    remove_diagonal: bool = False,
    steering: str = "true level",
    **common: Unpack[Common],
) -> Float[Array, "freq point"]:
    """The pseudo-spectrum 1 / ‖Eᴴ w‖², scaled to a peak of one in each bin. It has no level.

    E holds all eigenvectors but those of the `count` sources. By default these are the ones whose
    eigenvalues stand above the noise, down to 20 dB under the largest. The method needs a diagonal,
    so `remove_diagonal` puts that of `reconstruct_diagonal` in place of the measured one. The other
    arguments are those of `conventional`.
    """
    problem = check_problem(csm, frequencies, mics, points, **common)
    return _maps(problem, check_steering(steering), remove_diagonal, count)


def _maps(
    problem: Problem, steering: str, remove_diagonal: bool = False, count: int | None = None
) -> Array:
    METHOD.check_memory(len(problem.points), problem.mic_count)
    count = check_mode("count", count, problem.mic_count - 1)
    maps = map_bins(_music, with_diagonal(problem, remove_diagonal), steering, False, count)
    peak = maps.max(axis=1, keepdims=True)
    return jax.device_put(maps / (peak + (peak == 0)))


METHOD = Method(
    name="music",
    maps=_maps,
    reading="peak",
    options=("steering", "count"),
    sharp=True,
    has_level=False,
    steps_per_beam=6,
    bytes_per_path=16,
)


def _music(folded: Array, beams: Beams, count: int) -> Array:
    found = modes(folded)
    noise = jnp.arange(len(folded)) >= found.source_count(count)
    in_noise = squared_norms(found.vectors.conj() * noise[:, None])

    def read(v: Vectors) -> Array:
        size = summed(v.weights_squared)
        return ratio(1, in_noise(v, size) + _ROUNDING * size)

    values = beams.each(read)
    return ratio(values, values.max())
