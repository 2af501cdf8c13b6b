"""The arguments that `locate`, `locate_band` and `source_map` share, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Complex, Float

from acjax import validation
from acjax.errors import InputError
from acjax.gridless.subspace import MAX_SOURCES
from acjax.physics.propagation import Propagation
from acjax.runtime.tracing import is_traced
from acjax.spaces.space import Space

METHODS = ("auto", "network", "greedy")


@dataclass(frozen=True)
class Search:
    """What holds for every CSM of a call. The `space` has the array's centroid as origin."""

    array: Propagation
    space: Space
    method: str = "auto"
    snapshots: float | None = None
    count: int | None = None
    bin_width: float | None = None

    @property
    def smear_width(self) -> float | None:
        """The bin width over the speed of sound, in 1/m."""
        return self.bin_width and self.bin_width / self.array.speed_of_sound


def check_search(
    csm: Any, frequency: Any, mics: Any, space: Space, air: tuple, *options: Any
) -> tuple[Complex[np.ndarray, "*batch mic mic"], Float[np.ndarray, "*batch"], Search]:
    """The matrices, their frequencies and the rest.

    `air` is the speed of sound, the flow and the model; `options` are the last fields of `Search`.
    """
    if is_traced(csm, frequency, mics, air):
        raise InputError(
            "This function chooses its grid and its number of sources on the host, so it cannot "
            "run under jit or vmap. Pass it a batch of CSMs instead, or use acjax.refine."
        )
    if not isinstance(space, Space):
        raise InputError(
            f"grid must be an acjax.Grid, Plane, Directions or Surface, not {type(space).__name__}."
        )
    array, (method, snapshots, count, bin_width) = validation.check_array(mics, *air), options
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    csm = validation.check_csm(csm, len(array.mics))
    if not csm.size:
        raise InputError(f"csm has shape {csm.shape}, which holds no matrix.")
    frequency = validation.check_frequencies(frequency, csm.shape[:-2])
    if (frequency == 0).any():
        raise InputError("Sources cannot be located at 0 Hz. Leave that bin out.")
    if snapshots is not None:
        snapshots = validation.check_positive("snapshots", snapshots)
    if bin_width:
        bin_width = validation.check_positive("bin_width", bin_width)
    check_source_count(count, len(array.mics))
    space = space.exposed_to(array.mics + array.centroid).seen_from(array.centroid)
    array.check_use(space.extremes + array.centroid, frequency)
    return csm, frequency, Search(array, space, method, snapshots, count, bin_width)


def check_source_count(count: int | None, mic_count: int) -> None:
    """Refuse more sources than can be fitted."""
    most = min(MAX_SOURCES, mic_count - 1)
    if count is not None and validation.check_count("count", count) > most:
        raise InputError(
            f"count is {count}, but at most {most} sources can be fitted with {mic_count} "
            "microphones."
        )
