"""The power of a label, such as the flow's speed, with which each region's sound grows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from acjax.campaign.run import Label, Result, Run, in_words, is_level, region_names
from acjax.errors import InputError
from acjax.io.files import listing, shorten
from acjax.report.records import Record, plain

POWER_LAW_COLUMNS = (
    "region", "condition", "label", "exponent", "exponent_std", "runs", "level_at_1_db",
    "level_unit",
)  # fmt: skip
# A run counts if its bands that are at their floor can add no more than 0.5 dB to its level.
_MOST_HIDDEN = 10**0.05 - 1


class PowerLaw(NamedTuple):
    """A region's level over all bands as `level_at_1_db` + 10 `exponent` lg(value).

    Attributes:
        region: Its name.
        condition: The other labels that these runs share, in words.
        label: Whose `values` these are.
        values: One for each run that counts.
        levels_db: Its level.
        stds_db: That level's standard deviation.
        unit: Of the levels.
        exponent: Fitted by least squares.
        exponent_std: From the levels' error bars, or from their scatter if that is larger.
        level_at_1_db: Where the label is 1.
    """

    region: str
    condition: str
    label: str
    values: Float[np.ndarray, " run"]
    levels_db: Float[np.ndarray, " run"]
    stds_db: Float[np.ndarray, " run"]
    unit: str
    exponent: float
    exponent_std: float
    level_at_1_db: float

    def row(self) -> Record:
        """Its `POWER_LAW_COLUMNS`."""
        exponent, level = np.round([self.exponent, self.exponent_std], 3), self.level_at_1_db
        row = *self[:3], *exponent, len(self.values), round(level, 3), self.unit
        return dict(zip(POWER_LAW_COLUMNS, plain(row), strict=True))


def _is_positive(value: Label) -> bool:
    return value is not None and not isinstance(value, str) and 0 < value < math.inf


def check_label(name: str, runs: Sequence[Run]) -> str:
    """The label with this name, with or without its unit; refuses one that gives no power law."""
    titles = list(dict.fromkeys(title for run in runs for title in run.labels))
    fitting = [title for title in titles if title == name] or [
        title
        for title in titles
        if name.lower() == title.lower().replace("(", "[").split("[")[0].strip()
    ]
    if len(fitting) != 1:
        known = listing(map(shorten, titles)) or "none"
        raise InputError(f"--power-law takes one of the runs' labels, which are: {known}.")
    if len({v for run in runs if _is_positive(v := run.labels.get(fitting[0]))}) < 2:
        raise InputError(f"--power-law needs runs with different {name}, as numbers above zero.")
    if not any(run.settings.regions for run in runs):
        raise InputError("--power-law is fitted to the levels of regions. Give --regions as well.")
    return fitting[0]


def power_laws(results: Sequence[Result], label: str) -> tuple[list[PowerLaw], list[str]]:
    """One for each region in each series of runs, and a note on each run that is left out."""
    usable = [run for run in results if _is_positive(run.labels[label])]
    notes = [
        f"{run.name} has no {label} above zero, so it is in no power law."
        for run in results
        if run not in usable
    ]
    laws = []
    for condition, series in _series(usable, label).items():
        for region in region_names(series):
            runs = [run for run in series if run.region(region)]
            kinds = {(tuple(run.frequencies), run.region(region)[0]["level_unit"]) for run in runs}
            if len(kinds) > 1:
                notes.append(f"{region} has no power law: its runs differ in bands or unit.")
                continue
            points = {run.name: (run.labels[label], *_level(run, region)) for run in runs}
            if faint := [name for name, (_, level, _) in points.items() if math.isnan(level)]:
                notes.append(
                    f"In {listing(faint)}, {region} is too near its floor for a power law."
                )
            known = np.reshape(
                [point for name, point in points.items() if name not in faint], (-1, 3)
            )
            if len(set(known[:, 0])) > 1:
                values, levels, stds = known.T
                unit, fit = kinds.pop()[1], _fit(values, levels, stds)
                laws.append(PowerLaw(region, condition, label, values, levels, stds, unit, *fit))
    return laws, notes


def _series(results: list[Result], label: str) -> dict[str, list[Result]]:
    """The runs, split by each other label at every value of which `label` still varies.

    So an angle of attack splits a sweep of speeds, and the Mach number or a remark does not.
    """

    def split(titles: list[str]) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for run in results:
            groups.setdefault(in_words({t: run.labels[t] for t in titles}), []).append(run)
        return groups

    conditions = []
    for title in results[0].labels if results else []:
        sizes = [len({run.labels[label] for run in runs}) for runs in split([title]).values()]
        # A few single runs, as at a stray angle, do not stop a label from being a condition.
        if len(sizes) > 1 and 2 * sum(size for size in sizes if size > 1) > sum(sizes):
            conditions.append(title)
    return split(conditions)


def _level(run: Result, region: str) -> tuple[float, float]:
    """Over all bands, and its deviation, in dB; NaN if the floor hides too much."""
    rows = run.region(region)
    levels = np.array([row["level_db"] for row in rows], float)
    powers = np.nan_to_num(10 ** (levels / 10)) * run.record["band_weights"]
    heard = np.array(list(map(is_level, rows)))
    if not powers[~heard].sum() < _MOST_HIDDEN * (total := powers[heard].sum()):
        return math.nan, math.nan
    stds = np.array([row["level_std_db"] for row in rows])
    return 10 * math.log10(total), float(stds[heard] @ powers[heard] / total)


def _fit(values: np.ndarray, levels: np.ndarray, stds: np.ndarray) -> tuple[float, float, float]:
    x = 10 * np.log10(values)
    slope, intercept = np.polyfit(x, levels, 1)
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    scatter = np.linalg.norm(levels - slope * x - intercept) / math.sqrt(max(len(x) - 2, 1))
    return slope, float(np.linalg.norm(weights * np.maximum(stds, scatter))), intercept
