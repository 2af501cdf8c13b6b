"""The gradient and the Fisher information of a fit's cost in each bin.

For parameters that change R by D and D', they are tr((1 − R⁻¹C) R⁻¹D) and tr(R⁻¹D R⁻¹D'). A compact
source's D is x yᴴ + y xᴴ for two waves x and y, which needs no product of whole matrices.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.inference.fit import DIFFUSE, NOISE, SOURCES, Fit, diagonal
from acjax.runtime.tracing import single_precision


class Information(NamedTuple):
    """For the columns of `Fit.power`, and then the parameters of each field in turn."""

    gradient: Float[np.ndarray, "bin parameter"]
    fisher: Float[np.ndarray, "bin parameter parameter"]


def information(fit: Fit, *, geometry: bool) -> Information:
    """The sources' own parameters are left out unless `geometry` is set."""
    inverse, count = fit.inverse, len(fit.power)
    size = fit.power.shape[1]
    # The terms of whole matrices and of pairs of waves, each with its parameter and its factor.
    whole = [inverse * single_precision(fit.noise)[:, None], inverse @ fit.diffuse]
    whole_of = [NOISE, DIFFUSE]
    waves: list[np.ndarray] = []
    pairs, factors = [], [np.ones(count)] * 2
    pair_of, pair_factors = [], []
    for index, (field, power) in enumerate(zip(fit.fields, fit.power[:, SOURCES].T, strict=True)):
        own = list(range(size, size + geometry * field.parameter_count))
        size += len(own)
        if field.source.is_compact:
            first = len(waves)
            waves += [*field.columns.swapaxes(0, 1), *(field.slopes[:, :, 0] if geometry else ())]
            # The smear, which is the second wave, pairs with itself; all others with the first.
            pairs += [(x, first + (x == first + 1)) for x in range(first, len(waves))]
            pair_of += [2 + index] * 2 + own
            pair_factors += [np.full(count, 0.5)] * 2 + [power] * len(own)
        else:
            whole += [
                inverse @ field.matrix,
                *(inverse @ field.matrix_slopes() if geometry else ()),
            ]
            whole_of += [2 + index, *own]
            factors += [np.ones(count)] + [power] * len(own)

    stacked = np.stack(whole, axis=1)
    turned = np.stack([*(each.mT for each in whole), fit.ratio.mT], axis=1)
    flat = (count, -1, fit.mic_count**2)
    traces = (stacked.reshape(flat) @ turned.reshape(flat).mT).real
    gradient, fisher = diagonal(stacked).real.sum(axis=-1) - traces[..., -1], traces[..., :-1]
    if waves:
        rows, (x, y) = np.stack(waves, axis=1), np.transpose(pairs)
        weighted = rows @ inverse.mT
        gram = rows.conj() @ weighted.mT
        second, where = np.unique(y, return_inverse=True)
        heard = np.vecdot(weighted[:, x], (weighted[:, second] @ fit.bins.csm.mT)[:, where])
        between = gram[:, y[:, None], x]
        paired = (
            2 * (between * between.mT + gram[:, y[:, None], y] * gram[:, x[:, None], x].mT).real
        )
        through = (rows[:, None, second] @ stacked.conj())[:, :, where]
        mixed = 2 * np.vecdot(through, weighted[:, None, x]).real
        gradient = np.hstack([gradient, 2 * (gram[:, y, x] - heard).real])
        fisher = np.block([[fisher, mixed], [mixed.mT, paired]])
    to_parameters = (
        np.eye(size)[whole_of + pair_of] * np.transpose(factors + pair_factors)[..., None]
    )
    return Information(
        (gradient[:, None] @ to_parameters)[:, 0], to_parameters.mT @ fisher @ to_parameters
    )
