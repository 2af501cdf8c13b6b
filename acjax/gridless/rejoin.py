"""Peaks of a map that are one source, split by a bent wavefront."""

import numpy as np

from acjax.gridless.fitter import TRUST, Fitter
from acjax.gridless.peaks import joined
from acjax.gridless.uncertainty import estimate
from acjax.results import Sources

_REACH = 1.2  # beam widths
_COHERENT = 0.4
_BENT = 0.05  # misfit of the leading eigenvector, beyond its scatter


def rejoined(fitter: Fitter, peaks: Sources) -> Sources:
    """Join close peaks that carry the same signal, if monopoles explain the sound only roughly."""
    strong = np.asarray(peaks.position)[: fitter.most]
    near = np.array([fitter.beams_from(place, strong) < _REACH for place in strong])
    if near.sum() <= len(strong):
        return peaks
    found = fitter.fit(strong, TRUST, iterations=0)
    if np.median(found.misfit[:, 0] - 2 * fitter.subspace.scatter[:, 0]) < _BENT:
        return peaks
    covariance = estimate(fitter, found).covariance
    own = np.abs(np.einsum("bkk->bk", covariance))
    shared = np.sum(np.abs(covariance) ** 2, axis=0) > _COHERENT * own.T @ own
    return joined(peaks, near & shared)
