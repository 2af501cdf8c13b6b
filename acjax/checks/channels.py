"""Finding the channels that would spoil a result.

Each test returns {index: (kind, evidence)}. Levels are judged in the analysed bins alone, so
offsets, and hum outside those bins, count for nothing.
"""

import numpy as np
from jaxtyping import Complex, Float
from scipy.spatial.distance import cdist

Findings = dict[int, tuple[str, str]]

# A channel within this of the others is never faulty: healthy ones differ by a few dB.
LEVEL_TOLERANCE_DB = 4.5
# Once this share of the channels is faulty, their median level is no longer that of a sound one.
_MAJORITY = 0.4
# Interference makes a null in a tone this deep at about one microphone in 10,000.
_DEEPEST_NULL_DB = 40.0
# Real first-order microphones reject sound from behind by up to about this much.
_DEEPEST_SHADE_DB = 30.0
_FIELDS = 8  # bins that `_loud_bins` picks at most, each with a pattern of nulls of its own


def matrix_faults(csm: Complex[np.ndarray, "freq mic mic"]) -> Findings:
    """Channels whose row of a stored CSM is all zero, or is not finite."""
    empty = ~csm.any(axis=(0, 2))
    found = dict.fromkeys(
        np.flatnonzero(empty & ~empty.all()).tolist(), ("dead", "its spectra are zero")
    )
    bad = ~np.isfinite(csm).all(axis=0)
    bad |= bad.T
    while bad.any():
        worst = int(bad.sum(axis=1).argmax())
        found[worst] = "non-finite", "its spectra hold NaN or infinity"
        bad[worst] = bad[:, worst] = False
    return found


def level_faults(
    csm: Complex[np.ndarray, "freq mic mic"],
    frequencies: Float[np.ndarray, " freq"],
    mics: Float[np.ndarray, "mic 3"],
    shaded: bool = False,
) -> Findings:
    """Channels far louder than the rest in some third octave, or far quieter in most.

    A near source, or interference, makes levels differ honestly. So a channel must stand out both
    from the scatter over the array and from the microphones around it. The nulls and peaks of
    interference move with frequency, so the fewer frequencies there are, the further it must.
    Microphones that may be `shaded` must be quieter than a shadow or a pattern makes them.
    """
    autopower = np.einsum("fii->fi", csm).real.astype(float)
    third = np.round(3 * np.log2(np.maximum(frequencies, 1)))
    power = np.array([autopower[third == index].mean(axis=0) for index in np.unique(third)])
    # Bands of nothing but rounding and leakage say nothing about the channels.
    typical = np.median(power, axis=1)
    power = power[typical > 1e-7 * typical.max()]
    if len(mics) < 4 or not power.size:
        return {}
    level = 10 * np.log10(np.maximum(power, 1e-20 * power.max()))
    distances = cdist(mics, mics)
    loud = _loud_bins(autopower, frequencies)
    found = _deaf(csm[loud], distances)
    if len(found) >= _MAJORITY * len(mics):
        return found
    excess = level - np.median(level, axis=1, keepdims=True)
    scatter = _scatter(excess)
    neighbours = np.argsort(distances, axis=1)[:, 1:6]
    local = level - np.median(level[:, neighbours], axis=2)
    stands_out = (abs(excess) > np.maximum(LEVEL_TOLERANCE_DB, 6 * scatter)) & (
        (abs(local) > LEVEL_TOLERANCE_DB) | (abs(excess) > 15)
    )
    quiet = stands_out & (excess < 0)
    dead = quiet.mean(axis=0) >= 0.5
    # A low gain is the same at all frequencies. In few of them, it must be too low for a null.
    in_bins = _excess(autopower[loud])
    dead &= (-in_bins > _null_depth(_ripple(in_bins), len(loud))).mean(axis=0) > 0.7
    # The nulls of a source's directivity stay where they are, and so count as one frequency.
    ripple = _ripple(in_bins).mean()
    directive = _ripple(in_bins.mean(axis=0, keepdims=True)).item() > max(0.9 * ripple, 3)
    deepest = _null_depth(np.inf, 1 if directive else len(loud))
    dead |= (-in_bins > deepest).all(axis=0) & (excess < -10).all(axis=0)
    if shaded:
        dead &= np.median(excess, axis=0) < -_DEEPEST_SHADE_DB
    for i in np.flatnonzero(dead).tolist():
        found[i] = "dead", f"{-np.median(excess[:, i]):.0f} dB under the other channels"
    noisy = stands_out & (excess > min(6 * _ripple(excess).mean(), 15))
    for i in np.flatnonzero(noisy.any(axis=0)).tolist():
        found[i] = "noisy", f"{excess[:, i].max():.0f} dB over the other channels"
    return found


def _loud_bins(
    autopower: Float[np.ndarray, "freq mic"], frequencies: Float[np.ndarray, " freq"]
) -> list[int]:
    """The loudest bin, and others within 15 dB that are far enough apart to have other nulls."""
    typical, chosen = np.median(autopower, axis=1), list[int]()
    typical[typical < typical.max() / 30] = 0
    while typical.any() and len(chosen) < _FIELDS:
        chosen.append(int(typical.argmax()))
        typical[abs(frequencies - frequencies[chosen[-1]]) <= 0.03 * frequencies[chosen[-1]]] = 0
    return chosen


def _excess(power: Float[np.ndarray, "freq mic"]) -> Float[np.ndarray, "freq mic"]:
    """Each channel's level in dB over the median of the array."""
    return 10 * np.log10(np.maximum(power / np.median(power, axis=1, keepdims=True), 1e-20))


def _scatter(excess: Float[np.ndarray, "freq mic"]) -> Float[np.ndarray, "freq 1"]:
    """The standard deviation in dB over the array, whatever a few channels do."""
    return 1.4826 * np.median(abs(excess), axis=1, keepdims=True)


def _ripple(excess: Float[np.ndarray, "freq mic"]) -> Float[np.ndarray, "freq 1"]:
    """The same from the upper quartile, as interference can leave half of a line at one level."""
    return np.quantile(abs(excess), 0.75, axis=1, keepdims=True, method="lower") / 1.15


def _null_depth(scatter: np.ndarray | float, bins: int) -> np.ndarray:
    """How far in dB interference may lower a channel in each of so many bins at once.

    Waves add in pressure, so a ripple of 1.5 dB over the array leaves room for a perfect null.
    """
    ripple = 6 * np.asarray(scatter) * np.log(10) / 20
    deepest = 10 + (_DEEPEST_NULL_DB - 10) / bins
    depth = -20 * np.log10(np.maximum(1 - ripple, 10 ** (-deepest / 20)))
    return np.maximum(depth, 0.75 * LEVEL_TOLERANCE_DB)


def _deaf(
    csm: Complex[np.ndarray, "freq mic mic"], distances: Float[np.ndarray, "mic mic"]
) -> Findings:
    """Channels that are coherent with no other, where the sound field does not account for that.

    This finds a fault at an ordinary level, and faults too many to leave a median to judge by.
    The bins are given loudest first.
    """
    powers = np.einsum("fii->fi", csm).real.astype(float)
    scale = np.sqrt(np.where(powers > 0, powers, np.inf))
    coherences = (abs(csm) / scale[:, :, None] / scale[:, None]) ** 2 * (1 - np.eye(len(distances)))
    power, coherence = powers[0], coherences[0]
    hearing, best = coherence.max(axis=1) > 0.7, coherences.max(axis=(0, 2))
    if hearing.sum() < 3:
        return {}
    with np.errstate(divide="ignore"):
        excess = 10 * np.log10(np.maximum(power, 0) / np.median(power[hearing]))
    deaf = (best < 0.3) & (abs(excess) > 15)
    deaf &= deaf.mean() >= _MAJORITY
    # The field is coherent here if a neighbour's partners lie further off than this channel does.
    reach = (distances * (coherence > 0.7)).max(axis=1)
    nearest = np.argsort(distances, axis=1)[:, 1]
    alone = (best < 0.1) & (reach[nearest] > 1.5 * distances[np.arange(len(power)), nearest])
    # In a null a sound channel hears only its own noise, which is then fainter than the sound.
    uneven = _null_depth(_scatter(excess[None, hearing]), 1).item() > 15
    deaf |= alone & ((len(csm) >= 3) | (not uneven) | (excess > -6))
    return {
        i: ("noisy" if excess[i] > 3 else "dead", "it does not hear what the others do")
        for i in np.flatnonzero(deaf).tolist()
    }
