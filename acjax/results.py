"""What acjax returns: cross-spectra, lists of sources and their levels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Complex, Float
    from numpy.typing import ArrayLike

REFERENCE_PRESSURE = 20e-6


class Spectra(NamedTuple):
    """Cross-spectral matrices C = E[p pᴴ], one-sided, for the time factor exp(+jωt).

    Attributes:
        csm: One matrix per bin, in Pa² per bin.
        frequencies: Centre of each bin in Hz.
        snapshots: Number of blocks averaged; None if unknown.
    """

    csm: Complex[Array | np.ndarray, "freq mic mic"]
    frequencies: Float[np.ndarray, " freq"]
    snapshots: int | None


class Sources(NamedTuple):
    """Point sources, strongest first, padded to a fixed count.

    From `position_std` on, the fields come from the gridless fit, and are None for sources read off
    a map; only `direction_deg` is always there in what `locate` returns.

    Attributes:
        position: Location in m, in the frame of the microphone coordinates; NaN for a direction.
        power: Mean-square pressure that the source alone gives at the centroid of the array,
            in Pa²; zero for padding.
        valid: False for padding.
        position_std: Standard deviation of each coordinate in m, model error included; zero for
            the z of a plane, unless the source is clearly not in it.
        level_std_db: Standard deviation of the level, model error included.
        extended: True for a line or a patch, or for one of a row of points that stand for one.
        explained: Share, from 0 to 1, of the signal at the microphones that the sources explain.
        cross_power: `power` on the diagonal, and beside it the cross terms of coherent sources. The
            power of several sources together is the sum of their block.
        direction_deg: Azimuth and elevation, seen from the centroid of the array.
        direction_std_deg: Their standard deviations.
    """

    position: Float[np.ndarray, "*batch source 3"]
    power: Float[np.ndarray, "*batch source"]
    valid: Bool[np.ndarray, "*batch source"]
    position_std: Float[np.ndarray, "*batch source 3"] | None = None
    level_std_db: Float[np.ndarray, "*batch source"] | None = None
    extended: Bool[np.ndarray, "*batch source"] | None = None
    explained: Float[np.ndarray, "*batch"] | None = None
    cross_power: Float[np.ndarray, "*batch source source"] | None = None
    direction_deg: Float[np.ndarray, "*batch source 2"] | None = None
    direction_std_deg: Float[np.ndarray, "*batch source 2"] | None = None

    @property
    def level_db(self) -> Float[np.ndarray, "*batch source"]:
        """Level of each source in dB re 20 µPa; −inf for padding."""
        return level_db(self.power)

    def select(self, which: np.ndarray, slots: int | None = None) -> Sources:
        """The sources of one scene with the indices `which`, padded to `slots` if that is given."""

        def picked(name: str, field: Any) -> Any:
            if field is None or name == "explained":
                return field
            field = np.asarray(field)[np.ix_(which, which) if name == "cross_power" else which]
            spare = [(0, (slots or len(which)) - len(which))] * (1 + (name == "cross_power"))
            return np.pad(field, spare + [(0, 0)] * (field.ndim - len(spare)))

        return Sources(*(picked(*item) for item in self._asdict().items()))


def level_db(power: ArrayLike, reference: float = REFERENCE_PRESSURE) -> np.ndarray:
    """Level in dB of a mean-square pressure re the pressure `reference`; −inf where it is ≤ 0."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.maximum(np.asarray(power, float), 0) / reference**2)
