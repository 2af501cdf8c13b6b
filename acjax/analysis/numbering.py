"""Giving a source the same number in every band."""

import numpy as np
from jaxtyping import Float

from acjax.metrics.matching import best_pairs
from acjax.outcome import Detection
from acjax.spaces.peaks import SAME_SOURCE


def _spread(found: Detection) -> float:
    """The standard deviation of its direction in radians, taken from the better known angle."""
    std = found.direction_std_deg
    return 0.0 if std is None else float(np.radians(std.min()) * 2**0.5)


def number_sources(
    detections: list[Detection],
    beam_width: Float[np.ndarray, " band"],
    centroid: Float[np.ndarray, "3"],
    spacing: float,
) -> tuple[Detection, ...]:
    """The detections, by band and strongest first, numbered from 1 by power over all bands.

    Bands are visited from the highest, which places sources best. Detections are paired with the
    nearest known sources that lie within reach: four standard deviations, but
    at least a third of the beam width or two grid steps, and at most the whole width. Distance is
    measured across the line of sight, since an array knows direction far better than range.
    """
    rays: list[np.ndarray] = []
    members: list[list[Detection]] = []
    for band in sorted({found.band for found in detections}, reverse=True):
        here = [found for found in detections if found.band == band]
        offsets = np.array([found.position for found in here]) - centroid
        ranges = np.linalg.norm(offsets, axis=1, keepdims=True)
        gaps = ranges * np.linalg.norm(
            (offsets / ranges)[:, None] - np.reshape(rays, (-1, 3)), axis=2
        )
        reach = [
            np.clip(4 * distance * _spread(found), SAME_SOURCE * beam_width[band], beam_width[band])
            for found, distance in zip(here, ranges[:, 0], strict=True)
        ]
        pairs = best_pairs(gaps, gaps <= np.maximum(reach, 2 * spacing)[:, None])
        for index, known in zip(*pairs, strict=True):
            members[known].append(here[index])
        new = set(range(len(here))) - set(pairs[0].tolist())
        for unmatched in sorted(new):
            rays.append(offsets[unmatched] / ranges[unmatched])
            members.append([here[unmatched]])
    members.sort(key=lambda group: -sum(found.power for found in group))
    numbered = [found._replace(source=n) for n, group in enumerate(members, 1) for found in group]
    return tuple(sorted(numbered, key=lambda found: (found.band, -found.power)))
