"""Transfer functions that were measured, or computed by another program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, ScalarLike
from scipy.spatial import KDTree

from acjax.errors import InputError
from acjax.physics.model import Effect, Model, namespace, numbers
from acjax.physics.rays import NEAREST, Paths
from acjax.runtime.precision import matmul
from acjax.runtime.tracing import as_array
from acjax.spaces.directions import angles_deg

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation

# The kernel's matrix has the square of this many entries.
MAX_POSITIONS = 5000
# The kernel's length in steps between positions. A longer one is smoother, but rounds in float32.
_KERNEL_STEPS = 3
# In array radii. A point this far away is a direction.
_FAR = 1000


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Measured(Model):
    """The microphones' responses to a source at each of some positions.

    Attributes:
        positions: Of the source in m, with shape (position, 3).
        frequencies: In Hz, rising.
        transfer: For the time factor exp(+jωt), with shape (position, freq, mic). A factor that is
            common to all microphones, such as the loudspeaker's response, drops out.
    """

    positions: Any
    frequencies: Any
    transfer: Any
    POSITIONS = ("positions",)
    PER_MIC = {"transfer": 2}  # noqa: RUF012

    def checked(self) -> Measured:
        positions = numbers("positions", self.positions, (-1, 3))
        frequencies = numbers("frequencies", self.frequencies, (-1,))
        transfer = np.asarray(self.transfer)
        if not 2 <= len(np.unique(positions.round(4), axis=0)) == len(positions) <= MAX_POSITIONS:
            raise InputError(
                f"Transfer functions need 2 to {MAX_POSITIONS:,} positions, each of them once."
            )
        if not len(frequencies) or frequencies[0] < 0 or (np.diff(frequencies) <= 0).any():
            raise InputError("The frequencies of transfer functions must rise, from 0 Hz or more.")
        if transfer.ndim != 3 or transfer.shape[:2] != (len(positions), len(frequencies)):
            raise InputError(
                f"transfer must have shape (position, freq, mic), here ({len(positions)}, "
                f"{len(frequencies)}, mic), not {transfer.shape}."
            )
        if transfer.dtype.kind != "c" or not np.isfinite(transfer).all():
            raise InputError("transfer must hold finite complex numbers, with the phase.")
        if not transfer[:, frequencies > 0].any(axis=2).all():
            raise InputError(
                "transfer is zero at every microphone for some position and frequency."
            )
        return Measured(positions, frequencies, transfer)

    def require_mics(self, count: int) -> None:
        """Refuse an array with another number of microphones."""
        if (held := np.shape(self.transfer)[2]) != count:
            raise InputError(
                f"The transfer functions are for {held} microphones, but the array has {count}. "
                "Give one for each position of the geometry, in its order."
            )

    def fitted(self, array: Propagation) -> Interpolated:
        if array.models:
            raise InputError(
                "Measured transfer functions hold all of the propagation. Leave out the flow and "
                "the other models."
            )
        self.require_mics(len(array.mics))
        xp, centroid = namespace(self, array), array.mics.mean(axis=0)
        positions, frequencies = as_array(self.positions), as_array(self.frequencies)
        radius = ((array.mics - centroid) ** 2).sum(axis=1).mean() ** 0.5
        distances = _norm(positions[:, None] - array.mics)[:, None]
        extra_path = distances - _norm(positions - centroid)[:, None, None]
        turns = extra_path * frequencies[:, None] / array.speed_of_sound
        # Without the phase of the free field, and then without the source's own level and phase.
        heard = self.transfer * xp.exp(2j * np.pi * turns)
        heard = heard / xp.maximum(abs(heard).max(axis=2, keepdims=True), 1e-30)
        heard = heard * xp.exp(-1j * xp.angle((heard / distances).sum(axis=2, keepdims=True)))
        ratios = heard * distances * (_norm(1 / distances) / _norm(abs(heard)))[..., None]
        seen = _seen(positions - centroid, radius)
        gaps = _gaps(seen, seen)
        steps = (gaps + 4 * xp.eye(len(gaps))).min(axis=1)
        width, mean = _KERNEL_STEPS * xp.median(steps), ratios.mean(axis=0)
        weights = xp.linalg.solve(_kernel(gaps / width), (ratios - mean).reshape(len(gaps), -1))
        weights = xp.moveaxis(weights.reshape(ratios.shape), 1, 0)
        return Interpolated(positions, frequencies, mean, weights, radius, width, steps.max())


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Interpolated(Effect):
    """The ratio of `Measured` to the free field: a mean, and a kernel around each position.

    Attributes:
        positions: In m.
        frequencies: In Hz.
        mean: With shape (freq, mic).
        weights: Of the kernels, with shape (freq, position, mic).
        radius: The array's RMS radius in m, for `_seen`.
        width: Of the kernel, as `_seen`.
        step: The largest gap from a position to its nearest neighbour, as `_seen`.
    """

    positions: Any
    frequencies: Any
    mean: Any
    weights: Any
    radius: Any
    width: Any
    step: Any
    POSITIONS = ("positions",)
    PER_MIC = {"mean": 1, "weights": 2}  # noqa: RUF012
    SHADES = True

    @property
    def description(self) -> str:
        return f"transfer functions from {len(self.positions)} positions"

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        low, high = self.frequencies[[0, -1]]
        for frequency in frequencies[(frequencies < low * 0.999) | (frequencies > high * 1.001)]:
            raise InputError(
                f"The transfer functions cover {low:g} to {high:g} Hz, and not {frequency:g} Hz. "
                "Choose frequencies or --bands within that."
            )
        for point in points[~self.moved(-array.centroid).holds(points - array.centroid)]:
            offset = point - array.centroid
            where = f"{point.round(3).tolist()} m"
            if np.linalg.norm(offset) > _FAR * self.radius:
                where = "azimuth {:.0f}° and elevation {:.0f}°".format(*angles_deg(offset))
            raise InputError(
                f"No transfer function was measured near {where}. Give a region, or "
                "--directions, within the measured positions."
            )

    def holds(self, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        far = _norm(points)[:, None] > _FAR * self.radius
        seen = _seen(np.where(far, self._in_range(points), points), self.radius)
        return KDTree(_seen(self.positions, self.radius)).query(seen)[0] <= self.step

    def _in_range(self, points: Any) -> Any:
        """Each point moved along its line of sight to within the ranges that were measured."""
        ranges, reach = _norm(self.positions), _norm(points)[:, None]
        return points * namespace(self, points).clip(reach, ranges.min(), ranges.max()) / reach

    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        rows = jnp.arange(len(self.frequencies), dtype=paths.gain.dtype)
        row = jnp.interp(inverse_wavelength * inner.speed_of_sound, self.frequencies, rows)
        below = jnp.clip(row.astype(int), 0, max(len(rows) - 2, 0))
        above, share = jnp.minimum(below + 1, len(rows) - 1), row - below
        mean, weights = (
            (1 - share) * table[below] + share * table[above]
            for table in map(jnp.asarray, (self.mean, self.weights))
        )
        seen = (_seen(each, self.radius) for each in (self._in_range(paths.points), self.positions))
        kernel = _kernel(_gaps(*seen) / self.width)
        ratio = mean + matmul(kernel, weights.real) + 1j * matmul(kernel, weights.imag)
        # Over the microphones, a source gives the mean square that a monopole at its place would.
        energy = (paths.gain**2 * (ratio.real**2 + ratio.imag**2 + 1e-12)).sum(axis=1)
        scale = jnp.sqrt((paths.gain**2).sum(axis=1) / energy)
        return inner.transfer(paths, inverse_wavelength) * ratio * scale[:, None]


def _norm(vectors: Any) -> Any:
    return ((vectors**2).sum(axis=-1) + NEAREST**2) ** 0.5


def _seen(points: Float[Any, "point 3"], radius: Any) -> Float[Any, "point 4"]:
    """Direction and nearness as one unit vector, so that gaps are as the array hears them."""
    xp = namespace(points, radius)
    lifted = xp.concatenate([points, radius * xp.ones_like(points[:, :1])], axis=1)
    return lifted / _norm(lifted)[:, None]


def _gaps(these: Any, those: Any) -> Any:
    return (sum((these[:, i, None] - those[:, i]) ** 2 for i in range(4)) + 1e-14) ** 0.5


def _kernel(gaps: Any) -> Any:
    """Matérn's of order 3/2, which has two derivatives and an inverse that suits float32."""
    return (1 + gaps) * namespace(gaps).exp(-gaps)
