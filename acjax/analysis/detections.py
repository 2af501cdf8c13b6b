"""A band's sources as the user gets them: in the user's frame, with their flags and notes."""

import numpy as np

from acjax.analysis.screening import Verdict
from acjax.outcome import Checks, Detection
from acjax.physics.propagation import Propagation
from acjax.physics.symmetry import array_shape, mirror_images
from acjax.results import Sources
from acjax.spaces.directions import Directions, angles_deg
from acjax.spaces.grid import Grid
from acjax.spaces.space import Space


def detections(
    found: Sources,
    listed: np.ndarray,
    verdict: Verdict,
    band: int,
    array: Propagation,
    space: Space,
    checks: Checks,
) -> list[Detection]:
    """The `listed` candidates with their flags; they get their numbers once all bands are known."""
    resolution, chosen = checks.resolution, found.select(listed)
    assert resolution is not None
    position, fitted = np.asarray(chosen.position, float), chosen.level_std_db is not None
    # A fit is not tied to the grid.
    beam = resolution.beam_width[band] * space.METRES_PER_UNIT
    step = min(space.step, beam / 4) if fitted else space.step
    images = mirror_images(array, space, position, checks.frequencies[band])
    marks = {
        "extended": chosen.extended if fitted else False,
        "edge": (
            (space.overhang(_off_horizon(position, array, space)) > -step / 2) & (space.spans > 0)
        ).any(axis=1),
        "mirrored": (images != position).any(axis=1) | (not all(checks.measured_angles)),
        "ambiguous": verdict.ambiguous[listed],
        "weak": verdict.weak[listed],
        "unexplained": verdict.unexplained,
        "masked": verdict.masking > 0,
        "unresolved": resolution.unresolved[band],
    }
    flagged = np.array([np.broadcast_to(each, len(listed)) for each in marks.values()], bool).T

    def entry(field: np.ndarray | None, i: int) -> np.ndarray | None:
        return None if field is None else field[i]

    return [
        Detection(
            source=0,
            band=band,
            position=position[i] + array.centroid,
            power=float(chosen.power[i]),
            position_std=None if isinstance(space, Directions) else entry(chosen.position_std, i),
            level_std_db=None if chosen.level_std_db is None else float(chosen.level_std_db[i]),
            flags=tuple(flag for flag, marked in zip(marks, row, strict=True) if marked),
            direction_std_deg=entry(chosen.direction_std_deg, i),
        )
        for i, row in enumerate(flagged)
    ]


def _off_horizon(position: np.ndarray, array: Propagation, space: Space) -> np.ndarray:
    """Directions a step above a flat array's horizon, which is no edge: beyond it they repeat."""
    shape = array_shape(array.mics)
    if not isinstance(space, Directions) or shape.dimensions != 2 or array.effects:
        return position
    up = shape.axes[2] * np.sign(np.round(space.probes[0] @ shape.axes[2]))
    return position + np.outer(np.maximum(space.step - position @ up, 0), up)


def band_notes(
    verdicts: list[Verdict], centres: np.ndarray, loudest: float, space: Space, array: Propagation
) -> list[str]:
    """Sentences on the bands in which something is amiss; `space` is in the user's frame."""

    def bands(indices: list[int]) -> str:
        if len(indices) > 4:
            return (
                f"{len(indices)} bands from {centres[indices[0]]:g} to {centres[indices[-1]]:g} Hz"
            )
        return ", ".join(f"{centres[index]:g}" for index in indices) + " Hz"

    notes = []
    if echoing := [i for i, verdict in enumerate(verdicts) if verdict.reverberant]:
        notes.append(
            f"At {bands(echoing)}, most of the sound is reverberation or a diffuse field. Levels "
            "are those of the direct sound, and weak sources may be hidden."
        )
    if poor := [i for i, v in enumerate(verdicts) if v.unexplained and not v.reverberant]:
        notes.append(
            f"At {bands(poor)}, sources in the region explain little of the signal (at most "
            f"{max(verdicts[i].explained for i in poor):.0%}), so none there is confident. Check "
            "the order of the channels against the geometry, the distance and the area."
        )
    if masked := [i for i, verdict in enumerate(verdicts) if verdict.masking > 1e-6 * loudest]:
        notes.append(
            f"At {bands(masked)}, louder sound at nearby frequencies leaks in and hides any weak "
            "source. A larger --block-size lets in less."
        )
    outsiders = {i: v.outsider for i, v in enumerate(verdicts) if v.outsider is not None}
    if outsiders:
        place = outsiders[max(outsiders)]
        towards = "azimuth {:z.0f}°, elevation {:z.0f}°".format(*angles_deg(place))
        if isinstance(space, Grid):
            met = space.seen_from(array.centroid).along_sight(place[None], array.radius)[0]
            towards = "x = {:z.2g} m, y = {:z.2g} m".format(*(met + array.centroid).round(2))
        notes.append(
            f"At {bands(list(outsiders))}, the strongest sound seems to come from outside the "
            f"region, roughly towards {towards}."
        )
    return notes
