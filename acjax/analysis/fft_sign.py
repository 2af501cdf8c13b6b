"""Telling from a stored CSM whether it was formed with the other sign of FFT."""

import numpy as np
from jaxtyping import Complex, Float

from acjax.analysis.beams import Beams, cross_patterns, output
from acjax.beamforming.nnls import nnls_from_gram

_MONOPOLES = 16


def conjugate_fits(
    csm: Complex[np.ndarray, "freq mic mic"], frequencies: Float[np.ndarray, " freq"], field: Beams
) -> bool:
    """Whether the wavefronts converge on the array, as those of conjugated sources do."""
    patterns = cross_patterns(csm)
    plain, conjugate = (field.match(p, frequencies).max() for p in (patterns, patterns.conj()))
    chance = 12 / csm.shape[-1]
    if conjugate > max(2 * plain, chance) or 1 - conjugate < min((1 - plain) / 4, 0.05):
        return True
    # One monopole fits several sources poorly with either sign.
    misfits = [
        [_misfit(p, vectors, field.overlap) for p in (pattern, pattern.conj())]
        for pattern, vectors in zip(patterns, map(field.vectors, frequencies), strict=True)
    ]
    plain, conjugate = np.mean(misfits, axis=0)
    return bool(plain > 2 * conjugate + 0.03)


def _misfit(
    pattern: Complex[np.ndarray, "mic mic"],
    vectors: Complex[np.ndarray, "point mic"],
    overlap: Float[np.ndarray, " point"],
) -> float:
    """The share of a cross pattern's squared norm that a few monopoles, added in turn, leave."""
    target, squares = output(pattern, vectors).astype(float), abs(vectors) ** 2
    left, chosen, columns, fitted = target, [], [], 0.0
    for _ in range(_MONOPOLES):
        if (best := (left / np.sqrt(overlap)).argmax()) in chosen:
            break
        chosen.append(best)
        columns.append(abs(vectors @ vectors[best].conj()) ** 2 - squares @ squares[best])
        gram = np.array(columns, float)
        powers = nnls_from_gram(gram[:, chosen] + 1e-4 * np.eye(len(chosen)), target[chosen])
        left, fitted = target - powers @ gram, powers @ target[chosen]
    return 1 - fitted
