"""Refusing channels that are copies of each other, or that are not the ones the array is on."""

import numpy as np
from jaxtyping import Bool, Complex, Float, Int
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from acjax.errors import InputError
from acjax.io.files import listing
from acjax.physics.propagation import Propagation
from acjax.physics.response import SteeringVectors, cross_patterns, output

# The share of a channel's power that is its own, under which it may be a copy. The more copies
# there are, the less likely is chance, and the more dither is allowed for.
_OWN_OF_A_FEW, _OWN_OF_MANY, _OWN_OF_MOST = 1e-6, 3e-4, 1e-2
_BROAD = 0.02  # Spread of frequencies, over their mean, that tells a delay from whole periods.


class Likeness:
    """Which channels hold the same signal, but for a factor and some noise.

    Attributes:
        groups: The indices of each set of such channels.
    """

    def __init__(
        self,
        csm: Complex[np.ndarray, "freq mic mic"],
        frequencies: Float[np.ndarray, " freq"],
        snapshots: float | None,
    ) -> None:
        total, power = csm.sum(axis=0).astype(complex), np.einsum("fii->f", csm).real.astype(float)
        size = np.sqrt(np.where(total.diagonal().real > 0, total.diagonal().real, np.inf))
        self._correlation = correlation = total / np.outer(size, size)
        self._own, power = 1 - correlation.real**2, np.maximum(power, 1e-300)
        self._frequency = np.average(frequencies, weights=power)
        spread = np.average((frequencies / self._frequency - 1) ** 2, weights=power) ** 0.5
        # Five standard deviations of the phase that noise gives, and float32's rounding.
        noise = np.maximum(1 - abs(correlation) ** 2, 0) / 2 / (snapshots or 10)
        self._doubt = 5 * np.sqrt(noise) + 1e-6
        in_phase = abs(correlation.imag) < self._doubt
        same = in_phase & (self._own < _OWN_OF_MANY)
        if spread <= _BROAD or (same.sum(axis=1) > 1).mean() < 0.5:
            same &= self._own < _OWN_OF_A_FEW
        if spread <= _BROAD:  # In a tone, many pairs are in phase by chance.
            same &= np.isclose(size[:, None], size, rtol=1e-4, atol=0)
        most = in_phase & (self._own < _OWN_OF_MOST)
        same |= most & (most.sum(axis=1, keepdims=True) > max(0.75 * len(most), 3))
        self.groups: list[np.ndarray] = []
        left = np.ones(len(same), bool)
        for row in same[np.argsort(-same.sum(axis=1), kind="stable")]:
            if (row & left).sum() > 1:
                self.groups.append(np.flatnonzero(row & left))
                left &= ~row

    def honest(
        self,
        array: Propagation,
        field: SteeringVectors,
        depth: float,
        csm: np.ndarray,
        frequencies: np.ndarray,
    ) -> bool:
        """Whether sound can make the groups alike, as a source on the array's axis does.

        `csm` holds a few bins, and the sources lie at most `depth` m away, among those of `field`.
        """
        if not self.groups:
            return True
        patterns, unmirrored = cross_patterns(csm), []
        # One wave that no source fits means that the channels are out of order, which the flags
        # say. The geometry then tells nothing about a few of them that are alike.
        one_wave = np.linalg.eigvalsh(patterns)[:, -1].mean() > 0.9
        few = 2 * sum(map(len, self.groups)) < len(array.mics)
        if few and one_wave and field.match(patterns, frequencies).max() < 0.5:
            return True
        for group in self.groups:
            if not self._on_one_wavefront(group, array, depth):
                return False
            mirrors = self._mirrors(group, array)
            if connected_components(mirrors >= 0)[0] > 1:
                return False
            if connected_components(mirrors > 0)[0] > 1:
                unmirrored.append(group)
        if not unmirrored:
            return True
        # With no symmetry to vouch for them, they must be in phase in the strongest source's wave.
        votes = []
        for pattern, frequency in zip(patterns, frequencies, strict=True):
            vectors = field.vectors(frequency)
            wave = vectors[output(pattern, vectors).argmax()]
            turns = [abs(np.angle(wave[group] * wave[group[0]].conj())) for group in unmirrored]
            votes.append(np.concatenate(turns))
        # The points of the field are close enough for an error of under a radian.
        return bool(np.median(votes, axis=0).max() < 1)

    def _on_one_wavefront(
        self, group: Int[np.ndarray, " member"], array: Propagation, depth: float
    ) -> bool:
        offset = array.mics[group] - array.mics[group].mean(axis=0)
        if (
            len(group) < len(array.mics)
            and np.linalg.matrix_rank(offset, 1e-3 * array.aperture) < 2
        ):
            return True  # A plane wave from the side reaches a whole row at once.
        squares = (offset**2).sum(axis=1)
        centre = np.linalg.lstsq(2 * offset, squares - squares.mean(), rcond=0.05)[0]
        radii = np.linalg.norm(offset - centre, axis=1)
        turn = 2 * np.pi * self._frequency * np.ptp(np.hypot(radii, depth)) / array.speed_of_sound
        is_ring = np.ptp(radii) < 0.02 * radii.mean()  # Its coordinates may have been rounded.
        return bool(is_ring or turn < 3 * self._doubt[np.ix_(group, group)].max())

    def _mirrors(self, group: Int[np.ndarray, " member"], array: Propagation) -> np.ndarray:
        """For each pair, what the other microphones say of the plane midway between the two.

        1 if all that are mirror images in it are alike too, −1 if not, and 0 if none are.
        """
        mics, tree = array.mics, KDTree(array.mics)
        verdicts = np.zeros((len(group), len(group)), int)
        for a, b in zip(*np.triu_indices(len(group), 1), strict=True):
            i, j = group[a], group[b]
            normal = (mics[i] - mics[j]) / np.linalg.norm(mics[i] - mics[j])
            height = (mics - (mics[i] + mics[j]) / 2) @ normal
            gap, image = tree.query(mics - 2 * np.outer(height, normal))
            paired = np.flatnonzero((gap < 1e-5 * array.aperture) & (image != np.arange(len(mics))))
            if len(paired) > 2:
                # Further off, the same small asymmetry shows more, and so does noise.
                allowed = max(30 * self._own[i, j], _OWN_OF_MANY)
                alike = np.median(self._own[paired, image[paired]]) < allowed
                alike &= self._own[paired, image[paired]].max() < 10 * allowed
                verdicts[a, b] = verdicts[b, a] = 1 if alike else -1
        return verdicts


def copies_error(groups: list[Int[np.ndarray, " member"]]) -> InputError:
    """The refusal of channels with these numbers."""
    named = "; ".join(listing(map(str, group), most=16) for group in sorted(groups, key=min)[:8])
    return InputError(
        f"Channels {named}{'; and more' * (len(groups) > 8)} hold identical signals, which no "
        "source gives at these microphones.\nCheck the routing of the recorder or the export. "
        "Leave copies out with --exclude, or use them as they are with --keep."
    )


def carry_the_sound(csm: Complex[np.ndarray, "freq mic mic"], good: int) -> Bool[np.ndarray, " _"]:
    """Which channels after the first `good` ones hear what those do, about as loudly."""
    power = np.einsum("fii->fi", csm).real.astype(float)
    ours, theirs = power[:, :good, None], power[:, None, good:]
    shared = abs(csm[:, :good, good:].astype(complex)) ** 2 / np.maximum(ours, 1e-300)
    coherence = shared.sum(axis=0).max(axis=0) / np.maximum(theirs.sum(axis=(0, 1)), 1e-300)
    ratio = theirs.sum(axis=(0, 1)) / np.median(ours.sum(axis=0))
    # Microphones of one array are within 10 dB, and even a room leaves them some coherence.
    return (ratio > 0.1) & (ratio < 10) & (coherence > 0.2)
