"""From a finished fit to the sources that a user is told of, each with its spectrum."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from acjax.inference.bins import Bins
from acjax.inference.describing import groups_of, only_mends, place_of
from acjax.inference.error_bars import covariances
from acjax.inference.fit import SOURCES, Fit, diagonal
from acjax.inference.levels import BinLevels
from acjax.inference.other_bins import nearest_bins
from acjax.inference.placing import Placed
from acjax.inference.proposals import ECHO_COHERENCE, coherence
from acjax.inference.source import pieces

# A source that is known from all bands is listed in one where it is so many deviations over zero.
_HEARD = 2.5
# What a fitted pattern or range adds to the error of a power. Without it, 80% of the 95% intervals
# of such levels held the truth.
_SCALE_ERROR = 0.02
# A source with echoes may have more that the array does not resolve, and those add to its sound.
# Without this, 80% of the intervals held the truth in closed test sections.
_ECHO_ERROR = 0.08


class Found(NamedTuple):
    """One source. Positions are as fitted, which may be off the depth of the space.

    Attributes:
        kind: "point", "dipole", "line" or "patch".
        position: In m; of a line, the middle of its part in the space.
        covariance: Of that position.
        ends: Of a line's part in the space.
        axis: Of a dipole or a line.
        size: The length of a line, or the RMS radius of a patch, in m.
        inside: Whether it is seen in the space.
        placed: Whether its position is known to better than a beam width, along any axis.
        held: Whether it was held to the depth of the space.
        rival: A grating lobe that fits about as well.
        echo: Whether it may be a reflection of a louder source.
        power: At the centroid, in each band.
        power_std: Its standard deviation.
        heard: The bands in which it stands out.
        pieces: The points among which its sound is shared.
        shares: Of each of those in each band.
    """

    kind: str
    position: Float[np.ndarray, "3"]
    covariance: Float[np.ndarray, "3 3"]
    ends: Float[np.ndarray, "2 3"] | None
    axis: Float[np.ndarray, "3"] | None
    size: float | None
    inside: bool
    placed: bool
    held: bool
    rival: Float[np.ndarray, "3"] | None
    echo: bool
    power: Float[np.ndarray, " band"]
    power_std: Float[np.ndarray, " band"]
    heard: Bool[np.ndarray, " band"]
    pieces: Float[np.ndarray, "piece 3"]
    shares: Float[np.ndarray, "band piece"]


class Findings(NamedTuple):
    """All that the model found. Its shares of a band are of all the coherent sound in it.

    Attributes:
        found: The sources, in the space or not.
        cross_power: Their powers on the diagonal, and the cross terms of coherent ones beside it.
        share: Of each source.
        diffuse: The share of a diffuse field.
        misfit: The share that nothing explains.
        coherent: All of that sound, as a mean square at the microphones; zero for mere noise.
        reverberant: Whether most of that sound is diffuse, or fades over the array as echoes do.
        frequency: The mean of all bins, in Hz.
    """

    found: list[Found]
    cross_power: Float[np.ndarray, "band source source"]
    share: Float[np.ndarray, "band source"]
    diffuse: Float[np.ndarray, " band"]
    misfit: Float[np.ndarray, " band"]
    coherent: Float[np.ndarray, " band"]
    reverberant: Bool[np.ndarray, " band"]
    frequency: float


def _spectra(
    levels: BinLevels,
    bins: Bins,
    members: Bool[np.ndarray, " source"],
    into: Float[np.ndarray, "band bin"],
    of_place: Float[np.ndarray, " bin"],
    sharing: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A group's power in each band, its deviation, and the deviation that it would have at zero.

    `into` turns each bin's share into a power, `of_place` is the relative error that the uncertain
    positions give, and `sharing` is `Fit.sharing`.
    """
    energy = levels.energy[:, members][:, :, members].sum(axis=(1, 2)).clip(0, 1)
    main = np.flatnonzero(members)[diagonal(levels.energy).sum(axis=0)[members].argmax()]
    leak, waves, scatter = (each[:, main] for each in (levels.leak, levels.waves, levels.scatter))
    if members.sum() > 1:  # What leaks from one member to another stays in the group.
        leak = np.minimum(leak, (1 - energy).clip(0) * waves / 4)
    coupling = levels.coupling[:, main] * (members.sum() == 1)
    together = np.minimum(np.count_nonzero(into, axis=1), sharing)
    at_zero = together * (into**2 @ (scatter * (leak**2 / waves + coupling)))
    by_noise = together * (into**2 @ (scatter * 2 * leak * energy / waves))
    by_chance = into**2 @ (energy**2 / waves * bins.overlap / bins.snapshots)
    variance = at_zero + by_noise + by_chance + (into @ (energy * of_place)) ** 2
    power = into @ (energy + levels.shortfall[:, main] * (energy == 0))
    return np.maximum(power, 0), np.sqrt(variance), np.sqrt(at_zero)


class _Describer:
    """Makes one `Found` of each group of a fit's sources.

    A group has the kind, the error bars and the flags of its `main` member, the loudest.
    """

    def __init__(
        self, placed: Placed, bins: Bins, levels: BinLevels, in_band: Float[np.ndarray, "band bin"]
    ) -> None:
        self._fit, self._held, self._rivals = placed
        fit = placed.fit
        self._bins, self._levels, self._in_band = bins, levels, in_band
        self._energy = np.maximum(np.diag(levels.energy.sum(axis=0)), 1e-30)
        self._covariances, variance = covariances(fit, placed.held)
        # The relative error of each power that comes of the uncertain positions, in all bins.
        of_place = np.sqrt(variance[:, SOURCES]) / (fit.power[:, SOURCES] + 1e-30)
        self._of_place = of_place[nearest_bins(fit, bins)].clip(0, 1)
        self._coherence = coherence(fit)
        self._in_a_room = (levels.diffuse + levels.misfit).sum() > self._energy.max() / 5

    def found(self, members: Bool[np.ndarray, " source"]) -> Found:
        fit, levels = self._fit, self._levels
        main = int(np.where(members, self._energy, 0).argmax())
        place, counted = self._place(members, main)
        into = self._in_band / levels.monopole[:, main]
        of_place = self._of_place[:, main] * (members.sum() == 1)
        power, std, at_zero = _spectra(levels, self._bins, members, into, of_place, fit.sharing)
        std = self._with_model_errors(std, power, members, main)
        shares = self._piece_shares(members, main, into, counted)
        in_space = shares.sum(axis=1)
        copy, echo = self._copy_and_echo(members, main)
        # An echo's image is where the walls put it, and only by chance in the space.
        if copy and not fit.region.space.has_depth:
            place["inside"] &= bool(self._held[main] & fit.region.sees(place["position"][None])[0])
        place["inside"] &= not ((copy or std.sum() > power.sum()) and only_mends(fit, main))
        return Found(
            **place,
            held=bool(self._held[main]),
            rival=self._rivals.get(main),
            echo=echo,
            power=power * in_space,
            power_std=std * in_space,
            heard=power > _HEARD * at_zero,
            pieces=np.vstack([pieces(fit.region, fit.sources[i]) for i in np.flatnonzero(members)]),
            shares=shares / (in_space[:, None] + 1e-300),
        )

    def _place(self, members: np.ndarray, main: int) -> tuple[dict, Bool[np.ndarray, " piece"]]:
        """`place_of` the main member; at the group's centre of power if the others matter."""
        fit, energy = self._fit, self._energy
        place, counted = place_of(fit, main, self._covariances[main])
        others_matter = members.sum() > 1 and energy[main] < 0.95 * energy[members].sum()
        if others_matter and place["kind"] != "line":
            centres = fit.region.placed(fit.centres[members])
            place["position"] = np.average(centres, axis=0, weights=energy[members])
        return place, counted

    def _with_model_errors(
        self, std: np.ndarray, power: np.ndarray, members: np.ndarray, main: int
    ) -> Float[np.ndarray, " band"]:
        """The deviation of a power, with what the likelihood does not know of."""
        if self._fit.sources[main].pattern is not None or not self._held[main]:
            std = np.hypot(std, _SCALE_ERROR * power)
        fainter = ~members & (self._energy < self._energy[main] / 2)
        if np.any(fainter & (self._coherence[main] > ECHO_COHERENCE)):
            std = np.hypot(std, _ECHO_ERROR * power)
        return std

    def _piece_shares(
        self, members: np.ndarray, main: int, into: np.ndarray, counted: np.ndarray
    ) -> Float[np.ndarray, "band piece"]:
        """Of the group's power. Those of the main member that are not `counted` have none."""
        levels = self._levels
        weights = into[:, :, None] * np.maximum(diagonal(levels.energy)[:, members], 1e-30)
        shares = np.einsum("nbs,bsp->nsp", weights, levels.profile[:, members])
        shares[:, np.flatnonzero(members) == main] *= counted
        return shares.reshape(len(into), -1) / (weights.sum(axis=(1, 2))[:, None] + 1e-300)

    def _copy_and_echo(self, members: np.ndarray, main: int) -> tuple[bool, bool]:
        """Whether it is coherent with a louder source; and that, or drowned in a room's sound."""
        louder = ~members & (self._energy > 2 * self._energy[main])
        if not louder.any():
            return False, False
        least = 0.1 if self._in_a_room else ECHO_COHERENCE
        copy = bool(self._coherence[main, louder].max() > least)
        return copy, copy or bool(self._in_a_room and self._fit.drowned[main])


def _without_faint_echoes(found: list[Found]) -> list[Found]:
    """Where two louder echoes come from beyond the space, one within it is the walls' work too."""
    outside = sorted(each.power.sum() for each in found if each.echo and not each.inside)
    second = outside[-2] if len(outside) > 1 else 0.0
    return [x._replace(inside=False) if x.echo and x.power.sum() < second else x for x in found]


def silence(bands: int) -> Findings:
    """Of so many bands without any sound."""
    none, zero = np.zeros((bands, 0)), np.zeros(bands)
    return Findings([], np.zeros((bands, 0, 0)), none, zero, zero, zero, zero > 0, 0.0)


def findings(
    placed: Placed,
    bins: Bins,
    levels: BinLevels,
    bands: int,
    count: int | None,
    *,
    running: bool = False,
) -> Findings:
    """`levels` are those of all `bins`, which are `running` averages in a stream.

    Sources stay apart where joining them would leave fewer than `count`.
    """
    fit, groups, found = placed.fit, np.zeros((0, 0), bool), []
    in_band = (bins.band == np.arange(bands)[:, None]) * bins.scale
    if fit.fields:
        groups = groups_of(fit, levels.energy.sum(axis=0), running)
        if len(groups) < (count or 0):
            groups = np.eye(len(fit.fields), dtype=bool)
        found = list(map(_Describer(placed, bins, levels, in_band).found, groups))
    if not fit.region.space.has_depth:
        found = _without_faint_echoes(found)
    return _with_band_shares(found, groups, fit, bins, levels, in_band)


def _with_band_shares(
    found: list[Found],
    groups: Bool[np.ndarray, "group source"],
    fit: Fit,
    bins: Bins,
    levels: BinLevels,
    in_band: Float[np.ndarray, "band bin"],
) -> Findings:
    """The sources, with how each band's coherent sound divides between them and the rest."""
    bands = len(in_band)
    mutual = np.tensordot(in_band, groups @ levels.energy @ groups.T, 1)
    sound = np.maximum(diagonal(mutual), 1e-300)
    scales = np.sqrt(np.reshape([each.power for each in found], (-1, bands)).T / sound)
    sound = sound * np.reshape([each.heard for each in found], (-1, bands)).T
    diffuse, misfit = in_band @ levels.diffuse, in_band @ levels.misfit
    # Noise has as much misfit as this in one of a thousand bands.
    chance = in_band @ np.sqrt(3 / bins.snapshots / fit.mic_count)
    coherent = sound.sum(axis=1) + diffuse + misfit + 1e-300
    # One wave is about as loud at every microphone, however they are wired. Echoes are not.
    fading = in_band @ diagonal(bins.csm).real.std(axis=1) > 0.35 * in_band.sum(axis=1)
    return Findings(
        found=found,
        cross_power=mutual * scales[:, :, None] * scales[:, None],
        share=sound / coherent[:, None],
        diffuse=diffuse / coherent,
        misfit=misfit / coherent,
        coherent=coherent * (sound.any(axis=1) | (misfit + diffuse > 2 * chance + 1e-300)),
        reverberant=(diffuse + misfit > coherent / 2) & (fading | (diffuse > misfit)),
        frequency=float(bins.inverse_wavelength.mean() * fit.region.array.speed_of_sound),
    )
