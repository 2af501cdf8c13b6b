"""Fisher scoring: powers in each bin, and each source's place and kind in all bins together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.inference.field import Field, fields_of
from acjax.inference.fit import DIFFUSE, NOISE, SOURCES, Fit, diagonal
from acjax.inference.information import Information, information
from acjax.physics.response import phase_slopes

# A source is expected within this step of the space's depth, which is 2.5% of the range at one
# aperture. The prior is Cauchy's, so one at half the distance costs no more than 7 nats.
_DEPTH_SCALE = 0.01
# The longest step, in radians RMS over the array: about half of a beam width.
_LONGEST_STEP = 0.8
# A power that the data shows falls by at most this factor in a step, since too little costs dearly.
_STEEPEST_FALL = 8
# No source is louder than this many times all the sound. Too much power costs so little that a fit
# would otherwise raise it to explain other sound by a source's faintest waves.
_LOUDEST = 2.5
_ROUNDING = 0.05  # nats, that float32 leaves in a cost
_SPEED_ERROR = 0.02  # of the speed of sound, as 12 °C give it
# In nats. A false step moves every source by its 2%, and a missed one that gains less does no harm.
_SPEED_GAIN = 10


def depth_cost(fit: Fit) -> float:
    """The prior against sources that are not at the depth of the space, in nats."""
    off = [field.axes.off_space for field in fit.fields]
    return float(sum(np.log1p((each / _DEPTH_SCALE) ** 2).mean() for each in off))


def presence(fit: Fit) -> Float[np.ndarray, "bin source"]:
    """How much each bin tells of each source."""
    clear = fit.mic_count * fit.power[:, SOURCES]
    clear = clear / (clear + fit.power[:, NOISE, None] + fit.power[:, DIFFUSE, None])
    return fit.averages[:, None] * clear**2 + 1e-30


def sharpest(fit: Fit) -> Float[np.ndarray, " source"]:
    """The f / c at which each source is seen, as a root mean square over its `presence`."""
    weights = presence(fit)
    return np.sqrt(fit.bins.inverse_wavelength**2 @ weights / weights.sum(axis=0))


def _prior(field: Field, held: bool) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the curvature of the prior, with a slight curvature for every parameter."""
    ends, off = field.source.ends, field.axes.off_space
    gradient, curvature = np.zeros(field.parameter_count), np.ones(field.parameter_count)
    in_depth = 2 / (_DEPTH_SCALE**2 + off**2) / len(ends)
    free = field.region.space.has_depth & (abs(off) < 1e-9)
    in_depth = np.where(free, 1, 1e12 if held else in_depth)
    across = field.region.reach(ends) ** -2
    curvature[: ends.size] = np.column_stack([across, across, in_depth]).ravel()
    gradient[2 : ends.size : 3] = in_depth * off
    return gradient, curvature


class Step(NamedTuple):
    """A step of the powers and of the sources' parameters.

    Attributes:
        power: The change in each bin.
        parameters: The change of those of each field in turn.
        power_slopes: How the best powers change with those.
        curvature: Their Fisher information, with the powers free.
        gain: The fall in cost that the step should bring, in nats.
    """

    power: Float[np.ndarray, "bin part"]
    parameters: Float[np.ndarray, " parameter"]
    power_slopes: Float[np.ndarray, "bin part parameter"]
    curvature: Float[np.ndarray, "parameter parameter"]
    gain: float


def _power_steps(
    info: Information, size: int, pinned: Bool[np.ndarray, "bin part"], to_bound: np.ndarray
) -> Float[np.ndarray, "bin part one_and_parameter"]:
    """Each power's step, and its change with each parameter; pinned ones go to a bound."""
    fisher = info.fisher[:, :size]
    right = -np.concatenate([info.gradient[:, :size, None], fisher[:, :, size:]], axis=2)
    right[pinned] = 0
    right[pinned, 0] = to_bound[pinned]
    # The ridge shares the power between parts that a bin cannot tell apart.
    own = diagonal(fisher[:, :, :size])[..., None] + 1e-30
    left = np.where(
        pinned[..., None], np.eye(size), fisher[:, :, :size] / own + 1e-5 * np.eye(size)
    )
    return np.linalg.solve(left, right / np.where(pinned[..., None], 1, own))


def newton_step(
    fit: Fit, averages: np.ndarray, *, geometry: bool, held: np.ndarray | None = None
) -> Step:
    """The step that keeps every power above its bound. `held` sources keep their depth."""
    info, size = information(fit, geometry=geometry), fit.power.shape[1]
    shown = fit.power**2 * diagonal(info.fisher)[:, :size] > 0.25
    lowest = np.where(shown, fit.power / _STEEPEST_FALL, 0)
    lowest[:, NOISE] = np.maximum(fit.power[:, NOISE] / _STEEPEST_FALL, fit.bins.floor)
    highest = np.full(fit.power.shape, np.inf)
    highest[:, SOURCES] = _LOUDEST / fit.energies
    limits = np.minimum(lowest, highest) - fit.power, highest - fit.power
    to_bound, pinned = 0 * fit.power, np.zeros(fit.power.shape, bool)
    for _ in range(size):
        steps = _power_steps(info, size, pinned, to_bound)
        within = steps[..., 0].clip(*limits)
        beyond = ~pinned & (within != steps[..., 0])
        if not beyond.any():
            break
        to_bound, pinned = np.where(beyond, within, to_bound), pinned | beyond
    across = info.fisher[:, size:, :size] @ steps
    gradient = averages @ (info.gradient[:, size:] + across[..., 0])
    curvature = np.tensordot(averages, info.fisher[:, size:, size:] + across[..., 1:], 1)
    parameters = np.zeros(0)
    if len(gradient):
        held = np.zeros(len(fit.fields), bool) if held is None else held
        prior = [np.concatenate(x) for x in zip(*map(_prior, fit.fields, held), strict=True)]
        # Rounding can leave a direction that no bin tells of with a curvature under zero.
        ridge = 1e-6 * averages @ diagonal(info.fisher)[:, size:]
        gradient, curvature = gradient + prior[0], curvature + np.diag(prior[1] + ridge)
        parameters = _shortened(fit, -np.linalg.solve(curvature, gradient))
    power = (steps[..., 0] + steps[..., 1:] @ parameters).clip(*limits)
    gain = -averages @ np.vecdot(info.gradient[:, :size], steps[..., 0]) - gradient @ parameters
    return Step(power, parameters, steps[..., 1:], curvature, gain / 2)


def per_field(fit: Fit, values: np.ndarray) -> list[np.ndarray]:
    """Values for all the sources' parameters, split by source."""
    return np.split(values, np.cumsum([field.parameter_count for field in fit.fields])[:-1])


def _shortened(fit: Fit, parameters: np.ndarray) -> np.ndarray:
    """No source's step is longer than its slopes hold for."""
    steps = per_field(fit, parameters)
    for field, step, inverse_wavelength in zip(fit.fields, steps, sharpest(fit), strict=True):
        ends = field.source.ends
        moves = step[: ends.size].reshape(-1, 1, 3) @ field.axes.steps
        phase = phase_slopes(fit.region.mics, ends, moves, inverse_wavelength).max()
        across = np.linalg.norm(step[: ends.size].reshape(-1, 3)[:, :2], axis=1)
        turn = max((across / fit.region.reach(ends)).max(), abs(step[2 : ends.size : 3]).max())
        pattern = np.linalg.norm(step[ends.size :][:4]) * (field.source.pattern is not None)
        step /= max(phase * fit.region.sharpness / _LONGEST_STEP, 3 * turn, pattern, 1)
    return np.concatenate(steps)


def _longer(step: Step, last: Step | None) -> list[float]:
    """The sum of all steps to come over this one, if they only creep along one line (Aitken).

    They do so for coherent sources, of which the Fisher information expects too much.
    """
    if last is None or not len(step.parameters):
        return []
    both = np.array([last.parameters, step.parameters])
    (before, shared), (_, now) = both @ step.curvature @ both.T
    creeps = 0.5 * before < shared < before and shared**2 > 0.8 * before * now
    return [min(before / (before - shared), 8)] if creeps else []


def _after(fit: Fit, step: Step, share: float) -> Fit:
    fields = fit.fields
    if len(step.parameters):
        sources = list(map(Field.stepped, fields, per_field(fit, share * step.parameters)))
        fields = fields_of(sources, fit.region, fit.bins)
    return replace(fit, fields=fields, power=fit.power + min(share, 1) * step.power)


def descend(
    fit: Fit,
    *,
    steps: int = 12,
    tolerance: float = 0.3,
    geometry: bool = True,
    held: np.ndarray | None = None,
    rival: Fit | None = None,
) -> Fit:
    """The nearest best fit, to within `tolerance` nats or as far as so many steps get.

    It is given up once its steps are too small to catch up with a `rival`.
    """
    last = None
    for done in range(steps):
        averages = fit.averages
        step = newton_step(fit, averages, geometry=geometry, held=held)
        behind = averages @ (fit.cost - rival.cost) if rival and done > 1 else 0
        if step.gain < max(tolerance, behind / 4):
            break
        for share in (*_longer(step, last), 1, 0.35, 0.1):
            trial, last = _after(fit, step, share), step if share == 1 else None
            if (
                averages @ (fit.cost - trial.cost) + depth_cost(fit) - depth_cost(trial)
                > -_ROUNDING
            ):
                break
        else:
            break
        fit = trial
    return fit


def with_speed_refitted(fit: Fit) -> Fit:
    """One step of the speed of sound, from the compact sources, if the data asks for it.

    Only what no move of the sources can imitate counts. To a flat array, another speed is mostly
    the same as another direction and distance. `fit` must be converged for that to hold.
    """
    gradient, curvature = (fit.stretch - 1) / _SPEED_ERROR**2, _SPEED_ERROR**-2
    # Errors of the array stand out among a source's own waves, and must not pass for a speed.
    averages = np.minimum(1 / (fit.own_scatter * fit.sharing), fit.averages[:, None])
    for field, power, weight in zip(fit.fields, fit.power[:, SOURCES].T, averages.T, strict=True):
        if field.source.is_compact:
            by_speed = field.transfer[4] * field.gains * fit.bins.inverse_wavelength[:, None, None]
            rows = np.hstack([field.columns[:, :1], *field.slopes[:3], np.complex64(by_speed)])
            weighted = rows @ fit.inverse.mT
            gram = (rows.conj() @ weighted.mT).astype(complex)
            heard = weighted.conj() @ fit.bins.csm @ weighted.mT
            own_gradient = 2 * (weight * power) @ (gram - heard)[:, 0, 1:].real
            across = gram[:, :1, :1] * gram[:, 1:, 1:] - gram[:, 1:, :1] * gram[:, :1, 1:]
            fisher = np.tensordot(2 * weight * power**2, across.real, 1)
            imitating = np.linalg.solve(fisher[:3, :3] + np.eye(3), fisher[:3, 3])
            gradient += own_gradient[3] - imitating @ own_gradient[:3]
            curvature += max(fisher[3, 3] - imitating @ fisher[:3, 3], 0)
    if gradient**2 / curvature / 2 < _SPEED_GAIN:
        return fit
    factor = 1 - np.clip(gradient / curvature, -_SPEED_ERROR, _SPEED_ERROR)
    bins = fit.bins.stretched(factor)
    fields = fields_of(fit.sources, fit.region, bins)
    trial = descend(replace(fit, bins=bins, fields=fields, stretch=fit.stretch * factor), steps=4)
    return trial if fit.averages @ (fit.cost - trial.cost) > 0 else fit
