"""Places for labels, such that none covers another or a marker."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

# In the order tried: up and to the right first, and each direction near before any farther off.
_ANGLES = np.radians([-45, -135, 45, 135, 0, 180, -90, 90])
_STEPS = np.concatenate([ring * np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] for ring in (1, 2.2, 3.4)])


def label_places(
    anchors: Float[np.ndarray, "label 2"],
    sizes: Sequence[tuple[float, float]],
    area: tuple[float, float],
    gap: float,
) -> list[Float[np.ndarray, "2"] | None]:
    """The centre of each label in turn, or None where no room is left.

    Args:
        anchors: What each label names, in pixels from the top left corner of the `area`.
        sizes: Width and height of each label; those past the last of these get none.
        area: Width and height, within which all must lie.
        gap: The radius of a marker.
    """
    taken = [(anchor, np.full(2, 0.7 * gap)) for anchor in anchors]
    places: list[np.ndarray | None] = []
    for anchor, half in zip(anchors, np.reshape(sizes, (-1, 2)) / 2, strict=False):
        tried = anchor + 1.2 * gap * _STEPS + np.sign(_STEPS.round(3)) * half
        free = ((tried >= half) & (tried <= area - half)).all(axis=1)
        for centre, reach in taken:
            free &= (abs(tried - centre) >= half + reach).any(axis=1)
        places.append(tried[free.argmax()] if free.any() else None)
        taken += [(tried[free.argmax()], half + 1)] if free.any() else []
    return places
