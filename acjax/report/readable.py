"""Pictures of maps on which a source reads the level that the table gives it.

A deconvolved or fitted map shares a source's power among cells, so none of them holds its level.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from acjax.outcome import Analysis, Detection
from acjax.settings import METHODS
from acjax.spaces.peaks import SAME_SOURCE
from acjax.spaces.space import Space


def reading(analysis: Analysis) -> str:
    """How the method reads a source's level: see `Method.reading`."""
    from acjax.analysis.methods import method_named

    name = analysis.checks.settings.method
    if name in METHODS:
        return method_named(name).reading
    from acjax.moving import methods

    return methods.METHODS[name][0].reading


def readable(
    image: Float[np.ndarray, "nx ny"], sources: Sequence[Detection], analysis: Analysis, band: int
) -> Float[np.ndarray, "nx ny"]:
    """An `image_of` a map, redrawn with spots a third of a beam wide whose heights are levels."""
    space, resolution = analysis.grid, analysis.checks.resolution
    assert resolution is not None
    bounds, _ = space.picture
    axes = [np.linspace(bounds[axis, 0], bounds[axis, 1], image.shape[axis]) for axis in (0, 1)]
    spans = np.ptp(bounds, axis=1)
    pixel = (spans / np.maximum(np.array(image.shape) - 1, 1)).max()
    width = max(min(SAME_SOURCE * resolution.beam_width[band], spans.max() / 12), 2 * pixel)
    if sources and all(found.kind for found in sources):
        drawn = np.sum([_shape(found, space, axes, width) for found in sources], axis=0)
    else:
        drawn = _gathered(np.nan_to_num(image).astype(float), sources, space, axes, width)
    return np.where(np.isnan(image), np.nan, drawn)


def _spot(distance: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of height one, with this full width at half its height."""
    return 0.5 ** (2 * distance / width) ** 2


def _offsets(position: np.ndarray, space: Space, axes: list[np.ndarray]) -> np.ndarray:
    """From a point to each pixel, as complex numbers."""
    across, up, _ = space.coordinates(position[None])[0]
    return (axes[0] - across)[:, None] + 1j * (axes[1] - up)


def _shape(found: Detection, space: Space, axes: list[np.ndarray], width: float) -> np.ndarray:
    """A fitted source as a spot, a line as a ridge, and a patch as a spot within a faint halo."""
    distance = abs(_offsets(found.position, space, axes))
    nearest, halo = distance.argmin(), np.zeros(())
    if found.ends is not None:
        first, last = (_offsets(end, space, axes) for end in found.ends)
        line = first.flat[0] - last.flat[0]
        along = np.clip((first * line.conjugate()).real / max(abs(line) ** 2, 1e-30), 0, 1)
        distance = abs(first - along * line)
    elif found.size_m:
        # A Gaussian's full width is 1.665 times its RMS radius. The halo has the spot's volume.
        wide = math.hypot(1.665 * found.size_m / space.METRES_PER_UNIT, width)
        halo = (width / wide) ** 2 * _spot(distance, wide)
    shape = np.maximum(_spot(distance, width), halo)
    # A source between pixels reads its level at the nearest, unless it lies outside the picture.
    return found.power * np.minimum(shape / max(shape.flat[nearest], 0.5), 1)


def _gathered(
    image: np.ndarray,
    sources: Sequence[Detection],
    space: Space,
    axes: list[np.ndarray],
    width: float,
) -> np.ndarray:
    """Each pixel with the power around it, times a smooth gain by which sources read exactly."""
    first, second = (_spot(axis - axis[:, None], width) for axis in axes)
    gathered = first @ image @ second
    # Each pixel takes the gains of the sources by inverse distance (Shepard, 1968).
    total, weight = np.zeros(image.shape), np.full(image.shape, 1e-30)
    for found in sources:
        distance = abs(_offsets(found.position, space, axes)) / width
        # One that the map hardly shows, as from off the plane, must not lift its surroundings.
        if 0 < found.power < 100 * (read := gathered.flat[distance.argmin()]):
            nearness = (distance**2 + 0.003) ** -2
            total, weight = total + nearness * np.log(found.power / read), weight + nearness
    return gathered * np.exp(total / weight)
