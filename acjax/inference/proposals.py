"""Starts for other kinds of source, in place of one source or of two that are close."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from acjax.gridless.region import SearchRegion
from acjax.inference.bins import scaled_bin_count
from acjax.inference.descent import presence, sharpest
from acjax.inference.evidence import chance_gain
from acjax.inference.field import pattern_metric, pattern_terms, towards, waves
from acjax.inference.fit import NOISE, SOURCES, Fit, diagonal
from acjax.inference.scan import gain_of, likely_powers, ratios
from acjax.inference.source import Source
from acjax.physics.response import MAIN_LOBE

_MONOPOLE = np.array([1.0, 0, 0, 0, 0])
_TRIAL_BINS = 4  # for 64 microphones
_LINE_ANGLES, _LINE_STEPS = 36, 14
# Among so few, the diffuse field hides what tells a pair from one source, until all is refitted.
_FEW_MICS = 8
ECHO_COHERENCE = 0.25  # Above this `coherence`, the fainter of two sources is the other's echo.


def beam_widths(fit: Fit, index: int) -> Float[np.ndarray, "2"]:
    """In m at one source, along both tangents of the space."""
    return fit.region.beam_widths(fit.sources[index].centre[None], sharpest(fit)[index])[0]


def _path_spread(region: SearchRegion, points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The RMS difference in m, over the array, between the wavefronts of points and of others."""
    paths = [towards(region.mics, np.atleast_2d(each))[1][..., 0] for each in (points, others)]
    return region.sharpness * np.std(paths[0] - paths[1], axis=1)


def beams_between(
    region: SearchRegion, points: np.ndarray, others: np.ndarray, inverse_wavelength: ArrayLike
) -> Float[np.ndarray, " point"]:
    """How many beam widths lie between the wavefronts of points and of others."""
    return (
        2
        * np.pi
        * np.multiply(inverse_wavelength, _path_spread(region, points, others))
        / MAIN_LOBE
    )


def beams_apart(fit: Fit) -> Float[np.ndarray, "source source"]:
    """The gaps between the sources, from edge to edge, in beam widths."""
    sources, seen = fit.sources, sharpest(fit)
    ends = np.array([source.ends[[0, -1]] for source in sources])
    blur = np.array([source.blur for source in sources])
    points, span = ends[:, :, None], ends[:, 1] - ends[:, 0]
    along = np.vecdot(points - ends[:, 0], span) / np.maximum(np.vecdot(span, span), 1e-30)
    nearest = ends[:, 0] + along.clip(0, 1)[..., None] * span
    pairs = (each.reshape(-1, 3) for each in np.broadcast_arrays(points, nearest))
    gap = _path_spread(fit.region, *pairs).reshape(along.shape).min(axis=1)
    gap = np.minimum(gap, gap.T) - np.sqrt(blur[:, None] + blur) * fit.region.array.radius
    apart = 2 * np.pi * np.minimum.outer(seen, seen) * gap / MAIN_LOBE
    return apart + np.diag(np.full(len(sources), np.inf))


def sideways(fit: Fit, index: int) -> tuple[float, Float[np.ndarray, "2"]]:
    """What a wave from just beside a compact source would gain, and towards which side.

    Every other kind of source begins with such a wave, so without a gain none needs trying.
    """
    angles = np.pi * np.arange(8) / 4
    sides = np.column_stack([np.cos(angles), np.sin(angles)]) * beam_widths(fit, index)
    points = _beside(fit, fit.sources[index].centre, 0.35 * sides)
    wave = waves(fit.region.array, points, fit.bins.inverse_wavelength)[0]
    own = fit.fields[index].columns[:, :1]
    weighted = own @ fit.inverse.mT
    wave -= own * (np.vecdot(weighted, wave) / np.vecdot(weighted, own))[..., None]
    gain = 1 / (fit.scatter * fit.sharing) @ gain_of(likely_powers(fit, wave)[1])
    return gain.max(), sides[gain.argmax()]


def _beside(fit: Fit, centre: np.ndarray, steps: np.ndarray) -> Float[np.ndarray, "point 3"]:
    """The points that lie `steps` in m from `centre`, along the two tangents of the space."""
    return centre + steps @ fit.region.space.frames(centre[None])[0, :2]


def _line(fit: Fit, index: int, bare: Fit, through: np.ndarray | None = None) -> Source | None:
    """The stretch through a source along which a scan stands out most: by its sum over √length.

    The scan is that of the `bare` fit. The line must reach the point `through`, if one is given.
    """
    source, beam = fit.sources[index], beam_widths(fit, index).min()
    longest = min(fit.region.space.spans.max(), 1.5 * fit.region.reach(source.centre))

    def best(angles: np.ndarray, half: np.ndarray) -> tuple[float, np.ndarray]:
        sides = np.column_stack([np.cos(angles), np.sin(angles)])
        steps = (sides[:, None] * np.concatenate([-half, half])[:, None]).reshape(-1, 2)
        heard = ratios(bare, _beside(fit, source.centre, np.vstack([[0, 0], steps]))) - 1
        heard = 1 / np.maximum(heard[:, 0], np.sqrt(bare.scatter)) @ heard
        # No other source on the way may count for more than this one.
        both = np.minimum(heard[1:], heard[0]).reshape(len(angles), 2, -1)
        sums = (both * np.diff(half, prepend=0)).cumsum(axis=2)
        score = (sums[:, 0, :, None] + sums[:, 1, None]) / np.sqrt(half[:, None] + half)
        turn, back, forth = np.unravel_index(score.argmax(), score.shape)
        return angles[turn], np.array([-half[back], half[forth]])

    if through is None:
        half = longest * (np.arange(1, _LINE_STEPS + 1) / _LINE_STEPS) ** 1.5
        angle, ends = best(np.pi * np.arange(_LINE_ANGLES) / _LINE_ANGLES, half)
        if np.ptp(ends) < 1.3 * beam:  # A point's main lobe is nearly as long.
            return None
    else:
        across = fit.fields[index].axes.steps[0, :2] @ (through - source.centre)
        angle = np.arctan2(across[1], across[0])
    finer = np.linspace(-0.75, 0.75, 7) * np.pi / _LINE_ANGLES
    angle, ends = best(angle + finer, longest * np.arange(1, 37) / 36)
    if through is not None and ends[1] < 0.8 * np.linalg.norm(across):
        return None
    steps = np.outer(ends, [np.cos(angle), np.sin(angle)])
    return Source(_beside(fit, source.centre, steps), source.pattern)


def _directional(fit: Fit, old: list[int], centre: np.ndarray) -> Source:
    """The best place and pattern nearby. A dipole maps as a null between two peaks."""
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 2), axis=-1).reshape(-1, 2)
    points = _beside(fit, centre, grid[np.hypot(*grid.T) < 1.06] * beam_widths(fit, old[0]) * 0.75)
    few = telling_bins(fit, old, 2)
    terms = pattern_terms(fit.region, points)
    root = pattern_metric(terms)
    basis = terms @ np.linalg.inv(root)
    wave = waves(fit.region.array, points, few.bins.inverse_wavelength)[0]
    wave = (wave / np.linalg.norm(wave, axis=-1, keepdims=True))[..., None] * np.float32(basis)
    rest = few.bins.csm - few.without(*old).csm
    values, vectors = np.linalg.eigh((wave.conj().mT @ rest[:, None] @ wave).real.sum(axis=0))
    best = values[:, -1].argmax()
    return Source(points[[best]], np.linalg.solve(root[best], vectors[best, :, -1]))


def _blurred(fit: Fit, index: int) -> Source:
    source = fit.sources[index]
    angle = 0.4 * beam_widths(fit, index).min() / MAIN_LOBE / fit.region.reach(source.centre)
    return source._replace(blur=angle**2)


def telling_bins(fit: Fit, sources: list[int], count: int = _TRIAL_BINS) -> Fit:
    """The fit in a few bins, spread as what is known of these sources is."""
    count = scaled_bin_count(count, fit.mic_count)
    if count >= len(fit.power):
        return fit
    told = np.cumsum(presence(fit)[:, sources].sum(axis=1))
    return fit.part(np.unique(np.searchsorted(told, told[-1] * (np.arange(count) + 0.5) / count)))


def unmasked(fit: Fit, index: int, louder: float) -> Fit:
    """The fit in which a scan shows a source as a beamformer does.

    Only other sources that are so many times `louder` stay in it, and so out of the scan.
    """
    fit = telling_bins(fit, [index])
    heard = presence(fit)[:, index] @ fit.power[:, SOURCES]
    kept, power = heard > louder * heard[index], fit.power.copy()
    kept[index] = False
    power[:, NOISE] += fit.power[:, SOURCES] @ ~kept
    return replace(fit, power=power).only(np.flatnonzero(kept).tolist())


def other_kinds(fit: Fit, index: int, *, every: bool = False) -> Iterator[list[Source]]:
    """What might stand in the place of one source; `every` kind, or those that have a chance."""
    source = fit.sources[index]
    if source.pattern is not None:
        yield [source._replace(pattern=None)]
    if source.pattern is not None and not source.is_compact:
        yield [_directional(fit, [index], source.centre)]
    if source.blur:
        yield [source._replace(blur=0.0)]
    if source.is_line and np.ptp(source.ends, axis=0).max() < 3 * beam_widths(fit, index).max():
        # Two points with the line's variance.
        yield [Source(end[None]) for end in np.array([[0.79, 0.21], [0.21, 0.79]]) @ source.ends]
    if source.is_compact:
        gain, side = sideways(fit, index)
        has_chance = every or gain > chance_gain(1, len(fit.power) / fit.sharing)
        if has_chance or fit.mic_count <= _FEW_MICS:
            ends = _beside(fit, source.centre, np.outer([-0.2, 0.2], side))
            yield [Source(end[None]) for end in ends]
        if not has_chance:
            return
    # Weaker sources may be parts of this one, so they stay in the scan.
    if not source.is_line and (line := _line(fit, index, unmasked(fit, index, louder=4))):
        yield [line]
    if source.pattern is None:
        compact = source.is_compact
        yield [
            _directional(fit, [index], source.centre)
            if compact
            else source._replace(pattern=_MONOPOLE)
        ]
    if not source.blur:
        yield [_blurred(fit, index)]


def coherence(fit: Fit) -> Float[np.ndarray, "source source"]:
    """The mean squared coherence between the waves from the middle of each source."""
    wave = np.stack([field.columns[:, len(field.weights) // 2] for field in fit.fields], axis=1)
    weighted = wave @ fit.inverse.mT
    measured = weighted.conj() @ fit.bins.narrow @ weighted.mT
    # Sources that the array hardly resolves are alike even in the model, which has none coherent.
    cross = abs(measured - weighted.conj() @ wave.mT).astype(float)
    own, weights = abs(diagonal(measured)) + 1e-30, np.sqrt(presence(fit))
    weights = weights[:, :, None] * weights[:, None]
    return np.average(cross**2 / own[:, :, None] / own[:, None], axis=0, weights=weights)


def merged(fit: Fit, first: int, second: int, beams: float) -> Iterator[list[Source]]:
    """What might stand in the place of two sources that are so many `beams` apart."""
    one, other = fit.sources[first], fit.sources[second]
    power = presence(fit)[:, [first, second]].sum(axis=1) @ fit.power[:, [2 + first, 2 + second]]
    share = (power + 1e-30) / (power + 1e-30).sum()
    centre, louder = (share @ [one.centre, other.centre])[None], one if share[0] > 0.5 else other
    ends = np.vstack([one.ends, other.ends])
    gaps = np.linalg.norm(ends[:, None] - ends, axis=-1)
    longest = louder._replace(ends=ends[list(np.unravel_index(gaps.argmax(), gaps.shape))])
    if one.is_line or other.is_line:
        along = [np.linalg.norm(np.diff(each.ends, axis=0), axis=1).sum() for each in (one, other)]
        # Only what goes on from a line's end, with no bend, can be more of it.
        bend = np.linalg.svdvals(ends - ends.mean(axis=0))
        if gaps.max() > max(along) and bend[1] < 0.1 * bend[0]:
            yield [longest]
        return
    two_spots = beams > 0.7 and share.min() > 0.15
    if two_spots and (line := _line(fit, first, unmasked(fit, first, louder=8), other.centre)):
        yield [line]
    if beams > 1.5:
        return
    if beams < 0.3 and one.is_compact == other.is_compact:
        yield [louder._replace(ends=centre)]
    if one.is_compact and other.is_compact and coherence(fit)[first, second] > 0.5:
        yield [_directional(fit, [first, second], centre[0])]
        # A pair in phase looks like one source with a faint one on each side.
        if share.min() < 0.1:
            half = (one.centre - other.centre) / 2
            yield [Source(louder.ends + half), Source(louder.ends - half)]


def longest_row(fit: Fit) -> Iterator[tuple[list[int], Source]]:
    """The most sources in the space that are in a straight row and about equally loud, and a line.

    Beside a louder source, a search finds a line spot by spot, and no spot alone has much to gain.
    """
    centres = fit.region.placed(fit.centres)
    spots = np.flatnonzero(fit.region.contains(centres) & [not s.is_line for s in fit.sources])
    if len(spots) < 3:
        return
    centres, power = centres[spots], fit.power[:, 2 + spots].sum(axis=0)
    # Each pair of spots gives a line, whose members are the spots that lie on it.
    one, other = np.triu_indices(len(spots), 1)
    axis, offset = centres[other] - centres[one], centres - centres[one, None]
    axis /= np.linalg.norm(axis, axis=1, keepdims=True) + 1e-30
    beside = np.linalg.norm(np.cross(offset, axis[:, None]), axis=-1)
    beam = fit.region.beam_widths(centres, sharpest(fit)[spots].mean()).min(axis=1)
    typical = np.sqrt(power[one] * power[other])[:, None]
    members = (beside < beam / 4) & (power < 3 * typical) & (typical < 3 * power)
    best = members.sum(axis=1).argmax()
    along = offset[best, members[best]] @ axis[best]
    if len(along) < 3:
        return
    # Each spot stands for the line up to half way to the next.
    half_gap = np.ptp(along) / (len(along) - 1) / 2
    ends = np.array([along.min() - half_gap, along.max() + half_gap])
    yield spots[members[best]].tolist(), Source(centres[one[best]] + np.outer(ends, axis[best]))
