"""One run of a campaign, before and after it is analysed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from acjax.io.files import PathLike
from acjax.report.records import Record
from acjax.settings import Settings

Label = float | str | None


@dataclass(frozen=True)
class Run:
    """A recording and its conditions.

    Attributes:
        input: A file, or one mono file per channel.
        settings: Its own, with its background if it has one.
        labels: Numbers or text to carry into the tables, such as {"speed": 40, "angle": 4}.
        name: By default the stem of its file.
        reference: The name of the run from which its difference is taken; by default the first.
    """

    input: PathLike | Sequence[PathLike]
    settings: Settings
    labels: Mapping[str, Label] = field(default_factory=dict)
    name: str = ""
    reference: str = ""


class Result(NamedTuple):
    """A run that has been analysed and saved.

    Attributes:
        name: Unique in its campaign.
        labels: Of the campaign, in its order; None for one that this run lacks.
        folder: Holds its files.
        record: Its run.json.
    """

    name: str
    labels: dict[str, Label]
    folder: Path
    record: Record

    @property
    def frequencies(self) -> list[float]:
        """Centre of each band in Hz."""
        return self.record["checks"]["frequencies_hz"]

    def region(self, name: str) -> list[Record]:
        """The rows of regions.csv for one region; none if this run lacks it."""
        return [row for row in self.record["regions"] if row["region"] == name]


def region_names(results: Sequence[Result]) -> list[str]:
    """Of all runs, in order."""
    return list(dict.fromkeys(row["region"] for each in results for row in each.record["regions"]))


def is_level(row: Record) -> bool:
    """Whether a row of regions.csv holds a level, and no mere bound."""
    return row["level_db"] is not None and "floor" not in row["flags"].split()


def in_words(labels: Mapping[str, Label]) -> str:
    """As in "speed 40, angle 4"."""
    return ", ".join(
        f"{title} {value if isinstance(value, str) else format(value, 'g')}"
        for title, value in labels.items()
        if value is not None
    )
