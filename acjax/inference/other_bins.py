"""A fit of a few bins, carried over to others."""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from acjax.inference.bins import Bins
from acjax.inference.descent import descend
from acjax.inference.fit import SOURCES, Fit
from acjax.inference.levels import BinLevels, bin_levels
from acjax.runtime.memory import thread_count
from acjax.runtime.threads import in_threads

_AT_ONCE = 2**17  # entries of CSMs, which bounds the memory


def nearest_bins(fit: Fit, bins: Bins) -> Int[np.ndarray, " bin"]:
    """For each of `bins`, the fit's own that is nearest in frequency."""
    gaps = fit.stretch * bins.inverse_wavelength[:, None] - fit.bins.inverse_wavelength
    return abs(gaps).argmin(axis=1)


def moved_to(fit: Fit, bins: Bins) -> Fit:
    """The same sources in other bins, with the shares that they have in the nearest of its own."""
    nearest, bins = nearest_bins(fit, bins), bins.stretched(fit.stretch)
    power, noise = fit.power[nearest], fit.noise[nearest]
    empty = Fit.of_noise(bins, fit.region)
    start = replace(empty, power=power[:, :2], noise=noise, stretch=fit.stretch)
    return start.added(fit.sources, power[:, SOURCES])


def carried_over(fit: Fit, bins: Bins, *, quickly: bool = False) -> Fit:
    """`moved_to`, with the powers fitted there; `quickly` by one step and with the same noise."""
    start = descend(moved_to(fit, bins), geometry=False, steps=1 if quickly else 2)
    return start if quickly else descend(start.with_noise_refitted(), geometry=False, tolerance=0.1)


def levels_in(fit: Fit, bins: Bins, *, quickly: bool = False) -> BinLevels:
    """Of the fit's sources in `bins`, among which are its own."""
    if len(bins.csm) == len(fit.power):
        return bin_levels(fit)

    def in_part(part: np.ndarray) -> BinLevels:
        return bin_levels(carried_over(fit, bins.part(part), quickly=quickly))

    count = min(math.ceil(bins.csm.size / _AT_ONCE), len(bins.csm))
    parts = np.array_split(np.arange(len(bins.csm)), count)
    each = in_threads(in_part, parts, min(thread_count(64 * _AT_ONCE), count))
    return BinLevels(*map(np.concatenate, zip(*each, strict=True)))
