"""Finding the channels whose phase is at odds with the strongest source's wave."""

import numpy as np
from jaxtyping import Complex, Float, Int

from acjax.checks.channels import Findings
from acjax.physics.response import SteeringVectors, cross_patterns, output

PHASE_TOLERANCE = np.radians(40)
_INVERTED = "inverted", "in antiphase to the others"
# Of the median amplitude: a cardioid up to 102° off its axis, or a sphere up to its shadow.
_FACING = 0.8
_CARD = 4  # Interfaces have a multiple of this many channels.


def phase_faults(
    csm: Complex[np.ndarray, "freq mic mic"],
    frequencies: Float[np.ndarray, " freq"],
    mics: Float[np.ndarray, "mic 3"],
    labels: Int[np.ndarray, " mic"],
    field: SteeringVectors,
    shaded: bool = False,
) -> Findings:
    """Channels at odds with the wave from the strongest point of `field`, while most agree.

    `labels` are their numbers in the input. If microphones may be `shaded`, only those that face
    the wave are judged: in a shadow or a null, a slight error of the model turns the phase.
    """
    if len(mics) < 4:
        return {}
    offset = mics - mics.mean(axis=0)
    # The source lies between the points tried, which leaves a tilt and a curvature in the phases.
    trends = np.c_[np.ones(len(mics)), offset, (offset**2).sum(axis=1)]
    # Each column marks the channels after one of the places where a second interface could begin.
    later = np.unique(labels[:, None] > np.arange(0, labels.max(), _CARD), axis=1)
    later = later[:, np.minimum(later.sum(axis=0), (~later).sum(axis=0)) >= _CARD - 1]
    heard, steps = [], []
    for pattern, frequency in zip(cross_patterns(csm), frequencies, strict=True):
        vectors = field.vectors(frequency)
        wave = vectors[output(pattern, vectors).argmax()]
        heard.append(wave.conj() * (pattern @ wave) / abs(wave) ** 2)
        if shaded:
            facing = abs(wave) >= _FACING * np.median(abs(wave))
            heard[-1][~facing] = np.median(heard[-1][facing].real)
        if len(mics) >= 12:
            steps.append(_step(pattern, vectors, later, trends))
    run = _out_of_step(steps, later) if steps else {}
    return run or _inverted(heard) | _out_of_phase(heard, trends)


def _inverted(heard: list[np.ndarray]) -> Findings:
    """`heard` has, for each bin, every channel's pressure over what the strongest wave predicts."""
    votes = []
    for each in heard:
        agreement, typical = each.real, np.median(each.real)
        # A fit to noise, or to the wrong geometry, scatters the phases and casts no vote.
        aligned = np.cos(2 * np.angle(each)).mean() > min(np.sqrt(12 / len(each)), 0.95)
        if aligned and np.median(abs(agreement - typical)) < 0.25 * typical:
            votes.append(agreement / typical)
    if not votes:
        return {}
    inverted = (np.median(votes, axis=0) < -0.5) & (np.max(votes, axis=0) < 0.25)
    return dict.fromkeys(np.flatnonzero(inverted), _INVERTED)


def _out_of_phase(heard: list[np.ndarray], trends: Float[np.ndarray, "mic term"]) -> Findings:
    """Channels swapped, doubled or delayed. This shows only where one source dominates."""
    votes = []
    for each in heard if len(trends) >= 12 else []:
        error, size = np.angle(each), np.median(abs(each))
        for _ in range(4):
            best = np.argsort(abs(error))[: len(trends) * 3 // 4]
            trend = trends @ np.linalg.lstsq(trends[best], error[best], rcond=1e-4)[0]
            error = np.angle(np.exp(1j * (error - trend)))
        # Interference changes levels as well as phases, and it changes those of every channel.
        if np.quantile(abs(error), 0.8) < PHASE_TOLERANCE / 5 and abs(each).min() > 0.6 * size:
            votes.append(abs(error))
    if 2 * len(votes) < len(heard):
        return {}
    typical, least = np.median(votes, axis=0), np.min(votes, axis=0)
    return {
        i: _INVERTED
        if least[i] > np.pi - PHASE_TOLERANCE / 2
        else ("out of phase", f"by {np.degrees(typical[i]):.0f}°; check its position and cable")
        for i in np.flatnonzero(typical > PHASE_TOLERANCE).tolist()
    }


def _step(
    csm: Complex[np.ndarray, "mic mic"], vectors: np.ndarray, later: np.ndarray, trends: np.ndarray
) -> tuple[int, float] | None:
    """The column of `later` whose channels are turned against the rest, and by what angle.

    It is None unless the strongest sound becomes one monopole's wave once they are turned back.
    """
    wave = np.linalg.eigh(csm)[1][:, -1].conj()
    whole, part = vectors @ wave, vectors @ (wave[:, None] * later)
    point, split = np.unravel_index((abs(part) + abs(whole[:, None] - part)).argmax(), part.shape)
    heard, group = wave * vectors[point] / abs(vectors[point]) ** 2, later[:, split]
    turn = np.angle(heard[group].sum() * heard[~group].sum().conj())
    error = np.angle(heard * heard[~group].sum().conj() * np.exp(-1j * turn * group))
    terms = np.c_[trends, group]
    weights = np.linalg.lstsq(terms, error, rcond=1e-4)[0]
    # A dipole turns half of the array too, but it is faint between the halves.
    even = abs(heard).min() > 0.6 * np.median(abs(heard))
    if even and np.quantile(abs(error - terms @ weights), 0.8) < PHASE_TOLERANCE / 4:
        return int(split), abs(float(np.angle(np.exp(1j * (turn + weights[-1])))))
    return None


def _out_of_step(steps: list[tuple[int, float] | None], later: np.ndarray) -> Findings:
    """The smaller of two runs of channels that are delayed against each other."""
    turned = [step for step in steps if step and step[1] > PHASE_TOLERANCE]
    splits = [split for split, _ in turned]
    split = max(splits, key=splits.count, default=0)
    if 2 * splits.count(split) < len(steps):
        return {}
    group = later[:, split] if later[:, split].mean() <= 0.5 else ~later[:, split]
    evidence = "with a whole run of channels, as from an unsynchronised or inverted interface"
    return dict.fromkeys(np.flatnonzero(group).tolist(), ("out of phase", evidence))
