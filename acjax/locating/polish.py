"""Moving a map's peaks off its grid, in a few milliseconds, for a job that must keep up."""

import jax
import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from acjax.gridless.fitter import ERROR_FLOOR, SLOTS
from acjax.locating.arguments import Search
from acjax.locating.band import Bins, band_fitter
from acjax.results import Sources
from acjax.spaces.peaks import SAME_SOURCE, overshadowed


def polished(found: Sources, search: Search, bins: Bins, beam: float) -> Float[np.ndarray, "n 3"]:
    """The gridless fit of the first twelve positions on a few bins.

    Nothing is counted, so a peak that the fit would move off its own source stays in place.
    """
    position, power, space = np.array(found.position), np.asarray(found.power), search.space
    parts = overshadowed(cdist(position, position) / beam, power[:, None] / power).any(axis=1)
    chosen = np.flatnonzero(~parts)[: min(SLOTS[0], len(search.array.mics) // 2)]
    if not len(chosen):
        return position
    with jax.enable_x64(True):
        fitter = band_fitter(search, bins)
        fitter = fitter.on(fitter.subspace.part(np.arange(len(bins.csm)), len(chosen)))
        fit = fitter.fit(
            fitter.region.placed(position[chosen]), ERROR_FLOOR, constrained=True, iterations=8
        )
    moved = space.nearest(fit.position)
    near = np.linalg.norm(moved - position[chosen], axis=1) < SAME_SOURCE * beam
    position[chosen[near]] = moved[near]
    return position
