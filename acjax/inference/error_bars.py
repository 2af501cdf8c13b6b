"""The covariance of the sources' parameters, with the errors of the channels integrated out.

Each channel's gain is off by a factor 1 + z, where the real part of z is its error of level and the
imaginary part that of phase, which holds the error of its position too. The z are not fitted. They
have a Gaussian prior, whose two variances are measured from what the fit leaves.
"""

import numpy as np
from jaxtyping import Complex, Float

from acjax.inference.descent import newton_step, per_field, presence
from acjax.inference.fit import SOURCES, Fit, diagonal

# 0.45 dB and 3°, as of small uncalibrated microphones, for where too few are left to measure it.
_TYPICAL_ERROR = 0.052


def _freedom(fit: Fit) -> float:
    """The number of microphones, less the complex unknowns of the sources."""
    return fit.mic_count - sum(1 + field.parameter_count / 2 for field in fit.fields)


def _channel_variances(fit: Fit, weights: Float[np.ndarray, " bin"]) -> Float[np.ndarray, "2"]:
    """Of the real and the imaginary part of z, beyond what a finite average makes of them."""
    # A lone z adds z times `response` to its own entry on the diagonal of the misfit.
    product = (diagonal(fit.inverse) * diagonal(fit.csm)).real
    response = weights @ (product - 1) + 1e-30
    errors = weights @ diagonal(fit.misfit) / response
    by_chance = (weights**2 / fit.bins.snapshots) @ product / response**2 / 2
    # The sources are placed by the microphones that hear them most.
    heard = weights @ diagonal(fit.sound).real + 1e-30
    measured = np.average([errors.real**2, errors.imag**2] - by_chance, axis=1, weights=heard)
    # The fit has taken up a part of the errors; among very few microphones, all of them.
    free = _freedom(fit)
    return (
        np.maximum(measured, 0) * fit.mic_count / max(free, 2)
        + _TYPICAL_ERROR**2 / max(free - 1, 1) ** 2
    )


def _pulls(fit: Fit, weights: np.ndarray) -> Complex[np.ndarray, "parameter mic"]:
    """The gradient that a unit z gives each parameter: tr(R⁻¹D R⁻¹ΔC), for ΔC = ZR + RZᴴ."""
    each = zip(fit.fields, fit.power[:, SOURCES].T, strict=True)
    return np.concatenate(
        [2 * (weights * power) @ np.vecdot(fit.inverse, f.matrix_slopes()) for f, power in each]
    )


def _seen_pulls(fit: Fit, index: int, weights: np.ndarray) -> Float[np.ndarray, "parameter mic"]:
    """Each microphone's part in the gradient of a source's parameters, as measured."""
    field, weights = fit.fields[index], weights * fit.power[:, 2 + index]
    if field.source.blur:
        return np.zeros((field.parameter_count, fit.mic_count))
    rest = field.columns[:, : len(field.weights)] @ fit.inverse.mT @ (fit.bins.csm - fit.csm).mT
    slopes = (field.slopes @ fit.inverse.mT).conj()
    return 2 * np.einsum("pbem,bem,b->pm", slopes, rest, weights).real


def covariances(
    fit: Fit, held: np.ndarray
) -> tuple[list[np.ndarray], Float[np.ndarray, "bin part"]]:
    """Of each source's parameters; and the variance that all of them leave in each power.

    It is the inverse of the Fisher information, or what the channels' errors give if that is more.
    Echoes are no such errors, and show as single microphones that pull harder than either expects.
    Then it is the sandwich estimate (White, Econometrica 50, 1982).
    """
    weights = 1 / (fit.scatter * fit.sharing)
    step = newton_step(fit, weights, geometry=True, held=held)
    scale = np.diag(step.curvature) ** -0.5
    inverse = np.linalg.inv(step.curvature * np.outer(scale, scale)) * np.outer(scale, scale)
    # The information is that of the scatter among all waves; a source has that of its own.
    worse = np.average(fit.own_scatter / fit.scatter[:, None], axis=0, weights=presence(fit))
    worse = np.repeat(np.sqrt(worse), [field.parameter_count for field in fit.fields])
    covariance = inverse * np.outer(worse, worse)
    moves = inverse @ _pulls(fit, weights)
    by_channels = _channel_variances(fit, weights) @ np.sum([moves.real**2, moves.imag**2], axis=2)
    # The sandwich estimate, unless too few microphones are left over to show a scatter.
    seen = np.concatenate([_seen_pulls(fit, index, weights) for index in range(len(fit.fields))])
    free = _freedom(fit)
    sandwich = (fit.mic_count / free if free > 2 else 0) * np.sum((inverse @ seen) ** 2, axis=1)
    wider = np.sqrt(np.maximum(np.maximum(by_channels, sandwich) / abs(np.diag(covariance)), 1))
    covariance *= np.outer(wider, wider)
    blocks = [covariance[np.ix_(own, own)] for own in per_field(fit, np.arange(len(scale)))]
    return blocks, abs(np.vecdot(step.power_slopes @ covariance, step.power_slopes))
