"""The cross-spectra of one band, in as few bins as the array allows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int

from acjax.measuring.background import BackgroundSpectra
from acjax.measuring.plan import BINS_PER_BAND, CROSSINGS_PER_BLOCK, Plan
from acjax.physics.response import cross_spectra
from acjax.spectra.leakage import is_tone_flank, leakage, leakage_by_bin
from acjax.spectra.weighting import weighting_db

# Squared correlation between Hann bins one and two apart, for noise.
_NEIGHBOUR_CORRELATION = np.array([1 / 36, 4 / 9, 1, 4 / 9, 1 / 36])


class BandSpectra(NamedTuple):
    """A band, whose power is the weighted sum over its bins.

    Attributes:
        csm: One matrix per bin.
        frequencies: Of each bin, in Hz.
        weights: Of each bin.
        bin_width: Of a Hann bin that is as wide as these, in Hz; zero for separate lines.
        snapshots: Independent averages in one bin; None if unknown.
        independent_bins: How many independent bins would average noise as well as these do.
        leakage: The most power that the window can have let in from louder frequencies.
        is_tone_flank: Whether most of its power is the flank of a tone just outside it.
        background: The matrices of a measurement without the sources, in the same bins, or None.
        background_snapshots: As `snapshots`, for those.
        middles: Each bin here averages several of the FFT's. This is the middle one of them alone.
        leaking: The most power that can have leaked into each bin; None for a stored CSM.
    """

    csm: Complex[np.ndarray, "freq mic mic"]
    frequencies: Float[np.ndarray, " freq"]
    weights: Float[np.ndarray, " freq"]
    bin_width: float
    snapshots: float | None
    independent_bins: float
    leakage: float
    is_tone_flank: bool
    background: Complex[np.ndarray, "freq mic mic"] | None = None
    background_snapshots: float | None = None
    middles: Complex[np.ndarray, "freq mic mic"] | None = None
    leaking: Float[np.ndarray, " freq"] | None = None

    def subtracted(self) -> "BandSpectra":
        """The band less its background, which it keeps: that still scatters what is left."""
        return self if self.background is None else self._replace(csm=self.csm - self.background)

    def masking(self) -> float:
        """The RMS cross power if most of it may have leaked in from louder frequencies, else zero.

        Noise has no cross-spectra, so leakage can be all of these while it is little of the power.
        """
        mics = self.csm.shape[-1]
        size = np.linalg.norm(cross_spectra(self.csm).astype(complex), axis=(1, 2))
        power = float(self.weights @ size / math.sqrt(mics * (mics - 1)))
        return power if self.is_tone_flank or power < 4 * self.leakage else 0.0

    def probes(self) -> Int[np.ndarray, " probe"]:
        """Four bins, or the only one, spread over the band as its cross-spectra's power is."""
        size = abs(cross_spectra(self.csm)).sum(axis=(1, 2), dtype=float)
        total = np.cumsum(self.weights * size)
        count = 1 if len(total) == 1 else BINS_PER_BAND
        return np.searchsorted(total, total[-1] * (np.arange(count) + 0.5) / count)


def band_spectra(
    csm: Complex[np.ndarray, "freq mic mic"],
    plan: Plan,
    *,
    snapshots: float | None,
    spectrum: Float[np.ndarray, " bin"] | None,
    crossing_time: float,
    weighting: str,
    background: BackgroundSpectra | None = None,
) -> Iterator[BandSpectra]:
    """The bands of `plan` in turn. `spectrum` is the power in every bin of a recording.

    The lowest band sets the block size, which gives the higher ones more bins than they need, and
    every method's time grows with the bins. So neighbouring bins are averaged until they are as
    wide as those of the shortest block that suits the array.
    """
    power = np.einsum("fii->f", csm).real.astype(float) / csm.shape[-1]
    gain = 10 ** (weighting_db(plan.frequencies, weighting) / 10)
    width, quiet_snapshots = plan.bin_width, background.snapshots if background else None
    # A Hann bin has a variance of width² / 3; averaging n of them adds (n² − 1) width² / 12.
    allowed = 1 / (CROSSINGS_PER_BLOCK * crossing_time * width) if width else 0.0
    widest = math.isqrt(max(int(4 * allowed**2) - 3, 1))
    leaking = np.empty(0) if spectrum is None else leakage_by_bin(spectrum)
    for shares_inside, weights in zip(plan.weights, plan.weights * gain, strict=True):
        inside = np.flatnonzero(weights)
        count = max(math.ceil(len(inside) / widest), min(len(inside), BINS_PER_BAND))
        groups = np.array_split(inside, count)
        totals = np.array([weights[group].sum() for group in groups])
        shares = [
            (weights[g] / total).astype(np.float32) for g, total in zip(groups, totals, strict=True)
        ]
        # Weighting by power puts a tone at its own frequency.
        pull = weights * np.maximum(power, 1e-300)
        in_group = _independent(np.ones(len(inside) // count), width)
        of_every_bin = np.bincount(
            plan.bins, shares_inside, 0 if spectrum is None else len(spectrum)
        )
        yield BandSpectra(
            csm=_averaged(csm, groups, shares),
            frequencies=np.array(
                [np.average(plan.frequencies[g], weights=pull[g]) for g in groups]
            ),
            weights=totals,
            bin_width=width * math.sqrt(((len(inside) / count) ** 2 + 3) / 4),
            snapshots=snapshots and snapshots * in_group,
            independent_bins=max(_independent(pull[inside], width) / in_group, 1.0),
            leakage=0.0 if spectrum is None else weights.max() * leakage(spectrum, of_every_bin),
            is_tone_flank=spectrum is not None and is_tone_flank(spectrum, of_every_bin),
            background=_averaged(background.csm, groups, shares) if background else None,
            background_snapshots=quiet_snapshots and quiet_snapshots * in_group,
            middles=csm[[group[len(group) // 2] for group in groups]],
            leaking=None
            if spectrum is None
            else np.array([leaking[plan.bins[g]] @ s for g, s in zip(groups, shares, strict=True)]),
        )


def _averaged(csm: np.ndarray, groups: list[np.ndarray], shares: list[np.ndarray]) -> np.ndarray:
    return np.stack([np.tensordot(s, csm[g], 1) for s, g in zip(shares, groups, strict=True)])


def _independent(powers: np.ndarray, width: float) -> float:
    """How many equal, independent bins scatter as much in sum as bins with these powers."""
    shares = powers / powers.sum()
    spread = np.convolve(shares, _NEIGHBOUR_CORRELATION)[2:-2] if width else shares
    return float(1 / (shares @ spread))
