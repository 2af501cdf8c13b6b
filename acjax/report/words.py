"""Results in words and rounded figures, the same for the terminal and for the page."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acjax.outcome import FLAGS, Analysis, Checks


class Listing(NamedTuple):
    """A table for people to read."""

    titles: Sequence[str]
    rows: list[list[str]]


def viewpoint(analysis: Analysis, directions: tuple[int, int]) -> str:
    """From where a map shows the region, given the `directions` in which x and y run."""
    looking = -directions[0] * directions[1]
    towards = "towards +z" if looking > 0 else "towards −z"
    if looking * (analysis.grid.bounds[2].mean() - analysis.checks.mics[:, 2].mean()) > 0:
        return f"Seen from the array, looking {towards}"
    return f"Seen from behind the sources, looking at the array ({towards})"


ARRAY_VIEWPOINT = "Seen from +z, looking towards −z"


def band_name(analysis: Analysis, band: int | None) -> str:
    """The frequency of one band, or the range of all."""
    first, last = analysis.frequencies[[0, -1] if band is None else [band, band]]
    return f"{first:.6g} Hz" if first == last else f"{first:.6g} to {last:.6g} Hz"


def input_name(inputs: Sequence[object]) -> str:
    """The input's file name, without the folders that lead to it."""
    names = [Path(str(path)).name for path in inputs]
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def facts(checks: Checks) -> dict[str, str]:
    """What was read, and what the array can do."""
    used = "" if checks.used.all() else f", {checks.used.sum()} used"
    found = {"Array": f"{len(checks.mics)} microphones{used}, aperture {checks.aperture:.3g} m"}
    if checks.inputs:
        kind = f"{checks.duration:.4g} s at {checks.sample_rate:g} Hz" if checks.duration else "CSM"
        level = "calibrated" if checks.calibrated else "not calibrated, so levels are in dBFS"
        found = {"Input": f"{input_name(checks.inputs)}, {kind}, {level}", **found}
        found["Averages"] = f"{checks.snapshots:,}" if checks.snapshots else "not stated"
    if checks.block_size and checks.sample_rate:
        width = checks.sample_rate / checks.block_size
        found["Averages"] += f" blocks of {checks.block_size} samples, bins {width:.4g} Hz apart"
    found["Speed of sound"] = f"{checks.speed_of_sound:.1f} m/s"
    if checks.medium != "air":
        found["Speed of sound"] += f", in {checks.medium}"
    if checks.resolution is not None:
        usable = checks.resolution.usable
        found["Usable band"] = (
            "none for this region"
            if usable is None
            else " to ".join(f"{float(f'{f:.2g}'):g}" for f in usable) + " Hz for this region"
        )
    return found


def grid_facts(analysis: Analysis) -> dict[str, str]:
    """Where the sources were sought, and how."""
    grid, settings = analysis.grid, analysis.checks.settings
    z = " to ".join(f"{value:g}" for value in np.unique(grid.bounds[2]))
    gap = abs(grid.bounds[2] - analysis.checks.mics[:, 2].mean())
    away = " to ".join(f"{value:.3g}" for value in np.unique(gap))
    steps = " × ".join(f"{step:.3g}" for step in grid.spacing)
    return {
        "Region": f"x {grid.x[0]:g} to {grid.x[1]:g} m, y {grid.y[0]:g} to {grid.y[1]:g} m, "
        f"z {z} m ({away} m from the array)",
        "Grid": f"{grid.shape[0]} × {grid.shape[1]} points, spacing {steps} m",
        "Method": "a model from acjax train" if settings.model else settings.method,
    }


def warnings(checks: Checks) -> list[str]:
    """A sentence for each faulty channel, then the notes."""
    kept = set(checks.channels[checks.used].tolist())
    return [
        f"Channel {channel} is {kind} ({evidence}) and "
        + ("was kept, as asked." if channel in kept else "was left out.")
        for channel, kind, evidence in checks.faults
    ] + list(checks.notes)


def source_listing(analysis: Analysis) -> Listing:
    """A row for each source in each band."""

    def figure(value: float, std: float | None, digits: int) -> str:
        # Rounded up, so that a small one does not show as zero.
        spread = f" ±{np.ceil(std * 10**digits) / 10**digits:.{digits}f}" if std else ""
        return f"{value:z.{digits}f}{spread}"

    rows = []
    for found in analysis.sources:
        stds = [None] * 3 if found.position_std is None else found.position_std
        rows.append(
            [
                str(found.source),
                f"{analysis.frequencies[found.band]:.6g}",
                *(figure(value, std, 3) for value, std in zip(found.position, stds, strict=True)),
                figure(float(analysis.level_db(found.power)), found.level_std_db, 1),
                " ".join(found.flags),
            ]
        )
    return Listing(("Source", "Hz", "x [m]", "y [m]", "z [m]", analysis.level_unit, "Flags"), rows)


def band_listing(checks: Checks, explained: np.ndarray | None = None) -> Listing:
    """A row for each band: what the array resolves there."""
    figures = checks.resolution
    assert figures is not None
    titles = ["Hz", "Beam width [m]", "Side lobe [dB]", "Explained", "Flags"]
    columns = [
        [f"{frequency:.6g}" for frequency in checks.frequencies],
        [_finite(width, ".3g") for width in figures.beam_width],
        [_finite(level, "z.1f") for level in figures.side_lobe_db],
        [_finite(share, ".0%") for share in ([] if explained is None else explained)],
        [" ".join(figures.flags(band)) for band in range(len(checks.frequencies))],
    ]
    titles = [title for title, column in zip(titles, columns, strict=True) if column]
    return Listing(titles, [list(row) for row in zip(*filter(None, columns), strict=True)])


def region_listing(analysis: Analysis) -> Listing:
    """A row for each region in each band."""
    rows = [
        [region.name, f"{frequency:.6g}", _finite(level, "z.1f"), " ".join(marks)]
        for region, power, flags in analysis.regions
        for frequency, level, marks in zip(
            analysis.frequencies, analysis.level_db(power), flags, strict=True
        )
    ]
    return Listing(("Region", "Hz", analysis.level_unit, "Flags"), rows)


def legend(*listings: Listing) -> dict[str, str]:
    """The meaning of each flag in the last column of the listings."""
    used = {flag for listing in listings for row in listing.rows for flag in row[-1].split()}
    return {flag: meaning for flag, meaning in FLAGS.items() if flag in used}


def _finite(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "–"
