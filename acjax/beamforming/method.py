"""What a method tells the job about itself. `acjax.settings.METHODS` lists them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from acjax.errors import InputError
from acjax.runtime import memory


@dataclass(frozen=True, kw_only=True)
class Method:
    """One method, as the constant `METHOD` of its own file.

    Attributes:
        name: As in `--method`.
        maps: (problem, steering=) -> a map for each bin, level-true, with the job's options.
        locate: In place of `maps`, for a method that finds its own sources: (bins, array, space,
            snapshots, count, bin width) -> the band's map and its sources.
        reading: How levels are read. "peak": a lone source's level is the height of its main lobe.
            "sum": it is the sum of its cells. "fit": the method fits and tests its sources itself.
        steps_per_beam: Of the default grid.
        bytes_per_path: Its memory for each pair of a point and a microphone.
        bytes_per_pair: Its memory for each pair of points.
    """

    name: str
    maps: Callable[..., Any] | None = None
    locate: Callable[..., Any] | None = None
    reading: Literal["peak", "sum", "fit"]
    steps_per_beam: int = 4
    bytes_per_path: int = 0
    bytes_per_pair: int = 0

    def most_points(self, mic_count: int) -> float:
        """The most points that it can map on this machine."""
        budget, by_path, by_pair = memory.budget(), self.bytes_per_path, self.bytes_per_pair
        return min(
            budget // (by_path * mic_count) if by_path else math.inf,
            math.isqrt(budget // by_pair) if by_pair else math.inf,
        )

    def check_memory(self, point_count: int, mic_count: int) -> None:
        """Refuse a map that there is no room for."""
        if point_count > (limit := self.most_points(mic_count)):
            side = math.isqrt(int(limit))
            raise InputError(
                f"{self.name} on {point_count:,} points needs more memory than the "
                f"{memory.budget() / 2**30:.2g} GB allowed here. Use at most {limit:,} points "
                f"({side} × {side}): a wider spacing or a smaller region."
            )
