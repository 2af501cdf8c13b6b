"""Which of a fit's sources belong together, and how each is described to the user."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse.csgraph import connected_components

from acjax.gridless.levels import cancelling_groups
from acjax.inference.bins import DYNAMIC_RANGE
from acjax.inference.descent import sharpest
from acjax.inference.field import Field, towards
from acjax.inference.fit import NOISE, SOURCES, Fit
from acjax.inference.proposals import beams_apart, coherence
from acjax.inference.source import BEHIND, PIECES, pieces
from acjax.physics.response import MAIN_LOBE
from acjax.spaces.peaks import SAME_SOURCE

# An attribute names a source's kind only if it changes this share of the source's CSM.
_NOTICEABLE = 0.03


def groups_of(
    fit: Fit, energy: Float[np.ndarray, "source source"], running: bool
) -> Bool[np.ndarray, "group source"]:
    """Which of the fit's sources make up one real source.

    No real source is quite of the model's kinds, and the fit mends that with further ones: some
    that cancel each other, a faint copy of its sound beside it, or a faint spot on a line or patch.
    """
    own, apart = np.maximum(np.diag(energy), 1e-30), beams_apart(fit)
    cancelling = cancelling_groups(energy)
    alike = coherence(fit) > 0.5
    blur = np.array([source.blur for source in fit.sources])
    # A patch wider than the beam may have sources of their own in it, and is no part of one.
    narrow = 2 * np.pi * sharpest(fit) * fit.region.array.radius * np.sqrt(blur) < 2 * MAIN_LOBE
    small = narrow & ~np.array([source.is_line for source in fit.sources])
    # In a running average, sources move: two that are not resolved are one and its trail.
    close = SAME_SOURCE * np.where(alike, 1, 2 if running else 0.25)
    linked = ((cancelling.T @ cancelling) & (apart < 2) | (apart < close)) & np.outer(small, small)
    spread = narrow & ~np.array([source.is_compact for source in fit.sources])
    beside = (apart < 1.5) & alike | (apart < SAME_SOURCE) & spread
    part = beside & (own[:, None] < own / 5) & np.outer(narrow, narrow)
    # A fainter wave from far behind a source is its echo. Where depth is free, it means too little.
    reach = fit.region.reach(fit.centres)
    echo = (
        (reach[:, None] > BEHIND * reach)
        & (own[:, None] < own / 2)
        & (not fit.region.space.has_depth)
    )
    linked, part = linked & ~(echo | echo.T), part & ~echo
    host = np.where(part, apart, np.inf).argmin(axis=1)
    linked[np.arange(len(own)), host] |= part.any(axis=1)
    count, labels = connected_components(linked, directed=False)
    return labels == np.arange(count)[:, None]


def only_mends(fit: Fit, index: int) -> bool:
    """Whether so little of a source stands out from all else that errors of the array may be it.

    A loud background hides nearly all of a wave from its own direction. A copy of another source
    can grow there unseen, until the rest of it mends that source's errors.
    """
    taken = fit.waves_heard(index)
    seen = taken / np.maximum(1 - taken, 1e-6) * fit.power[:, NOISE] / fit.mic_count
    return bool(seen.sum() < DYNAMIC_RANGE * fit.power[:, SOURCES].sum(axis=0).max())


def _kind(field: Field, inverse_wavelength: float) -> tuple[str, np.ndarray | None, float | None]:
    """The kind of a source that is no line, its axis and its size."""
    source, region = field.source, field.region
    unit = towards(region.mics, source.centre[None])[0][0]
    pattern = np.broadcast_to(np.sqrt(len(field.gains)) * field.gains.mean(axis=0), len(unit))
    axis = np.linalg.lstsq(unit, pattern)[0] if np.var(pattern) > _NOTICEABLE else np.zeros(3)
    if np.mean((unit @ axis - pattern) ** 2) < np.var(pattern) / 2:
        return "dipole", axis / np.linalg.norm(axis) * np.sign(axis[abs(axis).argmax()]), None
    reach = region.reach(source.centre)
    # The share of the coherence between microphones that the blur takes.
    lost = source.blur * (2 * np.pi * inverse_wavelength * reach) ** 2 * np.var(unit, axis=0).sum()
    if lost > _NOTICEABLE:
        return "patch", None, reach * (2 * source.blur) ** 0.5
    return "point", None, None


def _line(ends: Float[np.ndarray, "2 3"]) -> tuple[str, np.ndarray | None, float | None]:
    length = float(np.linalg.norm(ends[1] - ends[0]))
    return "line", (ends[1] - ends[0]) / max(length, 1e-30), length


def place_of(fit: Fit, index: int, block: np.ndarray) -> tuple[dict, Bool[np.ndarray, " piece"]]:
    """The fields of `Found` that tell where a source is, and which of its pieces count.

    `block` is the covariance of its parameters.
    """
    field, region, seen = fit.fields[index], fit.region, sharpest(fit)[index]
    source, steps = field.source, field.axes.steps.reshape(-1, 3) / len(field.source.ends)
    covariance = steps.T @ block[: len(steps), : len(steps)] @ steps
    position, ends, counted = source.centre, None, np.ones(PIECES, bool)
    # A line that is blurred more than it is long is a patch.
    if np.linalg.norm(np.ptp(source.ends, axis=0)) > 4 * region.reach(position) * source.blur**0.5:
        ends, along = source.ends, pieces(region, source._replace(blur=0))
        if (within := region.sees(along)).any():  # Only its part in the space is reported.
            span, counted = ends[1] - ends[0], within
            ends = along[np.flatnonzero(within)[[0, -1]]] + np.outer([-0.5, 0.5], span / PIECES)
            position = ends.mean(axis=0)
        span = ends[1] - ends[0]
        ends = ends[:: 1 if span[abs(span).argmax()] > 0 else -1]
    kind, axis, size = _kind(field, seen) if ends is None else _line(ends)
    tangents = region.space.frames(position[None])[0, :2]
    beam = region.beam_widths(position[None], seen)
    std = np.sqrt(abs(np.vecdot(tangents @ covariance, tangents)))
    margin = np.clip(3 * std, beam / 1000, beam / 4)
    inside = bool(region.sees(position[None], margin)[0])
    place = {
        "position": position,
        "covariance": covariance,
        "inside": inside,
        "placed": bool((std < beam).any()),
    }
    return place | {"kind": kind, "ends": ends, "axis": axis, "size": size}, counted
