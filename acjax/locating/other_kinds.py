"""The model of a job for a band that monopoles do not describe: a dipole, a line or a patch.

The monopole fit is several times quicker, and better on coherent sources and few averages. So the
model is asked only where that fit shows signs of failing, and believed only where it explains all.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from acjax.gridless.fitter import Fit, Fitter
from acjax.inference.bins import Bins
from acjax.inference.candidates import Candidates
from acjax.inference.listing import as_sources, listed, power_map
from acjax.inference.solve import solve
from acjax.results import Sources
from acjax.spaces.space import Space

# A share of the signal. Errors of 1 mm at 16 wavelengths to the aperture leave 1% unexplained.
_UNEXPLAINED = 0.05
_SHORTEST_ROW = 4  # Three sources are in a row by chance in one of seven scenes.


class Modelled(NamedTuple):
    """The sources, and their power in each cell of the space unless all are monopoles."""

    sources: Sources
    map: Float[np.ndarray, "*shape"] | None


def _is_row(fitter: Fitter, found: Sources) -> bool:
    """Whether several incoherent monopoles lie along one straight line, as on a trailing edge."""
    row = found.position[found.extended]
    if not _SHORTEST_ROW <= len(row) <= fitter.subspace.used.sum(axis=1).max():
        return False
    # Of the middle half, since a source beside the line may be among them.
    offsets = row - np.median(row, axis=0)
    along, across = np.median(abs(offsets @ np.linalg.svd(offsets).Vh[:2].T), axis=0)
    return bool(across < along / 8)


def is_doubtful(fitter: Fitter, fit: Fit, found: Sources) -> bool:
    """Whether the monopoles leave more unexplained than noise does, or stand in a row."""
    assert found.explained is not None
    data, columns = fitter.subspace, slice(fitter.columns)
    signal = (data.signal_eigenvalues * data.used * data.scale[:, None])[:, columns] + 1e-300
    left = np.average(fit.misfit, weights=signal)
    left -= 2 * np.average(data.vector_error[:, columns], weights=signal)
    # The weak eigenvectors of a wide source pass for noise, and so excuse the misfit. `explained`
    # shows them, unless it is low for sources outside the space or for much real noise.
    if len(found.power) == fit.count and data.signal.mean() > 0.2:
        left = max(left, 1 - found.explained.item())
    return bool(left > _UNEXPLAINED or not fit.count) or _is_row(fitter, found)


def modelled(bins: Bins, fitter: Fitter, space: Space, monopoles: Sources) -> Modelled | None:
    """What the model finds, if that is a better account of the band than the `monopoles`."""
    assert monopoles.explained is not None
    region = fitter.region
    with jax.enable_x64(False):
        result = solve(bins, Candidates(region, bins.inverse_wavelength.max()), 1)
    chosen = np.flatnonzero(listed(result, space, np.zeros(1))[0])
    found, sources = [result.found[i] for i in chosen], as_sources(result, region, space)(0)
    explains_more = result.share[0, chosen].sum() > monopoles.explained + _UNEXPLAINED
    has_other_kind = any(each.kind != "point" for each in found)
    if result.misfit[0] > _UNEXPLAINED or not (explains_more or has_other_kind):
        return None
    return Modelled(sources.select(chosen), power_map(found, 0, region, space))
