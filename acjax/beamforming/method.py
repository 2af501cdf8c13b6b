"""What a method tells the job about itself. `acjax.settings.METHODS` lists them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from acjax.errors import InputError
from acjax.runtime import memory


@dataclass(frozen=True, kw_only=True)
class Method:
    """One method, as the constant `METHOD` of its own file.

    Attributes:
        name: As in `--method`.
        maps: (problem, steering, remove_diagonal=, its own options) -> a map for each bin.
        locate: In place of `maps`, for a method that finds its own sources: (bins, array, space,
            snapshots, count, bin width) -> the band's map and its sources.
        reading: How levels are read. "peak": a lone source's level is the height of its main lobe.
            "sum": it is the sum of its cells. "fit": the method fits and tests its sources itself.
        options: The settings that it takes, besides the diagonal and the shading of any map.
        sharp: Whether its peaks are so narrow that their height is no safe level. The job then
            fits a monopole at each.
        has_level: False if the map only shows where the sources are.
        directive: Whether the job also gives each source's level at each microphone.
        chosen: The values that the user gave to its options.
        steps_per_beam: Of the default grid.
        bytes_per_path: Its memory for each pair of a point and a microphone.
        bytes_per_pair: Its memory for each pair of points.
    """

    name: str
    maps: Callable[..., Any] | None = None
    locate: Callable[..., Any] | None = None
    reading: Literal["peak", "sum", "fit"]
    options: tuple[str, ...] = ()
    sharp: bool = False
    has_level: bool = True
    directive: bool = False
    chosen: Mapping[str, Any] = field(default_factory=dict)
    steps_per_beam: int = 4
    bytes_per_path: int = 0
    bytes_per_pair: int = 0

    def takes(self, option: str) -> bool:
        """Whether a setting in `METHOD_OPTIONS` means anything to it."""
        return option in self.options or bool(self.maps and option in ("diagonal", "shading"))

    @property
    def notes(self) -> list[str]:
        """What the reader of its results must know."""
        fitted = "Each source's level is that of a monopole fitted at its peak."
        if not self.has_level:
            return [
                f"The map of {self.name} has no level; it is scaled to its top source. {fitted}"
            ]
        return [f"The map of {self.name} reads low beside a source. {fitted}"] * self.sharp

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
