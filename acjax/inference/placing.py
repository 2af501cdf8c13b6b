"""Where the sources that the search found really are: at which lobe, and at which depth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from acjax.inference.candidates import Candidates
from acjax.inference.changes import replaced
from acjax.inference.descent import descend, sharpest
from acjax.inference.error_bars import covariances
from acjax.inference.evidence import chance_gain, evidence, likelihood_gain
from acjax.inference.field import fields_of
from acjax.inference.fit import Fit
from acjax.inference.proposals import beams_between, telling_bins, unmasked
from acjax.inference.scan import gain_of, peaks, ratios
from acjax.inference.source import BEHIND, pieces, within_reach
from acjax.physics.symmetry import mirror_images

_DECISIVE = 5  # nats, or odds of 150 to 1
_MOST_POINTS = 6  # in place of one line
_NEGLIGIBLE = 0.04  # of a source's power, or 0.2 dB


class Placed(NamedTuple):
    """A finished fit.

    Attributes:
        fit: With each source at its best grating lobe.
        held: Which sources were held to the depth of the space.
        rivals: For some of them, by index, another lobe that fits about as well.
    """

    fit: Fit
    held: Bool[np.ndarray, " source"]
    rivals: dict[int, np.ndarray]


def _with_ends(fit: Fit, ends: dict[int, np.ndarray]) -> Fit:
    sources = [each._replace(ends=ends.get(i, each.ends)) for i, each in enumerate(fit.sources)]
    return replace(fit, fields=fields_of(sources, fit.region, fit.bins)) if ends else fit


def _rival(fit: Fit, index: int, candidates: Candidates) -> np.ndarray | None:
    """The place beyond a source's main lobe that fits its sound best, if it fits nearly as well."""
    points, centre = candidates.tree.data, fit.sources[index].centre
    gain = candidates.gains(unmasked(fit, index, louder=0))
    high = np.flatnonzero(gain > 0.6 * gain.max())
    far = high[beams_between(fit.region, points[high], centre, sharpest(fit)[index]) > 1.5]
    # Among equals, one in the space goes first.
    return (
        points[far[(gain[far] * (1 + fit.region.sees(points[far]))).argmax()]] if len(far) else None
    )


def _resolved_lobes(fit: Fit, candidates: Candidates) -> tuple[Fit, dict[int, np.ndarray]]:
    """Each source at its best grating lobe, and for some the place that would fit about as well."""
    region = fit.region
    rivals: dict[int, np.ndarray] = {}
    frequency = fit.bins.inverse_wavelength.mean() * region.array.speed_of_sound
    strayed = {
        index: mirror_images(region.array, region.space, source.ends, frequency)
        for index, source in enumerate(fit.sources)
        if not region.sees(source.centre[None])[0]
    }
    fit = _with_ends(fit, strayed)
    if not candidates.has_lobes:
        return fit, rivals
    faint = fit.drowned  # Freed from its place, such a source would only go to mend a louder one.
    for index in range(len(fit.fields)):
        here = fit.sources[index]
        if here.is_line or faint[index] or (place := _rival(fit, index, candidates)) is None:
            continue
        jumped = descend(_with_ends(fit, {index: place[None]}), steps=6)
        there, worth = jumped.sources[index].centre, evidence(jumped, fit, candidates.places)
        if beams_between(region, there, here.centre, sharpest(fit)[index]) < 1:
            continue  # It has come back to its own main lobe.
        # Only decisive evidence takes a source out of the space, or keeps it from coming in.
        inside = region.sees(np.array([here.centre, there]))
        jumps = worth > _DECISIVE * (int(inside[0]) - int(inside[1]))
        if abs(worth) < _DECISIVE:
            rivals[index] = here.centre if jumps else there
        fit = jumped if jumps else fit
    return fit, rivals


def _as_points(fit: Fit, index: int) -> Fit | None:
    """A line or a patch as a few points, if those do as well."""
    few = telling_bins(fit, [index])
    field, power = few.fields[index], few.power[:, 2 + index]
    places = KDTree(pieces(few.region, field.source))
    trial = unmasked(few.only([index]).beside(few.without(index)), 0, louder=0)
    # As many points as it has waves that stand out would fit anything.
    waves = few.waves_heard(index).max()
    # Three points can imitate any small patch.
    room = min(fit.mic_count - len(fit.fields), _MOST_POINTS if field.source.is_line else 2)
    for count in range(1, min(max(round(waves), 2), room) + 1):
        gain = trial.averages @ gain_of(ratios(trial, places.data))
        (point,), start = peaks(trial, places, gain, 1)
        point = point._replace(pattern=None if count > 1 else field.source.pattern)
        if count == 2 and field.source.pattern is not None:  # It belongs to the whole, not a part.
            trial = replaced(trial, [0], [trial.sources[0]._replace(pattern=None)], np.ones(1))
        trial = descend(trial.added([point], start), steps=6, tolerance=1)
        lost = (trial.power[:, :2] - few.power[:, :2]).sum() / (power @ field.energy)
        # Where the wide source leaves as much unexplained itself, it has less of a claim.
        few_enough = waves / (2 if lost < few.unexplained.mean() else 3)
        suffice = count <= min(few_enough, room - 1) and lost < _NEGLIGIBLE
        if suffice or (count > 1 and likelihood_gain(trial, few)[0] > 0):
            whole = descend(replaced(fit, [index], trial.sources, trial.power[:, 2:].sum(axis=0)))
            gained, independent = likelihood_gain(whole, fit)
            if suffice or gained > chance_gain(2 * count, independent * (count - 1)):
                return whole
    return None


def resolved_points(fit: Fit) -> Fit:
    """With points in place of each line or patch that only stood for a few of those.

    The search prefers one wide source to several points, since every place that it finds has its
    price. Here the places are known, and the points need only fit better than they would by chance.
    They may even fit a little worse if they are far fewer than its waves: a wide source also takes
    up what real loudspeakers and arrays do not have of the model, which is no reason to list one.
    """
    for index in reversed(range(len(fit.fields))):
        field = fit.fields[index]
        if not field.source.is_compact and _is_uneven(fit, index):
            fit = _as_points(fit, index) or fit
    return fit


def _is_uneven(fit: Fit, index: int) -> bool:
    """Whether one more point anywhere on a wide source would gain more than noise lets it."""
    few = telling_bins(fit, [index])
    ratio = ratios(few, pieces(few.region, few.sources[index]))
    beyond_noise = np.maximum(abs(ratio - 1) - 3 / np.sqrt(few.bins.snapshots)[:, None], 0)
    return bool(np.median(beyond_noise.max(axis=1)) > 0.1)


def _held_to_space(fit: Fit, tolerance: float) -> tuple[Fit, Bool[np.ndarray, " source"]]:
    """The final fit, with each source at the depth of the space unless the data objects."""
    held, region = np.zeros(len(fit.fields), bool), fit.region
    if not fit.fields:
        return fit, held
    for index, (field, block) in enumerate(zip(fit.fields, covariances(fit, held)[0], strict=True)):
        std = np.sqrt(abs(np.diag(block)))[2 : field.source.ends.size : 3]  # of each end's depth
        off = field.axes.off_space
        within = region.space.has_depth and not off.any()
        # What has gone this far against the prior is no error, however wide the error bar is.
        centre = field.source.centre[None]
        far = region.reach(centre)[0] > BEHIND * region.reach(region.placed(centre))[0]
        held[index] = (abs(off) < 4 * std).all() and not (within or far)
    ends = {
        int(i): within_reach(region, region.placed(fit.sources[i].ends))
        for i in np.flatnonzero(held)
    }
    return descend(_with_ends(fit, ends), tolerance=tolerance, held=held), held


def final_places(fit: Fit, candidates: Candidates, tolerance: float) -> Placed:
    """Each source's lobe and depth decided, and all refitted to within `tolerance` nats."""
    fit, rivals = _resolved_lobes(fit, candidates)
    return Placed(*_held_to_space(fit, tolerance), rivals)
