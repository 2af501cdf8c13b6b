"""From the bins of all bands to the sources in them: which bins to search, and what follows."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from acjax.inference.bins import Bins, coherent_share
from acjax.inference.candidates import Candidates
from acjax.inference.evidence import evidence
from acjax.inference.findings import Findings, findings, silence
from acjax.inference.fit import Fit
from acjax.inference.other_bins import carried_over, levels_in
from acjax.inference.placing import final_places, resolved_points
from acjax.inference.search import forced, search
from acjax.inference.source import Source, within_reach

_SEARCHED = 16  # bins, for 64 microphones
# Under this mean squared coherence the sources are faint, and more bins are needed to see them.
_FAINT = 0.003
_TOLERANCE = 0.002  # nats, of the final fit


def bins_to_search(bins: Bins, most: float) -> Int[np.ndarray, " bin"]:
    """Bins from all over the spectrum, each the one with most coherent sound in its stretch.

    They are about `most` for 64 microphones, and more for fewer microphones or faint sources.
    """
    # Sound that has leaked in has the wavefront of another frequency.
    own = np.flatnonzero(~bins.leaked | bins.leaked.all())
    coherent, frequency = coherent_share(bins.csm - bins.known)[own], bins.inverse_wavelength[own]
    for_size = np.clip((64 / bins.csm.shape[-1]) ** 1.5, 0.25, 12)
    most *= for_size * (4 if coherent.max() ** 2 < _FAINT else 1)
    if len(own) <= 1.25 * most:
        return own
    # Half way between stretches of as many bins, and of as many octaves.
    octaves = np.log(frequency / frequency.min())
    place = np.arange(len(own)) / len(own) + octaves / (octaves.max() * 1.001 + 1e-9)
    stretch, order = (place * most / 2).astype(int), np.argsort(-coherent * bins.scale[own])
    return own[np.sort(order[np.unique(stretch[order], return_index=True)[1]])]


def _overlooked(misfit: Float[np.ndarray, " bin"], searched: np.ndarray) -> Int[np.ndarray, " bin"]:
    """Bins in which far more is left unexplained than in the searched ones beside them."""
    after = np.searchsorted(searched, np.arange(len(misfit))).clip(1, len(searched) - 1)
    usual = np.maximum(*(misfit[searched[each]] for each in (after - 1, after)))
    excess = misfit / np.maximum(usual, 0.02)
    return np.flatnonzero(excess > max(3, np.sort(excess)[-min(9, len(excess))]))


def _apparent_averages(fit: Fit) -> float:
    """From how far the lower eigenvalues of R⁻¹C spread, by the law of Marchenko and Pastur."""
    values = np.sort(np.linalg.eigvals(fit.ratio[0]).real)
    middle = np.median(values)
    return max(
        len(values) * (2 * middle / max(middle - values[0], 1e-3 * middle)) ** 2, 1 / fit.scatter[0]
    )


def _hides_coherent_sources(fit: Fit) -> bool:
    """Many bins tell coherent sources apart by their changing phases. In few they are one wave."""
    if len(fit.power) == 1:
        return bool(fit.unexplained[0] > 0.02)
    return bool(len(fit.power) <= 8 and fit.unexplained.mean() > 0.3 and fit.scatter.min() > 0.3)


def _with_even_shares(noise: Fit, points: np.ndarray) -> Fit:
    """A start in which monopoles at `points` share half of the sound."""
    power = np.full((len(noise.power), len(points)), 0.5 / (len(points) or 1))
    return noise.added([Source(point[None]) for point in points], power)


def solve(
    bins: Bins,
    candidates: Candidates,
    bands: int,
    count: int | None = None,
    propose: Callable[[Bins], np.ndarray] | None = None,
) -> Findings:
    """The sources of so many `bands`.

    Args:
        bins: Of all the bands.
        candidates: Where to look.
        bands: Their number.
        count: The least number of sources in the space, if it is known.
        propose: Gives positions for a second start, where coherent sources hide each other.
    """
    if not len(bins.csm):
        return silence(bands)
    searched = bins_to_search(bins, _SEARCHED)
    few = bins.part(searched)
    fit = search(Fit.of_noise(few, candidates.region), candidates)
    if propose and _hides_coherent_sources(fit):
        points = within_reach(fit.region, propose(fit.bins))
        second = search(_with_even_shares(Fit.of_noise(few, fit.region), points), candidates)
        fit = second if evidence(second, fit, candidates.places) > 0 else fit
    # Bins that the sources explain badly join the search, once.
    for last in (False, True):
        fit = forced(resolved_points(fit), candidates, count or 0)
        placed = final_places(fit, candidates, _TOLERANCE)
        fit, levels = placed.fit, levels_in(placed.fit, bins)
        more = _overlooked(levels.misfit * ~bins.leaked, searched)
        if last or not len(more):
            break
        searched = np.union1d(searched, more)
        fit = search(carried_over(fit, bins.part(searched)), candidates)
    if np.isinf(bins.snapshots).any():
        bins = bins._replace(snapshots=np.minimum(bins.snapshots, _apparent_averages(fit)))
    return findings(placed, bins, levels, bands, count)
