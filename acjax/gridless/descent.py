"""Levenberg-Marquardt descent on a few numbers per source."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike


class Evaluation(NamedTuple):
    """A negative log-likelihood at some parameters, with its gradient and approximate Hessian."""

    parameters: Float[Array, "source each"]
    cost: Float[Array, ""]
    gradient: Float[Array, " parameter"]
    hessian: Float[Array, "parameter parameter"]


class _State(NamedTuple):
    best: Evaluation
    damping: Array
    steps: Array
    settled: Array


def descend(
    evaluate: Callable[[Array], Evaluation],
    start: Float[Array, "source each"],
    tolerance: ScalarLike,
    iterations: ScalarLike,
) -> Evaluation:
    """Step until one promises less than `tolerance`. A source's first two numbers are lateral."""

    def step(state: _State) -> _State:
        best, damping = state.best, state.damping
        curvature = jnp.diag(best.hessian).reshape(start.shape)
        # Along an axis that the array does not resolve, borrow a scale from those two.
        scale = curvature + 1e-6 * curvature[:, :2].sum(-1, keepdims=True) + 1e-9
        damped = best.hessian + damping * jnp.diag(scale.ravel())
        move = -jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(damped), True), best.gradient)
        trial = evaluate(best.parameters + move.reshape(start.shape))
        better = trial.cost < best.cost
        small = (state.steps > 0) & (-jnp.vdot(move, best.gradient) < tolerance)
        return _State(
            best=jax.tree.map(partial(jnp.where, better), trial, best),
            damping=jnp.where(better, jnp.maximum(damping / 8, 1e-12), damping * 6),
            steps=state.steps + 1,
            settled=small & (damping < 1e-2) | (damping > 1e6),
        )

    # With no gradient, the first step evaluates the start, so `evaluate` is compiled only once.
    unknown = Evaluation(start, jnp.array(jnp.inf), jnp.zeros(start.size), jnp.eye(start.size))
    state = _State(unknown, jnp.array(1e-2), jnp.array(0), jnp.array(False))
    return jax.lax.while_loop(lambda s: ~s.settled & (s.steps <= iterations), step, state).best
