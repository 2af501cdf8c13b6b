"""What a model of propagation provides. `propagation.MODELS` lists them.

A model is a frozen dataclass that is registered as a pytree, so JAX can differentiate with respect
to its numbers. Users state it in the frame of their microphone coordinates.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, ScalarLike

from acjax.errors import InputError
from acjax.physics.rays import Paths, Rays
from acjax.runtime.tracing import as_array, is_traced

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation


@dataclass(frozen=True, eq=False)
class Model:
    """The part that media and effects share.

    Attributes:
        POSITIONS: Names of the fields that hold positions, with x, y and z along their last axis.
        PER_MIC: Names of the fields with an entry for each microphone, and the axis of those.
        SHADES: Whether some microphones may hardly hear a source that the others hear well.
    """

    POSITIONS: ClassVar[tuple[str, ...]] = ()
    PER_MIC: ClassVar[dict[str, int]] = {}
    SHADES: ClassVar[bool] = False

    @property
    def description(self) -> str:
        """A few words for a report."""
        return type(self).__name__

    def checked(self) -> Model:
        """This model with its fields as NumPy arrays, or an InputError. Skipped if it is traced."""
        return self

    def fitted(self, array: Propagation) -> Model:
        """This model with all that follows from the array filled in. Either may be traced.

        `array` is in the user's frame, and holds the models that come before this one.
        """
        return self

    def check_array(self, array: Propagation) -> None:
        """Refuse that same `array`, if the `fitted` model does not suit its numbers."""

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        """Refuse sources at these points or frequencies in Hz; all is in the user's frame."""

    def holds(self, points: np.ndarray) -> Bool[np.ndarray, " point"]:
        """Where a source can be. Elsewhere the model only stays finite."""
        return np.ones(len(points), bool)

    def mapped(self, move: Callable[[Any], Any]) -> Self:
        """The same model, with `move` applied to every position."""
        return replace(self, **{n: move(as_array(getattr(self, n))) for n in self.POSITIONS})

    def moved(self, offset: Any) -> Self:
        """The same model, with `offset` added to every position."""
        return self.mapped(lambda positions: positions + offset)

    def for_mics(self, which: np.ndarray) -> Self:
        """The same model for the microphones with the indices `which`."""
        fields = self.PER_MIC.items()
        return replace(self, **{n: np.take(getattr(self, n), which, axis) for n, axis in fields})


class Medium(Model, ABC):
    """Moving air, which changes the direct ray."""

    mach: Any

    @abstractmethod
    def rays(self, points: Float[Array, "point 3"], mics: Float[Array, "mic 3"]) -> Rays:
        """The rays from these points, with the centroid of the array as origin."""


class Effect(Model, ABC):
    """Anything else between a source and a microphone's output."""

    @abstractmethod
    def transfer(
        self, inner: Propagation, paths: Paths, inverse_wavelength: ScalarLike
    ) -> Complex[Array, "point mic"]:
        """Each microphone's output for a monopole that gives 1 Pa at the centroid in free field.

        Args:
            inner: The same array without this effect and without those after it.
            paths: The points and their direct paths, with the centroid as origin.
            inverse_wavelength: f / c in 1/m.
        """


def namespace(*values: Any) -> Any:
    """NumPy, which keeps float64 on the host, or `jax.numpy` if any of `values` is traced."""
    return jnp if is_traced(values) else np


def number(name: str, value: Any, low: float, high: float, unit: str = "") -> np.ndarray:
    """A model's field as one number from `low` to `high`."""
    if not low <= (value := numbers(name, value, ())) <= high:
        raise InputError(f"{name} must lie from {low:g} to {high:g}{unit}, not {value:g}.")
    return value


def numbers(name: str, values: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A model's field as finite real numbers of this shape, in which −1 stands for any length."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold real numbers, not {values!r:.60}.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a non-finite value.")
    if shape is not None and (
        array.ndim != len(shape)
        or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True))
    ):
        raise InputError(f"{name} must have shape {shape}, not {array.shape}.".replace("-1", "n"))
    return array


def unit_vectors(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """`numbers`, scaled to a length of one along the last axis."""
    vectors = numbers(name, values, shape)
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if not lengths.all():
        raise InputError(f"{name} is a direction, and cannot be (0, 0, 0).")
    return vectors / lengths
