"""The one score that decides how many sources there are, and of what kind.

It is the gain in log-likelihood, less what the further parameters would gain by chance once in a
thousand searches. That gain has a gamma distribution, by Wilks's theorem.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import gammainccinv

from acjax.inference.descent import depth_cost
from acjax.inference.fit import Fit, diagonal, trace

FALSE_ALARMS = 1e-3


def chance_gain(parameters: float, powers: float = 0, chance: float = FALSE_ALARMS) -> float:
    """What free parameters, and powers that cannot be negative, gain with this `chance`."""
    # Such a power gains nothing half of the time: a mean of 1/4, and a variance of 5/16.
    scale = 1.25 if powers else 1
    return float(scale * gammainccinv(parameters / 2 + powers / 5, chance))


def source_price(independent_bins: float, places: float) -> float:
    """Of a point source in nats, if there are so many `places` for it."""
    return chance_gain(2, independent_bins, FALSE_ALARMS / places)


def price(fit: Fit, independent_bins: float, places: float) -> float:
    """Of all the sources of a fit, in nats, if there are so many `places` for each."""
    point = source_price(independent_bins, places)
    # A line has two places to find, like the pair of points that a short one cannot be told from.
    return depth_cost(fit) + sum(
        point * len(source.ends)
        + chance_gain(1) * bool(source.blur)
        + chance_gain(4) * (source.pattern is not None)
        for source in fit.sources
    )


def scatter_between(better: Fit, worse: Fit) -> tuple[np.ndarray, np.ndarray]:
    """`Fit.scatter` among the waves in which two fits differ, and its floor.

    It need not be that of all waves. Errors of the array, say, stand out among those that a diffuse
    field leaves quiet, and hardly matter among those of a source.
    """
    change = better.inverse @ (better.csm - worse.csm)
    change = change @ change
    size = np.maximum(diagonal(change).real.sum(axis=1, dtype=float), 1e-30)
    free = better.mic_count - 1
    scatter = trace(change @ better.misfit, better.misfit) / size / free
    floor = better.least_error * trace(change, worse.inverse) / size
    differ = size > 1e-8
    return better.pooled(np.where(differ, scatter, better.scatter), 2 * free), differ * floor**2


def gains(better: Fit, worse: Fit) -> tuple[Float[np.ndarray, " bin"], float]:
    """The gain of one fit over another in each bin, and how many of the bins are independent."""
    scatter, floor = scatter_between(better, worse)
    sharing = min(better.sharing, worse.sharing)
    gain = (worse.rescaled_cost - better.rescaled_cost) / (scatter * sharing + len(floor) * floor)
    return gain, len(floor) / sharing


def likelihood_gain(new: Fit, old: Fit) -> tuple[float, float]:
    """The sum of `gains`, which is negative if the `new` fit is worse, and the independent bins."""
    fall = np.minimum(new.averages, old.averages) @ (old.rescaled_cost - new.rescaled_cost)
    gain, independent = gains(new, old) if fall > 0 else gains(old, new)
    return float(np.sign(fall) * gain.sum()), independent


def evidence(new: Fit, old: Fit, places: float) -> float:
    """In nats; above zero where the `new` fit is to be preferred."""
    gain, independent = likelihood_gain(new, old)
    return gain + price(old, independent, places) - price(new, independent, places)
