"""Giving a source the same number in every band."""

import numpy as np
from jaxtyping import Float

from acjax.analysis.outcome import Detection


def number_sources(
    detections: list[Detection],
    beam_width: Float[np.ndarray, " band"],
    centroid: Float[np.ndarray, "3"],
    spacing: float,
) -> tuple[Detection, ...]:
    """The detections, by band and strongest first, numbered from 1 by power over all bands.

    Bands are visited from the highest, which places sources best. A detection joins the nearest
    known source that has none yet in its band and lies within reach: four standard deviations, but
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
        for row, found in zip(gaps, here, strict=True):
            std = 0.0 if found.position_std is None else float(np.hypot(*found.position_std[:2]))
            reach = np.clip(4 * std, beam_width[band] / 3, beam_width[band])
            row[row > max(reach, 2 * spacing)] = np.inf
        new = set(range(len(here)))
        while np.isfinite(gaps).any():
            index, known = np.unravel_index(gaps.argmin(), gaps.shape)
            members[known].append(here[index])
            gaps[index] = gaps[:, known] = np.inf
            new.remove(int(index))
        for unmatched in sorted(new):
            rays.append(offsets[unmatched] / ranges[unmatched])
            members.append([here[unmatched]])
    members.sort(key=lambda group: -sum(found.power for found in group))
    numbered = [found._replace(source=n) for n, group in enumerate(members, 1) for found in group]
    return tuple(sorted(numbered, key=lambda found: (found.band, -found.power)))
