"""Moving a map's peaks off its grid, in a few milliseconds, for a job that must keep up."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from acjax.analysis.arguments import check_request
from acjax.analysis.band_spectra import BandSpectra
from acjax.analysis.beams import Site
from acjax.analysis.tracks import overshadowed
from acjax.gridless.fitter import SLOTS, TRUST, Fitter
from acjax.gridless.subspace import decompose
from acjax.grids import Grid
from acjax.results import Sources


def polished(
    found: Sources, band: BandSpectra, site: Site, grid: Grid, beam: float
) -> Float[np.ndarray, "source 3"]:
    """The gridless fit of the first twelve positions on a few bins.

    Nothing is counted, so a peak that the fit would move by a third of the `beam` stays in place.
    """
    position, power = np.array(found.position), np.asarray(found.power)
    parts = overshadowed(cdist(position, position) / beam, power[:, None] / power).any(axis=1)
    chosen = np.flatnonzero(~parts)[: min(SLOTS[0], len(site.mics) // 2)]
    bins, count = np.unique(band.probes()), len(chosen)
    if not count:
        return position
    air: Any = {"speed_of_sound": site.speed_of_sound, "flow": site.flow}
    request = check_request(band.csm[bins], band.frequencies[bins], site.mics, grid, **air)
    spectra = request.csm.astype(complex), request.inverse_wavelength, band.weights[bins]
    subspace = decompose(*spectra, band.snapshots, np.zeros(len(site.mics), bool))
    with jax.enable_x64(True):
        fitter = Fitter(request.region, subspace.part(np.arange(len(bins)), count))
        fit = fitter.fit(position[chosen] - request.centroid, TRUST, held=True, iterations=8)
    moved = (fit.position + request.centroid).clip(*grid.bounds.T)
    near = np.linalg.norm(moved - position[chosen], axis=1) < beam / 3
    position[chosen[near]] = moved[near]
    return position
