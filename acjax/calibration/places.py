"""Whether the loudspeaker's places are enough to measure the array."""

import numpy as np
from jaxtyping import Float

from acjax.errors import InputError

# Seen from the array, two places closer than this count as one.
_APART_DEG = 5.0
# Of the unit vectors to the places: their least RMS reach out of a plane through the array.
_LEAST_REACH = np.sin(np.radians(3))


def fewest_places(mics: int) -> int:
    """With fewer, there are no more differences of paths than unknowns.

    Each place gives mics − 1 differences and adds three coordinates. The array has 3 · mics − 6
    coordinates that matter, and mics − 1 delays between its channels.
    """
    if mics < 5:
        raise InputError(
            f"With {mics} microphones, the loudspeaker's own position takes up all that a "
            "recording tells. Calibration needs at least five."
        )
    return (4 * mics - 7) // (mics - 4) + 1


def require_spread(speakers: Float[np.ndarray, "place 3"], mics: int, *, line: bool) -> None:
    """Refuses places that repeat each other, or that leave a direction of the array unseen."""
    directions = speakers / np.linalg.norm(speakers, axis=1, keepdims=True)
    distinct: list[np.ndarray] = []
    for direction in directions:
        if all(direction @ other < np.cos(np.radians(_APART_DEG)) for other in distinct):
            distinct.append(direction)
    if len(distinct) < (needed := fewest_places(mics)):
        raise InputError(
            f"The loudspeaker stood in only {len(distinct)} direction(s) that are {_APART_DEG:g}° "
            f"apart, and this array needs at least {needed}. Record it at more places."
        )
    reach = np.linalg.svd(directions, compute_uv=False) / np.sqrt(len(directions))
    if reach[1 if line else 2] < _LEAST_REACH:
        raise InputError(
            "The loudspeaker's places lie in one plane with the array's centre, so they cannot "
            "show where a microphone is across that plane. Add places on both sides of it."
        )
