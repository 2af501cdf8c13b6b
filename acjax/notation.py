"""The planes, walls and jets of `Settings`: as typed on the command line, or as numbers."""

from typing import Any

import numpy as np

from acjax.errors import InputError

Point = tuple[float, float, float]


def wall(given: Any) -> tuple[Point, Point, float]:
    """A point, a normal and a reflection factor, which is 1 unless it is given."""
    form = "--wall is y=0.6[:R] or X,Y,Z:NX,NY,NZ[:R], with a reflection factor R"
    point, normal, *factor = _parts(given, form, [3, 3], [3, 3, 1])
    return point, normal, factor[0][0] if factor else 1.0


def shear_layer(given: Any) -> tuple[Point, Point]:
    """A point and a normal. A lone number is a z."""
    parts = _parts(given, "--shear-layer is Z, y=0.5 or X,Y,Z:NX,NY,NZ", [3, 3], [1])
    return (parts[0], parts[1]) if len(parts) == 2 else ((0.0, 0.0, parts[0][0]), (0.0, 0.0, 1.0))


def jet(given: Any) -> tuple[Point, float]:
    """A point of the axis, and the radius."""
    form = "--jet is X,Y,Z:RADIUS, a point of its axis and its radius"
    point, (radius,) = _parts(given, form, [3, 1])
    return point, radius


def _parts(given: Any, form: str, *lengths: list[int]) -> list[Any]:
    """Tuples of numbers with one of these sets of lengths. y=0.6 is a point and a normal."""
    try:
        if isinstance(given, str):
            first, *rest = given.replace("−", "-").lower().split(":")
            parts = [_numbers(part.split(",")) for part in ([] if "=" in first else [first]) + rest]
            if "=" in first:
                axis, offset = first.split("=")
                normal = np.eye(3)[["x", "y", "z"].index(axis.strip())]
                parts = [_numbers(normal * _numbers(offset)), _numbers(normal), *parts]
        else:
            parts = [_numbers(part) for part in (given if np.iterable(given) else [given])]
        if [len(part) for part in parts] in lengths:
            return parts
    except (TypeError, ValueError):
        pass
    raise InputError(f"{form}; not {given!r:.60}.")


def _numbers(values: Any) -> tuple[float, ...]:
    numbers = tuple(map(float, np.ravel(values)))
    if not all(abs(number) <= 1e6 for number in numbers):
        raise ValueError
    return numbers
