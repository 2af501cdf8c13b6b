"""Pictures of maps on which a source reads the level that the table gives it.

A deconvolved map shares a source's power among several cells, so none of them holds its level.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from acjax.outcome import Analysis, Detection
from acjax.settings import METHODS
from acjax.spaces.peaks import SAME_SOURCE

# The map of a fit is left as it is if every source reads within this of its level.
_CLOSE_DB = 0.25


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
    """An `image_of` a map, in which each pixel has gathered the power of the cells around it.

    They are weighted by a Gaussian as wide as the distance within which cells count as one source.
    A smooth gain then makes up what that leaves out, so that each of the `sources` reads exactly.
    """
    space, resolution = analysis.grid, analysis.checks.resolution
    assert resolution is not None
    bounds, _ = space.picture
    axes = [np.linspace(bounds[axis, 0], bounds[axis, 1], image.shape[axis]) for axis in (0, 1)]
    places = space.coordinates(np.reshape([found.position for found in sources], (-1, 3)))[:, :2]
    offsets = [axis - at[:, None] for axis, at in zip(axes, places.T, strict=True)]
    pixels = tuple(abs(offset).argmin(axis=1) for offset in offsets)
    powers, searched = np.array([found.power for found in sources]), ~np.isnan(image)
    plain = np.nan_to_num(image).astype(float)
    close = np.allclose(plain[pixels], powers, rtol=10 ** (_CLOSE_DB / 10) - 1, atol=0)
    if close and len(powers) and reading(analysis) == "fit":
        return image
    spans = np.ptp(bounds, axis=1)
    pixel = (spans / np.maximum(np.array(image.shape) - 1, 1)).max()
    width = max(min(SAME_SOURCE * resolution.beam_width[band], spans.max() / 12), 1.5 * pixel)
    first, second = (0.5 ** (2 * (axis - axis[:, None]) / width) ** 2 for axis in axes)
    gathered = first @ plain @ second
    # Each pixel takes the gains of the sources by inverse distance (Shepard, 1968).
    total, weight = np.zeros(image.shape), np.full(image.shape, 1e-30)
    for across, up, read, power in zip(*offsets, gathered[pixels], powers, strict=True):
        # One that the map hardly shows, as from off the plane, must not lift its surroundings.
        if 0 < power < 100 * read:
            nearness = ((across[:, None] ** 2 + up**2) / pixel**2 + 0.01) ** -2
            total, weight = total + nearness * np.log(power / read), weight + nearness
    return np.where(searched, gathered * np.exp(total / weight), np.nan)
