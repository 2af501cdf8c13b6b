"""What a model of propagation provides. `propagation.MODELS` lists them.

A model is a frozen dataclass that is registered as a pytree, so JAX can differentiate with respect
to its numbers. Users state it in the frame of their microphone coordinates.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from jaxtyping import Array, Complex, Float, ScalarLike

from acjax.errors import InputError
from acjax.physics.rays import Paths, Rays
from acjax.runtime.tracing import as_array

if TYPE_CHECKING:
    from acjax.physics.propagation import Propagation


@dataclass(frozen=True, eq=False)
class Model:
    """The part that media and effects share.

    Attributes:
        POSITIONS: Names of the fields that hold positions, with x, y and z along their last axis.
        PER_MIC: Names of the fields with an entry for each microphone, and the axis of those.
    """

    POSITIONS: ClassVar[tuple[str, ...]] = ()
    PER_MIC: ClassVar[dict[str, int]] = {}

    def checked(self, array: Propagation) -> Model:
        """This model with its fields as NumPy arrays, once they are known to suit `array`.

        `array` is in the user's frame, and holds the models that come before this one.

        Raises:
            InputError: They do not.
        """
        return self

    def check_use(self, array: Propagation, points: np.ndarray, frequencies: np.ndarray) -> None:
        """Refuse sources at these points or frequencies in Hz; all is in the user's frame."""

    def moved(self, offset: Any) -> Self:
        """The same model, with `offset` added to every position."""
        return replace(self, **{n: as_array(getattr(self, n)) + offset for n in self.POSITIONS})

    def for_mics(self, which: np.ndarray) -> Self:
        """The same model for the microphones with the indices `which`."""
        fields = self.PER_MIC.items()
        return replace(self, **{n: np.take(getattr(self, n), which, axis) for n, axis in fields})


class Medium(Model, ABC):
    """Moving air, which changes the direct ray."""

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
