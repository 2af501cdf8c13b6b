"""Results in words and rounded figures, the same for the terminal and for the page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acjax.outcome import FLAGS, Analysis, Checks, Detection
from acjax.report.records import Record, places
from acjax.spaces.directions import Directions
from acjax.spaces.grid import Grid
from acjax.spaces.lattice import Lattice
from acjax.spaces.plane import Plane
from acjax.spaces.space import Space

# How a number is written, by the unit with which its column ends.
_FORMS = {"s": ".4f", "m": "z.3f", "deg": "z.1f", "db": "z.1f"}


class Listing(NamedTuple):
    """A table for people to read."""

    titles: Sequence[str]
    rows: list[list[str]]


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
    if checks.models:
        found["Propagation"] = "; ".join(checks.models)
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
    space, settings = analysis.grid, analysis.checks.settings
    spacing = space.spacing if isinstance(space, Lattice) else (space.step,)
    steps = " × ".join(f"{step:.3g}" for step in spacing)
    return {
        "Region": _region(
            space, analysis.checks.mics.mean(axis=0), settings.trajectory is not None
        ),
        "Grid": f"{' × '.join(map(str, space.shape))} points, spacing {steps} {space.UNIT}",
        "Method": "a model from acjax train" if settings.model else settings.method,
    }


def _region(space: Space, centroid: np.ndarray, travels: bool) -> str:
    def span(values: np.ndarray, form: str = "zg") -> str:
        return " to ".join(format(value, form) for value in np.unique([min(values), max(values)]))

    if isinstance(space, Directions):
        return "azimuth {} deg, elevation {} deg".format(*map(span, space.bounds[:2]))
    if isinstance(space, Plane):
        corner, u, v = (
            "({:z.3g}, {:z.3g}, {:z.3g})".format(*each.round(6))
            for each in (space.corner, *space.edges[:2])
        )
        first, second = space.spans
        return f"plane from {corner} m, u {first:.3g} m along {u}, v {second:.3g} m along {v}"
    if isinstance(space, Grid):
        away = span(abs(space.bounds[2] - centroid[2]), ".3g")
        where = "in the moving frame" if travels else f"{away} m from the array"
        return "x {} m, y {} m, z {} m ({})".format(*map(span, space.bounds), where)
    spans = (span(values.round(3)) for values in space.extremes.T)
    return "mesh within x {} m, y {} m, z {} m".format(*spans)


def warnings(checks: Checks) -> list[str]:
    """A sentence for each faulty channel, then the notes."""
    kept = set(checks.channels[checks.used].tolist())
    return [
        f"Channel {channel} is {kind} ({evidence}) and "
        + ("was kept, as asked." if channel in kept else "was left out.")
        for channel, kind, evidence in checks.faults
    ] + list(checks.notes)


def merged_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """The notes of several named results, each once. One that only some have gets their names."""
    owners: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            owners.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else f"{', '.join(names)}: {note}"
        for note, names in owners.items()
    ]


def source_listing(analysis: Analysis) -> Listing:
    """A row for each source in each band."""
    titles, shown, digits = ["x [m]", "y [m]", "z [m]"], slice(3), 3
    if isinstance(analysis.grid, Directions):
        titles, shown, digits = ["Azimuth [deg]", "Elevation [deg]"], slice(3, 5), 1
    rows, shaped = [], any(found.kind not in ("", "point") for found in analysis.sources)
    for found in analysis.sources:
        place = np.transpose(places(analysis, found))[shown]
        rows.append(
            [
                str(found.source),
                f"{analysis.frequencies[found.band]:.6g}",
                *(_figure(value, std, digits) for value, std in place),
                _figure(float(analysis.level_db(found.power)), found.level_std_db, 1),
                *[_kind(found)] * shaped,
                " ".join(found.flags),
            ]
        )
    return Listing(
        ("Source", "Hz", *titles, analysis.level_unit, *["Kind"] * shaped, "Flags"), rows
    )


def band_listing(checks: Checks, explained: np.ndarray | None = None) -> Listing:
    """A row for each band: what the array resolves there."""
    figures = checks.resolution
    assert figures is not None and checks.space is not None
    titles = ["Hz", f"Beam width [{checks.space.UNIT}]", "Side lobe [dB]", "Explained", "Flags"]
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
        [
            each.region.name + " (per m)" * bool(each.region.length),
            f"{frequency:.6g}",
            _figure(float(analysis.level_db(each.power[band])), each.level_std_db[band], 1),
            _finite(float(analysis.level_db(each.floor[band])), "z.1f"),
            " ".join(each.flags[band]),
        ]
        for each in analysis.regions
        for band, frequency in enumerate(analysis.frequencies)
    ]
    return Listing(("Region", "Hz", analysis.level_unit, "Floor", "Flags"), rows)


def placed_listing(
    rows: Sequence[Record], before: Mapping[str, str], after: Mapping[str, str]
) -> Listing:
    """Rows of a file: their place, between the columns `before` and `after`, by title and key."""
    place = {f"{axis} [m]": f"{axis}_m" for axis in "xyz"}
    if any(row["x_m"] is None for row in rows):
        place = {"Azimuth [deg]": "azimuth_deg", "Elevation [deg]": "elevation_deg"}
    columns = {**before, **place, **after}

    def cell(row: Record, key: str) -> str:
        form = _FORMS.get(key.rpartition("_")[2], "")
        return "–" if row[key] is None else format(row[key], form)

    return Listing(list(columns), [[cell(row, key) for key in columns.values()] for row in rows])


def legend(*listings: Listing) -> dict[str, str]:
    """The meaning of each flag in the last column of the listings."""
    used = {flag for listing in listings for row in listing.rows for flag in row[-1].split()}
    return {flag: meaning for flag, meaning in FLAGS.items() if flag in used}


def _finite(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "–"


def _figure(value: float, std: float | None, digits: int) -> str:
    if not math.isfinite(value):
        return "–"
    known = std is not None and 0 < std < math.inf
    # Rounded up, so that a small one does not show as zero.
    spread = f" ±{np.ceil(std * 10**digits) / 10**digits:.{digits}f}" if std and known else ""
    return f"{value:z.{digits}f}{spread}"


def _kind(found: Detection) -> str:
    return found.kind + (f", {found.size_m:.2g} m" if found.size_m else "")
