"""How loud each listed source is towards each microphone."""

import numpy as np

from acjax.analysis.methods import band_problem
from acjax.analysis.screening import MOST_PEAKS
from acjax.beamforming.method import Method
from acjax.beamforming.sodix import directivities
from acjax.measuring.band_spectra import BandSpectra
from acjax.outcome import Detection
from acjax.physics.propagation import Propagation
from acjax.runtime.padding import in_chunks


def with_directivities(
    sources: list[Detection], method: Method, band: BandSpectra, array: Propagation
) -> list[Detection]:
    """One band's sources, each with its `directivity`.

    SODIX is fitted again with one point for each source, which determines the amplitudes far better
    than the several cells of a map do.
    """
    if not sources:
        return sources
    positions = np.array([found.position for found in sources]) - array.centroid
    # One size for all bands. Points that come again never enter the fit.
    problem, options = band_problem(method, band, array, in_chunks(positions, MOST_PEAKS)[0])
    squares = np.tensordot(band.weights, directivities(problem, **options), 1)
    heard = np.asarray(array.paths(problem.points).gain) ** 2
    means = np.average(squares, axis=1, weights=heard)
    return [
        found._replace(directivity=each / mean) if mean else found
        for found, each, mean in zip(sources, squares, means, strict=False)
    ]
